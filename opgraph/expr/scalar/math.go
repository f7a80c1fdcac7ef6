package scalar

import (
	"errors"
	"math"
	"math/big"
	"math/rand/v2"

	"github.com/pierql/pier/opgraph/batch"
)

var (
	errDomain       = errors.New("input is out of range")
	errNegativeRoot = errors.New("cannot take the square root of a negative number")
	errLogarithm    = errors.New("cannot take the logarithm of zero or a negative number")
)

func addMath(r registry) {
	r.add("abs(int) int", check1(absInt, errIntRange))
	r.add("abs(float) float", map1(math.Abs))
	r.add("abs(numeric) numeric", map1(batch.Dec.Abs))
	r.add("sign(float) float", map1(func(f float64) float64 { return float64(tally(f > 0) - tally(f < 0)) }))
	r.add("sign(numeric) numeric", map1(func(d batch.Dec) batch.Dec { return batch.DecFromInt(int64(d.Sign()), 0) }))
	r.add("ceil, ceiling(float) float", map1(math.Ceil))
	r.add("ceil, ceiling(numeric) numeric", map1(func(d batch.Dec) batch.Dec { return toWhole(d, 1) }))
	r.add("floor(float) float", map1(math.Floor))
	r.add("floor(numeric) numeric", map1(func(d batch.Dec) batch.Dec { return toWhole(d, -1) }))
	r.add("round(float) float", map1(math.RoundToEven))
	r.add("round(numeric, int?) numeric", toPlaces(batch.Dec.Round))
	r.add("trunc(float) float", map1(math.Trunc))
	r.add("trunc(numeric, int?) numeric", toPlaces(batch.Dec.Truncate))
	for name, cut := range map[string]func(batch.Dec, int) (batch.Dec, bool){"round": batch.Dec.Round, "trunc": batch.Dec.Truncate} {
		r.add(name+"(float, int) float", floatToPlaces(cut))
		r.add(name+"(int, int) numeric", check2(func(n, places int64) (batch.Dec, bool) {
			return cut(batch.DecFromInt(n, 0), clampPlaces(places))
		}, errDecimalRange))
	}
	r.add("div(numeric, numeric) numeric", try2(func(_ *Call, a, b batch.Dec) (batch.Dec, error) {
		quotient, _, ok := a.DivMod(b)
		return quotient, quotientError(b, ok)
	}))
	r.add("scale(numeric) int", map1(func(d batch.Dec) int64 { return int64(d.Scale) }))
	r.add("trim_scale(numeric) numeric", map1(batch.Dec.Trim))
	r.add("gcd(int, int) int", check2(gcd, errIntRange))
	r.add("lcm(int, int) int", check2(lcm, errIntRange))
	r.add("width_bucket(float, float, float, int) int", byRow(widthBucket))
	r.add("isnan(float) bool", pick1(math.IsNaN))
	r.add("random() float", byRow(func(*Call, int) (float64, error) { return rand.Float64(), nil }).total())
	addRealFunctions(r)
}

func addRealFunctions(r registry) {
	positive := func(f float64) bool { return f > 0 }
	unit := func(f float64) bool { return math.Abs(f) <= 1 }
	anywhere := func(float64) bool { return true }
	r.add("sqrt(float) float", within(math.Sqrt, func(f float64) bool { return f >= 0 }, errNegativeRoot))
	r.add("sqrt(numeric) numeric", try1(decimalRoot))
	r.add("exp(float) float", within(math.Exp, anywhere, nil))
	r.add("ln(float) float", within(math.Log, positive, errLogarithm))
	r.add("log, log10(float) float", within(log10, positive, errLogarithm))
	r.add("log2(float) float", within(math.Log2, positive, errLogarithm))
	r.add("log(numeric, numeric) numeric", try2(func(_ *Call, base, x batch.Dec) (batch.Dec, error) {
		if base.Sign() <= 0 || x.Sign() <= 0 {
			return x, errLogarithm
		}
		return approximate(math.Log(x.Float())/math.Log(base.Float()), errDivision)
	}))
	r.add("log(float, float) float", try2(func(_ *Call, base, x float64) (float64, error) {
		if base <= 0 || x <= 0 {
			return 0, errLogarithm
		}
		return math.Log2(x) / math.Log2(base), unless(base != 1, errDivision)
	}))
	r.add("exp(numeric) numeric", viaFloat(math.Exp, anywhere, nil))
	r.add("ln(numeric) numeric", viaFloat(math.Log, positive, errLogarithm))
	r.add("log, log10(numeric) numeric", viaFloat(log10, positive, errLogarithm))
	r.add("cbrt(float) float", map1(math.Cbrt))
	r.add("pi() float", byRow(func(*Call, int) (float64, error) { return math.Pi, nil }).total())
	r.add("degrees(float) float", within(func(f float64) float64 { return f / (math.Pi / 180) }, anywhere, nil))
	r.add("radians(float) float", map1(func(f float64) float64 { return f * (math.Pi / 180) }))
	r.add("sin(float) float", within(math.Sin, finite, errDomain))
	r.add("cos(float) float", within(math.Cos, finite, errDomain))
	r.add("tan(float) float", within(math.Tan, finite, errDomain))
	r.add("asin(float) float", within(math.Asin, unit, errDomain))
	r.add("acos(float) float", within(math.Acos, unit, errDomain))
	r.add("atan(float) float", map1(math.Atan))
	r.add("atan2(float, float) float", map2(math.Atan2))
	r.add("sinh(float) float", map1(math.Sinh))
	r.add("cosh(float) float", map1(math.Cosh))
	r.add("tanh(float) float", map1(math.Tanh))
}

