package sqltest

import (
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/fleet"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/sql"
)

// emptyFleet starts peers that have no files.
func emptyFleet(t *testing.T, size int) *client.Client {
	t.Helper()
	if testing.Short() {
		t.Skip("starts real peers")
	}
	f, err := fleet.New(binary, t.TempDir(), fleet.Names(size)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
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

func publish(t *testing.T, c *client.Client, name string, table client.Table, opts client.PublishOptions) {
	t.Helper()
	opts.Lifetime = time.Hour
	if _, err := c.Publish(t.Context(), name, table, opts); err != nil {
		t.Fatal(err)
	}
}

// table has three integers and a text in each row. An empty cell is NULL.
func (s sample) table() client.Table {
	schema := batch.Schema{}
	for i, name := range s.columns {
		if schema = append(schema, batch.Column{Name: name, Type: batch.IntType}); i == 3 {
			schema[i].Type = batch.TextType
		}
	}
	rows := batch.New(schema)
	for _, row := range s.rows {
		values := make([]batch.Value, len(row))
		for i, cell := range row {
			if values[i] = batch.NullValue(schema[i].Type); cell != "" {
				values[i], _ = batch.Parse(schema[i].Type, cell)
			}
		}
		rows.AppendRow(values...)
	}
	return client.Table{Schema: schema, Batches: []*batch.Batch{rows}}
}

// skewed has keys that follow Zipf's law, NULLs, and some rows twice over.
func skewed(name string, rows int, repeats bool) sample {
	random := rand.New(rand.NewPCG(uint64(rows), 4))
	keys := rand.NewZipf(random, 1.1, 2, 150)
	s := sample{name: name, columns: []string{"id", "k", "n", "s"}}
	for id := range rows {
		row := []string{strconv.Itoa(id), strconv.FormatUint(keys.Uint64(), 10), strconv.Itoa(random.IntN(7)), name + strconv.Itoa(random.IntN(20))}
		if blank := random.IntN(12); blank >= 1 && blank <= 3 {
			row[blank] = ""
		}
		if s.rows = append(s.rows, row); repeats && id%10 == 0 {
			s.rows = append(s.rows, row)
		}
	}
	return s
}

// signs are what only each strategy puts in a plan.
var signs = map[string]string{
	"symmetric": "symmetric join", "fetch": " by k = ", "semi": " by _row = ", "bloom": "bloom_contains", "hierarchical": "lane", "broadcast": "| broadcast",
}

func explain(t *testing.T, c *client.Client, query, strategy string) string {
	t.Helper()
	plan, err := askPier(t.Context(), c, "EXPLAIN "+query, joining(strategy))
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	var text strings.Builder
	for _, row := range plan.rows {
		text.WriteString(row[0] + "\n")
	}
	return text.String()
}

func joining(strategy string) client.Options {
	opts := client.Options{Timeout: 30 * time.Second}
	if strategy != "" {
		opts.Set = map[string]string{"join": strategy}
	}
	return opts
}

// TestPublished holds every join strategy to PostgreSQL's rows, on more peers than
// a partition has replicas and on one.
func TestPublished(t *testing.T) {
	postgres := openPostgres(t)
	tables := []sample{skewed("facts", 300, true), skewed("others", 120, false), skewed("keyed", 100, true), skewed("copied", 40, true)}
	layouts := []client.PublishOptions{{Key: "id", Indexes: []string{"k"}}, {Key: "id"}, {Key: "k"}, {Key: "k", Replicated: true}}
	for i, s := range samples() {
		tables, layouts = append(tables, s), append(layouts, client.PublishOptions{Key: s.columns[min(i, 1)], Replicated: i == 2})
	}
	several, one := emptyFleet(t, 5), emptyFleet(t, 1)
	for i, s := range tables {
		loadPostgres(t, postgres, s)
		publish(t, several, s.name, s.table(), layouts[i])
		publish(t, one, s.name, s.table(), layouts[i])
	}

	// expect skips a strategy that gives a plan that has been run.
	expect := func(t *testing.T, query string, c *client.Client, strategies ...string) {
		answer, wantErr := askPostgres(t.Context(), postgres, query)
		if strings.HasSuffix(query, "-- fails") != (wantErr != nil) {
			t.Fatalf("%s\nPostgreSQL: %v", query, wantErr)
		}
		want, run := answer.comparable(query), map[string]bool{}
		for _, strategy := range strategies {
			plan := ""
			if wantErr == nil {
				plan = explain(t, c, query, strategy)
			}
			if _, applies, _ := strings.Cut(query, " -- "); c == several && strings.Contains(applies, strategy) && !strings.Contains(plan, signs[strategy]) {
				t.Errorf("%s\nis not run by %s:\n%s", query, strategy, plan)
			}
			if run[plan] {
				continue
			}
			run[plan] = true
			answer, err := askPier(t.Context(), c, query, joining(strategy))
			if got := answer.comparable(query); (err != nil) != (wantErr != nil) || err == nil && got != want {
				t.Errorf("join=%s: %s\n got %.400s, %v\nwant %.400s, %v\n%s", strategy, query, got, err, want, wantErr, plan)
			}
		}
	}
	all := append(sql.JoinStrategies(), "")
	t.Run("strategies", func(t *testing.T) {
		for _, query := range queriesOf(t, "testdata/published.sql") {
			expect(t, query, several, all...)
			expect(t, query, one, "", "fetch")
		}
	})
	t.Run("features", func(t *testing.T) {
		for i, query := range queriesOf(t, "testdata/features.sql") {
			expect(t, query, several, all[i%len(all)])
		}
	})
}

func queriesOf(t *testing.T, file string) (queries []string) {
	script, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for query := range strings.SplitSeq(string(script), "\n") {
		if query != "" && !strings.HasPrefix(query, "--") {
			queries = append(queries, query)
		}
	}
	return queries
}
