package ufl_test

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/ufl"
)

const example = `-- Errors by status, across the fleet.
timeout 30s;

opgraph count on all {
  scan access_log
  | select status >= 400
  | partial group by status: count(*) as n, sum(bytes) as bytes
  | tree totals;
}

opgraph report on proxy {
  receive totals | merge | sort n desc, status | limit 10 | result;
}
`

var catalog = opgraph.Catalog{
	Tables: []opgraph.Table{
		{Name: "access_log", Columns: batch.Schema{
			{Name: "ts", Type: batch.TimestampType}, {Name: "client_ip", Type: batch.InetType}, {Name: "path", Type: batch.TextType},
			{Name: "status", Type: batch.IntType}, {Name: "bytes", Type: batch.IntType}, {Name: "host", Type: batch.TextType},
		}},
		{Name: "csv", Options: []string{"header"}},
	},
	Inputs: map[string]batch.Schema{"blocked": {{Name: "cidr", Type: batch.TextType}, {Name: "tag", Type: batch.TextType}}},
}

func parse(t testing.TB, text string) *opgraph.Plan {
	t.Helper()
	plan, err := ufl.Parse(text)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return plan
}

func check(t testing.TB, plan *opgraph.Plan) *opgraph.Checked {
	t.Helper()
	checked, err := opgraph.Check(plan, catalog, time.Unix(1e9, 0))
	if err != nil {
		t.Fatalf("%v in\n%s", err, ufl.Print(plan))
	}
	return checked
}

func TestExample(t *testing.T) {
	const want = `timeout 30s;

opgraph count on all {
  scan access_log  -- status bytes
  | select status >= 400
  | partial group by status: count(*) as n, sum(bytes) as bytes
  | tree totals;
}

opgraph report on proxy {
  receive totals
  | merge
  | sort n desc, status
  | limit 10
  | result;  -- status n bytes
}
`
	for _, text := range []string{example, "\ufeff" + strings.ReplaceAll(strings.ToUpper(example), "\n", "\r\n")} {
		checked := check(t, parse(t, text))
		got := ufl.PrintWith(checked.Plan, func(op *opgraph.Op) string {
			if op.ID != 0 && op != checked.Result {
				return ""
			}
			return strings.Join(op.Schema.Names(), "\n")
		})
		if got != want || !ufl.Is(text) {
			t.Errorf("got\n%s", got)
		}
	}
}

func TestIs(t *testing.T) {
	for text, want := range map[string]bool{
		"/* x */ OpGraph": true, "select 1": false, "-- opgraph\nwith x": false, `"opgraph"`: false, "": false, "'": false,
	} {
		if ufl.Is(text) != want {
			t.Errorf("Is(%q) is not %v", text, want)
		}
	}
}

func TestManualExamplesCheck(t *testing.T) {
	manual, err := os.ReadFile("../docs/ufl.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```ufl\n(.*?)```").FindAllSubmatch(manual, -1)
	if len(examples) == 0 {
		t.Fatal("the manual has no examples")
	}
	for _, found := range examples {
		// The text of a checked plan is itself a plan, which checks to the same.
		once := ufl.Print(check(t, parse(t, string(found[1]))).Plan)
		if twice := ufl.Print(check(t, parse(t, once)).Plan); twice != once {
			t.Errorf("%s\nbecame\n%s", once, twice)
		}
	}
}

func local(statements string) string { return "opgraph g on proxy {\n" + statements + "\n}" }

