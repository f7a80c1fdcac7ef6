package exec

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/agg"
)

// grouping is what Group, Merge and Distinct share. Each worker fills a table
// of its own. A table that runs out of memory is emptied: into the output if
// the grouping is partial, and otherwise into partitions by key. At the end the
// tables are merged, directly if that is quick, or else partition by partition
// on all cores, splitting again any partition that does not fit.
type grouping struct {
	*operator
	keys  int // how many columns of states are keys
	funcs []*agg.Func
	// states is the schema of the keys and then each function's state.
	states  batch.Schema
	partial bool
	emit    Emit

	tables perWorker[groupTable]
	// spill is where the workers' tables overflow to.
	spill func() *partitions
	// overflowed is set once some table has been emptied.
	overflowed atomic.Bool
	// unspillable counts the bytes of tables that cannot be split.
	unspillable atomic.Int64
	// keeper is the workers' table that stays in memory when those are too many.
	keeper atomic.Pointer[groupTable]

	mu sync.Mutex
	// postponed are merges that must have the memory to themselves.
	postponed []func() error
}

func (o *operator) newGrouping(keys batch.Schema, funcs []*agg.Func, partial bool, emit Emit) *grouping {
	g := &grouping{operator: o, keys: len(keys), funcs: funcs, states: slices.Clone(keys), partial: partial, emit: emit}
	for _, f := range funcs {
		for _, t := range f.State {
			g.states = append(g.states, batch.Column{Type: t})
		}
	}
	g.spill = sync.OnceValue(func() *partitions { return g.newPartitions(g.states, 0) })
	g.tables = newPerWorker(o, func(int) *groupTable { return g.newTable(0) })
	return g
}

// finish emits the groups once the input has ended.
func (g *grouping) finish() error {
	if g.keys == 0 && !slices.ContainsFunc(g.tables.values, func(t *groupTable) bool { return t != nil }) {
		g.tables.get(0).insert(nil, 1) // no rows still make one group
	}
	tables := g.tables.take()
	if len(tables) == 0 {
		return nil
	}
	slices.SortStableFunc(tables, func(a, b *groupTable) int { return b.len() - a.len() })
	groups, bytes := 0, 0
	for _, t := range tables {
		groups, bytes = groups+t.len(), bytes+t.footprint()
	}
	// Going through partitions costs each group about twice what a direct merge
	// costs those outside the largest table, but is shared among the workers.
	others := groups - tables[0].len()
	if !g.overflowed.Load() && (others <= parallelRows || others*len(tables) <= 2*groups) {
		for _, t := range tables[1:] {
			if err := t.drain(g.ctx, true, func(b *batch.Batch) error { return tables[0].merge(0, b) }); err != nil {
				return err
			}
			t.free()
		}
		if tables = tables[:1]; g.partial || !g.overflowed.Load() {
			return g.emitShared(tables[0])
		}
	}
	if g.partial && (g.overflowed.Load() || g.Budget.Used()+heapFactor*int64(bytes) > g.Budget.Limit()/2) {
		return g.forEach(len(tables), groups, func(ctx context.Context, worker, i int) error {
			defer tables[i].free()
			return tables[i].emitAll(ctx, worker)
		})
	}
	err := g.forEach(len(tables), groups, func(ctx context.Context, _, i int) error { return tables[i].spillLast(ctx) })
	if err != nil {
		return err
	}
	return g.mergePartitions(g.spill())
}

func (g *grouping) mergePartitions(parts *partitions) error {
	mergers := newPerWorker(g.operator, func(int) *groupTable { return g.newTable(1) })
	err := g.forEach(len(parts.spools), parts.rows(), func(ctx context.Context, worker, i int) error {
		return mergers.get(worker).mergePartition(ctx, worker, &parts.spools[i])
	})
	for _, t := range mergers.take() {
		t.free()
	}
	for i := 0; i < len(g.postponed) && err == nil; i++ {
		err = g.postponed[i]()
	}
	return err
}

func (g *grouping) postpone(part *spool, level int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.postponed = append(g.postponed, func() error {
		t := g.newTable(level)
		defer t.free()
		return t.mergePartition(g.ctx, 0, part)
	})
}

// mergePartition emits the groups of a partition made at the level before the
// table's, and leaves the table empty for the next.
func (t *groupTable) mergePartition(ctx context.Context, worker int, part *spool) error {
	if part.rows == 0 {
		return nil
	}
	err := part.each(ctx, func(b *batch.Batch) error { return t.merge(worker, b) })
	if errors.Is(err, errCrowded) {
		t.discard()
		t.g.postpone(part, t.level)
		return nil
	} else if err != nil {
		return err
	}
	part.free()
	if t.writer == nil {
		defer t.empty()
		return t.emitAll(ctx, worker)
	}
	parts := t.writer.to
	if err := t.spillLast(ctx); err != nil {
		return err
	}
	next := t.g.newTable(t.level + 1)
	defer next.free()
	for i := range parts.spools {
		if err := next.mergePartition(ctx, worker, &parts.spools[i]); err != nil {
			return err
		}
	}
	return nil
}

// emitShared emits one table's groups, on all cores if they are many.
func (g *grouping) emitShared(t *groupTable) error {
	var mu sync.Mutex // accumulators are not for concurrent use
	fill := func(r *groupReader, lo, hi int) (*batch.Batch, error) {
		mu.Lock()
		defer mu.Unlock()
		return r.read(lo, hi)
	}
	readers := newPerWorker(g.operator, func(int) *groupReader { return t.reader(g.partial) })
	step := t.batchGroups()
	return g.forEach((t.len()+step-1)/step, t.len(), func(_ context.Context, worker, i int) error {
		b, err := fill(readers.get(worker), i*step, min((i+1)*step, t.len()))
		if err != nil {
			return err
		}
		return g.emit(worker, b)
	})
}
