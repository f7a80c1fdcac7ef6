package opgraph_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/ufl"
)

var catalog = opgraph.Catalog{
	Tables: []opgraph.Table{
		{Name: "log", Options: []string{"format"}, Columns: batch.Schema{
			{Name: "a", Type: batch.IntType}, {Name: "b", Type: batch.IntType}, {Name: "status", Type: batch.IntType}, {Name: "s", Type: batch.TextType},
		}},
		{Name: "csv"},
		{Name: "hosts", ProxyOnly: true, Columns: opgraph.HostSchema},
	},
	Inputs: map[string]batch.Schema{"given": {{Name: "x", Type: batch.IntType}, {Name: "y", Type: batch.IntType}}},
}

func check(t *testing.T, text string) (*opgraph.Checked, error) {
	t.Helper()
	plan, err := ufl.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return opgraph.Check(plan, catalog, time.Unix(1e9, 0))
}

// graphs writes an opgraph for each "placement: statements".
func graphs(parts ...string) (text string) {
	for i, part := range parts {
		on, statements, _ := strings.Cut(part, ":")
		text += fmt.Sprintf("opgraph g%d on %s {%s}\n", i, on, statements)
	}
	return text
}

func local(statements string) string { return graphs("proxy:" + statements) }

func TestSchemas(t *testing.T) {
	for text, want := range map[string]string{
		local("scan log | select status > 1 | sort b | limit 1 | result a"):                     "scan[a b status] select[a b] sort[a] limit[a] result[a]",
		local("scan log | project *, a + b as c, status as a | result a, a"):                    "scan[status] project[a] result[a a]",
		local("scan log | group: count(*) | result"):                                            "scan[] group[count] result[count]",
		local("scan log | distinct | result a"):                                                 "scan[a b status s] distinct[a b status s] result[a]",
		local("scan csv as (p text, q text) | result"):                                          "scan[p q] result[p q]",
		local("scan csv as (p text, q text) | result host, q"):                                  "scan[q host] result[host q]",
		local("g = input given; scan log | join g on a = x | result y"):                         "scan[a] input[x y] join[y] result[y]",
		local("g = scan log | project a as x, s; scan log | anti join g on a = x | result s"):   "scan[a s] scan[a] project[x] join[s] result[s]",
		local("scan log | window order by b: lag(s) as l | unnest array[a] as e | result l, e"): "scan[a b s] window[a l] unnest[l e] result[l e]",
		local("u = scan log | project b, a; scan log | project a, b | union u | result a"):      "scan[a] project[a] scan[b] project[b] union[a] result[a]",
		local("u = input given; scan log | project a, b | union u | result b"):                  "scan[a b] project[a b] input[x y] union[a b] result[b]",
		local("t = scan log; u = t | project b; t | project a | union u | result"):              "scan[a b] tee[a b] project[a] project[b] union[a] result[a]",
		graphs("proxy: receive n | result a", "owners: receive m | top 3 by b | tree n", "all: scan log | put m by s"): "scan[a b s] put[a b s] " +
			"receive[a b s] top[a b] tree[a b] receive[a b] result[a]",
	} {
		expectSchemas(t, text, want)
	}
}

