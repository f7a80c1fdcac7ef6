package exec

import (
	"slices"
	"strconv"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// An eddy works in two phases. A router takes each batch through the steps in the
// order that it now thinks best, and uses each only to drop rows: an inner join
// drops those with no match. The rows that are left then go through the fixed
// steps in the written order. Those are the inner joins, which now multiply no
// row that something else would drop, and whatever could not be routed.

// eddyStep is a step as an operator of its own, with the rows that it holds.
type eddyStep struct {
	op    *opgraph.Op
	table *joinTable // nil for a Select
	// number counts from 1 in the written order.
	number int
}

// eddyChain restates an Eddy's steps as operators that follow one another. Each
// has all the columns of the Eddy's input first, so a Select needs no change.
func eddyChain(op *opgraph.Op) []*opgraph.Op {
	var chain []*opgraph.Op
	last, held, width := op.Inputs[0], op.Inputs[1:], len(op.Inputs[0].Schema)
	for _, step := range op.Spec.(*opgraph.Eddy).Steps {
		next := &opgraph.Op{Spec: step, Inputs: []*opgraph.Op{last}, Schema: last.Schema}
		if join, ok := step.(*opgraph.Join); ok {
			next.Spec = &opgraph.Join{Kind: join.Kind, On: renumber(join.On, func(old int) int {
				if old < width {
					return old
				}
				return old - width + len(last.Schema)
			})}
			if join.Kind == opgraph.Inner {
				next.Schema = slices.Concat(last.Schema, held[0].Schema)
			}
			next.Inputs, held = append(next.Inputs, held[0]), held[1:]
		}
		chain, last = append(chain, next), next
	}
	return chain
}

func (s *eddyStep) condition() *expr.Expr {
	if s.table == nil {
		return s.op.Spec.(*opgraph.Select).Where
	}
	return s.op.Spec.(*opgraph.Join).On
}

func runEddy(o *operator, emit Emit) error {
	routed, fixed, err := o.readySteps()
	if err != nil {
		return err
	}
	schema := o.op.Schema
	if fixed != nil {
		schema = o.inputSchema(0)
	}
	routers := newPerWorker(o, func(worker int) *router { return o.newRouter(routed, schema, worker) })
	defer func() { o.countRoutes(routed, routers.take()) }()
	rows := func(emit Emit) error {
		return o.input(0, func(worker int, b *batch.Batch) error {
			out, err := routers.get(worker).route(b)
			if err != nil {
				return err
			}
			return o.resized(o.ctx, emit, worker, out)
		})
	}
	last := schema
	for _, step := range fixed {
		rows, last = o.fixedStep(step, rows), step.op.Schema
	}
	return rows(o.narrow(last, emit))
}

// readySteps reads what the joins hold, and sorts the steps into the two phases.
func (o *operator) readySteps() (routed, fixed []*eddyStep, err error) {
	unrouted := false
	for i, op := range eddyChain(o.op) {
		step := &eddyStep{op: op, number: i + 1}
		if len(op.Inputs) > 1 {
			if step.table, err = o.buildTable(op); err != nil {
				return nil, nil, err
			}
		}
		if step.table != nil && step.table.spilled != nil || unrouted && step.condition().CanFail() {
			fixed, unrouted = append(fixed, step), true
			continue
		}
		if routed = append(routed, step); step.table != nil && step.table.kind == opgraph.Inner {
			fixed = append(fixed, step)
		}
	}
	return routed, fixed, nil
}

// fixedStep is what gives the rows of a step, given what gives those before it.
func (o *operator) fixedStep(step *eddyStep, before func(Emit) error) func(Emit) error {
	return func(emit Emit) error {
		next := func(worker int, b *batch.Batch) error { return o.resized(o.ctx, emit, worker, b) }
		if step.table == nil {
			return before(o.selecting(step.condition(), step.op.Schema, step.op.Schema, next))
		}
		return o.join(step.table, before, next)
	}
}

func (o *operator) countRoutes(steps []*eddyStep, routers []*router) {
	for _, r := range routers {
		for i, step := range steps {
			o.count("rows into step "+strconv.Itoa(step.number), r.sieves[i].total)
		}
		o.count("reorderings", r.reorderings)
	}
}
