package exec

import (
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

func runValues(o *operator, emit Emit) error {
	spec := o.op.Spec.(*opgraph.Values)
	kept := positions(spec.Columns, o.op.Schema)
	out := batch.New(o.op.Schema)
	out.Resize(len(spec.Rows))
	meter := valueMeter{store: o.store}
	for i, row := range spec.Rows {
		for c, at := range kept {
			value, err := o.constant(row[at])
			if err != nil {
				return err
			}
			if row[at].Op != expr.OpConst {
				if err := meter.note(meter.most + len(value.Str)); err != nil {
					return err
				}
			}
			out.Cols[c].Set(i, value)
		}
	}
	return emit(0, out)
}

// constant evaluates an expression that reads no column.
func (o *operator) constant(e *expr.Expr) (batch.Value, error) {
	if e.Op == expr.OpConst {
		return e.Value, nil
	}
	v, err := o.compile(e).Eval(&batch.Batch{Rows: 1})
	if err != nil {
		return batch.Value{}, err
	}
	return v.Value(0), nil
}
