package scalar

import (
	"errors"
	"math"
	"math/bits"

	"github.com/pierql/pier/opgraph/batch"
)

var (
	errDivision     = errors.New("division by zero")
	errIntRange     = errors.New("bigint out of range")
	errFloatRange   = errors.New("double precision out of range")
	errDecimalRange = errors.New("numeric out of range: it holds 38 digits")
)

func addArithmetic(r registry) {
	r.add("+(int, int) int", hopefully(addAllInts, check2(addInts, errIntRange)))
	r.add("-(int, int) int", hopefully(subtractAllInts, check2(subtractInts, errIntRange)))
	r.add("*(int, int) int", hopefully(multiplyAllInts, check2(multiplyInts, errIntRange)))
	r.add("/(int, int) int", dividing(divideInts))
	r.add("%, mod(int, int) int", dividing(func(_ *Call, a, b int64) (int64, error) {
		if b == 0 {
			return 0, errDivision
		}
		return a % b, nil
	}))
	r.add("-(int) int", check1(func(a int64) (int64, bool) { return subtractInts(0, a) }, errIntRange))

	r.add("+(numeric, numeric) numeric", check2(batch.Dec.Add, errDecimalRange))
	r.add("-(numeric, numeric) numeric", check2(batch.Dec.Sub, errDecimalRange))
	r.add("*(numeric, numeric) numeric", check2(batch.Dec.Mul, errDecimalRange))
	r.add("/(numeric, numeric) numeric", try2(func(_ *Call, a, b batch.Dec) (batch.Dec, error) {
		quotient, ok := a.Div(b)
		return quotient, quotientError(b, ok)
	}))
	r.add("%, mod(numeric, numeric) numeric", try2(func(_ *Call, a, b batch.Dec) (batch.Dec, error) {
		_, rem, _ := a.DivMod(b)
		return rem, quotientError(b, true)
	}))
	r.add("-(numeric) numeric", map1(batch.Dec.Neg))

	r.add("+(float, float) float", floatOperator('+', func(a, b float64) float64 { return a + b }))
	r.add("-(float, float) float", floatOperator('-', func(a, b float64) float64 { return a - b }))
	r.add("*(float, float) float", floatOperator('*', func(a, b float64) float64 { return a * b }))
	r.add("/(float, float) float", floatOperator('/', func(a, b float64) float64 { return a / b }))
	r.add("%, mod(float, float) float", floatOperator('%', math.Mod))
	r.add("-(float) float", map1(func(a float64) float64 { return -a }))

	r.add("^, power, pow(float, float) float", try2(power))
	r.add("^, power, pow(numeric, numeric) numeric", try2(decimalPower))

	r.add("&(int, int) int", map2(func(a, b int64) int64 { return a & b }))
	r.add("|(int, int) int", map2(func(a, b int64) int64 { return a | b }))
	r.add("#(int, int) int", map2(func(a, b int64) int64 { return a ^ b }))
	r.add("~(int) int", map1(func(a int64) int64 { return ^a }))
	r.add("<<(int, int) int", map2(func(a, b int64) int64 { return a << (b & 63) }))
	r.add(">>(int, int) int", map2(func(a, b int64) int64 { return a >> (b & 63) }))
}

func identity[T any](x T) T { return x }

// hopefully runs a tight loop over every row, NULL or not, and the careful kernel
// only if that loop met something doubtful.
func hopefully[T any](loop func(out, a, b []T) (clean bool), careful maker) maker {
	return careful.with(func(k *Kernel) {
		fallback := k.Map
		k.Map = func(c *Call) error {
			if loop(values[T](&c.Out), values[T](c.Args[0]), values[T](c.Args[1])) {
				return nil
			}
			return fallback(c)
		}
	})
}

func addAllInts(out, a, b []int64) bool {
	sa, sb, overflow := stride(len(a)), stride(len(b)), int64(0)
	for i := range out {
		x, y := a[i&sa], b[i&sb]
		out[i] = x + y
		overflow |= (x ^ (x + y)) & (y ^ (x + y))
	}
	return overflow >= 0
}

func subtractAllInts(out, a, b []int64) bool {
	sa, sb, overflow := stride(len(a)), stride(len(b)), int64(0)
	for i := range out {
		x, y := a[i&sa], b[i&sb]
		out[i] = x - y
		overflow |= (x ^ y) & (x ^ (x - y))
	}
	return overflow >= 0
}

func multiplyAllInts(out, a, b []int64) bool {
	sa, sb := stride(len(a)), stride(len(b))
	var widestA, widestB int64
	for i := range out {
		x, y := a[i&sa], b[i&sb]
		out[i] = x * y
		widestA |= x ^ x>>63
		widestB |= y ^ y>>63
	}
	return bits.Len64(uint64(widestA))+bits.Len64(uint64(widestB)) < 63
}

func addInts(a, b int64) (int64, bool)      { return a + b, (a+b > a) == (b > 0) }
func subtractInts(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }

func multiplyInts(a, b int64) (int64, bool) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return int64(lo), int64(hi)-a>>63&b-b>>63&a == int64(lo)>>63
}

func divideInts(_ *Call, a, b int64) (int64, error) {
	if b == 0 {
		return 0, errDivision
	}
	return a / b, unless(a != math.MinInt64 || b != -1, errIntRange)
}

// dividing knows that a positive constant divisor cannot fail.
func dividing(f func(*Call, int64, int64) (int64, error)) maker {
	return func(s *Site) (Kernel, error) {
		k, err := try2(f)(s)
		k.Total = s.Consts[1] != nil && s.Consts[1].Int > 0
		return k, err
	}
}

func quotientError(divisor batch.Dec, ok bool) error {
	if divisor.Sign() == 0 {
		return errDivision
	}
	return unless(ok, errDecimalRange)
}

func finite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func floatOperator(symbol byte, f func(a, b float64) float64) maker {
	careful := try2(func(_ *Call, a, b float64) (float64, error) {
		if b == 0 && (symbol == '/' || symbol == '%') && !math.IsNaN(a) {
			return 0, errDivision
		}
		r := f(a, b)
		return r, unless(finite(r) || !finite(a) || !finite(b), errFloatRange)
	})
	if symbol == '%' {
		return careful
	}
	return hopefully(func(out, a, b []float64) bool { return computeAllFloats(symbol, out, a, b) }, careful)
}

func computeAllFloats(symbol byte, out, a, b []float64) bool {
	sa, sb := stride(len(a)), stride(len(b))
	switch symbol {
	case '+':
		for i := range out {
			out[i] = a[i&sa] + b[i&sb]
		}
	case '-':
		for i := range out {
			out[i] = a[i&sa] - b[i&sb]
		}
	case '*':
		for i := range out {
			out[i] = a[i&sa] * b[i&sb]
		}
	default:
		for i := range out {
			out[i] = a[i&sa] / b[i&sb]
		}
	}
	for _, f := range out {
		if !finite(f) {
			return false
		}
	}
	return true
}
