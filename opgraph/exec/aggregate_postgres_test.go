package exec_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
)

func aggregateCalls() []string {
	calls := []string{
		"count(*)", "count(*) filter (where b)", "bool_and(b)", "bool_or(b)", "every(i > -400)", "bit_and(i)", "bit_or(i)", "bit_xor(i)",
		"sum(span)", "avg(span)", "sum(distinct i)", "avg(distinct i)", "corr(f, i)", "covar_pop(f, d)", "covar_samp(i, f)",
		"stddev(i * 1000000000)", "variance(d * 12345678.9)", "sum(d / 7)",
		"string_agg(s, ', ' order by i desc, s)", "string_agg(distinct s, '')", "string_agg(s, s order by s desc)",
		"array_agg(i order by i nulls first)", "array_agg(distinct s)", "jsonb_agg(s order by s)", "jsonb_agg(distinct i)",
		"percentile_cont(0.3) within group (order by f desc)", "percentile_cont(0.5) within group (order by span)",
		"percentile_cont(array[0, 0.25, 1]) within group (order by i)", "percentile_disc(array[0.5, null]) within group (order by s)",
	}
	for _, column := range []string{"i", "f", "d"} {
		for name := range strings.FieldsSeq("sum avg stddev stddev_pop variance var_pop") {
			calls = append(calls, name+"("+column+")")
		}
	}
	for _, column := range []string{"i", "f", "d", "s", "span"} {
		for _, form := range []string{
			"count(%s)", "count(distinct %s)", "min(%s)", "max(%s)", "mode() within group (order by %s)",
			"mode() within group (order by %s desc)", "percentile_disc(0.9) within group (order by %s)",
		} {
			calls = append(calls, fmt.Sprintf(form, column))
		}
	}
	return calls
}

func TestAggregatesMatchPostgres(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	table := rigTable{schema: batch.Schema{
		{Name: "k", Type: batch.IntType}, {Name: "i", Type: batch.IntType}, {Name: "f", Type: batch.FloatType}, {Name: "d", Type: batch.DecimalType},
		{Name: "s", Type: batch.TextType}, {Name: "b", Type: batch.BoolType}, {Name: "span", Type: batch.IntervalType},
	}}
	table.rows = batch.New(table.schema)
	r := batchtest.Rand(1)
	var tuples []string
	for n := range 600 {
		// Groups of every size from one row up.
		texts := []string{
			fmt.Sprint(min(r.IntN(60), r.IntN(60))), fmt.Sprint(r.IntN(1000) - 500), fmt.Sprint(r.NormFloat64() * 100),
			fmt.Sprintf("%d.%0*d", r.IntN(9000)-99, 1+n%2*2, 1+r.IntN(9)), fmt.Sprint("word", r.IntN(12)), fmt.Sprint(r.IntN(9) > 0),
			fmt.Sprintf("%d days %d minutes", r.IntN(5), r.IntN(1000)),
		}
		row := make([]batch.Value, len(texts))
		for c, text := range texts {
			if row[c], err = batch.Parse(table.schema[c].Type, text); err != nil {
				t.Fatal(err)
			}
			if texts[c] = "'" + text + "'"; c > 0 && r.IntN(6) == 0 {
				row[c].Null, texts[c] = true, "null"
			}
		}
		table.rows.AppendRow(row...)
		tuples = append(tuples, "("+strings.Join(texts, ",")+")")
	}
	_, err = conn.Exec(t.Context(), `create temporary table t (k bigint, i bigint, f float8, d numeric, s text collate "C", b boolean, span interval);
		insert into t values `+strings.Join(tuples, ","))
	if err != nil {
		t.Fatal(err)
	}
	for _, call := range aggregateCalls() {
		rows, _ := conn.Query(t.Context(), "select coalesce(("+call+")::text, 'NULL'), pg_typeof("+call+")::text from t group by k order by k")
		want, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct{ Value, Type string }])
		if err != nil {
			t.Fatalf("%s: %v", call, err)
		}
		got, _, err := rigs[2].run(t, table, groupPlans("by k: "+call+" as v", " | sort k | project v::text")[1])
		if err != nil || len(got) != len(want) {
			t.Fatalf("%s: %d rows, %v", call, len(got), err)
		}
		for i, w := range want {
			if got[i] != w.Value && !aggregatesAgree(w.Type, got[i], w.Value) {
				t.Errorf("%s of group %d = %s, want %s", call, i, got[i], w.Value)
				break
			}
		}
	}
}

// aggregatesAgree allows for PostgreSQL's rounding: of floats at every row, and
// of intervals to microseconds.
func aggregatesAgree(typ, got, want string) bool {
	switch typ {
	case "double precision":
		x, err1 := strconv.ParseFloat(got, 64)
		y, err2 := strconv.ParseFloat(want, 64)
		return err1 == nil && err2 == nil && math.Abs(x-y) <= 1e-11*math.Abs(y)
	case "interval":
		x, ok1 := batch.ParseSpan(got)
		y, ok2 := batch.ParseSpan(want)
		return ok1 && ok2 && x.Days == y.Days && max(x.Nanos-y.Nanos, y.Nanos-x.Nanos) <= 2000
	default:
		return false
	}
}
