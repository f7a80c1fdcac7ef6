package batch

import (
	"math"
	"strconv"
	"strings"
)

// AppendText appends d with all the digits of its scale.
func (d Dec) AppendText(dst []byte) []byte {
	if d.Hi < 0 {
		dst = append(dst, '-')
	}
	var buf [MaxDigits + 2]byte
	digits, m := buf[:0], d.magnitude()
	if m.hi == 0 {
		digits = strconv.AppendUint(digits, m.lo, 10)
	} else {
		high, low := m.over(powersOfTen[wordDigits].lo)
		digits = appendPadded(strconv.AppendUint(digits, high.lo, 10), low, wordDigits)
	}
	whole := len(digits) - int(d.Scale)
	switch {
	case d.Scale == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(appendZeros(append(dst, "0."...), -whole), digits...)
	}
}

func (d Dec) String() string { return string(d.AppendText(nil)) }

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

func appendPadded(dst []byte, n uint64, width int) []byte {
	return strconv.AppendUint(appendZeros(dst, width-max(magnitude{lo: n}.digits(), 1)), n, 10)
}

// Float is the float nearest to d.
func (d Dec) Float() float64 {
	// Both operands are exact, so the one division rounds correctly.
	if n, ok := d.Small(); ok && -1<<53 < n && n < 1<<53 && d.Scale <= 22 {
		return float64(n) / math.Pow10(int(d.Scale))
	}
	var buf [MaxDigits + 4]byte
	f, _ := strconv.ParseFloat(View(d.AppendText(buf[:0])), 64)
	return f
}

// DecFromFloat is f to 15 significant digits, as PostgreSQL casts it.
func DecFromFloat(f float64) (Dec, bool) {
	if math.Abs(f) < 1e-38 {
		return Dec{}, true
	}
	var buf [32]byte
	d, ok := ParseDec(View(strconv.AppendFloat(buf[:0], f, 'e', 14, 64)))
	return d.Trim(), ok
}

func isDigit(c byte) bool { return c-'0' < 10 }

func cutSign(s string) (rest string, negative bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

func cutDigits(s string) (digits, rest string) {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return s[:n], s[n:]
}

// ParseDec reads a number such as -1.50 or 2e3. It fails if the number is too
// large, or so small that it would become zero.
func ParseDec(s string) (Dec, bool) {
	s, negative := cutSign(s)
	whole, s := cutDigits(s)
	var fraction string
	if s != "" && s[0] == '.' {
		fraction, s = cutDigits(s[1:])
	}
	if len(whole)+len(fraction) == 0 {
		return Dec{}, false
	}
	scale := len(fraction)
	if s != "" {
		exponent, ok := ParseInt(s[1:])
		if s[0]|0x20 != 'e' || !ok || exponent != int64(int32(exponent)) {
			return Dec{}, false
		}
		scale -= int(exponent)
	}
	if whole = strings.TrimLeft(whole, "0"); whole == "" {
		if fraction = strings.TrimLeft(fraction, "0"); fraction == "" {
			return Dec{Scale: uint8(min(max(scale, 0), MaxDigits))}, true
		}
	}
	m, scale := readCoefficient(whole, fraction, scale)
	m, fits := m.shiftedUp(-scale)
	d, ok := m.dec(negative, max(scale, 0))
	return d, ok && fits && m != magnitude{}
}

// readCoefficient reads the digits that fit, rounded, and adjusts the scale.
func readCoefficient(whole, fraction string, scale int) (magnitude, int) {
	count := len(whole) + len(fraction)
	digit := func(i int) uint64 {
		if i < len(whole) {
			return uint64(whole[i] - '0')
		}
		return uint64(fraction[i-len(whole)] - '0')
	}
	drop := max(0, count-MaxDigits, scale-MaxDigits)
	var m magnitude
	for i := range count - drop {
		m, _ = m.times(10)
		m = m.plus(digit(i))
	}
	if drop > 0 && drop <= count && digit(count-drop) >= 5 {
		if m = m.plus(1); m == powersOfTen[MaxDigits] {
			return powersOfTen[MaxDigits-1], scale - drop - 1
		}
	}
	return m, scale - drop
}

// ParseInt reads a decimal integer. Unlike strconv it allocates nothing to fail.
func ParseInt(s string) (int64, bool) {
	s, negative := cutSign(s)
	var n uint64
	for i := range len(s) {
		if !isDigit(s[i]) || n > math.MaxInt64/10 {
			return 0, false
		}
		n = n*10 + uint64(s[i]-'0')
	}
	if negative {
		return -int64(n), s != "" && n <= 1<<63
	}
	return int64(n), s != "" && n < 1<<63
}

// ParseFloat reads a float, NaN and Infinity included.
func ParseFloat(s string) (float64, bool) {
	if strings.IndexByte(s, '_') >= 0 {
		return 0, false
	}
	f, err := strconv.ParseFloat(s, 64)
	return f, err == nil
}

// AppendFloat appends the shortest text that reads back as f, laid out as in
// PostgreSQL.
func AppendFloat(dst []byte, f float64) []byte {
	switch abs := math.Abs(f); {
	case abs >= 1e-4 && abs < 1e15 || abs == 0:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	default:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
}
