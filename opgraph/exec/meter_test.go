package exec_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec"
)

// impatient is cancelled once it has been asked so many times.
type impatient struct {
	context.Context
	left int
}

func (c *impatient) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

// Each of these would take minutes or hours for its one row, as would folding the constant.
func TestSlowExpressionsAreCancelled(t *testing.T) {
	table := rigNumbers(1)
	for _, slow := range []string{
		`repeat('a', 16000000 + n) ~ '(a{1,30}){1,30}[bc]'`,
		`regexp_count(repeat('a', 300000 + n), 'a*b|a') = 1`,
		`repeat('a', 5000000 + n) like '%' || repeat('a_', 100000) || 'b%'`,
		`('[' || repeat('1,', 200000 + n) || '2]')::json @> ('[' || repeat('2,', 200000) || '2]')::json`,
		`regexp_count('` + strings.Repeat("a", 300000) + `', 'a*b|a') = n`,
	} {
		for _, operator := range []string{"select ", "project "} {
			plan := rigPlan(t, table.schema, rigLocal("scan t | "+operator+slow+" | result"))
			_, _, err := rigRun(&impatient{t.Context(), 50}, t, rig{cores: 1}.env(t, table), plan)
			if !errors.Is(err, context.Canceled) {
				t.Errorf("%s%.80s gave %v", operator, slow, err)
			}
		}
	}
}

func TestLongCutset(t *testing.T) {
	rows, _, err := rig{cores: 1}.run(t, rigNumbers(1),
		rigLocal(`scan t | project btrim(repeat('é', 1000000 + n) || 'xéyè', repeat('è', 1000000) || 'é') = 'xéy' | result`))
	if err != nil || !slices.Equal(rows, []string{"true"}) {
		t.Errorf("got %q, %v", rows, err)
	}
}

func TestComputedValuesShareALimit(t *testing.T) {
	var columns []string
	for i := range 20 {
		columns = append(columns, fmt.Sprintf("length(repeat('x', 15000000 + n + %d))", i))
	}
	_, _, err := rig{cores: 1}.run(t, rigNumbers(1), rigLocal("scan t | project "+strings.Join(columns, ", ")+" | result"))
	if err == nil || !strings.Contains(err.Error(), "would pass the limit of 256 MB") {
		t.Errorf("got %v", err)
	}
}

func TestJoinDividesBatchesOfOneLongValue(t *testing.T) {
	table := rigNumbers(300)
	plan := rigPlan(t, table.schema, rigLocal(
		"long = scan t | select n = 0 | project repeat('x', 100000 + n) as s, n as m; scan t | join long on n >= m | result n, s"))
	run := exec.Start(rig{cores: 1}.env(t, table), plan.Plan.Graphs[0])
	defer run.Close()
	rows := 0
	_, err := run.Sink(t.Context(), plan.Result, func(_ int, b *batch.Batch) error {
		if rows += b.Rows; b.Size() > limits.RepeatedBatchBytes {
			t.Errorf("a batch has %d bytes", b.Size())
		}
		return nil
	})
	if err != nil || rows != 300 {
		t.Errorf("got %d rows, %v", rows, err)
	}
}
