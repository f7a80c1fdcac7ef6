package expr

import (
	"slices"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/scalar"
)

func (p *Program) node(e *Expr) node {
	if e.Op == OpConst || e.Op == OpString {
		return constant{e.Value.Vector()}
	}
	p.nodes++
	switch e.Op {
	case OpColumn:
		return &column{index: e.Index, picked: batch.Vector{Type: e.Type}}
	case OpCast:
		return p.apply(e, false, p.node(e.Args[0]))
	}
	switch e.Name {
	case "and", "or":
		return newJunction(e.Name == "or", p.nodeList(e.Args))
	case "not":
		return &negation{operand: p.node(e.Args[0]), out: batch.Vector{Type: batch.BoolType}}
	case "is true", "is false":
		return &truthTest{operand: p.condition(e.Args[0]), value: e.Name == "is true", out: batch.Vector{Type: batch.BoolType}}
	case "case":
		return p.choice(e.Type, e.Args, p.node)
	case "case of":
		return p.sharing(e.Args[0], func(x func() node) node {
			return p.choice(e.Type, e.Args[1:], func(value *Expr) node { return p.comparison("=", e.Args[0], x(), value) })
		})
	case "coalesce":
		return &coalesce{choices: p.nodeList(e.Args), out: newPatchwork(e.Type)}
	case "between":
		return p.sharing(e.Args[0], func(x func() node) node {
			return newJunction(false, []node{p.comparison(">=", e.Args[0], x(), e.Args[1]), p.comparison("<=", e.Args[0], x(), e.Args[2])})
		})
	case "in":
		return p.membership(e.Args[0], e.Args[1:])
	case "= any":
		if x := e.Args[1].constant(); x != nil {
			return p.membership(e.Args[0], elementConstants(*x))
		}
	}
	return p.function(e, false)
}

func (p *Program) nodeList(exprs []*Expr) []node {
	nodes := make([]node, len(exprs))
	for i, e := range exprs {
		nodes[i] = p.node(e)
	}
	return nodes
}

func (p *Program) condition(e *Expr) condition { return asCondition(p.node(e)) }

func (p *Program) function(e *Expr, intermediate bool) node {
	if (e.Name == "->" || e.Name == "->>") && e.Args[0].isCall("->") {
		p.nodes++
		return p.apply(e, intermediate, p.function(e.Args[0], true), p.node(e.Args[1]))
	}
	return p.apply(e, intermediate, p.nodeList(e.Args)...)
}

func (p *Program) apply(e *Expr, intermediate bool, args ...node) node {
	k, err := e.kernel(intermediate)
	if err != nil {
		k = scalar.Kernel{Map: func(*scalar.Call) error { return err }}
	}
	return p.run(e, k, args...)
}

func (p *Program) run(e *Expr, k scalar.Kernel, args ...node) node {
	f := function{expr: e, kernel: k, args: args}
	f.call = scalar.Call{Args: make([]*batch.Vector, len(args)), Out: batch.Vector{Type: e.Type}, Made: &p.made, Stop: p.stopped}
	if k.Pick == nil {
		return &f
	}
	return &predicate{function: f, program: p, stored: !slices.ContainsFunc(args, isComputed)}
}

func (p *Program) comparison(operator string, left *Expr, leftNode node, right *Expr) node {
	p.nodes++
	return p.apply(&Expr{Op: OpCall, Name: operator, Args: []*Expr{left, right}, Type: batch.BoolType}, false, leftNode, p.node(right))
}

// sharing builds a node that reads e more than once but computes it once.
func (p *Program) sharing(e *Expr, build func(read func() node) node) node {
	if e.Op == OpColumn || e.Op == OpConst {
		return build(func() node { return p.node(e) })
	}
	s := &shared{source: p.node(e), values: batch.Vector{Type: e.Type}}
	s.body = build(func() node {
		p.nodes++
		return &column{held: &s.values, picked: batch.Vector{Type: e.Type}}
	})
	s.test = asCondition(s.body)
	return s
}

// membership looks in a set of the list's constants, then compares with the rest.
func (p *Program) membership(x *Expr, list []*Expr) node {
	if len(list) == 0 {
		return constant{batch.BoolValue(false).Vector()}
	}
	members := &batch.Vector{Type: x.Type}
	var others []*Expr
	hasNull := false
	for _, item := range list {
		switch {
		case item.isNull():
			hasNull = true
		case item.Op == OpConst:
			members.AppendValue(item.Value)
		default:
			others = append(others, item)
		}
	}
	build := func(read func() node) node {
		terms := []node{p.run(&Expr{Op: OpCall, Name: "in", Type: batch.BoolType}, scalar.In(members), read())}
		for _, item := range others {
			terms = append(terms, p.comparison("=", x, read(), item))
		}
		if hasNull {
			terms = append(terms, constant{batch.NullValue(batch.BoolType).Vector()})
		}
		if len(terms) == 1 {
			return terms[0]
		}
		return newJunction(true, terms)
	}
	if len(others) == 0 {
		return build(func() node { return p.node(x) })
	}
	return p.sharing(x, build)
}

func elementConstants(array batch.Value) []*Expr {
	elems := batch.Elements(array.Type, array.Str)
	list := make([]*Expr, elems.Len())
	for i := range list {
		list[i] = Const(elems.Value(i))
	}
	return list
}

func (p *Program) choice(t batch.Type, arms []*Expr, when func(*Expr) node) node {
	c := &choice{otherwise: p.node(arms[len(arms)-1]), out: newPatchwork(t)}
	for i := 0; i+1 < len(arms); i += 2 {
		c.conditions = append(c.conditions, asCondition(when(arms[i])))
		c.results = append(c.results, p.node(arms[i+1]))
	}
	return c
}
