package ufl_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/ufl"
)

// generator makes plans of any shape, with names that test the quoting.
type generator struct {
	*rand.Rand
	tees []*opgraph.Op
}

func (g *generator) name() string {
	return batchtest.Pick(g.Rand, "a", "b", "top", "limit", "by", "on", "as", "test", "offset", "all", "scan", "values", "partition", "order",
		"interval", "date", "double", "exists", "row", "at", "nulls", "over", "filter", "rows", "current", "unbounded", "escape", "null",
		"stream", "stream_2", "Mixed", "", "a b", `q"q`, "a.b", "é", "1st", "x\ny", "|", "--", "\xff", "e", "\x1b\\\"",
		"from", "to", "using", "index", "replicated")
}

func some[T any](g *generator, least, most int, one func() T) (list []T) {
	for range least + g.IntN(most-least+1) {
		list = append(list, one())
	}
	return list
}

func (g *generator) flip() bool { return g.IntN(2) == 0 }

func (g *generator) expr() *expr.Expr {
	switch g.IntN(14) {
	case 0:
		return expr.Call(batchtest.Pick(g.Rand, "+", "-", "*", "^", "|", "&", "||", "->>", "<<=", "=", "<", "like", "is distinct from", "= any", "[]"), g.expr(), g.expr())
	case 1:
		return expr.Call(batchtest.Pick(g.Rand, "not", "is null", "is true", "lower", "array", "~"), g.expr())
	case 2:
		return expr.Call(batchtest.Pick(g.Rand, "case", "between", "in", "coalesce"), g.expr(), g.expr(), g.expr())
	case 3:
		return expr.Cast(g.expr(), batchtest.Pick(g.Rand, batchtest.Types...))
	case 4:
		return expr.String(g.name() + batchtest.Pick(g.Rand, "", "'", `\`))
	case 5:
		return expr.Const(batch.IntValue(g.Int64N(20) - 10))
	}
	return expr.Column(g.name())
}

func (g *generator) optional() *expr.Expr {
	if g.flip() {
		return nil
	}
	return g.expr()
}

func (g *generator) named() opgraph.Named { return opgraph.Named{Name: g.name(), Expr: g.expr()} }

func (g *generator) key() opgraph.SortKey {
	return opgraph.SortKey{Expr: g.expr(), Descending: g.flip(), NullsFirst: g.flip()}
}

func (g *generator) column() batch.Column {
	return batch.Column{Name: g.name(), Type: batchtest.Pick(g.Rand, append(batchtest.Types, batch.NullType)...)}
}

func (g *generator) aggregate() opgraph.Aggregate {
	a := opgraph.Aggregate{
		Name: g.name(), Func: batchtest.Pick(g.Rand, "count", "percentile_cont", "mode", "string_agg"),
		Args: some(g, 0, 2, g.expr), Filter: g.optional(), Order: some(g, 0, 1, g.key),
	}
	a.Distinct = a.Args != nil && g.flip()
	return a
}

func (g *generator) windowFunc() opgraph.WindowFunc {
	bound := func() opgraph.Bound {
		b := opgraph.Bound{Kind: opgraph.BoundKind(g.IntN(5))}
		if b.Kind == opgraph.Preceding || b.Kind == opgraph.Following {
			b.Offset = expr.Const(batch.IntValue(g.Int64N(9)))
		}
		return b
	}
	f := opgraph.WindowFunc{Aggregate: g.aggregate()}
	if g.flip() {
		f.Frame = &opgraph.Frame{Unit: opgraph.FrameUnit(g.IntN(3)), Start: bound(), End: bound()}
	}
	return f
}

func (g *generator) source() opgraph.Spec {
	table := opgraph.TableRef{Table: g.name(), Args: some(g, 0, 2, g.expr), Options: some(g, 0, 2, g.named)}
	return batchtest.Pick[opgraph.Spec](g.Rand,
		&opgraph.Scan{TableRef: table, Columns: some(g, 0, 2, g.column)}, &opgraph.Describe{TableRef: table},
		&opgraph.Values{Columns: some(g, 0, 2, g.column), Rows: some(g, 0, 2, func() []*expr.Expr { return some(g, 0, 2, g.expr) })},
		&opgraph.Input{Name: g.name()}, &opgraph.Receive{Namespace: g.name()}, g.read())
}

func (g *generator) read() *opgraph.Read {
	r := batchtest.Pick(g.Rand, &opgraph.Read{}, &opgraph.Read{Replicated: true},
		&opgraph.Read{Key: cmp.Or(g.name(), "k"), Keys: some(g, 0, 2, g.expr)},
		&opgraph.Read{Index: cmp.Or(g.name(), "k"), Low: g.optional(), High: g.optional()})
	r.Table, r.Columns = g.name(), some(g, 0, 2, g.column)
	return r
}

func (g *generator) fetch() *opgraph.Fetch {
	return &opgraph.Fetch{
		Table: g.name(), Column: g.name(), Value: g.expr(), Kind: opgraph.JoinKind(g.IntN(8)), On: g.optional(),
		Columns: some(g, 0, 2, func() opgraph.Fetched { return opgraph.Fetched{Column: g.column(), As: g.name()} }),
	}
}

func (g *generator) eddy(input func() *opgraph.Op) *opgraph.Op {
	inputs := []*opgraph.Op{input()}
	steps := some(g, 1, 3, func() opgraph.Spec {
		if g.flip() {
			return &opgraph.Select{Where: g.expr()}
		}
		inputs = append(inputs, input())
		return &opgraph.Join{Kind: batchtest.Pick(g.Rand, opgraph.Inner, opgraph.Semi, opgraph.Anti), On: g.optional()}
	})
	return &opgraph.Op{Spec: &opgraph.Eddy{Steps: steps}, Inputs: inputs}
}

func (g *generator) op(depth int) *opgraph.Op {
	input := func() *opgraph.Op { return g.op(depth - 1) }
	switch choice := g.IntN(12); {
	case len(g.tees) > 0 && choice == 0:
		return batchtest.Pick(g.Rand, g.tees...)
	case depth == 0:
		return &opgraph.Op{Spec: g.source()}
	case choice == 1:
		return &opgraph.Op{Spec: &opgraph.Union{}, Inputs: some(g, 1, 3, input)}
	case choice == 2:
		join := &opgraph.Join{Kind: opgraph.JoinKind(g.IntN(8)), On: g.optional()}
		if join.Kind == opgraph.Mark {
			join.In, join.Mark = g.optional(), g.name()
		}
		join.Symmetric = join.Kind == opgraph.Inner && g.flip()
		return &opgraph.Op{Spec: join, Inputs: some(g, 2, 2, input)}
	case choice == 4:
		return g.eddy(input)
	case choice == 5:
		return &opgraph.Op{Spec: &opgraph.Recurse{Namespace: g.name(), Distinct: g.flip(), Keys: some(g, 0, 2, g.expr)}, Inputs: some(g, 2, 2, input)}
	case choice == 3:
		tee := &opgraph.Op{Spec: &opgraph.Tee{}, Inputs: some(g, 1, 1, input)}
		g.tees = append(g.tees, tee)
		return tee
	}
	return &opgraph.Op{Inputs: some(g, 1, 1, input), Spec: batchtest.Pick[opgraph.Spec](g.Rand,
		&opgraph.Select{Where: g.expr()}, &opgraph.Project{Columns: some(g, 0, 3, g.named), KeepInput: g.flip()},
		&opgraph.Group{Partial: g.flip(), Keys: some(g, 0, 2, g.named), Aggregates: some(g, 0, 2, g.aggregate)},
		&opgraph.Merge{Partial: g.flip()}, &opgraph.Distinct{}, g.fetch(), &opgraph.Queue{}, &opgraph.Unnest{Array: g.named()},
		&opgraph.Sort{Keys: some(g, 0, 2, g.key)}, &opgraph.Top{N: g.Int64N(9), Keys: some(g, 0, 2, g.key)},
		&opgraph.Limit{N: g.Int64N(3) - 1, Offset: g.Int64N(2)},
		&opgraph.Window{Partition: some(g, 0, 2, g.expr), Order: some(g, 0, 2, g.key), Funcs: some(g, 0, 2, g.windowFunc)})}
}

func (g *generator) graph() *opgraph.Graph {
	g.tees = nil
	graph := &opgraph.Graph{Name: g.name(), On: opgraph.Placement(g.IntN(3))}
	if graph.Alone = graph.On == opgraph.OnProxy && g.flip(); graph.On == opgraph.OnAll {
		graph.Where = g.optional()
	}
	graph.Sinks = some(g, 1, 3, func() *opgraph.Op {
		return &opgraph.Op{Inputs: []*opgraph.Op{g.op(g.IntN(6))}, Spec: batchtest.Pick[opgraph.Spec](g.Rand,
			&opgraph.Tree{Namespace: g.name()}, &opgraph.Put{Namespace: g.name(), Keys: some(g, 0, 2, g.expr)},
			&opgraph.Broadcast{Namespace: g.name()}, &opgraph.Result{Columns: some(g, 0, 2, g.named)})}
	})
	return graph
}

// dump writes all of a value but its positions, without the printer's help. An
// operator that was seen before is a number.
func dump(out *strings.Builder, v reflect.Value, seen map[any]int) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if op, ok := v.Interface().(*opgraph.Op); ok {
			if seen[op] > 0 {
				fmt.Fprint(out, "#", seen[op], " ")
				return
			}
			seen[op] = len(seen) + 1
		}
		if !v.IsNil() {
			dump(out, v.Elem(), seen)
		}
	case reflect.Slice:
		for i := range v.Len() {
			dump(out, v.Index(i), seen)
		}
	case reflect.Struct:
		out.WriteString(v.Type().Name())
		for i := range v.NumField() {
			if v.Type() != reflect.TypeFor[expr.Pos]() {
				dump(out, v.Field(i), seen)
			}
		}
	default:
		fmt.Fprintf(out, "%#v", v.Interface())
	}
	out.WriteByte(';')
}

func TestPrintedPlansReadBack(t *testing.T) {
	for seed := range 1000 {
		g := &generator{Rand: batchtest.Rand(seed)}
		plan := &opgraph.Plan{Timeout: time.Duration(g.Int64N(1 << g.IntN(50))), Graphs: some(g, 1, 2, g.graph)}
		text := ufl.Print(plan)
		var want, got strings.Builder
		dump(&want, reflect.ValueOf(plan), map[any]int{})
		dump(&got, reflect.ValueOf(parse(t, text)), map[any]int{})
		if got.String() != want.String() {
			t.Fatalf("seed %d: this reads back as another plan:\n%s\n%s", seed, text, ufl.Print(parse(t, text)))
		}
	}
}

func TestNamesPrintAsPlainText(t *testing.T) {
	const text = "opgraph g on proxy { scan t | project a as \"x\ny\x1b\u202e\"\"\\\" | result; }"
	const want = `a as E"x\ny\x1b\xe2\x80\xae""\\"`
	if got := ufl.Print(parse(t, text)); !strings.Contains(got, want) {
		t.Errorf("%q lacks %s", got, want)
	}
}

func TestDeepestPlan(t *testing.T) {
	last := &opgraph.Op{Spec: &opgraph.Scan{TableRef: opgraph.TableRef{Table: "access_log"}}}
	for range limits.Operators/2 - 1 {
		tee := &opgraph.Op{Spec: &opgraph.Tee{}, Inputs: []*opgraph.Op{last}}
		last = &opgraph.Op{Spec: &opgraph.Union{}, Inputs: []*opgraph.Op{tee, tee}}
	}
	result := &opgraph.Op{Spec: &opgraph.Result{}, Inputs: []*opgraph.Op{last}}
	plan := &opgraph.Plan{Graphs: []*opgraph.Graph{{On: opgraph.OnProxy, Sinks: []*opgraph.Op{result}}}}
	if ops := check(t, parse(t, ufl.Print(plan))).Ops; len(ops) != limits.Operators {
		t.Errorf("got %d operators", len(ops))
	}
}
