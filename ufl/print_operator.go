package ufl

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/opgraph/expr/agg"
)

// operatorText writes one operator. streams names the inputs that it lists.
func operatorText(spec opgraph.Spec, streams []string) string {
	keyword := spec.Keyword()
	switch spec := spec.(type) {
	case *opgraph.Scan:
		if spec.Columns != nil {
			return "scan " + tableText(spec.TableRef) + schemaText(spec.Columns)
		}
		return "scan " + tableText(spec.TableRef)
	case *opgraph.Describe:
		return "describe " + tableText(spec.TableRef)
	case *opgraph.Values:
		row := func(row []*expr.Expr) string { return "(" + commas(row, exprText) + ")" }
		return keyword + clause(" ", commas(spec.Rows, row)) + schemaText(spec.Columns)
	case *opgraph.Input:
		return "input " + expr.QuoteName(spec.Name)
	case *opgraph.Receive:
		return "receive " + expr.QuoteName(spec.Namespace)
	case *opgraph.Select:
		return "select " + exprText(spec.Where)
	case *opgraph.Project:
		if spec.KeepInput {
			return "project *" + clause(", ", commas(spec.Columns, namedText))
		}
		return "project " + columnsText(spec.Columns)
	case *opgraph.Group:
		aggregate := func(a opgraph.Aggregate) string { return callText(a) + alias(a.Name) }
		return partialText(spec.Partial) + keyword + clause(" by ", commas(spec.Keys, namedText)) + clause(": ", commas(spec.Aggregates, aggregate))
	case *opgraph.Merge:
		return partialText(spec.Partial) + keyword
	case *opgraph.Sort:
		return keyword + clause(" ", commas(spec.Keys, keyText))
	case *opgraph.Top:
		return fmt.Sprintf("top %d%s", spec.N, clause(" by ", commas(spec.Keys, keyText)))
	case *opgraph.Limit:
		return limitText(spec)
	case *opgraph.Join:
		return joinText(spec, streams[0])
	case *opgraph.Read:
		return readText(spec)
	case *opgraph.Fetch:
		return fetchText(spec)
	case *opgraph.Eddy:
		return eddyText(spec, streams)
	case *opgraph.Recurse:
		return recurseText(spec, streams[0])
	case *opgraph.Union:
		return "union " + strings.Join(streams, ", ")
	case *opgraph.Window:
		return keyword + clause(" partition by ", commas(spec.Partition, exprText)) + clause(" order by ", commas(spec.Order, keyText)) +
			":" + clause(" ", commas(spec.Funcs, windowFuncText))
	case *opgraph.Unnest:
		return "unnest " + exprText(spec.Array.Expr) + alias(spec.Array.Name)
	case *opgraph.Tree:
		return "tree " + expr.QuoteName(spec.Namespace)
	case *opgraph.Put:
		return "put " + expr.QuoteName(spec.Namespace) + clause(" by ", commas(spec.Keys, exprText))
	case *opgraph.Broadcast:
		return "broadcast " + expr.QuoteName(spec.Namespace)
	case *opgraph.Result:
		if spec.Columns != nil {
			return "result " + columnsText(spec.Columns)
		}
	}
	return keyword
}

func commas[T any](list []T, text func(T) string) string {
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}

// clause is lead and body, or nothing if there is no body.
func clause(lead, body string) string {
	if body == "" {
		return ""
	}
	return lead + body
}

// exprText writes an expression that may be absent, in parentheses if a | within
// it would end the operator.
func exprText(e *expr.Expr) string {
	if e == nil {
		return ""
	}
	hasPipe := false
	e.Walk(func(e *expr.Expr) bool {
		hasPipe = hasPipe || e.Op == expr.OpCall && e.Name == "|"
		return !hasPipe
	})
	if hasPipe {
		return "(" + e.String() + ")"
	}
	return e.String()
}

func alias(name string) string { return " as " + expr.QuoteName(name) }

