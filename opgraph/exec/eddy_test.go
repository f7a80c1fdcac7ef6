package exec_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
)

func TestEddiesMatchTheFixedPlan(t *testing.T) {
	var spilled int64
	found := 0
	for seed := range 100 {
		r := batchtest.Rand(seed)
		table := joinTable(r, batch.TextType, 300)
		var held string
		var steps []string
		result := "id"
		for i := range 1 + r.IntN(4) {
			if r.IntN(3) == 0 {
				steps = append(steps, batchtest.Pick(r, "select m > 5", "select pad like '%xxx%'", "select k is not null", "select m <> 3, select 100 / (m - 3) > 4"))
				continue
			}
			// The padding is read only to fill the budget.
			on := batchtest.Pick(r, "m = m#", "m = m# and id < id#", "id = id# + 1", "id between id# and id# + 1", "id = id# and ip <<= ip#", "id = id# and n = n#") +
				batchtest.Pick(r, "", " and length(pad#) + id >= 0", " and pad# <> pad")
			kind := batchtest.Pick(r, "", "semi", "anti")
			number := strings.NewReplacer("#", fmt.Sprint(i))
			if kind == "" {
				result += number.Replace(", id#")
			}
			held += number.Replace("r# = scan t | select id % " + batchtest.Pick(r, "2", "7") + " = 0 | project id as id#, n as n#, m as m#, ip as ip#, pad as pad#;")
			steps = append(steps, number.Replace(kind+" join r# on "+on))
			if r.IntN(3) == 0 {
				steps[len(steps)-1] = number.Replace("semi join r# on id = id# and pad# = pad, select 1 / (1 - id % 2 * id % 7) <= 1")
				result = strings.TrimSuffix(result, number.Replace(", id#"))
			}
		}
		list := strings.Join(steps, ", ")
		want, _, err := rigs[0].run(t, table, rigLocal(held+"scan t | "+strings.ReplaceAll(list, ", ", " | ")+" | result "+result))
		if err != nil {
			t.Fatal(err)
		}
		found += len(want)
		spilled += rigExpect(t, table, rigLocal(held+"scan t | eddy "+list+" | result "+result), false, want)
	}
	if spilled == 0 || found < 1000 {
		t.Errorf("the eddies gave %d rows and spilled %d bytes", found, spilled)
	}
}

func TestEddyFollowsSelectivities(t *testing.T) {
	const rows = 200_000
	// In the first half the select passes one row in 100 and the join all; then they swap.
	text := rigLocal(`r = scan t | select n < 100000 or n % 100 = 0 | project n as m;
		scan t | eddy semi join r on n = m, select n >= 100000 or n % 100 = 0 | group: count(*) | result`)
	got, stats := rig{cores: 1, batchRows: 500}.analyze(t, rigNumbers(rows), text)
	counts := stats["eddy"].Counts
	if fmt.Sprint(got) != "[2000]" || len(counts) != 3 {
		t.Fatalf("got %v and %v", got, counts)
	}
	// Either fixed order looks at 301,000 rows, and the best at 202,000.
	if work := counts[0].N + counts[1].N; work > 210_000 || counts[2].N < 2 {
		t.Errorf("the counts are %v", counts)
	}
	if _, again := (rig{cores: 1, batchRows: 500}).analyze(t, rigNumbers(rows), text); !slices.Equal(again["eddy"].Counts, counts) {
		t.Errorf("the same input gave %v and then %v", counts, again["eddy"].Counts)
	}
}

func TestEddyKeepsAGuardBeforeWhatCanFail(t *testing.T) {
	rigExpect(t, rigNumbers(20_000), rigLocal(`r = values (19999) as (m);
		scan t | eddy anti join r on n = m, select n::text <> '15000', select 1 / (n - 15000) + 1 / (n - 19999) = 1 | result`), false, []string{"15001"})
}
