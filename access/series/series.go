// Package series is the table generate_series, as PostgreSQL has it for integers
// and timestamps.
package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// Source is the table generate_series.
var Source access.Source = source{}

const name = "generate_series"

type source struct{}

func (source) Info() access.Info { return access.Info{Name: name, ProxyOnly: true} }

// sequence is count values from first, step apart, unless they are listed.
type sequence struct {
	typ         batch.Type
	first, step int64
	count       int64
	listed      []int64
}

var errUsage = errors.New(name + " takes integers (start, stop[, step]), or two timestamps and an interval")

func sequenceOf(args []batch.Value) (sequence, error) {
	if len(args) == 2 {
		args = append(args[:2:2], batch.IntValue(1))
	}
	if len(args) != 3 {
		return sequence{}, errUsage
	}
	if start, stop, step := as(batch.IntType, args[0]), as(batch.IntType, args[1]), as(batch.IntType, args[2]); start != nil && stop != nil && step != nil {
		if start.Null || stop.Null || step.Null {
			return sequence{typ: batch.IntType}, nil
		}
		return evenly(batch.IntType, start.Int, stop.Int, step.Int)
	}
	start, stop, step := as(batch.TimestampType, args[0]), as(batch.TimestampType, args[1]), as(batch.IntervalType, args[2])
	switch {
	case start == nil || stop == nil || step == nil:
		return sequence{}, errUsage
	case start.Null || stop.Null || step.Null:
		return sequence{typ: batch.TimestampType}, nil
	case step.Span.Months != 0:
		return byCalendar(start.Int, stop.Int, step.Span)
	}
	days, nanos := step.Span.Length()
	const mostDays = math.MaxInt64/batch.NanosPerDay - 1
	if days > mostDays || days < -mostDays {
		return sequence{}, fmt.Errorf("%s: the step %s is too long", name, step)
	}
	return evenly(batch.TimestampType, start.Int, stop.Int, days*batch.NanosPerDay+nanos)
}

// as converts an argument as a call would, or gives nil.
func as(t batch.Type, arg batch.Value) *batch.Value {
	switch {
	case arg.Type == t, arg.Null && (arg.Type == batch.NullType || arg.Type == batch.TextType):
		return &arg
	case arg.Type == batch.TextType, arg.Type == batch.DateType && t == batch.TimestampType:
		if x, ok := batch.TryParse(t, arg.String()); ok || arg.Null {
			x.Null = arg.Null
			return &x
		}
	}
	return nil
}

var errZeroStep = errors.New(name + ": the step cannot be zero")

func evenly(t batch.Type, start, stop, step int64) (sequence, error) {
	s := sequence{typ: t, first: start, step: step}
	distance, stride := uint64(stop-start), uint64(step)
	if step < 0 {
		distance, stride = -distance, -stride
	}
	switch {
	case step == 0:
		return s, errZeroStep
	case cmp.Compare(start, stop) == cmp.Compare(step, 0):
		return s, nil
	case distance/stride >= math.MaxInt64/2:
		return s, fmt.Errorf("%s: the series from %d to %d is too long", name, start, stop)
	}
	s.count = int64(distance/stride) + 1
	return s, nil
}

// byCalendar adds the step to each value in turn, so a day of the month that was
// once cut short stays so.
func byCalendar(start, stop int64, step batch.Span) (sequence, error) {
	s := sequence{typ: batch.TimestampType}
	way := step.Compare(batch.Span{})
	if way == 0 {
		return s, errZeroStep
	}
	for at, fits := start, true; fits && cmp.Compare(at, stop) != way; {
		if s.listed = append(s.listed, at); len(s.listed) > limits.SeriesByMonths {
			return s, fmt.Errorf("%s: a step of months may give at most %d rows", name, limits.SeriesByMonths)
		}
		at, fits = add(at, step)
	}
	s.count = int64(len(s.listed))
	return s, nil
}

// add is SQL's own +, which binding works out for constants.
func add(ts int64, step batch.Span) (int64, bool) {
	sum, err := expr.Bind(expr.Call("+",
		expr.Const(batch.Value{Type: batch.TimestampType, Int: ts}), expr.Const(batch.Value{Type: batch.IntervalType, Span: step}),
	), expr.Scope{})
	if err != nil {
		return 0, false
	}
	return sum.Value.Int, sum.Op == expr.OpConst
}

func (source) Describe(_ context.Context, req *access.Request) (access.Description, access.Stats, error) {
	s, err := sequenceOf(req.Args)
	if err != nil {
		return access.Description{}, access.Stats{}, err
	}
	const valueBytes = 8
	return access.Description{
		Columns: batch.Schema{{Name: name, Type: s.typ}},
		Rows:    s.count, Bytes: min(s.count, math.MaxInt64/valueBytes) * valueBytes, Distinct: []int64{s.count},
	}, access.Stats{}, nil
}

func (source) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	s, err := sequenceOf(req.Args)
	if err != nil {
		return access.Stats{}, err
	}
	if i := req.Columns.Index(name); i >= 0 && req.Columns[i].Type != s.typ {
		return access.Stats{}, fmt.Errorf("this %s gives %s, not %s", name, s.typ, req.Columns[i].Type)
	}
	var claimed atomic.Int64
	if s.count <= limits.SeriesInOrder {
		return access.Stats{}, s.emit(ctx, req, 0, &claimed)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	req.Workers.Parallel(req.Workers.Cores(), func(worker int) {
		if err := s.emit(ctx, req, worker, &claimed); err != nil {
			stop(err)
		}
	})
	return access.Stats{}, context.Cause(ctx)
}

// emit claims a batch at a time until none is left.
func (s *sequence) emit(ctx context.Context, req *access.Request, worker int, claimed *atomic.Int64) error {
	b, size := batch.New(req.Columns), int64(req.BatchRows)
	for ctx.Err() == nil {
		from := claimed.Add(size) - size
		if from >= s.count {
			return nil
		}
		b.Reset(int(min(size, s.count-from)))
		for i, v := range b.Cols {
			switch column := req.Columns[i].Name; {
			case column == access.HostColumn:
				v.Fill(batch.TextValue(req.Host.Name), b.Rows)
			case column != name:
				v.Fill(batch.NullValue(v.Type), b.Rows)
			case s.listed != nil:
				copy(v.Ints, s.listed[from:])
			default:
				for row := range v.Ints {
					v.Ints[row] = s.first + (from+int64(row))*s.step
				}
			}
		}
		if err := req.Emit(worker, b); err != nil {
			return err
		}
	}
	return ctx.Err()
}
