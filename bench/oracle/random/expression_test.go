package random

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// In a template, <int> is an expression of that kind, <T> one of a kind that is
// drawn once, <=> a comparison and <'int> a literal. None of them can fail, except
// where a guard must keep it from doing so.
var templates = map[*kind][]string{
	integer: {
		"<int> + <int>", "<int> - <int>", "<int> * <int> % 7", "<int> % 3", "<int> / 2", "- <int>", "abs(<int>)", "<int> / nullif(<int>, 0)",
		"length(<text>)", "<date> - <date>", "masklen(<inet>)", "cardinality(<array>)", "(<array>)[1]", "extract(day FROM <time>)::bigint",
		"(<num>)::bigint", "(<bool>)::int", "strpos(<text>, 'b')",
	},
	numeric:  {"<num> + <num>", "<num> - <int>", "<num> * 2.5", "round(<num>, 1)", "floor(<num>)", "(<int>)::numeric", "round(<num> / 4, 8)"},
	float:    {"<float> + <float>", "<float> * 2", "<float> - <int>", "(<int>)::float / 4", "ceil(<float>)"},
	text:     {"<text> || <text>", "left(<text>, 2)", "substr(<text>, 2, 3)", "(<int>)::text", "concat(<text>, <int>)", "host(<inet>)", "<json> ->> 's'", "replace(<text>, 'a', 'b')", "(<host>)::text"},
	date:     {"<date> + 1", "(<time>)::date", "<date> - (<int> % 50)::int"},
	instant:  {"<time> + <span>", "date_trunc('month', <time>)", "<date> + <span>", "<time> - interval '1 month'"},
	interval: {"<span> + <span>", "- <span>", "<span> * 2"},
	address:  {"network(<inet>)::inet", "set_masklen(<inet>, 8)"},
	document: {"<json> -> 'n'", "to_jsonb(<int>)", "to_jsonb(<num>)", "jsonb_build_object('n', <int>)"},
	array:    {"ARRAY[<int>, <int>]::bigint[]", "<array> || <array>"},
	boolean: {
		"<T> <=> <T>", "<T> <=> <T>", "<int> <=> <'int>", "<int> <=> <'int>", "<int> <=> <num>", "<float> <=> <int>", "<date> <=> <time>",
		"<bool> AND <bool>", "<bool> OR <bool>", "<bool> OR <bool>", "NOT <bool>", "<bool> IS NOT TRUE", "<T> IS NULL", "<T> IS NOT NULL",
		"<T> IS DISTINCT FROM <T>", "<T> IS NOT DISTINCT FROM <T>", "<T> BETWEEN <T> AND <T>", "<T> IN (<'T>, <'T>, <'T>)", "<T> NOT IN (<'T>, <T>)",
		"<text> LIKE 'a%'", "<text> !~ 'b$'", "<inet> <<= <inet>", "<int> = ANY (<array>::bigint[])", "<int> <> ALL (<array>::bigint[])", "<json> ? 's'",
		"<host> <=> <'host>", "<host> IN (<'host>, <'host>)",
	},
}

var anyKindTemplates = []string{
	"coalesce(<T>, <T>)", "nullif(<T>, <T>)", "greatest(<T>, <T>)", "least(<T>, <T>)",
	"CASE WHEN <bool> THEN <T> ELSE <T> END", "CASE WHEN <bool> THEN <T> END", "CASE <int> WHEN 1 THEN <T> WHEN <int> THEN <T> END",
}

// Where PostgreSQL gives another type, or other digits, a cast or a rounding follows ;.
var aggregates = map[*kind][]string{
	integer:  {"count(*)", "count(*)", "count(<T>)", "count(DISTINCT <T>)", "sum(<int>);::bigint", "sum(DISTINCT <int>);::bigint", "bit_or(<int>)"},
	numeric:  {"sum(<num>)", "sum(DISTINCT <num>)", "avg(<int>);::numeric(30,4)", "avg(<num>);::numeric(30,4)", "var_pop(<int>);::numeric(30,2)"},
	float:    {"sum(<float>)", "percentile_cont(0.25) WITHIN GROUP (ORDER BY <float>)", "percentile_cont(0.5) WITHIN GROUP (ORDER BY <int> DESC)"},
	boolean:  {"bool_and(<bool>)", "bool_or(<bool>)"},
	interval: {"sum(<span>)"},
	text:     {"string_agg(DISTINCT left(<text>, 3), '-')"},
	array:    {"array_agg(DISTINCT (<int>)::bigint)"},
}

var placeholder = regexp.MustCompile(`<('?)([a-zT]+|=)>`)

func kindNamed(name string) *kind {
	if i := slices.IndexFunc(common, func(k *kind) bool { return k.name == name }); i >= 0 {
		return common[i]
	}
	return hostName
}

// scope is what an expression may use.
type scope struct {
	columns, outer []column
	// nesting is how many more levels of subquery there may be.
	nesting int
}

// inner is the scope of a subquery.
func (s scope) inner() scope {
	return scope{outer: slices.DeleteFunc(slices.Concat(s.columns, s.outer), func(c column) bool { return c.private }), nesting: s.nesting - 1}
}

func ofKind(columns []column, k *kind) []column {
	return slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.kind != k })
}

// someKind is a kind that s is likely to have a column of.
func (g *generator) someKind(s scope) *kind {
	if len(s.columns) == 0 || g.chance(25) {
		return pick(g.Rand, common...)
	}
	return pick(g.Rand, s.columns...).kind
}

func (g *generator) literal(k *kind) string {
	switch value := pick(g.Rand, k.values...); {
	case g.chance(6):
		return "NULL::" + k.sql
	case k == integer:
		return "(" + value + ")"
	default:
		return fmt.Sprintf("'%.40s'::%s", value, k.sql)
	}
}

