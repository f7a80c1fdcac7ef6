package exec

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

const (
	// routeDecay is the weight that a step's record keeps from one batch to the next.
	routeDecay = 0.75
	// Costs are for one row, in units of a comparison of two numbers.
	probeCost   = 4
	textCost    = 4
	patternCost = 16
)

// router takes one worker's batches through an eddy's steps. It goes by counts and
// never by the clock, so the same batches always take the same routes.
type router struct {
	sieves      []*sieve
	order       []int
	placed      []bool
	reorderings int64

	rows        []int32
	kept        []int
	all, picked *batch.Batch
}

// sieve is one worker's use of a step to drop rows, and its record.
type sieve struct {
	// pick lists the rows that pass, and says what finding them cost.
	pick    func(b *batch.Batch, passed []int32) (_ []int32, cost float64, _ error)
	canFail bool
	// reads lists the input's columns that the step needs. In some, the rest are empty.
	reads  []int
	some   *batch.Batch
	passed []int32

	// guess is the cost of a row until rows have been seen.
	guess         float64
	dropped, cost float64
	total         int64
}

// newRouter makes a router that gives those columns of the eddy's input.
func (o *operator) newRouter(steps []*eddyStep, schema batch.Schema, worker int) *router {
	r := &router{
		placed: make([]bool, len(steps)), kept: positions(o.inputSchema(0), schema),
		all: &batch.Batch{Cols: make([]*batch.Vector, len(schema))}, picked: batch.New(schema),
	}
	for i, step := range steps {
		r.sieves, r.order = append(r.sieves, o.newSieve(step, worker)), append(r.order, i)
	}
	return r
}

func (o *operator) newSieve(step *eddyStep, worker int) *sieve {
	in, condition := o.inputSchema(0), step.condition()
	s := &sieve{canFail: condition.CanFail(), guess: costOf(condition), some: batch.New(in)}
	condition.Walk(func(e *expr.Expr) bool {
		if e.Op == expr.OpColumn && e.Index < len(in) && !slices.Contains(s.reads, e.Index) {
			s.reads = append(s.reads, e.Index)
		}
		return true
	})
	if step.table != nil {
		s.guess += probeCost
		s.pick = o.probing(step.table, worker, s.guess)
		return s
	}
	where := o.compile(condition)
	s.pick = func(b *batch.Batch, passed []int32) ([]int32, float64, error) {
		passed, err := where.Filter(b, passed)
		return passed, s.guess * float64(b.Rows), err
	}
	return s
}

// probing picks the rows that have a match in a table or, for an anti join, none.
// A row costs so much, and each pair that has to be tested as much again.
func (o *operator) probing(table *joinTable, worker int, each float64) func(*batch.Batch, []int32) ([]int32, float64, error) {
	semi, wanted := *table.joinPlan, matched
	if semi.kind = opgraph.Semi; table.kind == opgraph.Anti {
		wanted = unmatched
	}
	p := (&joiner{operator: o, joinPlan: &semi}).newProber(table.held, worker)
	left := o.newProjection(semi.left.exprs[:semi.matching])
	var states []matchState
	return func(b *batch.Batch, passed []int32) (_ []int32, _ float64, err error) {
		if b, err = left.eval(b); err != nil {
			return nil, 0, err
		}
		states, passed, p.tested = append(states[:0], make([]matchState, b.Rows)...), passed[:0], 0
		err = p.joinBlock(b, states, false)
		for row, state := range states {
			if state == wanted {
				passed = append(passed, int32(row))
			}
		}
		return passed, each * float64(b.Rows+p.tested), err
	}
}

// costOf estimates the work of an expression on one row.
func costOf(e *expr.Expr) float64 {
	cost := 1.0
	e.Walk(func(e *expr.Expr) bool {
		switch {
		case len(e.Args) == 0:
		case e.Name == "~" || e.Name == "~*" || e.Name == "ilike" || e.Args[0].Type == batch.JSONType:
			cost += patternCost
		case e.Args[0].Type == batch.TextType:
			cost += textCost
		default:
			cost++
		}
		return true
	})
	return cost
}

// rank is what the step spends for each row that it drops. A record that has faded
// leaves the guess that half the rows pass, so a cheap step gets another try.
func (s *sieve) rank() float64 { return (s.cost + s.guess) / (s.dropped + 0.5) }

// reorder takes the steps by rank, but one that can fail only after all those
// written before it.
func (r *router) reorder() {
	clear(r.placed)
	changed := false
	for at := range r.order {
		first := slices.Index(r.placed, false)
		best := first
		for i := first + 1; i < len(r.sieves); i++ {
			if s := r.sieves[i]; !r.placed[i] && !s.canFail && s.rank() < r.sieves[best].rank() {
				best = i
			}
		}
		changed = changed || r.order[at] != best
		r.order[at], r.placed[best] = best, true
	}
	if changed {
		r.reorderings++
	}
}

// route lends the rows of b that pass every step, until the next call.
func (r *router) route(b *batch.Batch) (_ *batch.Batch, err error) {
	r.reorder()
	r.rows = appendRange(r.rows[:0], 0, b.Rows)
	for _, i := range r.order {
		if r.rows, err = r.sieves[i].sift(b, r.rows); err != nil {
			return nil, err
		}
	}
	view(r.all, b, r.kept)
	if len(r.rows) == b.Rows {
		return r.all, nil
	}
	r.picked.Gather(r.all, r.rows)
	return r.picked, nil
}

// sift leaves in rows those that pass.
func (s *sieve) sift(b *batch.Batch, rows []int32) (_ []int32, err error) {
	s.dropped, s.cost = routeDecay*s.dropped, routeDecay*s.cost
	if len(rows) == 0 {
		return rows, nil
	}
	if len(rows) < b.Rows {
		for _, at := range s.reads {
			s.some.Cols[at].Gather(b.Cols[at], rows)
		}
		s.some.Rows, b = len(rows), s.some
	}
	var cost float64
	if s.passed, cost, err = s.pick(b, s.passed); err != nil {
		return nil, err
	}
	s.total += int64(len(rows))
	s.dropped += float64(len(rows) - len(s.passed))
	s.cost += cost
	for i, at := range s.passed {
		rows[i] = rows[at]
	}
	return rows[:len(s.passed)], nil
}
