package table

import (
	"math"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

// Guess is the narrowest kind that holds a value with nothing lost.
type Guess struct {
	Kind batch.Kind
	// exact marks an integer that no float equals, or a date that no timestamp holds.
	exact bool
	// precise marks a fraction with more digits than a float keeps, and floating
	// a number that only a float can be: one with an exponent, or not finite.
	precise, floating bool
}

var text = Guess{Kind: batch.Text}

// Infer guesses the kind of a field of CSV, which is not empty. Where in doubt
// it says text.
func Infer(s string) Guess {
	if _, _, guess := number(s); guess.Kind != batch.Text {
		return guess
	}
	if _, ok := boolean(s); ok {
		return Guess{Kind: batch.Bool}
	}
	return InferString(s)
}

// InferString is Infer for a string of JSON, which is never a number or a boolean.
func InferString(s string) Guess {
	if days, ok := date(s); ok {
		return Guess{Kind: batch.Date, exact: !fitsTimestamp(days)}
	}
	if _, ok := timestamp(s); ok {
		return Guess{Kind: batch.Timestamp}
	}
	if _, ok := address(s); ok {
		return Guess{Kind: batch.Inet}
	}
	return text
}

// InferNumber is Infer for a number of JSON, where a fraction is a float.
func InferNumber(s string) Guess {
	_, _, guess := number(s)
	if guess.Kind == batch.Decimal {
		return Guess{Kind: batch.Float, precise: isPrecise(s)}
	}
	return guess
}

// isPrecise reports whether a fraction has more significant digits than it takes
// to write any float.
func isPrecise(fraction string) bool {
	const floatDigits = 17
	if len(fraction) <= floatDigits+1 {
		return false
	}
	digits := strings.Trim(fraction, "-0.")
	return len(digits)-strings.Count(digits, ".") > floatDigits
}

// Store sets a row to the value that s spells. It reports false if inference
// would not have given s the vector's type, or one that widens to it.
func Store(v *batch.Vector, i int, s string) (ok bool) {
	switch v.Type.Kind {
	case batch.Text:
		v.Strs[i], ok = s, true
	case batch.Int:
		n, _, guess := number(s)
		v.Ints[i], ok = n, guess.Kind == batch.Int
	case batch.Decimal:
		ok = storeDecimal(&v.Decs[i], s)
	case batch.Float:
		v.Floats[i], ok = float(s)
	case batch.Bool:
		v.Bools[i], ok = boolean(s)
	case batch.Date:
		v.Ints[i], ok = date(s)
	case batch.Timestamp:
		v.Ints[i], ok = timestamp(s)
	case batch.Inet:
		v.Addrs[i], ok = address(s)
	default: // a type that was declared, not inferred
		var x batch.Value
		if x, ok = batch.TryParse(v.Type, s); ok {
			v.Set(i, x)
		}
	}
	return ok
}

// long stands for the scale of a number whose digits do not fit a word.
const long = -1

// number reads s as a coefficient and a scale. Leading zeros, and a plus sign
// before an integer, mark codes and telephone numbers, so those are text.
func number(s string) (coefficient int64, scale int, guess Guess) {
	const wordDigits, floatDigits = 18, 15
	start := 0
	if s != "" && (s[0] == '-' || s[0] == '+') {
		start = 1
	}
	i := start
	for ; i < len(s) && s[i]-'0' < 10; i++ {
		coefficient = coefficient*10 + int64(s[i]-'0')
	}
	digits := i - start
	switch {
	case digits > 1 && s[start] == '0':
		return 0, 0, text
	case i == len(s) && (digits == 0 || s[0] == '+'):
		return 0, 0, text
	case i == len(s) && digits > floatDigits:
		return longInteger(s)
	case i < len(s) && s[i] == '.':
		for i++; i < len(s) && s[i]-'0' < 10; i++ {
			coefficient = coefficient*10 + int64(s[i]-'0')
			scale++
		}
	}
	if s[0] == '-' {
		coefficient = -coefficient
	}
	switch {
	case i < len(s):
		if digits+scale > 0 && s[i]|0x20 == 'e' && isExponential(s, i) || digits == 0 && isNotFinite(s[start:]) {
			return 0, long, Guess{Kind: batch.Float, floating: true}
		}
		return 0, 0, text
	case i-start == digits:
		return coefficient, 0, Guess{Kind: batch.Int}
	case scale == 0 || digits+scale > batch.MaxDigits:
		return 0, 0, text
	case digits+scale > wordDigits:
		scale = long
	}
	return coefficient, scale, Guess{Kind: batch.Decimal}
}

func longInteger(s string) (n int64, scale int, guess Guess) {
	n, ok := batch.ParseInt(s)
	if !ok {
		return 0, 0, text
	}
	return n, 0, Guess{Kind: batch.Int, exact: !FitsFloat(n)}
}

// FitsFloat reports whether n is among the integers that floats tell apart.
func FitsFloat(n int64) bool { return -1<<53 <= n && n <= 1<<53 }

// isExponential reports whether s, which has an e at that place, is a float that
// is neither too large nor too small.
func isExponential(s string, e int) bool {
	if _, ok := batch.ParseInt(s[e+1:]); !ok {
		return false
	}
	f, ok := batch.ParseFloat(s)
	return ok && (f != 0 || !strings.ContainsAny(s[:e], "123456789"))
}

func isNotFinite(unsigned string) bool {
	switch unsigned {
	case "NaN", "nan", "inf", "Inf", "Infinity":
		return true
	}
	return false
}

func storeDecimal(d *batch.Dec, s string) (ok bool) {
	n, scale, guess := number(s)
	if scale == long {
		*d, ok = batch.ParseDec(s)
		return ok && guess.Kind == batch.Decimal
	}
	d.Lo, d.Hi, d.Scale = uint64(n), n>>63, uint8(scale)
	return guess.Kind != batch.Text
}

func float(s string) (float64, bool) {
	n, scale, guess := number(s)
	switch {
	case guess.Kind == batch.Text || guess.exact:
		return 0, false
	case scale != long && FitsFloat(n):
		return float64(n) / math.Pow10(scale), true // both are exact, so this rounds correctly
	case s[len(s)-1]|0x20 == 'n':
		return math.NaN(), true
	default:
		return batch.ParseFloat(s)
	}
}

func boolean(s string) (value, ok bool) {
	switch s {
	case "true", "True", "TRUE":
		return true, true
	case "false", "False", "FALSE":
		return false, true
	}
	return false, false
}

const dateBytes = len("2006-01-02")

// startsWithDate admits only the forms whose year comes first, in full.
func startsWithDate(s string) bool {
	return len(s) >= dateBytes && (s[4] == '-' || s[4] == '/') && s[7] == s[4] && s[9]-'0' < 10
}

func date(s string) (days int64, ok bool) {
	if len(s) != dateBytes || !startsWithDate(s) {
		return 0, false
	}
	return batch.ParseDate(s)
}

func fitsTimestamp(days int64) bool {
	const lastDay = math.MaxInt64/batch.NanosPerDay - 1
	return -lastDay <= days && days <= lastDay
}

func timestamp(s string) (nanos int64, ok bool) {
	if !startsWithDate(s) || len(s) > dateBytes && (len(s) < len("2006-01-02 3:04") || !strings.Contains(s[12:14], ":")) {
		return 0, false
	}
	return batch.ParseTimestamp(s)
}

// address leaves out what would not print back as it was meant: an IPv6 zone,
// zero-padded parts as in a version, and an 8-byte hardware address.
func address(s string) (batch.Addr, bool) {
	const hardwareAddress = len("00:11:22:33:44:55:66:77")
	a, ok := batch.ParseAddr(s)
	switch {
	case !ok:
		return a, false
	case a.V6:
		return a, !strings.Contains(s, "%") && (len(s) != hardwareAddress || strings.Count(s, ":") != 7 || s[2] != ':' || s[20] != ':')
	}
	for i := range len(s) - 1 {
		if s[i] == '0' && (i == 0 || s[i-1] == '.') && s[i+1]-'0' < 10 {
			return a, false
		}
	}
	return a, true
}

// Ungroup respells a number whose decimal mark is '.' or ',' and whose thousands
// may be set off by the other, as in 1.234,5. It reports false, and leaves no
// number in dst, if s is not one.
func Ungroup(dst []byte, s string, mark byte) ([]byte, bool) {
	separator := string('.' + ',' - mark)
	whole, fraction, hasFraction := strings.Cut(s, string(mark))
	first, rest, grouped := strings.Cut(whole, separator)
	if digits := strings.TrimLeft(first, "+-"); grouped && (digits == "" || len(digits) > 3 || digits[0] == '0') {
		return dst[:0], false
	}
	dst = append(dst[:0], first...)
	for grouped {
		var group string
		if group, rest, grouped = strings.Cut(rest, separator); len(group) != 3 {
			return dst[:0], false
		}
		dst = append(dst, group...)
	}
	if hasFraction {
		dst = append(append(dst, '.'), fraction...)
	}
	_, _, guess := number(batch.View(dst))
	return dst, guess.Kind != batch.Text
}
