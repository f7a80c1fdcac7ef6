package sql_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/profile"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql"
	"github.com/pierql/pier/ufl"
)

const (
	logColumns    = ", ts:timestamp, line:text, host:text, _file:text"
	packetColumns = "ts:timestamp, length:int, direction:text, src_ip:inet, dst_ip:inet, src_port:int, dst_port:int, tcp_syn:bool, " +
		"tcp_ack:bool, dns_qname:text, dns_rcode:text, dns_is_response:bool, tls_sni:text, host:text"
)

// fixedTables gives each table's columns as name:type.
var fixedTables = [][2]string{
	{"access_log", "client_ip:inet, vhost:text, method:text, path:text, status:int, bytes:int, request_time:float8" + logColumns},
	{"auth", "service:text, outcome:text, username:text, src_ip:inet, method:text" + logColumns},
	{"capture", packetColumns},
	{"container_logs", "namespace:text, message:text" + logColumns},
	{"files", "path:text, name:text, size:int, mtime:timestamp, host:text"},
	{"hosts", "host:text, labels:json, status:text, last_seen:timestamp, clock_skew:interval"},
	{"interface_addresses", "address:inet, host:text"},
	{"journal", "priority:int, unit:text, message:text" + logColumns},
	{"listening_ports", "address:inet, port:int, pid:int, host:text"},
	{"logs", "level:text, message:text, fields:json" + logColumns},
	{"pcap", packetColumns},
	{"processes", "pid:int, name:text, username:text, exe:text, host:text"},
	{"sockets", "pid:int, remote_address:inet, remote_port:int, state:text, host:text"},
	{"syslog", "program:text, priority:int, message:text" + logColumns},
}

// files are what csv('name') finds. Their columns are name:type:distinct values.
var files = map[string]sql.TableStats{
	"regions":   stats(5, "region:int:5, name:text:5"),
	"customers": stats(100_000, "customer:int:100000, region:int:5, name:text:100000, note:unknown"),
	"orders":    stats(2_000_000, "id:int:2000000, customer:int:100000, day:date:1000, total:numeric:500000"),
	"items":     stats(8_000_000, "id:int:2000000, part:int:200000, quantity:int:50, price:numeric:100000"),
}

// published has profiles only for the columns that the tests compare with constants.
var published = map[string]*sql.Published{
	"sales": profiled(&sql.Published{Key: "sale", Indexes: []string{"day", "code"}, Stats: stats(2_000_000,
		"sale:int:2000000, buyer:int:100000, shop:int:500, day:int:10000, code:text:1000000, note:text:2000000, extra:json:2000000")}),
	"lines":  {Key: "sale", Stats: stats(8_000_000, "sale:int:2000000, part:int:200000, quantity:int:50")},
	"buyers": {Key: "buyer", Stats: stats(100_000, "buyer:int:100000, name:text:100000, country:int:200")},
	"visits": profiled(&sql.Published{Key: "visit", Stats: stats(3_000_000, "visit:int:3000000, code:text:1000000, day:int:10000, page:json:3000000")}),
	"shops":  {Key: "shop", Replicated: true, Stats: stats(500, "shop:int:500, city:text:100")},
	"links":  {Key: "src", Stats: stats(100_000, "src:int:30000, dst:int:30000")},
	"clicks": profiled(&sql.Published{Key: "click", Stats: stats(4_000_000, "click:int:4000000, bot:int:2000000")}),
}

// profiled spreads day evenly from 0 to 10,000, and gives bot a hot value.
func profiled(table *sql.Published) *sql.Published {
	table.Profiles = make([]profile.Profile, len(table.Columns))
	for i, c := range table.Columns {
		switch p := &table.Profiles[i]; c.Name {
		case "day":
			for step := range profile.Steps + 1 {
				p.Width, p.Quantiles = 4, append(p.Quantiles, float64(step)*10_000/profile.Steps)
			}
		case "bot":
			*p = profile.Profile{Width: 8, Hot: 0.01, HotHash: 1}
		}
	}
	return table
}

func stats(rows int64, columns string) sql.TableStats {
	s := sql.TableStats{Rows: rows}
	for column := range strings.SplitSeq(columns, ", ") {
		parts := append(strings.Split(column, ":"), "0")
		t, _ := expr.TypeByName(parts[1])
		distinct, _ := strconv.ParseInt(parts[2], 10, 64)
		s.Columns, s.Distinct = append(s.Columns, batch.Column{Name: parts[0], Type: t}), append(s.Distinct, distinct)
	}
	return s
}

// catalog is a fleet that has the tables above.
type catalog struct {
	hosts     int
	inputs    map[string]sql.TableStats
	described []string
}

func newCatalog(hosts int) *catalog {
	return &catalog{hosts: hosts, inputs: map[string]sql.TableStats{
		"blocked": stats(1000, "cidr:text:1000, tag:text:10"),
		"t":       stats(100, "a:int:100, b:int:10, c:text:10"),
		"u":       stats(10, "a:int:10, d:int:10"),
	}}
}

func (c *catalog) Hosts() int                        { return c.hosts }
func (c *catalog) Inputs() map[string]sql.TableStats { return c.inputs }

func (c *catalog) Tables() []opgraph.Table {
	tables := []opgraph.Table{{Name: "csv", Options: []string{"delimiter"}}, {Name: "generate_series", ProxyOnly: true}}
	for _, table := range fixedTables {
		tables = append(tables, opgraph.Table{
			Name: table[0], Columns: stats(0, table[1]).Columns, ProxyOnly: table[0] == "hosts", Options: []string{"iface", "duration"},
		})
	}
	return tables
}

func (c *catalog) Published(_ context.Context, name string) (*sql.Published, error) {
	return published[name], nil
}

func (c *catalog) PublishedNames(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(published)), nil
}

func (c *catalog) Describe(_ context.Context, ref opgraph.TableRef) (sql.TableStats, error) {
	c.described = append(c.described, fmt.Sprint(ref.Table, ref.Args))
	if ref.Table == "generate_series" {
		return stats(10, "generate_series:int:10"), nil
	}
	found, ok := files[ref.Args[0].Value.Str]
	if !ok {
		return found, fmt.Errorf("no host has %s", ref.Args[0])
	}
	return found, nil
}

var now = time.Date(2026, 3, 14, 12, 0, 0, 0, time.UTC)

// compile gives a query's UFL, having made sure that a peer would accept it.
func (c *catalog) compile(t *testing.T, query, join string) (string, error) {
	t.Helper()
	statement, err := sql.Compile(t.Context(), query, c, sql.Options{Now: now, Join: join})
	if err != nil {
		return "", err
	}
	text := ufl.Print(statement.Plan)
	plan, err := ufl.Parse(text)
	if err == nil {
		inputs := map[string]batch.Schema{}
		for name, input := range c.inputs {
			inputs[name] = input.Columns
		}
		_, err = opgraph.Check(plan, opgraph.Catalog{Tables: c.Tables(), Inputs: inputs}, now)
	}
	if err != nil {
		t.Errorf("a peer would refuse the plan of\n%.2000s\n%v\n%.5000s", query, err, text)
	}
	return text, nil
}
