package expr_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/opgraph/expr"
)

type tableCase struct{ text, want string }

func readCases(t *testing.T, file string) []tableCase {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var cases []tableCase
	for line := range strings.Lines(string(data)) {
		if text, want, ok := strings.Cut(strings.TrimSpace(line), "  =>  "); ok {
			cases = append(cases, tableCase{text, want})
		}
	}
	return cases
}

func TestValues(t *testing.T) {
	for _, file := range []string{"testdata/postgres.txt", "testdata/own.txt"} {
		for _, c := range readCases(t, file) {
			if folded, lifted := outcomes(t, c.text); folded != c.want || lifted != c.want {
				t.Errorf("%s\n\tfolded %s\n\tfrom columns %s\n\twant %s", c.text, folded, lifted, c.want)
			}
		}
	}
}

func connect(t *testing.T) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	if _, err := conn.Exec(t.Context(), "SET timezone = 'UTC'"); err != nil {
		t.Fatal(err)
	}
	return conn
}

// askPostgres gives an expression's type, by our name for it, and its rows as texts does.
func askPostgres(t *testing.T, conn *pgx.Conn, text, from string) (typeName string, rows []string, err error) {
	t.Helper()
	results, err := conn.PgConn().Exec(t.Context(), "SELECT pg_typeof(x), x::text FROM (SELECT "+text+" AS x "+from+") s").ReadAll()
	if err != nil {
		return "", nil, err
	}
	for _, row := range results[0].Rows {
		typeName = string(row[0])
		switch value := string(row[1]); {
		case row[1] == nil:
			rows = append(rows, "NULL")
		case typeName == "timestamp with time zone":
			rows = append(rows, strconv.Quote(strings.TrimSuffix(value, "+00")))
		default:
			rows = append(rows, strconv.Quote(value))
		}
	}
	ours, _ := expr.TypeByName(typeName)
	return ours.String(), rows, nil
}

func TestRecordedValuesAreThoseOfPostgres(t *testing.T) {
	conn := connect(t)
	for _, c := range readCases(t, "testdata/postgres.txt") {
		got := "error"
		if typeName, rows, err := askPostgres(t, conn, c.text, ""); err == nil {
			got = typeName + " " + rows[0]
		}
		if got != c.want {
			t.Errorf("%s: PostgreSQL gives %s, the file %s", c.text, got, c.want)
		}
	}
}
