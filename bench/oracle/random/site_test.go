package random

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/embedded"
	"github.com/pierql/pier/internal/fleet"
	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/sql"
	"github.com/pierql/pier/ufl"
)

// site is some hosts that share the tables' rows, and a PostgreSQL session in
// which each row has the name of its host.
type site struct {
	name   string
	hosts  []string
	tables []*table
	// own is the tables that are not files. Those that a fleet has been given are
	// not in unpublished.
	own, unpublished map[string]client.Table
	pier             *client.Client
	postgres         *pgx.Conn
}

// newSite starts that many peers, or with none an embedded client.
func newSite(t *testing.T, peers int, tables []*table) *site {
	s := &site{name: fmt.Sprint(peers, " peers"), hosts: fleet.Names(max(peers, 1)), tables: tables, own: map[string]client.Table{}}
	var err error
	s.postgres, err = pgx.Connect(t.Context(), testenv.Postgres(t))
	must(t, err)
	t.Cleanup(func() { s.postgres.Close(context.Background()) })

	f, err := fleet.New(binary, t.TempDir(), s.hosts...)
	must(t, err)
	t.Cleanup(f.Close)
	for _, table := range tables {
		if table.own {
			s.own[table.name] = clientTable(t, table)
			continue
		}
		for i, p := range f.Peers {
			must(t, p.Write(table.path(), func(w io.Writer) error {
				_, err := io.WriteString(w, table.csv(i, len(f.Peers)))
				return err
			}))
		}
	}
	if peers == 0 {
		s.name = "embedded"
		s.pier, err = embedded.Open(embedded.Options{Root: f.Peers[0].Root})
	} else {
		must(t, fleet.Start(t.Context(), f.Peers...))
		s.pier, err = f.Dial(t.Context(), f.Peers[peers-1])
	}
	must(t, err)
	t.Cleanup(func() { s.pier.Close() })
	s.unpublished = maps.Clone(s.own)
	if peers > 0 {
		s.publish(t, f)
	} else {
		rows, err := s.run(t.Context(), "SELECT host FROM hosts", client.Options{})
		must(t, err)
		s.hosts = rows[0]
	}
	s.load(t)
	return s
}

func (s *site) publish(t *testing.T, f *fleet.Fleet) {
	for _, table := range s.tables {
		if table.publish == nil {
			continue
		}
		file := filepath.Join(t.TempDir(), "rows.csv")
		must(t, os.WriteFile(file, []byte(table.csv(0, 1)), 0o600))
		arguments := []string{
			"publish", table.name, "--peer", f.Peers[0].Addr, "--identity", f.Operator(), "--lifetime", "1d",
			"--with", "file=" + file, "--query", "SELECT " + table.casts() + " FROM file",
		}
		if out, err := exec.CommandContext(t.Context(), binary, append(arguments, table.publish...)...).CombinedOutput(); err != nil {
			t.Fatalf("publishing %s: %v: %s", table.name, err, out)
		}
		delete(s.unpublished, table.name)
	}
}

func clientTable(t *testing.T, table *table) client.Table {
	schema := table.schema()
	b := batch.New(schema)
	for _, row := range table.rows {
		values := make([]batch.Value, len(row))
		for c, cell := range row {
			if values[c] = batch.NullValue(schema[c].Type); cell != nil {
				var err error
				values[c], err = batch.Parse(schema[c].Type, *cell)
				must(t, err)
			}
		}
		b.AppendRow(values...)
	}
	return client.Table{Schema: schema, Batches: []*batch.Batch{b}}
}

// load fills PostgreSQL's tables. Its timeout weeds out queries that are too large.
func (s *site) load(t *testing.T) {
	var script strings.Builder
	for _, table := range s.tables {
		columns := list(table.visible(), func(c column) string { return c.name + " " + c.sql })
		fmt.Fprintf(&script, "CREATE TEMPORARY TABLE %s (%s);", table.name, strings.ReplaceAll(columns, " text", ` text COLLATE "C"`))
		for r, row := range table.rows {
			if !table.own {
				row = append([]*string{&s.hosts[table.places[r]%len(s.hosts)]}, row...)
			}
			fmt.Fprintf(&script, "INSERT INTO %s VALUES (%s);", table.name, list(row, func(cell *string) string {
				if cell == nil {
					return "NULL"
				}
				return "'" + *cell + "'"
			}))
		}
		fmt.Fprintf(&script, "ANALYZE %s;", table.name)
	}
	_, err := s.postgres.Exec(t.Context(), script.String()+"SET jit = off; SET TimeZone = 'UTC'; SET statement_timeout = '250ms'")
	must(t, err)
}

const null = "∅"

