package exec

import (
	"context"
	"math"
	"sync/atomic"
)

func runReceive(o *operator, emit Emit) error {
	o.run.byOp[o.op].opened = true
	return o.readAll(o.Exchange.Open(o.op), emit)
}

// readAll emits a Reader's rows and closes it. One worker reads until the rows
// prove to be many.
func (o *operator) readAll(r Reader, emit Emit) error {
	var closed atomic.Bool
	closeOnce := func() {
		if !closed.Swap(true) {
			r.Close()
		}
	}
	defer closeOnce()
	read := func(ctx context.Context, worker, rows int) (more bool, err error) {
		for rows > 0 {
			if err := ctx.Err(); err != nil {
				return false, err
			}
			b, err := r.Next(ctx, worker)
			if b == nil || err != nil {
				return false, err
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
			closeOnce() // which wakes the workers that wait for rows
		}
	})
	return c.end()
}
