package rewrite_test

import (
	"testing"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/embedded"
)

func TestSubqueryTellsEqualOuterValuesApart(t *testing.T) {
	c, err := embedded.Open(embedded.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	rows, err := c.Query(t.Context(), `
		SELECT string_agg((SELECT max((date '2026-01-31' + span)::date + days) || ' ' || n FROM (VALUES (0), (1)) u(days))::text, ', ' ORDER BY id)
		FROM (VALUES (1, interval '1 month', 1.5), (2, interval '30 days', 1.5), (3, interval '30 days', 1.50)) t(id, span, n)`, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	b, err := rows.Next()
	if err != nil {
		t.Fatal(err)
	}
	if got, want := b.Cols[0].Strs[0], "2026-03-01 1.5, 2026-03-03 1.5, 2026-03-03 1.50"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
