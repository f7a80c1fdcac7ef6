package agg

import "github.com/pierql/pier/opgraph/batch"

func bindCount(c Call) (*Func, error) {
	if len(c.Args) > 1 {
		return nil, errTypes
	}
	f := &Func{Result: batch.IntType, State: types(batch.IntType)}
	if len(c.Args) == 1 {
		f.Args = types(typed(c.Args[0]))
	}
	f.New = func() Accumulator { return &count{star: len(c.Args) == 0} }
	return f, nil
}

type count struct {
	perGroup[int64]
	star bool
}

func (a *count) Update(groups []int32, inputs []*batch.Vector) error {
	counts := a.of
	switch {
	case !a.star && inputs[0].HasNulls():
		for i, null := range inputs[0].Nulls {
			if !null {
				counts[groups[i]]++
			}
		}
	case len(counts) == 1:
		counts[0] += int64(len(groups))
	case len(counts) <= fewGroups && len(groups) >= 8*fewGroups:
		countFew(counts, groups)
	default:
		for _, g := range groups {
			counts[g]++
		}
	}
	return nil
}

const fewGroups = 64

// countFew keeps four counters for each group, so that rows of one group do not
// each wait for the last one's addition.
func countFew(counts []int64, groups []int32) {
	var lanes [4][fewGroups]int32
	for ; len(groups) >= 4; groups = groups[4:] {
		lanes[0][groups[0]&(fewGroups-1)]++
		lanes[1][groups[1]&(fewGroups-1)]++
		lanes[2][groups[2]&(fewGroups-1)]++
		lanes[3][groups[3]&(fewGroups-1)]++
	}
	for _, g := range groups {
		counts[g]++
	}
	for g := range counts {
		counts[g] += int64(lanes[0][g] + lanes[1][g] + lanes[2][g] + lanes[3][g])
	}
}

func (a *count) Merge(groups []int32, state []*batch.Vector) error {
	if err := checkCounts(state[0]); err != nil {
		return err
	}
	for i, n := range state[0].Ints {
		a.of[groups[i]] += n
	}
	return nil
}

func (a *count) State(groups []int32, state []*batch.Vector) {
	state[0].Gather(&batch.Vector{Type: batch.IntType, Ints: a.of}, groups)
}

func (a *count) Result(groups []int32, result *batch.Vector) error {
	a.State(groups, []*batch.Vector{result})
	return nil
}
