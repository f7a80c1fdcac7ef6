package exec

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"
)

func runReceive(o *operator, emit Emit) error {
	o.run.byOp[o.op].opened = true
	return o.readAll(&given{Reader: o.Exchange.Open(o.op)}, emit)
}

// given is a Reader that is closed only once. It is also the Spec of the
// operator that reads Combine's rows.
type given struct {
	Reader
	closed atomic.Bool
}

func (*given) Keyword() string { return "receive" }

func (g *given) Close() {
	if !g.closed.Swap(true) {
		g.Reader.Close()
	}
}

// readAll emits a Reader's rows and closes it. One worker reads until the rows
// prove to be many.
func (o *operator) readAll(r *given, emit Emit) error {
	defer r.Close()
	defer o.run.watch(o.ctx, r)()
	read := func(ctx context.Context, worker, rows int) (more bool, err error) {
		for rows > 0 {
			if err := ctx.Err(); err != nil {
				return false, err
			}
			b, err := r.Next(ctx, worker)
			if b == nil || err != nil {
				return false, cmp.Or(err, ctx.Err())
			}
			rows -= b.Rows
			if err := emit(worker, b); err != nil {
				return false, err
			}
		}
		return true, nil
	}
	if more, err := read(o.ctx, 0, parallelRows); !more {
		return err
	}
	c := o.newCrew()
	c.Parallel(o.cores, func(worker int) {
		err := c.do(func() error {
			_, err := read(c.ctx, worker, math.MaxInt)
			return err
		})
		if err != nil {
			r.Close() // which wakes the workers that wait for rows
		}
	})
	return c.end()
}
