package batch

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Add is the sum of each field, unless one overflows.
func (s Span) Add(t Span) (Span, bool) {
	nanos := s.Nanos + t.Nanos
	sum, ok := MakeSpan(int64(s.Months)+int64(t.Months), int64(s.Days)+int64(t.Days), nanos)
	return sum, ok && (nanos > s.Nanos) == (t.Nanos > 0)
}

// Neg is minus s, unless a field overflows.
func (s Span) Neg() (Span, bool) {
	neg, ok := MakeSpan(-int64(s.Months), -int64(s.Days), -s.Nanos)
	return neg, ok && s.Nanos != math.MinInt64
}

// MakeSpan is the interval with those fields, if they fit.
func MakeSpan(months, days, nanos int64) (Span, bool) {
	s := Span{Months: int32(months), Days: int32(days), Nanos: nanos}
	return s, int64(s.Months) == months && int64(s.Days) == days
}

// Mul scales s. A fraction of a month becomes days, and of a day, hours.
func (s Span) Mul(f float64) (Span, bool) {
	return s.scale(func(x float64) float64 { return x * f })
}

// Div is Mul by the inverse of f.
func (s Span) Div(f float64) (Span, bool) {
	return s.scale(func(x float64) float64 { return x / f })
}

func (s Span) scale(by func(float64) float64) (Span, bool) {
	// Rounding to millionths, as PostgreSQL does, makes a third of a month ten whole days.
	snap := func(x float64) float64 { return math.RoundToEven(x*1e6) / 1e6 }
	months, monthPart := math.Modf(by(float64(s.Months)))
	days, dayPart := math.Modf(by(float64(s.Days)))
	monthDays, monthDayPart := math.Modf(snap(monthPart * 30))
	seconds := snap((dayPart + monthDayPart) * secondsPerDay)
	carried := math.Trunc(seconds / secondsPerDay)
	days += monthDays + carried
	nanos := math.RoundToEven(by(float64(s.Nanos)) + (seconds-carried*secondsPerDay)*1e9)
	fits := math.Abs(months) < 1<<31 && math.Abs(days) < 1<<31 && math.Abs(nanos) < 1<<63-1<<10
	scaled := Span{int32(months), int32(days), int64(nanos)}
	if math.Abs(nanos) >= 1<<53 {
		// The float's last digits are noise here.
		scaled.Nanos = int64(math.RoundToEven(nanos/1e3)) * 1e3
	}
	return scaled, fits
}

// AppendText appends s as PostgreSQL prints it: 1 year 2 mons 3 days 04:05:06.
func (s Span) AppendText(dst []byte) []byte {
	start, afterNegative := len(dst), false
	begin := func(n int64) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if afterNegative && n > 0 {
			dst = append(dst, '+')
		}
		afterNegative = n < 0
	}
	for i, n := range [...]int32{s.Months / 12, s.Months % 12, s.Days} {
		if n == 0 {
			continue
		}
		begin(int64(n))
		dst = append(strconv.AppendInt(dst, int64(n), 10), [...]string{" year", " mon", " day"}[i]...)
		if n != 1 {
			dst = append(dst, 's')
		}
	}
	if s.Nanos == 0 && len(dst) > start {
		return dst
	}
	begin(s.Nanos)
	if s.Nanos < 0 {
		return appendClock(append(dst, '-'), -uint64(s.Nanos))
	}
	return appendClock(dst, uint64(s.Nanos))
}

// SpanUnit is the length of a unit of time, such as "hours", "ms" or "quarter".
func SpanUnit(name string) (Span, bool) {
	switch strings.ToLower(name) {
	case "ns", "nsec", "nsecs", "nanosecond", "nanoseconds":
		return Span{Nanos: 1}, true
	case "us", "µs", "usec", "usecs", "microsecond", "microseconds":
		return Span{Nanos: int64(time.Microsecond)}, true
	case "ms", "msec", "msecs", "millisecond", "milliseconds":
		return Span{Nanos: int64(time.Millisecond)}, true
	case "s", "sec", "secs", "second", "seconds":
		return Span{Nanos: int64(time.Second)}, true
	case "m", "min", "mins", "minute", "minutes":
		return Span{Nanos: int64(time.Minute)}, true
	case "h", "hr", "hrs", "hour", "hours":
		return Span{Nanos: int64(time.Hour)}, true
	case "d", "day", "days":
		return Span{Days: 1}, true
	case "w", "week", "weeks":
		return Span{Days: 7}, true
	case "mon", "mons", "month", "months":
		return Span{Months: 1}, true
	case "qtr", "quarter", "quarters":
		return Span{Months: 3}, true
	case "y", "yr", "yrs", "year", "years":
		return Span{Months: 12}, true
	case "dec", "decade", "decades":
		return Span{Months: 120}, true
	case "c", "cent", "century", "centuries":
		return Span{Months: 1200}, true
	case "mil", "millennium", "millennia", "millenniums":
		return Span{Months: 12000}, true
	}
	return Span{}, false
}

