package sqltest

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/fleet"
	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/sql"
	"github.com/pierql/pier/ufl"
)

var binary string

func TestMain(m *testing.M) { testenv.WithBinary(m, &binary) }

const peers = 3

// sample is a table of small numbers and words, with NULLs and repeats. Its first
// column is a key.
type sample struct {
	name    string
	columns []string
	rows    [][]string
}

func samples() []sample {
	random := rand.New(rand.NewPCG(1, 2))
	all := []sample{
		{name: "r", columns: []string{"id", "a", "b", "s"}, rows: make([][]string, 60)},
		{name: "t", columns: []string{"id", "a", "c", "s"}, rows: make([][]string, 40)},
		{name: "u", columns: []string{"id", "b", "d", "s"}, rows: make([][]string, 9)},
	}
	for _, table := range all {
		for i := range table.rows {
			row := []string{strconv.Itoa(i), strconv.Itoa(random.IntN(12)), strconv.Itoa(random.IntN(6)), string(rune('p' + random.IntN(5)))}
			if blank := random.IntN(10); blank >= 1 && blank <= 3 && i >= peers {
				row[blank] = ""
			}
			table.rows[i] = row
		}
	}
	return all
}

// write gives every peers'th row from first, or all of them if first is negative.
func (s sample) write(w io.Writer, first int) error {
	rows := [][]string{s.columns}
	for i, row := range s.rows {
		if first < 0 || i%peers == first {
			rows = append(rows, row)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func (s sample) path() string { return "/var/log/" + s.name + ".csv" }

func loadPostgres(t *testing.T, conn *pgx.Conn, s sample) {
	t.Helper()
	var content strings.Builder
	err := s.write(&content, -1)
	if err == nil {
		_, err = conn.Exec(t.Context(), fmt.Sprintf(`CREATE TABLE %s (id int, %s int, %s int, s text COLLATE "C")`, s.name, s.columns[1], s.columns[2]))
	}
	if err == nil {
		_, err = conn.PgConn().CopyFrom(t.Context(), strings.NewReader(content.String()), "COPY "+s.name+" FROM STDIN (FORMAT csv, HEADER)")
	}
	if err != nil {
		t.Fatal(err)
	}
}

func embeddedOver(t *testing.T, tables []sample) *client.Client {
	t.Helper()
	root := t.TempDir()
	for _, s := range tables {
		var content strings.Builder
		path := filepath.Join(root, s.path())
		for _, err := range []error{s.write(&content, -1), os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content.String()), 0o600)} {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	return openEmbedded(t, root)
}

func fleetOver(t *testing.T, tables []sample) *client.Client {
	t.Helper()
	f, err := fleet.New(binary, t.TempDir(), fleet.Names(peers)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	for i, peer := range f.Peers {
		for _, s := range tables {
			if err := peer.Write(s.path(), func(w io.Writer) error { return s.write(w, i) }); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := fleet.Start(t.Context(), f.Peers...); err != nil {
		t.Fatal(err)
	}
	c, err := f.Dial(t.Context(), f.Peers[0])
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// inflated is a catalog that claims a great many rows and values for the samples,
// so that their plans rehash wherever they can.
type inflated []sample

func (inflated) Hosts() int                        { return peers }
func (inflated) Inputs() map[string]sql.TableStats { return nil }

func (inflated) Published(context.Context, string) (*sql.Published, error) { return nil, nil }
func (inflated) PublishedNames(context.Context) ([]string, error)          { return nil, nil }

func (inflated) Tables() []opgraph.Table {
	return []opgraph.Table{{Name: "csv"}, {Name: "generate_series", ProxyOnly: true}}
}

func (tables inflated) Describe(_ context.Context, ref opgraph.TableRef) (sql.TableStats, error) {
	const rows = 1e8
	i := slices.IndexFunc(tables, func(s sample) bool { return s.path() == ref.Args[0].Value.Str })
	if i < 0 {
		return sql.TableStats{Columns: batch.Schema{{Name: ref.Table, Type: batch.IntType}}}, nil
	}
	stats := sql.TableStats{Rows: rows}
	for _, name := range tables[i].columns {
		stats.Columns, stats.Distinct = append(stats.Columns, batch.Column{Name: name, Type: batch.IntType}), append(stats.Distinct, rows/2)
	}
	stats.Columns[len(stats.Columns)-1].Type = batch.TextType
	return stats, nil
}

// comparable spells booleans and fractions one way, and sorts the rows of a query
// that does not end in an ORDER BY.
func (a table) comparable(query string) string {
	var lines []string
	for _, row := range a.rows {
		for c, cell := range row {
			if number, err := strconv.ParseFloat(cell, 64); err == nil {
				row[c] = strconv.FormatFloat(number, 'g', 10, 64)
			} else if cell == "true" || cell == "false" {
				row[c] = cell[:1]
			}
		}
		lines = append(lines, strings.Join(row, ","))
	}
	if at := strings.LastIndex(query, "ORDER BY"); at < 0 || strings.Count(query[at:], ")") > strings.Count(query[at:], "(") {
		slices.Sort(lines)
	}
	return strings.Join(a.names, ",") + ": " + strings.Join(lines, " | ")
}

// TestFeatures runs each query of testdata/features.sql on PostgreSQL, on a fleet
// of one, and on real peers under several plans. All must give the same
// names and rows, or all must fail.
func TestFeatures(t *testing.T) {
	script, err := os.ReadFile("testdata/features.sql")
	if err != nil {
		t.Fatal(err)
	}
	postgres, tables := openPostgres(t), samples()
	var with []string
	for _, s := range tables {
		loadPostgres(t, postgres, s)
		with = append(with, fmt.Sprintf("%s AS (SELECT * FROM csv('%s'))", s.name, s.path()))
	}
	alone, scattered := embeddedOver(t, tables), fleetOver(t, tables)
	ways := []struct {
		name string
		pier *client.Client
		set  map[string]string
		// large plans the query as if its tables were.
		large bool
	}{
		{name: "embedded", pier: alone},
		{name: "fleet", pier: scattered},
		{name: "symmetric", pier: scattered, set: map[string]string{"join": "symmetric"}},
		{name: "broadcast", pier: scattered, set: map[string]string{"join": "broadcast", "batch_rows": "3"}},
		{name: "large", pier: scattered, large: true},
	}
	if testing.Short() {
		ways = ways[:1]
	}
	for i, query := range strings.Split(string(script), "\n") {
		if query == "" || strings.HasPrefix(query, "--") {
			continue
		}
		answer, wantErr := askPostgres(t.Context(), postgres, query)
		want := answer.comparable(query)
		if strings.HasSuffix(query, "-- fails") != (wantErr != nil) {
			t.Errorf("line %d: %s\nPostgreSQL: %v", i+1, query, wantErr)
			continue
		}
		for _, way := range ways {
			text := "WITH " + strings.Join(with, ", ") + " (\n" + query + "\n)"
			if way.large {
				if statement, err := sql.Compile(t.Context(), text, inflated(tables), sql.Options{}); err == nil {
					text = ufl.Print(statement.Plan)
				}
			}
			answer, err := askPier(t.Context(), way.pier, text, client.Options{Set: way.set})
			if got := answer.comparable(query); (err != nil) != (wantErr != nil) || err == nil && got != want {
				t.Errorf("line %d, %s: %s\n got %.400s, %v\nwant %.400s, %v", i+1, way.name, query, got, err, want, wantErr)
				break
			}
		}
	}
}
