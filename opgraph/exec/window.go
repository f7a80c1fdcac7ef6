package exec

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec/order"
	"github.com/pierql/pier/opgraph/exec/window"
	"github.com/pierql/pier/opgraph/expr"
)

// windower sorts a Window's input, and cuts it into blocks of whole partitions.
type windower struct {
	*operator
	spec window.Spec
	// columns is what is sorted: first the kept columns of the input.
	columns columnSet
	kept    int

	block *batch.Batch
	mem   grant
	out   batch.Batch
	to    Emit
}

func runWindow(o *operator, emit Emit) error {
	w := &windower{operator: o, mem: o.newGrant(), to: emit}
	w.plan(o.op.Spec.(*opgraph.Window))
	schema := schemaOf(w.columns.exprs)
	w.block = batch.New(schema)
	sorter := o.newSorter(schema, slices.Concat(w.spec.Partition, w.spec.Order))
	if err := o.input(0, o.evaluate(w.columns.exprs, sorter.add)); err != nil {
		return err
	}
	if err := sorter.emit(w.add); err != nil {
		return err
	}
	return w.flush()
}

func (w *windower) plan(spec *opgraph.Window) {
	input := w.inputSchema(0)
	natural := slices.Clone(input)
	for _, f := range spec.Funcs {
		natural = append(natural, batch.Column{Name: f.Name})
	}
	// The input's columns come before the functions' in the operator's Schema too.
	for _, at := range positions(natural, w.op.Schema) {
		if at < len(input) {
			w.kept = w.columns.place(columnOf(input, at)) + 1
			continue
		}
		f := window.Func{WindowFunc: &spec.Funcs[at-len(input)], FilterColumn: -1}
		for _, arg := range f.Args {
			f.Inputs = append(f.Inputs, w.columns.place(guarded(arg, f.Filter)))
		}
		for _, key := range f.Order {
			f.Inputs = append(f.Inputs, w.columns.place(guarded(key.Expr, f.Filter)))
		}
		if f.Filter != nil {
			f.FilterColumn = w.columns.place(f.Filter)
		}
		w.spec.Funcs = append(w.spec.Funcs, f)
	}
	for _, e := range spec.Partition {
		w.spec.Partition = append(w.spec.Partition, order.Key{Column: w.columns.place(e)})
	}
	for _, key := range spec.Order {
		w.spec.Order = append(w.spec.Order, order.Key{Column: w.columns.place(key.Expr), Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
}

// guarded keeps an aggregate's input from failing on a row that its filter, which
// may be nil, leaves out.
func guarded(input, filter *expr.Expr) *expr.Expr {
	if filter == nil || !input.CanFail() {
		return input
	}
	choice := expr.Call("case", filter, input, expr.Const(batch.NullValue(input.Type)))
	choice.Type = input.Type
	return choice
}

// add takes sorted rows. The last partition among them may go on in the next.
func (w *windower) add(b *batch.Batch) error {
	keys, last := w.spec.Partition, b.Rows-1
	open := sort.Search(last, func(row int) bool { return order.Compare(keys, b, row, b, last) == 0 })
	if open > 0 || w.block.Rows > 0 && order.Compare(keys, w.block, w.block.Rows-1, b, 0) != 0 {
		w.block.Append(b.Slice(0, open))
		if err := w.flush(); err != nil {
			return err
		}
	}
	w.block.Append(b.Slice(open, b.Rows))
	size := w.block.Footprint() + w.block.Rows*w.spec.BytesPerRow()
	if most := max(w.Budget.Limit()/heapFactor, limits.LeastGroupMemory); int64(size) > most || w.block.Rows > math.MaxInt32/2 {
		return fmt.Errorf("one partition of a window needs more than the %d MB that the query's memory leaves for it; "+
			"partition it further, keep fewer columns, or raise the memory setting", most>>20)
	}
	w.mem.force(size)
	return nil
}

func (w *windower) flush() error {
	defer w.block.Reset(0)
	kept := batch.Batch{Cols: w.block.Cols[:w.kept]}
	return w.spec.Evaluate(w.ctx, w.block, w.BatchRows, func(lo, hi int, results []*batch.Vector) error {
		w.out.Rows, w.out.Cols = hi-lo, slices.Concat(kept.Slice(lo, hi).Cols, results)
		return w.to(0, &w.out)
	})
}
