package simulated

import (
	"iter"
	"maps"
	"slices"
)

// task is a coroutine that the world's events step.
type task struct {
	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool
}

// Cores implements vri.Workers.
func (p *Process) Cores() int { return 1 }

// Go implements vri.Workers.
func (p *Process) Go(run func()) {
	p.Post(func() {
		p.lastTask++
		t, number := new(task), p.lastTask
		t.next, t.stop = iter.Pull(func(yield func(struct{}) bool) {
			defer delete(p.tasks, number)
			t.yield = yield
			run()
		})
		if p.tasks == nil {
			p.tasks = map[uint64]*task{}
		}
		p.tasks[number] = t
		p.step(t)
	})
}

// step runs a task until it waits or ends.
func (p *Process) step(t *task) {
	w := p.host.world
	w.running = t
	t.next()
	w.running = nil
}

// Await implements vri.Workers.
func (p *Process) Await(f func(resume func())) bool {
	if p.dead {
		return false
	}
	t := p.host.world.running
	if t == nil {
		panic("simulated: Await or Parallel was called outside a task")
	}
	p.Post(func() {
		f(func() { p.Post(func() { p.step(t) }) })
	})
	return t.yield(struct{}{})
}

// Parallel implements vri.Workers. Each worker is a task of its own, since they
// may wait for one another.
func (p *Process) Parallel(n int, work func(worker int)) {
	started := 0
	if n > 1 {
		p.Await(func(resume func()) {
			left := n
			for worker := range n {
				p.Go(func() {
					started++
					work(worker)
					if left--; left == 0 {
						resume()
					}
				})
			}
		})
	}
	// A lone worker, or those that a crash kept from starting.
	for worker := started; worker < n; worker++ {
		work(worker)
	}
}

// unwind lets a dead process's tasks return, workers before their parents.
func (p *Process) unwind() {
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(p.tasks))) {
		p.tasks[number].stop()
	}
	for _, f := range p.onEnd {
		f()
	}
}
