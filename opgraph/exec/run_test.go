package exec_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec"
)

func TestStreamingOperators(t *testing.T) {
	for statements, want := range map[string]string{
		"scan t | select n % 4000 = 1 | project n + 1 as m | result m, m * 2 as m":                    "2|4 4002|8004 8002|16004",
		"scan t | select n >= 9998 | group: count(*) | result":                                        "2",
		"values (1, 'x'), (2, null) as (a, b) | result b":                                             "x NULL",
		"scan t | limit 9000 offset 500 | limit 8999 | group: count(*) | result":                      "8999",
		"scan t | limit all offset 9990 | group: count(*) | result":                                   "10",
		"scan t | limit 0 | result":                                                                   "",
		"scan t | select n < 2 | unnest array[n, null, 5] as e | result":                              "0|0 0|NULL 0|5 1|1 1|NULL 1|5",
		"scan t | unnest case when n > 0 then array[1, 2] end as e | group: sum(e) | result":          "29997",
		"scan t | group: array_agg(n) as all_n | unnest all_n as e | group: sum(e) | result":          "49995000",
		"x = scan t | tee; l = x | limit 3; r = x | queue; union l, r | group: count(*) | result":     "10003",
		"l = scan t | limit 1; r = scan t; union l, r | limit 5000 | group: count(*) | result":        "5000",
		"l = values (1) as (v); r = scan t | select n = 7 | project n as w; union l, r | result v":    "1 7",
		"describe t | result position, name, type, rows":                                              "1|n|bigint|NULL",
		"scan t | sort n desc | select n % 5000 = 0 | project 1 as one | group: sum(one) | result":    "2",
		"scan t | project 1 as one | top 12 by one | distinct | queue | group: count(*) | result":     "1",
		"scan t | sort n | queue | top 9000 by n | group: count(*) filter (where true) as c | result": "9000",
	} {
		rigExpect(t, rigNumbers(10_000), rigLocal(statements), false, strings.Fields(want))
	}
}

func runDiscard(int, *batch.Batch) error { return nil }

// runOnly runs the only sink of a local plan.
func runOnly(ctx context.Context, t testing.TB, env *exec.Env, statements string, emit exec.Emit) (exec.Outcome, error) {
	plan := rigPlan(t, rigNumbers(0).schema, rigLocal(statements))
	run := exec.Start(env, plan.Plan.Graphs[0])
	defer run.Close()
	return run.Sink(ctx, plan.Result, emit)
}

func TestLimitStopsItsInputAndClosesEveryReader(t *testing.T) {
	env := rig{cores: 3}.env(t, groupEndless(1<<60))
	if _, err := runOnly(t.Context(), t, env, "scan t | limit 100000 | result", runDiscard); err != nil {
		t.Error(err)
	}
	a := &rigReader{batches: slices.Repeat([]*batch.Batch{rigNumbers(5000).rows}, 4), release: make(chan struct{})}
	b := &rigReader{}
	env.Exchange = rigExchange{"a": a, "b": b}
	_, err := runOnly(t.Context(), t, env, "l = input a; r = input b; union l, r | limit 20000 | result", runDiscard)
	if err != nil || a.closed.Load() != 1 || b.closed.Load() != 1 || b.taken.Load() != 0 {
		t.Errorf("got %v; closed %d and %d times", err, a.closed.Load(), b.closed.Load())
	}
}

func TestScanGetsTheFollowingFilter(t *testing.T) {
	table, filter := rigNumbers(0), ""
	table.scan = func(_ context.Context, req *access.Request) error {
		filter = req.Filter.String()
		return nil
	}
	outcome, err := runOnly(t.Context(), t, rig{}.env(t, table), "scan t | select n > 1 | result", runDiscard)
	if err != nil || filter != "n > 1" || len(outcome.Scans) != 1 {
		t.Fatalf("got %v, filter %q, scans %v", err, filter, outcome.Scans)
	}
	if _, ok := outcome.Scans[0].Op.Spec.(*opgraph.Scan); !ok || outcome.Scans[0].Files != 1 {
		t.Errorf("the scan was reported as %+v", outcome.Scans[0])
	}
}

