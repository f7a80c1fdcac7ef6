package exec_test

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
	"github.com/pierql/pier/opgraph/exec"
)

// groupPlans groups t in one step, and in two with a tree between them.
func groupPlans(group, after string) []string {
	return []string{
		rigLocal("scan t | group " + group + after + " | result"),
		"opgraph p on all { scan t | partial group " + group + " | tree x; } opgraph q on proxy { receive x | merge" + after + " | result; }",
	}
}

// groupsBySorting lists the rows of each group of equal keys.
func groupsBySorting(keys *batch.Batch) (groups [][]int32) {
	sorted := batchtest.Numbers(keys.Rows)
	slices.SortStableFunc(sorted, func(i, j int32) int { return batchtest.CompareRows(keys, int(i), keys, int(j)) })
	for n, row := range sorted {
		if n == 0 || batchtest.CompareRows(keys, int(row), keys, int(sorted[n-1])) != 0 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], row)
	}
	return groups
}

func TestGroupMatchesAModel(t *testing.T) {
	const aggregates = `: count(*) as n, count(x) as xs, sum(x::numeric) as total, max(s) as last, count(distinct s) as kinds,
		min(id) filter (where x > 0) as positive, string_agg(id::text, ',' order by id) as ids`
	var spilled int64
	for seed := range 14 {
		r := batchtest.Rand(seed)
		types := []batch.Type{batchtest.Types[seed%len(batchtest.Types)], batchtest.Pick(r, batchtest.Types...)}
		rows, width := batchtest.Pick(r, 40, 4000), 1+seed/len(batchtest.Types)
		keys := batchtest.Batch(r, types, rows, batchtest.Pick(r, 4, 3000, 100000))
		x, s := batchtest.Vector(r, batch.IntType, rows, 100), batchtest.Vector(r, batch.TextType, rows, 20)
		table := rigTable{
			schema: batch.Schema{{Name: "j", Type: types[0]}, {Name: "k", Type: types[1]}, {Name: "x", Type: x.Type}, {Name: "s", Type: s.Type}, {Name: "id", Type: x.Type}},
			rows:   &batch.Batch{Rows: rows, Cols: append(slices.Clone(keys.Cols), x, s, rigNumbers(rows).rows.Cols[0])},
		}
		keys.Cols = keys.Cols[:width]
		var want []string
		for _, group := range groupsBySorting(keys) {
			var texts, ids []string
			xs, sum, total, last, positive := 0, new(big.Int), "NULL", "NULL", "NULL"
			for _, row := range group {
				ids = append(ids, fmt.Sprint(row))
				if !x.IsNull(int(row)) {
					xs, total = xs+1, sum.Add(sum, big.NewInt(x.Ints[row])).String()
					if x.Ints[row] > 0 && positive == "NULL" {
						positive = fmt.Sprint(row)
					}
				}
				if !s.IsNull(int(row)) {
					texts = append(texts, s.Strs[row])
				}
			}
			if slices.Sort(texts); len(texts) > 0 {
				last = texts[len(texts)-1]
			}
			want = append(want, fmt.Sprintf("%d|%d|%s|%s|%d|%s|%s", len(group), xs, total, last, len(slices.Compact(texts)), positive, strings.Join(ids, ",")))
		}
		by := "by " + strings.Join([]string{"j", "k"}[:width], ", ")
		for _, plan := range groupPlans(by+aggregates, " | project n, xs, total, last, kinds, positive, ids") {
			spilled += rigExpect(t, table, plan, false, want)
		}
		distinct := "scan t | project" + by[2:] + " | distinct"
		for _, plan := range []string{
			rigLocal(distinct + " | group: count(*) | result"),
			"opgraph p on all { " + distinct + " | tree x; } opgraph q on proxy { receive x | distinct | group: count(*) | result; }",
		} {
			rigExpect(t, table, plan, false, []string{fmt.Sprint(len(want))})
		}
	}
	if spilled == 0 {
		t.Error("nothing spilled")
	}
}

// The largest partitions here are split twice on the tightest rigs, and the
// roomy ones merge their workers' tables in parallel.
func TestGroupOfManyKeys(t *testing.T) {
	const keys = 50_000
	var want []string
	for key := range keys {
		want = append(want, fmt.Sprintf("%d|2|%d", key, 2*key+keys))
	}
	for _, plan := range groupPlans(fmt.Sprintf("by n %% %d as k: count(*) as rows, sum(n) as total", keys), "") {
		rigExpect(t, rigNumbers(2*keys), plan, false, want)
	}
}

func TestGroupOfNoRows(t *testing.T) {
	for _, plan := range groupPlans(": count(*) as a, sum(n) as b, count(distinct n) as c, array_agg(n) as d", "") {
		rigExpect(t, rigNumbers(0), plan, false, []string{"0|NULL|0|NULL"})
	}
	for _, plan := range groupPlans("by n: count(*) as a", "") {
		rigExpect(t, rigNumbers(0), plan, false, nil)
	}
}

