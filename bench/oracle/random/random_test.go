// Package random checks seeded random queries against PostgreSQL, on fleets of
// several sizes and under each setting that must not change an answer.
//
// To replay a failure, or to search further:
//
//	go test ./oracle/random -seed 1234 -queries 1
package random

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/sql"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first query's seed")
	queries   = flag.Uint64("queries", 200, "how many queries to run")
	binary    string
)

func TestMain(m *testing.M) { testenv.WithBinary(m, &binary) }

// mostRows bounds the answers that are worth running a row at a time.
const mostRows = 3000

func TestQueriesMatchPostgreSQL(t *testing.T) {
	tables := makeTables()
	var sites []*site
	for _, peers := range []int{0, 1, 3, 8} {
		sites = append(sites, newSite(t, peers, tables))
	}
	var skipped, empty, failed uint64
	for seed := *firstSeed; seed < *firstSeed+*queries && failed < 20; seed++ {
		q, r := generate(seed, tables), rand.New(rand.NewPCG(seed, 1))
		for i, s := range sites {
			want, err := s.expected(t.Context(), q)
			if err != nil || len(want) > mostRows {
				t.Logf("seed %d is skipped: PostgreSQL gives %d rows and the error %v", seed, len(want), err)
				skipped++
				break
			}
			if i == 0 && len(want) == 0 {
				empty++
			}
			if err := s.check(t.Context(), r, q, canonical(q, want)); err != nil {
				t.Errorf("seed %d, %s, %v\n%s", seed, s.name, err, s.text(q))
				failed++
				break
			}
		}
	}
	t.Logf("of %d queries, %d were skipped and %d gave no rows", *queries, skipped, empty)
	if *queries >= 100 && (skipped > *queries/10 || empty > *queries/2) {
		t.Error("too few queries tested anything")
	}
}

// check runs q as it is, as the output of EXPLAIN, and planned for other
// statistics. The last two draw their settings from r.
func (s *site) check(ctx context.Context, r *rand.Rand, q query, want []string) error {
	text := s.text(q)
	for _, way := range []string{"as SQL", "as explained", "misjudged"} {
		set, plan, with := map[string]string{}, text, s.unpublished
		var err error
		switch way {
		case "as explained":
			set = settings(r)
			plan, err = s.explain(ctx, text, set)
		case "misjudged":
			set, with = settings(r), s.own
			plan, err = s.misjudge(ctx, r, text, set["join"])
		}
		var got [][]string
		if err == nil {
			got, err = s.run(ctx, plan, client.Options{With: with, Set: set})
		}
		if err == nil {
			err = compare(canonical(q, got), want)
		}
		if err != nil && plan != text {
			err = fmt.Errorf("%w\n%s", err, plan)
		}
		if err != nil {
			return fmt.Errorf("%s with %v: %w", way, set, err)
		}
	}
	return nil
}

func settings(r *rand.Rand) map[string]string {
	set := map[string]string{"batch_rows": pick(r, "1", "3", "1000")}
	if r.IntN(2) == 0 {
		set["memory"] = "64KB"
	}
	if join := pick(r, append(sql.JoinStrategies(), "")...); join != "" {
		set["join"] = join
	}
	return set
}

func compare(got, want []string) error {
	if slices.Equal(got, want) {
		return nil
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	return fmt.Errorf("got %d rows and want %d; from row %d on,\n got %.80q\nwant %.80q",
		len(got), len(want), i+1, got[i:min(i+4, len(got))], want[i:min(i+4, len(want))])
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
