package logical

import "github.com/pierql/pier/opgraph/expr"

// Recursion ties a Recurse to its Working table.
type Recursion struct {
	Name string
	Pos  expr.Pos
	// Rows is the size of the largest table that the recursion reads from the fleet.
	Rows float64
}

// Recurse gives the rows of its first input, and then those of its second, the
// step, for as long as that makes new ones of the last. Its columns are a Union's.
type Recurse struct {
	Union
	*Recursion
	// Distinct drops the rows that have been given before.
	Distinct bool
}

// Working is, within a step, the rows that the round before gave. Cols match the
// Recurse's by position.
type Working struct {
	*Recursion
	Cols []ID
}

// Rewritten implements Operator.
func (r *Recurse) Rewritten(Rewriter) Operator { return r }

// Rewritten implements Operator.
func (w *Working) Rewritten(Rewriter) Operator { return w }

// EachLeaf visits the operators with no inputs in n and in its shared results.
func (n *Node) EachLeaf(visit func(Operator)) {
	leaves := func(n *Node) bool {
		if len(n.Inputs) == 0 {
			visit(n.Op)
		}
		return false
	}
	n.Contains(leaves)
	for _, shared := range n.SharedResults() {
		shared.Input.Contains(leaves)
	}
}

// ReadsWorking reports whether n depends on a recursion's working table.
func (n *Node) ReadsWorking(of *Recursion) (reads bool) {
	n.EachLeaf(func(op Operator) {
		working, ok := op.(*Working)
		reads = reads || ok && working.Recursion == of
	})
	return reads
}
