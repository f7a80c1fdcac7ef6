package exec

import (
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
)

func runRead(o *operator, emit Emit) error {
	// The table's workers are not the executor's, so a panic must not unwind them.
	return o.Tables.Read(o.ctx, o.op.Spec.(*opgraph.Read), o.op.Schema, func(worker int, b *batch.Batch) error {
		return guard(func() error { return emit(worker, b) })
	})
}
