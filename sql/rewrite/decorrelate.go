package rewrite

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// decorrelate replaces dependent joins with plain ones, from the outermost in.
// So n itself reads no outer column.
func (r rules) decorrelate(n *logical.Node) *logical.Node {
	if join, ok := n.Op.(*logical.Join); ok {
		return r.unnest(*join, r.decorrelate(n.Inputs[0]), n.Inputs[1])
	}
	return n.MapInputs(r.decorrelate)
}

// unnest makes a join that may be dependent. It takes the cheap ways where they
// serve: moving the right's topmost operators above the join, and its correlated
// conditions into the join's.
func (r rules) unnest(join logical.Join, left, right *logical.Node) *logical.Node {
	// Whether an inner join is the same, with On as a filter above it.
	keepsAll := join.Kind == opgraph.Inner || join.GivesRight() && len(join.On) == 0 && right.ExactlyOneRow()
	if values, ok := right.Op.(*logical.Values); ok && keepsAll && len(values.Rows) == 1 && len(values.Cols) == 0 {
		return left.Where(join.On...)
	}
	if len(right.Outer) == 0 {
		if keepsAll {
			join.Kind = opgraph.Inner
		}
		return logical.New(&join, left, r.decorrelate(right))
	}
	inner := logical.Join{Kind: opgraph.Inner}
	switch op := right.Op.(type) {
	case *logical.Filter:
		join.On = withConditions(join.On, left, op.Conds)
		return r.unnest(join, left, right.Inputs[0])
	case *logical.Sort:
		onlyExistence := !join.GivesRight() && len(join.On) == 0 && join.In == nil
		if !op.Cuts() || onlyExistence && op.Limit > 0 && op.Offset == 0 {
			return r.unnest(join, left, right.Inputs[0])
		}
	case *logical.Unnest:
		if keepsAll {
			return logical.New(op, r.unnest(inner, left, right.Inputs[0])).Where(join.On...)
		}
	case *logical.Map:
		if keepsAll {
			return logical.New(op, r.unnest(inner, left, right.Inputs[0])).Where(join.On...)
		}
		if hoisted := r.hoistMap(join, left, right); hoisted != nil {
			return hoisted
		}
	case *logical.Group:
		if keepsAll && len(op.Keys) == 0 {
			calls, counts := r.WithEmptyGroups(op.Aggregates)
			if grouped, conds, ok := r.pullThroughGroup(&logical.Group{Aggregates: calls}, right.Inputs[0], right.Outer); ok {
				return left.Join(opgraph.Left, r.decorrelate(grouped), conds...).With(counts...).Where(join.On...)
			}
		}
	}
	if pulled, conds, ok := r.pullConditions(right, right.Outer); ok {
		join.On = withConditions(join.On, left, conds)
		return logical.New(&join, left, r.decorrelate(pulled))
	}
	return r.joinThroughDomain(join, left, right)
}

// guardsOf parts a join's conditions into those that decide whether the right is
// looked at for a left row at all, and the others.
func guardsOf(on []*expr.Expr, left *logical.Node) (guards, others []*expr.Expr) {
	return split(on, func(e *expr.Expr) bool { return logical.Reads(e).Within(left.Cols) && !e.Volatile() })
}

// withConditions adds conditions from within a join's right input to its own, in
// the order in which they would have been tested.
func withConditions(on []*expr.Expr, left *logical.Node, conds []*expr.Expr) []*expr.Expr {
	guards, others := guardsOf(on, left)
	return slices.Concat(guards, conds, others)
}

