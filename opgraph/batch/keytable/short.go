package keytable

import (
	"encoding/binary"

	"github.com/pierql/pier/opgraph/batch"
)

// shortIndex finds keys that are a few short strings, such as methods and
// levels, by comparing words. While it is in use it lists every key but NULL.
type shortIndex struct {
	entries *[shortEntries]shortEntry
	listed  int // how many of the table's keys it has seen
	rows    int // inserted so far
	// unfit is set once the keys are too many or too long.
	unfit bool
}

type shortEntry struct {
	lo, hi uint64
	length int32
	link   int32 // the key's number plus one, or 0 in a free entry
}

const (
	shortBytes    = 16
	shortEntries  = 1 << 9
	mostShortKeys = shortEntries / 8
)

// update takes in the new keys, which came from so many rows.
func (x *shortIndex) update(keys *batch.Vector, rows int) {
	if x.rows += rows; x.unfit || x.rows < shortEntries {
		return
	}
	for ; x.listed < len(keys.Strs); x.listed++ {
		key := keys.Strs[x.listed]
		if len(key) > shortBytes || len(keys.Strs) > mostShortKeys {
			x.entries, x.unfit = nil, true
			return
		}
		if x.entries == nil {
			x.entries = new([shortEntries]shortEntry)
		}
		if keys.IsNull(x.listed) {
			continue
		}
		lo, hi := words(batch.Bytes(key))
		at := firstEntry(lo, hi)
		for x.entries[at].link != 0 {
			at = (at + 1) % shortEntries
		}
		x.entries[at] = shortEntry{lo, hi, int32(len(key)), int32(x.listed + 1)}
	}
}

func firstEntry(lo, hi uint64) uint64 { return (lo*spreadA + hi*spreadB) >> 55 % shortEntries }

// words covers the first and last eight bytes. With its length, they identify a
// short string.
func words(b []byte) (lo, hi uint64) {
	n := len(b)
	if n >= 8 {
		return binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[n-8:])
	}
	if n >= 4 {
		return uint64(binary.LittleEndian.Uint32(b)), uint64(binary.LittleEndian.Uint32(b[n-4:]))
	}
	if n > 0 {
		return uint64(b[0]) | uint64(b[n>>1])<<8, uint64(b[n-1])
	}
	return 0, 0
}

// find is negative if some key is missing.
func (x *shortIndex) find(keys []string, ids []int32) (all int32) {
	entries := x.entries
	ids = ids[:len(keys)]
	for i, key := range keys {
		lo, hi := words(batch.Bytes(key))
		at := firstEntry(lo, hi)
		e := &entries[at]
		for e.link != 0 && (e.lo != lo || e.hi != hi || int(e.length) != len(key)) {
			at = (at + 1) % shortEntries
			e = &entries[at]
		}
		ids[i] = e.link - 1
		all |= e.link - 1
	}
	return all
}
