package exec_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
	"github.com/pierql/pier/opgraph/exec"
)

// rigPublished is the one published table, which a lookup searches row by row.
type rigPublished struct {
	t *testing.T
	rigTable
	// asked has the columns of the last request.
	asked atomic.Value
}

func (p *rigPublished) give(rows []int32, columns batch.Schema, emit func(*batch.Batch) error) error {
	p.asked.Store(strings.Join(columns.Names(), " "))
	lent := batch.New(columns)
	for some := range slices.Chunk(rows, 100) {
		lent.Reset(0)
		for i, c := range columns {
			lent.Cols[i].AppendSelected(p.rows.Cols[p.schema.Index(c.Name)], some)
		}
		lent.Rows = len(some)
		if err := emit(lent); err != nil {
			return err
		}
	}
	return nil
}

func (p *rigPublished) Read(_ context.Context, _ *opgraph.Read, columns batch.Schema, emit exec.Emit) error {
	return p.give(batchtest.Numbers(p.rows.Rows), columns, func(b *batch.Batch) error { return emit(0, b) })
}

func (p *rigPublished) Lookup(_ context.Context, _, column string, keys *batch.Vector, columns batch.Schema, emit func(*batch.Batch) error) error {
	asked, stored := &batch.Batch{Cols: []*batch.Vector{keys}}, &batch.Batch{Cols: p.rows.Cols[p.schema.Index(column):][:1]}
	order := batchtest.Numbers(keys.Len())
	slices.SortFunc(order, func(a, b int32) int { return batchtest.CompareRows(asked, int(a), asked, int(b)) })
	for i, at := range order {
		if keys.IsNull(int(at)) || i > 0 && batchtest.CompareRows(asked, int(at), asked, int(order[i-1])) == 0 {
			p.t.Errorf("the key %v is NULL or repeated", keys.Value(int(at)))
		}
	}
	return p.give(slices.DeleteFunc(batchtest.Numbers(p.rows.Rows), func(row int32) bool {
		_, found := slices.BinarySearchFunc(order, row, func(at, row int32) int { return batchtest.CompareRows(asked, int(at), stored, int(row)) })
		return !found
	}), columns, emit)
}

func TestReadAsksOnlyForTheColumnsRead(t *testing.T) {
	table := joinTable(batchtest.Rand(1), batch.TextType, 300)
	published := &rigPublished{t: t, rigTable: table}
	table.published = published
	rigExpect(t, table, rigLocal("read p by n as (id bigint, n bigint, pad text) | select id > 297 | result id"), false, []string{"298", "299"})
	if asked := published.asked.Load(); asked != "id" {
		t.Errorf("it asked for %q", asked)
	}
}

func TestFetchesMatchEveryPairTried(t *testing.T) {
	for seed := range 100 {
		r := batchtest.Rand(seed)
		lefts, rights, key := batchtest.Pick(r, 0, 1, 40, 150), batchtest.Pick(r, 0, 10, 250, 250), batchtest.Pick(r, batchtest.Types...)
		table, kind := joinTable(r, key, lefts+rights), batchtest.Pick(r, opgraph.Inner, opgraph.Left, opgraph.Semi, opgraph.Anti)
		table.published = &rigPublished{t: t, rigTable: rigTable{schema: table.schema, rows: table.rows.Slice(lefts, lefts+rights)}}
		// The padding is read only to fill the budget.
		by := batchtest.Pick(r, "k = k", "n = n", "m = m + 1", "m = 7")
		on, result := joinCondition(r, r.IntN(3))+batchtest.Pick(r, "", " and length(rpad) + length(pad) >= 0"), "id, rid"
		if kind == opgraph.Semi || kind == opgraph.Anti {
			result = "id"
		}
		join := rigLocal(fmt.Sprintf(`r = scan t | project id as rid, n as rn, m as rm, ip as rip, pad as rpad, k as rk;
			scan t | %s join r on r%s and %s | result %s`, kind, by, on, result))
		want, _ := joinModel(t, table, lefts, rigPlan(t, table.schema, join).Result.Inputs[0].Spec.(*opgraph.Join))
		rigExpect(t, table, rigLocal(fmt.Sprintf(`scan t | select id < %d | %s fetch p by %s on %s
			as (id bigint as rid, n bigint as rn, m bigint as rm, ip inet as rip, pad text as rpad, k %s as rk) | result %s`,
			lefts, kind, by, on, key, result)), false, want)
	}
}

