// Package keytable numbers the distinct keys of rows, densely from 0 in the
// order in which they first appear. Keys are equal when batch.Compare says so
// of every column: NULL is a key like any other.
//
// Slots are placed by a hash with a secret seed, so that no input can be made
// to collide. The numbers never depend on it.
package keytable

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/pierql/pier/opgraph/batch"
)

// Missing is the number of a key that the table does not hold.
const Missing int32 = -1

var secretSeed = rand.Uint64()

// Table is a set of keys. Any number of Probers may read it at once while
// nothing is inserted.
type Table struct {
	keys *batch.Batch
	// A slot is 0, or a tag, which is the top 33 bits of a key's hash, and then
	// the key's number plus one. At most half are in use.
	slots    []uint64
	capacity int
	shift    uint8 // a hash, shifted right by this, is its first slot
	// null numbers the NULL key of a table with one column. It has no slot.
	null   int32
	direct directIndex
	short  shortIndex

	prober Prober
	fresh  []int32
}

// New makes an empty table for keys of these types. With none, all rows have
// the same key.
func New(types []batch.Type) *Table {
	t := &Table{keys: &batch.Batch{Cols: make([]*batch.Vector, len(types))}, null: Missing}
	for i, typ := range types {
		t.keys.Cols[i] = &batch.Vector{Type: typ}
	}
	t.prober.table = t
	return t
}

// Len is the number of keys.
func (t *Table) Len() int { return t.keys.Rows }

// Cap is how many keys fit before the table's memory doubles.
func (t *Table) Cap() int { return t.capacity }

// Keys has a row for each key, by number. It is read-only, and lent until the
// table next changes.
func (t *Table) Keys() *batch.Batch { return t.keys }

// Footprint is the memory that the table holds.
func (t *Table) Footprint() int {
	return t.keys.Footprint() + 8*len(t.slots) + 4*cap(t.direct.ids)
}

// Reset forgets the keys and keeps the room for them.
func (t *Table) Reset() {
	t.keys.Reset(0)
	clear(t.slots)
	t.null, t.direct, t.short = Missing, directIndex{}, shortIndex{}
}

// Insert sets ids[i] to the number of row i's key, first adding a copy of the
// key if it is new. It returns the rows that brought new keys, in order, in a
// slice that the next call reuses.
func (t *Table) Insert(cols []*batch.Vector, ids []int32) (fresh []int32) {
	t.fresh = t.fresh[:0]
	if !t.prober.find(cols, ids) {
		t.insertMissing(cols, ids)
	}
	if len(cols) == 1 && len(cols[0].Ints) > 0 {
		t.direct.update(t.keys.Cols[0], len(t.fresh), len(ids))
	} else if len(cols) == 1 && cols[0].Type.Kind == batch.Text {
		t.short.update(t.keys.Cols[0], len(ids))
	}
	return t.fresh
}

func (t *Table) insertMissing(cols []*batch.Vector, ids []int32) {
	var nulls []bool
	if len(cols) == 1 {
		nulls = cols[0].Nulls
	}
	old, oldCap, hashes, fresh := int32(t.Len()), t.Cap(), t.prober.hashes, t.fresh
	for i, id := range ids {
		if id != Missing {
			continue
		}
		next := old + int32(len(fresh))
		if int(next) == t.Cap() {
			t.grow()
		}
		if len(nulls) > 0 && nulls[i] {
			if t.null == Missing {
				t.null, fresh = next, append(fresh, int32(i))
			}
			ids[i] = t.null
			continue
		}
		hash, slots := hashes[i], t.slots
		for at := hash >> t.shift; ; at = (at + 1) & uint64(len(slots)-1) {
			slot := slots[at]
			if slot == 0 {
				slots[at] = hash&^idMask | uint64(next+1)
				ids[i], fresh = next, append(fresh, int32(i))
				break
			}
			// The older keys are known not to match.
			if id := slotID(slot); sameTag(slot, hash) && id >= old && equalRows(cols, i, cols, int(fresh[id-old])) {
				ids[i] = id
				break
			}
		}
	}
	t.fresh = fresh
	for c, v := range t.keys.Cols {
		if t.Cap() > oldCap { // the keys double with the slots
			v.Resize(t.Cap())
			v.Resize(int(old))
		}
		v.AppendSelected(cols[c], fresh)
	}
	t.keys.Rows += len(fresh)
}

const idMask = 1<<31 - 1

func slotID(slot uint64) int32 { return int32(slot&idMask) - 1 }

func sameTag(slot, hash uint64) bool { return slot^hash <= idMask }

// sparseSlots is the size up to which a table is kept nearly empty. While it is
// in the cache, what costs time is a key that is not in its first slot.
const sparseSlots = 1 << 13

func (t *Table) grow() {
	t.capacity = max(8, 2*t.capacity)
	size := max(2*t.capacity, min(16*t.capacity, sparseSlots))
	if size == len(t.slots) {
		return
	}
	slots := make([]uint64, size)
	shift, mask := uint8(bits.LeadingZeros64(uint64(len(slots)))+1), uint64(len(slots)-1)
	for _, slot := range t.slots {
		if slot == 0 {
			continue
		}
		at := slot >> shift
		for slots[at] != 0 {
			at = (at + 1) & mask
		}
		slots[at] = slot
	}
	t.slots, t.shift = slots, shift
}

func equalRows(a []*batch.Vector, i int, b []*batch.Vector, j int) bool {
	for c, v := range a {
		w := b[c]
		if len(v.Ints) > 0 && !v.HasNulls() && !w.HasNulls() {
			if v.Ints[i] != w.Ints[j] {
				return false
			}
		} else if batch.Compare(v, i, w, j) != 0 {
			return false
		}
	}
	return true
}

func sized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
