package exec

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

func runProject(o *operator, emit Emit) error {
	return o.input(0, o.evaluate(exprsOf(o.op.Spec.(*opgraph.Project).Columns), emit))
}

// evaluate returns an Emit that passes on a column for each expression.
func (o *operator) evaluate(exprs []*expr.Expr, emit Emit) Emit {
	projections := newPerWorker(o, func(int) *projection { return o.newProjection(exprs) })
	return func(worker int, b *batch.Batch) error {
		out, err := projections.get(worker).eval(b)
		if err != nil {
			return err
		}
		return emit(worker, out)
	}
}

// projection evaluates a list of expressions for one worker.
type projection struct {
	exprs    []*expr.Expr
	programs []*expr.Program // nil for a plain column
	out      batch.Batch
	meter    valueMeter
}

func (o *operator) newProjection(exprs []*expr.Expr) *projection {
	p := &projection{exprs: exprs, programs: make([]*expr.Program, len(exprs)), meter: valueMeter{store: o.store}}
	p.out.Cols = make([]*batch.Vector, len(exprs))
	for i, e := range exprs {
		if e.Op != expr.OpColumn {
			p.programs[i] = o.compile(e)
		}
	}
	return p
}

// eval lends its result until the next call, or until b changes.
func (p *projection) eval(b *batch.Batch) (out *batch.Batch, err error) {
	made := 0
	for i, program := range p.programs {
		if program == nil {
			p.out.Cols[i] = b.Cols[p.exprs[i].Index]
			continue
		}
		if p.out.Cols[i], err = program.Eval(b); err != nil {
			return nil, err
		}
		made += program.Made()
		if err := p.meter.note(made); err != nil {
			return nil, err
		}
	}
	p.out.Rows = b.Rows
	return &p.out, nil
}

// narrow returns an Emit that takes rows of the given schema and passes on the
// columns of the operator's own.
func (o *operator) narrow(from batch.Schema, emit Emit) Emit {
	if slices.Equal(from, o.op.Schema) {
		return emit
	}
	kept := positions(from, o.op.Schema)
	views := newPerWorker(o, func(int) *batch.Batch { return &batch.Batch{Cols: make([]*batch.Vector, len(kept))} })
	return func(worker int, b *batch.Batch) error { return emit(worker, view(views.get(worker), b, kept)) }
}

// view makes dst, which has a column for each position, share those of src.
func view(dst, src *batch.Batch, positions []int) *batch.Batch {
	dst.Rows = src.Rows
	for i, at := range positions {
		dst.Cols[i] = src.Cols[at]
	}
	return dst
}

// positions finds each column of subset in schema, by name.
func positions(schema, subset batch.Schema) []int {
	found := make([]int, len(subset))
	next := 0 // columns usually keep their order, so wide schemas stay linear
	for i, c := range subset {
		if skip := schema[next:].Index(c.Name); skip >= 0 {
			found[i] = next + skip
		} else {
			found[i] = schema.Index(c.Name)
		}
		next = found[i] + 1
	}
	return found
}

func exprsOf(columns []opgraph.Named) []*expr.Expr {
	exprs := make([]*expr.Expr, len(columns))
	for i, c := range columns {
		exprs[i] = c.Expr
	}
	return exprs
}

// schemaOf has the expressions' types and no names.
func schemaOf(exprs []*expr.Expr) batch.Schema {
	schema := make(batch.Schema, len(exprs))
	for i, e := range exprs {
		schema[i].Type = e.Type
	}
	return schema
}
