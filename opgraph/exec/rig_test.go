package exec_test

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
	"github.com/pierql/pier/opgraph/exec"
	"github.com/pierql/pier/ufl"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/live"
)

// rig runs UFL over one table, t, whose rows are shared among some peers.
// Settings that are left zero take their usual values.
type rig struct {
	cores, batchRows, peers int
	memory                  int64
}

// rigs differ in everything that must not change an answer.
var rigs = []rig{
	{cores: 1},
	{cores: 4, batchRows: 100, peers: 2},
	{cores: 2, batchRows: 7, peers: 3, memory: 64 << 10},
	{cores: 4, memory: 64 << 10},
	{cores: 3, batchRows: 500, peers: 3, memory: 1 << 20},
}

// rigTable is a source over rows in memory, or over whatever scan emits.
type rigTable struct {
	schema batch.Schema
	rows   *batch.Batch
	scan   func(context.Context, *access.Request) error
	// published is what Read and Fetch see.
	published exec.Tables
}

func (s rigTable) Info() access.Info { return access.Info{Name: "t", Columns: s.schema} }

func (s rigTable) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	if s.scan != nil {
		return access.Stats{Files: 1}, s.scan(ctx, req)
	}
	asked := &batch.Batch{Rows: s.rows.Rows}
	for _, c := range req.Columns {
		asked.Cols = append(asked.Cols, s.rows.Cols[s.schema.Index(c.Name)])
	}
	cores := req.Workers.Cores()
	errs := make([]error, cores)
	req.Workers.Parallel(cores, func(worker int) {
		lent := asked.Like() // overwritten each time, to catch operators that keep it
		for lo := worker * req.BatchRows; lo < asked.Rows && errs[worker] == nil; lo += cores * req.BatchRows {
			lent.Reset(0)
			lent.Append(asked.Slice(lo, min(lo+req.BatchRows, asked.Rows)))
			errs[worker] = req.Emit(worker, lent)
		}
	})
	return access.Stats{Files: 1}, cmp.Or(errs...)
}

// rigReader gives listed batches, then waits for release if that is set.
type rigReader struct {
	batches []*batch.Batch
	release chan struct{}
	taken   atomic.Int64
	closed  atomic.Int64
}

