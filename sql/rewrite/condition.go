package rewrite

import (
	"slices"

	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// simplify splits conditions into their conjuncts, less those that are true.
func simplify(conds []*expr.Expr) []*expr.Expr {
	var result []*expr.Expr
	for _, cond := range conds {
		switch {
		case logical.IsCall(cond, "and"):
			result = append(result, simplify(cond.Args)...)
		case logical.IsCall(cond, "or"):
			result = append(result, factorOr(cond)...)
		case !logical.IsTrue(cond):
			result = append(result, cond)
		}
	}
	return result
}

func neverTrue(cond *expr.Expr) bool { return cond.Op == expr.OpConst && !logical.IsTrue(cond) }

// maxFactors bounds the conjuncts that factorOr looks for in every branch.
const maxFactors = 32

// factorOr turns (a AND b) OR (a AND c) into a, b OR c. That is how a join finds
// an equality that each branch repeats.
func factorOr(or *expr.Expr) []*expr.Expr {
	common, _ := split(expr.Conjuncts(or.Args[0]), logical.Safe)
	common = common[:min(len(common), maxFactors)]
	for _, branch := range or.Args[1:] {
		conjuncts := expr.Conjuncts(branch)
		if common, _ = split(common, func(e *expr.Expr) bool { return logical.Holds(conjuncts, e) }); len(common) == 0 {
			return []*expr.Expr{or}
		}
	}
	branches := make([]*expr.Expr, len(or.Args))
	for i, branch := range or.Args {
		_, rest := split(expr.Conjuncts(branch), func(e *expr.Expr) bool { return logical.Holds(common, e) })
		if len(rest) == 0 {
			return common
		}
		branches[i] = logical.All(rest)
	}
	return append(common, logical.Any(branches))
}

// impliedByOr is what an OR over several tables says about one of them, or nil
// if some branch says nothing.
func impliedByOr(cond *expr.Expr, cols logical.Set) *expr.Expr {
	if !logical.IsCall(cond, "or") {
		return nil
	}
	var branches []*expr.Expr
	for _, branch := range cond.Args {
		own, _ := split(expr.Conjuncts(branch), func(e *expr.Expr) bool { return logical.Reads(e).Within(cols) && logical.Safe(e) })
		if len(own) == 0 {
			return nil
		}
		branches = append(branches, logical.All(own))
	}
	return logical.Any(branches)
}

// rejectsNulls reports whether cond cannot be true when all of cols are NULL.
func rejectsNulls(cond *expr.Expr, cols logical.Set) bool {
	rejects := func(e *expr.Expr) bool { return rejectsNulls(e, cols) }
	switch {
	case logical.IsCall(cond, "and"):
		return slices.ContainsFunc(cond.Args, rejects)
	case logical.IsCall(cond, "or"):
		return every(cond.Args, rejects)
	case logical.IsCall(cond, "not") && logical.IsCall(cond.Args[0], "is null"):
		return becomesNull(cond.Args[0].Args[0], cols)
	}
	return becomesNull(cond, cols)
}

// becomesNull reports whether e is surely NULL when all of cols are.
func becomesNull(e *expr.Expr, cols logical.Set) bool {
	switch e.Op {
	case expr.OpColumn:
		return cols.Has(logical.ColumnOf(e))
	case expr.OpCast:
		return becomesNull(e.Args[0], cols)
	case expr.OpCall:
		switch e.Name {
		case "in", "between":
			return becomesNull(e.Args[0], cols)
		case "=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "not", "like", "ilike",
			"~", "~*", "->", "->>", "<<", "<<=", ">>", ">>=":
			return slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return becomesNull(arg, cols) })
		}
	}
	return false
}
