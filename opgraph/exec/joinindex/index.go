// Package joinindex finds, for each left row of a join, the right rows that may
// match it.
//
// An Index puts the right rows in one order: by key, and within a key by a bound
// or by network. The candidates of a left row are then a few spans of that
// order. Any number of Finders may read an Index at once.
package joinindex

import (
	"math"
	"slices"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec/order"
)

// NotDistinct is the Op of a key for which NULL matches NULL.
const NotDistinct = "is not distinct from"

// Term compares a left column with a right one of the same type: Left Op Right.
type Term struct {
	Left, Right int
	Op          string
}

// Terms is what a candidate must meet. Without any, every row is a candidate.
type Terms struct {
	// Keys are by "=" or NotDistinct.
	Keys []Term
	// Bounds are by "<", "<=", ">" or ">=". Those on the first one's right column
	// are met exactly. The others rule out only some of the rows that fail them.
	Bounds []Term
	// Network is by "<<", "<<=", ">>" or ">>=". It takes the place of Bounds.
	Network *Term
	// LeftTests and RightTests are boolean columns that must be true.
	LeftTests, RightTests []int
}

// Span says that Index.Rows[Lo:Hi], which is not empty, are candidates for a left row.
type Span struct{ Left, Lo, Hi int32 }

// Index is the right rows, arranged.
type Index struct {
	// Rows numbers the right rows that can match anything.
	Rows []int32

	terms *Terms
	right *batch.Batch
	keys  keyNumbers
	// starts has where each key's rows begin, and then the end. It is nil if key n
	// has just Rows[n].
	starts []int32
	// envelopes has one for each bound.
	envelopes [][]int32
	networks  networks
}

// Footprint is about the most memory that an index of right needs.
func (t *Terms) Footprint(right *batch.Batch) int {
	perRow := 12
	if len(t.Keys) > 0 {
		perRow += 32
	}
	if t.Network != nil {
		perRow += order.BytesPerRow + networkBytesPerRow
	} else if len(t.Bounds) > 0 {
		perRow += order.BytesPerRow + 4*len(t.Bounds)
	}
	size := perRow * right.Rows
	for _, key := range t.Keys {
		size += right.Cols[key.Right].Footprint()
	}
	return size
}

// Build indexes right, which must not change while the index is in use.
func Build(terms *Terms, right *batch.Batch) *Index {
	ix := &Index{terms: terms, right: right, Rows: terms.eligible(right)}
	switch {
	case terms.Network != nil:
		ix.networks.all = masked(right.Cols[terms.Network.Right])
		ix.sortBy(ix.networks.all)
	case len(terms.Bounds) > 0:
		ix.sortBy(right.Cols[terms.Bounds[0].Right])
	}
	ix.groupByKey()
	if terms.Network != nil {
		ix.linkNetworks()
	}
	for _, bound := range terms.Bounds {
		ix.envelopes = append(ix.envelopes, ix.envelope(bound))
	}
	return ix
}

func isTrue(v *batch.Vector, row int32) bool { return v.Bools[row] && !v.IsNull(int(row)) }

// eligible lists the right rows that pass their tests and have no NULL where it
// would match nothing.
func (t *Terms) eligible(right *batch.Batch) []int32 {
	rows := make([]int32, right.Rows)
	for i := range rows {
		rows[i] = int32(i)
	}
	for _, test := range t.RightTests {
		rows = slices.DeleteFunc(rows, func(row int32) bool { return !isTrue(right.Cols[test], row) })
	}
	terms := slices.Concat(t.Keys, t.Bounds)
	if t.Network != nil {
		terms = append(terms, *t.Network)
	}
	for _, term := range terms {
		if v := right.Cols[term.Right]; v.HasNulls() && term.Op != NotDistinct {
			rows = slices.DeleteFunc(rows, func(row int32) bool { return v.Nulls[row] })
		}
	}
	return rows
}

func (ix *Index) sortBy(v *batch.Vector) {
	var sorter order.Sorter
	ix.Rows = sorter.Sort(&batch.Batch{Rows: v.Len(), Cols: []*batch.Vector{v}}, []order.Key{{}}, ix.Rows, math.MaxInt)
}

// groupByKey brings together the rows of each key, and keeps their order.
func (ix *Index) groupByKey() {
	if len(ix.terms.Keys) == 0 {
		ix.starts = []int32{0, int32(len(ix.Rows))}
		return
	}
	ids := make([]int32, len(ix.Rows))
	keys := ix.keys.build(ix.terms.Keys, ix.right, ix.Rows, ids)
	grouped := make([]int32, len(ix.Rows))
	if keys == len(ix.Rows) {
		for i, id := range ids {
			grouped[id] = ix.Rows[i]
		}
		ix.Rows = grouped
		return
	}
	starts := make([]int32, keys+2)
	for _, id := range ids {
		starts[id+2]++
	}
	for i := 2; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	for i, id := range ids {
		grouped[starts[id+1]] = ix.Rows[i]
		starts[id+1]++
	}
	ix.Rows, ix.starts = grouped, starts[:keys+1]
}

// Unique reports whether no two rows share a key, so that a left row has at most
// one candidate.
func (ix *Index) Unique() bool { return ix.starts == nil }

// eachKey visits the span of each key's rows.
func (ix *Index) eachKey(visit func(lo, hi int32)) {
	if ix.starts == nil {
		for i := range int32(len(ix.Rows)) {
			visit(i, i+1)
		}
	}
	for i := 1; i < len(ix.starts); i++ {
		visit(ix.starts[i-1], ix.starts[i])
	}
}

// Finder looks up left rows for one worker.
type Finder struct {
	*Index
	lookup       func(left *batch.Batch, ids []int32)
	ids          []int32
	spans, spare []Span
}

// Finder makes a reader of the index.
func (ix *Index) Finder() *Finder { return &Finder{Index: ix, lookup: ix.keys.lookup(ix.terms.Keys)} }

// Find lists the candidates of the left rows, in the order of those rows. The
// caller may change the list, which the next call reuses.
func (f *Finder) Find(left *batch.Batch) []Span {
	if len(f.Rows) == 0 {
		return nil
	}
	f.ids = slices.Grow(f.ids[:0], left.Rows)[:left.Rows]
	f.lookup(left, f.ids)
	f.spansOfKeys()
	for _, test := range f.terms.LeftTests {
		f.spans = slices.DeleteFunc(f.spans, func(s Span) bool { return !isTrue(left.Cols[test], s.Left) })
	}
	for i, bound := range f.terms.Bounds {
		f.narrow(bound, left.Cols[bound.Left], f.envelopes[i])
	}
	if network := f.terms.Network; network != nil {
		f.findNetworks(left.Cols[network.Left], network.Op)
	}
	return f.spans
}

func (f *Finder) spansOfKeys() {
	// Every row is written and only those found are counted, which costs no branch.
	spans, n := slices.Grow(f.spans[:0], len(f.ids))[:len(f.ids)], 0
	for row, id := range f.ids {
		spans[n] = Span{int32(row), id, id + 1}
		n += int(uint32(^id) >> 31)
	}
	f.spans = spans[:n]
	if starts := f.starts; starts != nil {
		for i, s := range f.spans {
			f.spans[i].Lo, f.spans[i].Hi = starts[s.Lo], starts[s.Hi]
		}
	}
}
