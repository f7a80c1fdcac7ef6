package exec

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec/order"
	"github.com/pierql/pier/opgraph/expr"
)

func runSort(o *operator, emit Emit) error {
	columns, keys := sortColumns(o.inputSchema(0), o.op.Schema, o.op.Spec.(*opgraph.Sort).Keys)
	return o.sortInput(o.newSorter(schemaOf(columns), keys), columns, emit)
}

// sortInput sorts those columns of the input, and emits the operator's own.
func (o *operator) sortInput(s *sorter, columns []*expr.Expr, emit Emit) error {
	if err := o.input(0, o.evaluate(columns, s.add)); err != nil {
		return err
	}
	var out batch.Batch
	return s.emit(func(b *batch.Batch) error {
		out.Rows, out.Cols = b.Rows, b.Cols[:len(o.op.Schema)]
		return emit(0, &out)
	})
}

// sortColumns lists what a sort must hold: the kept columns of its input, and
// then those terms of the ordering that are not among them.
func sortColumns(input, kept batch.Schema, terms []opgraph.SortKey) (columns []*expr.Expr, keys []order.Key) {
	for _, i := range positions(input, kept) {
		columns = append(columns, &expr.Expr{Op: expr.OpColumn, Name: input[i].Name, Index: i, Type: input[i].Type})
	}
	for _, term := range terms {
		at := slices.IndexFunc(columns, func(c *expr.Expr) bool {
			return c.Op == expr.OpColumn && term.Expr.Op == expr.OpColumn && c.Index == term.Expr.Index
		})
		if at < 0 {
			at, columns = len(columns), append(columns, term.Expr)
		}
		keys = append(keys, order.Key{Column: at, Descending: term.Descending, NullsFirst: term.NullsFirst})
	}
	return columns, keys
}