func TestGroupFilterGuardsItsArguments(t *testing.T) {
	rigExpect(t, rigNumbers(4), rigLocal("scan t | group: sum(6 / n) filter (where n > 0) | result"), false, []string{"11"})
}

func TestDistinctValuesOrderedByAnotherColumn(t *testing.T) {
	for _, plan := range groupPlans(": string_agg(distinct (n % 3)::text, ',' order by n desc)", "") {
		rigExpect(t, rigNumbers(8), plan, false, []string{"1,0,2"})
	}
}

func TestGroupWithLargeStatesUnderATinyBudget(t *testing.T) {
	for _, plan := range groupPlans("by n % 2 as k: count(distinct n) as kinds, median(n) as middle", "") {
		rigExpect(t, rigNumbers(20_000), plan, false, []string{"0|10000|9999", "1|10000|10000"})
	}
}

// groupEndless is a table whose n counts up to rows, with nothing held in memory.
func groupEndless(rows int64) rigTable {
	table := rigNumbers(0)
	table.scan = func(_ context.Context, req *access.Request) error {
		var next atomic.Int64
		errs := make([]error, req.Workers.Cores())
		req.Workers.Parallel(len(errs), func(worker int) {
			b, step := batch.New(req.Columns), int64(req.BatchRows)
			for lo := next.Add(step) - step; lo < rows && errs[worker] == nil; lo = next.Add(step) - step {
				b.Reset(int(min(step, rows-lo)))
				for _, v := range b.Cols {
					for i := range v.Ints {
						v.Ints[i] = lo + int64(i)
					}
				}
				errs[worker] = req.Emit(worker, b)
			}
		})
		return errors.Join(errs...)
	}
	return table
}

func TestGroupThatCannotSpillFailsClearly(t *testing.T) {
	plan := rigLocal("scan t | group: string_agg(repeat('x', 1000 + n % 2), '') | result")
	_, _, err := rig{cores: 2, memory: 1 << 20}.run(t, groupEndless(200_000), plan)
	if err == nil || !strings.Contains(err.Error(), "one group need more than 64 MB") {
		t.Errorf("got %v", err)
	}
}

// Each group fits what a group may have, but no two do together.
func TestLargeGroupsTakeTurns(t *testing.T) {
	plan := rigLocal("scan t | group by n % 3 as k: mode() within group (order by repeat('x', 2000 + n % 3)) as m | sort k | project length(m) | result")
	rows, _, err := rig{cores: 3, batchRows: 200, memory: 1 << 20}.run(t, groupEndless(60_000), plan)
	if err != nil || !slices.Equal(rows, []string{"2000", "2001", "2002"}) {
		t.Errorf("got %v, %v", rows, err)
	}
}

func TestPartialGroupNeverSpills(t *testing.T) {
	table := rigNumbers(50_000)
	plan, env := rigPlan(t, table.schema, groupPlans("by n: count(*)", "")[1]), rig{cores: 4, memory: 256 << 10}.env(t, table)
	env.Runtime.(*rigRuntime).scratchErr = errors.New("no disk")
	var rows atomic.Int64
	_, err := exec.Start(env, plan.Namespaces[0].From).Sink(t.Context(), plan.Namespaces[0].Sink, func(_ int, b *batch.Batch) error {
		rows.Add(int64(b.Rows))
		return nil
	})
	if err != nil || rows.Load() != 50_000 {
		t.Errorf("got %d rows, %v", rows.Load(), err)
	}
}

func TestLiveMemoryStaysWithinTheBudget(t *testing.T) {
	const rows, budget = 1_500_000, 16 << 20
	liveHeap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, stage := range []string{"group by n: count(*) as c, sum(n) as s", "sort -n", "queue"} {
		table := groupEndless(rows)
		var batches, peak atomic.Int64
		sample := func() {
			if batches.Add(1)%50 == 0 {
				peak.Store(max(peak.Load(), liveHeap()))
			}
		}
		scan := table.scan
		table.scan = func(ctx context.Context, req *access.Request) error {
			emit := req.Emit
			req.Emit = func(worker int, b *batch.Batch) error {
				sample()
				return emit(worker, b)
			}
			return scan(ctx, req)
		}
		plan, env := rigPlan(t, table.schema, rigLocal("scan t | "+stage+" | result")), rig{cores: 1, memory: budget}.env(t, table)
		before := liveHeap()
		var got atomic.Int64
		_, err := exec.Start(env, plan.Plan.Graphs[0]).Sink(t.Context(), plan.Result, func(_ int, b *batch.Batch) error {
			got.Add(int64(b.Rows))
			sample()
			return nil
		})
		if held := peak.Load() - before; err != nil || got.Load() != rows || held > budget*3/4 {
			t.Errorf("%s: %d rows, %v, with %d KB live", stage, got.Load(), err, held>>10)
		}
	}
}
