package exec

import (
	"errors"
	"math"
	"sync/atomic"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
)

func runLimit(o *operator, emit Emit) error {
	spec := o.op.Spec.(*opgraph.Limit)
	return limited(spec.Offset, spec.N, o.narrow(o.inputSchema(0), emit), func(emit Emit) error { return o.input(0, emit) })
}

// limited passes on n of the rows that produce gives, after the first offset,
// and then stops it. A negative n is all the rest.
func limited(offset, n int64, emit Emit, produce func(Emit) error) error {
	if n == 0 {
		return nil
	}
	end := int64(math.MaxInt64)
	if n > 0 && n < end-offset {
		end = offset + n
	}
	// Each limit has its own error, so that it cannot swallow that of another.
	errEnough := errors.New("the limit has been reached")
	var seen atomic.Int64
	// One worker may reach the limit just before another fails downstream.
	var failure atomic.Pointer[error]
	err := produce(func(worker int, b *batch.Batch) error {
		rows := int64(b.Rows)
		first := seen.Add(rows) - rows
		if lo, hi := max(offset-first, 0), min(end-first, rows); lo < hi {
			if hi-lo < rows {
				b = b.Slice(int(lo), int(hi))
			}
			if err := guard(func() error { return emit(worker, b) }); err != nil {
				failure.CompareAndSwap(nil, &err)
				return err
			}
		}
		if first+rows >= end {
			return errEnough
		}
		return nil
	})
	switch {
	case failure.Load() != nil:
		return *failure.Load()
	case errors.Is(err, errEnough):
		return nil
	default:
		return err
	}
}
