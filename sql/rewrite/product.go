package rewrite

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// region is a tree of inner joins, taken apart.
type region struct {
	inputs []*logical.Node
	conds  []*expr.Expr
}

func (g *region) add(n *logical.Node) {
	switch op := n.Op.(type) {
	case *logical.Join:
		if op.Kind == opgraph.Inner && !n.Volatile() {
			g.add(unsorted(n.Inputs[0]))
			g.add(unsorted(n.Inputs[1]))
			g.conds = append(g.conds, simplify(op.On)...)
			return
		}
	case *logical.Filter:
		if !n.Volatile() {
			g.add(n.Inputs[0])
			g.conds = append(g.conds, simplify(op.Conds)...)
			return
		}
	}
	g.inputs = append(g.inputs, n)
}

// pushIntoProduct flattens the inner joins at n, and hands each condition that
// reads one input to that input.
func (r rules) pushIntoProduct(n *logical.Node, conds []*expr.Expr) *logical.Node {
	var g region
	g.add(n.Inputs[0])
	g.add(n.Inputs[1])
	conds = slices.Concat(g.conds, simplify(n.Op.(*logical.Join).On), conds)
	if slices.ContainsFunc(conds, neverTrue) {
		return logical.New(&logical.Values{Cols: n.Cols})
	}
	above, conds := split(conds, (*expr.Expr).Volatile)

	owner := map[logical.ID]int{}
	for i, in := range g.inputs {
		for _, id := range in.Cols {
			owner[id] = i
		}
	}
	own := make([][]*expr.Expr, len(g.inputs))
	var joining []*expr.Expr
	for _, cond := range slices.Concat(conds, r.transitive(conds, conds)) {
		read := logical.Reads(cond)
		if len(read) == 0 {
			above = append(above, cond)
		} else if i := owner[read[0]]; read.Within(g.inputs[i].Cols) {
			own[i] = append(own[i], cond)
		} else {
			joining = append(joining, cond)
		}
	}
	for i, in := range g.inputs {
		for _, cond := range joining {
			if implied := impliedByOr(cond, in.Cols); implied != nil {
				own[i] = append(own[i], implied)
			}
		}
		g.inputs[i] = r.pushFilters(in, own[i])
	}
	return logical.New(&logical.Product{Conds: joining}, g.inputs...).Where(above...)
}

// transitive gives what follows for other columns from those of facts that test
// one column, given the equalities among conds.
func (r rules) transitive(conds, facts []*expr.Expr) []*expr.Expr {
	classes, _ := logical.Classes(conds)
	if len(classes) == 0 {
		return nil
	}
	known := map[logical.ID][]*expr.Expr{}
	for _, fact := range facts {
		if read := logical.Reads(fact); len(read) == 1 && logical.Safe(fact) {
			known[read[0]] = append(known[read[0]], fact)
		}
	}
	var implied []*expr.Expr
	for _, class := range classes {
		if !logical.EqualMeansSame(r.Column(class[0]).Type) {
			continue
		}
		for _, from := range class {
			for _, fact := range known[from][:min(len(known[from]), maxCopiedFacts)] {
				for _, to := range class {
					copied := r.renaming([]logical.ID{from}, []logical.ID{to})(fact)
					if len(known[to]) < maxCopiedFacts && !logical.Holds(known[to], copied) {
						known[to], implied = append(known[to], copied), append(implied, copied)
					}
				}
			}
		}
	}
	return implied
}

// maxCopiedFacts bounds the conditions that transitive gathers on one column.
const maxCopiedFacts = 8
