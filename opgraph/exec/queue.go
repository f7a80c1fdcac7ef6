package exec

import (
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
)

func runQueue(o *operator, emit Emit) error {
	rows := o.newSpool(o.op.Schema)
	if err := o.input(0, o.spoolTo(rows)); err != nil {
		return err
	}
	return o.emitSpooled(rows, emit)
}

// spoolTo returns an Emit that adds the operator's columns of its input to s.
func (o *operator) spoolTo(s *spool) Emit {
	return o.narrow(o.inputSchema(0), func(_ int, b *batch.Batch) error { return s.add(b) })
}

// emitSpooled emits the operator's spooled input, in order if it had one.
func (o *operator) emitSpooled(s *spool, emit Emit) error {
	if ordered(o.op) {
		return s.each(o.ctx, func(b *batch.Batch) error { return emit(0, b) })
	}
	return o.replay(s, emit)
}

func ordered(op *opgraph.Op) bool {
	switch spec := op.Spec.(type) {
	case *opgraph.Sort, *opgraph.Top:
		return true
	case *spooledRows:
		return spec.ordered
	case *opgraph.Select, *opgraph.Project, *opgraph.Limit, *opgraph.Unnest, *opgraph.Tee, *opgraph.Queue:
		return ordered(op.Inputs[0])
	default:
		return false
	}
}
