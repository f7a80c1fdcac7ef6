package live

import "sync"

// queue is unbounded, with many producers and one consumer.
type queue[T any] struct {
	mu      sync.Mutex
	changed sync.Cond
	items   []T
	closed  bool
}

func newQueue[T any]() *queue[T] {
	q := &queue[T]{}
	q.changed.L = &q.mu
	return q
}

// push reports whether the queue took the item, as it does until it is closed.
func (q *queue[T]) push(item T) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	q.items = append(q.items, item)
	q.changed.Signal()
	return true
}

func (q *queue[T]) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Signal()
}

// drain lends consume all that is waiting, again and again, until the queue is
// closed and empty.
func (q *queue[T]) drain(consume func([]T)) {
	var taken []T
	for {
		q.mu.Lock()
		for len(q.items) == 0 && !q.closed {
			q.changed.Wait()
		}
		taken, q.items = q.items, taken[:0]
		q.mu.Unlock()
		if len(taken) == 0 {
			return
		}
		consume(taken)
		clear(taken)
	}
}
