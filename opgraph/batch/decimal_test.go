package batch_test

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pierql/pier/opgraph/batch"
)

func randomDec(t *testing.T, r *rand.Rand) (batch.Dec, *big.Rat) {
	digits := make([]byte, 1+r.IntN([]int{3, 10, 20, 38}[r.IntN(4)]))
	alphabet := []string{"0123456789", "9", "09", "05"}[r.IntN(4)]
	for i := range digits {
		digits[i] = alphabet[r.IntN(len(alphabet))]
	}
	point := len(digits) - r.IntN(len(digits)+1)*r.IntN(2)
	text := "-"[:r.IntN(2)] + "0" + string(digits[:point]) + "." + string(digits[point:])
	exact, _ := new(big.Rat).SetString(text)
	return mustParse(t, batch.DecimalType, text).Dec, exact
}

// fitted is x rounded to as many of the places as fit, or "" if none do.
func fitted(x *big.Rat, places int) string {
	for places = min(places, batch.MaxDigits); places >= 0; places-- {
		text := x.FloatString(places)
		digits := strings.TrimLeft(strings.Replace(text, ".", "", 1), "-0")
		if digits == "" {
			return strings.TrimPrefix(text, "-")
		}
		if len(digits) <= batch.MaxDigits {
			return text
		}
	}
	return ""
}

func TestDecimalsAgreeWithRationals(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	for range 20000 {
		d, x := randomDec(t, r)
		e, y := randomDec(t, r)
		check := func(op string, got batch.Dec, ok bool, exact *big.Rat, places int) {
			t.Helper()
			if want := fitted(exact, places); ok != (want != "") || ok && got.String() != want {
				t.Fatalf("%s %s %s = %s, %v; want %s", d, op, e, got, ok, want)
			}
		}
		wider := int(max(d.Scale, e.Scale))
		sum, ok := d.Add(e)
		check("+", sum, ok, new(big.Rat).Add(x, y), wider)
		difference, ok := d.Sub(e)
		check("-", difference, ok, new(big.Rat).Sub(x, y), wider)
		product, ok := d.Mul(e)
		check("*", product, ok, new(big.Rat).Mul(x, y), int(d.Scale+e.Scale))
		rounded, ok := d.Round(int(e.Scale))
		check("rounded like", rounded, ok, x, int(e.Scale))
		if want, _ := x.Float64(); d.Float() != want || d.Compare(e) != x.Cmp(y) {
			t.Fatalf("%s as a float is %v, and compares with %s as %d", d, d.Float(), e, d.Compare(e))
		}
		if y.Sign() == 0 {
			continue
		}
		exact := new(big.Rat).Quo(x, y)
		quotient, ok := d.Div(e)
		check("/", quotient, ok, exact, int(quotient.Scale))
		if ok && x.Sign() != 0 && quotient.Digits() < 16 && quotient.Scale < batch.MaxDigits {
			t.Fatalf("%s / %s = %s has too few digits", d, e, quotient)
		}
		whole := new(big.Rat).SetInt(new(big.Int).Quo(exact.Num(), exact.Denom()))
		quotient, rem, ok := d.DivMod(e)
		check("div", quotient, ok, whole, 0)
		check("%", rem, true, new(big.Rat).Sub(x, whole.Mul(whole, y)), wider)
	}
}

func TestParseDec(t *testing.T) {
	for text, want := range map[string]string{
		"+1.50e1": "15.0", "1e37": "1" + strings.Repeat("0", 37), "1e38": "", "1e-39": "", "0e-99": "0." + strings.Repeat("0", 38),
		"0." + strings.Repeat("9", 40): "1." + strings.Repeat("0", 37), strings.Repeat("9", 38) + ".5": "",
		"": "", ".": "", "1e": "", "1x": "", "1e2000000000": "", "1e-2000000000": "",
	} {
		if d, ok := batch.ParseDec(text); ok != (want != "") || ok && d.String() != want {
			t.Errorf("%q gives %s, %v; want %s", text, d, ok, want)
		}
	}
}
