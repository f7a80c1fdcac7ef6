package rewrite

import (
	"slices"

	"github.com/pierql/pier/sql/logical"
)

// pushIntoRecurse runs a recursion for each row of the domain, by carrying that
// row through every round.
func (d domain) pushIntoRecurse(op *logical.Recurse, seed, step *logical.Node) (*logical.Node, []logical.ID) {
	seed, fromSeed := d.push(seed)
	step, fromStep := d.push(d.widenWorking(step, op.Recursion))
	wider, copies := *op, d.fresh()
	wider.Cols = slices.Concat(op.Cols, copies)
	wider.From = [][]logical.ID{slices.Concat(op.From[0], fromSeed), slices.Concat(op.From[1], fromStep)}
	return logical.New(&wider, seed, step), copies
}

// widenWorking gives a working table the domain's columns, and keeps those of its
// rows that belong to the outer row. A shared result on the way is put in place,
// since it may not read an outer column.
func (d domain) widenWorking(n *logical.Node, of *logical.Recursion) *logical.Node {
	if !n.ReadsWorking(of) {
		return n
	}
	switch op := n.Op.(type) {
	case *logical.Working:
		carried := d.fresh()
		return logical.New(&logical.Working{Recursion: of, Cols: slices.Concat(op.Cols, carried)}).Where(d.same(carried, d.outer)...)
	case *logical.Reuse:
		return d.widenWorking(d.inlined(op), of)
	}
	return n.MapInputs(func(in *logical.Node) *logical.Node { return d.widenWorking(in, of) })
}

// endIdleRecursions makes a union of a recursion whose step was found not to need
// the working table, as with WHERE false.
func endIdleRecursions(n *logical.Node) *logical.Node {
	n = n.MapInputs(endIdleRecursions)
	op, ok := n.Op.(*logical.Recurse)
	if !ok || n.Inputs[1].ReadsWorking(op.Recursion) {
		return n
	}
	if n = logical.New(&op.Union, n.Inputs...); op.Distinct {
		return n.Distinct(op.Cols)
	}
	return n
}
