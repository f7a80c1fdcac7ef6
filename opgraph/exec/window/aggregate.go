package window

import (
	"context"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/agg"
)

// bulkyRows bounds the rows in all the frames of one stretch, for an aggregate
// whose state grows with its rows.
const bulkyRows = 1 << 18

// framed is an aggregate over frames. A run of rows with the same frame shares
// one result.
type framed struct {
	frames []extent
	bulky  bool
	// compute appends to a vector the result of each frame.
	compute func(frames []extent, results *batch.Vector) error

	// results has a row for each run in the last stretch, and previous is its spare.
	results, previous *batch.Vector
	out               batch.Vector
	runs              []extent
	picked            []int32
}

func (b *block) aggregate(ctx context.Context, f Func, frames []extent) (_ function, err error) {
	t := f.Bound.Result
	a := &framed{frames: frames, results: &batch.Vector{Type: t}, previous: &batch.Vector{Type: t}, out: batch.Vector{Type: t}}
	a.bulky = f.Func != "min" && f.Func != "max" && slices.ContainsFunc(f.Bound.State, func(t batch.Type) bool {
		return t.Kind == batch.Text || t.Kind == batch.JSON || t.Kind == batch.Array
	})
	rows := b.newFeeder(ctx, f)
	if b.onlyGrow(frames) {
		a.compute = (&sweep{feeder: rows, acc: f.Bound.New(), result: batch.Vector{Type: t}}).compute
		return a, nil
	}
	tree, err := newTree(f.Bound, rows, frames)
	a.compute = tree.compute
	return a, err
}

// onlyGrow reports whether, within each partition, every frame holds the one before.
func (b *block) onlyGrow(frames []extent) bool {
	for row, frame := range frames {
		if first := b.partitions[row].lo; frame.lo != first || row > int(first) && frame.hi < frames[row-1].hi {
			return false
		}
	}
	return true
}

func (a *framed) startsRun(row int) bool { return row == 0 || a.frames[row] != a.frames[row-1] }

func (a *framed) reach(lo, hi int) int {
	// A result that is not a number may be as large as its frame, in every row.
	large := a.out.Type.Kind == batch.Text || a.out.Type.Kind == batch.JSON || a.out.Type.Kind == batch.Array
	for row, total := lo, 0; a.bulky && row < hi; row++ {
		if large || a.startsRun(row) {
			total += int(a.frames[row].size())
		}
		if total > bulkyRows {
			return row + 1
		}
	}
	return hi
}

func (a *framed) values(lo, hi int) (*batch.Vector, error) {
	a.results, a.previous = a.previous, a.results
	a.results.Reset(0)
	if !a.startsRun(lo) {
		a.results.AppendValue(a.previous.Value(a.previous.Len() - 1))
	}
	a.runs, a.picked = a.runs[:0], a.picked[:0]
	for row := lo; row < hi; row++ {
		if a.startsRun(row) {
			a.runs = append(a.runs, a.frames[row])
		}
		a.picked = append(a.picked, int32(a.results.Len()+len(a.runs)-1))
	}
	if len(a.runs) > 0 {
		if err := a.compute(a.runs, a.results); err != nil {
			return nil, err
		}
	}
	a.out.Gather(a.results, a.picked)
	return &a.out, nil
}

// feeder adds rows of a block to groups, in batches.
type feeder struct {
	ctx            context.Context
	inputs, picked *batch.Batch
	filter         *batch.Vector
	rows, groups   []int32
}

func (b *block) newFeeder(ctx context.Context, f Func) *feeder {
	inputs := &batch.Batch{Rows: b.Rows}
	for _, column := range f.Inputs {
		inputs.Cols = append(inputs.Cols, b.Cols[column])
	}
	rows := &feeder{ctx: ctx, inputs: inputs, picked: inputs.Like()}
	if f.FilterColumn >= 0 {
		rows.filter = b.Cols[f.FilterColumn]
	}
	return rows
}

// add queues rows for a group. Flush before turning to another accumulator.
func (f *feeder) add(acc agg.Accumulator, group int32, rows extent) error {
	for row := rows.lo; row < rows.hi; row++ {
		if f.filter != nil && (!f.filter.Bools[row] || f.filter.IsNull(int(row))) {
			continue
		}
		f.rows, f.groups = append(f.rows, row), append(f.groups, group)
		if len(f.rows) < limits.BatchRows {
			continue
		}
		if err := f.ctx.Err(); err != nil {
			return err
		}
		if err := f.flush(acc); err != nil {
			return err
		}
	}
	return nil
}

func (f *feeder) flush(acc agg.Accumulator) error {
	if len(f.rows) == 0 {
		return nil
	}
	f.picked.Gather(f.inputs, f.rows)
	err := acc.Update(f.groups, f.picked.Cols)
	f.rows, f.groups = f.rows[:0], f.groups[:0]
	return err
}

// sweep serves frames that only grow, by adding each row once.
type sweep struct {
	*feeder
	acc agg.Accumulator
	// added is the rows in the accumulator's only group.
	added  extent
	result batch.Vector
}

func (s *sweep) compute(frames []extent, results *batch.Vector) error {
	onlyGroup := []int32{0}
	for _, frame := range frames {
		if frame.lo != s.added.lo || s.added.size() == 0 {
			s.acc.Resize(0)
			s.acc.Resize(1)
			s.added = extent{frame.lo, frame.lo}
		}
		if err := s.add(s.acc, 0, extent{s.added.hi, frame.hi}); err != nil {
			return err
		}
		if err := s.flush(s.acc); err != nil {
			return err
		}
		if err := s.acc.Result(onlyGroup, &s.result); err != nil {
			return err
		}
		s.added = frame
		results.Append(&s.result)
	}
	return nil
}
