package exec

import (
	"fmt"
	"slices"
	"sync"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/keytable"
)

// recursion is a running Recurse. Each round runs the step on only the rows that
// the round before added, which are the frontier.
type recursion struct {
	*operator
	spec *opgraph.Recurse
	emit Emit
	// next gathers the frontier of the round after this.
	frontier, next *spooledRows

	mu     sync.Mutex
	seen   *keytable.Table // nil unless Distinct
	mem    grant
	sifted perWorker[freshRows]
}

type freshRows struct {
	ids  []int32
	rows *batch.Batch
}

// betweenOwners reports whether an operator is a Recurse whose rounds take all the
// owners. Like a Tee's, its rows are spooled, and shared by the sinks above it.
func betweenOwners(op *opgraph.Op) bool {
	spec, ok := op.Spec.(*opgraph.Recurse)
	return ok && len(spec.Keys) > 0
}

// settle is the Spec that runs such a Recurse to its end, and gives no rows.
type settle struct{ op *opgraph.Op }

func (s settle) Keyword() string { return s.op.Spec.Keyword() }

func runRecurse(o *operator, emit Emit) error {
	r := &recursion{operator: o, spec: o.op.Spec.(*opgraph.Recurse), emit: emit, frontier: &spooledRows{}, next: &spooledRows{}, mem: o.newGrant()}
	defer r.frontier.drop(o)
	defer r.next.drop(o)
	if r.spec.Distinct {
		r.seen = keytable.New(typesOf(o.op.Schema))
		r.sifted = newPerWorker(o, func(int) *freshRows { return &freshRows{rows: batch.New(o.op.Schema)} })
	}
	more, err := r.round(0, func(o *operator, emit Emit) error { return o.input(0, emit) })
	if !more || err != nil {
		return err
	}
	step, err := r.prepareStep()
	n := 1
	for ; more && err == nil; n++ {
		if n > limits.RecursionRounds {
			return fmt.Errorf("the recursion has not ended after %d rounds, which is the limit; give its step a condition that ends it, "+
				"or drop repeated rows with UNION (in UFL, distinct)", limits.RecursionRounds)
		}
		more, err = r.round(n, step.run)
	}
	o.count(RoundsCount, int64(n-1))
	return err
}

// round puts into the namespace the rows that produce gives, and reports whether
// there is another round to go through.
func (r *recursion) round(n int, produce func(*operator, Emit) error) (more bool, err error) {
	r.frontier.drop(r.operator)
	*r.frontier, *r.next = *r.next, spooledRows{}
	r.next.renew(r.operator, r.op.Schema)
	if len(r.spec.Keys) == 0 {
		err = produce(r.operator, r.admit)
		return r.next.rows > 0, err
	}
	round := r.Rounds.Round(r.op, n)
	send := func(o *operator) (err error) {
		if err = produce(o, round.Write); err == nil {
			more, err = round.Finish()
		}
		return err
	}
	err = r.together(send, func(o *operator) error { return o.readAll(&given{Reader: round}, r.admit) }, round.Abort)
	return more, err
}

// admit takes rows into the namespace.
func (r *recursion) admit(worker int, b *batch.Batch) (err error) {
	if r.seen != nil {
		if b, err = r.unseen(r.sifted.get(worker), b); err != nil {
			return err
		}
	}
	if err := r.next.add(b); err != nil {
		return err
	}
	return r.emit(worker, b)
}

// unseen lends the rows of b that have not been seen, which now have.
func (r *recursion) unseen(fresh *freshRows, b *batch.Batch) (*batch.Batch, error) {
	fresh.ids = slices.Grow(fresh.ids[:0], b.Rows)[:b.Rows]
	r.mu.Lock()
	defer r.mu.Unlock()
	rows := r.seen.Insert(b.Cols, fresh.ids)
	if size := r.seen.Footprint(); size <= limits.LeastRecursionMemory {
		r.mem.force(size)
	} else if r.seen.Len() > limits.TableGroups || !r.mem.fit(size) {
		return nil, fmt.Errorf("the recursion has found %d distinct rows on one peer, which is more than the query's memory holds; "+
			"raise it with --set memory=…, or keep fewer columns", r.seen.Len())
	}
	if len(rows) == b.Rows {
		return b, nil
	}
	fresh.rows.Gather(b, rows)
	return fresh.rows, nil
}
