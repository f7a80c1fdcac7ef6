package exec

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/opgraph/expr/agg"
)

func runGroup(o *operator, emit Emit) error {
	spec := o.op.Spec.(*opgraph.Group)
	g := o.groupingOf(spec, spec.Partial, emit)
	workers := newPerWorker(o, func(int) *groupInputs { return o.newGroupInputs(spec, o.inputSchema(0)) })
	err := o.input(0, func(worker int, b *batch.Batch) error {
		return workers.get(worker).update(worker, g.tables.get(worker), b)
	})
	if err != nil {
		return err
	}
	return g.finish()
}

// groupingOf prepares to compute a Group's keys and aggregates.
func (o *operator) groupingOf(spec *opgraph.Group, partial bool, emit Emit) *grouping {
	funcs := make([]*agg.Func, len(spec.Aggregates))
	for i, a := range spec.Aggregates {
		funcs[i] = a.Bound.Shuffled()
	}
	return o.newGrouping(schemaOf(exprsOf(spec.Keys)), funcs, partial, emit)
}

// groupInputs evaluates a Group's expressions for one worker.
type groupInputs struct {
	keys       *projection
	aggregates []aggregateInputs
}

type aggregateInputs struct {
	inputs *projection
	// filter, if set, picks the columns that the inputs read from the rows that
	// pass, so that no input fails on a row that it does not count.
	filter *selection
	groups []int32
}

func (o *operator) newGroupInputs(spec *opgraph.Group, input batch.Schema) *groupInputs {
	in := &groupInputs{keys: o.newProjection(exprsOf(spec.Keys)), aggregates: make([]aggregateInputs, len(spec.Aggregates))}
	for i, a := range spec.Aggregates {
		exprs := slices.Clone(a.Args)
		for _, key := range a.Order {
			exprs = append(exprs, key.Expr)
		}
		if a.Filter != nil {
			var read []int
			var schema batch.Schema
			for n, e := range exprs {
				exprs[n] = e.Rewrite(func(e *expr.Expr) *expr.Expr {
					if e.Op != expr.OpColumn {
						return e
					}
					column := *e
					if column.Index = slices.Index(read, e.Index); column.Index < 0 {
						column.Index, read, schema = len(read), append(read, e.Index), append(schema, input[e.Index])
					}
					return &column
				})
			}
			in.aggregates[i].filter = o.newSelection(a.Filter, read, schema)
		}
		in.aggregates[i].inputs = o.newProjection(exprs)
	}
	return in
}

func (in *groupInputs) update(worker int, t *groupTable, b *batch.Batch) error {
	keys, err := in.keys.eval(b)
	if err != nil {
		return err
	}
	return t.add(worker, keys.Cols, b.Rows, func(i int, acc agg.Accumulator, groups []int32) error {
		return in.aggregates[i].update(acc, groups, b)
	})
}

func (a *aggregateInputs) update(acc agg.Accumulator, groups []int32, b *batch.Batch) (err error) {
	if a.filter != nil {
		if b, err = a.filter.apply(b); err != nil || b.Rows == 0 {
			return err
		}
		a.groups = a.groups[:0]
		for _, row := range a.filter.rows {
			a.groups = append(a.groups, groups[row])
		}
		groups = a.groups
	}
	inputs, err := a.inputs.eval(b)
	if err != nil {
		return err
	}
	return acc.Update(groups, inputs.Cols)
}
