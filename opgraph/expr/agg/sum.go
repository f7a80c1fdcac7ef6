package agg

import (
	"errors"
	"math"
	"math/big"
	"math/bits"

	"github.com/pierql/pier/opgraph/batch"
)

var (
	errIntRange      = errors.New("bigint out of range in sum; sum the values as numeric instead")
	errDecimalRange  = errors.New("numeric value out of range in an aggregate")
	errFloatRange    = errors.New("value out of range in an aggregate: overflow")
	errIntervalRange = errors.New("interval out of range in an aggregate")
)

// bindSum serves sum and avg, which have one state. Its first column counts
// the values.
func bindSum(c Call) (*Func, error) {
	if !c.takes(1, batch.Int, batch.Float, batch.Decimal, batch.Interval) {
		return nil, errTypes
	}
	arg, mean := c.Args[0], c.Name == "avg"
	if arg.Kind == batch.Null {
		arg = batch.IntType
	}
	f := &Func{Args: types(arg), Result: arg, State: types(batch.IntType, batch.DecimalType)}
	switch arg.Kind {
	case batch.Int:
		if mean {
			f.Result = batch.DecimalType
		}
		f.New = func() Accumulator { return &intSum{mean: mean} }
	case batch.Decimal:
		f.State = append(f.State, batch.TextType)
		f.New = func() Accumulator { return &decimalSum{mean: mean} }
	case batch.Float:
		f.State = types(batch.IntType, batch.FloatType, batch.FloatType, batch.FloatType)
		f.New = func() Accumulator { return &floatSum{mean: mean} }
	default:
		f.State = types(batch.IntType, batch.IntType, batch.IntType, batch.DecimalType)
		f.New = func() Accumulator { return &intervalSum{mean: mean} }
	}
	return f, nil
}

// int128 holds a sum of 64-bit integers, which cannot overflow it.
type int128 struct {
	lo uint64
	hi int64
}

func (s *int128) add(lo uint64, hi int64) {
	var carry uint64
	s.lo, carry = bits.Add64(s.lo, lo, 0)
	s.hi += hi + int64(carry)
}

func (s int128) dec() batch.Dec { return batch.Dec{Lo: s.lo, Hi: s.hi} }

type intTotal struct {
	n   int64
	sum int128
}

type intSum struct {
	perGroup[intTotal]
	mean bool
}

func (a *intSum) Update(groups []int32, inputs []*batch.Vector) error {
	totals, nulls := a.of, inputs[0].Nulls
	for i, x := range inputs[0].Ints[:len(groups)] {
		if i < len(nulls) && nulls[i] {
			continue
		}
		t := &totals[groups[i]]
		t.n++
		t.sum.add(uint64(x), x>>63)
	}
	return nil
}

func (a *intSum) Merge(groups []int32, state []*batch.Vector) error {
	if err := checkCounts(state[0]); err != nil {
		return err
	}
	for i, g := range groups {
		t, sum := &a.of[g], state[1].Decs[i]
		t.n += state[0].Ints[i]
		t.sum.add(sum.Lo, sum.Hi)
	}
	return nil
}

func (a *intSum) State(groups []int32, state []*batch.Vector) {
	resetAll(state, len(groups))
	for i, g := range groups {
		state[0].Ints[i], state[1].Decs[i] = a.of[g].n, a.of[g].sum.dec()
	}
}

func (a *intSum) Result(groups []int32, result *batch.Vector) error {
	result.Reset(len(groups))
	for i, g := range groups {
		var ok bool
		switch t := a.of[g]; {
		case t.n == 0:
			result.SetNull(i)
		case a.mean:
			if result.Decs[i], ok = t.sum.dec().Div(batch.DecFromInt(t.n, 0)); !ok {
				return errDecimalRange
			}
		default:
			if result.Ints[i], ok = t.sum.dec().Small(); !ok {
				return errIntRange
			}
		}
	}
	return nil
}

type floatTotal struct {
	n   int64
	sum wide
	// special sums the infinities and NaNs, so that they are not taken for overflow.
	special float64
}

type floatSum struct {
	perGroup[floatTotal]
	mean bool
}

