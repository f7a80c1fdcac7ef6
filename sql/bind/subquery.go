package bind

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/syntax"
	ufl "github.com/pierql/pier/ufl/syntax"
)

// subquery is a bound subquery, and the join that will give its value.
type subquery struct {
	join logical.Join
	node *logical.Node
	pos  expr.Pos
	// name is that of a scalar subquery's column.
	name string
	// uses counts the places that read it. A shorthand may repeat an operand.
	uses int
}

func (k *block) subquery(e *ufl.Subquery) (*expr.Expr, error) {
	pos := e.Position()
	if err := k.countSource(pos); err != nil {
		return nil, err
	}
	rel, err := k.query(e.Query.(*syntax.Query), k.scope)
	if err != nil {
		return nil, err
	}
	sub := &subquery{node: rel.node, pos: pos}
	if e.Kind == ufl.Scalar || e.Kind == ufl.Array {
		if len(rel.cols) != 1 {
			return nil, expr.Errorf(pos, "a subquery that stands for a value must give one column, but this gives %d", len(rel.cols))
		}
		id := rel.cols[0].id
		if sub.join.Kind, sub.name = opgraph.Single, rel.cols[0].name; e.Kind == ufl.Array {
			if sub.node, id, err = k.collect(rel, pos); err != nil {
				return nil, err
			}
		}
		k.subqueries[id] = sub
		return k.refAt(id, pos), nil
	}

	if e.Kind != ufl.Exists {
		if sub.join.In, err = k.comparison(e, rel); err != nil {
			return nil, err
		}
	}
	sub.join.Kind, sub.join.Mark = opgraph.Mark, k.Add(logical.Column{Name: "found", Type: batch.BoolType})
	k.subqueries[sub.join.Mark] = sub
	if e.Kind == ufl.All {
		return logical.Test("not", k.refAt(sub.join.Mark, pos)), nil
	}
	return k.refAt(sub.join.Mark, pos), nil
}

// comparison is what a row must meet to prove x op ANY (…), or to disprove x op ALL (…).
func (k *block) comparison(e *ufl.Subquery, rel *relation) (*expr.Expr, error) {
	left, err := k.converter.List(e.Left)
	if err != nil {
		return nil, err
	}
	operator, negate := e.Operator, e.Kind == ufl.All
	if negate && operator == "<>" {
		operator, negate = "=", false
	}
	test, err := k.converter.CompareRows(e.Position(), operator, left, k.Refs(idsOf(rel.cols)))
	if err != nil {
		return nil, err
	}
	if negate {
		test = expr.Call("not", test)
	}
	return k.BindAs(test, batch.BoolType)
}

// collect makes ARRAY(subquery).
func (k *block) collect(rel *relation, pos expr.Pos) (*logical.Node, logical.ID, error) {
	call := logical.Calling(0, "array_agg", k.Ref(rel.cols[0].id))
	call.Order, call.Pos = rel.order, pos
	t, err := k.bindAggregate(&call)
	if err != nil {
		return nil, 0, err
	}
	call.ID = k.Add(logical.Column{Name: "elements", Type: t})
	value, err := k.Bind(expr.Call("coalesce", k.Ref(call.ID), expr.String("{}")))
	if err != nil {
		return nil, 0, err
	}
	array := k.Define("array", value)
	return logical.New(&logical.Group{Aggregates: []logical.Aggregate{call}}, rel.node).With(array), array.ID, nil
}

func (b *binder) countUses(e *expr.Expr) {
	if len(b.subqueries) == 0 {
		return
	}
	e.Walk(func(e *expr.Expr) bool {
		if sub := b.subqueries[logical.ColumnOf(e)]; sub != nil {
			sub.uses++
		}
		return true
	})
}

func (b *binder) hasSubquery(e *expr.Expr) bool {
	return len(b.subqueries) > 0 && slices.ContainsFunc(logical.Reads(e), func(id logical.ID) bool { return b.subqueries[id] != nil })
}

