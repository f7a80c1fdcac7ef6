package exec_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
	"github.com/pierql/pier/opgraph/exec"
	"github.com/pierql/pier/opgraph/expr"
)

// joinTable holds both sides, told apart by id. k is of the given type.
func joinTable(r *rand.Rand, key batch.Type, rows int) rigTable {
	table := rigTable{schema: batch.Schema{
		{Name: "id", Type: batch.IntType}, {Name: "n", Type: batch.IntType}, {Name: "m", Type: batch.IntType},
		{Name: "ip", Type: batch.InetType}, {Name: "pad", Type: batch.TextType}, {Name: "k", Type: key},
	}}
	spread, nulls := batchtest.Pick(r, 1, 5, 60, 500), batchtest.Pick(r, 0, 0, 5, 40)
	stride := batchtest.Pick[int64](r, 1, 3, math.MaxInt64/1000)
	maybe := func(v batch.Value) batch.Value {
		v.Null = r.IntN(100) < nulls
		return v
	}
	table.rows = batch.New(table.schema[:5])
	for id := range rows {
		ip := batch.Addr{Hi: uint64(r.IntN(64)) << 58, Bits: uint8(r.IntN(8)), V6: r.IntN(4) == 0}
		if r.IntN(3) == 0 {
			ip.Bits, ip.Hi = ip.MaxBits(), ip.Hi|uint64(r.IntN(2))<<32
		}
		table.rows.AppendRow(batch.IntValue(int64(id)), maybe(batch.IntValue(stride*int64(r.IntN(spread)-spread/2))),
			maybe(batch.IntValue(int64(r.IntN(40)))), maybe(batch.Value{Type: batch.InetType, Addr: ip}),
			batch.TextValue(strings.Repeat("x", r.IntN(600))))
	}
	table.rows.Cols = append(table.rows.Cols, batchtest.Vector(r, key, rows, spread))
	return table
}

func joinCondition(r *rand.Rand, terms int) string {
	conditions := []string{"true"}
	for range terms {
		conditions = append(conditions, batchtest.Pick(r,
			"n = rn", "rn = n", "k = rk", "k is not distinct from rk", "n is not distinct from rn", "m + 1 = rm", "m = rm",
			"m < rm", "m <= rm", "rm < m", "n >= rn", "k > rk", "m between rm and rm + 2", "rm between m - 1 and m", "m <> rm",
			"ip <<= rip", "ip << rip", "ip >>= rip", "rip << ip", "m > 10", "rm < 30", "rn is null", "(m + rm) % 7 = 0",
			"(m = rm or n = rn)", "null::boolean", "id + 1 = rid",
		))
	}
	return strings.Join(conditions, " and ")
}

// joinModel tries every pair. Its rows are id and rid, or id and a mark.
func joinModel(t *testing.T, table rigTable, lefts int, spec *opgraph.Join) (rows []string, tooMany bool) {
	t.Helper()
	scope := expr.Scope{Columns: slices.Clone(table.schema)}
	for _, c := range table.schema {
		scope.Columns = append(scope.Columns, batch.Column{Name: "r" + c.Name, Type: c.Type})
	}
	compile := func(e *expr.Expr) *expr.Program {
		bound, err := expr.Bind(expr.And(e, expr.Const(batch.BoolValue(true))), scope)
		if err != nil {
			t.Fatal(err)
		}
		return expr.Compile(bound)
	}
	on, in := compile(spec.On), compile(spec.In)
	right := table.rows.Slice(lefts, table.rows.Rows)
	used, repeated := make([]bool, right.Rows), table.rows.Like()
	for id := range lefts {
		repeated.Gather(table.rows, slices.Repeat([]int32{int32(id)}, right.Rows))
		pairs := &batch.Batch{Rows: right.Rows, Cols: slices.Concat(repeated.Cols, right.Cols)}
		passed, err := on.Filter(pairs, nil)
		tests, testErr := in.Eval(pairs)
		if err = errors.Join(err, testErr); err != nil {
			t.Fatal(err)
		}
		mark := batch.BoolValue(false)
		for _, row := range passed {
			used[row] = true
			if test := tests.Value(int(row)); mark.Int == 0 && (test.Null || test.Int == 1) {
				mark = test
			}
			if spec.Kind <= opgraph.Full || spec.Kind == opgraph.Single {
				rows = append(rows, joinRow(batch.IntValue(int64(id)), batch.IntValue(int64(lefts)+int64(row))))
			}
		}
		switch kind, id := spec.Kind, batch.IntValue(int64(id)); {
		case kind == opgraph.Mark:
			rows = append(rows, joinRow(id, mark))
		case kind == opgraph.Semi && len(passed) > 0, kind == opgraph.Anti && len(passed) == 0:
			rows = append(rows, joinRow(id))
		case (kind == opgraph.Left || kind == opgraph.Full || kind == opgraph.Single) && len(passed) == 0:
			rows = append(rows, joinRow(id, batch.NullValue(batch.IntType)))
		case kind == opgraph.Single && len(passed) > 1:
			tooMany = true
		}
	}
	for row := range used {
		if !used[row] && (spec.Kind == opgraph.Right || spec.Kind == opgraph.Full) {
			rows = append(rows, joinRow(batch.NullValue(batch.IntType), batch.IntValue(int64(lefts+row))))
		}
	}
	return rows, tooMany
}

func joinRow(values ...batch.Value) string {
	row := &batch.Batch{}
	for _, v := range values {
		row.Cols = append(row.Cols, &batch.Vector{Type: v.Type})
	}
	row.AppendRow(values...)
	return batchtest.Rows(row)[0]
}

