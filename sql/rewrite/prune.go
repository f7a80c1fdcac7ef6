package rewrite

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// pruner holds the columns that the readers of each shared result need.
type pruner map[*logical.Shared]logical.Set

// pruneColumns drops whatever computes a column that nothing reads.
func pruneColumns(root *logical.Node, wanted logical.Set) *logical.Node {
	p := pruner{}
	all := root.SharedResults()
	root = p.prune(root, wanted)
	for _, shared := range slices.Backward(all) {
		if needed, read := p[shared]; read {
			shared.Input = p.prune(shared.Input, needed)
		}
	}
	return root
}

func (p pruner) prune(n *logical.Node, wanted logical.Set) *logical.Node {
	isWanted := func(call logical.Aggregate) bool { return wanted.Has(call.ID) }
	op := n.Op
	switch old := op.(type) {
	case *logical.Scan:
		return n
	case *logical.Values:
		values := &logical.Values{Cols: pick(old.Cols, old.Cols, wanted), Rows: make([][]*expr.Expr, len(old.Rows))}
		for i, row := range old.Rows {
			values.Rows[i] = pick(row, old.Cols, wanted)
		}
		return logical.New(values)
	case *logical.Reuse:
		from := pick(old.From, old.Cols, wanted)
		p[old.Shared] = p[old.Shared].Union(logical.SetOf(from...))
		return logical.New(&logical.Reuse{Shared: old.Shared, Cols: pick(old.Cols, old.Cols, wanted), From: from})
	case *logical.Union:
		union := &logical.Union{Cols: pick(old.Cols, old.Cols, wanted)}
		inputs := make([]*logical.Node, len(n.Inputs))
		for i, in := range n.Inputs {
			from := pick(old.From[i], old.Cols, wanted)
			union.From = append(union.From, from)
			inputs[i] = p.prune(in, logical.SetOf(from...))
		}
		return logical.New(union, inputs...)
	case *logical.Map:
		items, _ := split(old.Items, func(item logical.Item) bool { return wanted.Has(item.ID) })
		if len(items) == 0 {
			return p.prune(n.Inputs[0], wanted)
		}
		op = &logical.Map{Items: items}
	case *logical.Window:
		funcs, _ := split(old.Funcs, isWanted)
		if len(funcs) == 0 {
			return p.prune(n.Inputs[0], wanted)
		}
		op = &logical.Window{Partition: old.Partition, Order: old.Order, Funcs: funcs}
	case *logical.Group:
		calls, _ := split(old.Aggregates, isWanted)
		if len(calls)+len(old.Keys) == 0 {
			return logical.OneRow()
		}
		op, wanted = &logical.Group{Keys: old.Keys, Aggregates: calls}, nil
	case *logical.Join:
		if onlyAddsColumns(old, n.Inputs[1]) && !n.Cols.Minus(n.Inputs[0].Cols).Meets(wanted) {
			return p.prune(n.Inputs[0], wanted)
		}
	}
	wanted = wanted.Union(logical.Needs(op))
	inputs := make([]*logical.Node, len(n.Inputs))
	for i, in := range slices.Backward(n.Inputs) {
		inputs[i] = p.prune(in, wanted.Intersect(in.Cols))
		wanted = wanted.Union(inputs[i].Outer)
	}
	return logical.New(op, inputs...)
}

// onlyAddsColumns reports whether a join gives each left row exactly once.
func onlyAddsColumns(join *logical.Join, right *logical.Node) bool {
	return join.Kind == opgraph.Mark || join.Kind == opgraph.Single || join.Kind == opgraph.Left && right.AtMostOneRow()
}

// pick keeps the elements of row that stand for wanted columns.
func pick[T any](row []T, cols []logical.ID, wanted logical.Set) []T {
	var kept []T
	for i, id := range cols {
		if wanted.Has(id) {
			kept = append(kept, row[i])
		}
	}
	return kept
}
