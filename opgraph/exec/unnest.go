package exec

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

func runUnnest(o *operator, emit Emit) error {
	array := o.op.Spec.(*opgraph.Unnest).Array
	element := array.Expr.Type.Element()
	input := o.inputSchema(0)
	kept := positions(append(slices.Clip(input), batch.Column{Name: array.Name}), o.op.Schema)
	workers := newPerWorker(o, func(int) *unnester {
		return &unnester{
			array: o.compile(array.Expr), kept: kept, out: batch.New(o.op.Schema),
			one: batch.Vector{Type: element}, elements: batch.Vector{Type: element},
		}
	})
	return o.input(0, func(worker int, b *batch.Batch) error {
		return workers.get(worker).unnest(b, o.BatchRows, func(out *batch.Batch) error { return emit(worker, out) })
	})
}

// unnester is one worker's part of an Unnest.
type unnester struct {
	array *expr.Program
	kept  []int // positions in the input, or just past its end for the element
	out   *batch.Batch

	one      batch.Vector // the elements of one array
	elements batch.Vector
	rows     []int32 // the row that each of elements came from
}

func (u *unnester) unnest(b *batch.Batch, batchRows int, emit func(*batch.Batch) error) error {
	arrays, err := u.array.Eval(b)
	if err != nil {
		return err
	}
	for row, packed := range arrays.Strs {
		if arrays.IsNull(row) {
			continue
		}
		u.one.Unpack(packed)
		u.elements.Append(&u.one)
		for range u.one.Len() {
			u.rows = append(u.rows, int32(row))
		}
		if len(u.rows) >= batchRows {
			if err := u.flush(b, batchRows, emit); err != nil {
				return err
			}
		}
	}
	return u.flush(b, batchRows, emit)
}

func (u *unnester) flush(b *batch.Batch, batchRows int, emit func(*batch.Batch) error) error {
	for lo := 0; lo < len(u.rows); lo += batchRows {
		hi := min(lo+batchRows, len(u.rows))
		u.out.Rows = hi - lo
		for i, at := range u.kept {
			if at < len(b.Cols) {
				u.out.Cols[i].Gather(b.Cols[at], u.rows[lo:hi])
			} else {
				u.out.Cols[i] = u.elements.Slice(lo, hi)
			}
		}
		if err := emit(u.out); err != nil {
			return err
		}
	}
	u.rows = u.rows[:0]
	u.elements.Reset(0)
	return nil
}
