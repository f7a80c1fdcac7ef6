package node

import (
	"errors"

	"github.com/pierql/pier/vri"
)

var errEnded = errors.New("the query has ended")

// signal is a condition variable for the loop.
type signal struct{ waiting []func() bool }

// when calls try now, and again after each notify, until it returns true.
func (s *signal) when(try func() bool) {
	if !try() {
		s.waiting = append(s.waiting, try)
	}
}

func (s *signal) notify() {
	waiting := s.waiting
	s.waiting = nil
	for _, try := range waiting {
		s.when(try)
	}
}

// await suspends a task until try, which runs on the loop, is done.
func (s *signal) await(rt vri.Runtime, try func() (done bool, err error)) error {
	var result error
	resumed := rt.Await(func(resume func()) {
		s.when(func() bool {
			done, err := try()
			if done {
				result = err
				resume()
			}
			return done
		})
	})
	if !resumed {
		return errEnded
	}
	return result
}

// cleanup collects what must be cancelled when something ends.
type cleanup []func()

func (c *cleanup) add(f func()) { *c = append(*c, f) }

func (c *cleanup) run() {
	all := *c
	*c = nil
	for _, f := range all {
		f()
	}
}

// awaitResult runs an operation of the loop from a task.
func awaitResult[T any](rt vri.Runtime, start func(done func(T, error))) (T, error) {
	var result T
	var err error
	resumed := rt.Await(func(resume func()) {
		start(func(r T, e error) {
			result, err = r, e
			resume()
		})
	})
	if !resumed {
		var none T
		return none, errEnded
	}
	return result, err
}
