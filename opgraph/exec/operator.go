package exec

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
)

// task is the run of one sink. Its operators start and end on one thread, each
// within the one that it feeds; only their batches flow on many.
type task struct {
	*Env
	run     *Run
	outcome Outcome
	// overlap is the time that workers have spent beyond the wall clock's.
	overlap atomic.Int64
	// inputTime is the work of the running operator's finished inputs.
	inputTime time.Duration
}

// operator is a running opgraph.Op.
//
// Each kind is a function of the operator and an Emit, which returns when all
// its rows are emitted. It reads an input by calling input with an Emit of its
// own. Grants and spools that it leaves are freed when it returns.
type operator struct {
	*task
	*store
	ctx   context.Context
	op    *opgraph.Op
	cores int
	// spilledApart is what was spilled on the operator's behalf to other stores.
	spilledApart int64
	counts       []Count
}

func (o *operator) start(emit Emit) error {
	switch spec := o.op.Spec.(type) {
	case *opgraph.Scan:
		return runScan(o, o.op, nil, emit)
	case filteredScan:
		return runScan(o, spec.scan, spec.filter, emit)
	case *opgraph.Read:
		return runRead(o, emit)
	case *opgraph.Describe:
		return runDescribe(o, emit)
	case *opgraph.Values:
		return runValues(o, emit)
	case *opgraph.Input, *opgraph.Receive:
		return runReceive(o, emit)
	case *given:
		return o.readAll(spec, emit)
	case *opgraph.Select:
		return runSelect(o, emit)
	case *opgraph.Project:
		return runProject(o, emit)
	case *opgraph.Group:
		return runGroup(o, emit)
	case *opgraph.Merge:
		return runMerge(o, emit)
	case *opgraph.Distinct:
		return runDistinct(o, emit)
	case *opgraph.Sort:
		return runSort(o, emit)
	case *opgraph.Top:
		return runTop(o, emit)
	case *opgraph.Limit:
		return runLimit(o, emit)
	case *opgraph.Join:
		return runJoin(o, emit)
	case *opgraph.Fetch:
		return runFetch(o, emit)
	case *opgraph.Eddy:
		return runEddy(o, emit)
	case *opgraph.Recurse:
		if betweenOwners(o.op) {
			return runTee(o, emit)
		}
		return runRecurse(o, emit)
	case settle:
		o.op = spec.op
		return o.withTee(func(*spool) error { return nil })
	case *spooledRows:
		return o.emitSpooled(spec.spool, emit)
	case *opgraph.Window:
		return runWindow(o, emit)
	case *opgraph.Union:
		return runUnion(o, emit)
	case *opgraph.Unnest:
		return runUnnest(o, emit)
	case *opgraph.Tee:
		return runTee(o, emit)
	case *opgraph.Queue:
		return runQueue(o, emit)
	case *opgraph.Tree, *opgraph.Put, *opgraph.Broadcast, *opgraph.Result:
		return runSink(o, emit)
	default:
		return fmt.Errorf("the operator %s cannot be run", spec.Keyword())
	}
}

// input runs the i-th input to its end. Inputs run one at a time, and never
// from within an Emit or parallel.
func (o *operator) input(i int, emit Emit) error { return o.produce(o.ctx, o.op.Inputs[i], emit) }

func (o *operator) inputSchema(i int) batch.Schema { return o.op.Inputs[i].Schema }

// produce runs an operator. The operator may emit batches of any size, even
// empty: emit sees from 1 to BatchRows rows, and none once ctx is cancelled.
func (t *task) produce(ctx context.Context, op *opgraph.Op, emit Emit) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	o := &operator{task: t, store: newStore(t.Env), ctx: ctx, op: op, cores: t.Runtime.Cores()}
	defer o.close()
	if t.Analyze && op.ID != uncounted {
		var report func()
		emit, report = o.measure(emit)
		defer report()
	}
	resized := func(worker int, b *batch.Batch) error { return t.resized(ctx, emit, worker, b) }
	if repeatsValues(op.Spec) {
		return o.start(inPieces(resized))
	}
	return o.start(resized)
}

