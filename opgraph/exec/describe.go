package exec

import (
	"github.com/pierql/pier/access"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
)

func runDescribe(o *operator, emit Emit) error {
	source, req, err := o.request(o.op.Spec.(*opgraph.Describe).TableRef)
	if err != nil {
		return err
	}
	description, stats := access.Description{Columns: source.Info().Columns}, access.Stats{}
	if describer, ok := source.(access.Describer); ok {
		c := o.newCrew()
		req.Workers = c
		_ = c.do(func() (err error) { // end reports it
			description, stats, err = describer.Describe(c.ctx, req)
			return err
		})
		err = c.end()
	}
	o.outcome.Scans = append(o.outcome.Scans, ScanStats{Op: o.op, Stats: stats})
	if err != nil {
		return err
	}
	out := batch.New(opgraph.DescribeSchema)
	for i, column := range description.Columns {
		var distinct int64
		if i < len(description.Distinct) {
			distinct = description.Distinct[i]
		}
		out.AppendRow(batch.IntValue(int64(i+1)), batch.TextValue(column.Name), batch.TextValue(column.Type.String()),
			estimate(description.Rows), estimate(description.Bytes), estimate(distinct))
	}
	return o.narrow(opgraph.DescribeSchema, emit)(0, out)
}

// estimate is NULL for zero, which stands for unknown.
func estimate(n int64) batch.Value {
	return batch.Value{Type: batch.IntType, Int: n, Null: n == 0}
}
