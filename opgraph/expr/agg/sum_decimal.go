package agg

import (
	"math/big"
	"math/bits"

	"github.com/pierql/pier/opgraph/batch"
)

// decimalTotal is exact, so that only the result is rounded: what does not fit
// sum is carried.
type decimalTotal struct {
	n       int64
	sum     batch.Dec
	carried *longDecimal
}

type longDecimal struct {
	coefficient big.Int
	scale       int
}

// add may change the coefficient that it is given.
func (d *longDecimal) add(coefficient *big.Int, scale int) {
	most := max(d.scale, scale)
	d.coefficient.Add(shifted(&d.coefficient, most-d.scale), shifted(coefficient, most-scale))
	d.scale = most
}

// decimalSum's state is the count, the sum and what was carried: nothing, or a
// byte for its scale and then its digits.
type decimalSum struct {
	perGroup[decimalTotal]
	mean bool
}

func (a *decimalSum) add(t *decimalTotal, n int64, x batch.Dec) {
	t.n += n
	// A sum that keeps the greater scale has lost no digit.
	if sum, ok := t.sum.Add(x); ok && sum.Scale == max(t.sum.Scale, x.Scale) {
		t.sum = sum
		return
	}
	a.carry(t, t.sum.Big(), int(t.sum.Scale))
	t.sum = x
}

func (a *decimalSum) carry(t *decimalTotal, coefficient *big.Int, scale int) {
	if t.carried == nil {
		t.carried = new(longDecimal)
		a.beyond += largeSumsBytes
	}
	t.carried.add(coefficient, scale)
}

func (a *decimalSum) Update(groups []int32, inputs []*batch.Vector) error {
	totals, nulls, values := a.of, inputs[0].Nulls, inputs[0].Decs[:len(groups)]
	for i, g := range groups {
		if i < len(nulls) && nulls[i] {
			continue
		}
		t, x := &totals[g], &values[i]
		lo, carry := bits.Add64(t.sum.Lo, x.Lo, 0)
		// The usual case, without a call: one scale, and far from the limit.
		if hi := t.sum.Hi + x.Hi + int64(carry); t.sum.Scale == x.Scale && uint64(hi+1<<60) < 1<<61 {
			t.n, t.sum.Lo, t.sum.Hi = t.n+1, lo, hi
		} else {
			a.add(t, 1, *x)
		}
	}
	return nil
}

func (a *decimalSum) Merge(groups []int32, state []*batch.Vector) error {
	if err := checkCounts(state[0]); err != nil {
		return err
	}
	for i, g := range groups {
		a.add(&a.of[g], state[0].Ints[i], state[1].Decs[i])
		if carried := state[2].Strs[i]; carried != "" {
			var coefficient big.Int
			if carried[0] > batch.MaxDigits || !parseDigits(&coefficient, carried[1:]) {
				return errState
			}
			a.carry(&a.of[g], &coefficient, int(carried[0]))
		}
	}
	return nil
}

func (a *decimalSum) State(groups []int32, state []*batch.Vector) {
	resetAll(state, len(groups))
	for i, g := range groups {
		t := &a.of[g]
		state[0].Ints[i], state[1].Decs[i], state[2].Strs[i] = t.n, t.sum, ""
		if t.carried != nil {
			state[2].Strs[i] = string(t.carried.coefficient.Append([]byte{byte(t.carried.scale)}, 10))
		}
	}
}

func (a *decimalSum) Result(groups []int32, result *batch.Vector) error {
	result.Reset(len(groups))
	for i, g := range groups {
		t := &a.of[g]
		sum, ok := t.sum, true
		if t.carried != nil {
			var whole longDecimal
			whole.coefficient.Set(&t.carried.coefficient)
			whole.scale = t.carried.scale
			whole.add(sum.Big(), int(sum.Scale))
			sum, ok = batch.DecFromBig(&whole.coefficient, whole.scale)
		}
		if t.n == 0 {
			result.SetNull(i)
		} else if ok && a.mean {
			sum, ok = sum.Div(batch.DecFromInt(t.n, 0))
		}
		if !ok {
			return errDecimalRange
		}
		result.Decs[i] = sum
	}
	return nil
}

// mostSumDigits is above the length of any sum, even of squares.
const mostSumDigits = 5 * batch.MaxDigits

func parseDigits(n *big.Int, digits string) bool {
	return len(digits) <= mostSumDigits && n.UnmarshalText(batch.Bytes(digits)) == nil
}

// shifted multiplies n, in place, by a power of ten.
func shifted(n *big.Int, digits int) *big.Int {
	if digits == 0 {
		return n
	}
	return n.Mul(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(digits)), nil))
}
