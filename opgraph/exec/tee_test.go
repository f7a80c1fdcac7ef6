package exec_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec"
	"github.com/pierql/pier/vri/simulated"
)

const teePlan = `
	opgraph p on all { x = scan t | tee; x | tree one; x | tree two; }
	opgraph q on proxy { l = receive one; r = receive two; union l, r | result; }`

func teeCount(rows *int) exec.Emit {
	var mu sync.Mutex
	return func(_ int, b *batch.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		*rows += b.Rows
		return nil
	}
}

func TestTeeServesOneSinkWhileAnotherIsStalledOrCancelled(t *testing.T) {
	for _, cancelled := range []bool{false, true} {
		table, scanning := groupEndless(100_000), make(chan struct{})
		firstCtx, cancel := context.WithCancel(t.Context())
		scan := table.scan
		table.scan = func(ctx context.Context, req *access.Request) error {
			close(scanning) // a second scan would panic
			if cancelled {
				cancel()
			}
			return scan(ctx, req)
		}
		g := rigPlan(t, table.schema, teePlan).Plan.Graphs[0]
		run := exec.Start(rig{cores: 2, memory: 64 << 10}.env(t, table), g)
		var first sync.WaitGroup
		first.Go(func() {
			outcome, err := run.Sink(firstCtx, g.Sinks[0], func(int, *batch.Batch) error {
				<-firstCtx.Done()
				return nil
			})
			if !errors.Is(err, context.Canceled) || len(outcome.Scans) != 1 {
				t.Errorf("the first sink gave %v after %d scans", err, len(outcome.Scans))
			}
		})
		<-scanning
		rows := 0
		if _, err := run.Sink(t.Context(), g.Sinks[1], teeCount(&rows)); err != nil || rows != 100_000 {
			t.Errorf("the second sink gave %d rows, %v", rows, err)
		}
		cancel()
		first.Wait()
	}
}

func TestTeeWaitsThroughTheRuntime(t *testing.T) {
	world := simulated.New(1)
	defer world.Close()
	process, table := world.Add("peer").Start(), groupEndless(50_000)
	scan := table.scan
	table.scan = func(ctx context.Context, req *access.Request) error {
		req.Workers.Await(func(resume func()) { process.After(time.Second, resume) })
		return scan(ctx, req)
	}
	env := rig{memory: 64 << 10}.env(t, table)
	env.Runtime = process
	g := rigPlan(t, table.schema, teePlan).Plan.Graphs[0]
	run, rows := exec.Start(env, g), 0
	for _, sink := range g.Sinks {
		process.Go(func() {
			if _, err := run.Sink(t.Context(), sink, teeCount(&rows)); err != nil {
				t.Error(err)
			}
		})
	}
	if world.Run(time.Minute); rows != 100_000 {
		t.Errorf("the sinks had %d rows", rows)
	}
}