func (g *generator) comparison() string { return g.oneOf("=", "=", "<>", "<", "<=", ">", ">=") }

func (g *generator) expand(template string, t *kind, s scope, depth int) string {
	return placeholder.ReplaceAllStringFunc(template, func(found string) string {
		parts, k := placeholder.FindStringSubmatch(found), t
		if parts[2] != "T" {
			k = kindNamed(parts[2])
		}
		switch {
		case parts[2] == "=":
			return g.comparison()
		case parts[1] != "":
			return g.literal(k)
		}
		return g.expression(k, s, depth-1)
	})
}

func (g *generator) expression(k *kind, s scope, depth int) string {
	columns := ofKind(s.columns, k)
	if outer := ofKind(s.outer, k); len(outer) > 0 && g.chance(15) {
		columns = outer
	}
	switch {
	case depth > 0 && s.nesting > 0 && g.chance(10):
		return g.scalarSubquery(k, s)
	case depth > 0 && g.chance(12):
		return "(" + g.expand(g.oneOf(anyKindTemplates...), k, s, depth) + ")"
	case depth > 0 && templates[k] != nil && (len(columns) == 0 || g.chance(35)):
		return "(" + g.expand(g.oneOf(templates[k]...), g.someKind(s), s, depth) + ")"
	case len(columns) > 0 && g.chance(92):
		return pick(g.Rand, columns...).name
	}
	return g.literal(k)
}

func (g *generator) condition(s scope) string {
	if s.nesting <= 0 || g.chance(55) {
		return "(" + g.expand(g.oneOf(templates[boolean]...), g.someKind(s), s, 1+g.IntN(2)) + ")"
	}
	k := g.someKind(s)
	test := g.oneOf("EXISTS", "NOT EXISTS", "<T> IN", "<T> NOT IN", "<T> <=> ANY", "<T> <=> ALL")
	if k == array {
		k = integer
	}
	found := fmt.Sprintf("%s (%s)", g.expand(test, k, s, 2), g.query([]*kind{k}, s.inner()))
	if g.chance(20) {
		found += g.oneOf(" OR ", " AND ") + g.condition(s)
	}
	return "(" + found + ")"
}

func (g *generator) scalarSubquery(k *kind, s scope) string {
	if k == boolean && g.chance(70) {
		return g.condition(s)
	}
	if g.chance(40) {
		return fmt.Sprintf("(%s ORDER BY 1%s LIMIT 1)", g.body([]*kind{k}, s.inner()), g.direction())
	}
	from, inner := g.fromWhere(s.inner())
	return fmt.Sprintf("(SELECT %s %s)", g.aggregate(k, inner, ""), from)
}

// aggregate is a call of an aggregate, as a window function if over is given.
func (g *generator) aggregate(k *kind, s scope, over string) string {
	choices, t := slices.Clone(aggregates[k]), g.someKind(s)
	if choices == nil || g.chance(30) {
		choices, t = []string{"percentile_disc(0.5) WITHIN GROUP (ORDER BY <T>)", "mode() WITHIN GROUP (ORDER BY <T>)"}, k
		if k != boolean && k != document {
			choices = append(choices, "min(<T>)", "max(<T>)", "min(<T>)", "max(<T>)")
		}
	}
	if over != "" {
		choices = slices.DeleteFunc(choices, func(c string) bool { return strings.Contains(c, "DISTINCT") || strings.Contains(c, "WITHIN") })
		if len(choices) == 0 {
			return g.literal(k)
		}
	}
	// An aggregate of outer columns alone would belong to the outer query.
	own := scope{columns: s.columns}
	call, cast, _ := strings.Cut(g.expand(g.oneOf(choices...), t, own, 2), ";")
	if grouped := slices.ContainsFunc(s.columns, func(c column) bool { return c.private }); !grouped && g.chance(20) {
		call += " FILTER (WHERE " + g.condition(own) + ")"
	}
	return "(" + call + over + ")" + cast
}

// window is a call of a window function. One that tells peers apart is ordered by
// every column, and there may be only one such in a select list.
func (g *generator) window(k *kind, s scope, mayTellPeersApart bool) string {
	var partition string
	if g.chance(75) {
		partition = "PARTITION BY " + list(g.some(s.columns, 2), func(c column) string { return c.name })
	}
	orderBy := func(columns []column) string {
		return " ORDER BY " + list(columns, func(c column) string { return c.name + g.direction() })
	}
	over := func(rest string) string { return " OVER (" + partition + rest + ")" }
	if mayTellPeersApart && g.chance(40) {
		total := orderBy(slices.Concat(g.some(s.columns, 1), s.columns))
		frame := g.oneOf(" ROWS 2 PRECEDING", " ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING", " ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING")
		switch {
		case k == integer && g.chance(50):
			return g.oneOf("row_number()", "ntile(3)") + over(total)
		case g.chance(50):
			return g.aggregate(k, s, over(total+frame))
		}
		call := g.oneOf("lag(<T>)", "lead(<T>, 2)", "first_value(<T>)", "last_value(<T>)", "nth_value(<T>, 2)")
		return g.expand(call, k, scope{columns: s.columns}, 1) + over(total+frame)
	}
	order := orderBy(g.some(s.columns, 2))
	switch numbers := ofKind(s.columns, integer); {
	case k == integer && g.chance(40):
		return g.oneOf("rank()", "dense_rank()") + over(order)
	case len(numbers) > 0 && g.chance(20):
		order = orderBy(g.some(numbers, 1)) + " RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING"
	default:
		order = g.oneOf("", order, order, order+" GROUPS BETWEEN 1 PRECEDING AND CURRENT ROW")
	}
	return g.aggregate(k, s, over(order))
}