func expectSchemas(t *testing.T, text, want string) {
	t.Helper()
	checked, err := check(t, text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	var got []string
	for id, op := range checked.Ops {
		if got = append(got, fmt.Sprint(op.Spec.Keyword(), op.Schema.Names())); op.ID != id {
			t.Errorf("%s: operator %d has the ID %d", text, id, op.ID)
		}
	}
	if strings.Join(got, " ") != want {
		t.Errorf("%s got %s\nwant %s", text, strings.Join(got, " "), want)
	}
}

func TestBindsToPrunedInputs(t *testing.T) {
	checked, err := check(t, graphs("proxy: receive n | result s", "owners: receive m | top 3 by b | tree n",
		"all where labels->>'role' = 'web': scan log(now()::date::text) | put m by status"))
	if err != nil {
		t.Fatal(err)
	}
	first, second := checked.Namespaces[0], checked.Namespaces[1]
	if first.Name != "m" || first.To != second.From || second.Source != checked.Result.Inputs[0] {
		t.Errorf("the namespaces are %+v and %+v", first, second)
	}
	if arg := checked.Ops[0].Spec.(*opgraph.Scan).Args[0]; arg.Value.Str != "2001-09-09" {
		t.Errorf("the argument is %s", arg)
	}
	if put, result := first.Sink.Spec.(*opgraph.Put), checked.Result.Spec.(*opgraph.Result); put.Keys[0].Index != 1 || result.Columns[0].Expr.Index != 1 {
		t.Errorf("the key reads column %d, and the result %d", put.Keys[0].Index, result.Columns[0].Expr.Index)
	}
}

func TestCombiner(t *testing.T) {
	for stages, want := range map[string]string{
		"partial group by a: sum(b)": "merge", "partial group by a | partial merge": "merge", "distinct": "distinct", "limit 5": "limit",
		"select a > 0 | tee | top 5 by s": "top", "group by a": "", "partial group by a | merge": "", "limit 5 offset 1": "", "limit all": "", "sort a": "",
	} {
		finish := "result a"
		if want == "merge" {
			finish = "merge | result"
		}
		checked, err := check(t, graphs("all: scan log | "+stages+" | tree n", "proxy: receive n | "+finish))
		if err != nil {
			t.Fatal(err)
		}
		tree, got := checked.Namespaces[0].Sink, ""
		spec := opgraph.Combiner(tree)
		if spec != nil {
			got = spec.Keyword()
		}
		if merge, ok := spec.(*opgraph.Merge); got != want || ok && (!merge.Partial || !merge.Of.Partial) {
			t.Errorf("%s: got %#v", stages, spec)
		}
		if top, ok := spec.(*opgraph.Top); ok && tree.Schema[top.Keys[0].Expr.Index].Name != "s" {
			t.Errorf("%s: the key is not bound to the tree's rows", stages)
		}
	}
}

func TestValuesTakeTheirCommonType(t *testing.T) {
	checked, err := check(t, local("values (1, '2026-01-01', null, 'a'), (2.5, current_date, null, null) | result"))
	if got := fmt.Sprint(checked.Result.Schema); err != nil || got != "[{column1 numeric} {column2 date} {column3 unknown} {column4 text}]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	report := "proxy: receive n | result"
	for text, want := range map[string]string{
		local("scan lgo | result"):                                                      `line 1, column 22: there is no table "lgo"; did you mean "log"?`,
		local("scan log | select statsu > 1 | result"):                                  `column 40: unknown column "statsu"; did you mean "status"?`,
		local("scan log | select a | result"):                                           `must be of type boolean`,
		local("scan log | group: smu(a) | result"):                                      `did you mean "sum"?`,
		local("scan log | group: sum(s) | result"):                                      `column 40: `,
		local("scan log | window: rnak() | result"):                                     `did you mean "rank"?`,
		local("scan log(fromat => 'x') | result"):                                       `did you mean "format"?`,
		local("scan log(format => 1, format => 2) | result"):                            `given twice`,
		local(`scan log("/var/x") | result`):                                            `write text in single quotes`,
		local("scan log(random()) | result"):                                            `must be a constant`,
		local("scan log as (a text) | result"):                                          `are fixed`,
		local("scan csv | result"):                                                      `bring their own columns`,
		local("scan csv as (host text) | result"):                                       `two columns are named "host"`,
		local("scan given | result"):                                                    `read it with input`,
		local("input givn | result"):                                                    `did you mean "given"?`,
		local("values (1), (1, 2) | result"):                                            `row 2 has 2 values`,
		local("values (1 / 0) | result"):                                                `division by zero`,
		local("scan log | project a, b as a | result"):                                  `two columns are named "a"`,
		local("scan log | partial group by a: sum(b) as a | merge | result"):            `two columns are named "a"`,
		local("t = scan log; t | join t | result"):                                      `both sides of the join have a column "a"`,
		local("t = scan log; t | semi join t on s = s | result"):                        `both sides of the join have a column "s"`,
		local("g = input given; scan log | union g | result"):                           `has 4 columns, but stream 2 has 2`,
		local("g = values ('x'); values (1) | union g | result"):                        `cast one of them`,
		local("scan log | unnest a | result"):                                           `needs an array`,
		local("scan log | merge | result"):                                              `needs the rows of a partial group`,
		local("scan log | partial group by a | result"):                                 `put merge before it`,
		local("scan log | window: lag() | result"):                                      `lag is called as`,
		local("scan log | window: sum(a) over (rows -1 preceding) | result"):            `cannot be negative`,
		local("scan log | window: sum(a) over (rows b preceding) | result"):             `must be a constant`,
		local("scan log | window: sum(a) over (rows 1 following) | result"):             `cannot run from following to current row`,
		local("scan log | window order by s: sum(a) over (range 1 preceding) | result"): `not by text`,
		local("scan log | distinct"):                                                    `go nowhere`,
		local("scan log | result | limit 1"):                                            `nothing can follow result`,
		local("t = scan log; t | result; t | result"):                                   `this is a second`,
		local(""): `is empty`,
		local("t = scan log; union t, t | " + strings.Repeat("queue | ", limits.Operators-3) + "result"):                              `more than 4096 operators`,
		local("values (" + strings.Repeat("1, ", limits.Columns) + "1) | result"):                                                     `the limit is 4096`,
		strings.Repeat(local(""), limits.Opgraphs+1):                                                                                  `more than 256 opgraphs`,
		graphs("all: scan log | result"):                                                                                              `result runs on the proxy`,
		graphs("all where a = 1: scan log | tree n", report):                                                                          `unknown column "a"`,
		graphs("all: scan hosts | tree n", report):                                                                                    `only on the proxy`,
		graphs("all: input given | tree n", report):                                                                                   `input runs on the proxy`,
		graphs("owners: scan log | tree n", report):                                                                                   `only some hosts`,
		graphs("all: scan log | tree totals", "proxy: receive total | result"):                                                        `did you mean "totals"?`,
		graphs("all: scan log | tree n", "proxy: scan log | result"):                                                                  `nothing receives`,
		graphs("all: scan log | tree n", "all: scan log | tree n", report):                                                            `two operators send`,
		graphs("all: scan log | tree n", report, report):                                                                              `received twice`,
		graphs("all: scan log | put n by a", report):                                                                                  `put sends to owners`,
		graphs("proxy: scan log | tree n", report):                                                                                    `tree sends from all or owners to proxy`,
		graphs("all: scan log | broadcast m", "all: receive m | tree n", report):                                                      `broadcast sends from proxy`,
		graphs("all: receive m | tree n", "proxy: t = receive n; t | broadcast m; t | result"):                                        `cannot have a cycle`,
		graphs("all: receive m | tree n", "proxy: input given | broadcast m; receive n | result"):                                     `shares no stream`,
		graphs("all: scan log | partial group by a: count(*) as c | put m by random()", "owners: receive m | merge | tree n", report): `only by its keys`,
		graphs("all: t = scan log; t | put p by a; t | put q by s", "owners: q = receive q; receive p | union q | tree n", report):    `equal keys would not meet`,
		local("scan log | broadcast m") + graphs("all: receive m | tree n", report):                                                   `two opgraphs are named "g0"`,
	} {
		expectRefusal(t, text, want)
	}
}

func expectRefusal(t *testing.T, text, want string) {
	t.Helper()
	_, err := check(t, text)
	var e *expr.Error
	if !errors.As(err, &e) || !strings.Contains(e.Error(), want) {
		t.Errorf("%.150s\n got %v\nwant %s", text, err, want)
	}
}

func TestRefusesSharingWithoutTee(t *testing.T) {
	input := &opgraph.Op{Spec: &opgraph.Input{Name: "given"}}
	union := &opgraph.Op{Spec: &opgraph.Union{}, Inputs: []*opgraph.Op{input, input}}
	result := &opgraph.Op{Spec: &opgraph.Result{}, Inputs: []*opgraph.Op{union}}
	_, err := opgraph.Check(&opgraph.Plan{Graphs: []*opgraph.Graph{{On: opgraph.OnProxy, Sinks: []*opgraph.Op{result}}}}, catalog, time.Time{})
	if err == nil || !strings.Contains(err.Error(), "put a tee after it") {
		t.Errorf("got %v", err)
	}
}
