package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pierql/pier/bench/oracle/duckdb"
	"github.com/pierql/pier/client"
	"github.com/pierql/pier/embedded"
	"github.com/pierql/pier/internal/fleet"
	"github.com/pierql/pier/opgraph/batch"
)

// joinTable makes a table keyed by id. ref names a row of s, tag is shared by a few
// rows of each table, and pick is spread evenly from 0 to 999.
const joinTable = `CREATE TABLE %[1]s AS SELECT i AS id,
	(hash(i, '%[1]s', 1, %[4]d) %% %[3]d)::bigint AS ref, (hash(i, '%[1]s', 2, %[4]d) %% %[3]d)::bigint AS tag,
	(hash(i, '%[1]s', 3, %[4]d) %% 1000)::bigint AS pick, md5('%[1]s' || i) || md5(i || '%[1]s') AS pad
	FROM range(%[2]d) t(i)`

var (
	joinStrategies = []string{"symmetric", "fetch", "semi", "bloom", "hierarchical", "broadcast"}
	joinWorkloads  = []struct {
		name, on, filtered string
		fetches            bool
	}{
		{"By the key of s, which is filtered", "r.ref = s.id", "s", true},
		{"By the key of s, with r filtered", "r.ref = s.id", "r", true},
		{"By neither key, with s filtered", "r.tag = s.tag", "s", false},
	}
	// picks are selectivities, in thousandths.
	picks = []int{1, 10, 30, 100, 300, 1000}
)

// mostOverBest is how many times the fewest bytes the optimizer's choice may send.
const mostOverBest = 1.2

// joinRuns bounds the timed runs, of which there are over a hundred kinds.
const joinRuns = 3

// joins measures the bytes and the time of each join strategy against selectivity.
func (b *bench) joins() error {
	const peers = 8
	rows := map[string]int{"r": b.records / 10, "s": b.records / 20}
	db, err := duckdb.Open()
	if err != nil {
		return err
	}
	defer db.Close()
	return b.withFleet(peers, func(int, *fleet.Peer) error { return nil }, func(f *fleet.Fleet) error {
		c, err := f.Dial(context.Background(), f.Peers[0])
		if err != nil {
			return err
		}
		defer c.Close()
		for name, count := range rows {
			file := filepath.Join(f.Dir, name+".csv")
			if _, err := db.Exec(fmt.Sprintf(joinTable+"; COPY %[1]s TO %[5]s", name, count, rows["s"], b.seed, quote(file))); err != nil {
				return err
			}
			table, err := embedded.ReadTable(context.Background(), file)
			if err == nil {
				_, err = c.Publish(context.Background(), name, table, client.PublishOptions{Key: "id", Lifetime: time.Hour})
			}
			if err != nil {
				return err
			}
		}
		var missed error
		for _, w := range joinWorkloads {
			strategies := slices.DeleteFunc(slices.Clone(joinStrategies), func(s string) bool { return s == "fetch" && !w.fetches })
			header := []any{"Rows kept"}
			for _, strategy := range strategies {
				header = append(header, strategy)
			}
			t := newTable(fmt.Sprintf("%s: %d rows joined to %d, on %d peers that share this machine. Medians of %d runs.",
				w.name, rows["r"], rows["s"], peers, min(b.runs, joinRuns)),
				append(header, "Optimizer", "Bytes / best")...)
			for _, pick := range picks {
				query := fmt.Sprintf("SELECT count(*), max(r.pad || s.pad) FROM r JOIN s ON %s WHERE %s.pick < %d", w.on, w.filtered, pick)
				cells, overBest, err := b.raceJoins(c, db, query, strategies)
				if err != nil {
					return fmt.Errorf("%s: %w", query, err)
				}
				if overBest > mostOverBest {
					missed = errors.Join(missed, fmt.Errorf("%s: the optimizer's choice sends %.2f times the fewest bytes", query, overBest))
				}
				t.AppendRow(slices.Concat([]any{fmt.Sprintf("%g%%", float64(pick)/10)}, cells, []any{fmt.Sprintf("%.2f", overBest)}))
			}
			t.RenderMarkdown()
		}
		return missed
	})
}

// raceJoins runs a query under each strategy and then as the optimizer chooses. It
// gives a cell for each, and the choice's bytes over the fewest of the others'.
func (b *bench) raceJoins(c *client.Client, db *sql.DB, query string, strategies []string) (cells []any, overBest float64, err error) {
	want, err := duckdb.Rows(db, query)
	if err != nil {
		return nil, 0, err
	}
	contenders := []contender{func() (answer, error) { return want, nil }}
	sent := make([]int64, len(strategies)+1)
	for i := range sent {
		var opts client.Options
		if i < len(strategies) {
			opts.Set = map[string]string{"join": strategies[i]}
		}
		contenders = append(contenders, func() (got answer, err error) {
			got, sent[i], err = countAndMax(c, query, opts)
			return got, err
		})
	}
	times, err := race(min(b.runs, joinRuns), contenders...)
	if err != nil {
		return nil, 0, err
	}
	for i, bytes := range sent {
		cells = append(cells, fmt.Sprintf("%d KB, %d ms", bytes/1000, median(times[i+1]).Milliseconds()))
	}
	return cells, float64(sent[len(strategies)]) / float64(slices.Min(sent[:len(strategies)])), nil
}

// countAndMax gives a join's one row, and the bytes that went between peers.
func countAndMax(c *client.Client, query string, opts client.Options) (answer, int64, error) {
	rows, err := c.Query(context.Background(), query, opts)
	if err != nil {
		return nil, 0, err
	}
	got := answer{}
	err = rows.Stream(context.Background(), func(batch.Schema) error { return nil }, func(b *batch.Batch) error {
		got = append(got, []string{b.Cols[0].Value(0).String(), strings.Clone(b.Cols[1].Strs[0])})
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	return got, rows.Report().BytesSent, nil
}
