package opgraph

import (
	"slices"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// checkPartitioning makes sure that equal keys meet: a hash depends on the type.
func (c *checker) checkPartitioning() error {
	first := map[*Graph]*Put{}
	for _, ns := range c.Namespaces {
		put, ok := ns.Sink.Spec.(*Put)
		if !ok {
			continue
		}
		if other := first[ns.To]; other == nil {
			first[ns.To] = put
		} else if a, b := typesOf(other.Keys), typesOf(put.Keys); !slices.Equal(a, b) {
			return expr.Errorf(ns.Sink.Pos, "the opgraph %q receives %q by keys of the types %v and %q by %v, so equal keys would not meet; cast them to the same types",
				ns.To.Name, other.Namespace, a, put.Namespace, b)
		}
	}
	for _, op := range c.Ops {
		if join, ok := op.Spec.(*Join); ok && c.graphOf[op].On == OnOwners {
			if err := c.checkJoinKeys(join, op.Inputs[0], op.Inputs[1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkJoinKeys refuses to equate the keys of two sides that were hashed as
// different types. Streams that are not joined so may well differ.
func (c *checker) checkJoinKeys(join *Join, left, right *Op) error {
	for _, pair := range equalities(join.On, len(left.Schema)) {
		l, r := uncast(pair[0]), uncast(pair[1])
		if l.Op == expr.OpColumn && r.Op == expr.OpColumn && l.Type != r.Type && c.placedBy(left, l.Name) && c.placedBy(right, r.Name) {
			return expr.Errorf(l.Pos, "the join's sides are partitioned by %q as %s and by %q as %s, so equal keys would not meet; put one of them by a cast to the other's type",
				l.Name, l.Type, r.Name, r.Type)
		}
	}
	return nil
}

func uncast(e *expr.Expr) *expr.Expr {
	if e.Op == expr.OpCast {
		return e.Args[0]
	}
	return e
}

// equalities lists the terms of a join's bound condition that equate something
// of the left side with something of the right, in that order.
func equalities(on *expr.Expr, leftWidth int) (pairs [][2]*expr.Expr) {
	reads := func(e *expr.Expr) (left, right bool) {
		e.Walk(func(e *expr.Expr) bool {
			if e.Op == expr.OpColumn {
				left, right = left || e.Index < leftWidth, right || e.Index >= leftWidth
			}
			return true
		})
		return left && !right, right && !left
	}
	for _, e := range expr.Conjuncts(on) {
		if e.Op != expr.OpCall || e.Volatile() {
			continue
		}
		if e.Name == "not" && e.Args[0].Op == expr.OpCall && e.Args[0].Name == "is distinct from" {
			e = e.Args[0]
		} else if e.Name != "=" {
			continue
		}
		aLeft, aRight := reads(e.Args[0])
		if bLeft, bRight := reads(e.Args[1]); aLeft && bRight {
			pairs = append(pairs, [2]*expr.Expr{e.Args[0], e.Args[1]})
		} else if aRight && bLeft {
			pairs = append(pairs, [2]*expr.Expr{e.Args[1], e.Args[0]})
		}
	}
	return pairs
}

// placedBy reports whether an operator's rows are known to be shared among the
// owners by the hash of that one column.
func (c *checker) placedBy(op *Op, column string) bool {
	isColumn := func(keys []*expr.Expr) bool {
		return len(keys) == 1 && keys[0].Op == expr.OpColumn && keys[0].Name == column
	}
	switch spec := op.Spec.(type) {
	case *Read:
		return spec.Key == column
	case *Recurse:
		return isColumn(spec.Keys)
	case *Receive:
		if cycle := c.cycles[spec.Namespace]; cycle != nil {
			return c.placedBy(cycle, column)
		}
		put, ok := c.namespaces[spec.Namespace].Sink.Spec.(*Put)
		return ok && isColumn(put.Keys)
	case *Project:
		from := spec.Columns[op.Schema.Index(column)].Expr
		return from.Op == expr.OpColumn && c.placedBy(op.Inputs[0], from.Name)
	case *Select, *Tee, *Queue, *Distinct, *Join, *Fetch, *Eddy:
		has := func(c batch.Column) bool { return c.Name == column }
		return slices.ContainsFunc(op.Inputs[0].Schema, has) && c.placedBy(op.Inputs[0], column)
	}
	return false
}
