package random

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// generator writes queries whose rows SQL fixes, whatever the plan.
type generator struct {
	*rand.Rand
	tables []*table
	// names counts the aliases so far.
	names int
}

// query is a statement, less the definitions of the tables that are files.
type query struct {
	with    []string
	body    string
	kinds   []*kind
	ordered bool
}

func (q query) text(definitions ...string) string {
	if with := slices.Concat(definitions, q.with); len(with) > 0 {
		return "WITH " + strings.Join(with, ",\n") + "\n" + q.body
	}
	return q.body
}

func generate(seed uint64, tables []*table) query {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), tables: slices.Clone(tables)}
	var q query
	for len(q.with) < 2 && g.chance(20) {
		cte := &table{name: g.name("w"), own: true}
		kinds := g.kinds()
		cte.columns = outputs(kinds)
		q.with = append(q.with, fmt.Sprintf("%s AS %s(%s)", cte.name, g.oneOf("", "", "MATERIALIZED "), g.query(kinds, scope{nesting: g.IntN(2)})))
		g.tables = append(g.tables, slices.Repeat([]*table{cte}, 8)...)
	}
	q.kinds = g.kinds()
	q.body = g.body(q.kinds, scope{nesting: pick(g.Rand, 0, 1, 1, 1, 2, 2)})
	if q.ordered = g.chance(40); q.ordered {
		q.body += g.orderAndLimit(len(q.kinds))
	}
	return q
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) oneOf(choices ...string) string { return pick(g.Rand, choices...) }

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

// some picks from one to most columns.
func (g *generator) some(columns []column, most int) []column {
	picked := make([]column, 1+g.IntN(most))
	for i := range picked {
		picked[i] = pick(g.Rand, columns...)
	}
	return picked
}

func (g *generator) kinds() []*kind {
	kinds := []*kind{integer}
	for range g.IntN(4) {
		kinds = append(kinds, pick(g.Rand, common...))
	}
	if g.chance(25) {
		kinds = append(kinds, hostName)
	}
	return kinds
}

func outputs(kinds []*kind) []column {
	columns := make([]column, len(kinds))
	for i, k := range kinds {
		columns[i] = column{name: fmt.Sprint("c", i+1), kind: k}
	}
	return columns
}

func (g *generator) direction() string {
	return g.oneOf("", "", " DESC", " NULLS FIRST", " DESC NULLS LAST")
}

func (g *generator) orderAndLimit(columns int) string {
	keys := list(g.Perm(columns), func(i int) string { return fmt.Sprint(i+1, g.direction()) })
	return " ORDER BY " + keys + g.oneOf("", "", " LIMIT 1", " LIMIT 5", " LIMIT 20", " LIMIT 4 OFFSET 2", " OFFSET 3")
}

func (g *generator) query(kinds []*kind, s scope) string {
	body := g.body(kinds, s)
	if g.chance(15) {
		body += g.orderAndLimit(len(kinds))
	}
	return body
}