func TestShorthands(t *testing.T) {
	for text, want := range map[string]string{
		`scan t|project top,limit,select,end,(a|b),a+1,lower(a),lower(b),a::int|result`: `scan t | project top, "limit", "select", "end", ` +
			`(a | b) as column5, a + 1 as column6, lower(a) as lower, lower(b) as lower_2, a::bigint as a | result;`,
		`scan t | group by a, a % 2: count(*), sum(b), max(b + 1), min(b) as count | result`: `scan t | group by a, a % 2 as column2: ` +
			`count(*) as count_2, sum(b) as sum_b, max(b + 1) as max, min(b) as count | result;`,
		`top | union top | result; top = values (1), (2)`:   `stream = values (1), (2) as (column1 unknown) | tee; union stream, stream | result;`,
		`a = scan t | tee; b = a; b | mark join b | result`: `t = scan t | tee; t | mark join t as mark | result;`,
		`scan t | window order by a: sum(a) over (rows 2 preceding) | unnest b | limit all offset 1_000 | result`: `scan t | window order by a: ` +
			`sum(a) over (rows between 2 preceding and current row) as sum_a | unnest b as unnest | limit all offset 1000 | result;`,
	} {
		if got := strings.Fields(ufl.Print(parse(t, local(text)))); strings.Join(got, " ") != "opgraph g on proxy { "+want+" }" {
			t.Errorf("%s\n got %s\nwant %s", text, strings.Join(got, " "), want)
		}
	}
}

func TestParseErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                          `expected "opgraph" or "timeout", but found end of query`,
		"timeout 30; " + local(""):                                  `line 1, column 9: a timeout is a length of time`,
		"opgraph g on proxi {}":                                     `column 14: unexpected "proxi"; did you mean "proxy"?`,
		"opgraph g on hosts {}":                                     `expected "all", "owners" or "proxy", but found "hosts"`,
		"opgraph g on all { scan t | tree x;":                       `end of query`,
		local("scan t | selct a > 1 | result"):                      `line 2, column 10: unexpected "selct"; did you mean "select"?`,
		local("scna t | result"):                                    `line 2, column 1: unexpected "scna"; did you mean "scan"?`,
		local("scan t | where a > 1 | result"):                      `line 2, column 10: expected "anti", "broadcast", `,
		local("scan t | select | result"):                           `line 2, column 17: expected an expression, but found "|"`,
		local("scan t | sort a dsec | result"):                      `did you mean "desc"?`,
		local("scan t | sort by a | result"):                        `line 2, column 18: `,
		local("scan t select a | result"):                           `line 2, column 8: expected "(", ";", "as", "|" or "}", but found "select"`,
		local("scan t | limit x | result"):                          `expected a number or "all"`,
		local("scan t | top 1.5 by a | result"):                     `1.5 is not a whole number`,
		local("scan t | left jion u | result"):                      `did you mean "join"?`,
		local("scan t as (a) | result"):                             `the column "a" needs a type`,
		local("scan t | group: sum(a) + 1 | result"):                `group takes only calls of aggregates`,
		local("scan t | project count(*) | result"):                 `the aggregate count cannot stand here`,
		local("scan t | window: rank() over (order by a) | result"): `here OVER takes only a frame`,
		local("scan t | select a in (select 1) | result"):           `line 2, column 22: a subquery cannot stand here`,
		local("errors = scan t; erors | result"):                    `line 2, column 18: this opgraph has no stream "erors"; did you mean "errors"?`,
		local("access_log | result"):                                `a pipeline starts with scan`,
		local("a = scan t; scan t | result"):                        `nothing reads the stream "a"`,
		local("a = scan t; a = scan t; a | result"):                 `two streams are named "a"`,
		local("a = b | distinct; b = union a; a | result"):          `is made from itself`,
		local("select a | result"):                                  `select needs an input`,
		local("scan t | symmetric fetch u by k = 1 | result"):       `only a join can be symmetric`,
		local("read t by k as (k) | result"):                        `the column "k" needs a type`,
		local("scan t | eddy distinct | result"):                    `expected "anti", "inner", "join", "select" or "semi"`,
		local("scan t | recurse f | result"):                        `expected "by", "distinct" or "using"`,
		local("scan t | scan u | result"):                           `scan takes no input`,
		local("a = scan t; scan t | join a as m | result"):          `only a mark join`,
		local("scan t | select " + strings.Repeat("(", 100_000)):    `nested more than`,
	} {
		_, err := ufl.Parse(text)
		var e *expr.Error
		if !errors.As(err, &e) || !strings.Contains(e.Error(), want) {
			t.Errorf("%.100s\n got %v\nwant %s", text, err, want)
		}
	}
}

