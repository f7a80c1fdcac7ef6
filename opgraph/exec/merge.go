package exec

import (
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
)

func runMerge(o *operator, emit Emit) error {
	spec := o.op.Spec.(*opgraph.Merge)
	return o.groupingOf(spec.Of, spec.Partial, emit).mergeInput()
}

// mergeInput groups the operator's input, which is keys and then states.
func (g *grouping) mergeInput() error {
	err := g.input(0, func(worker int, b *batch.Batch) error { return g.tables.get(worker).merge(worker, b) })
	if err != nil {
		return err
	}
	return g.finish()
}