// resized emits b in batches of 1 to BatchRows rows, until ctx is cancelled.
func (t *task) resized(ctx context.Context, emit Emit, worker int, b *batch.Batch) error {
	if err := ctx.Err(); err != nil || b.Rows == 0 {
		return err
	}
	if b.Rows <= t.BatchRows {
		return emit(worker, b)
	}
	for lo := 0; lo < b.Rows; lo += t.BatchRows {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := emit(worker, b.Slice(lo, min(lo+t.BatchRows, b.Rows))); err != nil {
			return err
		}
	}
	return nil
}

// measure wraps emit to count the operator's output, and returns the function
// that reports it at the end. An operator's own time is all the workers' time
// while it ran, less what they spent downstream and in its inputs.
func (o *operator) measure(emit Emit) (counted Emit, report func()) {
	var rows, bytes, downstream atomic.Int64
	began, overlap, siblings := o.Runtime.Now(), o.overlap.Load(), o.inputTime
	o.inputTime = 0
	counted = func(worker int, b *batch.Batch) error {
		at := o.Runtime.Now()
		rows.Add(int64(b.Rows))
		bytes.Add(int64(b.Size()))
		err := emit(worker, b)
		downstream.Add(int64(o.Runtime.Now().Sub(at)))
		return err
	}
	return counted, func() {
		spent := o.Runtime.Now().Sub(began) + time.Duration(o.overlap.Load()-overlap-downstream.Load())
		o.record(OpStats{
			ID: o.op.ID, Rows: rows.Load(), Bytes: bytes.Load(), Spilled: o.spilled.Load() + o.spilledApart,
			Time: max(spent-o.inputTime, 0), Counts: o.counts,
		})
		o.inputTime = siblings + spent
	}
}

// count adds to one of the operator's own Counts.
func (o *operator) count(name string, n int64) { o.counts = addCount(o.counts, Count{name, n}) }

func addCount(counts []Count, c Count) []Count {
	at := slices.IndexFunc(counts, func(other Count) bool { return other.Name == c.Name })
	if at < 0 {
		return append(counts, c)
	}
	counts[at].N += c.N
	return counts
}

// record adds one run of an operator to the outcome. In a recursion there are many.
func (t *task) record(stats OpStats) {
	at, found := slices.BinarySearchFunc(t.outcome.Ops, stats.ID, func(s OpStats, id int) int { return s.ID - id })
	if !found {
		t.outcome.Ops = slices.Insert(t.outcome.Ops, at, stats)
		return
	}
	sum := &t.outcome.Ops[at]
	sum.Rows += stats.Rows
	sum.Bytes += stats.Bytes
	sum.Spilled += stats.Spilled
	sum.Time += stats.Time
	for _, c := range stats.Counts {
		sum.Counts = addCount(sum.Counts, c)
	}
}

// perWorker holds a value for each worker, made when the worker first asks.
type perWorker[T any] struct {
	values []*T // nil for workers that never asked
	create func(worker int) *T
}

func newPerWorker[T any](o *operator, create func(worker int) *T) perWorker[T] {
	return perWorker[T]{make([]*T, o.cores), create}
}

func (p perWorker[T]) get(worker int) *T {
	if p.values[worker] == nil {
		p.values[worker] = p.create(worker)
	}
	return p.values[worker]
}

// take returns the values that were made, and forgets them.
func (p perWorker[T]) take() []*T {
	var made []*T
	for _, v := range p.values {
		if v != nil {
			made = append(made, v)
		}
	}
	clear(p.values)
	return made
}

// appendRange appends the numbers from lo up to hi.
func appendRange(rows []int32, lo, hi int) []int32 {
	at := len(rows)
	rows = append(rows, make([]int32, hi-lo)...)
	for i := range rows[at:] {
		rows[at+i] = int32(lo + i)
	}
	return rows
}
