package exec

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec/joinindex"
)

// joiner is a running Join. It holds and indexes the right rows, and streams the
// left ones past them. If the right rows outgrow the budget, it splits both sides
// by key and joins each part. What no key can split, it joins a block of right
// rows at a time.
type joiner struct {
	*operator
	*joinPlan
	emit Emit
	// failure stops the other workers within a batch of pairs, since one batch of
	// left rows can have any number of them.
	failure atomic.Pointer[error]
}

// rightRows is right rows in memory.
type rightRows struct {
	rows    *batch.Batch
	mem     grant
	indexes []*joinindex.Index // one for each matcher
	// matched is kept only if the rows without a match are wanted.
	matched []atomic.Bool
}

// joinTable is a join's right rows: held and indexed, or else spilled. It is also
// the Spec of a right input that has been read already.
type joinTable struct {
	*joinPlan
	held    *rightRows
	spilled *splitter
}

func (*joinTable) Keyword() string { return "join" }

func runJoin(o *operator, emit Emit) error {
	if o.op.Spec.(*opgraph.Join).Symmetric {
		return runSymmetricJoin(o, emit)
	}
	table, err := o.buildTable(o.op)
	if err != nil {
		return err
	}
	return o.join(table, func(emit Emit) error { return o.input(0, emit) }, emit)
}

// buildTable reads the right input of a Join. The table lasts as long as o.
func (o *operator) buildTable(join *opgraph.Op) (*joinTable, error) {
	if table, built := join.Inputs[1].Spec.(*joinTable); built {
		return table, nil
	}
	j := &joiner{operator: o, joinPlan: planJoin(join)}
	held, spilled, err := j.readRight(join.Inputs[1])
	switch {
	case err != nil:
	case spilled == nil:
		j.index(held)
	default:
		err = spilled.flush()
	}
	return &joinTable{j.joinPlan, held, spilled}, err
}

// join joins a table with the rows that left gives.
func (o *operator) join(table *joinTable, left func(Emit) error, emit Emit) error {
	j := &joiner{operator: o, joinPlan: table.joinPlan, emit: emit}
	if table.spilled == nil {
		probers := j.probers(table.held)
		err := left(o.evaluate(j.left.exprs, func(worker int, b *batch.Batch) error {
			return probers.get(worker).join(b)
		}))
		if err != nil {
			return err
		}
		return j.emitUnmatched(table.held)
	}
	parts := j.newSplitter(&j.left, 0)
	if err := left(o.evaluate(j.left.exprs, parts.add)); err != nil {
		return err
	}
	return j.joinParts(parts, table.spilled)
}

func (j *joiner) newRightRows() *rightRows {
	return &rightRows{rows: batch.New(schemaOf(j.right.exprs)), mem: j.newGrant()}
}

// hold adds rows, and reports whether they and their indexes still fit.
func (j *joiner) hold(r *rightRows, b *batch.Batch) bool {
	r.rows.Append(b)
	size := r.rows.Footprint()
	for _, m := range j.matchers {
		size += m.terms.Footprint(r.rows)
	}
	return r.rows.Rows < math.MaxInt32/2 && r.mem.fit(size)
}

// readRight holds the right input or, if it does not fit, splits it.
func (j *joiner) readRight(right *opgraph.Op) (held *rightRows, spilled *splitter, err error) {
	held = j.newRightRows()
	var mu sync.Mutex
	err = j.produce(j.ctx, right, j.evaluate(j.right.exprs, func(worker int, b *batch.Batch) error {
		mu.Lock()
		if spilled != nil {
			mu.Unlock()
			return spilled.add(worker, b)
		}
		defer mu.Unlock()
		if j.hold(held, b) {
			return nil
		}
		spilled = j.newSplitter(&j.right, 0)
		rows, mem := held.rows, held.mem
		held = nil
		defer mem.force(0)
		for lo := 0; lo < rows.Rows; lo += j.BatchRows {
			if err := spilled.add(worker, rows.Slice(lo, min(lo+j.BatchRows, rows.Rows))); err != nil {
				return err
			}
		}
		return nil
	}))
	return held, spilled, err
}

// index readies held rows for the left ones.
func (j *joiner) index(r *rightRows) {
	for _, m := range j.matchers {
		r.indexes = append(r.indexes, joinindex.Build(&m.terms, r.rows))
	}
}

// probers starts a pass of left rows over indexed ones.
func (j *joiner) probers(r *rightRows) perWorker[prober] {
	if j.keepsRight() {
		r.matched = make([]atomic.Bool, r.rows.Rows)
	}
	return newPerWorker(j.operator, func(worker int) *prober { return j.newProber(r, worker) })
}

