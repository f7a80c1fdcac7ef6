package agg

import "github.com/pierql/pier/opgraph/batch"

func bindBits(c Call) (*Func, error) {
	if !c.takes(1, batch.Int) {
		return nil, errTypes
	}
	combine := func(a, b int64) int64 { return a ^ b }
	switch c.Name {
	case "bit_and":
		combine = func(a, b int64) int64 { return a & b }
	case "bit_or":
		combine = func(a, b int64) int64 { return a | b }
	}
	return &Func{
		Args: types(batch.IntType), Result: batch.IntType, State: types(batch.IntType), ignoresRepeats: c.Name != "bit_xor",
		New: func() Accumulator { return &bitwise{combine: combine} },
	}, nil
}

type someBits struct {
	bits int64
	seen bool
}

// bitwise has its result so far for a state.
type bitwise struct {
	perGroup[someBits]
	combine func(a, b int64) int64
}

func (a *bitwise) Update(groups []int32, inputs []*batch.Vector) error {
	for i, x := range inputs[0].Ints {
		switch s := &a.of[groups[i]]; {
		case inputs[0].IsNull(i):
		case s.seen:
			s.bits = a.combine(s.bits, x)
		default:
			*s = someBits{x, true}
		}
	}
	return nil
}

func (a *bitwise) Merge(groups []int32, state []*batch.Vector) error { return a.Update(groups, state) }

func (a *bitwise) State(groups []int32, state []*batch.Vector) {
	state[0].Reset(len(groups))
	for i, g := range groups {
		if state[0].Ints[i] = a.of[g].bits; !a.of[g].seen {
			state[0].SetNull(i)
		}
	}
}

func (a *bitwise) Result(groups []int32, result *batch.Vector) error {
	a.State(groups, []*batch.Vector{result})
	return nil
}