func TestPanicsBecomeErrors(t *testing.T) {
	table := rigNumbers(0)
	table.scan = func(ctx context.Context, req *access.Request) error {
		req.Workers.Parallel(2, func(worker int) {
			if worker == 1 {
				panic("in the source")
			}
			<-ctx.Done()
		})
		return nil
	}
	_, err := runOnly(t.Context(), t, rig{cores: 2}.env(t, table), "scan t | sort n | result", runDiscard)
	if err == nil || !strings.Contains(err.Error(), "in the source") || !strings.Contains(err.Error(), t.Name()) {
		t.Errorf("got %v", err)
	}
	for _, stage := range []string{"limit 5", "queue", "distinct", "sort n"} {
		env := rig{cores: 4, memory: 1 << 20}.env(t, rigNumbers(50_000))
		_, err := runOnly(t.Context(), t, env, "scan t | "+stage+" | result", func(int, *batch.Batch) error { panic("downstream") })
		if err == nil || !strings.Contains(err.Error(), "downstream") {
			t.Errorf("%s: got %v", stage, err)
		}
	}
}

func TestCancellationEndsEveryPhase(t *testing.T) {
	for _, stage := range []string{"queue", "distinct", "sort n", "select n >= 0"} {
		ctx, cancel := context.WithCancel(t.Context())
		var batches atomic.Int64
		env := rig{cores: 2, batchRows: 100, memory: 1 << 20}.env(t, rigNumbers(50_000))
		_, err := runOnly(ctx, t, env, "scan t | "+stage+" | result", func(int, *batch.Batch) error {
			cancel()
			batches.Add(1)
			return nil
		})
		if !errors.Is(err, context.Canceled) || batches.Load() > 2 {
			t.Errorf("%s: got %v after %d batches", stage, err, batches.Load())
		}

		ctx, cancel = context.WithCancel(t.Context())
		table := groupEndless(100_000)
		scan := table.scan
		table.scan = func(ctx context.Context, req *access.Request) error {
			cancel()
			<-ctx.Done() // the tee passes it on
			return scan(ctx, req)
		}
		_, err = runOnly(ctx, t, rig{cores: 2}.env(t, table), "x = scan t | "+stage+" | tee; union x, x | result", runDiscard)
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", stage, err)
		}
		cancel()
	}
}

func TestAFullDiskIsNamed(t *testing.T) {
	env := rig{memory: 64 << 10}.env(t, rigNumbers(50_000))
	env.Runtime.(*rigRuntime).scratchErr = errors.New("no space left on device")
	_, err := runOnly(t.Context(), t, env, "scan t | sort n | result", runDiscard)
	if err == nil || !strings.Contains(err.Error(), "cannot spill to disk: no space") {
		t.Errorf("got %v", err)
	}
}

func TestSmallInputsWakeNoWorkersAndTouchNoDisk(t *testing.T) {
	env := rig{cores: 4, memory: 1}.env(t, rigTable{})
	env.Exchange = rigExchange{"a": {batches: []*batch.Batch{rigNumbers(100).rows}}}
	rt := env.Runtime.(*rigRuntime)
	rt.scratchErr = errors.New("no disk")
	_, err := runOnly(t.Context(), t, env, "input a | queue | group by n: count(*) as c | distinct | sort n | result", runDiscard)
	if err != nil || rt.parallels.Load() != 0 {
		t.Errorf("got %v, with %d calls of Parallel", err, rt.parallels.Load())
	}
}

func TestAnalyzeCountsEachOperator(t *testing.T) {
	env := rig{cores: 2}.env(t, rigNumbers(10_000))
	env.Analyze = true
	outcome, err := runOnly(t.Context(), t, env, "scan t | select n < 100 | top 3 by n | result", runDiscard)
	var got [][2]int64
	for _, op := range outcome.Ops {
		got = append(got, [2]int64{op.Rows, op.Bytes})
	}
	if want := [][2]int64{{10_000, 80_000}, {100, 800}, {3, 24}, {3, 24}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
