package exec

import (
	"fmt"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// compile makes a program that gives up when the operator is cancelled.
func (o *operator) compile(e *expr.Expr) *expr.Program { return expr.Compile(e).Until(o.ctx.Err) }

// valueMeter counts what one worker's programs make for a batch. They keep that
// room for the next, and it cannot spill, so the query has a limit on all of it.
type valueMeter struct {
	store *store
	most  int
}

// note says that so many bytes have been made for the current batch.
func (m *valueMeter) note(bytes int) error {
	if bytes <= m.most {
		return nil
	}
	more, env := int64(bytes-m.most), m.store.env
	m.most = bytes
	m.store.values.Add(more)
	if limit := int64(max(limits.BatchValueBytes, env.Runtime.Cores()*limits.CoreValueBytes)); env.Budget.values.Add(more) > limit {
		return fmt.Errorf("the values that the query computes for one batch of rows would pass the limit of %d MB; set batch_rows lower", limit>>20)
	}
	return nil
}

// release ends the meter's count before its operator ends.
func (m *valueMeter) release() {
	m.store.values.Add(-int64(m.most))
	m.store.env.Budget.values.Add(-int64(m.most))
	m.most = 0
}

// repeatsValues reports whether an operator's rows may share one long value. That
// costs it nothing, but an operator that keeps the rows copies each.
func repeatsValues(spec opgraph.Spec) bool {
	switch spec.(type) {
	case *opgraph.Join, *opgraph.Fetch, *opgraph.Unnest, *opgraph.Window:
		return true
	default:
		return false
	}
}

// inPieces returns an Emit that passes on a batch of long values in parts.
func inPieces(emit Emit) Emit {
	var divide Emit
	divide = func(worker int, b *batch.Batch) error {
		if b.Rows < 2 || b.Size() <= limits.RepeatedBatchBytes {
			return emit(worker, b)
		}
		if err := divide(worker, b.Slice(0, b.Rows/2)); err != nil {
			return err
		}
		return divide(worker, b.Slice(b.Rows/2, b.Rows))
	}
	return divide
}
