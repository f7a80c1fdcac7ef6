package expr_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/opgraph/expr/scalar"
)

// logBatch has logColumns. Row i has status i; bytes is NULL, over a zero, in every
// third row, and 0 in the next.
func logBatch(t testing.TB, rows int) *batch.Batch {
	b := batch.New(logColumns)
	for i := range rows {
		row := make([]batch.Value, len(logColumns))
		for k, text := range []string{
			fmt.Sprint(i), fmt.Sprint(i % 3 / 2 * i), fmt.Sprintf("%d.%02d", i*37%5000, i%100), fmt.Sprint(float64(i) / 7),
			fmt.Sprintf(`10.0.%d.%d - - "GET /api/v1/items/%d?page=2 HTTP/1.1" 200 512 "Mozilla/5.0 (X11; Linux x86_64)"`, i%7, i%250, i%300),
			fmt.Sprintf("2026-05-%02d 10:%02d:00", 1+i%28, i%60), fmt.Sprintf("2026-05-%02d", 1+i%28), fmt.Sprintf("10.0.%d.%d", i%7, i%250),
			fmt.Sprintf(`{"level":"info","msg":"request done","request_id":"%06x","http":{"status":%d,"path":"/a"}}`, i, 200+i%300), "{a,b}", "t", "f",
		} {
			var err error
			if row[k], err = batch.Parse(logColumns[k].Type, text); err != nil {
				t.Fatal(err)
			}
		}
		row[1].Null = i%3 == 0
		b.AppendRow(row...)
	}
	return b
}

func TestGuardedRowsDoNotFail(t *testing.T) {
	b := logBatch(t, 6)
	for text, want := range map[string]string{
		`bytes <> 0 AND 10 / bytes > 2`:                  `NULL "false" "true" NULL "false" "false"`,
		`bytes = 0 OR 10 / bytes > 2`:                    `NULL "true" "true" NULL "true" "false"`,
		`CASE WHEN bytes = 0 THEN 0 ELSE 10 / bytes END`: `NULL "0" "5" NULL "0" "2"`,
		`coalesce(bytes, 9 / (1 - status % 3))`:          `"9" "0" "2" "9" "0" "5"`,
		`CASE WHEN status > 9 THEN 1 / 0 END`:            `NULL NULL NULL NULL NULL NULL`,
		`10.0::float / nullif(bytes, 0)`:                 `NULL NULL "5" NULL NULL "2"`,
	} {
		if got, err := texts(t, bind(t, text, logColumns), logColumns, b); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s gives %v, %v; want %s", text, got, err, want)
		}
	}
	program := expr.Compile(bind(t, `10 / bytes`, logColumns))
	if _, err := program.Eval(b); err == nil || err.Error() != "division by zero (in 10 / bytes)" {
		t.Errorf("got %v", err)
	}
	if v, err := expr.Compile(bind(t, `1 / 0`, nil)).Eval(&batch.Batch{}); err != nil || v.Len() != 0 {
		t.Errorf("with no rows, got %v", err)
	}
}

func TestLongListsAndChains(t *testing.T) {
	b := logBatch(t, 3000)
	var items, terms []string
	for i := range 10000 {
		items, terms = append(items, fmt.Sprint(7*i)), append(terms, fmt.Sprint("status + 0 = ", 7*i))
	}
	for _, text := range []string{"status IN (" + strings.Join(items, ", ") + ")", strings.Join(terms[:1000], " OR ")} {
		got, err := texts(t, bind(t, text, logColumns), logColumns, b)
		if err != nil {
			t.Fatal(err)
		}
		for i, value := range got {
			if (value == `"true"`) != (i%7 == 0) {
				t.Fatalf("row %d is %s", i, value)
			}
		}
	}
}

func TestSizeLimits(t *testing.T) {
	b := logBatch(t, 100)
	const big = "repeat('x', 1000000 + status)"
	for _, text := range []string{
		"repeat(line, 9000000000000000000)", "lpad(line, 2000000000)", "rpad('', 16000000 + status, 'é')", "format('%999999999999s', line)",
		"replace(" + big + ", 'x', line)", "regexp_replace(" + big + ", '.*', repeat('\\&', 1000))", "array_to_string(string_to_array(" + big + ", NULL), line)",
		"repeat('x', 16000000 + status)", "ARRAY[" + strings.Repeat("repeat(line, 100000), ", 5) + "line]",
	} {
		if _, err := expr.Compile(bind(t, text, logColumns)).Eval(b.Slice(0, 20)); err == nil || !strings.Contains(err.Error(), "limit of") {
			t.Errorf("%s: got %v", text, err)
		}
	}
	long := expr.Const(batch.TextValue(strings.Repeat("x", 1<<20)))
	if _, err := expr.Compile(long).Eval(&batch.Batch{Rows: limits.BatchRows}); err == nil {
		t.Error("a long constant was repeated with no limit")
	}
}

