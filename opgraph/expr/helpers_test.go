package expr_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/ufl/syntax"
)

type root struct {
	Expr syntax.Expr `parser:"@@"`
}

var grammar = syntax.NewGrammar[root](&syntax.Dialect{Bytes: limits.PlanBytes, Nesting: limits.Nesting, Reserved: expr.Reserved})

var now = time.Date(2026, 5, 17, 10, 30, 0, 0, time.UTC)

func parse(t testing.TB, text string) *expr.Expr {
	t.Helper()
	tree, err := grammar.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	e, err := new(syntax.Converter).Convert(tree.Expr)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

func bind(t testing.TB, text string, columns batch.Schema) *expr.Expr {
	t.Helper()
	e, err := expr.Bind(parse(t, text), expr.Scope{Columns: columns, Now: now})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

// checkStable checks that binding again, or printing and parsing, changes nothing.
func checkStable(t *testing.T, bound *expr.Expr, columns batch.Schema) {
	t.Helper()
	again, err := expr.Bind(bound, expr.Scope{Columns: columns})
	if err != nil || !expr.Equal(bound, again) || again.Type != bound.Type {
		t.Errorf("%s binds again as %v, %v", bound, again, err)
	}
	if back := bind(t, bound.String(), columns); !expr.Equal(bound, back) || back.Type != bound.Type {
		t.Errorf("%s (%s) parses back as %s (%s)", bound, bound.Type, back, back.Type)
	}
}

// texts evaluates a bound expression and gives each row's cast to text, quoted, or
// NULL. For a boolean it also checks Filter against Eval.
func texts(t *testing.T, bound *expr.Expr, columns batch.Schema, b *batch.Batch) ([]string, error) {
	t.Helper()
	asText, err := expr.Bind(expr.Cast(bound, batch.TextType), expr.Scope{Columns: columns})
	if err != nil {
		t.Fatalf("%s: %v", bound, err)
	}
	v, err := expr.Compile(asText).Eval(b)
	if err != nil {
		return nil, err
	}
	if v.Len() != b.Rows {
		t.Fatalf("%s gives %d rows for %d", bound, v.Len(), b.Rows)
	}
	out := make([]string, b.Rows)
	for i, s := range v.Strs {
		if out[i] = strconv.Quote(s); v.IsNull(i) {
			out[i] = "NULL" + s
		}
	}
	if bound.Type == batch.BoolType {
		checkFilter(t, bound, b, out, `"true"`)
		checkFilter(t, &expr.Expr{Op: expr.OpCall, Name: "not", Args: []*expr.Expr{bound}, Type: batch.BoolType}, b, out, `"false"`)
	}
	return out, nil
}

func checkFilter(t *testing.T, filter *expr.Expr, b *batch.Batch, values []string, passing string) {
	t.Helper()
	var want []int32
	for i, value := range values {
		if value == passing {
			want = append(want, int32(i))
		}
	}
	if got, err := expr.Compile(filter).Filter(b, nil); err != nil || !slices.Equal(got, want) {
		t.Errorf("filtering by %s gives %v, %v; want %v", filter, got, err, want)
	}
}

// lift replaces the constants of an unbound expression with columns of three equal
// rows, so that nothing is folded. Quoted literals stay.
func lift(e *expr.Expr) (*expr.Expr, batch.Schema, *batch.Batch) {
	var columns batch.Schema
	b := &batch.Batch{Rows: 3}
	var walk func(*expr.Expr) *expr.Expr
	walk = func(e *expr.Expr) *expr.Expr {
		leaf := e.Op == expr.OpConst || e.Op == expr.OpCast && e.Args[0].Op == expr.OpString
		if x, err := expr.Bind(e, expr.Scope{}); leaf && err == nil && x.Op == expr.OpConst && x.Type != batch.NullType {
			name := fmt.Sprint("c", len(columns))
			v := &batch.Vector{Type: x.Type}
			v.Fill(x.Value, b.Rows)
			columns, b.Cols = append(columns, batch.Column{Name: name, Type: x.Type}), append(b.Cols, v)
			return expr.Column(name)
		}
		copied := *e
		copied.Args = slices.Clone(e.Args)
		for i, arg := range e.Args {
			if i == 0 || e.Op != expr.OpCast {
				copied.Args[i] = walk(arg)
			}
		}
		return &copied
	}
	return walk(e), columns, b
}

// outcomes evaluates a constant expression by folding, and again from columns. Each
// outcome is a type and a text, or "error".
func outcomes(t *testing.T, text string) (folded, lifted string) {
	t.Helper()
	run := func(e *expr.Expr, columns batch.Schema, b *batch.Batch) string {
		bound, err := expr.Bind(e, expr.Scope{Columns: columns, Now: now})
		if err != nil {
			return "error"
		}
		checkStable(t, bound, columns)
		rows, err := texts(t, bound, columns, b)
		if err != nil {
			if !bound.CanFail() {
				t.Errorf("%s failed, but CanFail is false: %v", bound, err)
			}
			return "error"
		}
		return bound.Type.String() + " " + rows[len(rows)-1]
	}
	e := parse(t, text)
	return run(e, nil, &batch.Batch{Rows: 2}), run(lift(e))
}
