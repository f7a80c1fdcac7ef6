package exec

import (
	"slices"
	"strings"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec/joinindex"
	"github.com/pierql/pier/opgraph/expr"
)

// joinPlan is a Join's condition, taken apart.
type joinPlan struct {
	kind        opgraph.JoinKind
	left, right joinSide
	// pairSchema is the left input's columns and then the right's, as the condition sees them.
	pairSchema batch.Schema
	leftWidth  int
	// matchers has one, and for a Mark, more that look for NULLs.
	matchers []*matcher
	output   []joinColumn
	// matching is how many of the left side's columns, the first, the matchers read.
	matching int
	// keysOnly leaves all but the equalities to a matcher's rest.
	keysOnly bool
}

// joinSide is what a join computes from each row of one input, and holds or spills.
type joinSide struct {
	columnSet
	// keys are the columns by which the side can be partitioned.
	keys []int
}

// columnSet is a list of expressions without repeats.
type columnSet struct {
	exprs   []*expr.Expr
	columns map[int]int // the places of plain columns, which may be many
}

// place finds or adds e.
func (s *columnSet) place(e *expr.Expr) int {
	if e.Op == expr.OpColumn {
		if at, ok := s.columns[e.Index]; ok {
			return at
		}
		if s.columns == nil {
			s.columns = map[int]int{}
		}
		s.columns[e.Index] = len(s.exprs)
	} else if at := slices.IndexFunc(s.exprs, func(other *expr.Expr) bool { return expr.Equal(e, other) }); at >= 0 && !e.Volatile() {
		return at
	}
	s.exprs = append(s.exprs, e)
	return len(s.exprs) - 1
}

// joinColumn is a column of one of the sides.
type joinColumn struct {
	from sides // noSide is a Mark's own column
	at   int
}

// sides says which inputs an expression reads.
type sides uint8

const (
	noSide sides = iota
	leftSide
	rightSide
	bothSides
)

// matcher finds the pairs that meet one condition.
type matcher struct {
	terms joinindex.Terms
	// rest, if set, is what the index leaves to be tested. It reads restColumns.
	rest        *expr.Expr
	restColumns []joinColumn
	// gives is what a pair makes of its left row.
	gives matchState
}

func planJoin(op *opgraph.Op) *joinPlan {
	spec, left, right := op.Spec.(*opgraph.Join), op.Inputs[0].Schema, op.Inputs[1].Schema
	p := &joinPlan{kind: spec.Kind, pairSchema: slices.Concat(left, right), leftWidth: len(left), keysOnly: spec.Symmetric}
	on, in := conjuncts(spec.On), conjuncts(spec.In)
	p.addMatcher(matched, slices.Concat(on, in))
	if len(in) > 0 {
		p.addNullMatchers(on, in, spec.In)
	}
	// The last matcher's keys come from On alone, so they hold for all.
	for _, key := range p.matchers[len(p.matchers)-1].terms.Keys {
		p.left.keys, p.right.keys = append(p.left.keys, key.Left), append(p.right.keys, key.Right)
	}
	p.matching = len(p.left.exprs)
	natural := p.pairSchema
	if spec.Kind == opgraph.Mark {
		natural = append(slices.Clip(left), batch.Column{Name: spec.Mark})
	}
	for _, at := range positions(natural, op.Schema) {
		if spec.Kind == opgraph.Mark && at == len(left) {
			p.output = append(p.output, joinColumn{from: noSide})
		} else {
			p.output = append(p.output, p.column(at))
		}
	}
	return p
}

func (p *joinPlan) keepsRight() bool { return p.kind == opgraph.Right || p.kind == opgraph.Full }

// pairs reports whether the join gives pairs, and not just left rows.
func (p *joinPlan) pairs() bool {
	return p.kind != opgraph.Semi && p.kind != opgraph.Anti && p.kind != opgraph.Mark
}

func predicate(name string, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCall, Name: name, Args: args, Type: batch.BoolType}
}

// connected joins one or more terms with "and" or "or".
func connected(connective string, terms []*expr.Expr) *expr.Expr {
	if len(terms) == 1 {
		return terms[0]
	}
	return predicate(connective, terms...)
}

// conjuncts splits a condition, which may be nil, at each AND and BETWEEN.
func conjuncts(condition *expr.Expr) (terms []*expr.Expr) {
	if condition == nil {
		return nil
	}
	for _, e := range expr.Conjuncts(condition) {
		if e.Op == expr.OpCall && e.Name == "between" && !e.Volatile() {
			terms = append(terms, predicate(">=", e.Args[0], e.Args[1]), predicate("<=", e.Args[0], e.Args[2]))
		} else {
			terms = append(terms, e)
		}
	}
	return terms
}

func (p *joinPlan) sidesOf(e *expr.Expr) (s sides) {
	if e.Volatile() {
		return bothSides
	}
	e.Walk(func(e *expr.Expr) bool {
		if e.Op == expr.OpColumn {
			s |= p.sideOf(e.Index)
		}
		return true
	})
	return s
}

func (p *joinPlan) sideOf(column int) sides {
	if column < p.leftWidth {
		return leftSide
	}
	return rightSide
}

// renumber gives each column that e reads a new position.
func renumber(e *expr.Expr, position func(old int) int) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn {
			return e
		}
		moved := *e
		moved.Index = position(e.Index)
		return &moved
	})
}

// compute has one side evaluate e, and says in which of its columns.
func (p *joinPlan) compute(side sides, e *expr.Expr) int {
	if side == rightSide {
		return p.right.place(renumber(e, func(old int) int { return old - p.leftWidth }))
	}
	return p.left.place(e)
}

