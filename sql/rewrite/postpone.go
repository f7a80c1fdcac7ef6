package rewrite

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/sql/logical"
)

// postponeFailures computes a column that can fail only after the filters and
// joins that do not read it. PostgreSQL folds a subquery into its query, and so
// computes its columns only for the rows that survive.
func (r rules) postponeFailures(n *logical.Node) *logical.Node {
	n, owed := r.postpone(n)
	return n.With(owed...)
}

// postpone gives n without some of its columns, and the items that compute them.
func (r rules) postpone(n *logical.Node) (*logical.Node, []logical.Item) {
	join, isJoin := n.Op.(*logical.Join)
	_, isFilter := n.Op.(*logical.Filter)
	compute, isMap := n.Op.(*logical.Map)
	if !isFilter && !isMap && (!isJoin || join.Kind == opgraph.Full) {
		return n.MapInputs(r.postponeFailures), nil
	}

	var owed []logical.Item
	needs, inputs := logical.Needs(n.Op), slices.Clone(n.Inputs)
	for i := range inputs {
		in, items := r.postpone(inputs[i])
		now, later := split(items, func(item logical.Item) bool { return needs.Has(item.ID) })
		if padded := i == 1 && join.Kind != opgraph.Inner; padded && len(later) > 0 {
			var matched logical.Item
			matched, later = r.ifMatched(later)
			now = append(now, matched)
		}
		if inputs[i] = in.With(now...); i == 0 || join.GivesRight() {
			owed = append(owed, later...)
		}
	}
	if !isMap {
		return n.Over(inputs...), owed
	}
	later, now := split(compute.Items, func(item logical.Item) bool { return item.Expr.CanFail() && !item.Expr.Volatile() })
	return inputs[0].With(now...), append(owed, later...)
}

// ifMatched moves items from the right of an outer join to above it. The right
// must gain the marker, whose NULL tells a padded row.
func (r rules) ifMatched(items []logical.Item) (marker logical.Item, moved []logical.Item) {
	marker, moved = r.Define("matched", logical.Bool(true)), slices.Clone(items)
	for i := range moved {
		moved[i].Expr = logical.When(r.Ref(marker.ID), moved[i].Expr)
	}
	return marker, moved
}
