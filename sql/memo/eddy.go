package memo

import (
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// eddyRows is the fewest rows over which an eddy has time to learn an order.
const eddyRows = 100_000

// applyFilter counts the conditions whose shares are guesses. Those that follow the
// scan of a file stay together, since the scan looks for their literals.
func (s *search) applyFilter(c *choices, op *logical.Filter, in *Plan) *Plan {
	p := s.apply(c, Run, op, in, rowCost)
	if _, scans := in.Op.(*logical.Scan); !scans && allSafe(op.Conds) {
		p.guesses = s.guessedShares(op.Conds)
	}
	return p
}

// guesses is 1 if the share of rows that a join drops is a guess and an eddy could
// run it, and otherwise 0.
func (j joinSearch) guesses() int {
	unknown := func(e logical.Equality) bool { return j.valuesOf(e.Left) == 0 }
	drops := j.op.Kind == opgraph.Inner || j.op.Kind == opgraph.Semi || j.op.Kind == opgraph.Anti
	guessed := j.right.guessed || len(j.equal) == 0 || slices.ContainsFunc(j.equal, unknown)
	if drops && guessed && len(j.op.On) > 0 && allSafe(j.op.On) && j.right.working == nil {
		return 1
	}
	return 0
}

func allSafe(conds []*expr.Expr) bool {
	return !slices.ContainsFunc(conds, func(e *expr.Expr) bool { return !logical.Safe(e) })
}

// Eddy lists, first to last, the filters and joins at the top of p that had better
// be ordered as their rows go by. None of them can fail. It gives nil if there are
// not several.
func (p *Plan) Eddy() []*Plan {
	var chain []*Plan
	var tested logical.Set
	guesses, steps := 0, 0
	for ; p.guesses > 0 && !p.Symmetric; p = p.Inputs[0] {
		reads, more := logical.Needs(p.Op), 1
		if filter, ok := p.Op.(*logical.Filter); ok {
			more = len(filter.Conds)
		} else {
			reads = reads.Minus(p.Inputs[1].Cols)
		}
		// A step reads only the eddy's input, and its own right side.
		if tested = tested.Union(reads); !tested.Within(p.Inputs[0].Cols) || steps+more > limits.EddySteps {
			break
		}
		chain, guesses, steps = append(chain, p), guesses+p.guesses, steps+more
	}
	if guesses < 2 || p.rows < eddyRows {
		return nil
	}
	slices.Reverse(chain)
	return chain
}
