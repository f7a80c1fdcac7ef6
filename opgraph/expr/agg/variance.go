package agg

import (
	"math/big"
	"math/bits"

	"github.com/pierql/pier/opgraph/batch"
)

// exactSpreadOf is the variance, or its root, of integers or decimals. The sums
// are exact, and in the state they are in decimal digits.
func exactSpreadOf(arg batch.Type, lost int64, root bool) *Func {
	return &Func{
		Args: types(arg), Result: batch.DecimalType,
		State: types(batch.IntType, batch.IntType, batch.TextType, batch.TextType),
		New:   func() Accumulator { return &exactSpread{lost: lost, root: root} },
	}
}

// powerSums sums coefficients of one scale, and their squares. Each sum is in
// two parts: small values go to the first, which costs no allocation.
type powerSums struct {
	n            int64
	scale        int
	sum, squares int128
	large        *largeSums
}

type largeSums struct{ sum, squares big.Int }

const (
	// Squares of 32-bit values cannot overflow an int128.
	smallCoefficient = 1 << 32
	// largeSumsBytes is about the most memory that a largeSums holds.
	largeSumsBytes = 256
)

type exactSpread struct {
	perGroup[powerSums]
	lost int64
	root bool
}

func (a *exactSpread) Update(groups []int32, inputs []*batch.Vector) error {
	v := inputs[0]
	for i, g := range groups {
		if v.IsNull(i) {
			continue
		}
		var x batch.Dec
		if len(v.Ints) > 0 {
			x = batch.DecFromInt(v.Ints[i], 0)
		} else {
			x = v.Decs[i]
		}
		s := &a.of[g]
		if s.n == 0 {
			s.scale = int(x.Scale)
		}
		s.n++
		if size := x.Abs(); size.Hi == 0 && size.Lo < smallCoefficient && int(x.Scale) == s.scale {
			hi, lo := bits.Mul64(size.Lo, size.Lo)
			s.sum.add(x.Lo, x.Hi)
			s.squares.add(lo, int64(hi))
		} else {
			coefficient := x.Big()
			a.addLarge(s, int(x.Scale), coefficient, new(big.Int).Mul(coefficient, coefficient))
		}
	}
	return nil
}

// addLarge adds sums of any scale, and may change them.
func (a *exactSpread) addLarge(s *powerSums, scale int, sum, squares *big.Int) {
	if s.large == nil {
		s.large = new(largeSums)
		a.beyond += largeSumsBytes
	}
	if scale > s.scale {
		ownSum, ownSquares := s.totals()
		s.large.sum.Set(shifted(ownSum, scale-s.scale))
		s.large.squares.Set(shifted(ownSquares, 2*(scale-s.scale)))
		s.sum, s.squares, s.scale = int128{}, int128{}, scale
	}
	s.large.sum.Add(&s.large.sum, shifted(sum, s.scale-scale))
	s.large.squares.Add(&s.large.squares, shifted(squares, 2*(s.scale-scale)))
}

func (s *powerSums) totals() (sum, squares *big.Int) {
	sum, squares = s.sum.dec().Big(), s.squares.dec().Big()
	if s.large != nil {
		sum.Add(sum, &s.large.sum)
		squares.Add(squares, &s.large.squares)
	}
	return sum, squares
}

func (a *exactSpread) Merge(groups []int32, state []*batch.Vector) error {
	if err := checkCounts(state[0]); err != nil {
		return err
	}
	var sum, squares big.Int
	for i, g := range groups {
		scale := state[1].Ints[i]
		if scale < 0 || scale > batch.MaxDigits || !parseDigits(&sum, state[2].Strs[i]) || !parseDigits(&squares, state[3].Strs[i]) {
			return errState
		}
		a.of[g].n += state[0].Ints[i]
		a.addLarge(&a.of[g], int(scale), &sum, &squares)
	}
	return nil
}

func (a *exactSpread) State(groups []int32, state []*batch.Vector) {
	resetAll(state, len(groups))
	for i, g := range groups {
		s := &a.of[g]
		sum, squares := s.totals()
		state[0].Ints[i], state[1].Ints[i], state[2].Strs[i], state[3].Strs[i] = s.n, int64(s.scale), sum.String(), squares.String()
	}
}

func (a *exactSpread) Result(groups []int32, result *batch.Vector) error {
	result.Reset(len(groups))
	for i, g := range groups {
		var ok bool
		if s := &a.of[g]; s.n <= a.lost {
			result.SetNull(i)
		} else if result.Decs[i], ok = a.finish(s); !ok {
			return errDecimalRange
		}
	}
	return nil
}

// finish rounds where PostgreSQL does: the variance to the scale of a division,
// and then its root to the same.
func (a *exactSpread) finish(s *powerSums) (batch.Dec, bool) {
	sum, squares := s.totals()
	n := big.NewInt(s.n)
	above := squares.Sub(squares.Mul(squares, n), sum.Mul(sum, sum))
	if above.Sign() <= 0 {
		return batch.Dec{}, true
	}
	below := n.Mul(n, big.NewInt(s.n-a.lost))
	aboveWeight, aboveGroup := leadingGroup(above, 2*s.scale)
	belowWeight, belowGroup := leadingGroup(below, 0)
	weight := aboveWeight - belowWeight
	if aboveGroup <= belowGroup {
		weight--
	}
	scale := max(16-4*weight, 2*s.scale)
	twice := above.Quo(shifted(above, scale-2*s.scale).Lsh(above, 1), below)
	if a.root {
		twice.Sqrt(shifted(halve(twice), scale).Lsh(twice, 2))
	}
	return batch.DecFromBig(halve(twice), scale)
}

// halve halves n in place, rounding up.
func halve(n *big.Int) *big.Int { return n.Rsh(n.Add(n, big.NewInt(1)), 1) }

// leadingGroup is the position and value of the first digit, in base 10,000, of
// a positive coefficient with that scale.
func leadingGroup(n *big.Int, scale int) (weight, group int) {
	digits := n.String()
	whole := len(digits) - scale
	weight = (whole - 1) >> 2
	for _, digit := range (digits + "000")[:whole-4*weight] {
		group = 10*group + int(digit-'0')
	}
	return weight, group
}