func (g *generator) body(kinds []*kind, s scope) string {
	if !g.chance(13) {
		return g.selection(kinds, s)
	}
	operator := g.oneOf("UNION", "UNION ALL", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL")
	s.nesting--
	return fmt.Sprintf("(%s) %s (%s)", g.query(kinds, s), operator, g.query(kinds, s))
}

func (g *generator) selection(kinds []*kind, s scope) string {
	from, s := g.fromWhere(s)
	if g.chance(35) {
		var clauses string
		clauses, s = g.grouping(kinds, s)
		from += clauses
	}
	windowed, first := g.chance(18), true
	items := list(outputs(kinds), func(c column) string {
		if !windowed || g.chance(40) {
			return g.expression(c.kind, s, g.IntN(3)) + " AS " + c.name
		}
		call := g.window(c.kind, s, first)
		first = false
		return call + " AS " + c.name
	})
	return fmt.Sprintf("SELECT %s%s %s", g.oneOf("", "", "", "", "", "DISTINCT "), items, from)
}

// grouping gives GROUP BY and HAVING, and the scope of what follows them.
func (g *generator) grouping(kinds []*kind, s scope) (string, scope) {
	var clauses string
	grouped := scope{outer: s.outer, nesting: s.nesting}
	if g.chance(80) {
		grouped.columns = g.some(s.columns, 3)
		if key := &grouped.columns[0]; g.chance(25) {
			key.name, key.private = fmt.Sprintf("coalesce(%s, %s)", key.name, g.expression(key.kind, scope{columns: s.columns}, 1)), true
		}
		clauses = fmt.Sprintf(g.oneOf(" GROUP BY %s", " GROUP BY %s", " GROUP BY %s", " GROUP BY %s", " GROUP BY ROLLUP (%s)"),
			list(grouped.columns, func(c column) string { return c.name }))
	}
	for _, k := range kinds {
		grouped.columns = append(grouped.columns, column{name: g.aggregate(k, s, ""), kind: k, private: true})
	}
	if g.chance(25) {
		clauses += " HAVING " + g.condition(grouped)
	}
	return clauses, grouped
}

func (g *generator) fromWhere(s scope) (string, scope) {
	var from string
	from, s.columns = g.joined(s, pick(g.Rand, 1, 1, 1, 2, 2, 2+max(s.nesting, 0)))
	var conditions []string
	if len(s.outer) > 0 && g.chance(70) {
		conditions = append(conditions, g.link(s.columns, s.outer))
	}
	for len(conditions) < 2 && g.chance(30) {
		conditions = append(conditions, g.condition(s))
	}
	if conditions != nil {
		from += " WHERE " + strings.Join(conditions, " AND ")
	}
	return "FROM " + from, s
}

// link relates a column of one side to one of the other.
func (g *generator) link(left, right []column) string {
	for range 20 {
		a := pick(g.Rand, left...)
		others := ofKind(right, a.kind)
		if len(others) == 0 {
			continue
		}
		operator := g.oneOf("=", "=", "=", "=", "=", g.comparison(), "IS NOT DISTINCT FROM")
		if a.kind == address {
			operator = g.oneOf("=", "<<", "<<=", ">>", ">>=", "&&")
		}
		return fmt.Sprintf("%s %s %s", a.name, operator, pick(g.Rand, others...).name)
	}
	return "true"
}

func (g *generator) joined(s scope, tables int) (string, []column) {
	if tables == 1 {
		return g.source(s)
	}
	n := 1 + g.IntN(tables-1)
	left, leftColumns := g.joined(s, n)
	join := g.oneOf("JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "CROSS JOIN")
	if tables-n == 1 && s.nesting > 0 && g.chance(12) {
		s.columns = leftColumns
		right, rightColumns := g.lateral(s)
		return fmt.Sprintf("(%s %s LATERAL %s ON true)", left, g.oneOf("JOIN", "LEFT JOIN"), right), slices.Concat(leftColumns, rightColumns)
	}
	right, rightColumns := g.joined(s, tables-n)
	s.columns = slices.Concat(leftColumns, rightColumns)
	on := " ON " + g.link(leftColumns, rightColumns)
	switch join {
	case "CROSS JOIN":
		on = ""
	case "FULL JOIN":
		// PostgreSQL needs an equality here, and Pier refuses a correlated subquery.
		s.nesting = 0
		on = fmt.Sprintf(" ON %s = %s", g.some(ofKind(leftColumns, integer), 1)[0].name, g.some(ofKind(rightColumns, integer), 1)[0].name)
	}
	for on != "" && g.chance(30) {
		if g.chance(50) {
			on += " AND " + g.link(leftColumns, rightColumns)
		} else {
			on += " AND " + g.condition(s)
		}
	}
	return fmt.Sprintf("(%s %s %s%s)", left, join, right, on), s.columns
}

func (g *generator) lateral(s scope) (string, []column) {
	if arrays := ofKind(s.columns, array); len(arrays) > 0 && g.chance(50) {
		from, columns := g.aliased("unnest("+pick(g.Rand, arrays...).name+")", outputs([]*kind{integer}))
		return from + "(c1)", columns
	}
	return g.derived(s.inner())
}

func (g *generator) derived(s scope) (string, []column) {
	kinds := g.kinds()
	return g.aliased("("+g.query(kinds, s)+")", outputs(kinds))
}

func (g *generator) source(s scope) (string, []column) {
	if s.nesting > 0 && g.chance(22) {
		return g.derived(scope{outer: s.outer, nesting: s.nesting - 1})
	}
	if g.chance(4) {
		from, columns := g.aliased(g.expand("(VALUES (<'int>, <'text>), (<'int>, <'text>))", nil, s, 0), outputs([]*kind{integer, text}))
		return from + "(c1, c2)", columns
	}
	t := pick(g.Rand, g.tables...)
	for len(t.rows) < 2 && g.chance(75) {
		t = pick(g.Rand, g.tables...)
	}
	return g.aliased(t.name, t.visible())
}

func (g *generator) aliased(source string, columns []column) (string, []column) {
	alias := g.name("r")
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].name = alias + "." + columns[i].name
	}
	return source + " " + alias, columns
}
