package exec

import (
	"context"
	"math"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec/order"
)

// A buffer is sorted into a run at either size, even with memory to spare:
// beyond them, sorting misses the cache more than merging costs.
const (
	runRows  = 1 << 18
	runBytes = 32 << 20
)

// sorter is an external merge sort. Each worker sorts its rows into runs, which
// spill past the budget, and one worker merges the runs.
type sorter struct {
	o      *operator
	schema batch.Schema
	keys   []order.Key
	// limit is how many of the first rows are wanted. Set it before adding any.
	limit   int
	buffers perWorker[sortBuffer]
}

// sortBuffer is one worker's part of a sorter.
type sortBuffer struct {
	rows   *batch.Batch
	mem    grant
	runs   []*spool
	sorter order.Sorter
	picked []int32
	// bound, if set, is a row that at least limit others equal or precede.
	bound *batch.Batch
	spare *batch.Batch
}

func (o *operator) newSorter(schema batch.Schema, keys []order.Key) *sorter {
	return &sorter{o: o, schema: schema, keys: keys, limit: math.MaxInt, buffers: newPerWorker(o, func(int) *sortBuffer {
		return &sortBuffer{rows: batch.New(schema), spare: batch.New(schema), mem: o.newGrant()}
	})}
}

// add is the Emit that takes the rows to sort.
func (s *sorter) add(worker int, b *batch.Batch) error {
	w := s.buffers.get(worker)
	if w.bound == nil && b.Rows <= s.limit {
		w.rows.Append(b)
	} else {
		s.addBest(w, b)
	}
	if w.rows.Rows/2 >= s.limit || w.bound == nil && w.rows.Rows >= s.limit {
		s.keepBest(w)
	}
	size := w.rows.Footprint() + w.spare.Footprint() + order.BytesPerRow*w.rows.Rows
	fits := w.mem.fit(size)
	if fits && w.rows.Rows < runRows && size < runBytes {
		return nil
	}
	run, err := s.sortRun(w)
	w.runs = append(w.runs, run)
	w.rows.Reset(0)
	if !fits || size >= runBytes {
		w.rows, w.spare, w.sorter = w.rows.Like(), w.rows.Like(), order.Sorter{}
		w.mem.force(0)
	}
	return err
}

// addBest adds only the rows of b that could be among the first limit.
func (s *sorter) addBest(w *sortBuffer, b *batch.Batch) {
	if w.bound == nil {
		w.picked = appendRange(w.picked[:0], 0, b.Rows)
	} else {
		w.picked = order.Before(s.keys, b, w.bound, 0, w.picked)
	}
	if len(w.picked) > s.limit {
		w.picked = w.sorter.Sort(b, s.keys, w.picked, s.limit)
	}
	w.rows.AppendSelected(b, w.picked)
}

// keepBest cuts a buffer of limit rows or more down to that many.
func (s *sorter) keepBest(w *sortBuffer) {
	w.spare.Reset(0)
	w.spare.AppendSelected(w.rows, s.sortBuffer(w))
	w.rows, w.spare = w.spare, w.rows
	w.bound = w.rows.Slice(s.limit-1, s.limit).Clone()
}

func (s *sorter) sortBuffer(w *sortBuffer) []int32 {
	w.picked = appendRange(w.picked[:0], 0, w.rows.Rows)
	return w.sorter.Sort(w.rows, s.keys, w.picked, s.limit)
}

// sorted sorts the buffer, and gives its rows so many at a time.
func (s *sorter) sorted(w *sortBuffer, step int) order.Run {
	rest, out := s.sortBuffer(w), w.rows.Like()
	return func() (*batch.Batch, error) {
		if len(rest) == 0 {
			return nil, nil
		}
		n := min(step, len(rest))
		out.Gather(w.rows, rest[:n])
		rest = rest[n:]
		return out, nil
	}
}

func (s *sorter) sortRun(w *sortBuffer) (*spool, error) {
	run := s.o.newSpool(s.schema)
	return run, drain(s.sorted(w, s.chunkRows(w.rows.Rows, w.rows.Size())), run.add)
}

// chunkRows is how many rows make a chunk, if so many rows have so many bytes.
func (s *sorter) chunkRows(rows, bytes int) int {
	return 1 + s.o.chunkBytes()/(1+bytes/max(rows, 1))
}

func drain(run order.Run, f func(*batch.Batch) error) error {
	for {
		b, err := run()
		if b == nil || err != nil {
			return err
		}
		if err := f(b); err != nil {
			return err
		}
	}
}

// emit lends f the rows in order, on the calling worker. It may go on past the
// limit.
func (s *sorter) emit(f func(*batch.Batch) error) error {
	buffers := s.buffers.take()
	var spools []*spool
	rows := 0
	for _, w := range buffers {
		spools, rows = append(spools, w.runs...), rows+w.rows.Rows
	}
	runs := make([]order.Run, len(buffers))
	err := s.o.forEach(len(buffers), rows, func(_ context.Context, _, i int) error {
		runs[i] = s.sorted(buffers[i], s.o.BatchRows)
		return nil
	})
	for err == nil && len(spools) > limits.MergeRuns {
		spools, err = s.mergePass(spools)
	}
	if err != nil {
		return err
	}
	return s.merge(s.o.ctx, append(runsOf(spools), runs...), s.o.BatchRows, f)
}

// mergePass merges the runs into fewer.
func (s *sorter) mergePass(spools []*spool) ([]*spool, error) {
	sets := slices.Collect(slices.Chunk(spools, limits.MergeRuns))
	merged := make([]*spool, len(sets))
	return merged, s.o.forEach(len(sets), math.MaxInt32, func(ctx context.Context, _, i int) error {
		rows, bytes := 0, 0
		for _, run := range sets[i] {
			rows, bytes = rows+run.rows, bytes+run.bytes
			defer run.free()
		}
		merged[i] = s.o.newSpool(s.schema)
		pending, step := batch.New(s.schema), s.chunkRows(rows, bytes)
		err := s.merge(ctx, runsOf(sets[i]), step, func(b *batch.Batch) error {
			if pending.Append(b); pending.Rows < step {
				return nil
			}
			defer pending.Reset(0)
			return merged[i].add(pending)
		})
		if err != nil {
			return err
		}
		return merged[i].add(pending)
	})
}

func (s *sorter) merge(ctx context.Context, runs []order.Run, step int, f func(*batch.Batch) error) error {
	emit := func(b *batch.Batch) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return f(b)
	}
	if len(runs) == 1 {
		return drain(runs[0], emit)
	}
	return order.Merge(s.keys, runs, step, emit)
}

func runsOf(spools []*spool) []order.Run {
	runs := make([]order.Run, len(spools))
	for i, s := range spools {
		runs[i] = s.cursor().next
	}
	return runs
}
