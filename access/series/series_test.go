package series

import (
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/accesstest"
	"github.com/pierql/pier/access/table/tabletest"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

func request(args ...batch.Value) *access.Request {
	return &access.Request{Host: &access.Host{Name: "test"}, Workers: accesstest.Workers(3), BatchRows: 2, Args: args}
}

func ints(ns ...int64) (args []batch.Value) {
	for _, n := range ns {
		args = append(args, batch.IntValue(n))
	}
	return args
}

func times(start, stop, step string) []batch.Value {
	first, _ := batch.Parse(batch.DateType, start)
	return []batch.Value{first, batch.TextValue(stop), batch.TextValue(step)}
}

func TestSeries(t *testing.T) {
	for _, c := range []struct {
		args []batch.Value
		want string
	}{
		{ints(1, 5), "1 2 3 4 5"},
		{ints(5, 1), ""},
		{ints(3, 3, -1), "3"},
		{ints(5, -2, -3), "5 2 -1"},
		{ints(math.MinInt64, math.MaxInt64, math.MaxInt64), "-9223372036854775808 -1 9223372036854775806"},
		{append(ints(1), batch.NullValue(batch.NullType)), ""},
		{times("2024-01-01", "2024-01-02", "15 hours"), "2024-01-01T00:00:00Z 2024-01-01T15:00:00Z"},
		{times("2024-01-02", "2024-01-01", "-1 day"), "2024-01-02T00:00:00Z 2024-01-01T00:00:00Z"},
		{times("2024-01-31", "2024-03-30", "1 month"), "2024-01-31T00:00:00Z 2024-02-29T00:00:00Z 2024-03-29T00:00:00Z"},
	} {
		got := tabletest.Read(t, Source, request(c.args...))
		if strings.Join(got.Lines, " ") != c.want || got.Rows != int64(len(got.Lines)) || got.Distinct[0] != got.Rows {
			t.Errorf("%v: %d rows described, and %q, want %s", c.args, got.Rows, got.Lines, c.want)
		}
	}
}

func TestBadArguments(t *testing.T) {
	for want, args := range map[string][]batch.Value{
		"takes integers": {batch.FloatValue(1.5), batch.IntValue(2)},
		"cannot be zero": ints(1, 2, 0),
		"is too long":    ints(math.MinInt64, math.MaxInt64),
	} {
		if _, err := Source.Scan(t.Context(), request(args...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: %v", args, err)
		}
	}
}

func TestLongSeriesIsShared(t *testing.T) {
	const n = 2 * limits.SeriesInOrder
	var sum atomic.Int64
	req := request(ints(1, n)...)
	req.BatchRows, req.Columns = 1000, batch.Schema{{Name: name, Type: batch.IntType}, {Name: "host", Type: batch.TextType}, {Name: "_file", Type: batch.TextType}}
	req.Emit = func(_ int, b *batch.Batch) error {
		for _, x := range b.Cols[0].Ints {
			sum.Add(x)
		}
		if b.Cols[1].Strs[0] != "test" || !b.Cols[2].IsNull(0) {
			return errors.New("host or _file is wrong")
		}
		return nil
	}
	if _, err := Source.Scan(t.Context(), req); err != nil || sum.Load() != n*(n+1)/2 {
		t.Error(sum.Load(), err)
	}
	enough := errors.New("enough")
	req.Args, req.Emit = ints(1, 1<<60), func(int, *batch.Batch) error { return enough }
	if _, err := Source.Scan(t.Context(), req); !errors.Is(err, enough) {
		t.Error(err)
	}
}
