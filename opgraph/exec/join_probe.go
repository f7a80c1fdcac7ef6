package exec

import (
	"errors"
	"math"
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec/joinindex"
	"github.com/pierql/pier/opgraph/expr"
)

// matchState is the best that a left row has met.
type matchState uint8

const (
	unmatched matchState = iota
	// unknown is a right row for which a Mark's comparison is NULL.
	unknown
	matched
)

var errSecondMatch = errors.New("more than one row returned by a subquery used as an expression")

// prober joins left rows with held right rows, for one worker.
type prober struct {
	*joiner
	held     *rightRows
	searches []pairSearch
	out      *joinOutput

	// batch is the left rows in hand, and states has one for each.
	batch     *batch.Batch
	states    []matchState
	ownStates []matchState
	// lefts and rights are pairs of rows that wait to be tested.
	lefts, rights []int32
	passed        []int32
	// tested counts the pairs on which the rest of the condition was evaluated.
	tested int
}

// pairSearch is one worker's use of a matcher.
type pairSearch struct {
	*matcher
	finder *joinindex.Finder
	test   *expr.Program
	pairs  *pairColumns
}

func (j *joiner) newProber(held *rightRows, worker int) *prober {
	p := &prober{joiner: j, held: held, out: j.newJoinOutput(worker)}
	for i, m := range j.matchers {
		p.searches = append(p.searches, j.newPairSearch(m, held.indexes[i].Finder()))
	}
	return p
}

func (o *operator) newPairSearch(m *matcher, finder *joinindex.Finder) pairSearch {
	search := pairSearch{matcher: m, finder: finder}
	if m.rest != nil {
		search.test, search.pairs = o.compile(m.rest), newPairColumns(m.restColumns)
	}
	return search
}

// join gives all that comes of left rows, when the held rows are the only ones.
func (p *prober) join(b *batch.Batch) error {
	p.ownStates = append(p.ownStates[:0], make([]matchState, b.Rows)...)
	return p.joinBlock(b, p.ownStates, true)
}

// joinBlock joins left rows with one block of right rows, and updates their states.
func (p *prober) joinBlock(b *batch.Batch, states []matchState, last bool) (err error) {
	p.batch, p.states = b, states
	for i := 0; i < len(p.searches) && err == nil; i++ {
		err = p.search(&p.searches[i])
	}
	if err == nil && last {
		err = p.finish()
	}
	return p.fail(err)
}

func (p *prober) search(s *pairSearch) error {
	spans := s.finder.Find(p.batch)
	switch {
	case p.pairs() && s.finder.Unique():
		return p.tryUnique(s, spans)
	case p.pairs():
		return p.try(s, spans, math.MaxInt32)
	case s.test == nil:
		for _, span := range spans {
			p.states[span.Left] = max(p.states[span.Left], s.gives)
		}
		return nil
	}
	// One match settles a row, so each round tries more candidates of fewer rows.
	for quota := int32(2); ; quota = 4 * min(quota, math.MaxInt32/4) {
		spans = slices.DeleteFunc(spans, func(span joinindex.Span) bool {
			return span.Lo == span.Hi || p.states[span.Left] >= s.gives
		})
		if len(spans) == 0 {
			return nil
		}
		if err := p.try(s, spans, quota); err != nil {
			return err
		}
	}
}

// tryUnique is try for spans of one candidate each.
func (p *prober) tryUnique(s *pairSearch, spans []joinindex.Span) error {
	lefts, rights := slices.Grow(p.lefts[:0], len(spans))[:len(spans)], slices.Grow(p.rights[:0], len(spans))[:len(spans)]
	rows := s.finder.Rows
	for i, span := range spans {
		lefts[i], rights[i] = span.Left, rows[span.Lo]
	}
	p.lefts, p.rights = lefts, rights
	return p.test(s, lefts, rights)
}

// try takes up to quota candidates from the front of each span, and tests them.
func (p *prober) try(s *pairSearch, spans []joinindex.Span, quota int32) error {
	room, rows := p.BatchRows, s.finder.Rows
	lefts, rights := p.lefts[:0], p.rights[:0]
	for i := range spans {
		span := &spans[i]
		end := span.Lo + min(span.Hi-span.Lo, quota)
		for _, row := range rows[span.Lo:end] {
			lefts, rights = append(lefts, span.Left), append(rights, row)
			if len(lefts) == room {
				if err := p.test(s, lefts, rights); err != nil {
					return err
				}
				lefts, rights = lefts[:0], rights[:0]
			}
		}
		span.Lo = end
	}
	p.lefts, p.rights = lefts, rights
	return p.test(s, lefts, rights)
}

