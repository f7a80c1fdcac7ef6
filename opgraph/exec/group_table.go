package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/keytable"
	"github.com/pierql/pier/opgraph/expr/agg"
)

// A partial grouping gives up on a table of this many groups if fewer than one
// row in so many found its group already there.
const (
	trialGroups   = 1 << 18
	rowsPerRepeat = 20
)

// groupTable numbers keys and holds each group's states, for one worker.
type groupTable struct {
	g    *grouping
	keys *keytable.Table
	accs []agg.Accumulator
	mem  grant
	// rows counts those added since the table was last empty.
	rows int
	ids  []int32

	// level counts the times that the table's rows have been partitioned.
	level  int
	writer *partitionWriter // set once the table has spilled
	// stuck is the table's part of the grouping's unspillable bytes.
	stuck int
}

func (g *grouping) newTable(level int) *groupTable {
	t := &groupTable{g: g, mem: g.newGrant(), level: level}
	t.free()
	return t
}

// free empties the table and gives up its memory.
func (t *groupTable) free() {
	t.keys, t.accs, t.rows = keytable.New(typesOf(t.g.states[:t.g.keys])), t.accs[:0], 0
	for _, f := range t.g.funcs {
		t.accs = append(t.accs, f.New())
	}
	t.mem.force(0)
	t.setStuck(0)
}

// empty forgets the groups. Their room is kept for reuse unless it is itself
// too much.
func (t *groupTable) empty() {
	t.keys.Reset()
	for _, acc := range t.accs {
		acc.Resize(0)
	}
	t.rows = 0
	t.setStuck(0)
	if room := t.footprint(); room > limits.PartialGroupBytes && t.g.partial || !t.mem.fit(room) {
		t.free()
	}
}

func (t *groupTable) len() int { return t.keys.Len() }

func (t *groupTable) footprint() int {
	total := t.keys.Footprint()
	for _, acc := range t.accs {
		total += acc.Footprint()
	}
	return total
}

// add finds the group of each row of keys, and has update feed each accumulator.
func (t *groupTable) add(worker int, keys []*batch.Vector, rows int, update func(int, agg.Accumulator, []int32) error) error {
	if err := t.makeRoom(worker, rows); err != nil {
		return err
	}
	t.insert(keys, rows)
	for i, acc := range t.accs {
		if err := update(i, acc, t.ids); err != nil {
			return err
		}
	}
	t.mem.force(t.footprint())
	return nil
}

func (t *groupTable) insert(keys []*batch.Vector, rows int) {
	t.ids = slices.Grow(t.ids[:0], rows)[:rows]
	t.rows += rows
	if len(t.keys.Insert(keys, t.ids)) == 0 {
		return
	}
	// Accumulators double when the keys do, so that makeRoom can foresee it.
	size := t.keys.Cap()
	if len(keys) == 0 {
		size = 1
	}
	for _, acc := range t.accs {
		acc.Resize(size)
	}
}

// merge adds rows of keys and states.
func (t *groupTable) merge(worker int, b *batch.Batch) error {
	rest := b.Cols[t.g.keys:]
	return t.add(worker, b.Cols[:t.g.keys], b.Rows, func(i int, acc agg.Accumulator, groups []int32) error {
		state := rest[:len(t.g.funcs[i].State)]
		rest = rest[len(state):]
		return acc.Merge(groups, state)
	})
}

// makeRoom empties the table if it should not take so many more rows.
func (t *groupTable) makeRoom(worker, rows int) error {
	g, groups, need := t.g, t.len(), t.mem.bytes
	if groups == 0 {
		return nil
	}
	if groups+rows > t.keys.Cap() && groups > t.keys.Cap()/4 {
		need *= 2
	}
	pointless := g.partial && (t.mem.bytes > limits.PartialGroupBytes || groups >= trialGroups && t.rows-groups < t.rows/rowsPerRepeat)
	if !pointless && groups < limits.TableGroups && t.mem.fit(need) {
		t.setStuck(0)
		return nil
	}
	if !g.partial && (groups == 1 || t.level == limits.SpillLevels) {
		if err := t.outgrow(); t.level > 0 || !errors.Is(err, errCrowded) {
			return err
		}
		// Workers' shares of one group may overlap, so their sum proves nothing.
		// One keeps its share, to find out soon if it is too large; the rest spill.
		if g.keeper.CompareAndSwap(nil, t) || g.keeper.Load() == t {
			return nil
		}
	}
	g.overflowed.Store(true)
	defer t.empty()
	if g.partial {
		return t.emitAll(g.ctx, worker)
	}
	return t.spillAll(g.ctx)
}