// Every function gets awkward arguments of every type that it takes.
func TestNoFunctionPanics(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	var pool []*expr.Expr
	for _, text := range strings.Split(`0; -1; 3; 9223372036854775807; -9223372036854775808; 0.0; -2.5; 99999999999999999999999999999999999999; 1e-38; `+
		`'NaN'::float; '-inf'::float; 1e308; 0::float; ''::text; 'a'::text; E'\xff%\\'::text; '%1$s('::text; 'year'::text; 'YYYYth TZH'::text; 'FM9.9'::text; `+
		`'::1.2:'::text; timestamp 'infinity'; timestamp '1677-09-22'; timestamp '2262-04-11'; date '0001-01-01'; date '99999-12-31'; interval '0'; `+
		`interval '-178000000 years -2000000000 days -2500000 hours'; interval '1 hour'; inet '::/0'; inet '255.255.255.255'; json '[]'; json '{"":[null]}'; json '"a"'; `+
		`'{}'::text[]; ARRAY['a', NULL]; ARRAY[1]; true; NULL`, "; ") {
		pool = append(pool, bind(t, text, nil))
	}
	pool = append(pool, expr.Const(batch.Value{Type: batch.JSONType, Str: `{"a\`}), expr.Const(batch.Value{Type: batch.ArrayOf(batch.TextType), Str: "\x09"}))
	names := append(expr.FunctionNames(), strings.Fields("+ - * / % ^ & | # ~ ~* << >> <<= && || -> ->> #> #>> @> <@ ? ?| ?& = < []")...)
	for _, name := range names {
		for range 1500 {
			args := make([]*expr.Expr, 1+r.IntN(2)+r.IntN(2)*r.IntN(3))
			types := make([]batch.Type, len(args))
			for i := range args {
				args[i] = oneOf(r, pool)
				types[i] = args[i].Type
			}
			if _, err := scalar.Resolve(name, types); err != nil {
				continue
			}
			func() {
				defer func() {
					if fault := recover(); fault != nil {
						t.Fatalf("%s: %v", expr.Call(name, args...), fault)
					}
				}()
				if bound, err := expr.Bind(expr.Call(name, args...), expr.Scope{}); err == nil && bound.String() == "" {
					t.Errorf("%s prints as nothing", name)
				}
			}()
		}
	}
}

var hotExpressions = []string{
	`status >= 400`, `status >= 400 AND bytes > 1000 AND price < 2400`, `status IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10)`, `status * 2 + bytes`, `time * 2 / 3`,
	`price * (1 - price)`, `price / 3`, `price BETWEEN 10 AND 24.5`, `CASE WHEN status > 1000 THEN price ELSE 0 END`, `line LIKE '%items/7%'`,
	`line ILIKE '%connection refused%'`, `line ~* 'exception|panic'`, `regexp_replace(url_path(split_part(line, ' ', 5)), '/\d+', '/:id', 'g')`, `lower(line)`,
	`log_pattern(line)`, `fields->>'request_id' = '7f3a9c'`, `(fields->'http'->>'status')::int`, `date_trunc('minute', ts)`, `extract(year FROM day)`,
	`ts + interval '1 hour'`, `ip <<= '10.0.1.0/24'`, `ts::text`, `try_cast(line AS int)`,
}

func runner(t testing.TB, text string, b *batch.Batch) func() {
	bound := bind(t, text, logColumns)
	program := expr.Compile(bound)
	var sel []int32
	return func() {
		var err error
		if bound.Type == batch.BoolType {
			sel, err = program.Filter(b, sel)
		} else {
			_, err = program.Eval(b)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestNothingIsAllocatedForEachRow(t *testing.T) {
	b := logBatch(t, limits.BatchRows)
	for _, text := range slices.Concat(hotExpressions, []string{`fields->'http'`, `tags[1] || status`, `line::varchar(5)`}) {
		if allocs := testing.AllocsPerRun(3, runner(t, text, b)); allocs > 4 {
			t.Errorf("%s allocates %v times a batch", text, allocs)
		}
	}
}

func BenchmarkPrograms(b *testing.B) {
	rows := logBatch(b, limits.BatchRows)
	for _, text := range hotExpressions {
		b.Run(text, func(b *testing.B) {
			run := runner(b, text, rows)
			for b.Loop() {
				run()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows.Rows), "ns/row")
		})
	}
}

func TestCaseComputesItsOperandOnce(t *testing.T) {
	bound := bind(t, "CASE floor(random() * 3) WHEN 0 THEN 'a' WHEN 1 THEN 'b' WHEN 2 THEN 'c' END", nil)
	checkStable(t, bound, nil)
	v, err := expr.Compile(bound).Eval(&batch.Batch{Rows: 1000})
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]int{}
	for i := range v.Len() {
		seen[v.Value(i).String()]++
	}
	if len(seen) != 3 || seen["a"]+seen["b"]+seen["c"] != 1000 {
		t.Errorf("the arms were taken %v", seen)
	}
}
