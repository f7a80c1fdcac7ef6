package joinindex

import (
	"math"
	"math/bits"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/keytable"
)

// keyNumbers numbers the distinct keys from 0: by rank if it can, else by hash.
type keyNumbers struct {
	ranks *ranks
	table *keytable.Table
}

// build sets ids[i] to the number of the key of rows[i], and counts the keys.
func (k *keyNumbers) build(terms []Term, right *batch.Batch, rows, ids []int32) int {
	if first := terms[0]; len(terms) == 1 && first.Op != NotDistinct {
		if k.ranks = newRanks(right.Cols[first.Right].Ints, rows); k.ranks != nil {
			for i, row := range rows {
				ids[i] = k.ranks.find(right.Cols[first.Right].Ints[row])
			}
			return k.ranks.count
		}
	}
	types, cols := make([]batch.Type, len(terms)), make([]*batch.Vector, len(terms))
	for i, term := range terms {
		types[i] = right.Cols[term.Right].Type
		cols[i] = &batch.Vector{Type: types[i]}
	}
	k.table = keytable.New(types)
	for lo := 0; lo < len(rows); lo += limits.BatchRows {
		hi := min(lo+limits.BatchRows, len(rows))
		for i, term := range terms {
			cols[i].Gather(right.Cols[term.Right], rows[lo:hi])
		}
		k.table.Insert(cols, ids[lo:hi])
	}
	return k.table.Len()
}

// lookup returns one worker's function that numbers the keys of left rows, with
// keytable.Missing for those that the right lacks.
func (k *keyNumbers) lookup(terms []Term) func(left *batch.Batch, ids []int32) {
	switch {
	case k.ranks != nil:
		return func(left *batch.Batch, ids []int32) { k.ranks.findAll(left.Cols[terms[0].Left], ids) }
	case k.table != nil:
		prober, cols := k.table.Prober(), make([]*batch.Vector, len(terms))
		return func(left *batch.Batch, ids []int32) {
			for i, term := range terms {
				cols[i] = left.Cols[term.Left]
			}
			prober.Find(cols, ids)
		}
	}
	return func(_ *batch.Batch, ids []int32) { clear(ids) }
}

// ranks is a set of integers, such as row ids, that lie fairly close together. A
// bit for each integer of their range is far smaller than a hash table, so it
// stays in the cache, and a key's number is the count of the bits before its own.
type ranks struct {
	low   int64
	words []rankWord
	count int
}

type rankWord struct {
	present uint64
	before  int32
}

// A set may have two words for each row, as much as a hash table needs, and so many more.
const spareRankWords = 1 << 10

// newRanks is nil if there are no integers, or they are too far apart.
func newRanks(values []int64, rows []int32) *ranks {
	if len(values) == 0 || len(rows) == 0 {
		return nil
	}
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	for _, row := range rows {
		low, high = min(low, values[row]), max(high, values[row])
	}
	last := uint64(high-low) / 64
	if last > uint64(2*len(rows)+spareRankWords) {
		return nil
	}
	r := &ranks{low: low, words: make([]rankWord, last+1)}
	for _, row := range rows {
		at := uint64(values[row] - low)
		r.words[at/64].present |= 1 << (at % 64)
	}
	for i := range r.words {
		r.words[i].before = int32(r.count)
		r.count += bits.OnesCount64(r.words[i].present)
	}
	return r
}

func (r *ranks) find(key int64) int32 {
	at := uint64(key - r.low)
	if at/64 >= uint64(len(r.words)) {
		return keytable.Missing
	}
	word := r.words[at/64]
	// The key's own bit lands on top. If it is clear, the mask gives Missing.
	upTo := word.present << (63 - at%64)
	return (word.before + int32(bits.OnesCount64(upTo)) - 1) | int32(int64(^upTo)>>63)
}

func (r *ranks) findAll(keys *batch.Vector, ids []int32) {
	ids = ids[:len(keys.Ints)]
	for i, key := range keys.Ints {
		ids[i] = r.find(key)
	}
	for i, null := range keys.Nulls {
		if null {
			ids[i] = keytable.Missing
		}
	}
}
