package scalar

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

func addNumberFormats(r registry) {
	r.add("to_char(numeric, text) text", configured(1, compileNumberFormat, func(c *Call, row int, f numberFormat) (string, error) {
		return f.format(c, at(c.Args[0].Decs, row))
	}))
	r.add("to_char(int, text) text", configured(1, compileNumberFormat, func(c *Call, row int, f numberFormat) (string, error) {
		return f.format(c, whole(c.int(0, row)))
	}))
	r.add("to_char(float, text) text", configured(1, compileNumberFormat, func(c *Call, row int, f numberFormat) (string, error) {
		c.buf = strconv.AppendFloat(c.buf[:0], at(c.Args[0].Floats, row), 'f', len(f.fraction), 64)
		d, ok := batch.ParseDec(batch.View(c.buf))
		if !ok {
			return "", errDecimalRange
		}
		return f.format(c, d)
	}))
}

// numberFormat is a template such as FM9,990.00%.
type numberFormat struct {
	unpadded        bool
	whole, fraction string // of 9, 0 and, in whole, commas
	point           bool
	suffix          string
}

func compileNumberFormat(template string) (f numberFormat, err error) {
	s := template
	if f.unpadded = hasPrefixFold(s, "FM"); f.unpadded {
		s = s[2:]
	}
	n := runLength(s, func(c byte) bool { return c == '9' || c == '0' || c == ',' || c|0x20 == 'g' })
	f.whole, s = s[:n], s[n:]
	if f.point = s != "" && (s[0] == '.' || s[0]|0x20 == 'd'); f.point {
		n = 1 + runLength(s[1:], func(c byte) bool { return c == '9' || c == '0' })
		f.fraction, s = s[1:n], s[n:]
	}
	if f.suffix = s; f.whole+f.fraction == "" || len(f.fraction) > batch.MaxDigits || strings.Trim(s, " %") != "" {
		return f, fmt.Errorf("the number template %.40q is not supported; use FM, 9, 0, a comma and a point, as in FM9,990.00", template)
	}
	return f, nil
}

func (f numberFormat) format(c *Call, d batch.Dec) (string, error) {
	d, ok := d.Round(len(f.fraction))
	if !ok || int(d.Scale) < len(f.fraction) {
		return "", errDecimalRange
	}
	c.scratch = d.Abs().AppendText(c.scratch[:0])
	digits, fraction, _ := strings.Cut(batch.View(c.scratch), ".")
	if digits == "0" && f.fraction != "" {
		digits = ""
	}
	places := strings.Count(f.whole, "9") + strings.Count(f.whole, "0")
	overflow := len(digits) > places
	buf := f.appendWhole(c.buf[:0], digits, places, d.Sign() < 0)
	if f.point {
		buf = append(buf, '.')
	}
	switch kept := strings.LastIndexByte(f.fraction, '0') + 1; {
	case overflow:
		buf = appendRepeated(buf, '#', len(fraction))
	case f.unpadded:
		fraction = fraction[:kept] + strings.TrimRight(fraction[kept:], "0")
		if fraction == "" && f.point && string(buf) == "." {
			buf = append(buf[:0], "0."...)
		}
		fallthrough
	default:
		buf = append(buf, fraction...)
	}
	return c.keep(append(buf, f.suffix...))
}

// appendWhole puts the sign just before the first digit shown.
func (f numberFormat) appendWhole(dst []byte, digits string, places int, negative bool) []byte {
	sign := " "[:tally(!f.unpadded)]
	if negative {
		sign = "-"
	}
	overflow, started := len(digits) > places, false
	for _, code := range []byte(f.whole) {
		isPlace := isDigit(code)
		if isPlace && !started && (code == '0' || places <= len(digits)) {
			dst, started = append(dst, sign...), true
		}
		switch {
		case !started:
			dst = appendRepeated(dst, ' ', tally(!f.unpadded))
		case !isPlace:
			dst = append(dst, ',')
		case overflow:
			dst = append(dst, '#')
		case places > len(digits):
			dst = append(dst, '0')
		default:
			dst = append(dst, digits[len(digits)-places])
		}
		places -= tally(isPlace)
	}
	if !started {
		dst = append(dst, sign...)
	}
	return dst
}
