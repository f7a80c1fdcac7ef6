package batch

import (
	"math"
	"math/big"
	"math/bits"
)

// Decimal arithmetic rounds half away from zero. A result of more than MaxDigits
// digits loses fraction digits, and fails if its integer part is still too long.

// magnitude is a coefficient without its sign.
type magnitude struct{ hi, lo uint64 }

var powersOfTen = func() (p [MaxDigits + 1]magnitude) {
	p[0].lo = 1
	for i := 1; i < len(p); i++ {
		p[i], _ = p[i-1].times(10)
	}
	return p
}()

// wordDigits is the greatest power of ten that fits a uint64.
const wordDigits = 19

func (m magnitude) less(n magnitude) bool { return m.hi < n.hi || m.hi == n.hi && m.lo < n.lo }

func (m magnitude) plus(n uint64) magnitude {
	lo, carry := bits.Add64(m.lo, n, 0)
	return magnitude{m.hi + carry, lo}
}

func (m magnitude) times(n uint64) (magnitude, bool) {
	carry, lo := bits.Mul64(m.lo, n)
	over, hi := bits.Mul64(m.hi, n)
	hi, top := bits.Add64(hi, carry, 0)
	return magnitude{hi, lo}, over|top == 0
}

func (m magnitude) over(n uint64) (quotient magnitude, rem uint64) {
	if m.hi < n {
		lo, rem := bits.Div64(m.hi, m.lo, n)
		return magnitude{lo: lo}, rem
	}
	lo, rem := bits.Div64(m.hi%n, m.lo, n)
	return magnitude{m.hi / n, lo}, rem
}

// shiftedUp is m times ten to the power of n.
func (m magnitude) shiftedUp(n int) (magnitude, bool) {
	ok := true
	for ; n > 0 && ok; n -= wordDigits {
		m, ok = m.times(powersOfTen[min(n, wordDigits)].lo)
	}
	return m, ok
}

// shiftedDown drops the last n digits.
func (m magnitude) shiftedDown(n int) magnitude {
	for ; n > 0; n -= wordDigits {
		m, _ = m.over(powersOfTen[min(n, wordDigits)].lo)
	}
	return m
}

func (m magnitude) digits() int {
	length := bits.Len64(m.lo)
	if m.hi != 0 {
		length = 64 + bits.Len64(m.hi)
	}
	n := length * 1233 >> 12 // 1233/4096 is just under log10(2)
	if m.less(powersOfTen[n]) {
		return n
	}
	return n + 1
}

func (m magnitude) dec(negative bool, scale int) (Dec, bool) {
	d := Dec{Lo: m.lo, Hi: int64(m.hi), Scale: uint8(scale)}
	if negative {
		d = d.Neg()
	}
	return d, m.less(powersOfTen[MaxDigits]) && scale <= MaxDigits
}

func (d Dec) magnitude() magnitude {
	d = d.Abs()
	return magnitude{uint64(d.Hi), d.Lo}
}

// Abs is d without its sign.
func (d Dec) Abs() Dec {
	if d.Hi < 0 {
		return d.Neg()
	}
	return d
}

// Sign is -1, 0 or 1.
func (d Dec) Sign() int {
	switch {
	case d.Hi < 0:
		return -1
	case d.Hi == 0 && d.Lo == 0:
		return 0
	default:
		return 1
	}
}

// Digits counts the digits of the coefficient. Zero has none.
func (d Dec) Digits() int { return d.magnitude().digits() }