// filter keeps the rows of node that meet cond. The conjuncts without subqueries
// go first, and a subquery that is a conjunct by itself is a semi or anti join.
func (k *block) filter(cond *expr.Expr) error {
	cond, err := k.grouped.lift(k.binder, cond)
	if err != nil || logical.IsTrue(cond) {
		return err
	}
	conjuncts := expr.Conjuncts(cond)
	plain := slices.DeleteFunc(slices.Clone(conjuncts), k.hasSubquery)
	conjuncts = slices.DeleteFunc(conjuncts, func(e *expr.Expr) bool { return !k.hasSubquery(e) })
	k.node = k.node.Where(k.afterCorrelated(plain)...)
	for _, conjunct := range conjuncts {
		mark, kind := conjunct, opgraph.Semi
		if logical.IsCall(conjunct, "not") {
			mark, kind = conjunct.Args[0], opgraph.Anti
		}
		// NOT IN is no anti join, since a NULL keeps a row out too.
		sub := k.subqueries[logical.ColumnOf(mark)]
		isJoin := sub != nil && sub.join.Kind == opgraph.Mark && sub.uses == 1 && (kind == opgraph.Semi || sub.join.In == nil)
		if isJoin {
			sub.join.Kind, sub.join.Mark = kind, 0
		}
		if err := k.attach(conjunct); err != nil {
			return err
		}
		if !isJoin {
			k.node = k.node.Where(conjunct)
		}
	}
	return nil
}

// afterCorrelated ties each condition that can fail to those that read an outer
// query. It must see only the rows that they pick, however the subquery is unnested.
func (k *block) afterCorrelated(conds []*expr.Expr) []*expr.Expr {
	var picking []*expr.Expr
	for _, cond := range conds {
		if len(picking) < maxGuards && !logical.Reads(cond).Within(k.node.Cols) && logical.Safe(cond) {
			picking = append(picking, cond)
		}
	}
	for i, cond := range conds {
		if picking != nil && logical.Reads(cond).Within(k.node.Cols) && cond.CanFail() {
			conds[i] = logical.When(logical.All(picking), cond)
		}
	}
	return conds
}

// step is an argument of a call, on the way down to a subquery.
type step struct {
	call *expr.Expr
	arg  int
}

// attach joins to node each subquery that e reads.
func (k *block) attach(e *expr.Expr) error {
	if e == nil || len(k.subqueries) == 0 {
		return nil
	}
	return k.attachBelow(e, nil)
}

func (k *block) attachBelow(e *expr.Expr, path []step) error {
	for i, arg := range e.Args {
		if err := k.attachBelow(arg, append(path, step{e, i})); err != nil {
			return err
		}
	}
	id := logical.ColumnOf(e)
	sub := k.subqueries[id]
	if sub == nil {
		return nil
	}
	delete(k.subqueries, id)
	join := sub.join
	if join.In != nil {
		in, err := k.ready(join.In)
		if err != nil {
			return err
		}
		if join.In = in[0]; join.Kind == opgraph.Semi {
			join.On, join.In = expr.Conjuncts(join.In), nil
		}
	}
	if k.grouped != nil {
		sub.node = k.grouped.liftSubquery(k.Query, sub.node)
		if lost := sub.node.Outer.Intersect(k.input).Minus(k.node.Cols); len(lost) > 0 {
			return expr.Errorf(sub.pos, "this subquery reads %q, which must then be in GROUP BY", k.Column(lost[0]).Name)
		}
	}
	if sub.uses == 1 && len(path) > 0 && sub.canFail() {
		join.On = append(reaching(path), join.On...)
	}
	k.node = logical.New(&join, k.node, sub.node)
	return nil
}

// canFail reports whether running the subquery for a further row could fail.
func (s *subquery) canFail() bool {
	return s.join.Kind == opgraph.Single && !s.node.AtMostOneRow() || s.join.In != nil && s.join.In.CanFail() ||
		len(s.node.Outer) > 0 && s.node.Contains(func(n *logical.Node) bool { return !n.Safe() })
}

// maxGuards bounds the conditions that keep a subquery from running.
const maxGuards = 64

// reaching gives conditions that hold of every row for which evaluation gets to
// the end of a path, past the short cuts of CASE, COALESCE, AND and OR.
func reaching(path []step) []*expr.Expr {
	var guards []*expr.Expr
	for _, s := range path {
		for i, earlier := range s.call.Args[:s.arg] {
			var guard *expr.Expr
			switch name := s.call.Name; {
			case name == "case" && i%2 == 0 && i == s.arg-1:
				guard = earlier
			case name == "or", name == "case" && i%2 == 0:
				guard = logical.Test("not", logical.Test("is true", earlier))
			case name == "and":
				guard = logical.Test("not", logical.Test("is false", earlier))
			case name == "coalesce":
				guard = logical.Test("is null", earlier)
			default:
				continue
			}
			if guard.Volatile() || len(guards) == maxGuards {
				return guards
			}
			guards = append(guards, guard)
		}
	}
	return guards
}