func (p *joinPlan) column(at int) joinColumn {
	return joinColumn{p.sideOf(at), p.compute(p.sideOf(at), columnOf(p.pairSchema, at))}
}

func columnOf(schema batch.Schema, at int) *expr.Expr {
	return &expr.Expr{Op: expr.OpColumn, Name: schema[at].Name, Index: at, Type: schema[at].Type}
}

// mirrored has the comparisons that an index serves, each with the one that says
// the same of swapped operands.
var mirrored = map[string]string{
	"=": "=", joinindex.NotDistinct: joinindex.NotDistinct,
	"<": ">", "<=": ">=", ">": "<", ">=": "<=",
	"<<": ">>", "<<=": ">>=", ">>": "<<", ">>=": "<<=",
}

// comparison reads e as: something of the left, op, something of the right.
func (p *joinPlan) comparison(e *expr.Expr) (left *expr.Expr, op string, right *expr.Expr) {
	if e.Op != expr.OpCall {
		return nil, "", nil
	}
	op = e.Name
	if op == "not" && e.Args[0].Op == expr.OpCall && e.Args[0].Name == "is distinct from" {
		op, e = joinindex.NotDistinct, e.Args[0]
	}
	if mirrored[op] == "" || len(e.Args) != 2 || e.Args[0].Type != e.Args[1].Type || e.Type != batch.BoolType {
		return nil, "", nil
	}
	switch a, b := p.sidesOf(e.Args[0]), p.sidesOf(e.Args[1]); {
	case a == leftSide && b == rightSide:
		return e.Args[0], op, e.Args[1]
	case a == rightSide && b == leftSide:
		return e.Args[1], mirrored[op], e.Args[0]
	}
	return nil, "", nil
}

func (p *joinPlan) addMatcher(gives matchState, condition []*expr.Expr) *matcher {
	m := &matcher{gives: gives}
	var others []*expr.Expr
	for _, e := range condition {
		left, op, right := p.comparison(e)
		switch {
		case op == "=" || op == joinindex.NotDistinct:
			m.terms.Keys = append(m.terms.Keys, p.term(left, op, right))
		case p.keysOnly:
			others = append(others, e)
		case (strings.HasPrefix(op, "<<") || strings.HasPrefix(op, ">>")) && m.terms.Network == nil:
			term := p.term(left, op, right)
			m.terms.Network = &term
		case p.sidesOf(e) != bothSides && !e.CanFail():
			p.addTest(m, e)
		default:
			others = append(others, e)
		}
	}
	var rest []*expr.Expr
	for _, e := range others {
		if !p.addBound(m, e) {
			rest = append(rest, e)
		}
	}
	if rest != nil {
		places := map[int]int{}
		m.rest = renumber(connected("and", rest), func(old int) int {
			if _, seen := places[old]; !seen {
				places[old], m.restColumns = len(places), append(m.restColumns, p.column(old))
			}
			return places[old]
		})
	}
	p.matchers = append(p.matchers, m)
	return m
}

func (p *joinPlan) term(left *expr.Expr, op string, right *expr.Expr) joinindex.Term {
	return joinindex.Term{Left: p.compute(leftSide, left), Op: op, Right: p.compute(rightSide, right)}
}

// addTest has the index apply a condition that reads only one side.
func (p *joinPlan) addTest(m *matcher, e *expr.Expr) {
	if p.sidesOf(e) == rightSide {
		m.terms.RightTests = append(m.terms.RightTests, p.compute(rightSide, e))
	} else {
		m.terms.LeftTests = append(m.terms.LeftTests, p.compute(leftSide, e))
	}
}

// mostBounds is how many inequalities are worth a search each.
const mostBounds = 4

// addBound gives the index an inequality if it can use it, and reports whether the
// index then meets it exactly.
func (p *joinPlan) addBound(m *matcher, e *expr.Expr) bool {
	left, op, right := p.comparison(e)
	if op == "" || p.keysOnly || m.terms.Network != nil || len(m.terms.Bounds) == mostBounds {
		return false
	}
	// An operand is computed for every row, even one that the keys pair with none.
	if len(m.terms.Keys) > 0 && (needsGuard(left) || needsGuard(right)) {
		return false
	}
	term := p.term(left, op, right)
	m.terms.Bounds = append(m.terms.Bounds, term)
	return term.Right == m.terms.Bounds[0].Right
}

// needsGuard reports whether e can fail other than by overflow, as a cast can.
func needsGuard(e *expr.Expr) bool {
	if e.Op == expr.OpCall && (e.Name == "+" || e.Name == "-" || e.Name == "*") {
		return slices.ContainsFunc(e.Args, needsGuard)
	}
	return e.CanFail()
}

// addNullMatchers finds the pairs for which a Mark's In is NULL. Where it is made
// of comparisons, only rows with a NULL operand need be tried.
func (p *joinPlan) addNullMatchers(on, in []*expr.Expr, whole *expr.Expr) {
	condition := append(slices.Clip(on), predicate("is null", whole))
	var nulls [bothSides][]*expr.Expr
	for _, e := range in {
		if e.Op != expr.OpCall || mirrored[e.Name] == "" && e.Name != "<>" {
			p.addMatcher(unknown, condition)
			return
		}
		for _, operand := range e.Args {
			side := p.sidesOf(operand)
			if side == bothSides {
				p.addMatcher(unknown, condition)
				return
			}
			side = max(side, leftSide)
			nulls[side] = append(nulls[side], predicate("is null", operand))
		}
	}
	for _, tests := range nulls {
		if tests != nil {
			p.addTest(p.addMatcher(unknown, condition), connected("or", tests))
		}
	}
}