// test applies the rest of the condition to pairs, and acts on those that pass.
func (p *prober) test(s *pairSearch, lefts, rights []int32) (err error) {
	if err := p.stopped(); err != nil || len(lefts) == 0 {
		return err
	}
	if s.test != nil {
		p.tested += len(lefts)
		if p.passed, err = s.test.Filter(s.pairs.gather(p.batch, lefts, p.held.rows, rights), p.passed); err != nil {
			return err
		}
		for i, at := range p.passed {
			lefts[i], rights[i] = lefts[at], rights[at]
		}
		lefts, rights = lefts[:len(p.passed)], rights[:len(p.passed)]
	}
	if p.kind != opgraph.Inner {
		for _, row := range lefts {
			if p.kind == opgraph.Single && p.states[row] == matched {
				return errSecondMatch
			}
			p.states[row] = max(p.states[row], s.gives)
		}
	}
	if flags := p.held.matched; flags != nil {
		for _, row := range rights {
			if !flags[row].Load() { // a load keeps the cache line shared
				flags[row].Store(true)
			}
		}
	}
	if !p.pairs() {
		return nil
	}
	return p.out.emit(p.batch, lefts, p.held.rows, rights)
}

// finish gives the left rows whose fate is known only once every right row is tried.
func (p *prober) finish() error {
	wanted := unmatched
	switch p.kind {
	case opgraph.Inner, opgraph.Right:
		return nil
	case opgraph.Mark:
		p.out.setMarks(p.states)
		p.lefts = appendRange(p.lefts[:0], 0, p.batch.Rows)
		return p.out.emit(p.batch, p.lefts, nil, nil)
	case opgraph.Semi:
		wanted = matched
	}
	p.lefts = p.lefts[:0]
	for row, state := range p.states {
		if state == wanted {
			p.lefts = append(p.lefts, int32(row))
		}
	}
	return p.out.emit(p.batch, p.lefts, p.held.rows, p.out.nulls(len(p.lefts)))
}

// pairColumns gathers some columns of pairs of rows.
type pairColumns struct {
	columns []joinColumn
	own     []batch.Vector
	out     batch.Batch
}

func newPairColumns(columns []joinColumn) *pairColumns {
	c := &pairColumns{columns: columns, own: make([]batch.Vector, len(columns))}
	for i := range c.own {
		c.out.Cols = append(c.out.Cols, &c.own[i])
	}
	return c
}

// gather lends a row for each pair. A row number of -1 gives NULLs.
func (c *pairColumns) gather(left *batch.Batch, lefts []int32, right *batch.Batch, rights []int32) *batch.Batch {
	// A join along a foreign key keeps every left row once, and need not copy them.
	whole := len(lefts) == left.Rows
	for i := 0; whole && i < len(lefts); i++ {
		whole = lefts[i] == int32(i)
	}
	for i, column := range c.columns {
		from, rows := left, lefts
		switch {
		case column.from == noSide:
			continue
		case column.from == rightSide:
			from, rows = right, rights
		case whole:
			c.out.Cols[i] = left.Cols[column.at]
			continue
		}
		v := &c.own[i]
		v.Type = from.Cols[column.at].Type
		v.Gather(from.Cols[column.at], rows)
		c.out.Cols[i] = v
	}
	c.out.Rows = len(lefts)
	return &c.out
}

// joinOutput emits one worker's rows.
type joinOutput struct {
	*pairColumns
	to     Emit
	worker int
	absent []int32
}

func (j *joiner) newJoinOutput(worker int) *joinOutput {
	return &joinOutput{pairColumns: newPairColumns(j.output), to: j.emit, worker: worker}
}

func (o *joinOutput) emit(left *batch.Batch, lefts []int32, right *batch.Batch, rights []int32) error {
	return o.to(o.worker, o.gather(left, lefts, right, rights))
}

// nulls is n row numbers that give NULLs.
func (o *joinOutput) nulls(n int) []int32 {
	for len(o.absent) < n {
		o.absent = append(o.absent, -1)
	}
	return o.absent[:n]
}

// setMarks fills a Mark's own column, if it is wanted.
func (o *joinOutput) setMarks(states []matchState) {
	at := slices.Index(o.columns, joinColumn{from: noSide})
	if at < 0 {
		return
	}
	marks := &o.own[at]
	marks.Type = batch.BoolType
	marks.Reset(len(states))
	for row, state := range states {
		if marks.Bools[row] = state == matched; state == unknown {
			marks.SetNull(row)
		}
	}
}