func namedText(n opgraph.Named) string {
	if n.Expr.Op == expr.OpColumn && n.Expr.Name == n.Name {
		return exprText(n.Expr)
	}
	return exprText(n.Expr) + alias(n.Name)
}

func columnsText(list []opgraph.Named) string {
	if len(list) == 0 {
		return "()"
	}
	return commas(list, namedText)
}

func schemaText(schema batch.Schema) string {
	return " as (" + commas(schema, columnText) + ")"
}

func columnText(c batch.Column) string { return expr.QuoteName(c.Name) + " " + c.Type.String() }

func tableText(ref opgraph.TableRef) string {
	var args []string
	for _, arg := range ref.Args {
		args = append(args, arg.String())
	}
	for _, option := range ref.Options {
		args = append(args, expr.QuoteName(option.Name)+" => "+option.Expr.String())
	}
	if args == nil {
		return expr.QuoteName(ref.Table)
	}
	return expr.QuoteName(ref.Table) + "(" + strings.Join(args, ", ") + ")"
}

func keyText(key opgraph.SortKey) string {
	text := exprText(key.Expr)
	if key.Descending {
		text += " desc"
	}
	switch {
	case key.NullsFirst && !key.Descending:
		text += " nulls first"
	case !key.NullsFirst && key.Descending:
		text += " nulls last"
	}
	return text
}

func partialText(partial bool) string {
	if partial {
		return "partial "
	}
	return ""
}

func limitText(l *opgraph.Limit) string {
	text := "limit all"
	if l.N >= 0 {
		text = "limit " + strconv.FormatInt(l.N, 10)
	}
	if l.Offset != 0 {
		text += " offset " + strconv.FormatInt(l.Offset, 10)
	}
	return text
}

func joinText(j *opgraph.Join, right string) string {
	text := "join " + right + clause(" on ", exprText(j.On)) + clause(" test ", exprText(j.In))
	if j.Kind == opgraph.Mark {
		text += alias(j.Mark)
	}
	if j.Symmetric {
		text = "symmetric " + text
	}
	return kindText(j.Kind) + text
}

func kindText(kind opgraph.JoinKind) string {
	if kind == opgraph.Inner {
		return ""
	}
	return kind.String() + " "
}

func eddyText(e *opgraph.Eddy, streams []string) string {
	return "eddy " + commas(e.Steps, func(step opgraph.Spec) string {
		text := operatorText(step, streams)
		if _, joins := step.(*opgraph.Join); joins {
			streams = streams[1:]
		}
		return text
	})
}

func recurseText(r *opgraph.Recurse, step string) string {
	text := "recurse " + expr.QuoteName(r.Namespace) + clause(" by ", commas(r.Keys, exprText))
	if r.Distinct {
		text += " distinct"
	}
	return text + " using " + step
}

func callText(a opgraph.Aggregate) string {
	args, order, within := commas(a.Args, exprText), commas(a.Order, keyText), ""
	switch {
	case a.Func == "count" && args == "":
		args = "*"
	case a.Distinct:
		args = "distinct " + args
	}
	if order != "" && (len(a.Args) == 0 || agg.WithinGroup(a.Func)) {
		order, within = "", " within group (order by "+order+")"
	}
	text := expr.QuoteName(a.Func) + "(" + args + clause(" order by ", order) + ")" + within
	if a.Filter != nil {
		text += " filter (where " + a.Filter.String() + ")"
	}
	return text
}

func windowFuncText(f opgraph.WindowFunc) string {
	text := callText(f.Aggregate)
	if frame := f.Frame; frame != nil {
		text += fmt.Sprintf(" over (%s between %s and %s)", frame.Unit, boundText(frame.Start), boundText(frame.End))
	}
	return text + alias(f.Name)
}

func boundText(b opgraph.Bound) string {
	if b.Kind == opgraph.Preceding || b.Kind == opgraph.Following {
		return b.Offset.String() + " " + b.Kind.String()
	}
	return b.Kind.String()
}
