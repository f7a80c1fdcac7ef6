// Package batchtest makes seeded random rows for tests, and reads them back as
// text.
package batchtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

// Types has a type for each way in which values are held or compared.
var Types = []batch.Type{
	batch.BoolType, batch.IntType, batch.FloatType, batch.DecimalType, batch.TextType, batch.TimestampType,
	batch.IntervalType, batch.InetType, batch.JSONType, batch.ArrayOf(batch.IntType),
}

// Rand is a generator that a seed replays.
func Rand(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// Pick is one of the choices.
func Pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// Vector has rows drawn from about so many values. They include extremes, equal
// values of different forms and, in some vectors, NULLs that hide other values.
func Vector(r *rand.Rand, t batch.Type, rows, values int) *batch.Vector {
	v := batch.NewVector(t, rows)
	nulls, extremes := r.IntN(2) == 0, r.IntN(2) == 0
	for i := range rows {
		v.Set(i, value(r, t, int64(r.IntN(values)-values/3), extremes && r.IntN(10) == 0))
		if nulls && r.IntN(7) == 0 {
			v.SetNull(i)
		}
	}
	return v
}

// Batch has a Vector of each type.
func Batch(r *rand.Rand, types []batch.Type, rows, values int) *batch.Batch {
	b := &batch.Batch{Rows: rows}
	for _, t := range types {
		b.Cols = append(b.Cols, Vector(r, t, rows, values))
	}
	return b
}

func value(r *rand.Rand, t batch.Type, n int64, extreme bool) batch.Value {
	x := batch.Value{Type: t}
	switch t.Kind {
	case batch.Bool:
		x.Int = n & 1
	case batch.Float:
		if x.Float = float64(n) / 10; extreme {
			x.Float = Pick(r, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 1e-300)
		}
	case batch.Decimal:
		if x.Dec = Pick(r, batch.DecFromInt(n, 1), batch.DecFromInt(100*n, 3)); extreme {
			x.Dec = Pick(r, batch.DecFromInt(n, 20), batch.DecFromInt(n*1e12+5, 37), batch.DecFromInt(n<<40, 0), batch.Dec{Lo: uint64(n), Hi: n % 5, Scale: 9})
		}
	case batch.Text:
		if x.Str = strconv.FormatInt(n, 36) + strings.Repeat("x", int(n&3)*5); extreme {
			x.Str = Pick(r, "", "\x00", "a\x00", "a", "1234567", "1234567\x00", "\xff\xff\xff\xff\xff\xff\xff\xff", strings.Repeat("/long", 40)+x.Str)
		}
	case batch.JSON:
		// Several spellings are of equal values.
		x.Str = fmt.Sprintf(Pick(r, `{"number": %d}`, `{"a": [], "n": %d}`, `{"n":%d.0,"a":[ ]}`, `%d`, `%de0`, `"a%d"`, `"\u0061%d"`, `[%d]`), n)
	case batch.Interval:
		x.Span = Pick(r, batch.Span{Days: int32(n)}, batch.Span{Days: int32(n) - 31, Months: 1, Nanos: batch.NanosPerDay}, batch.Span{Nanos: n * 1000})
	case batch.Inet:
		if x.Addr = batch.Addr4(uint32(n * 99991)); extreme {
			x.Addr = Pick(r, x.Addr.Masked(8), batch.Addr{Hi: x.Addr.Hi, Bits: 12}, batch.Addr{Hi: x.Addr.Hi, Lo: uint64(n), Bits: 128, V6: true})
		}
	case batch.Array:
		x.Str = string(batch.AppendArray(nil, &batch.Vector{Type: t.Element(), Ints: []int64{n / 3, n}[:max(n%3, 0)]}))
	default:
		if x.Int = n; extreme {
			x.Int = Pick(r, math.MinInt64, math.MaxInt64, n<<32)
		}
	}
	return x
}

// Rows prints each row, with a bar between its values.
func Rows(b *batch.Batch) []string {
	rows := make([]string, b.Rows)
	var line []byte
	for i := range rows {
		line = line[:0]
		for c, v := range b.Cols {
			if c > 0 {
				line = append(line, '|')
			}
			if v.IsNull(i) {
				line = append(line, "NULL"...)
			} else {
				line = v.AppendText(line, i)
			}
		}
		rows[i] = string(line)
	}
	return rows
}

// CompareRows orders row i of a against row j of b, a column at a time.
func CompareRows(a *batch.Batch, i int, b *batch.Batch, j int) int {
	for c, v := range a.Cols {
		if order := batch.Compare(v, i, b.Cols[c], j); order != 0 {
			return order
		}
	}
	return 0
}

// Numbers lists the integers below n.
func Numbers(n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}