func (s *site) expected(ctx context.Context, q query) ([][]string, error) {
	result := s.postgres.PgConn().ExecParams(ctx, q.text(), nil, nil, nil, nil).Read()
	rows := make([][]string, len(result.Rows))
	for r, row := range result.Rows {
		for _, cell := range row {
			if cell == nil {
				cell = []byte(null)
			}
			rows[r] = append(rows[r], string(cell))
		}
	}
	return rows, result.Err
}

// text is q as Pier takes it.
func (s *site) text(q query) string {
	var definitions []string
	for _, table := range s.tables {
		if !table.own && strings.Contains(q.text(), table.name+" r") {
			definitions = append(definitions, table.definition())
		}
	}
	return q.text(definitions...)
}

func (s *site) run(ctx context.Context, text string, opts client.Options) ([][]string, error) {
	opts.Timeout = time.Minute
	rows, err := s.pier.Query(ctx, text, opts)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all [][]string
	for {
		b, err := rows.Next()
		if b == nil {
			if err == nil && !rows.Report().Complete {
				err = fmt.Errorf("the answer is incomplete: %+v", rows.Report())
			}
			return all, err
		}
		for i := range b.Rows {
			row := make([]string, len(b.Cols))
			for c, v := range b.Cols {
				if row[c] = null; !v.IsNull(i) {
					row[c] = string(v.AppendText(nil, i))
				}
			}
			all = append(all, row)
		}
	}
}

// explain is the UFL that EXPLAIN prints.
func (s *site) explain(ctx context.Context, text string, set map[string]string) (string, error) {
	lines, err := s.run(ctx, "EXPLAIN "+text, client.Options{With: s.unpublished, Set: set})
	return strings.Join(slices.Concat(lines...), "\n"), err
}

// misjudge is the UFL for tables of some other size. Tables as small as these are
// otherwise nearly always sent whole to the proxy.
func (s *site) misjudge(ctx context.Context, r *rand.Rand, text, join string) (string, error) {
	statement, err := sql.Compile(ctx, text, inflated{s, r}, sql.Options{Now: time.Now(), Join: join})
	if err != nil {
		return "", err
	}
	return ufl.Print(statement.Plan), nil
}

// inflated is a catalog that makes its statistics up.
type inflated struct {
	*site
	*rand.Rand
}

func (c inflated) Hosts() int { return len(c.hosts) }

func (inflated) Tables() []opgraph.Table {
	return []opgraph.Table{{Name: "csv", Options: []string{"header"}}}
}

func (inflated) Published(context.Context, string) (*sql.Published, error) { return nil, nil }

func (inflated) PublishedNames(context.Context) ([]string, error) { return nil, nil }

func (c inflated) Inputs() map[string]sql.TableStats {
	inputs := map[string]sql.TableStats{}
	for name, table := range c.own {
		inputs[name] = sql.TableStats{Columns: table.Schema, Rows: 10}
	}
	return inputs
}

func (c inflated) Describe(_ context.Context, ref opgraph.TableRef) (sql.TableStats, error) {
	table := c.tables[slices.IndexFunc(c.tables, func(t *table) bool { return t.path() == ref.Args[0].Value.Str })]
	stats := sql.TableStats{Columns: table.schema(), Rows: pick[int64](c.Rand, 0, 1e3, 1e6, 1e8, 1e8)}
	for i, column := range stats.Columns {
		if column.Type == batch.JSONType || column.Type == batch.IntervalType || column.Type.Kind == batch.Array {
			stats.Columns[i].Type = batch.TextType
		}
		stats.Distinct = append(stats.Distinct, pick(c.Rand, min(10, stats.Rows), stats.Rows/10, stats.Rows))
	}
	return stats, nil
}

// canonical gives each row as one line, with equal values spelt alike.
func canonical(q query, rows [][]string) []string {
	lines := make([]string, len(rows))
	for r, row := range rows {
		for c, cell := range row {
			lines[r] += spelling(q.kinds[c], cell) + " | "
		}
	}
	if !q.ordered {
		slices.Sort(lines)
	}
	return lines
}

func spelling(k *kind, cell string) string {
	switch k {
	case boolean:
		return strings.NewReplacer("true", "t", "false", "f").Replace(cell)
	case numeric, float:
		if f, err := strconv.ParseFloat(cell, 64); err == nil {
			return fmt.Sprint(f + 0)
		}
	case instant:
		if t, ok := batch.ParseTimestamp(cell); ok {
			return fmt.Sprint(t)
		}
	case interval:
		if span, ok := batch.ParseSpan(cell); ok {
			return fmt.Sprint(span.Length())
		}
	case document:
		var value any
		if json.Unmarshal([]byte(cell), &value) == nil {
			normal, _ := json.Marshal(value)
			return string(normal)
		}
	}
	return cell
}