// log10 is exact at powers of ten, where Go's is not: floor(log(1000)) must be 3.
func log10(f float64) float64 {
	log := math.Log10(f)
	if whole := math.Round(log); math.Pow10(int(whole)) == f {
		return whole
	}
	return log
}

func within(f func(float64) float64, domain func(float64) bool, outside error) maker {
	return try1(func(_ *Call, x float64) (float64, error) {
		if !domain(x) && !math.IsNaN(x) {
			return 0, outside
		}
		y := f(x)
		return y, unless(finite(y) || !finite(x), errFloatRange)
	})
}

func viaFloat(f func(float64) float64, domain func(float64) bool, outside error) maker {
	return try1(func(_ *Call, d batch.Dec) (batch.Dec, error) {
		if !domain(d.Float()) {
			return d, outside
		}
		return approximate(f(d.Float()), errDecimalRange)
	})
}

func approximate(f float64, failure error) (batch.Dec, error) {
	d, ok := batch.DecFromFloat(f)
	return d, unless(ok, failure)
}

func decimalRoot(_ *Call, d batch.Dec) (batch.Dec, error) {
	if d.Sign() < 0 {
		return d, errNegativeRoot
	}
	// PostgreSQL's scale: 16 significant digits, estimated in base 10,000.
	weight := (d.Digits() - int(d.Scale) - 1) >> 2 * d.Sign()
	scale := min(max(15-2*weight, int(d.Scale)), batch.MaxDigits)
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(2*scale+2-int(d.Scale))), nil)
	root, _ := batch.DecFromBig(n.Sqrt(n.Mul(n, d.Big())), scale+1)
	root, _ = root.Round(scale)
	return root, nil
}

func power(_ *Call, a, b float64) (float64, error) {
	switch {
	case a == 0 && b < 0:
		return 0, errors.New("zero raised to a negative power is undefined")
	case a < 0 && finite(b) && b != math.Floor(b):
		return 0, errors.New("a negative number raised to a fractional power is not a real number")
	}
	p := math.Pow(a, b)
	return p, unless(finite(p) || !finite(a) || !finite(b), errFloatRange)
}

// decimalPower multiplies out a small whole exponent, and uses floats for the rest.
func decimalPower(c *Call, a, b batch.Dec) (batch.Dec, error) {
	estimate, err := power(c, a.Float(), b.Float())
	if err != nil {
		return a, err
	}
	exponent := b.Trim()
	n, small := exponent.Abs().Small()
	if !small || exponent.Scale > 0 || n > 1000 {
		return approximate(estimate, errDecimalRange)
	}
	const places = 16
	scale := max(places, int(a.Scale))
	numerator := new(big.Int).Exp(a.Big(), big.NewInt(n), nil)
	denominator := new(big.Int).Exp(big.NewInt(10), big.NewInt(n*int64(a.Scale)), nil)
	if b.Sign() < 0 {
		numerator, denominator = denominator, numerator
	}
	numerator.Mul(numerator, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale+1)), nil))
	result, ok := batch.DecFromBig(numerator.Quo(numerator, denominator), scale+1)
	result, _ = result.Round(scale)
	return result, unless(ok, errDecimalRange)
}

// toWhole rounds up for 1 and down for -1.
func toWhole(d batch.Dec, direction int) batch.Dec {
	whole, _ := d.Truncate(0)
	if d.Compare(whole) == direction {
		whole, _ = whole.Add(batch.DecFromInt(int64(direction), 0))
	}
	return whole
}

func clampPlaces(places int64) int { return int(min(max(places, -1000), 1000)) }

func toPlaces(cut func(batch.Dec, int) (batch.Dec, bool)) maker {
	return byRow(func(c *Call, row int) (batch.Dec, error) {
		d, ok := cut(at(c.Args[0].Decs, row), clampPlaces(c.intOr(1, row, 0)))
		return d, unless(ok, errDecimalRange)
	})
}

// floatToPlaces rounds the digits that the float shows, so 2.675 gives 2.68.
func floatToPlaces(cut func(batch.Dec, int) (batch.Dec, bool)) maker {
	return try2(func(c *Call, f float64, places int64) (float64, error) {
		c.buf = batch.AppendFloat(c.buf[:0], f)
		if d, ok := batch.ParseDec(batch.View(c.buf)); ok {
			if d, ok = cut(d, min(clampPlaces(places), int(d.Scale))); ok {
				return d.Float(), nil
			}
		}
		if math.Abs(f) < 1 && places <= batch.MaxDigits {
			return 0, nil
		}
		return f, nil
	}).total()
}

func absInt(n int64) (int64, bool) { return max(n, -n), n != math.MinInt64 }

func gcd(a, b int64) (int64, bool) {
	for b != 0 {
		a, b = b, a%b
	}
	return absInt(a)
}

func lcm(a, b int64) (int64, bool) {
	divisor, ok := gcd(a, b)
	if a == 0 || b == 0 {
		return 0, true
	}
	product, multiplied := multiplyInts(a/divisor, b)
	product, positive := absInt(product)
	return product, ok && multiplied && positive
}

func widthBucket(c *Call, row int) (int64, error) {
	x, low, high, count := at(c.Args[0].Floats, row), at(c.Args[1].Floats, row), at(c.Args[2].Floats, row), c.int(3, row)
	if count <= 0 || count > math.MaxInt32 || low == high || math.IsNaN(x) || !finite(high-low) {
		return 0, errors.New("width_bucket needs a number, two different finite bounds and a positive count")
	}
	if low > high {
		x, low, high = -x, -low, -high
	}
	switch {
	case x < low:
		return 0, nil
	case x >= high:
		return count + 1, nil
	default:
		return min(int64(float64(count)*(x-low)/(high-low)), count-1) + 1, nil
	}
}