// samples between them have every operator.
var samples = []string{
	example,
	local(`b = input blocked; scan csv('x', header => true) as (a inet, n bigint[]) | unnest n as m | mark join b on tag like 'a%' test a <<= cidr::inet
		| window partition by a order by m desc: lag(m, 2), sum(m) over (range 1 preceding) | project *, case m when 1 then E'\n' end | result`),
	local(`v = values (1, 'a'), (2.5, null) as (a, b text); union v, v | group by b: percentile_cont(0.5) within group (order by a) | top 1 by b | result`),
	`opgraph o on owners { e = read e by a in (1, 2) as (a bigint, b bigint); r = read n replicated as (k bigint); i = read e index b from 1 to 2 as (b bigint, _row bigint);
		s = receive f | symmetric join e on x = a | eddy select b > 0, anti join r on b = k | project b;
		i | left fetch e by _row = _row on c > 0 as (_row bigint, a bigint as c) | project c as x | recurse f by x distinct using s | put p by x }
	opgraph q on owners { receive p | tree t } opgraph r on proxy { receive t | result }`,
}

// survive fails if a text crashes the parser or the checker, or if what parses
// does not print as a fixed point.
func survive(t *testing.T, text string) {
	t.Helper()
	plan, err := ufl.Parse(text)
	if err == nil {
		once := ufl.Print(plan)
		if twice := ufl.Print(parse(t, once)); twice != once {
			t.Errorf("%s\nbecame\n%s", once, twice)
		}
		if _, err = opgraph.Check(plan, catalog, time.Unix(1e9, 0)); err == nil {
			check(t, parse(t, ufl.Print(plan)))
		}
	}
	if e := (*expr.Error)(nil); err != nil && !errors.As(err, &e) {
		t.Errorf("%s: %T: %v", text, err, err)
	}
}

func FuzzParseAndCheck(f *testing.F) {
	for _, text := range samples {
		f.Add(text)
	}
	f.Fuzz(survive)
}

var token = regexp.MustCompile(`--.*\n|E?'[^']*'|[\w.]+|[:<=>]+|\S`)

func TestDamagedPlans(t *testing.T) {
	var plans [][]string
	for _, text := range samples {
		check(t, parse(t, text))
		plans = append(plans, token.FindAllString(text, -1))
	}
	for seed := range 300 {
		r := batchtest.Rand(seed)
		tokens := slices.Clone(batchtest.Pick(r, plans...))
		donor := batchtest.Pick(r, plans...)
		at, from := r.IntN(len(tokens)-2), r.IntN(len(donor)-2)
		survive(t, strings.Join(slices.Replace(tokens, at, at+r.IntN(3), donor[from:from+r.IntN(3)]...), " "))
	}
}

func TestLastSemicolonIsOptional(t *testing.T) {
	for _, last := range []string{
		"result", "result a", "result ()", "merge", "partial merge", "group", "partial group", "sort", "window:", "put n", "top 1", "limit 1", "tree n",
	} {
		for _, text := range []string{"values (1) | " + last, "v | result; v = scan t | " + last} {
			if got, want := ufl.Print(parse(t, local(text))), ufl.Print(parse(t, local(text+";"))); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
	for _, text := range []string{"values", "read t", "scan t", "x", "x =", "sort", "result", "|"} {
		survive(t, local(text))
	}
}

func BenchmarkParse(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		parse(b, example)
	}
}

func BenchmarkParseAndCheck(b *testing.B) {
	for b.Loop() {
		check(b, parse(b, example))
	}
}