// hoistMap takes the Map at the top of right out of an outer, semi, anti or mark
// join. It returns nil if it cannot.
func (r rules) hoistMap(join logical.Join, left, right *logical.Node) *logical.Node {
	items, below := right.Op.(*logical.Map).Items, right.Inputs[0]
	if !join.GivesRight() {
		if !right.Safe() {
			return nil
		}
		values := valuesOf(items)
		inlined := join.Rewritten(func(e *expr.Expr) *expr.Expr { return logical.Substitute(e, values) })
		return r.unnest(*inlined.(*logical.Join), left, below)
	}
	if logical.Needs(&join).Meets(logical.Defines(right.Op)) {
		return nil
	}
	pulled, conds, ok := r.pullConditions(below, below.Outer)
	if !ok {
		return nil
	}
	join.On = withConditions(join.On, left, conds)
	matched, items := r.ifMatched(items)
	return logical.New(&join, left, r.decorrelate(pulled).With(matched)).With(items...)
}

func valuesOf(items []logical.Item) map[logical.ID]*expr.Expr {
	values := make(map[logical.ID]*expr.Expr, len(items))
	for _, item := range items {
		values[item.ID] = item.Expr
	}
	return values
}

// pullConditions takes out of n the conditions that read outer columns, so that
// n is the same as the result filtered by them. It fails if those columns are
// read in any other way.
func (r rules) pullConditions(n *logical.Node, outer logical.Set) (*logical.Node, []*expr.Expr, bool) {
	if !n.Outer.Meets(outer) {
		return n, nil, true
	}
	correlated := func(e *expr.Expr) bool { return logical.Reads(e).Meets(outer) }
	switch op := n.Op.(type) {
	case *logical.Group:
		if len(op.Keys) == 0 {
			return nil, nil, false
		}
		return r.pullThroughGroup(op, n.Inputs[0], outer)
	case *logical.Filter:
		in, conds, ok := r.pullConditions(n.Inputs[0], outer)
		if !ok {
			return nil, nil, false
		}
		pulled, kept := split(op.Conds, correlated)
		return in.Where(kept...), slices.Concat(conds, pulled), true
	case *logical.Map:
		in, conds, ok := r.pullConditions(n.Inputs[0], outer)
		if !ok || !n.Safe() || logical.Needs(op).Meets(outer) {
			return nil, nil, false
		}
		return n.Over(in), conds, true
	case *logical.Join:
		left, conds, ok := r.pullConditions(n.Inputs[0], outer)
		if !ok {
			return nil, nil, false
		}
		if op.Kind != opgraph.Inner {
			if op.Kind == opgraph.Full || !n.Safe() || n.Inputs[1].Outer.Meets(outer) || logical.Needs(op).Meets(outer) {
				return nil, nil, false
			}
			return n.Over(left, n.Inputs[1]), conds, true
		}
		right, more, ok := r.pullConditions(n.Inputs[1], outer)
		if !ok {
			return nil, nil, false
		}
		pulled, kept := split(op.On, correlated)
		return left.Join(opgraph.Inner, right, kept...), slices.Concat(conds, more, pulled), true
	}
	return nil, nil, false
}

// pullThroughGroup is pullConditions for a Group over in. Conditions that equate
// something with an outer value pass, if that something becomes a key.
func (r rules) pullThroughGroup(group *logical.Group, in *logical.Node, outer logical.Set) (*logical.Node, []*expr.Expr, bool) {
	in, conds, ok := r.pullConditions(in, outer)
	if !ok || logical.Needs(group).Meets(outer) || !every(logical.Exprs(group), logical.Safe) {
		return nil, nil, false
	}
	keys := slices.Clone(group.Keys)
	var computed []logical.Item
	for i, cond := range conds {
		equal, ok := logical.AsEquality(cond, outer, in.Cols)
		if !ok {
			return nil, nil, false
		}
		key := logical.ColumnOf(equal.Right)
		if key == 0 {
			item := r.Define("key", equal.Right)
			key, computed = item.ID, append(computed, item)
			conds[i] = logical.Replace(cond, func(e *expr.Expr) *expr.Expr {
				if e == equal.Right {
					return r.Ref(key)
				}
				return nil
			})
		}
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return logical.New(&logical.Group{Keys: keys, Aggregates: group.Aggregates}, in.With(computed...)), conds, true
}
