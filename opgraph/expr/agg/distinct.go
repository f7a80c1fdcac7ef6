package agg

import (
	"slices"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/keytable"
)

// distinctOf feeds f each group's distinct rows of the first inputs, which have
// the kept types.
func distinctOf(f *Func, kept []batch.Type) *Func {
	return &Func{Args: f.Args, Order: f.Order, Result: f.Result, State: types(batch.TextType), New: func() Accumulator {
		a := &distinct{inner: f.New(), seen: keytable.New(append(slices.Clip(kept), batch.IntType))}
		a.group.Type = batch.IntType
		a.fresh = a.values().Like()
		return a
	}}
}

// distinct keeps all groups' values in one table. Its state is only the values:
// inner is brought up to date as they are merged.
type distinct struct {
	inner Accumulator
	seen  *keytable.Table // of the values and then the group
	lists rowLists

	group       batch.Vector
	key         []*batch.Vector
	ids, owners []int32
	fresh       *batch.Batch
}

func (a *distinct) values() *batch.Batch {
	keys := a.seen.Keys()
	return &batch.Batch{Rows: keys.Rows, Cols: keys.Cols[:len(keys.Cols)-1]}
}

func (a *distinct) Resize(groups int) {
	a.inner.Resize(groups)
	a.lists.resize(groups)
	if groups == 0 {
		a.seen.Reset()
	}
}

func (a *distinct) Footprint() int {
	return a.inner.Footprint() + a.seen.Footprint() + a.lists.footprint()
}

func (a *distinct) Update(groups []int32, inputs []*batch.Vector) error {
	inputs = inputs[:len(a.fresh.Cols)]
	a.group.Reset(len(groups))
	for i, g := range groups {
		a.group.Ints[i] = int64(g)
	}
	a.key = append(append(a.key[:0], inputs...), &a.group)
	a.ids = slices.Grow(a.ids[:0], len(groups))[:len(groups)]
	rows := a.seen.Insert(a.key, a.ids)
	if len(rows) == 0 {
		return nil
	}
	a.owners = a.owners[:0]
	for _, row := range rows {
		a.owners = append(a.owners, groups[row])
	}
	a.lists.link(a.owners)
	a.fresh.Gather(&batch.Batch{Cols: inputs}, rows)
	return a.inner.Update(a.owners, a.fresh.Cols)
}

func (a *distinct) Merge(groups []int32, state []*batch.Vector) error {
	return decodeLists(a.fresh, groups, state[0], a.Update)
}

func (a *distinct) State(groups []int32, state []*batch.Vector) {
	a.lists.encode(a.values(), groups, state[0])
}

func (a *distinct) Result(groups []int32, result *batch.Vector) error {
	return a.inner.Result(groups, result)
}
