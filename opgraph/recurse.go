package opgraph

import (
	"errors"
	"fmt"

	"github.com/pierql/pier/opgraph/expr"
)

// checkCycles makes sure that what comes of a recursion's namespace goes nowhere
// but back into it, by way of the step.
func (c *checker) checkCycles() error {
	// within has, by ID, the Recurse whose every round runs the operator again.
	within := make([]*Op, len(c.Ops))
	for id, op := range c.Ops {
		if receive, ok := op.Spec.(*Receive); ok {
			within[id] = c.cycles[receive.Namespace]
		}
		recurse, closes := op.Spec.(*Recurse)
		for i, input := range op.Inputs {
			cycle := within[input.ID]
			switch {
			case closes && i == 1 && cycle == nil:
				return expr.Errorf(op.Pos, "the step of this recurse must read its namespace, with: receive %s", expr.QuoteName(recurse.Namespace))
			case cycle == nil, cycle == op && i == 1:
			case closes, within[id] != nil && within[id] != cycle:
				return expr.Errorf(op.Pos, "this %s lies in the step of the recursion through %q, and one recursion cannot lie within another",
					op.Spec.Keyword(), cycle.Spec.(*Recurse).Namespace)
			case IsSink(op.Spec):
				return expr.Errorf(op.Pos, "this %s reads the namespace %q, which only the step of its recurse may; read the rows that recurse gives",
					op.Spec.Keyword(), cycle.Spec.(*Recurse).Namespace)
			default:
				within[id] = cycle
			}
		}
	}
	return nil
}

func bindRecurse(r *Recurse, op *Op, on Placement, scope expr.Scope) (err error) {
	seeds, step := op.Inputs[0].Schema, op.Inputs[1].Schema
	if len(step) != len(seeds) {
		return fmt.Errorf("the recursion starts with %d columns, but its step gives %d", len(seeds), len(step))
	}
	for i, c := range step {
		if c.Type != seeds[i].Type {
			return fmt.Errorf("the recursion's column %q starts as %s, but its step gives %s; cast one of them", seeds[i].Name, seeds[i].Type, c.Type)
		}
	}
	if len(r.Keys) > 0 && on != OnOwners {
		return errors.New("only on owners can recurse send its rows by keys; without by, each peer recurses alone")
	}
	for _, key := range r.Keys {
		if key.Volatile() {
			return expr.Errorf(key.Pos, "the keys of a recursion cannot call random(), since equal rows must meet at one owner")
		}
	}
	r.Keys, err = bindList(r.Keys, scope)
	return err
}