func TestFetchGathersKeys(t *testing.T) {
	table := rigNumbers(100_000)
	published := &rigPublished{t: t, rigTable: rigNumbers(1000)}
	table.published = published
	for value, want := range map[string]string{
		"n % 10": "[{lookups 1} {keys 10} {rows fetched 10}]", "null": "[{lookups 0} {keys 0} {rows fetched 0}]",
		"n": fmt.Sprintf("[{lookups %d} {keys 100000} {rows fetched 1000}]", 1+100_000/limits.FetchKeys),
	} {
		text := rigLocal("scan t | fetch p by n = " + value + " as (unread text, n bigint as found) | group: count(*) | result")
		if _, stats := (rig{cores: 1}).analyze(t, table, text); fmt.Sprint(stats["fetch"].Counts) != want {
			t.Errorf("by %s: %v", value, stats["fetch"].Counts)
		}
	}
}

// endlessKey has ever more rows for any key.
type endlessKey struct {
	exec.Tables
	batches int
	budget  *exec.Budget
	peak    int64
}

func (e *endlessKey) Lookup(_ context.Context, _, _ string, _ *batch.Vector, _ batch.Schema, emit func(*batch.Batch) error) error {
	b := batch.New(batch.Schema{{Type: batch.IntType}, {Type: batch.TextType}})
	for range 1000 {
		b.AppendRow(batch.IntValue(0), batch.TextValue(strings.Repeat("x", 100)))
	}
	for range e.batches {
		if err := emit(b); err != nil {
			return err
		}
		e.peak = max(e.peak, e.budget.Used())
	}
	return nil
}

func TestFetchOfAHugeKeyStaysWithinTheBudget(t *testing.T) {
	const memory = 1 << 20
	table := rigNumbers(2)
	env := rig{cores: 1, memory: memory}.env(t, table)
	tables := &endlessKey{batches: 300, budget: env.Budget}
	env.Tables = tables
	rows, _, err := rigRun(t.Context(), t, env, rigPlan(t, table.schema,
		rigLocal("scan t | left fetch p by k = n as (k bigint, s text) | group by n: count(*), sum(length(s)) | sort n | result")))
	if fmt.Sprint(rows) != "[0|300000|30000000 1|1|NULL]" || err != nil || tables.peak == 0 || tables.peak > memory {
		t.Errorf("got %v, %v, with %d bytes in use", rows, err, tables.peak)
	}
}

func TestBloomJoinLosesNoRow(t *testing.T) {
	// The filter is 1 MB, so a copy for each row would be 100 GB.
	rows, stats := rig{cores: 2}.analyze(t, rigNumbers(100_000), rigLocal(`
		f = scan t | unnest array[0, 1, 2, 3, 4, 5] as i | partial group: bloom_filter(2 * (n + 100000 * i), 600000) as f | merge;
		scan t | join f | select bloom_contains(f, nullif(n, 0)) | group by n % 2 as odd: count(*) as passed
		| sort odd | result odd, passed between 1 and 1000, passed = 49999`))
	if fmt.Sprint(rows) != "[0|false|true 1|true|false]" || stats["merge"].Bytes < 900_000 {
		t.Errorf("got %v, by a filter of %d bytes", rows, stats["merge"].Bytes)
	}
}

func TestHashesAreThoseOfPut(t *testing.T) {
	table := rigNumbers(50)
	var want []string
	one, two := make([]uint64, 50), make([]uint64, 50)
	x := &batch.Vector{Type: batch.TextType}
	x.Fill(batch.TextValue("x"), 50)
	batch.Hash(one, table.rows.Cols[0])
	batch.Hash(two, table.rows.Cols[0], x)
	for i := range one {
		want = append(want, fmt.Sprintf("%d|%d|true", batch.PartitionOf(one[i]), two[i]>>1))
	}
	rigExpect(t, table, rigLocal("scan t | result partition_of(n), hash(n, 'x'), hash(nullif(n, 3)) >= 0"), false, want)
}

func TestSpillIsBounded(t *testing.T) {
	table := rigNumbers(400_000)
	env := rig{cores: 2, memory: 64 << 10}.env(t, table)
	env.Budget.Disk = 1 << 20
	run := func(where string) error {
		_, _, err := rigRun(t.Context(), t, env, rigPlan(t, table.schema, rigLocal("scan t | select "+where+" | project hash(n) | queue | group: max(hash) | result")))
		return err
	}
	if err := run("true"); err == nil || !strings.Contains(err.Error(), "spill more than 1 MB") {
		t.Errorf("got %v", err)
	}
	for range 3 {
		if err := run("n < 80000"); err != nil {
			t.Errorf("the space was not given back: %v", err)
		}
	}
}
