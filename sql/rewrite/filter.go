package rewrite

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// pushFilters is n filtered by conds, with every condition as near to the scans
// as it may go.
func (r rules) pushFilters(n *logical.Node, conds []*expr.Expr) *logical.Node {
	if slices.ContainsFunc(conds, neverTrue) {
		return logical.New(&logical.Values{Cols: n.Cols})
	}
	var open logical.Set // the columns whose conditions may pass n
	switch op := n.Op.(type) {
	case *logical.Filter:
		return r.pushFilters(n.Inputs[0], slices.Concat(simplify(op.Conds), conds))
	case *logical.Map:
		return r.pushThroughMap(op, n.Inputs[0], conds)
	case *logical.Union:
		return r.pushIntoUnion(op, n.Inputs, conds)
	case *logical.Join:
		return r.pushIntoJoin(*op, unsorted(n.Inputs[0]), unsorted(n.Inputs[1]), conds)
	case *logical.Recurse:
		return n.MapInputs(func(in *logical.Node) *logical.Node { return r.pushFilters(unsorted(in), nil) }).Where(conds...)
	case *logical.Unnest:
		open = n.Inputs[0].Cols
	case *logical.Group:
		n, open = n.MapInputs(unsorted), logical.SetOf(op.Keys...)
	case *logical.Sort:
		if !op.Cuts() {
			open = n.Cols
		}
	case *logical.Window:
		for _, e := range op.Partition {
			open = open.Union(logical.SetOf(logical.ColumnOf(e)))
		}
	default:
		return n.Where(conds...)
	}
	below, above := passing(conds, open)
	return n.Over(r.pushFilters(n.Inputs[0], below)).Where(above...)
}

// passing picks the conditions that read only open columns and so may go first.
// One that can fail does not overtake another, which may be there to guard it.
func passing(conds []*expr.Expr, open logical.Set) (below, above []*expr.Expr) {
	for _, cond := range conds {
		if len(open) > 0 && logical.Reads(cond).Within(open) && !cond.Volatile() && (len(above) == 0 || !cond.CanFail()) {
			below = append(below, cond)
		} else {
			above = append(above, cond)
		}
	}
	return below, above
}

// unsorted drops an ordering that a join or a grouping would lose anyway.
func unsorted(n *logical.Node) *logical.Node {
	switch op := n.Op.(type) {
	case *logical.Map, *logical.Filter:
		return n.MapInputs(unsorted)
	case *logical.Sort:
		if !op.Cuts() {
			return unsorted(n.Inputs[0])
		}
	}
	return n
}

// pushThroughMap computes each item just before the first condition that reads
// it, or after them all.
func (r rules) pushThroughMap(op *logical.Map, in *logical.Node, conds []*expr.Expr) *logical.Node {
	trivial, _ := split(op.Items, func(item logical.Item) bool { return len(item.Expr.Args) == 0 && logical.Safe(item.Expr) })
	below, above := passing(r.substitute(conds, valuesOf(trivial)), in.Cols)
	n, items := r.pushFilters(in, below), op.Items
	for len(above) > 0 {
		var now []logical.Item
		read := logical.Reads(above[0])
		now, items = split(items, func(item logical.Item) bool { return read.Has(item.ID) })
		n = n.With(now...)
		ready := 1
		for ready < len(above) && logical.Reads(above[ready]).Within(n.Cols) {
			ready++
		}
		n, above = n.Where(above[:ready]...), above[ready:]
	}
	return n.With(items...)
}

// substitute puts values in place of columns, and folds what that makes constant.
func (r rules) substitute(conds []*expr.Expr, values map[logical.ID]*expr.Expr) []*expr.Expr {
	var result []*expr.Expr
	for _, cond := range conds {
		if other := logical.Substitute(cond, values); other != cond {
			result = append(result, simplify([]*expr.Expr{r.Fold(other)})...)
		} else {
			result = append(result, cond)
		}
	}
	return result
}

// pushIntoUnion also drops the branches that conds leave empty.
func (r rules) pushIntoUnion(op *logical.Union, inputs []*logical.Node, conds []*expr.Expr) *logical.Node {
	union := &logical.Union{Cols: op.Cols}
	var kept []*logical.Node
	for i, in := range inputs {
		if in = r.pushFilters(in, r.renaming(op.Cols, op.From[i]).Each(conds)); !isEmpty(in) {
			union.From, kept = append(union.From, op.From[i]), append(kept, in)
		}
	}
	if kept == nil {
		return logical.New(&logical.Values{Cols: op.Cols})
	}
	return logical.New(union, kept...)
}