func (r *rigReader) Next(ctx context.Context, _ int) (*batch.Batch, error) {
	if i := int(r.taken.Add(1)); i <= len(r.batches) {
		return r.batches[i-1], nil
	}
	if r.release != nil {
		select {
		case <-r.release:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (r *rigReader) Close() { r.closed.Add(1) }

// rigExchange has a reader for each namespace and input.
type rigExchange map[string]*rigReader

func (x rigExchange) Open(op *opgraph.Op) exec.Reader {
	if input, ok := op.Spec.(*opgraph.Input); ok {
		return x[input.Name]
	}
	return x[op.Spec.(*opgraph.Receive).Namespace]
}

// rigRuntime counts open scratch files and calls of Parallel.
type rigRuntime struct {
	*live.Runtime
	files, parallels atomic.Int64
	scratchErr       error
}

type rigDisk struct {
	vri.Disk
	rt *rigRuntime
}

type rigFile struct {
	vri.File
	rt *rigRuntime
}

func (rt *rigRuntime) Disk() vri.Disk { return rigDisk{rt.Runtime.Disk(), rt} }

func (rt *rigRuntime) Parallel(n int, task func(int)) {
	rt.parallels.Add(1)
	rt.Runtime.Parallel(n, task)
}

func (d rigDisk) Scratch() (vri.File, error) {
	if d.rt.scratchErr != nil {
		return nil, d.rt.scratchErr
	}
	d.rt.files.Add(1)
	file, err := d.Disk.Scratch()
	return rigFile{file, d.rt}, err
}

func (f rigFile) Close() error {
	f.rt.files.Add(-1)
	return f.File.Close()
}

// env makes an environment which, when the test ends, must hold nothing.
func (r rig) env(t testing.TB, table rigTable) *exec.Env {
	t.Helper()
	inner, err := live.New(live.Options{Cores: r.cores})
	if err != nil {
		t.Fatal(err)
	}
	rt := &rigRuntime{Runtime: inner}
	env := &exec.Env{
		Runtime: rt, Sources: map[string]access.Source{"t": table}, Exchange: rigExchange{}, Tables: table.published,
		Budget: exec.NewBudget(cmp.Or(r.memory, limits.QueryMemory)), BatchRows: cmp.Or(r.batchRows, limits.BatchRows),
	}
	t.Cleanup(func() {
		if used, files := env.Budget.Used(), rt.files.Load(); used != 0 || files != 0 {
			t.Errorf("%+v: %d bytes and %d files were not given back", r, used, files)
		}
		rt.Close()
	})
	return env
}

// rigPlan checks UFL in which t is a table, and a and b are inputs, of one schema.
func rigPlan(t testing.TB, schema batch.Schema, text string) *opgraph.Checked {
	t.Helper()
	plan, err := ufl.Parse(text)
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	checked, err := opgraph.Check(plan, opgraph.Catalog{
		Tables: []opgraph.Table{{Name: "t", Columns: schema}}, Inputs: map[string]batch.Schema{"a": schema, "b": schema},
	}, time.Unix(1e9, 0))
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return checked
}

// rigLocal is a plan of one opgraph with these statements.
func rigLocal(statements string) string { return "opgraph g on proxy alone { " + statements + "; }" }

// rigKeep returns an Emit that appends copies of its batches to a list.
func rigKeep(t testing.TB, env *exec.Env, kept *[]*batch.Batch) exec.Emit {
	var mu sync.Mutex
	return func(worker int, b *batch.Batch) error {
		if b.Rows == 0 || b.Rows > env.BatchRows || worker >= env.Runtime.Cores() {
			t.Errorf("worker %d emitted %d rows", worker, b.Rows)
		}
		mu.Lock()
		defer mu.Unlock()
		*kept = append(*kept, b.Clone())
		return nil
	}
}

// run gives a plan's result as text, and the bytes that it spilled. The peers
// form a chain, each combining its rows with those of the ones before.
func (r rig) run(t testing.TB, table rigTable, text string) (rows []string, spilled int64, err error) {
	t.Helper()
	plan, env := rigPlan(t, table.schema, text), r.env(t, table)
	env.Analyze = true
	sink := func(g *opgraph.Graph, op *opgraph.Op, kept *[]*batch.Batch) error {
		run := exec.Start(env, g)
		defer run.Close()
		outcome, err := run.Sink(t.Context(), op, rigKeep(t, env, kept))
		for _, stats := range outcome.Ops {
			spilled += stats.Spilled
		}
		return err
	}
	for _, ns := range plan.Namespaces {
		var sent []*batch.Batch
		for peer, peers := 0, max(r.peers, 1); peer < peers; peer++ {
			all := table.rows
			env.Sources["t"] = rigTable{schema: table.schema, rows: all.Slice(all.Rows*peer/peers, all.Rows*(peer+1)/peers)}
			if err := sink(ns.From, ns.Sink, &sent); err != nil {
				return nil, spilled, err
			}
			if peer != 1 {
				continue
			}
			in := &rigReader{batches: sent}
			sent = nil
			if err := exec.Combine(t.Context(), env, ns.Sink, in, rigKeep(t, env, &sent)); err != nil {
				return nil, spilled, err
			}
		}
		env.Exchange.(rigExchange)[ns.Name] = &rigReader{batches: sent}
	}
	var result []*batch.Batch
	err = sink(plan.Plan.Graphs[len(plan.Plan.Graphs)-1], plan.Result, &result)
	for _, b := range result {
		rows = append(rows, batchtest.Rows(b)...)
	}
	return rows, spilled, err
}

// rigRun runs a plan of one opgraph. It gives the result as text, and the work of
// the last operator of each kind.
func rigRun(ctx context.Context, t testing.TB, env *exec.Env, plan *opgraph.Checked) (rows []string, stats map[string]exec.OpStats, err error) {
	env.Analyze = true
	run := exec.Start(env, plan.Plan.Graphs[0])
	defer run.Close()
	var result []*batch.Batch
	outcome, err := run.Sink(ctx, plan.Result, rigKeep(t, env, &result))
	for _, b := range result {
		rows = append(rows, batchtest.Rows(b)...)
	}
	stats = map[string]exec.OpStats{}
	for _, op := range outcome.Ops {
		stats[plan.Ops[op.ID].Spec.Keyword()] = op
	}
	return rows, stats, err
}

// analyze is rigRun for a plan that must succeed.
func (r rig) analyze(t testing.TB, table rigTable, text string) ([]string, map[string]exec.OpStats) {
	t.Helper()
	rows, stats, err := rigRun(t.Context(), t, r.env(t, table), rigPlan(t, table.schema, text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return rows, stats
}

// rigExpect checks a plan's rows on every rig, and returns the bytes spilled.
func rigExpect(t *testing.T, table rigTable, text string, inOrder bool, want []string) (spilled int64) {
	t.Helper()
	if !inOrder {
		slices.Sort(want)
	}
	for _, r := range rigs {
		got, bytes, err := r.run(t, table, text)
		if spilled += bytes; err != nil {
			t.Fatalf("%+v: %s: %v", r, text, err)
		}
		if !inOrder {
			slices.Sort(got)
		}
		for i := range min(len(got), len(want)) {
			if got[i] != want[i] {
				t.Fatalf("%+v: %s: row %d is %q, want %q", r, text, i, got[i], want[i])
			}
		}
		if len(got) != len(want) {
			t.Fatalf("%+v: %s: got %d rows, want %d", r, text, len(got), len(want))
		}
	}
	return spilled
}

// rigNumbers is a table with one column, n, that counts from 0.
func rigNumbers(rows int) rigTable {
	n := batch.NewVector(batch.IntType, rows)
	for i := range n.Ints {
		n.Ints[i] = int64(i)
	}
	return rigTable{schema: batch.Schema{{Name: "n", Type: batch.IntType}}, rows: &batch.Batch{Rows: rows, Cols: []*batch.Vector{n}}}
}