// ParseSpan reads an interval: "2 hours ago", "1h30m", "1 day 02:03:04", "1-6"
// (years and months) or "P1DT2H". A bare number is seconds.
func ParseSpan(s string) (Span, bool) {
	if rest, ok := strings.CutPrefix(s, "P"); ok {
		return parseISOSpan(rest)
	}
	s, ago := strings.CutSuffix(strings.ToLower(strings.TrimPrefix(s, "@")), " ago")
	var total Span
	ok := false
	for s = strings.TrimLeft(s, " "); s != ""; s = strings.TrimLeft(s, " ,") {
		var term Span
		if term, s, ok = cutSpanTerm(s); ok {
			total, ok = total.Add(term)
		}
		if !ok {
			return Span{}, false
		}
	}
	if ago && ok {
		return total.Neg()
	}
	return total, ok
}

func cutSpanTerm(s string) (term Span, rest string, ok bool) {
	s, negative := cutSign(s)
	s = strings.TrimLeft(s, " ")
	number, rest := cutWhile(s, "0123456789.")
	switch {
	case number == "":
	case strings.HasPrefix(rest, ":"):
		term.Nanos, rest, ok = cutClock(s)
	case strings.HasPrefix(rest, "-"):
		var months int64
		years, isWhole := ParseInt(number)
		if months, rest, ok = cutField(rest, '-'); ok {
			term, ok = MakeSpan(min(years, math.MaxInt32)*12+months, 0, 0)
		}
		ok = ok && isWhole && months < 12
	default:
		var unit string
		switch unit, rest = cutWhile(strings.TrimLeft(rest, " "), "abcdefghijklmnopqrstuvwxyzµ"); {
		case unit == "" && rest == "":
			unit = "s"
		case unit == "" && strings.Contains(rest[:min(len(rest), 10)], ":"):
			unit = "d"
		}
		term, ok = spanOf(number, unit)
	}
	if negative && ok {
		term, ok = term.Neg()
	}
	return term, rest, ok
}

func cutWhile(s, set string) (run, rest string) {
	rest = strings.TrimLeft(s, set)
	return s[:len(s)-len(rest)], rest
}

// spanOf is a number of units, computed exactly.
func spanOf(number, unitName string) (Span, bool) {
	n, isNumber := ParseDec(number)
	unit, ok := SpanUnit(unitName)
	if !isNumber || !ok {
		return Span{}, false
	}
	// split takes the whole part of n × factor + extra and leaves the fraction in n.
	split := func(factor int64, extra Dec, round func(Dec, int) (Dec, bool)) int64 {
		product, multiplied := n.Mul(DecFromInt(factor, 0))
		product, added := product.Add(extra)
		whole, _ := round(product, 0)
		n, _ = product.Sub(whole)
		small, fits := whole.Small()
		ok = ok && multiplied && added && fits
		return small
	}
	count := n
	times := func(factor int64) Dec {
		product, multiplied := count.Mul(DecFromInt(factor, 0))
		ok = ok && multiplied
		return product
	}
	if unit.Months >= 12 {
		span, fits := MakeSpan(split(int64(unit.Months), Dec{}, Dec.Round), 0, 0)
		return span, ok && fits
	}
	months := split(int64(unit.Months), Dec{}, Dec.Truncate)
	days := split(30, times(int64(unit.Days)), Dec.Truncate)
	span, fits := MakeSpan(months, days, split(NanosPerDay, times(unit.Nanos), Dec.Round))
	return span, ok && fits
}

func parseISOSpan(s string) (Span, bool) {
	var total Span
	ok, inClock := false, false
	for s != "" {
		if s[0] == 'T' {
			s, inClock = s[1:], true
		}
		number, rest := cutWhile(s, "-0123456789.")
		if rest == "" {
			return Span{}, false
		}
		unit := rest[:1]
		if unit == "M" && !inClock {
			unit = "mon"
		}
		term, valid := spanOf(number, unit)
		if total, ok = total.Add(term); !ok || !valid {
			return Span{}, false
		}
		s = rest[1:]
	}
	return total, ok
}