func (a *floatSum) Update(groups []int32, inputs []*batch.Vector) error {
	totals, nulls := a.of, inputs[0].Nulls
	for i, x := range inputs[0].Floats[:len(groups)] {
		if i < len(nulls) && nulls[i] {
			continue
		}
		t := &totals[groups[i]]
		t.n++
		if finite(x) {
			sum := exactSum(t.sum.hi, x)
			t.sum = wide{sum.hi, t.sum.lo + sum.lo}
		} else {
			t.special += x
		}
	}
	return nil
}

func (a *floatSum) Merge(groups []int32, state []*batch.Vector) error {
	if err := checkCounts(state[0]); err != nil {
		return err
	}
	for i, g := range groups {
		t := &a.of[g]
		t.n += state[0].Ints[i]
		t.sum = t.sum.plus(wide{state[1].Floats[i], state[2].Floats[i]})
		t.special += state[3].Floats[i]
	}
	return nil
}

func (a *floatSum) State(groups []int32, state []*batch.Vector) {
	resetAll(state, len(groups))
	for i, g := range groups {
		t := a.of[g]
		state[0].Ints[i], state[1].Floats[i], state[2].Floats[i], state[3].Floats[i] = t.n, t.sum.hi, t.sum.lo, t.special
	}
}

func (a *floatSum) Result(groups []int32, result *batch.Vector) error {
	result.Reset(len(groups))
	for i, g := range groups {
		t := a.of[g]
		switch sum := t.sum.float(); {
		case t.n == 0:
			result.SetNull(i)
		case t.special != 0:
			result.Floats[i] = t.special
		case !finite(sum):
			return errFloatRange
		case a.mean:
			result.Floats[i] = sum / float64(t.n)
		default:
			result.Floats[i] = sum
		}
	}
	return nil
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

type intervalTotal struct {
	n, months, days int64
	nanos           int128
}

type intervalSum struct {
	perGroup[intervalTotal]
	mean bool
}

func (t *intervalTotal) add(n, months, days int64, nanos batch.Dec) {
	t.n, t.months, t.days = t.n+n, t.months+months, t.days+days
	t.nanos.add(nanos.Lo, nanos.Hi)
}

// span turns hours into days only if there are too many to hold.
func (t *intervalTotal) span() (batch.Span, bool) {
	if nanos, fits := t.nanos.dec().Small(); fits {
		return batch.MakeSpan(t.months, t.days, nanos)
	}
	days, nanos := new(big.Int).QuoRem(t.nanos.dec().Big(), big.NewInt(batch.NanosPerDay), new(big.Int))
	span, ok := batch.MakeSpan(t.months, t.days+days.Int64(), nanos.Int64())
	return span, ok && days.IsInt64()
}

func (a *intervalSum) Update(groups []int32, inputs []*batch.Vector) error {
	for i, s := range inputs[0].Spans {
		if !inputs[0].IsNull(i) {
			a.of[groups[i]].add(1, int64(s.Months), int64(s.Days), batch.DecFromInt(s.Nanos, 0))
		}
	}
	return nil
}

func (a *intervalSum) Merge(groups []int32, state []*batch.Vector) error {
	if err := checkCounts(state[0]); err != nil {
		return err
	}
	for i, g := range groups {
		a.of[g].add(state[0].Ints[i], state[1].Ints[i], state[2].Ints[i], state[3].Decs[i])
	}
	return nil
}

func (a *intervalSum) State(groups []int32, state []*batch.Vector) {
	resetAll(state, len(groups))
	for i, g := range groups {
		t := a.of[g]
		state[0].Ints[i], state[1].Ints[i], state[2].Ints[i], state[3].Decs[i] = t.n, t.months, t.days, t.nanos.dec()
	}
}

func (a *intervalSum) Result(groups []int32, result *batch.Vector) error {
	result.Reset(len(groups))
	for i, g := range groups {
		t := &a.of[g]
		if t.n == 0 {
			result.SetNull(i)
			continue
		}
		span, ok := t.span()
		if ok && a.mean {
			span, ok = span.Div(float64(t.n))
		}
		if !ok {
			return errIntervalRange
		}
		result.Spans[i] = span
	}
	return nil
}
