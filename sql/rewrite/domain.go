package rewrite

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// domain is the distinct values that a subquery's outer columns take. Joining it
// to the subquery's leaves runs the subquery for all of them at once: Neumann and
// Kemper's way to unnest any query.
type domain struct {
	rules
	outer  logical.Set
	values *logical.Shared
	from   []logical.ID // the columns of values, one for each of outer
}

// joinThroughDomain makes any dependent join a plain one.
func (r rules) joinThroughDomain(join logical.Join, left, right *logical.Node) *logical.Node {
	guards, others := guardsOf(join.On, left)
	right = right.Where(others...)
	left, outer := r.withSpellings(left, right.Outer)
	rows := &logical.Shared{Name: "outer", Input: left}
	read := outer.Union(logical.Reads(guards...))
	reader, cols := r.Reuse(rows, read)
	d := domain{rules: r, outer: outer, from: pick(cols, read, outer)}
	reader = reader.Where(r.renaming(read, cols).Each(guards)...)
	d.values = &logical.Shared{Name: "domain", Input: reader.Distinct(d.from)}

	right, copies := d.push(right)
	join.On = slices.Concat(d.same(d.outer, copies), guards)
	left = logical.New(&logical.Reuse{Shared: rows, Cols: left.Cols, From: left.Cols})
	return logical.New(&join, left, r.decorrelate(right))
}

// withSpellings adds to n, and to cols, the text of each of cols whose equal values
// a subquery could tell apart, such as 1 month and 30 days.
func (r rules) withSpellings(n *logical.Node, cols logical.Set) (*logical.Node, logical.Set) {
	var texts []logical.Item
	for _, id := range cols {
		if !logical.EqualMeansSame(r.Column(id).Type) {
			texts = append(texts, r.Define("spelling", expr.Cast(r.Ref(id), batch.TextType)))
		}
	}
	return n.With(texts...), cols.Union(logical.Defines(&logical.Map{Items: texts}))
}

// push runs n for each row of the domain. The result has that row in the
// columns returned, and may still hold dependent joins of its own.
func (d domain) push(n *logical.Node) (*logical.Node, []logical.ID) {
	if !n.Outer.Meets(d.outer) {
		values, copies := d.Reuse(d.values, d.from)
		return values.Join(opgraph.Inner, n), copies
	}
	switch op := n.Op.(type) {
	case *logical.Join:
		return d.pushIntoJoin(op, n.Inputs[0], n.Inputs[1])
	case *logical.Recurse:
		return d.pushIntoRecurse(op, n.Inputs[0], n.Inputs[1])
	case *logical.Union:
		union, copies := &logical.Union{}, d.fresh()
		union.Cols = slices.Concat(op.Cols, copies)
		inputs := make([]*logical.Node, len(n.Inputs))
		for i, in := range n.Inputs {
			var from []logical.ID
			inputs[i], from = d.push(in)
			union.From = append(union.From, slices.Concat(op.From[i], from))
		}
		return logical.New(union, inputs...), copies
	}

	in, copies := d.push(n.Inputs[0])
	switch op := n.Op.Rewritten(d.renaming(d.outer, copies)).(type) {
	case *logical.Sort:
		if !op.Cuts() {
			return in, copies
		}
		return d.FirstOfEach(in, d.Refs(copies), op), copies
	case *logical.Window:
		op.Partition = append(op.Partition, d.Refs(copies)...)
		return logical.New(op, in), copies
	case *logical.Group:
		if len(op.Keys) > 0 {
			op.Keys = slices.Concat(op.Keys, copies)
			return logical.New(op, in), copies
		}
		calls, counts := d.WithEmptyGroups(op.Aggregates)
		groups := logical.New(&logical.Group{Keys: copies, Aggregates: calls}, in)
		values, all := d.Reuse(d.values, d.from)
		return values.Join(opgraph.Left, groups, d.same(all, copies)...).With(counts...), all
	default:
		return logical.New(op, in), copies
	}
}

func (d domain) pushIntoJoin(join *logical.Join, left, right *logical.Node) (*logical.Node, []logical.ID) {
	independent := !right.Outer.Meets(left.Cols)
	if join.Kind == opgraph.Inner && independent && !left.Outer.Meets(d.outer) {
		left, right = right, left
	}
	left, copies := d.push(left)
	rename := d.renaming(d.outer, copies)
	join = join.Rewritten(rename).(*logical.Join)
	if join.Kind != opgraph.Full {
		// What the right reads of the domain, it now reads from the left.
		return logical.New(join, left, right.RewriteOuter(d.outer, rename)), copies
	}
	right, others := d.push(right)
	join.On = slices.Concat(d.same(copies, others), join.On)
	either := d.fresh()
	items := make([]logical.Item, len(either))
	for i, id := range either {
		items[i] = logical.Item{ID: id, Expr: logical.Call(d.Column(id).Type, "coalesce", d.Ref(copies[i]), d.Ref(others[i]))}
	}
	return logical.New(join, left, right).With(items...), either
}

func (d domain) fresh() []logical.ID {
	copies := make([]logical.ID, len(d.outer))
	for i, id := range d.outer {
		copies[i] = d.Copy(id)
	}
	return copies
}

func (d domain) same(a, b []logical.ID) []*expr.Expr {
	conds := make([]*expr.Expr, len(a))
	for i := range a {
		conds[i] = logical.Same(d.Ref(a[i]), d.Ref(b[i]))
	}
	return conds
}

// renaming makes expressions read each of to in place of its match in from.
func (r rules) renaming(from, to []logical.ID) logical.Rewriter {
	refs := make(map[logical.ID]*expr.Expr, len(from))
	for i, id := range from {
		refs[id] = r.Ref(to[i])
	}
	return func(e *expr.Expr) *expr.Expr { return logical.Substitute(e, refs) }
}
