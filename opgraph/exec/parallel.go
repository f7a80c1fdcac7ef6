package exec

import (
	"context"
	"fmt"
	"path"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pierql/pier/vri"
)

// parallelRows is the least work that is worth waking more workers for.
const parallelRows = 8192

// guard turns a panic in f into an error.
func guard(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error in %s: %v", panicSite(), cause)
		}
	}()
	return f()
}

// panicSite names the function that panicked, for a deferred call's report.
func panicSite() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		if frame, more := frames.Next(); !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s:%d", path.Base(frame.Function), frame.Line)
		}
	}
}

// crew is workers that fail together: the first error cancels their context.
// It is also the vri.Workers that a source gets, so its panics are caught.
type crew struct {
	vri.Workers
	task   *task
	ctx    context.Context
	cancel context.CancelFunc

	failed sync.Once
	err    error
}

func (o *operator) newCrew() *crew {
	ctx, cancel := context.WithCancel(o.ctx)
	return &crew{Workers: o.Runtime, task: o.task, ctx: ctx, cancel: cancel}
}

// do runs f, and fails the crew if f fails or panics.
func (c *crew) do(f func() error) error {
	err := guard(f)
	if err != nil {
		c.failed.Do(func() { c.err = err })
		c.cancel()
	}
	return err
}

// end returns the first error.
func (c *crew) end() error {
	c.failed.Do(func() {})
	c.cancel()
	return c.err
}

// Go implements vri.Workers.
func (c *crew) Go(task func()) {
	c.Workers.Go(func() { c.protect(task) })
}

// Parallel implements vri.Workers.
func (c *crew) Parallel(n int, task func(worker int)) {
	if n == 1 {
		c.protect(func() { task(0) })
		return
	}
	clock := c.task.Runtime
	began := clock.Now()
	c.Workers.Parallel(n, func(worker int) {
		at := clock.Now()
		c.protect(func() { task(worker) })
		c.task.overlap.Add(int64(clock.Now().Sub(at)))
	})
	c.task.overlap.Add(-int64(clock.Now().Sub(began)))
}

func (c *crew) protect(f func()) {
	_ = c.do(func() error { // end reports it
		f()
		return nil
	})
}

// parallel runs work on n workers, at most o.cores, and returns the first
// error, which also cancels the others' ctx.
func (o *operator) parallel(n int, work func(ctx context.Context, worker int) error) error {
	if n = min(n, o.cores); n <= 0 {
		return nil
	}
	c := o.newCrew()
	c.Parallel(n, func(worker int) {
		_ = c.do(func() error { return work(c.ctx, worker) }) // end reports it
	})
	return c.end()
}

// forEach does jobs numbered from 0, in parallel if between them they have
// enough rows. It stops at the first error, or on cancellation.
func (o *operator) forEach(jobs, rows int, job func(ctx context.Context, worker, i int) error) error {
	var next atomic.Int64
	return o.parallel(min(jobs, 1+rows/parallelRows), func(ctx context.Context, worker int) error {
		for {
			i := int(next.Add(1)) - 1
			if err := ctx.Err(); err != nil || i >= jobs {
				return err
			}
			if err := job(ctx, worker, i); err != nil {
				return err
			}
		}
	})
}
