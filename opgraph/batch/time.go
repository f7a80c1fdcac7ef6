package batch

import (
	"math"
	"strings"
	"time"
)

// The timestamps that are before and after all others. Between them lie the years
// 1678 to 2261, and a little more.
const (
	MinusInfinity int64 = math.MinInt64
	Infinity      int64 = math.MaxInt64
)

// The first and last dates: 0001-01-01 and 99999-12-31.
const (
	MinDate int64 = -719162
	MaxDate int64 = 35804721
)

const secondsPerDay = 24 * 60 * 60

// TimeOf is a timestamp as a time in UTC.
func TimeOf(ts int64) time.Time { return time.Unix(0, ts).UTC() }

// Midnight is the start of a date in UTC.
func Midnight(date int64) time.Time { return time.Unix(date*secondsPerDay, 0).UTC() }

// TimestampOf is t as a timestamp. If t is out of range it gives the nearer
// infinity and false.
func TimestampOf(t time.Time) (int64, bool) {
	const lastSecond = math.MaxInt64/int64(time.Second) - 1
	switch seconds := t.Unix(); {
	case seconds > lastSecond:
		return Infinity, false
	case seconds < -lastSecond:
		return MinusInfinity, false
	default:
		return t.UnixNano(), true
	}
}

// DateOf is the day in UTC on which t falls.
func DateOf(t time.Time) int64 {
	seconds := t.Unix()
	if seconds < 0 {
		seconds -= secondsPerDay - 1
	}
	return seconds / secondsPerDay
}

// MakeDate is the date with those fields, if there is one.
func MakeDate(year, month, day int64) (int64, bool) {
	if year < 1 || year > 99999 || month < 1 || month > 12 || day < 1 || day > 31 {
		return 0, false
	}
	t := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	return DateOf(t), day <= 28 || int64(t.Day()) == day
}

// ParseDate reads a date such as 2026-01-31, with nothing after it.
func ParseDate(s string) (int64, bool) {
	date, rest, ok := cutDate(s)
	return date, ok && rest == ""
}

// ParseTimestamp is ParseTime for a time that a timestamp can hold.
func ParseTimestamp(s string) (int64, bool) {
	t, ok := ParseTime(s)
	if !ok {
		return 0, false
	}
	return TimestampOf(t)
}

// ParseTime reads a date, then perhaps a time of day after a space or T, then
// perhaps Z, UTC or an offset. With no offset the time is in UTC.
func ParseTime(s string) (time.Time, bool) {
	date, s, ok := cutDate(s)
	if !ok {
		return time.Time{}, false
	}
	var nanos int64
	if len(s) > 1 && (s[0] == ' ' || s[0]|0x20 == 't') && isDigit(s[1]) {
		if nanos, s, ok = cutClock(s[1:]); !ok || nanos > NanosPerDay {
			return time.Time{}, false
		}
	}
	offset, ok := ParseOffset(strings.TrimPrefix(s, " "))
	return time.Unix(date*secondsPerDay-offset, nanos).UTC(), ok
}

// cutNumber reads a run of between least and most digits.
func cutNumber(s string, least, most int) (n int64, rest string, ok bool) {
	i := 0
	for ; i < len(s) && i < most && isDigit(s[i]); i++ {
		n = n*10 + int64(s[i]-'0')
	}
	return n, s[i:], i >= least
}

// cutField reads a separator and one or two digits.
func cutField(s string, separator byte) (n int64, rest string, ok bool) {
	if s == "" || s[0] != separator {
		return 0, s, false
	}
	return cutNumber(s[1:], 1, 2)
}

func cutDate(s string) (date int64, rest string, ok bool) {
	year, s, ok := cutNumber(s, 4, 5)
	if !ok || s == "" || s[0] != '-' && s[0] != '/' {
		return 0, "", false
	}
	separator := s[0]
	month, s, _ := cutField(s, separator)
	day, s, _ := cutField(s, separator)
	date, ok = MakeDate(year, month, day)
	return date, s, ok
}

// cutClock reads hours:minutes[:seconds[.fraction]].
func cutClock(s string) (nanos int64, rest string, ok bool) {
	hours, s, _ := cutNumber(s, 1, 7)
	minutes, s, ok := cutField(s, ':')
	if !ok || minutes > 59 {
		return 0, "", false
	}
	var seconds int64
	if s != "" && s[0] == ':' {
		if seconds, s, ok = cutField(s, ':'); !ok || seconds > 60 {
			return 0, "", false
		}
		if len(s) > 1 && (s[0] == '.' || s[0] == ',') && isDigit(s[1]) {
			var fraction string
			fraction, s = cutDigits(s[1:])
			nanos, _, _ = cutNumber(fraction, 1, 9)
			nanos *= int64(powersOfTen[max(9-len(fraction), 0)].lo)
		}
	}
	seconds += hours*3600 + minutes*60
	nanos += seconds * int64(time.Second)
	return nanos, s, seconds <= math.MaxInt64/int64(time.Second) && nanos >= 0
}

// ParseOffset reads Z, UTC, GMT, nothing, or an offset such as +02, -0330 or
// +05:45, as seconds east of UTC.
func ParseOffset(s string) (int64, bool) {
	if s == "" || s == "Z" || s == "z" || strings.EqualFold(s, "utc") || strings.EqualFold(s, "gmt") {
		return 0, true
	}
	rest, negative := cutSign(s)
	hours, rest, ok := cutNumber(rest, 1, 2)
	var minutes int64
	if ok && rest != "" {
		minutes, rest, ok = cutNumber(strings.TrimPrefix(rest, ":"), 2, 2)
	}
	offset := hours*3600 + minutes*60
	if negative {
		offset = -offset
	}
	return offset, ok && rest == "" && !isDigit(s[0]) && hours < 16 && minutes < 60
}

func appendTwoDigits(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

func appendDate(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	if year < 0 {
		dst, year = append(dst, '-'), -year
	}
	dst = appendPadded(dst, uint64(year), 4)
	return appendTwoDigits(append(appendTwoDigits(append(dst, '-'), int(month)), '-'), day)
}

// appendClock appends hours:minutes:seconds and as much fraction as there is.
func appendClock(dst []byte, nanos uint64) []byte {
	seconds, fraction := nanos/1e9, nanos%1e9
	dst = appendPadded(dst, seconds/3600, 2)
	dst = appendTwoDigits(append(dst, ':'), int(seconds/60%60))
	dst = appendTwoDigits(append(dst, ':'), int(seconds%60))
	if fraction == 0 {
		return dst
	}
	dst = appendPadded(append(dst, '.'), fraction, 9)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendTimestamp(dst []byte, ts int64, separator byte, zone string) []byte {
	switch ts {
	case Infinity:
		return append(dst, "infinity"...)
	case MinusInfinity:
		return append(dst, "-infinity"...)
	}
	clock := ts % NanosPerDay
	if clock < 0 {
		clock += NanosPerDay
	}
	dst = append(appendDate(dst, TimeOf(ts)), separator)
	return append(appendClock(dst, uint64(clock)), zone...)
}
