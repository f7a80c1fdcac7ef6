package exec

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/pierql/pier/opgraph"
)

// tee is what a Tee's consumers share. The first fills the spool and the others
// wait for that; then each reads it at its own pace.
type tee struct {
	rows *spool
	// ctx is that of the filling. It is cancelled when no sink wants the rows.
	ctx    context.Context
	cancel context.CancelFunc
	wanted atomic.Int64

	mu              sync.Mutex
	started, filled bool
	err             error    // of the filling
	waiting         []func() // to be called on the loop once it is filled
	users           int      // consumers at work
	closed          bool
}

func newTee(env *Env, op *opgraph.Op) *tee {
	ctx, cancel := context.WithCancel(context.Background())
	return &tee{rows: newStore(env).newSpool(op.Schema), ctx: ctx, cancel: cancel}
}

func runTee(o *operator, emit Emit) error {
	return o.withTee(func(rows *spool) error { return o.emitSpooled(rows, emit) })
}

// withTee lends use the operator's shared rows, once they are all there.
func (o *operator) withTee(use func(*spool) error) error {
	t := o.run.byOp[o.op].tee
	var fill, filled, closed bool
	t.update(func() {
		t.users++
		fill, filled, closed = !t.started, t.filled, t.closed
		t.started = t.started || !closed
	})
	defer t.update(func() { t.users-- })
	switch {
	case closed:
		return errClosed
	case fill:
		t.fill(o)
	case !filled && !o.Runtime.Await(t.whenFilled):
		return errClosed
	}
	if err := o.ctx.Err(); err != nil {
		return err
	}
	if t.err != nil {
		return t.err
	}
	return use(t.rows)
}

func (t *tee) fill(o *operator) {
	own := o.ctx
	o.ctx = t.ctx
	err := guard(func() error {
		if betweenOwners(o.op) {
			return runRecurse(o, o.spoolTo(t.rows))
		}
		return o.input(0, o.spoolTo(t.rows))
	})
	o.ctx = own
	o.spilledApart += t.rows.store.spilled.Load()
	var waiting []func()
	t.update(func() { t.filled, t.err, waiting = true, err, t.waiting })
	for _, resume := range waiting {
		o.Runtime.Post(resume)
	}
}

func (t *tee) whenFilled(resume func()) {
	var filled bool
	t.update(func() {
		if filled = t.filled; !filled {
			t.waiting = append(t.waiting, resume)
		}
	})
	if filled {
		resume()
	}
}

// leave says that one sink wants no more rows.
func (t *tee) leave() {
	if t.wanted.Add(-1) == 0 {
		t.cancel()
	}
}

// close frees the rows as soon as no consumer is at work.
func (t *tee) close() {
	t.cancel()
	t.update(func() { t.closed = true })
}

func (t *tee) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	if t.closed && t.users == 0 {
		t.rows.free()
		t.rows.store.close()
	}
}
