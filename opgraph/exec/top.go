package exec

import (
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/exec/order"
)

// runTop breaks ties by the remaining columns, so that the rows it picks do not
// depend on which worker or peer saw them first.
func runTop(o *operator, emit Emit) error {
	spec := o.op.Spec.(*opgraph.Top)
	columns, keys := sortColumns(o.inputSchema(0), o.op.Schema, spec.Keys)
	isKey := make([]bool, len(columns))
	for _, key := range keys {
		isKey[key.Column] = true
	}
	for i := range columns {
		if !isKey[i] {
			keys = append(keys, order.Key{Column: i})
		}
	}
	s := o.newSorter(schemaOf(columns), keys)
	s.limit = int(spec.N)
	return limited(0, spec.N, emit, func(emit Emit) error { return o.sortInput(s, columns, emit) })
}
