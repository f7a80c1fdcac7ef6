package exec

import (
	"sync"

	"github.com/pierql/pier/vri"
)

// together runs two jobs at once, whatever the number of cores, so either may wait
// for the other. Each is given its own view of the operator, on which it may run
// inputs. Both number their workers from 0.
//
// When one fails, the other is cancelled, and abort is called to end any wait of
// its that is not for a Reader.
func (o *operator) together(first, second func(*operator) error, abort func()) error {
	c, abort := o.newCrew(), sync.OnceFunc(abort)
	jobs := [...]func(*operator) error{first, second}
	tasks := [...]*task{{Env: o.Env, run: o.run}, {Env: o.Env, run: o.run}}
	c.Parallel(len(jobs), func(i int) {
		side := &operator{task: tasks[i], store: o.store, ctx: c.ctx, op: o.op, cores: o.cores}
		if c.do(func() error { return jobs[i](side) }) != nil {
			abort()
			o.run.wakeCancelled()
		}
	})
	for _, t := range tasks {
		o.outcome.Scans = append(o.outcome.Scans, t.outcome.Scans...)
		for _, stats := range t.outcome.Ops {
			o.record(stats)
		}
		o.overlap.Add(t.overlap.Load())
		o.inputTime += t.inputTime
	}
	return c.end()
}

// turn is a lock for two tasks, which one may hold while it waits for the loop.
type turn struct {
	mu      sync.Mutex
	taken   bool
	waiting func()
}

// do calls f once it is the caller's turn.
func (t *turn) do(rt vri.Runtime, f func() error) error {
	if !t.take(nil) {
		alive := rt.Await(func(resume func()) {
			if t.take(resume) {
				resume()
			}
		})
		if !alive {
			return errClosed
		}
	}
	defer func() {
		if next := t.give(); next != nil {
			rt.Post(next)
		}
	}()
	return f()
}

// take takes the turn if it is free. If not, give will return otherwise.
func (t *turn) take(otherwise func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken {
		t.waiting = otherwise
		return false
	}
	t.taken = true
	return true
}

// give frees the turn, or passes it to a task that waits and says how to resume it.
func (t *turn) give() (next func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next, t.waiting = t.waiting, nil
	t.taken = next != nil
	return next
}
