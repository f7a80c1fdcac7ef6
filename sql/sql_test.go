package sql_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql"
	"github.com/pierql/pier/ufl"
)

// TestPlans runs the files of testdata. "plan [hosts=N] [join=STRATEGY]" prints a
// query's UFL, and "errors" the fault in each line.
func TestPlans(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			hosts, join := 5, ""
			for _, arg := range d.CmdArgs {
				if arg.Key == "hosts" {
					d.ScanArgs(t, "hosts", &hosts)
				} else {
					d.ScanArgs(t, "join", &join)
				}
			}
			if d.Cmd == "errors" {
				return faults(t, d.Input)
			}
			text, err := newCatalog(hosts).compile(t, d.Input, join)
			if err != nil {
				t.Fatal(err)
			}
			return strings.ReplaceAll(text, "\n\n", "\n")
		})
	})
}

func faults(t *testing.T, queries string) string {
	var out strings.Builder
	for query := range strings.SplitSeq(queries, "\n") {
		_, err := newCatalog(5).compile(t, query, "")
		var fault *expr.Error
		if !errors.As(err, &fault) {
			t.Fatalf("%s: got %v, want an *expr.Error", query, err)
		}
		fmt.Fprintf(&out, "%d: %s\n", fault.Pos.Column, fault.Message)
	}
	return out.String()
}

func TestFleetTasksCompile(t *testing.T) {
	script, err := os.ReadFile(testenv.Shared(t, "tasks.sql"))
	if err != nil {
		t.Fatal(err)
	}
	for _, query := range strings.SplitAfter(strings.TrimSpace(string(script)), ";\n") {
		for _, hosts := range []int{1, 5, 1000} {
			text, err := newCatalog(hosts).compile(t, query, "")
			switch continuous := strings.Contains(query, "EMIT"); {
			case continuous != (err != nil), continuous && !strings.Contains(err.Error(), "EMIT"):
				t.Errorf("%s\n%v", query, err)
			case !continuous && hosts == 1 && (strings.Count(text, "opgraph ") != 1 || !strings.Contains(text, "on proxy alone")):
				t.Errorf("%s\nwant one opgraph for a fleet of one, got\n%s", query, text)
			}
		}
	}
}

func TestExplainSetsFlags(t *testing.T) {
	for prefix, want := range map[string][2]bool{
		"": {}, "EXPLAIN": {true, false}, "explain analyze": {true, true}, "EXPLAIN (ANALYSE)": {true, true},
	} {
		s, err := sql.Compile(t.Context(), prefix+" (SELECT 1);", newCatalog(1), sql.Options{})
		if err != nil || [2]bool{s.Explain, s.Analyze} != want {
			t.Errorf("%q: got %+v, %v", prefix, s, err)
		}
	}
}

func TestDescribesEachReferenceOnce(t *testing.T) {
	c := newCatalog(5)
	_, err := c.compile(t, `SELECT 1 FROM csv('orders') a, csv('ord' || 'ers') b, csv('orders', delimiter => ';') c, csv('items') d, auth, t`, "")
	if want := []string{"csv['orders']", "csv['orders']", "csv['items']"}; err != nil || !slices.Equal(c.described, want) {
		t.Errorf("described %v, %v; want %v", c.described, err, want)
	}
}

func TestInputHidesBuiltInTable(t *testing.T) {
	c := newCatalog(5)
	c.inputs["auth"] = c.inputs["t"]
	if text, err := c.compile(t, "SELECT a FROM auth", ""); err != nil || !strings.Contains(text, "input auth") {
		t.Errorf("got %s, %v", text, err)
	}
}

// repeated joins n copies of format, each with its number.
func repeated(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.NewReplacer("#", fmt.Sprint(i), "@", fmt.Sprint(i+1)).Replace(format)
	}
	return strings.Join(parts, separator)
}

func TestLargeQueries(t *testing.T) {
	nested := func(n int, open, inner, closing string) string {
		return strings.Repeat(open, n) + inner + strings.Repeat(closing, n)
	}
	const deep = limits.Nesting - 2
	for _, c := range []struct{ name, query, refusal string }{
		{"in list", "SELECT 1 FROM auth, t WHERE a IN (" + repeated(10_000, "#", ",") + ")", ""},
		{"and", "SELECT 1 FROM t JOIN u USING (a) WHERE " + repeated(5000, "a <> #", " AND "), ""},
		{"or", "SELECT 1 FROM t, u WHERE " + repeated(5000, "(t.a = u.a AND b = # AND d = @)", " OR "), ""},
		{"union of constants", repeated(5000, "SELECT #, 'x'", " UNION ALL "), ""},
		{"union of tables", repeated(1000, "SELECT ts FROM syslog WHERE priority = #", " UNION ALL "), ""},
		{"values", "VALUES " + repeated(20_000, "(#, 'x')", ","), ""},
		{"wide", "SELECT " + repeated(2000, "sum(a + #)", ",") + " FROM t", ""},
		{"joins", "SELECT 1 FROM " + repeated(200, "t t#", ",") + " WHERE " + repeated(199, "t#.a = t@.b", " AND "), ""},
		{"clique", "SELECT 1 FROM " + repeated(8, "csv('orders') t#", ",") + " WHERE " + repeated(7, "t#.id = t@.id", " AND "), ""},
		{"doubling tables", "WITH w0 AS (TABLE t), " + repeated(60, "w@ AS (SELECT a FROM w# UNION ALL SELECT a FROM w#)", ",") + " TABLE w60", ""},
		{"parentheses", "SELECT " + nested(deep, "(", "1", ")"), ""},
		{"nested queries", nested(deep, "(", "SELECT 1", ")"), ""},
		{"nested tables", "SELECT a FROM " + nested(deep, "(SELECT a + a AS a FROM ", "t", ") x"), ""},
		{"nested subqueries", "SELECT " + nested(40, "(SELECT max(d) FROM u WHERE d < t.a + ", "1", ")") + " FROM t", ""},

		{"long", "SELECT 1 -- " + strings.Repeat("x", 10<<20), "the limit is"},
		{"deep", "SELECT " + nested(100_000, "(", "1", ")"), "nested more than"},
		{"too many joins", "SELECT 1 FROM " + repeated(5000, "t t#", ","), "at most 500 tables"},
		{"too many subqueries", "SELECT 1 WHERE " + repeated(20_000, "EXISTS (TABLE t)", " OR "), "more than 4096"},
		{"too many operators", repeated(3000, "SELECT a FROM t WHERE b = #", " UNION ALL "), "operators"},
		{"doubling inlined", "WITH w0 AS (TABLE t), " + repeated(60, "w@ AS NOT MATERIALIZED (TABLE w# UNION ALL TABLE w#)", ",") + " TABLE w60", "more than"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := newCatalog(5).compile(t, c.query, "")
			if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got %v, want %q", err, c.refusal)
			}
		})
	}
}

func BenchmarkKeyLookup(b *testing.B) {
	c := newCatalog(16)
	cat := listed{c, c.Tables()}
	for b.Loop() {
		s, err := sql.Compile(b.Context(), "SELECT * FROM sales WHERE sale = 12345", cat, sql.Options{Now: now})
		if err != nil {
			b.Fatal(err)
		}
		ufl.Print(s.Plan)
	}
}

// listed has its tables ready, as a client does.
type listed struct {
	*catalog
	tables []opgraph.Table
}

func (l listed) Tables() []opgraph.Table { return l.tables }
