package layout

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// Selection picks rows by key, or entries of an index by range. The zero value
// picks every row. Values have the type of their column, and a NULL matches nothing.
type Selection struct {
	// Keys, unless it is nil, lists the keys that are wanted.
	Keys []batch.Value
	// Index names an indexed column. Low and High are inclusive, and open if nil.
	Index     string
	Low, High *batch.Value
}

// span is the values from one to another, inclusive. A key is a span of one value.
type span struct {
	// low and high are rows of values, or -1 where the span is open.
	values            *batch.Vector
	low, high         int
	lowCode, highCode []byte
}

// overlapping narrows spans, which are in order and apart, to those that may have
// values with codes from low to high.
func overlapping(spans []span, low, high []byte) []span {
	spans = spans[sort.Search(len(spans), func(i int) bool { return bytes.Compare(spans[i].highCode, low) >= 0 }):]
	return spans[:sort.Search(len(spans), func(i int) bool { return bytes.Compare(spans[i].lowCode, high) > 0 })]
}

// match appends the rows of sorted that lie in the span.
func (s span) match(sel []int32, sorted *batch.Vector) []int32 {
	row, n := 0, sorted.Len()
	if s.low >= 0 {
		row = sort.Search(n, func(i int) bool { return batch.Compare(sorted, i, s.values, s.low) >= 0 })
	}
	for ; row < n && (s.high < 0 || batch.Compare(sorted, row, s.values, s.high) <= 0); row++ {
		sel = append(sel, int32(row))
	}
	return sel
}

// visit is a segment to read, and what is wanted from it: the rows in some spans,
// or with some values of RowColumn, or if there are neither, all.
type visit struct {
	listed
	spans []span
	rows  []int64
}

// visits lists what a selection must read in the partitions for which wanted is true.
func (t *Table) visits(sel Selection, wanted func(partition int) bool) ([]visit, error) {
	var visits []visit
	var err error
	switch {
	case sel.Index != "":
		visits, err = t.leafVisits(sel)
	case sel.Keys != nil:
		var keys *batch.Vector
		if keys, err = t.vectorOf(t.Key(), sel.Keys); err == nil {
			visits = t.keyVisits(keys)
		}
	default:
		for partition := range batch.Partitions {
			if !wanted(partition) {
				continue
			}
			for _, p := range t.parts {
				for s := range p.rowSegments(partition) {
					visits = append(visits, visit{listed: s})
				}
			}
		}
	}
	return slices.DeleteFunc(visits, func(v visit) bool { return !wanted(int(v.Partition)) }), err
}

// Partitions lists, in order, the partitions that hold segments which a selection
// must read. One that Scan would refuse gives them all, so that it is refused.
func (t *Table) Partitions(sel Selection) []int {
	visits, err := t.visits(sel, func(int) bool { return true })
	var needed [batch.Partitions]bool
	for _, v := range visits {
		needed[v.Partition] = true
	}
	var partitions []int
	for partition := range batch.Partitions {
		if needed[partition] || err != nil {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}

func (t *Table) vectorOf(column string, values []batch.Value) (*batch.Vector, error) {
	v := batch.NewVector(t.schema[t.schema.Index(column)].Type, len(values))
	for i, x := range values {
		if !x.Null && x.Type != v.Type {
			return nil, t.wrongType(column, v.Type, x.Type)
		}
		v.Set(i, x)
	}
	return v, nil
}

func (t *Table) name() string { return t.parts[0].Manifest.Table }

func (t *Table) wrongType(column string, is, asked batch.Type) error {
	return fmt.Errorf("column %q of published table %q is of type %s, not %s", column, t.name(), is, asked)
}

func (t *Table) leafVisits(sel Selection) ([]visit, error) {
	if indexes := t.Indexes(); !slices.Contains(indexes, sel.Index) {
		return nil, fmt.Errorf("published table %q has no index on %q%s", t.name(), sel.Index, expr.Suggest(sel.Index, indexes))
	}
	s := span{low: -1, high: -1, highCode: []byte{nullCode}}
	var bounds []batch.Value
	if sel.Low != nil {
		s.low, bounds = len(bounds), append(bounds, *sel.Low)
	}
	if sel.High != nil {
		s.high, bounds = len(bounds), append(bounds, *sel.High)
	}
	var err error
	if s.values, err = t.vectorOf(sel.Index, bounds); err != nil || s.values.HasNulls() {
		return nil, err
	}
	if s.low >= 0 {
		s.lowCode = appendCode(nil, s.values, s.low)
	}
	if s.high >= 0 {
		s.highCode = appendCode(nil, s.values, s.high)
	}
	var visits []visit
	spans := []span{s}
	for _, p := range t.parts {
		for leaf := range p.leaves(sel.Index) {
			if len(overlapping(spans, leaf.Low, leaf.High)) > 0 {
				visits = append(visits, visit{listed: leaf, spans: spans})
			}
		}
	}
	return visits, nil
}

func (t *Table) keyVisits(keys *batch.Vector) []visit {
	type key struct{ partition, row int }
	hashes := make([]uint64, keys.Len())
	batch.Hash(hashes, keys)
	sorted := make([]key, 0, len(hashes))
	for row, hash := range hashes {
		if !keys.IsNull(row) {
			sorted = append(sorted, key{batch.PartitionOf(hash), row})
		}
	}
	compare := func(a, b key) int {
		if a.partition != b.partition {
			return cmp.Compare(a.partition, b.partition)
		}
		return batch.Compare(keys, a.row, keys, b.row)
	}
	slices.SortFunc(sorted, compare)
	sorted = slices.CompactFunc(sorted, func(a, b key) bool { return compare(a, b) == 0 })

	var visits []visit
	var codes []byte
	spans, first := make([]span, len(sorted)), 0
	for i, k := range sorted {
		at := len(codes)
		codes = appendCode(codes, keys, k.row)
		spans[i] = span{keys, k.row, k.row, codes[at:], codes[at:]}
		if i+1 < len(sorted) && sorted[i+1].partition == k.partition {
			continue
		}
		for _, p := range t.parts {
			for s := range p.rowSegments(k.partition) {
				if within := overlapping(spans[first:i+1], s.Low, s.High); len(within) > 0 {
					visits = append(visits, visit{listed: s, spans: within})
				}
			}
		}
		first = i + 1
	}
	return visits
}

// rowVisits groups values of RowColumn by segment. Those that name no row are dropped.
func (t *Table) rowVisits(numbers *batch.Vector) []visit {
	rows := make([]int64, 0, len(numbers.Ints))
	for i, row := range numbers.Ints {
		if !numbers.IsNull(i) && row >= 0 && row>>partShift < int64(len(t.parts)) {
			rows = append(rows, row)
		}
	}
	slices.Sort(rows)
	rows = slices.Compact(rows)
	take := func(below int64) (taken []int64) {
		n, _ := slices.BinarySearch(rows, below)
		taken, rows = rows[:n], rows[n:]
		return taken
	}
	var visits []visit
	for len(rows) > 0 {
		row := rows[0]
		for s := range t.parts[row>>partShift].rowSegments(PartitionOfRow(row)) {
			if within := take(s.first + int64(s.Rows)); len(within) > 0 {
				visits = append(visits, visit{listed: s, rows: within})
			}
		}
		take((row>>partitionShift + 1) << partitionShift)
	}
	return visits
}