func TestJoinsMatchEveryPairTried(t *testing.T) {
	var spilled int64
	for seed := range 200 {
		r := batchtest.Rand(seed)
		lefts, rights := batchtest.Pick(r, 0, 1, 40, 40, 70), batchtest.Pick(r, 0, 1, 10, 250, 250)
		table, kind := joinTable(r, batchtest.Pick(r, batchtest.Types...), lefts+rights), opgraph.JoinKind(seed%8)
		// The padding is read only to make the right side spill.
		on, result := joinCondition(r, r.IntN(4))+" and length(rpad) + id >= 0", "id, rid"
		if r.IntN(2) == 0 {
			on, _, _ = strings.Cut(on, " and length")
		}
		switch kind {
		case opgraph.Semi, opgraph.Anti:
			result = "id"
		case opgraph.Mark:
			on, result = on+" test "+joinCondition(r, r.IntN(3)), "id, mark"
		}
		text := rigLocal(fmt.Sprintf(`r = scan t | select id >= %d | project id as rid, n as rn, m as rm, ip as rip, pad as rpad, k as rk;
			scan t | select id < %[1]d | %s join r on %s | result %s`, lefts, kind, on, result))
		spec := rigPlan(t, table.schema, text).Result.Inputs[0].Spec.(*opgraph.Join)
		want, tooMany := joinModel(t, table, lefts, spec)
		if !tooMany {
			spilled += rigExpect(t, table, text, false, want)
			continue
		}
		for _, rig := range rigs {
			if _, _, err := rig.run(t, table, text); err == nil || !strings.Contains(err.Error(), "more than one row") {
				t.Fatalf("seed %d, %+v: %s: got %v", seed, rig, text, err)
			}
		}
	}
	if spilled == 0 {
		t.Error("no join spilled")
	}
}

// The answers here follow by arithmetic, and trying every pair would never end.
func TestLargeJoins(t *testing.T) {
	const n = 60_000
	table := rigNumbers(n)
	for _, c := range []struct {
		right, join string
		want        int
	}{
		{"n as r", "join r on n = r", n},
		{"(n * 2)::text as r", "full join r on n::text = r", n + n/2},
		{"case when n % 2 = 0 then 0 else n end as r", "join r on n = r", n},
		{"n * 3 as lo, n * 3 + 1 as hi", "join r on n between lo and hi", n / 3 * 2},
		{"n - 1 as r, case when n = 0 then 'x' else '5' end as v", "join r on n = r and n < v::int", 5},
		{"n as r", "anti join r on n < r", 1},
		{"n as r", "semi join r on n <> r", n},
		{"nullif(n * 2, 2) as r", "mark join r test n = r | select mark is null", n/2 + 1},
		{"set_masklen('10.0.0.0'::inet + n * 4, 31) as net", "join r on '10.0.0.0'::inet + n <<= net", n / 2},
	} {
		text := rigLocal("r = scan t | project " + c.right + "; scan t | " + c.join + " | group: count(*) | result")
		for _, r := range []rig{{cores: 2}, {cores: 3, memory: 2 << 20}} {
			if got, _, err := r.run(t, table, text); err != nil || !slices.Equal(got, []string{fmt.Sprint(c.want)}) {
				t.Errorf("%+v: %s: got %v, %v; want %d", r, text, got, err, c.want)
			}
		}
	}
}

func TestJoinSplitsAgainWhenPartsAreTooLarge(t *testing.T) {
	const n = 40_000
	text := rigLocal("r = scan t | project n + 5 as r; scan t | full join r on n = r | group: count(*), count(n), count(r) | result")
	got, spilled, err := rig{cores: 2, memory: 64 << 10}.run(t, rigNumbers(n), text)
	want := joinRow(batch.IntValue(n+5), batch.IntValue(n), batch.IntValue(n))
	if err != nil || spilled == 0 || !slices.Equal(got, []string{want}) {
		t.Errorf("got %v, %v, with %d bytes spilled; want %s", got, err, spilled, want)
	}
}

func TestEndlessJoinStops(t *testing.T) {
	table := rigNumbers(300_000)
	// Only the first pair passes, so nothing downstream would notice the end.
	plan := rigPlan(t, table.schema, rigLocal("r = scan t | project n as r; scan t | join r on n + r = 0 | result"))
	for _, r := range []rig{{cores: 1}, {cores: 3}} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := exec.Start(r.env(t, table), plan.Plan.Graphs[0]).Sink(ctx, plan.Result, func(int, *batch.Batch) error {
			cancel()
			return nil
		})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%+v: got %v", r, err)
		}
	}
}

func BenchmarkJoin(b *testing.B) {
	const rows = 2_000_000
	table := rigNumbers(rows)
	for _, c := range [][2]string{
		{"select n < 20000 | project n as r", "n % 20000 = r"},
		{"project n * 4 as r", "n * 7919 % 2000000 = r"},
		{"select n < 200000 | project n * 1000003 as r", "n % 200000 * 1000003 = r"},
		{"select n < 200000 | project n as r, n % 7 as s", "n % 200000 = r and n % 7 = s"},
		{"select n < 100000 | project set_masklen('10.0.0.0'::inet + n * 16, 29) as r", "'10.0.0.0'::inet + n * 7919 % 2000000 <<= r"},
	} {
		b.Run(c[1], func(b *testing.B) {
			plan := rigPlan(b, table.schema, rigLocal("r = scan t | "+c[0]+"; scan t | join r on "+c[1]+" | result"))
			env := rig{cores: 1}.env(b, table)
			for b.Loop() {
				if _, err := exec.Start(env, plan.Plan.Graphs[0]).Sink(b.Context(), plan.Result, runDiscard); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/rows, "ns/row")
		})
	}
}
