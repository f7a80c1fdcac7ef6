package exec_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
)

// windowRow is a row of the model. A negative number is NULL.
type windowRow struct{ id, p, o, x int }

func windowTable(r *rand.Rand) (rigTable, []windowRow) {
	table := rigTable{}
	for _, name := range []string{"id", "p", "o", "x"} {
		table.schema = append(table.schema, batch.Column{Name: name, Type: batch.IntType})
	}
	table.rows = batch.New(table.schema)
	rows := make([]windowRow, batchtest.Pick(r, 0, 1, 30, 150, 150))
	partitions, spread := batchtest.Pick(r, 1, 3, 50), batchtest.Pick(r, 4, 30, 200)
	for id := range rows {
		rows[id] = windowRow{id, r.IntN(partitions) - 1, r.IntN(spread) - spread/8 - 1, r.IntN(12) - 2}
		rows[id].o, rows[id].x = max(rows[id].o, -1), max(rows[id].x, -1)
		table.rows.AppendRow(windowValue(id), windowValue(rows[id].p), windowValue(rows[id].o), windowValue(rows[id].x))
	}
	return table, rows
}

func windowValue(n int) batch.Value {
	return batch.Value{Type: batch.IntType, Int: int64(n), Null: n < 0}
}

// windowCase is a window whose order has no ties unless the function ignores them.
type windowCase struct {
	descending, nullsFirst bool
	unit                   opgraph.FrameUnit
	kinds                  [2]opgraph.BoundKind
	offsets                [2]int
}

func newWindowCase(r *rand.Rand) windowCase {
	c := windowCase{descending: r.IntN(2) == 0, nullsFirst: r.IntN(2) == 0, unit: opgraph.FrameUnit(r.IntN(3))}
	c.kinds[0] = opgraph.BoundKind(r.IntN(4))
	for c.kinds[1] < max(c.kinds[0], opgraph.Preceding) {
		c.kinds[1] = opgraph.BoundKind(r.IntN(5))
	}
	c.offsets = [2]int{batchtest.Pick(r, 0, 1, 3, 20, 70), batchtest.Pick(r, 0, 1, 3, 20, 70)}
	return c
}

// clauses gives the ORDER BY of a key, and the frame with each offset in a format.
func (c windowCase) clauses(key, offset string) (order, frame string) {
	order = "order by " + key + map[bool]string{true: " desc"}[c.descending] + " nulls " + map[bool]string{true: "first", false: "last"}[c.nullsFirst]
	if c.unit == opgraph.Rows {
		order += ", id"
	}
	var ends [2]string
	for i, kind := range c.kinds {
		if ends[i] = kind.String(); kind == opgraph.Preceding || kind == opgraph.Following {
			ends[i] = fmt.Sprintf(offset, c.offsets[i]) + " " + ends[i]
		}
	}
	return order, fmt.Sprintf("%s between %s and %s", c.unit, ends[0], ends[1])
}

// place puts a row on a line, with NULLs far from all else.
func (c windowCase) place(row windowRow) int {
	switch {
	case row.o < 0 && c.nullsFirst:
		return -1e6
	case row.o < 0:
		return 1e6
	case c.descending:
		return -row.o
	}
	return row.o
}

// model gives count(*), sum(x) and max(x) filter (where id % 2 = 0) over each
// frame, by testing every row for membership.
func (c windowCase) model(rows []windowRow) (want []string) {
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b windowRow) int { return cmp.Or(a.p-b.p, c.place(a)-c.place(b)) })
	line := make([]int, len(rows)) // in the frame's unit
	for i, row := range rows {
		switch {
		case c.unit == opgraph.Range:
			line[i] = c.place(row)
		case i > 0 && (c.unit == opgraph.Rows || c.place(row) != c.place(rows[i-1])):
			line[i] = line[i-1] + 1
		case i > 0:
			line[i] = line[i-1]
		}
	}
	for i, row := range rows {
		var edges [2]int
		for end, kind := range c.kinds {
			offset := c.offsets[end]
			if c.unit == opgraph.Range && row.o < 0 {
				offset = 0
			}
			edges[end] = line[i] + []int{-1e9, -offset, 0, offset, 1e9}[kind]
		}
		count, sum, most := 0, -1, -1
		for j, other := range rows {
			if other.p != row.p || line[j] < edges[0] || line[j] > edges[1] {
				continue
			}
			if count++; other.x >= 0 {
				sum = max(sum, 0) + other.x
			}
			if other.id%2 == 0 {
				most = max(most, other.x)
			}
		}
		want = append(want, joinRow(windowValue(row.id), windowValue(count), windowValue(sum), windowValue(most)))
	}
	return want
}

