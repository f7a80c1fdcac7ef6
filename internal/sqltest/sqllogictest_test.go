package sqltest

import (
	"errors"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/testenv"
)

// shortSample is how many queries -short skips for each that it runs, plus one.
const shortSample = 25

// difference is a query that did not give what its script expects.
type difference struct {
	record
	got []string
	err error
}

// TestSQLLogicTest wants 99% of the corpus's queries to pass. Each of the rest
// must be a refusal, or else give what PostgreSQL does.
func TestSQLLogicTest(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Shared(t, "corpus", "sqllogictest"), "*.test*"))
	if err != nil {
		t.Fatal(err)
	}
	var ran, passed atomic.Int64
	t.Run("scripts", func(t *testing.T) {
		for _, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) {
				t.Parallel()
				records, err := readScript(path)
				if err != nil {
					t.Fatal(err)
				}
				queries, differences := runScript(t, records)
				ran.Add(int64(queries))
				passed.Add(int64(queries - len(differences)))
				t.Logf("%d of %d pass", queries-len(differences), queries)
				if len(differences) > 0 {
					t.Run("postgres", func(t *testing.T) { checkDifferences(t, records, differences) })
				}
			})
		}
	})
	t.Logf("%d of %d pass", passed.Load(), ran.Load())
	if ran.Load() == 0 || passed.Load()*100 < ran.Load()*99 {
		t.Error("fewer than 99% of the queries pass")
	}
}

func runScript(t *testing.T, records []record) (queries int, differences []difference) {
	pier, db := openEmbedded(t, t.TempDir()), database{}
	for i, r := range records {
		if r.types == "" {
			if err := db.execute(r.sql); err != nil {
				t.Fatalf("line %d: %v", r.line, err)
			}
			continue
		}
		if testing.Short() && i%shortSample != 0 {
			continue
		}
		queries++
		answer, err := askPier(t.Context(), pier, r.sql, client.Options{With: db.named(r.sql)})
		if got := r.values(answer); err != nil || !slices.Equal(got, r.expected) {
			differences = append(differences, difference{r, got, err})
		}
	}
	return queries, differences
}

func checkDifferences(t *testing.T, records []record, differences []difference) {
	postgres := openPostgres(t)
	for _, r := range records {
		if len(differences) == 0 {
			return
		}
		if r.types == "" {
			if _, err := postgres.Exec(t.Context(), r.sql); err != nil {
				t.Fatalf("line %d: %v", r.line, err)
			}
		}
		d := differences[0]
		if r.line != d.line {
			continue
		}
		differences = differences[1:]
		answer, err := askPostgres(t.Context(), postgres, r.sql)
		want := r.values(answer)
		var refusal *client.BadQueryError
		switch {
		case errors.As(d.err, &refusal), d.err != nil && err != nil:
			t.Logf("line %d: %s\nPier: %v\nPostgreSQL: %v", r.line, r.sql, d.err, err)
		case d.err != nil || err != nil || !slices.Equal(d.got, want):
			t.Errorf("line %d: %s\nPier: %.20q, %v\nPostgreSQL: %.20q, %v\nthe script: %.20q", r.line, r.sql, d.got, d.err, want, err, r.expected)
		}
	}
}