func isEmpty(n *logical.Node) bool {
	switch op := n.Op.(type) {
	case *logical.Map, *logical.Filter:
		return isEmpty(n.Inputs[0])
	case *logical.Values:
		return len(op.Rows) == 0
	}
	return false
}

func (r rules) pushIntoJoin(join logical.Join, left, right *logical.Node, conds []*expr.Expr) *logical.Node {
	join, left, right = outerToInner(join, left, right, conds)
	if join.Kind == opgraph.Inner {
		return r.pushIntoProduct(logical.New(&join, left, right), conds)
	}
	join.On = simplify(join.On)
	if join.Kind == opgraph.Full {
		return logical.New(&join, r.pushFilters(left, nil), r.pushFilters(right, nil)).Where(conds...)
	}
	toLeft, above := passing(conds, left.Cols)
	var toRight []*expr.Expr
	toRight, join.On = split(join.On, func(e *expr.Expr) bool { return logical.Reads(e).Within(right.Cols) && !e.Volatile() })
	if join.Kind == opgraph.Semi {
		var more []*expr.Expr
		more, join.On = split(join.On, func(e *expr.Expr) bool { return logical.Reads(e).Within(left.Cols) && logical.Safe(e) })
		toLeft = append(toLeft, more...)
	}
	implied, _ := split(r.transitive(join.On, toLeft), func(e *expr.Expr) bool { return logical.Reads(e).Within(right.Cols) })
	left, right = r.pushFilters(left, toLeft), r.pushFilters(right, append(toRight, implied...))
	join = guardKeys(join, left.Cols)
	if join.Kind == opgraph.Semi {
		return semiJoinEarly(&join, left, right).Where(above...)
	}
	return logical.New(&join, left, right).Where(above...)
}

// guardKeys puts whatever can fail on a left row under the join's earlier conditions
// on that row. A key is computed for every row, before any condition is tested.
func guardKeys(join logical.Join, left logical.Set) logical.Join {
	var guards []*expr.Expr
	guarded := func(e *expr.Expr) *expr.Expr {
		if read := logical.Reads(e); len(guards) == 0 || len(read) == 0 || !e.CanFail() {
			return e
		} else if read.Within(left) {
			return logical.When(logical.All(slices.Clip(guards)), e)
		}
		return nil
	}
	join.On = slices.Clone(join.On)
	for i, cond := range join.On {
		if !logical.Reads(cond).Within(left) {
			join.On[i] = logical.Replace(cond, guarded)
		} else if !cond.Volatile() && len(guards) < maxKeyGuards {
			guards = append(guards, cond)
		}
	}
	join.In = logical.Replace(join.In, guarded)
	return join
}

// maxKeyGuards bounds the conditions that guardKeys repeats for each key.
const maxKeyGuards = 64

// outerToInner weakens an outer join whose padded rows conds would drop. It also
// turns a right join round.
func outerToInner(join logical.Join, left, right *logical.Node, conds []*expr.Expr) (logical.Join, *logical.Node, *logical.Node) {
	needs := func(side *logical.Node) bool {
		return slices.ContainsFunc(conds, func(e *expr.Expr) bool { return rejectsNulls(e, side.Cols) })
	}
	switch {
	case join.Kind == opgraph.Full && needs(left):
		join.Kind = opgraph.Left
	case join.Kind == opgraph.Full && needs(right):
		join.Kind, left, right = opgraph.Left, right, left
	}
	if join.Kind == opgraph.Left && needs(right) {
		join.Kind = opgraph.Inner
	}
	return join, left, right
}

// semiJoinEarly applies a semi join to the one input of a Product that it tests,
// as the filter that it is.
func semiJoinEarly(join *logical.Join, left, right *logical.Node) *logical.Node {
	if _, ok := left.Op.(*logical.Product); ok && every(join.On, logical.Safe) {
		tested := logical.Needs(join).Minus(right.Cols)
		if i := slices.IndexFunc(left.Inputs, func(in *logical.Node) bool { return tested.Within(in.Cols) }); i >= 0 {
			inputs := slices.Clone(left.Inputs)
			inputs[i] = logical.New(join, inputs[i], right)
			return left.Over(inputs...)
		}
	}
	return logical.New(join, left, right)
}
