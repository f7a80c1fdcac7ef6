package exec

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/keytable"
	"github.com/pierql/pier/opgraph/expr"
)

// fetcher is a running Fetch. It gathers input rows, looks up their keys, and
// joins the rows with the matches, a block of matches at a time.
type fetcher struct {
	*joiner
	spec *opgraph.Fetch
	// stored is the columns to ask for, by the table's own names.
	stored batch.Schema

	mu      sync.Mutex
	pending *gathered

	lookups, keys, matches atomic.Int64
}

// gathered is input rows that wait for one lookup.
type gathered struct {
	rows *batch.Batch
	keys *keytable.Table
	ids  []int32
	mem  grant
}

func runFetch(o *operator, emit Emit) error {
	f := &fetcher{spec: o.op.Spec.(*opgraph.Fetch)}
	join, left := f.asJoin(o.op)
	f.joiner = &joiner{operator: o, joinPlan: planJoin(join), emit: emit}
	defer func() {
		o.count("lookups", f.lookups.Load())
		o.count("keys", f.keys.Load())
		o.count("rows fetched", f.matches.Load())
	}()
	if err := o.input(0, o.evaluate(left, o.evaluate(f.left.exprs, f.add))); err != nil || f.pending == nil {
		return err
	}
	return f.resolve(0, f.pending)
}

// asJoin restates the Fetch as a join, whose left rows are what the expressions
// make of the input's: all its columns and then the key. It sets f.stored.
func (f *fetcher) asJoin(op *opgraph.Op) (join *opgraph.Op, exprs []*expr.Expr) {
	in := op.Inputs[0].Schema
	for at := range in {
		exprs = append(exprs, columnOf(in, at))
	}
	left := append(slices.Clip(in), batch.Column{Name: "\x00key", Type: f.spec.Value.Type})
	pair, read, key := slices.Clone(left), f.spec.On.Columns(), 0
	for _, c := range f.spec.Columns {
		wanted := in.Index(c.As) < 0 && (op.Schema.Index(c.As) >= 0 || slices.Contains(read, c.As))
		if c.Name == f.spec.Column {
			key = len(pair)
		} else if !wanted {
			continue
		}
		f.stored, pair = append(f.stored, c.Column), append(pair, batch.Column{Name: c.As, Type: c.Type})
	}
	rest := f.spec.On.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpColumn {
			e.Index = pair.Index(e.Name)
		}
		return e
	})
	on := expr.And(predicate("=", columnOf(pair, len(in)), columnOf(pair, key)), rest)
	return &opgraph.Op{
		Spec: &opgraph.Join{Kind: f.spec.Kind, On: on}, Inputs: []*opgraph.Op{{Schema: left}, {Schema: pair[len(left):]}}, Schema: op.Schema,
	}, append(exprs, f.spec.Value)
}

func (f *fetcher) add(worker int, b *batch.Batch) error {
	if full := f.gather(b); full != nil {
		return f.resolve(worker, full)
	}
	return nil
}

// gather adds rows to those that wait, and hands them all over once they are enough.
func (f *fetcher) gather(b *batch.Batch) (full *gathered) {
	key := b.Cols[f.left.keys[0]]
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pending == nil {
		f.pending = &gathered{rows: b.Like(), keys: keytable.New([]batch.Type{key.Type}), mem: f.newGrant()}
	}
	g := f.pending
	g.rows.Append(b)
	g.ids = slices.Grow(g.ids[:0], b.Rows)[:b.Rows]
	g.keys.Insert([]*batch.Vector{key}, g.ids)
	size := g.rows.Footprint() + g.keys.Footprint() + g.rows.Rows
	if g.keys.Len() < limits.FetchKeys && size < limits.FetchBytes && g.mem.fit(size) {
		return nil
	}
	g.mem.force(size)
	f.pending = nil
	return g
}

// resolve gives all that comes of the gathered rows.
func (f *fetcher) resolve(worker int, g *gathered) error {
	defer g.mem.force(0)
	states, block := make([]matchState, g.rows.Rows), f.newRightRows()
	joinBlock := func(last bool) (err error) {
		f.index(block)
		p := f.newProber(block, worker)
		for lo := 0; lo < g.rows.Rows && err == nil; lo += f.BatchRows {
			hi := min(lo+f.BatchRows, g.rows.Rows)
			err = p.joinBlock(g.rows.Slice(lo, hi), states[lo:hi], last)
		}
		block.mem.force(0)
		block = f.newRightRows()
		return err
	}
	right := f.newProjection(f.right.exprs)
	defer right.meter.release()
	err := f.lookUp(g.keys.Keys().Cols[0], func(b *batch.Batch) (err error) {
		f.matches.Add(int64(b.Rows))
		if b, err = right.eval(b); err != nil {
			return err
		}
		// Each block costs a pass over the gathered rows, so it is worth being as long.
		if f.hold(block, b) && block.rows.Rows < max(g.rows.Rows, 2*limits.FetchKeys) {
			return nil
		}
		return joinBlock(false)
	})
	if err != nil {
		return err
	}
	return joinBlock(true)
}

// lookUp asks for those of the keys that are not NULL.
func (f *fetcher) lookUp(keys *batch.Vector, found func(*batch.Batch) error) error {
	asked := &batch.Vector{Type: keys.Type}
	asked.Gather(keys, slices.DeleteFunc(appendRange(nil, 0, keys.Len()), func(row int32) bool { return keys.IsNull(int(row)) }))
	if asked.Nulls = nil; asked.Len() == 0 {
		return nil
	}
	f.lookups.Add(1)
	f.keys.Add(int64(asked.Len()))
	return f.Tables.Lookup(f.ctx, f.spec.Table, f.spec.Column, asked, f.stored, func(b *batch.Batch) error {
		return guard(func() error { return found(b) })
	})
}
