package sqltest

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/embedded"
	"github.com/pierql/pier/internal/testenv"
)

// table is an answer as text, with null for NULL.
type table struct {
	names []string
	rows  [][]string
}

const null = "NULL"

func openEmbedded(t *testing.T, root string) *client.Client {
	t.Helper()
	c, err := embedded.Open(embedded.Options{Root: root})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func askPier(ctx context.Context, c *client.Client, query string, opts client.Options) (table, error) {
	rows, err := c.Query(ctx, query, opts)
	if err != nil {
		return table{}, err
	}
	defer rows.Close()
	answer := table{names: rows.Schema().Names()}
	for {
		b, err := rows.Next()
		if b == nil {
			return answer, err
		}
		for i := range b.Rows {
			row := make([]string, len(b.Cols))
			for c, column := range b.Cols {
				if row[c] = null; !column.Value(i).Null {
					row[c] = string(column.AppendText(nil, i))
				}
			}
			answer.rows = append(answer.rows, row)
		}
	}
}

// openPostgres connects to a session whose new tables are temporary.
func openPostgres(t *testing.T) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.Background()) })
	if _, err := conn.Exec(t.Context(), "SET search_path = pg_temp; SET jit = off"); err != nil {
		t.Fatal(err)
	}
	return conn
}

func askPostgres(ctx context.Context, conn *pgx.Conn, query string) (table, error) {
	var answer table
	result := conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil)
	for _, field := range result.FieldDescriptions() {
		answer.names = append(answer.names, field.Name)
	}
	for result.NextRow() {
		var row []string
		for _, cell := range result.Values() {
			if row = append(row, null); cell != nil {
				row[len(row)-1] = string(cell)
			}
		}
		answer.rows = append(answer.rows, row)
	}
	_, err := result.Close()
	return answer, err
}
