package memo

import (
	"math"
	"slices"

	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// spreadRecursionRows is the size of a table from which a recursion goes to it,
// at the price of a barrier in each round. Nothing tells how many rounds there are,
// or how many rows they make, so this is not left to cost.
const spreadRecursionRows = 10_000

// recurse runs a recursion on the owners of one of its columns, if then no row of
// the step needs to move. Otherwise it runs at the proxy.
func (s *search) recurse(c *choices, op *logical.Recurse, seed *choices, step *group) {
	var best *Plan
	// Owners give no row until the last round.
	spread := s.hosts > 1 && (op.Rows >= spreadRecursionRows || s.strategy == Symmetric) && !slices.Contains(s.limited, op.Recursion)
	for i := 0; spread && i < len(op.Cols); i++ {
		rounds := s.step(step, i, OnOwners)
		if rounds == nil {
			continue
		}
		from := op.From[0][i]
		start := s.rehash(seed.cheapest, []*expr.Expr{s.query.Ref(from)})
		for _, p := range seed.plans {
			if p.Where.Place == OnOwners && len(p.Where.Keys) == 1 && p.Where.Keys[0].Has(from) {
				start = cheaper(start, p)
			}
		}
		p := c.plan(Run, op, s.onOwners(op.Cols[i]), 0, start, rounds)
		p.Keys = []*expr.Expr{s.query.Ref(op.Cols[i])}
		best = cheaper(best, p)
	}
	if best == nil {
		best = c.plan(Run, op, Distribution{Place: AtProxy}, 0, seed.atProxy, s.step(step, 0, AtProxy))
	}
	c.offer(best)
}

// step plans a step whose working table is at the proxy, or on the owners of one
// of its columns. It gives nil if that cannot be done.
func (s *search) step(g *group, column int, place Place) (best *Plan) {
	within := s.newSearch(s.layout, s.strategy)
	within.outer, within.workingPlace, within.workingKey = s, place, column
	for _, p := range within.choices(g).plans {
		if p.Where.Place == place && !math.IsInf(p.Cost, 1) {
			best = cheaper(best, p)
		}
	}
	return best
}

func (s *search) working(c *choices, op *logical.Working) {
	p := c.plan(Run, op, Distribution{Place: AtProxy}, 0)
	if s.workingPlace == OnOwners {
		p.Where = s.onOwners(op.Cols[s.workingKey])
	}
	c.offer(p)
}

// noteLimit looks for a recursion whose rows go straight to a LIMIT.
func (m *Memo) noteLimit(n *logical.Node) {
	switch op := n.Op.(type) {
	case *logical.Recurse:
		m.limited = append(m.limited, op.Recursion)
	case *logical.Map, *logical.Filter, *logical.Unnest:
		m.noteLimit(n.Inputs[0])
	}
}

// dependOn records that g's rows depend on a recursion's working table.
func (m *Memo) dependOn(g *group, on *logical.Recursion) {
	if g.working == nil {
		g.working = on
	} else if on != nil && on != g.working {
		m.err = expr.Errorf(on.Pos, "a recursive query within a recursive term cannot depend on the outer one's rows")
	}
}
