package rewrite

import (
	"slices"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// smallTable is the most rows whose distinct values surely fit in memory.
const smallTable = 100_000

// groupDistinctTwice computes the DISTINCT aggregates of one value by grouping
// on that value first. Groups can spill and be spread over the fleet, which the
// set inside one aggregate's state cannot.
func (r rules) groupDistinctTwice(n *logical.Node) *logical.Node {
	n = n.MapInputs(r.groupDistinctTwice)
	group, ok := n.Op.(*logical.Group)
	if !ok {
		return n
	}
	distinct, plain := split(group.Aggregates, func(call logical.Aggregate) bool { return call.Distinct })
	if len(distinct) == 0 || !every(plain, regroups) || !n.Contains(mayBeLarge) {
		return n
	}
	if !every(distinct, func(call logical.Aggregate) bool {
		return len(call.Args) == 1 && call.Filter == nil && len(call.Order) == 0 && expr.Equal(call.Args[0], distinct[0].Args[0]) &&
			(call.Func == "count" || call.Func == "sum" || call.Func == "avg")
	}) {
		return n
	}

	in, value := n.Inputs[0], logical.ColumnOf(distinct[0].Args[0])
	if value == 0 {
		item := r.Define("value", distinct[0].Args[0])
		in, value = in.With(item), item.ID
	}
	first, second := &logical.Group{Keys: group.Keys}, &logical.Group{Keys: group.Keys}
	if !slices.Contains(group.Keys, value) {
		first.Keys = append(slices.Clone(group.Keys), value)
	}
	for _, call := range distinct {
		second.Aggregates = append(second.Aggregates, logical.Calling(call.ID, call.Func, r.Ref(value)))
	}
	var counts []logical.Item
	for _, call := range plain {
		result := call.ID
		call.ID = r.Copy(result)
		first.Aggregates = append(first.Aggregates, call)
		again := logical.Calling(result, call.Func, r.Ref(call.ID))
		if call.Func == "count" {
			again.Func, again.ID = "sum", r.Copy(result)
			counts = append(counts, logical.Item{ID: result, Expr: logical.Call(batch.IntType, "coalesce", r.Ref(again.ID), logical.Int(0))})
		}
		second.Aggregates = append(second.Aggregates, again)
	}
	return logical.New(second, logical.New(first, in)).With(counts...)
}

// regroups reports whether an aggregate of a group follows from those of its parts.
func regroups(call logical.Aggregate) bool {
	return slices.Contains([]string{"count", "sum", "min", "max", "bool_and", "bool_or"}, call.Func)
}

func mayBeLarge(n *logical.Node) bool {
	switch op := n.Op.(type) {
	case *logical.Scan:
		return !op.Measured || op.Rows > smallTable
	case *logical.Reuse:
		return true
	}
	return false
}