func TestFramesMatchModel(t *testing.T) {
	for seed := range 200 {
		r := batchtest.Rand(seed)
		table, rows := windowTable(r)
		c := newWindowCase(r)
		order, frame := c.clauses("o", "%d")
		rigExpect(t, table, rigLocal(fmt.Sprintf(`scan t | window partition by p %s: count(*) over (%s) as a, sum(x) over (%[2]s) as b,
			max(x) filter (where id %% 2 = 0) over (%[2]s) as c | result id, a, b, c`, order, frame)), false, c.model(rows))
	}
}

func TestWindowsAgreeWithPostgres(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for seed := range 100 {
		r := batchtest.Rand(seed)
		table, rows := windowTable(r)
		c, key := newWindowCase(r), [2]string{"o", "%d"}
		calls := []string{"rank()", "dense_rank()", "percent_rank()", "cume_dist()", "count(x)", "sum(10 / x) filter (where x <> 0)", "min(x::text)"}
		switch c.unit {
		case opgraph.Rows:
			calls = append(calls, "row_number()", "ntile(7)", "lag(x)", "lead(x, 2, -id)", "lag(id, x::int - 3, 0)", "first_value(x)",
				"last_value(x)", "nth_value(id, x::int + 1)", "string_agg(id::text, ',')")
		case opgraph.Range:
			key = batchtest.Pick(r, key, [2]string{"o / 2.0", "%d.5"}, [2]string{"o::float8", "%d"}, [2]string{"o + 9223372036854775600", "%d00"},
				[2]string{"date '2026-01-01' + o::int", "interval '%d day'"}, [2]string{"o * interval '1 hour'", "interval '%d hour'"},
				[2]string{"timestamp '2026-01-20' + o * interval '7 hours'", "interval '%d month'"})
		}
		order, frame := c.clauses(key[0], key[1])
		var ours, theirs, columns []string
		for i, call := range calls {
			ours = append(ours, fmt.Sprintf("%s over (%s) as c%d", call, frame, i))
			theirs = append(theirs, fmt.Sprintf("%s over (partition by p %s %s) as c%d", call, order, frame, i))
			columns = append(columns, fmt.Sprintf("coalesce(c%d::text, '-')", i))
		}
		line := "concat_ws(' ', id, " + strings.Join(columns, ", ") + ")"
		var numbers [4][]int
		for _, row := range rows {
			for i, n := range []int{row.id, row.p, row.o, row.x} {
				numbers[i] = append(numbers[i], n)
			}
		}
		found, _ := conn.Query(t.Context(), "select "+line+" from (select id, "+strings.Join(theirs, ", ")+
			" from (select id, nullif(p, -1) p, nullif(o, -1) o, nullif(x, -1) x from unnest($1::int8[], $2::int8[], $3::int8[], $4::int8[]) u(id, p, o, x)) t) w",
			numbers[0], numbers[1], numbers[2], numbers[3])
		want, err := pgx.CollectRows(found, func(row pgx.CollectableRow) (text string, err error) {
			err = row.Scan(&text)
			return joinRow(batch.TextValue(text)), err
		})
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		rigExpect(t, table, rigLocal("scan t | window partition by p "+order+": "+strings.Join(ours, ", ")+" | result "+line), false, want)
	}
}

// Summing each of these frames row by row would never end.
func TestWideFrames(t *testing.T) {
	const n = 100_000
	text := rigLocal(`scan t | window order by n: sum(n) as before, count(distinct n) as seen, count(*) over (rows between current row and unbounded following) as after,
		min(n) over (range 30000 preceding) as least, row_number() as r
		| select before = n * (n + 1) / 2 and seen = r and after = 100000 - n and least = greatest(n - 30000, 0) and r = n + 1 | group: count(*) | result`)
	got, spilled, err := rig{cores: 2, memory: 256 << 10}.run(t, rigNumbers(n), text)
	if err != nil || spilled == 0 || !slices.Equal(got, []string{fmt.Sprint(n)}) {
		t.Errorf("got %v, %v, with %d bytes spilled", got, err, spilled)
	}
}

func TestWindowErrors(t *testing.T) {
	for stages, want := range map[string]string{
		"window: ntile(0)":        "ntile must be greater than zero",
		"window: nth_value(n, n)": "nth_value must be greater than zero",
		"project repeat('x', 20000 + n) as wide | window: rank()": "one partition of a window needs more",
	} {
		_, _, err := rig{cores: 1, batchRows: 100, memory: 8 << 20}.run(t, rigNumbers(4000), rigLocal("scan t | "+stages+" | result"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", stages, err)
		}
	}
}
