package joinindex

import (
	"sort"

	"github.com/pierql/pier/opgraph/batch"
)

// wantsGreater reports whether a bound is met by large right values.
func wantsGreater(bound Term) bool { return bound.Op[0] == '<' }

// envelope has, for each place in Rows, the row with the greatest value so far
// within its key or, if the bound wants small values, with the least from there
// on. Either way it ascends, so a binary search finds where the bound can be met.
// For ranges that do not overlap, as in a table of address blocks, the search by
// one end and by the envelope of the other leaves just the match.
func (ix *Index) envelope(bound Term) []int32 {
	if bound.Right == ix.terms.Bounds[0].Right {
		return ix.Rows
	}
	v, envelope := ix.right.Cols[bound.Right], make([]int32, len(ix.Rows))
	ix.eachKey(func(lo, hi int32) {
		from, to, step := lo, hi, int32(1)
		if !wantsGreater(bound) {
			from, to, step = hi-1, lo-1, -1
		}
		for at := from; at != to; at += step {
			envelope[at] = ix.Rows[at]
			if at != from && int(step)*batch.Compare(v, int(envelope[at-step]), v, int(envelope[at])) > 0 {
				envelope[at] = envelope[at-step]
			}
		}
	})
	return envelope
}

// search is the first place in a span at which after is true, or the span's end.
func search(s Span, after func(at int32) bool) int32 {
	return s.Lo + int32(sort.Search(int(s.Hi-s.Lo), func(i int) bool { return after(s.Lo + int32(i)) }))
}

// narrow cuts from each span the rows that the envelope shows to fail the bound.
func (f *Finder) narrow(bound Term, left *batch.Vector, envelope []int32) {
	right, kept := f.right.Cols[bound.Right], f.spans[:0]
	// The cut is at the first right value that is greater or, for these two, equal.
	least := 1
	if bound.Op == "<=" || bound.Op == ">" {
		least = 0
	}
	for _, s := range f.spans {
		if left.IsNull(int(s.Left)) {
			continue
		}
		cut := search(s, func(at int32) bool { return batch.Compare(right, int(envelope[at]), left, int(s.Left)) >= least })
		if wantsGreater(bound) {
			s.Lo = cut
		} else {
			s.Hi = cut
		}
		if s.Lo < s.Hi {
			kept = append(kept, s)
		}
	}
	f.spans = kept
}
