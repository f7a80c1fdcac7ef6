package keytable

import "github.com/pierql/pier/opgraph/batch"

// Prober looks keys up without adding them. Each worker needs its own.
type Prober struct {
	table   *Table
	hashes  []uint64
	doubted []int32
	touched uint64 // keeps the compiler from dropping the loads of prefetch
}

// Prober makes a reader of the table.
func (t *Table) Prober() *Prober { return &Prober{table: t} }

// Find sets ids[i] to the number of row i's key, or to Missing.
func (p *Prober) Find(cols []*batch.Vector, ids []int32) {
	if _, indexed := p.table.findIndexed(cols, ids); !indexed {
		p.find(cols, ids)
	}
}

// findIndexed is Find without hashing, if the keys allow it.
func (t *Table) findIndexed(cols []*batch.Vector, ids []int32) (found, indexed bool) {
	var all int32
	switch {
	case t.direct.ids != nil:
		all = t.direct.find(cols[0].Ints, ids)
	case t.short.entries != nil:
		all = t.short.find(cols[0].Strs, ids)
	default:
		return false, false
	}
	if cols[0].HasNulls() {
		all = t.findNulls(cols[0], ids)
	}
	return all >= 0, true
}

// find is Find that reports whether every key was found. If not, it leaves the
// rows' hashes in p.hashes.
func (p *Prober) find(cols []*batch.Vector, ids []int32) bool {
	t := p.table
	if len(cols) == 0 && t.Len() > 0 {
		clear(ids)
		return true
	}
	found, indexed := t.findIndexed(cols, ids)
	if found {
		return true
	}
	p.hashes = sized(p.hashes, len(ids))
	if len(cols) == 1 && len(cols[0].Ints)+len(cols[0].Addrs) > 0 {
		hashNarrow(p.hashes, cols[0])
	} else {
		Hash(p.hashes, secretSeed, cols)
	}
	if indexed {
		return false
	}
	if t.Len() == 0 {
		for i := range ids {
			ids[i] = Missing
		}
		return len(ids) == 0
	}
	p.prefetch()
	if len(cols) > 1 {
		return p.findAny(cols, ids) >= 0
	}
	var all int32
	switch v, keys := cols[0], t.keys.Cols[0]; v.Type.Kind {
	case batch.Int, batch.Timestamp, batch.Date:
		all = findExact(t, p.hashes, v.Ints, keys.Ints, ids, narrow)
	case batch.Inet:
		all = findExact(t, p.hashes, v.Addrs, keys.Addrs, ids, narrow)
	case batch.Text:
		all = findExact(t, p.hashes, v.Strs, keys.Strs, ids, 0)
	default:
		all = p.findAny(cols, ids)
	}
	if cols[0].HasNulls() {
		all = t.findNulls(cols[0], ids)
	}
	return all >= 0
}

// findNulls corrects the NULL rows of a key's only column. Like the functions
// below, it is negative if some key is missing.
func (t *Table) findNulls(v *batch.Vector, ids []int32) (all int32) {
	for i, null := range v.Nulls {
		id := ids[i]
		if null {
			id = t.null
		}
		ids[i] = id
		all |= id
	}
	return all
}

// cachedSlots is about how many slots stay in a core's own cache.
const cachedSlots = 1 << 16

// prefetch reads each row's first slot in a loop with no branches, so that the
// cache misses of a large table overlap.
func (p *Prober) prefetch() {
	slots, shift := p.table.slots, p.table.shift&63
	if len(slots) <= cachedSlots {
		return
	}
	var sum uint64
	for _, hash := range p.hashes {
		sum += slots[hash>>shift]
	}
	p.touched = sum
}

// findExact serves one column whose values are equal only if identical. A hash
// with the sure bit set needs no look at the key.
func findExact[T comparable](t *Table, hashes []uint64, values, keys []T, ids []int32, sure uint64) (all int32) {
	slots, shift, mask := t.slots, t.shift&63, uint64(len(t.slots)-1)
	ids, values = ids[:len(hashes)], values[:len(hashes)]
	for i, hash := range hashes {
		at := hash >> shift
		slot := slots[at]
		for slot != 0 && (!sameTag(slot, hash) || hash&sure == 0 && keys[slotID(slot)] != values[i]) {
			at = (at + 1) & mask
			slot = slots[at]
		}
		ids[i] = slotID(slot)
		all |= slotID(slot)
	}
	return all
}

// findAny takes the first key whose hash looks right, checks those guesses a
// column at a time, and looks again for the few that are in doubt.
func (p *Prober) findAny(cols []*batch.Vector, ids []int32) (all int32) {
	t := p.table
	slots, shift, mask := t.slots, t.shift&63, uint64(len(t.slots)-1)
	for i, hash := range p.hashes {
		at := hash >> shift
		slot := slots[at]
		for slot != 0 && !sameTag(slot, hash) {
			at = (at + 1) & mask
			slot = slots[at]
		}
		ids[i] = slotID(slot)
		all |= slotID(slot)
	}
	p.doubted = p.doubted[:0]
	for c, v := range cols {
		p.doubted = doubt(p.doubted, v, t.keys.Cols[c], ids)
	}
	for _, i := range p.doubted {
		hash := p.hashes[i]
		at := hash >> shift
		for slots[at] != 0 && (!sameTag(slots[at], hash) || !equalRows(cols, int(i), t.keys.Cols, int(slotID(slots[at])))) {
			at = (at + 1) & mask
		}
		ids[i] = slotID(slots[at])
		all |= ids[i]
	}
	return all
}

// doubt appends the rows whose value is not identical to that of their key.
func doubt(rows []int32, v, keys *batch.Vector, ids []int32) []int32 {
	rows = doubtValues(rows, v, keys, v.Bools, keys.Bools, ids)
	rows = doubtValues(rows, v, keys, v.Ints, keys.Ints, ids)
	rows = doubtValues(rows, v, keys, v.Floats, keys.Floats, ids)
	rows = doubtValues(rows, v, keys, v.Strs, keys.Strs, ids)
	rows = doubtValues(rows, v, keys, v.Decs, keys.Decs, ids)
	rows = doubtValues(rows, v, keys, v.Spans, keys.Spans, ids)
	return doubtValues(rows, v, keys, v.Addrs, keys.Addrs, ids)
}

func doubtValues[T comparable](rows []int32, v, keys *batch.Vector, values, stored []T, ids []int32) []int32 {
	ids = ids[:len(values)]
	if !v.HasNulls() && !keys.HasNulls() {
		for i, id := range ids {
			if id != Missing && values[i] != stored[id] {
				rows = append(rows, int32(i))
			}
		}
		return rows
	}
	for i, id := range ids {
		if null := v.IsNull(i); id != Missing && (null != keys.IsNull(int(id)) || !null && values[i] != stored[id]) {
			rows = append(rows, int32(i))
		}
	}
	return rows
}
