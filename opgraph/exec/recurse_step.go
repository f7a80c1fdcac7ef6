package exec

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
)

// uncounted is the ID of an operator that only gives again what another gave.
const uncounted = -1

// spooledRows is the Spec of an operator that gives the rows of a spool.
type spooledRows struct {
	*spool
	ordered bool
}

func (*spooledRows) Keyword() string { return "queue" }

// renew starts again with no rows. The spool has a store of its own, so that its
// file does not grow from round to round.
func (s *spooledRows) renew(o *operator, schema batch.Schema) {
	s.drop(o)
	s.spool = newStore(o.Env).newSpool(schema)
}

// drop frees a spool that renew made for o.
func (s *spooledRows) drop(o *operator) {
	if s.spool != nil {
		o.spilledApart += s.store.spilled.Load()
		s.store.close()
		s.spool = nil
	}
}

func (s *spooledRows) fill(o *operator, from *opgraph.Op) error {
	s.ordered = ordered(from)
	return o.produce(o.ctx, from, func(_ int, b *batch.Batch) error { return s.add(b) })
}

// step is a recursion's step, rewritten to be run many times. What does not depend
// on the namespace has been evaluated, into spools and the tables of joins.
type step struct {
	*recursion
	root *opgraph.Op
	// tees are filled anew in each round, in this order.
	tees []stepTee

	varying   map[*opgraph.Op]bool
	rewritten map[*opgraph.Op]*opgraph.Op
}

type stepTee struct {
	input *opgraph.Op
	rows  *spooledRows
}

// prepareStep does at once all the work that need be done only once. An owner
// cannot leave it until it has a frontier: those that send it rows would stall.
func (r *recursion) prepareStep() (s *step, err error) {
	s = &step{recursion: r, varying: map[*opgraph.Op]bool{}, rewritten: map[*opgraph.Op]*opgraph.Op{}}
	s.root, err = s.rewrite(r.op.Inputs[1])
	return s, err
}

// run gives what the step makes of the frontier, and nothing if that is empty.
func (s *step) run(o *operator, emit Emit) error {
	if s.frontier.rows == 0 {
		return nil
	}
	defer func() {
		for _, t := range s.tees {
			t.rows.drop(s.operator)
		}
	}()
	for _, t := range s.tees {
		t.rows.renew(s.operator, t.input.Schema)
		if err := t.rows.fill(o, t.input); err != nil {
			return err
		}
	}
	return o.produce(o.ctx, s.root, emit)
}

// varies reports whether an operator's rows depend on the namespace.
func (s *step) varies(op *opgraph.Op) bool {
	varies, known := s.varying[op]
	if !known {
		receive, ok := op.Spec.(*opgraph.Receive)
		varies = ok && receive.Namespace == s.spec.Namespace || slices.ContainsFunc(op.Inputs, s.varies)
		s.varying[op] = varies
	}
	return varies
}

func (s *step) rewrite(op *opgraph.Op) (_ *opgraph.Op, err error) {
	if s.rewritten[op] == nil {
		s.rewritten[op], err = s.rewriteOnce(op)
	}
	return s.rewritten[op], err
}

func (s *step) rewriteOnce(op *opgraph.Op) (_ *opgraph.Op, err error) {
	if !s.varies(op) {
		rows := &spooledRows{spool: s.newSpool(op.Schema)}
		return &opgraph.Op{Spec: rows, ID: uncounted, Schema: op.Schema}, rows.fill(s.operator, op)
	}
	copied := *op
	copied.Inputs = slices.Clone(op.Inputs)
	joins := s.joinsOf(&copied)
	for i, input := range copied.Inputs {
		if i == 0 || i > len(joins) || s.varies(input) {
			copied.Inputs[i], err = s.rewrite(input)
		} else {
			copied.Inputs[i] = &opgraph.Op{Schema: input.Schema}
			copied.Inputs[i].Spec, err = s.buildTable(joins[i-1])
		}
		if err != nil {
			return nil, err
		}
	}
	switch op.Spec.(type) {
	case *opgraph.Receive:
		copied.Spec = s.frontier
	case *opgraph.Tee:
		t := stepTee{copied.Inputs[0], &spooledRows{}}
		s.tees, copied.Spec, copied.Inputs = append(s.tees, t), t.rows, nil
	}
	return &copied, nil
}

// joinsOf lists the joins that hold an operator's inputs after the first. It may
// change the operator, so that a Join holds the side that does not vary.
func (s *step) joinsOf(op *opgraph.Op) (joins []*opgraph.Op) {
	switch spec := op.Spec.(type) {
	case *opgraph.Eddy:
		return slices.DeleteFunc(eddyChain(op), func(op *opgraph.Op) bool { return len(op.Inputs) == 1 })
	case *opgraph.Join:
		join, left, right := *spec, op.Inputs[0], op.Inputs[1]
		if !s.varies(left) && (join.Kind == opgraph.Inner || join.Kind == opgraph.Right) {
			if join.Kind == opgraph.Right {
				join.Kind = opgraph.Left
			}
			join.On = renumber(join.On, func(old int) int { return (old + len(right.Schema)) % (len(left.Schema) + len(right.Schema)) })
			left, right = right, left
		}
		join.Symmetric = false
		op.Spec, op.Inputs = &join, []*opgraph.Op{left, right}
		return []*opgraph.Op{{Spec: &join, Inputs: []*opgraph.Op{left, right}, Schema: op.Schema}}
	}
	return nil
}
