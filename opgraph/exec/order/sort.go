package order

import (
	"math/bits"
	"slices"

	"github.com/pierql/pier/opgraph/batch"
)

// Sorter sorts batches, and keeps its working memory between them.
type Sorter struct {
	entries, spare []entry

	b    *batch.Batch
	keys []Key
}

// BytesPerRow is the working memory that a Sorter needs, with the row numbers.
const BytesPerRow = 36

type entry struct {
	word uint64
	row  int32
}

// Sort reorders rows, which are numbers of rows of b, and returns the first
// limit of them. Rows with equal keys keep their order.
func (s *Sorter) Sort(b *batch.Batch, keys []Key, rows []int32, limit int) []int32 {
	if cap(s.entries) < len(rows) {
		s.entries, s.spare = make([]entry, len(rows)), make([]entry, len(rows))
	}
	entries := s.entries[:len(rows)]
	for i, row := range rows {
		entries[i].row = row
	}
	s.b, s.keys = b, keys
	s.byKey(entries, 0, limit)
	s.b = nil
	rows = rows[:min(limit, len(rows))]
	for i := range rows {
		rows[i] = entries[i].row
	}
	return rows
}

// byKey orders the first limit of some entries that agree on the keys before k.
func (s *Sorter) byKey(entries []entry, k, limit int) {
	if k == len(s.keys) || len(entries) < 2 || limit <= 0 {
		return
	}
	key := s.keys[k]
	v := s.b.Cols[key.Column]
	if !v.HasNulls() {
		s.byValue(entries, k, 0, limit)
		return
	}
	first, last := entries[:0], s.spare[:0]
	for _, e := range entries {
		if v.Nulls[e.row] == key.NullsFirst {
			first = append(first, e)
		} else {
			last = append(last, e)
		}
	}
	n := len(first)
	copy(entries[n:], last)
	if key.NullsFirst {
		s.byKey(first, k+1, limit)
		s.byValue(entries[n:], k, 0, limit-n)
	} else {
		s.byValue(first, k, 0, limit)
		s.byKey(entries[n:], k+1, limit-n)
	}
}

// longestRadixText is how far into strings words are used. Longer common
// prefixes are quicker to compare whole.
const longestRadixText = 20 * wordBytes

// byValue is byKey where key k is not NULL, and its strings agree on their
// first skip bytes.
func (s *Sorter) byValue(entries []entry, k, skip, limit int) {
	if len(entries) < 2 || limit <= 0 {
		return
	}
	v, flip := s.b.Cols[s.keys[k].Column], s.keys[k].flip()
	for i := range entries {
		entries[i].word = word(v, int(entries[i].row), skip) ^ flip
	}
	sortWords(entries, s.spare, limit)
	for lo, hi := 0, 0; lo < min(limit, len(entries)); lo = hi {
		for hi = lo + 1; hi < len(entries) && entries[hi].word == entries[lo].word; {
			hi++
		}
		if hi-lo == 1 {
			continue
		}
		tied := entries[lo:hi]
		switch kind := v.Type.Kind; {
		case kind == batch.Text && byte(tied[0].word^flip) > wordBytes && skip < longestRadixText:
			s.byValue(tied, k, skip+wordBytes, limit-lo)
		case len(v.Ints)+len(v.Floats)+len(v.Bools) > 0 || allEqual(v, tied):
			s.byKey(tied, k+1, limit-lo)
		default:
			slices.SortStableFunc(tied, func(x, y entry) int { return Compare(s.keys[k:], s.b, int(x.row), s.b, int(y.row)) })
		}
	}
}

func allEqual(v *batch.Vector, entries []entry) bool {
	for _, e := range entries[1:] {
		if batch.Compare(v, int(e.row), v, int(entries[0].row)) != 0 {
			return false
		}
	}
	return true
}

// sortWords is a stable radix sort from the highest bits that differ. Past the
// limit, it orders only the entries that tie with one before it.
func sortWords(entries, spare []entry, limit int) {
	if len(entries) <= 32 {
		for i, e := range entries {
			for ; i > 0 && entries[i-1].word > e.word; i-- {
				entries[i] = entries[i-1]
			}
			entries[i] = e
		}
		return
	}
	low, high := entries[0].word, entries[0].word
	for _, e := range entries {
		low, high = min(low, e.word), max(high, e.word)
	}
	if low == high {
		return
	}
	shift := uint(max(bits.Len64(high-low)-8, 0)) & 63
	var next [256]int32
	for _, e := range entries {
		next[byte((e.word-low)>>shift)]++
	}
	var total int32
	for digit, count := range next {
		next[digit] = total
		total += count
	}
	for _, e := range entries {
		digit := byte((e.word - low) >> shift)
		spare[next[digit]] = e
		next[digit]++
	}
	copy(entries, spare)
	if shift == 0 {
		return
	}
	start := 0
	for _, end := range next {
		if int(end)-start > 1 && start < limit {
			sortWords(entries[start:end], spare, limit-start)
		}
		start = int(end)
	}
}
