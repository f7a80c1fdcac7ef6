package window

import (
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/agg"
)

// fanout is how many nodes of one level of a tree make a node of the next.
const fanout = 4

// tree is a segment tree of states, which serves any frames. A frame is a few
// rows at each end, and a few nodes of each level between them.
type tree struct {
	*feeder
	// levels[0] has a group for every fanout rows.
	levels []agg.Accumulator
	acc    agg.Accumulator

	state  *batch.Batch
	result batch.Vector
	// ends has, for each depth and frame, what lies before and after the nodes above.
	ends          [][][2]extent
	nodes, merged []int32
}

func newTree(f *agg.Func, rows *feeder, frames []extent) (*tree, error) {
	t := &tree{feeder: rows, acc: f.New(), state: &batch.Batch{}, result: batch.Vector{Type: f.Result}}
	for _, column := range f.State {
		t.state.Cols = append(t.state.Cols, &batch.Vector{Type: column})
	}
	widest, total := 0, len(frames)
	for _, frame := range frames {
		widest = max(widest, int(frame.size()))
	}
	// A level is worth its cost only if some frame holds several of its nodes.
	for width := fanout; 2*width <= widest; width *= fanout {
		level := f.New()
		level.Resize(total / width)
		for node := range total / width {
			if err := t.add(level, int32(node), extent{int32(node * width), int32((node + 1) * width)}); err != nil {
				return t, err
			}
		}
		if err := t.flush(level); err != nil {
			return t, err
		}
		t.levels = append(t.levels, level)
	}
	t.ends = make([][][2]extent, len(t.levels)+1)
	return t, nil
}

// climb cuts from a frame the ends that the level above does not cover, and leaves
// the rest in that level's units. At the top, all of it is an end.
func climb(frame *extent, top bool) [2]extent {
	whole := *frame
	*frame = extent{(whole.lo + fanout - 1) / fanout, whole.hi / fanout}
	if top || frame.size() <= 0 {
		*frame = extent{}
		return [2]extent{whole}
	}
	return [2]extent{{whole.lo, frame.lo * fanout}, {frame.hi * fanout, whole.hi}}
}

// compute takes each frame's parts from left to right, up the tree and down again,
// since the order of the rows shows in a result such as string_agg's.
func (t *tree) compute(frames []extent, results *batch.Vector) error {
	t.acc.Resize(0)
	t.acc.Resize(len(frames))
	top := len(t.levels)
	for depth := range t.ends {
		t.ends[depth] = t.ends[depth][:0]
	}
	for _, frame := range frames {
		for depth := range t.ends {
			t.ends[depth] = append(t.ends[depth], climb(&frame, depth == top))
		}
	}
	for step := range 2*top + 1 {
		depth, side := step, 0
		if step > top {
			depth, side = 2*top-step, 1
		}
		if err := t.take(depth, side); err != nil {
			return err
		}
	}
	t.merged = t.merged[:0]
	for group := range frames {
		t.merged = append(t.merged, int32(group))
	}
	if err := t.acc.Result(t.merged, &t.result); err != nil {
		return err
	}
	results.Append(&t.result)
	return nil
}

// take adds one end of every frame: rows at depth 0, and nodes above that.
func (t *tree) take(depth, side int) error {
	if depth == 0 {
		for group, ends := range t.ends[0] {
			if err := t.add(t.acc, int32(group), ends[side]); err != nil {
				return err
			}
		}
		return t.flush(t.acc)
	}
	t.nodes, t.merged = t.nodes[:0], t.merged[:0]
	for group, ends := range t.ends[depth] {
		for node := ends[side].lo; node < ends[side].hi; node++ {
			t.nodes, t.merged = append(t.nodes, node), append(t.merged, int32(group))
		}
	}
	if len(t.nodes) == 0 {
		return nil
	}
	t.levels[depth-1].State(t.nodes, t.state.Cols)
	return t.acc.Merge(t.merged, t.state.Cols)
}
