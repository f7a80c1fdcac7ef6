package exec

import (
	"math"
	"slices"
	"sync"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/keytable"
	"github.com/pierql/pier/opgraph/exec/joinindex"
)

// symmetricJoin is a running symmetric hash join. A batch enters its side's table
// and sees the other's in one step, so each pair is found by whichever of its rows
// came later.
//
// When the budget is spent the tables freeze. Later rows still probe them, and are
// spilled. What is then left to find, the pairs of two later rows, an ordinary join
// of the spilled rows finds.
type symmetricJoin struct {
	*joiner
	workers perWorker[symmetricWorker]
	// turns has one for each worker's number, which both inputs use.
	turns []turn

	mu     sync.Mutex
	keys   *keytable.Table // numbers the keys of both sides
	halves [2]half
	mem    grant
	frozen bool
}

// half is one side of a symmetric join.
type half struct {
	chains
	side           *joinSide
	later          *splitter
	ended, spilled bool
}

// chains is rows, linked by key from the newest back. Only newest ever changes
// in place, so a copy of the rest can be read while more rows are added.
type chains struct {
	rows   *batch.Batch
	newest []int32 // by key
	older  []int32 // by row
}

const endOfChain = -1

type symmetricWorker struct {
	*prober
	search pairSearch
	finder *keytable.Prober
	keys   batch.Batch
	ids    []int32
}

func runSymmetricJoin(o *operator, emit Emit) error {
	j := &symmetricJoin{joiner: &joiner{operator: o, joinPlan: planJoin(o.op), emit: emit}, turns: make([]turn, o.cores), mem: o.newGrant()}
	var types []batch.Type
	for _, key := range j.left.keys {
		types = append(types, j.left.exprs[key].Type)
	}
	j.keys, j.workers = keytable.New(types), newPerWorker(o, j.newWorker)
	for i, side := range []*joinSide{&j.left, &j.right} {
		j.halves[i] = half{chains: chains{rows: batch.New(schemaOf(side.exprs))}, side: side, later: j.newSplitter(side, 0)}
	}
	read := func(i int) func(*operator) error {
		return func(o *operator) error {
			err := o.input(i, o.evaluate(j.halves[i].side.exprs, func(worker int, b *batch.Batch) error {
				return j.turns[worker].do(j.Runtime, func() error { return j.add(i, worker, b) })
			}))
			if err == nil {
				j.end(i)
			}
			return err
		}
	}
	if err := o.together(read(0), read(1), func() {}); err != nil || !j.halves[0].spilled || !j.halves[1].spilled {
		return err
	}
	j.keys = nil
	j.workers.take()
	j.mem.force(0)
	return j.joinParts(j.halves[0].later, j.halves[1].later)
}

func (j *symmetricJoin) newWorker(worker int) *symmetricWorker {
	return &symmetricWorker{
		prober: &prober{joiner: j.joiner, held: &rightRows{}, out: j.newJoinOutput(worker)},
		search: j.newPairSearch(j.matchers[0], nil),
		keys:   batch.Batch{Cols: make([]*batch.Vector, len(j.left.keys))},
	}
}

// end notes that side i has no more rows, so that nothing will probe the other's.
func (j *symmetricJoin) end(i int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.halves[i].ended, j.halves[1-i].chains = true, chains{}
	j.mem.force(j.footprint())
}

func (j *symmetricJoin) footprint() int {
	size := j.keys.Footprint()
	for _, h := range &j.halves {
		if h.rows != nil {
			size += h.rows.Footprint() + 4*(cap(h.newest)+cap(h.older))
		}
	}
	return size
}

// add joins a batch of side i.
func (j *symmetricJoin) add(i, worker int, b *batch.Batch) error {
	w := j.workers.get(worker)
	view(&w.keys, b, j.halves[i].side.keys)
	w.ids = slices.Grow(w.ids[:0], b.Rows)[:b.Rows]
	other, entered, spill := j.enter(i, w, b)
	if !entered {
		// The tables will not change again.
		if w.finder == nil {
			w.finder = j.keys.Prober()
		}
		w.finder.Find(w.keys.Cols, w.ids)
		w.dropNullKeys()
		other.findNewest(w.ids)
	}
	if err := w.follow(i == 0, b, other); err != nil || !spill {
		return err
	}
	return j.halves[i].later.add(worker, b)
}

// enter returns the other side's rows as they are now. If the batch can and must
// be held, it holds it, and leaves in w.ids where each row's chain starts.
func (j *symmetricJoin) enter(i int, w *symmetricWorker, b *batch.Batch) (seen chains, entered, spill bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	own, other := &j.halves[i], &j.halves[1-i]
	if j.frozen || other.ended {
		spill = !other.ended || other.spilled
		own.spilled = own.spilled || spill
		return other.chains, false, spill
	}
	j.keys.Insert(w.keys.Cols, w.ids)
	w.dropNullKeys()
	own.add(b, w.ids, j.keys.Len())
	other.findNewest(w.ids)
	j.frozen = own.rows.Rows > math.MaxInt32/2 || !j.mem.fit(j.footprint())
	return chains{rows: other.rows.Slice(0, other.rows.Rows), older: other.older}, true, false
}

func (c *chains) add(b *batch.Batch, ids []int32, keys int) {
	for len(c.newest) < keys {
		c.newest = append(c.newest, endOfChain)
	}
	for row, id := range ids {
		if id == keytable.Missing {
			c.older = append(c.older, endOfChain)
			continue
		}
		c.older = append(c.older, c.newest[id])
		c.newest[id] = int32(c.rows.Rows + row)
	}
	c.rows.Append(b)
}

// findNewest replaces the number of each key with the start of its chain.
func (c *chains) findNewest(ids []int32) {
	for row, id := range ids {
		if ids[row] = endOfChain; uint(id) < uint(len(c.newest)) {
			ids[row] = c.newest[id]
		}
	}
}

// dropNullKeys keeps rows from matching by a NULL that is compared with "=".
func (w *symmetricWorker) dropNullKeys() {
	for k, key := range w.search.terms.Keys {
		if key.Op == joinindex.NotDistinct {
			continue
		}
		for row, null := range w.keys.Cols[k].Nulls {
			if null {
				w.ids[row] = keytable.Missing
			}
		}
	}
}

// follow pairs each row of b with the chain that starts at its entry in w.ids.
func (w *symmetricWorker) follow(isLeft bool, b *batch.Batch, other chains) error {
	w.batch, w.held.rows = b, other.rows
	own, found := &w.lefts, &w.rights
	if !isLeft {
		w.batch, w.held.rows, own, found = other.rows, b, found, own
	}
	flush := func() error {
		err := w.test(&w.search, w.lefts, w.rights)
		w.lefts, w.rights = w.lefts[:0], w.rights[:0]
		return err
	}
	for row, at := range w.ids {
		for ; at != endOfChain; at = other.older[at] {
			if *own, *found = append(*own, int32(row)), append(*found, at); len(*own) < w.BatchRows {
				continue
			}
			if err := flush(); err != nil {
				return w.fail(err)
			}
		}
	}
	return w.fail(flush())
}