func bigPowerOfTen(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

func (d Dec) bigAt(scale int) *big.Int {
	n := d.Big()
	return n.Mul(n, bigPowerOfTen(scale-int(d.Scale)))
}

// DecFromBig is n over ten to the power of scale, which is not negative.
func DecFromBig(n *big.Int, scale int) (Dec, bool) { return roundBig(n, scale, scale) }

// roundBig is DecFromBig that keeps at most the given number of places.
func roundBig(n *big.Int, scale, places int) (Dec, bool) {
	abs := new(big.Int).Abs(n)
	for drop := max(scale-min(places, MaxDigits), len(abs.String())-MaxDigits); drop <= scale; drop++ {
		unit := bigPowerOfTen(drop)
		rounded := new(big.Int).Rsh(unit, 1)
		rounded.Add(rounded, abs).Quo(rounded, unit)
		lo := new(big.Int).And(rounded, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
		if d, ok := (magnitude{rounded.Rsh(rounded, 64).Uint64(), lo}).dec(n.Sign() < 0, scale-drop); ok {
			return d, true
		}
	}
	return Dec{}, false
}

// padded is d with a greater scale.
func (d Dec) padded(scale int) (Dec, bool) {
	m, shifted := d.magnitude().shiftedUp(scale - int(d.Scale))
	d, ok := m.dec(d.Hi < 0, scale)
	return d, ok && shifted
}

// Add is d plus e, with the greater of their scales.
func (d Dec) Add(e Dec) (Dec, bool) {
	if d.Scale == e.Scale {
		lo, carry := bits.Add64(d.Lo, e.Lo, 0)
		// Far from the limit. Two coefficients that wrapped round cannot land here.
		if hi := d.Hi + e.Hi + int64(carry); uint64(hi+1<<62) < 1<<63 {
			return Dec{Lo: lo, Hi: hi, Scale: d.Scale}, true
		}
	}
	return d.addUnaligned(e)
}

// within reports whether the coefficient's magnitude is at most two to the power of n.
func (d Dec) within(n uint) bool {
	coefficient, small := d.Small()
	return small && coefficient>>n == d.Hi
}

func (d Dec) addUnaligned(e Dec) (Dec, bool) {
	if d.Scale > e.Scale {
		d, e = e, d
	}
	// Under 32 bits, times at most nine digits, plus under 62 bits, fits a word.
	if gap := e.Scale - d.Scale; gap <= 9 && d.within(32) && e.within(62) {
		return DecFromInt(int64(d.Lo)*int64(powersOfTen[gap].lo)+int64(e.Lo), e.Scale), true
	}
	if d.Scale < e.Scale {
		if aligned, ok := d.padded(int(e.Scale)); ok {
			return aligned.Add(e)
		}
	}
	sum := d.bigAt(int(e.Scale))
	return DecFromBig(sum.Add(sum, e.Big()), int(e.Scale))
}

// Sub is d minus e.
func (d Dec) Sub(e Dec) (Dec, bool) { return d.Add(e.Neg()) }

// Mul is d times e, with the sum of their scales.
func (d Dec) Mul(e Dec) (Dec, bool) {
	scale := int(d.Scale) + int(e.Scale)
	if d.Hi|e.Hi == 0 && scale <= MaxDigits {
		if hi, lo := bits.Mul64(d.Lo, e.Lo); hi < 1<<62 {
			return Dec{Lo: lo, Hi: int64(hi), Scale: uint8(scale)}, true
		}
	}
	m, n := d.magnitude(), e.magnitude()
	if n.hi != 0 {
		m, n = n, m
	}
	if product, fits := m.times(n.lo); fits && n.hi == 0 {
		if r, ok := product.dec(d.Hi^e.Hi < 0, scale); ok {
			return r, true
		}
	}
	product := d.Big()
	return DecFromBig(product.Mul(product, e.Big()), scale)
}

// leadingGroup is the position and value of the first digit in base 10,000.
func (d Dec) leadingGroup() (weight int, group uint64) {
	m := d.magnitude()
	if m == (magnitude{}) {
		return 0, 0
	}
	weight = (m.digits() - int(d.Scale) - 1) >> 2
	below := 4*weight + int(d.Scale)
	m, _ = m.shiftedDown(below).shiftedUp(-below)
	return weight, m.lo
}

// Div is d over e, with the scale that PostgreSQL picks: enough for 16
// significant digits, and no less than either's. It fails if e is zero.
func (d Dec) Div(e Dec) (Dec, bool) {
	if e.Sign() == 0 {
		return Dec{}, false
	}
	dWeight, dGroup := d.leadingGroup()
	eWeight, eGroup := e.leadingGroup()
	weight := dWeight - eWeight
	if dGroup <= eGroup {
		weight--
	}
	scale := min(max(16-4*weight, int(d.Scale), int(e.Scale)), MaxDigits)
	divisor := e.magnitude()
	if m, fits := d.magnitude().shiftedUp(scale + int(e.Scale) - int(d.Scale)); fits && divisor.hi == 0 {
		quotient, rem := m.over(divisor.lo)
		if rem >= divisor.lo-rem {
			quotient = quotient.plus(1)
		}
		if r, ok := quotient.dec(d.Hi^e.Hi < 0, scale); ok {
			return r, true
		}
	}
	quotient := d.bigAt(scale + int(e.Scale) + 1)
	return roundBig(quotient.Quo(quotient, e.Big()), scale+1, scale)
}

// DivMod is the whole quotient of d over e, and the remainder, which has d's
// sign. It fails if e is zero or the quotient is too long; the remainder is right
// in the second case too.
func (d Dec) DivMod(e Dec) (quotient, rem Dec, ok bool) {
	if e.Sign() == 0 {
		return Dec{}, Dec{}, false
	}
	scale := int(max(d.Scale, e.Scale))
	m, mFits := d.magnitude().shiftedUp(scale - int(d.Scale))
	n, nFits := e.magnitude().shiftedUp(scale - int(e.Scale))
	if mFits && nFits && n.hi == 0 {
		q, r := m.over(n.lo)
		rem, _ = magnitude{lo: r}.dec(d.Hi < 0, scale)
		quotient, ok = q.dec(d.Hi^e.Hi < 0, 0)
		return quotient, rem, ok
	}
	q, r := new(big.Int).QuoRem(d.bigAt(scale), e.bigAt(scale), new(big.Int))
	rem, _ = DecFromBig(r, scale)
	quotient, ok = DecFromBig(q, 0)
	return quotient, rem, ok
}

// Round gives d that many places, or as many as fit. Negative places round to
// tens, hundreds and so on.
func (d Dec) Round(places int) (Dec, bool) { return d.cut(places, 5) }

// Truncate is Round towards zero.
func (d Dec) Truncate(places int) (Dec, bool) { return d.cut(places, 0) }

// cut adds bias to the first digit that it drops.
func (d Dec) cut(places int, bias uint64) (Dec, bool) {
	m, scale := d.magnitude(), int(d.Scale)
	if places >= scale {
		return d.padded(min(places, MaxDigits, scale+max(MaxDigits-m.digits(), 0)))
	}
	places = max(places, -MaxDigits-1)
	m, fits := m.shiftedDown(scale - places - 1).plus(bias).shiftedDown(1).shiftedUp(-places)
	d, ok := m.dec(d.Hi < 0, max(places, 0))
	return d, ok && fits
}

// Int rounds d to an integer, if that fits 64 bits.
func (d Dec) Int() (int64, bool) {
	whole, _ := d.Round(0)
	return whole.Small()
}
