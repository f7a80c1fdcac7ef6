package agg

import (
	"errors"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/bloom"
)

func bindBloom(c Call) (*Func, error) {
	if !c.takes(2) || c.Args[1] != batch.IntType {
		return nil, errTypes
	}
	if len(c.Consts) < 2 || c.Consts[1] == nil || c.Consts[1].Null || c.Consts[1].Int < 0 {
		return nil, errors.New("the number of values that bloom_filter expects must be a constant, and not negative")
	}
	of, blocks := typed(c.Args[0]), bloom.Blocks(int(min(c.Consts[1].Int, limits.BloomValues)))
	return &Func{
		Args: types(of, batch.IntType), Result: batch.TextType, State: types(batch.TextType), ignoresRepeats: true,
		New: func() Accumulator { return &bloomFilters{holds: of, blocks: blocks} },
	}, nil
}

type bloomFilters struct {
	perGroup[bloom.Builder]
	holds  batch.Type
	blocks int
	hashes []uint64
}

func (a *bloomFilters) Update(groups []int32, inputs []*batch.Vector) error {
	a.hashes = slices.Grow(a.hashes[:0], len(groups))[:len(groups)]
	batch.Hash(a.hashes, inputs[0])
	for i, hash := range a.hashes {
		if b := &a.of[groups[i]]; !inputs[0].IsNull(i) {
			a.beyond -= b.Footprint()
			b.Add(hash, a.blocks)
			a.beyond += b.Footprint()
		}
	}
	return nil
}

func (a *bloomFilters) Merge(groups []int32, state []*batch.Vector) error {
	for i, text := range state[0].Strs {
		b := &a.of[groups[i]]
		a.beyond -= b.Footprint()
		err := b.Merge(batch.Bytes(text), a.blocks)
		if a.beyond += b.Footprint(); err != nil {
			return errState
		}
	}
	return nil
}

func (a *bloomFilters) State(groups []int32, state []*batch.Vector) {
	state[0].Reset(len(groups))
	var data []byte
	for i, g := range groups {
		data = a.of[g].AppendState(data[:0])
		state[0].Strs[i] = state[0].KeepBytes(data)
	}
}

func (a *bloomFilters) Result(groups []int32, result *batch.Vector) error {
	result.Reset(len(groups))
	var text []byte
	for i, g := range groups {
		text = a.of[g].AppendText(text[:0], a.holds, a.blocks)
		result.Strs[i] = result.KeepBytes(text)
	}
	return nil
}
