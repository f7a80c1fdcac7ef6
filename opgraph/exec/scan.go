package exec

import (
	"fmt"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// filteredScan is a Scan and the condition of the Select that follows it.
type filteredScan struct {
	scan   *opgraph.Op
	filter *expr.Expr
}

func (s filteredScan) Keyword() string { return s.scan.Spec.Keyword() }

func runScan(o *operator, scan *opgraph.Op, filter *expr.Expr, emit Emit) error {
	source, req, err := o.request(scan.Spec.(*opgraph.Scan).TableRef)
	if err != nil {
		return err
	}
	c := o.newCrew()
	req.Workers, req.Columns, req.Filter = c, scan.Schema, filter
	req.Emit = func(worker int, b *batch.Batch) error {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		return c.do(func() error { return emit(worker, b) })
	}
	_ = c.do(func() error { // end reports it
		stats, err := source.Scan(c.ctx, req)
		o.outcome.Scans = append(o.outcome.Scans, ScanStats{Op: scan, Stats: stats})
		return err
	})
	return c.end()
}

// request finds a table's source, and fills in what any request of it needs.
func (o *operator) request(ref opgraph.TableRef) (access.Source, *access.Request, error) {
	source := o.Sources[ref.Table]
	if source == nil {
		return nil, nil, fmt.Errorf("this host has no table %s", expr.QuoteName(ref.Table))
	}
	req := &access.Request{Host: o.Host, Now: o.Now, BatchRows: o.BatchRows, Options: map[string]batch.Value{}}
	for _, arg := range ref.Args {
		value, err := o.constant(arg)
		if err != nil {
			return nil, nil, err
		}
		req.Args = append(req.Args, value)
	}
	for _, option := range ref.Options {
		value, err := o.constant(option.Expr)
		if err != nil {
			return nil, nil, err
		}
		req.Options[option.Name] = value
	}
	return source, req, nil
}
