package exec

import (
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

func runSelect(o *operator, emit Emit) error {
	where, input := o.op.Spec.(*opgraph.Select).Where, o.op.Inputs[0]
	if _, ok := input.Spec.(*opgraph.Scan); ok {
		filtered := *input
		filtered.Spec = filteredScan{input, where}
		input = &filtered
	}
	return o.produce(o.ctx, input, o.selecting(where, input.Schema, o.op.Schema, emit))
}

// selecting returns an Emit that passes on some columns of the rows that meet a condition.
func (o *operator) selecting(where *expr.Expr, from, to batch.Schema, emit Emit) Emit {
	kept := positions(from, to)
	selections := newPerWorker(o, func(int) *selection { return o.newSelection(where, kept, to) })
	return func(worker int, b *batch.Batch) error {
		out, err := selections.get(worker).apply(b)
		if err != nil {
			return err
		}
		return emit(worker, out)
	}
}

// selection filters some columns of batches for one worker.
type selection struct {
	where *expr.Program
	kept  []int
	meter valueMeter
	// rows lists the rows of the last batch that passed.
	rows        []int32
	all, picked *batch.Batch
}

// newSelection keeps the columns at those positions, which have that schema.
func (o *operator) newSelection(where *expr.Expr, kept []int, schema batch.Schema) *selection {
	return &selection{
		where: o.compile(where), kept: kept, meter: valueMeter{store: o.store},
		all: &batch.Batch{Cols: make([]*batch.Vector, len(kept))}, picked: batch.New(schema),
	}
}

// apply lends the rows that pass until the next call, or until b changes.
func (s *selection) apply(b *batch.Batch) (out *batch.Batch, err error) {
	if s.rows, err = s.where.Filter(b, s.rows); err != nil {
		return nil, err
	}
	if err := s.meter.note(s.where.Made()); err != nil {
		return nil, err
	}
	view(s.all, b, s.kept)
	if len(s.rows) == b.Rows {
		return s.all, nil
	}
	s.picked.Gather(s.all, s.rows)
	return s.picked, nil
}
