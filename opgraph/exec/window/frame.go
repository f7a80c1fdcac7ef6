package window

import (
	"math"
	"sort"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// frames has each row's frame, which lies within its partition and may be empty.
func (b *block) frames(f *opgraph.Frame) ([]extent, error) {
	if f == nil {
		f = &opgraph.Frame{Unit: opgraph.Range, End: opgraph.Bound{Kind: opgraph.CurrentRow}}
	}
	start, err := b.edge(f.Unit, f.Start, 0)
	if err != nil {
		return nil, err
	}
	end, err := b.edge(f.Unit, f.End, 1)
	if err != nil {
		return nil, err
	}
	frames := make([]extent, b.Rows)
	for row := range frames {
		lo := start(row)
		frames[row] = extent{lo, max(lo, end(row))}
	}
	return frames, nil
}

// edge returns the function that finds one end of a row's frame. past is 0 for
// the frame's first row, and 1 for the row after its last.
func (b *block) edge(unit opgraph.FrameUnit, bound opgraph.Bound, past int) (func(row int) int32, error) {
	switch bound.Kind {
	case opgraph.UnboundedPreceding:
		return func(row int) int32 { return b.partitions[row].lo }, nil
	case opgraph.UnboundedFollowing:
		return func(row int) int32 { return b.partitions[row].hi }, nil
	}
	steps := past
	if bound.Kind != opgraph.CurrentRow {
		if unit == opgraph.Range {
			return b.rangeEdge(bound, past)
		}
		if offset := int(min(bound.Offset.Value.Int, int64(b.Rows))); bound.Kind == opgraph.Preceding {
			steps -= offset
		} else {
			steps += offset
		}
	}
	return func(row int) int32 {
		at := row + steps
		if unit != opgraph.Rows {
			at = int(b.groupStarts[min(max(int(b.group[row])+steps, 0), len(b.groupStarts)-1)])
		}
		return int32(min(max(at, int(b.partitions[row].lo)), int(b.partitions[row].hi)))
	}, nil
}

func (b *block) rangeEdge(bound opgraph.Bound, past int) (func(row int) int32, error) {
	key, following := b.order[0], bound.Kind == opgraph.Following
	values, limits, err := shift(b.Cols[key.Column], bound.Offset, following != key.Descending)
	// reached reports whether a row is at or beyond the edge of another's frame.
	reached := func(at, row int) bool {
		switch {
		case values.IsNull(at):
			return !key.NullsFirst
		case limits.IsNull(row):
			return !following
		case key.Descending:
			return batch.Compare(limits, row, values, at) >= past
		}
		return batch.Compare(values, at, limits, row) >= past
	}
	return func(row int) int32 {
		if values.IsNull(row) {
			return b.groupStarts[int(b.group[row])+past]
		}
		p := b.partitions[row]
		return p.lo + int32(sort.Search(int(p.size()), func(i int) bool { return reached(int(p.lo)+i, row) }))
	}, err
}

// shift returns the keys, and the keys plus or minus an offset, as one type. A
// number that the offset takes past every other is NULL.
func shift(keys *batch.Vector, offset *expr.Expr, add bool) (values, limits *batch.Vector, err error) {
	if offset.Type == batch.IntervalType {
		return shiftTimes(keys, offset, add)
	}
	by, limits := offset.Value, batch.NewVector(keys.Type, keys.Len())
	if !add {
		by.Int, by.Float, by.Dec = -by.Int, -by.Float, by.Dec.Neg()
	}
	for i, n := range keys.Ints {
		if limits.Ints[i] = n + by.Int; (limits.Ints[i] < n) != (by.Int < 0) {
			limits.SetNull(i)
		}
	}
	for i, f := range keys.Floats {
		if limits.Floats[i] = f + by.Float; math.IsNaN(limits.Floats[i]) && !math.IsNaN(f) {
			limits.SetNull(i)
		}
	}
	for i, d := range keys.Decs {
		var ok bool
		if limits.Decs[i], ok = d.Add(by.Dec); !ok {
			limits.SetNull(i)
		}
	}
	return keys, limits, nil
}

func shiftTimes(keys *batch.Vector, offset *expr.Expr, add bool) (values, limits *batch.Vector, err error) {
	rows, scope := &batch.Batch{Rows: keys.Len(), Cols: []*batch.Vector{keys}}, expr.Scope{Columns: batch.Schema{{Name: "key", Type: keys.Type}}}
	evaluate := func(e *expr.Expr) (*batch.Vector, error) {
		bound, err := expr.Bind(e, scope)
		if err != nil {
			return nil, err
		}
		return expr.Compile(bound).Eval(rows)
	}
	key, operator := expr.Column("key"), "-"
	if add {
		operator = "+"
	}
	if limits, err = evaluate(expr.Call(operator, key, offset)); err != nil {
		return nil, nil, err
	}
	values, err = evaluate(expr.Cast(key, limits.Type))
	return values, limits, err
}
