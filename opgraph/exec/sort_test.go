package exec_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
)

func TestSortAndTopMatchAModel(t *testing.T) {
	var spilled int64
	for seed, typ := range batchtest.Types {
		r := batchtest.Rand(seed)
		rows := batchtest.Pick(r, 30, 6000, 6000)
		k := batchtest.Vector(r, typ, rows, batchtest.Pick(r, 5, 100000))
		table := rigNumbers(rows)
		table.schema, table.rows.Cols = append(table.schema, batch.Column{Name: "k", Type: typ}), append(table.rows.Cols, k)

		sign, keys := 1, "k, -n"
		if seed%2 == 0 {
			sign, keys = -1, "k desc, -n"
		}
		sorted := batchtest.Numbers(rows)
		slices.SortFunc(sorted, func(i, j int32) int { return cmp.Or(sign*batch.Compare(k, int(i), k, int(j)), int(j-i)) })
		out := table.rows.Like()
		out.Gather(table.rows, sorted)
		want := batchtest.Rows(out)

		spilled += rigExpect(t, table, rigLocal("scan t | sort "+keys+" | result"), true, want)
		rigExpect(t, table, rigLocal("scan t | sort "+keys+" | queue | limit 20 offset 5 | result"), true, want[5:25])
		for _, n := range []int{0, 1, 25, 2500} {
			top := fmt.Sprintf("top %d by %s", n, keys)
			plan := "opgraph p on all { scan t | " + top + " | tree x; } opgraph q on proxy { receive x | " + top + " | result; }"
			rigExpect(t, table, plan, true, want[:min(n, rows)])
		}
	}
	if spilled == 0 {
		t.Error("nothing spilled")
	}
}

func TestSortMergesInSeveralPasses(t *testing.T) {
	const rows = 100_000
	var want []string
	for n := range rows {
		want = append(want, strconv.Itoa(n))
	}
	rigExpect(t, rigNumbers(rows), rigLocal("scan t | project n * 7919 % 100000 as n | sort n | result"), true, want)
}

func TestTopBreaksTiesTheSameWayEverywhere(t *testing.T) {
	rigExpect(t, rigNumbers(5000), rigLocal("scan t | project 5000 - n as n | top 3 by n % 2 | result"), true, []string{"2", "4", "6"})
}
