package random

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

// kind is a type. Host names are one of their own, so that they meet each other.
type kind struct {
	name, sql string
	// values are what columns and literals draw from, the first the most often.
	// Floats are binary fractions, whose sums do not depend on their order.
	values []string
}

var (
	integer  = &kind{"int", "bigint", strings.Fields("1 2 3 0 4 5 -1 6 7 8 9 10 -3 12 20 100")}
	numeric  = &kind{"num", "numeric", strings.Fields("1.5 2 1.50 0 2.00 -0.25 3.125 10.1 9.99 100")}
	float    = &kind{"float", "double precision", strings.Fields("1 0.5 2 0 -1.25 3 1024.5 -0")}
	text     = &kind{"text", "text", []string{"a", "b", "", "ab", "abc", "b c", "10", "9", "a%", "abcdefghijklmnopq", "abcdefghijklmnopr", strings.Repeat("long", 200)}}
	boolean  = &kind{"bool", "boolean", []string{"true", "false"}}
	date     = &kind{"date", "date", strings.Fields("2026-01-31 2026-02-01 2024-02-29 1969-12-31 2026-12-31 2000-01-01")}
	instant  = &kind{"time", "timestamp", []string{"2026-01-31 00:00:00", "2026-01-31 10:30:00", "2026-02-01 23:59:59.5", "1969-12-31 23:00:00", "2024-02-29 12:00:00"}}
	interval = &kind{"span", "interval", []string{"1 day", "01:00:00", "24:00:00", "00:00:00", "-02:30:00", "3 days", "00:00:01.5"}}
	address  = &kind{"inet", "inet", strings.Fields("10.0.0.1 10.0.0.0/8 10.1.2.3 10.1.0.0/16 192.168.1.1 0.0.0.0/0 10.0.0.1/8 2001:db8::1 2001:db8::/32")}
	document = &kind{"json", "jsonb", []string{
		`{"n": 9, "s": "a"}`, `{"s":"a","n":9.0}`, `{"n": 10}`, `10`, `9`, `1e1`, `"a"`, `"\u0061"`, `[1, 2]`, `[3]`, `[]`, `null`, `true`, `{"n": {"s": -1}}`, `{}`,
	}}
	array    = &kind{"array", "bigint[]", strings.Fields("{1,2} {1} {} {2,1} {3,NULL} {10,9,1}")}
	hostName = &kind{"host", "text", strings.Fields("host-1 host-2 host-3 host-8 nobody")}
)

// common lists the kinds by how often queries use them.
var common = []*kind{integer, integer, integer, integer, integer, text, text, numeric, float, boolean, date, instant, interval, address, document, array}

type column struct {
	name string
	*kind
	// private keeps subqueries from reading it.
	private bool
}

type table struct {
	name    string
	columns []column
	// rows hold nil for NULL.
	rows [][]*string
	// places say which host has each row, modulo the number of hosts.
	places []int
	// own marks a table that is not files on the hosts.
	own bool
	// publish, if set, has the flags with which an own table is given to each fleet.
	publish []string
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// skewed favours the low numbers below n.
func skewed(r *rand.Rand, n int) int { return r.IntN(r.IntN(n) + 1) }

func makeTables() []*table {
	r := rand.New(rand.NewPCG(1, 1))
	fill := func(name string, own bool, rows int, kinds ...*kind) *table {
		t := &table{name: name, own: own}
		for i, k := range kinds {
			t.columns = append(t.columns, column{name: fmt.Sprintf("%s%d", k.name, i), kind: k})
		}
		for len(t.rows) < rows {
			row := make([]*string, len(kinds))
			for c, k := range kinds {
				// The first column has no NULL, or NOT IN would seldom be true.
				if c == 0 || r.IntN(6) > 0 {
					row[c] = &k.values[skewed(r, len(k.values))]
				}
			}
			if len(t.rows) > 0 && r.IntN(8) == 0 {
				row = pick(r, t.rows...)
			}
			t.rows, t.places = append(t.rows, row), append(t.places, skewed(r, 8))
		}
		return t
	}
	published := func(t *table, flags string) *table {
		t.publish = strings.Fields(flags)
		return t
	}
	return []*table{
		published(fill("keyed", true, 40, integer, integer, text, numeric, date, document), "--key int1 --index num3 --index text2"),
		published(fill("copied", true, 8, integer, integer, text, address), "--key int0 --replicated"),
		fill("large", false, 150, integer, integer, text, numeric, address, document),
		fill("wide", false, 30, integer, integer, text, numeric, float, boolean, date, instant, interval, address, document, array),
		fill("small", false, 9, integer, integer, text, float, date, address, array),
		fill("single", false, 1, integer, text, boolean, instant),
		fill("empty", false, 0, integer, text, numeric, address),
		fill("mine", true, 12, integer, integer, text, numeric, interval, address, document, hostName),
		fill("nothing", true, 0, integer, text),
	}
}

// visible is the columns that queries see.
func (t *table) visible() []column {
	if t.own {
		return t.columns
	}
	return append([]column{{name: "host", kind: hostName}}, t.columns...)
}

func (t *table) path() string { return "/var/log/" + t.name + ".csv" }

// csv is the file of host i of n.
func (t *table) csv(i, n int) string {
	lines := []string{list(t.columns, func(c column) string { return c.name })}
	for r, row := range t.rows {
		if t.places[r]%n == i {
			lines = append(lines, list(row, func(cell *string) string {
				if cell == nil {
					return ""
				}
				return `"` + strings.ReplaceAll(*cell, `"`, `""`) + `"`
			}))
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// casts gives a file's columns their types. Most of them change nothing.
func (t *table) casts() string {
	return list(t.columns, func(c column) string { return fmt.Sprintf("%s::%s AS %[1]s", c.name, c.sql) })
}

// definition makes the table, in a WITH clause, from its files.
func (t *table) definition() string {
	return fmt.Sprintf("%s AS (SELECT host, %s FROM csv('%s', header => true))", t.name, t.casts(), t.path())
}

func (t *table) schema() batch.Schema {
	var schema batch.Schema
	for _, c := range t.columns {
		typ, _ := batch.ParseType(strings.TrimSuffix(c.sql, "b"))
		schema = append(schema, batch.Column{Name: c.name, Type: typ})
	}
	return schema
}

func list[T any](items []T, show func(T) string) string {
	shown := make([]string, len(items))
	for i, item := range items {
		shown[i] = show(item)
	}
	return strings.Join(shown, ",")
}