// errCrowded says that a table which cannot be split has no room beside others
// of its kind, but might have alone.
var errCrowded = errors.New("other large groups hold the memory")

// outgrow lets tables that cannot be split pass the budget, up to a point.
func (t *groupTable) outgrow() error {
	most := max(t.g.Budget.Limit(), limits.LeastGroupMemory)
	if int64(t.mem.bytes) > most {
		return fmt.Errorf("the values of one group need more than %d MB, and a group cannot spill; "+
			"raise the memory setting, or use approx_count_distinct or approx_percentile", most>>20)
	}
	if t.setStuck(t.mem.bytes); t.g.unspillable.Load() > most {
		return errCrowded
	}
	return nil
}

func (t *groupTable) setStuck(bytes int) {
	if bytes != t.stuck {
		t.g.unspillable.Add(int64(bytes - t.stuck))
		t.stuck = bytes
	}
}

func (t *groupTable) emitAll(ctx context.Context, worker int) error {
	return t.drain(ctx, t.g.partial, func(b *batch.Batch) error { return t.g.emit(worker, b) })
}

func (t *groupTable) spillAll(ctx context.Context) error {
	if t.writer == nil && t.level == 0 {
		t.writer = t.g.spill().writer()
	} else if t.writer == nil {
		t.writer = t.g.newPartitions(t.g.states, t.level).writer()
	}
	return t.drain(ctx, true, func(b *batch.Batch) error { return t.writer.add(b, b.Cols[:t.g.keys]) })
}

// spillLast moves what is left to the partitions and frees the table.
func (t *groupTable) spillLast(ctx context.Context) error {
	defer t.free()
	if err := t.spillAll(ctx); err != nil {
		return err
	}
	writer := t.writer
	t.writer = nil
	return writer.flush()
}

// discard frees the table and what it has spilled.
func (t *groupTable) discard() {
	if t.free(); t.writer == nil {
		return
	}
	for i := range t.writer.to.spools {
		t.writer.to.spools[i].free()
	}
	t.writer.mem.force(0)
	t.writer = nil
}

// drain lends f every group's keys, with its states or else its results.
func (t *groupTable) drain(ctx context.Context, states bool, f func(*batch.Batch) error) error {
	r, step := t.reader(states), t.batchGroups()
	for lo := 0; lo < t.len(); lo += step {
		if err := ctx.Err(); err != nil {
			return err
		}
		b, err := r.read(lo, min(lo+step, t.len()))
		if err != nil {
			return err
		}
		if err := f(b); err != nil {
			return err
		}
	}
	return nil
}

// batchGroups is how many groups to read at once: fewer if they are large.
func (t *groupTable) batchGroups() int {
	const batchBytes = 1 << 20
	return min(limits.BatchRows, 1+batchBytes/(1+t.footprint()/max(t.len(), 1)))
}

// groupReader turns a table's groups into rows.
type groupReader struct {
	table  *groupTable
	states bool
	out    *batch.Batch
	groups []int32
}

func (t *groupTable) reader(states bool) *groupReader {
	schema := t.g.op.Schema
	if states {
		schema = t.g.states
	}
	return &groupReader{table: t, states: states, out: batch.New(schema)}
}

// read lends the groups from lo up to hi.
func (r *groupReader) read(lo, hi int) (*batch.Batch, error) {
	g := r.table.g
	r.groups, r.out.Rows = appendRange(r.groups[:0], lo, hi), hi-lo
	for i, keys := range r.table.keys.Keys().Cols {
		r.out.Cols[i] = keys.Slice(lo, hi)
	}
	rest := r.out.Cols[g.keys:]
	for i, acc := range r.table.accs {
		if r.states {
			acc.State(r.groups, rest[:len(g.funcs[i].State)])
			rest = rest[len(g.funcs[i].State):]
		} else if err := acc.Result(r.groups, rest[i]); err != nil {
			return nil, err
		}
	}
	return r.out, nil
}
