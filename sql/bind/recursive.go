package bind

import (
	"errors"
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/syntax"
)

// recursiveClause is a WITH RECURSIVE, each of whose tables can see them all.
type recursiveClause struct {
	// binding is the table that is being bound.
	binding *commonTable
}

// selfReference is what a table of a WITH RECURSIVE means within its own query.
type selfReference struct {
	// recursion and cols are set while its recursive term is bound.
	recursion *logical.Recursion
	cols      []column
	// at is where the query has named the table, if it has.
	at *expr.Pos
	// within is the binder's recursing at the top of the query.
	within int
}

// errSelfReference stops the binding of a query that was taken not to be recursive.
var errSelfReference = errors.New("the query reads itself")

// bindMaybeRecursive binds a table of a WITH RECURSIVE.
func (b *binder) bindMaybeRecursive(cte *commonTable) (*relation, error) {
	outer := cte.clause.binding
	cte.clause.binding, cte.self = cte, &selfReference{within: b.recursing}
	defer func() { cte.clause.binding, cte.self = outer, nil }()
	rel, err := b.query(cte.Query, cte.scope)
	if cte.self.at == nil {
		return rel, err
	}
	b.recursing++
	defer func() { b.recursing-- }()
	cte.self = &selfReference{within: b.recursing}
	return b.recursive(cte, cte.Query, cte.scope)
}

// readSelf binds a use of a table whose query is being bound.
func (b *binder) readSelf(cte *commonTable, pos expr.Pos) (*relation, error) {
	self := cte.self
	switch {
	case cte.clause.binding != cte:
		return nil, expr.Errorf(pos, "%q and %q read each other, and mutual recursion is not supported", cte.Name.Name, cte.clause.binding.Name.Name)
	case b.recursing != self.within:
		return nil, expr.Errorf(pos, "%q cannot be read by another recursive query within it", cte.Name.Name)
	case self.at != nil:
		return nil, expr.Errorf(pos, "the recursive query %q can read itself only once", cte.Name.Name)
	}
	if self.at = &pos; self.recursion == nil {
		return nil, errSelfReference
	}
	return &relation{node: logical.New(&logical.Working{Recursion: self.recursion, Cols: idsOf(self.cols)}), cols: self.cols, working: true}, nil
}

func (b *binder) recursive(cte *commonTable, q *syntax.Query, s *scope) (*relation, error) {
	name, self := cte.Name, cte.self
	s, err := b.with(q.With, s)
	// The operation that is done last parts the seed from the step.
	last := len(q.Rest) - 1
	for last >= 0 && q.Rest[last].Operator == "intersect" {
		last--
	}
	switch {
	case self.at != nil:
		return nil, expr.Errorf(*self.at, "the recursive query %q cannot read itself in a WITH before its UNION; put that WITH in parentheses with the recursive term", name.Name)
	case err != nil:
		return nil, err
	case q.OrderBy != nil || q.Limits != nil:
		return nil, expr.Errorf(name.Pos, "the recursive query %q cannot have an ORDER BY, LIMIT or OFFSET of its own; put it in the query that reads it", name.Name)
	case q.Rest == nil && q.First.Nested != nil:
		return b.recursive(cte, q.First.Nested, s)
	case last < 0 || q.Rest[last].Operator != "union":
		return nil, expr.Errorf(name.Pos, "the recursive query %q must have the form: non-recursive term UNION [ALL] recursive term", name.Name)
	}
	union := q.Rest[last]

	seed, err := b.setOperations(q.First, q.Rest[:last], s)
	if self.at != nil {
		return nil, expr.Errorf(*self.at, "the recursive query %q can read itself only after its last UNION", name.Name)
	} else if err != nil {
		return nil, err
	}
	types := make([]batch.Type, len(seed.cols))
	for i, c := range seed.cols {
		if types[i] = b.Column(c.id).Type; types[i] == batch.NullType {
			types[i] = batch.TextType
		}
	}
	like, err := cte.named(seed.cols)
	if err != nil {
		return nil, err
	}
	self.recursion, self.cols = &logical.Recursion{Name: name.Name, Pos: name.Pos}, b.newColumns(like, types)
	step, err := b.setOperations(union.Term, q.Rest[last+1:], s)
	if err != nil {
		return nil, err
	}
	if err := b.checkStep(self, step, posOf(union.Pos)); err != nil {
		return nil, err
	}

	rel := &relation{cols: b.newColumns(like, types)}
	op := &logical.Recurse{Union: logical.Union{Cols: idsOf(rel.cols), From: make([][]logical.ID, 2)}, Recursion: self.recursion, Distinct: !union.All}
	var inputs [2]*logical.Node
	for i, term := range []*relation{seed, step} {
		if inputs[i], op.From[i], err = b.convert(term, types); err != nil {
			return nil, err
		}
	}
	rel.node = logical.New(op, inputs[:]...)
	rel.node.EachLeaf(func(leaf logical.Operator) {
		if scan, ok := leaf.(*logical.Scan); ok && (scan.Source == logical.Fleet || scan.Source == logical.Published && !scan.Replicated) {
			op.Rows = max(op.Rows, scan.Rows)
		}
	})
	return rel, nil
}

// checkStep holds a recursive term to PostgreSQL's rules.
func (b *binder) checkStep(self *selfReference, step *relation, union expr.Pos) error {
	if len(step.cols) != len(self.cols) || len(step.cols) == 0 {
		return expr.Errorf(union, "the two sides of UNION have %d and %d columns", len(self.cols), len(step.cols))
	}
	overall, err := b.commonTypes(union, &relation{cols: self.cols}, step)
	if err != nil {
		return err
	}
	for i, c := range self.cols {
		if t := b.Column(c.id).Type; t != overall[i] {
			return expr.Errorf(union, "the column %q of the recursive query %q starts as %s, but is %s overall; cast it in the non-recursive term",
				c.name, self.recursion.Name, t, overall[i])
		}
	}
	if place := barredPlace(step.node, self.recursion); place != "" {
		return expr.Errorf(*self.at, "the recursive query %q cannot read itself %s", self.recursion.Name, place)
	}
	return nil
}

// barredPlace says where a step reads its working table, if that is a place where
// more rows could take away from the step's.
func barredPlace(n *logical.Node, of *logical.Recursion) string {
	if reuse, ok := n.Op.(*logical.Reuse); ok {
		return barredPlace(reuse.Shared.Input, of)
	}
	i := slices.IndexFunc(n.Inputs, func(in *logical.Node) bool { return in.ReadsWorking(of) })
	if i < 0 {
		return ""
	}
	if join, ok := n.Op.(*logical.Join); ok {
		// Only a set operation compares with IS NOT DISTINCT FROM before rewriting.
		compares := !join.GivesRight() && len(join.On) > 0 && logical.IsSame(join.On[0])
		_, numbered := n.Inputs[0].Op.(*logical.Window)
		switch {
		case compares && numbered:
			return "within INTERSECT ALL or EXCEPT ALL"
		case join.Kind == opgraph.Full, join.Kind == opgraph.Left && i == 1:
			return "on a side of an outer join that may be padded with NULLs"
		case i == 0, join.Kind == opgraph.Inner, join.Kind == opgraph.Semi && compares:
		case join.Kind == opgraph.Anti && compares:
			return "on the right of EXCEPT"
		default:
			return "in a subquery that is not in FROM"
		}
	}
	return barredPlace(n.Inputs[i], of)
}
