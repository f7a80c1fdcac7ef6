package exec_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
	"github.com/pierql/pier/opgraph/exec"
)

func TestSymmetricJoinsMatchEveryPairTried(t *testing.T) {
	var spilled int64
	for seed := range 80 {
		r := batchtest.Rand(seed)
		lefts, rights := batchtest.Pick(r, 0, 1, 40, 150, 150), batchtest.Pick(r, 0, 10, 200, 200)
		table := joinTable(r, batchtest.Pick(r, batchtest.Types...), lefts+rights)
		// The padding is read only to fill the budget.
		on := batchtest.Pick(r, "k = rk", "rn = n", "k is not distinct from rk", "m + 1 = rm") + " and " + joinCondition(r, r.IntN(3)) +
			batchtest.Pick(r, "", " and length(rpad) + length(pad) >= 0")
		text := rigLocal(fmt.Sprintf(`all = scan t; r = %s | select id >= %d | project id as rid, n as rn, m as rm, ip as rip, pad as rpad, k as rk;
			all | select id < %[2]d | symmetric join r on %s | result id, rid`, batchtest.Pick(r, "all", "scan t", "scan t"), lefts, on))
		want, _ := joinModel(t, table, lefts, rigPlan(t, table.schema, text).Result.Inputs[0].Spec.(*opgraph.Join))
		spilled += rigExpect(t, table, text, false, want)
	}
	if spilled == 0 {
		t.Error("no join spilled")
	}
}

// handReader gives what a test sends it. Like a namespace, it heeds only Close.
type handReader struct {
	batches chan *batch.Batch
	closed  chan struct{}
}

func (r handReader) Next(context.Context, int) (*batch.Batch, error) {
	select {
	case b := <-r.batches:
		return b, nil
	case <-r.closed:
		return nil, nil
	}
}

func (r handReader) Close() { close(r.closed) }

type handExchange map[string]handReader

func (x handExchange) Open(op *opgraph.Op) exec.Reader { return x[op.Spec.(*opgraph.Input).Name] }

func handInputs(env *exec.Env) (a, b chan *batch.Batch) {
	a, b = make(chan *batch.Batch), make(chan *batch.Batch)
	env.Exchange = handExchange{"a": {a, make(chan struct{})}, "b": {b, make(chan struct{})}}
	return a, b
}

func TestSymmetricJoinAnswersBeforeItsInputsEnd(t *testing.T) {
	table := rigNumbers(10)
	env := rig{cores: 1}.env(t, table)
	a, b := handInputs(env)
	go func() {
		a <- table.rows.Slice(0, 5)
		b <- table.rows.Slice(4, 7)
		a <- table.rows.Slice(6, 10)
	}()
	rows, _, err := rigRun(t.Context(), t, env, rigPlan(t, table.schema,
		rigLocal("r = input b | project n as m; input a | symmetric join r on n = m | limit 2 | sort n | result")))
	if fmt.Sprint(rows) != "[4|4 6|6]" || err != nil {
		t.Errorf("got %v, %v", rows, err)
	}
}

// The sides take turns, so that there are pairs of every sort: held with held,
// held with spilled, and spilled with spilled.
func TestSymmetricJoinGivesEachPairOnceAcrossASpill(t *testing.T) {
	const rows, keys, step = 40_000, 5000, 500
	table := rigNumbers(rows)
	env := rig{cores: 3, memory: 256 << 10}.env(t, table)
	a, b := handInputs(env)
	var sender sync.WaitGroup
	sender.Go(func() {
		defer close(a)
		defer close(b)
		for lo := 0; lo < rows; lo += step {
			a <- table.rows.Slice(lo, lo+step)
			b <- table.rows.Slice(lo, lo+step)
		}
	})
	got, stats, err := rigRun(t.Context(), t, env, rigPlan(t, table.schema, rigLocal(fmt.Sprintf(
		"r = input b | project n as m; input a | symmetric join r on n %% %d = m %% %[1]d | group: count(*), sum(n * m) | result", keys))))
	sender.Wait()
	sum := 0
	for n := range rows {
		for m := n % keys; m < rows; m += keys {
			sum += n * m
		}
	}
	if want := fmt.Sprintf("[%d|%d]", rows*rows/keys, sum); fmt.Sprint(got) != want || err != nil || stats["join"].Spilled == 0 || stats["input"].Rows != rows {
		t.Errorf("got %v, %v and %+v; want %s", got, err, stats, want)
	}
}