// emitUnmatched ends a right or full join of the held rows.
func (j *joiner) emitUnmatched(r *rightRows) error {
	out, noLeft := j.newJoinOutput(0), batch.New(schemaOf(j.left.exprs))
	var rows []int32
	for row := range r.matched {
		if !r.matched[row].Load() {
			rows = append(rows, int32(row))
		}
		if len(rows) == j.BatchRows || row == len(r.matched)-1 {
			if err := out.emit(noLeft, out.nulls(len(rows)), r.rows, rows); err != nil {
				return err
			}
			rows = rows[:0]
		}
	}
	return nil
}

// splitter spreads one side's rows among partitions by the join's keys. With no
// keys, they all go to one.
type splitter struct {
	*partitions
	keys    []int
	writers perWorker[partitionWriter]
}

func (j *joiner) newSplitter(side *joinSide, level int) *splitter {
	p := j.newPartitions(schemaOf(side.exprs), level)
	return &splitter{p, side.keys, newPerWorker(j.operator, func(int) *partitionWriter { return p.writer() })}
}

func (s *splitter) add(worker int, b *batch.Batch) error {
	keys := view(&batch.Batch{Cols: make([]*batch.Vector, len(s.keys))}, b, s.keys)
	return s.writers.get(worker).add(b, keys.Cols)
}

func (s *splitter) flush() error {
	for _, w := range s.writers.take() {
		if err := w.flush(); err != nil {
			return err
		}
	}
	return nil
}

// release frees the right rows of a partition, unless they are of a table that
// outlasts this join.
func (j *joiner) release(right *spool) {
	if right.store == j.store {
		right.free()
	}
}

func (j *joiner) joinParts(left, right *splitter) error {
	if err := cmp.Or(left.flush(), right.flush()); err != nil {
		return err
	}
	total := right.rows()
	for i := range right.spools {
		l, r := &left.spools[i], &right.spools[i]
		level := right.level + 1
		if r.rows > total-total/limits.SpillPartitions {
			level = limits.SpillLevels // nearly all the rows share a key
		}
		if err := j.joinSpools(l, r, level); err != nil {
			return err
		}
		l.free()
		j.release(r)
	}
	return nil
}

// joinSpools joins one partition, and splits it at that level if it is too large.
func (j *joiner) joinSpools(left, right *spool, level int) error {
	if left.rows == 0 && !j.keepsRight() {
		return nil
	}
	// What each left row has met so far lasts from block to block.
	var states [][]matchState
	statesMem := j.newGrant()
	defer statesMem.force(0)
	for cursor, last := right.cursor(), false; !last; {
		block, err := j.loadBlock(cursor)
		if err != nil {
			return err
		}
		if last = cursor.at == len(right.chunks); !last && states == nil {
			if level < limits.SpillLevels {
				block.mem.force(0)
				return j.splitAgain(left, right, level)
			}
			states = make([][]matchState, len(left.chunks))
			statesMem.force(left.rows)
		}
		if err := j.joinBlock(left, block, states, last); err != nil {
			return err
		}
		block.mem.force(0)
	}
	return nil
}

// loadBlock reads right rows until the budget is spent.
func (j *joiner) loadBlock(c *cursor) (*rightRows, error) {
	block := j.newRightRows()
	for {
		b, err := c.next()
		if b == nil || err != nil || !j.hold(block, b) {
			return block, err
		}
	}
}

func (j *joiner) splitAgain(left, right *spool, level int) error {
	l, r := j.newSplitter(&j.left, level), j.newSplitter(&j.right, level)
	if err := j.replay(left, l.add); err != nil {
		return err
	}
	if err := j.replay(right, r.add); err != nil {
		return err
	}
	left.free()
	j.release(right)
	return j.joinParts(l, r)
}

// joinBlock runs all the left rows past one block. states is nil if it is the only one.
func (j *joiner) joinBlock(left *spool, block *rightRows, states [][]matchState, last bool) error {
	j.index(block)
	probers := j.probers(block)
	cursors := newPerWorker(j.operator, func(int) *cursor { return left.cursor() })
	err := j.forEach(len(left.chunks), left.rows, func(_ context.Context, worker, i int) error {
		b, err := cursors.get(worker).load(i)
		if err != nil {
			return err
		}
		if states == nil {
			return probers.get(worker).join(b)
		}
		if states[i] == nil {
			states[i] = make([]matchState, b.Rows)
		}
		return probers.get(worker).joinBlock(b, states[i], last)
	})
	if err != nil {
		return err
	}
	return j.emitUnmatched(block)
}

// stopped is the reason to stop pairing rows, if there is one.
func (j *joiner) stopped() error {
	if err := j.failure.Load(); err != nil {
		return *err
	}
	return j.ctx.Err()
}

// fail has the other workers stop if there is an error, which it returns.
func (j *joiner) fail(err error) error {
	if err != nil {
		failure := err
		j.failure.CompareAndSwap(nil, &failure)
	}
	return err
}
