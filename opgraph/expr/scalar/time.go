package scalar

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	_ "time/tzdata" // so that a host with no zone files still answers

	"github.com/pierql/pier/opgraph/batch"
)

var (
	errTimestampRange = errors.New("timestamp out of range: it holds the years 1678 to 2261")
	errDateRange      = errors.New("date out of range")
	errIntervalRange  = errors.New("interval out of range")
)

func addTimeOperators(r registry) {
	r.add("+(timestamp, interval) timestamp", check2(addSpan, errTimestampRange))
	r.add("+(interval, timestamp) timestamp", check2(swapped(addSpan), errTimestampRange))
	r.add("-(timestamp, timestamp) interval", check2(timeBetween, errIntervalRange))
	r.add("-(timestamp, interval) timestamp", check2(subtracting(addSpan), errTimestampRange))
	r.add("+(date, interval) timestamp", check2(addSpanToDate, errTimestampRange))
	r.add("+(interval, date) timestamp", check2(swapped(addSpanToDate), errTimestampRange))
	r.add("-(date, interval) timestamp", check2(subtracting(addSpanToDate), errTimestampRange))
	r.add("+(date, int) date", check2(addDays, errDateRange))
	r.add("+(int, date) date", check2(addDays, errDateRange))
	r.add("-(date, int) date", check2(func(date, n int64) (int64, bool) { return addDays(date, -n) }, errDateRange))
	r.add("-(date, date) int", map2(func(a, b int64) int64 { return a - b }))
	r.add("+(interval, interval) interval", check2(batch.Span.Add, errIntervalRange))
	r.add("-(interval, interval) interval", check2(subtracting(batch.Span.Add), errIntervalRange))
	r.add("-(interval) interval", check1(batch.Span.Neg, errIntervalRange))
	r.add("*(interval, float) interval", check2(batch.Span.Mul, errIntervalRange))
	r.add("*(float, interval) interval", check2(swapped(batch.Span.Mul), errIntervalRange))
	r.add("/(interval, float) interval", try2(func(_ *Call, s batch.Span, f float64) (batch.Span, error) {
		if f == 0 {
			return s, errDivision
		}
		s, ok := s.Div(f)
		return s, unless(ok, errIntervalRange)
	}))
}

func addTime(r registry) {
	r.add("now() timestamp", byRow(func(*Call, int) (int64, error) { return 0, errors.New("now() has no value here") }).total())
	r.add("clamp_timestamp(date) timestamp", map1(func(date int64) int64 {
		ts, _ := dateToTimestamp(date)
		return ts
	}))
	r.add("isfinite(timestamp) bool", pick1(func(ts int64) bool { return !isInfinite(ts) }))
	r.add("date(timestamp) date", check1(timestampToDate, errDateRange))
	r.add("date(date) date", map1(identity[int64]))
	r.add("date(text) date", fromText(batch.DateType, false))
	r.add("age(timestamp, timestamp) interval", check2(age, errIntervalRange))
	r.add("date_bin, time_bucket(interval, timestamp, timestamp?) timestamp", byRow(dateBin))
	r.add("to_timestamp(float) timestamp", check1(fromEpoch, errTimestampRange))
	r.add("make_date(int, int, int) date", byRow(makeDate))
	r.add("make_timestamp, make_timestamptz(int, int, int, int, int, float) timestamp", byRow(makeTimestamp))
	r.add("make_interval(int?, int?, int?, int?, int?, int?, float?) interval", byRow(makeInterval))
	r.add("justify_hours(interval) interval", check1(justifyHours, errIntervalRange))
	r.add("justify_days(interval) interval", check1(justifyDays, errIntervalRange))
	r.add("justify_interval(interval) interval", check1(justify, errIntervalRange))
	r.add("timezone(text, timestamp) timestamp", configured(0, loadZone, func(c *Call, row int, zone *time.Location) (int64, error) {
		ts := c.int(1, row)
		_, seconds := batch.TimeOf(ts).In(zone).Zone()
		ts, ok := addSpan(ts, batch.Span{Nanos: int64(seconds) * int64(time.Second)})
		return ts, unless(ok, errTimestampRange)
	}))
	r.add("timezone(interval, timestamp) timestamp", check2(swapped(addSpan), errTimestampRange))
	addTimeFields(r)
	addFormats(r)
}

func swapped[A, B, R any](f func(A, B) (R, bool)) func(B, A) (R, bool) {
	return func(b B, a A) (R, bool) { return f(a, b) }
}

func subtracting[A, R any](add func(A, batch.Span) (R, bool)) func(A, batch.Span) (R, bool) {
	return func(a A, s batch.Span) (R, bool) {
		s, negated := s.Neg()
		r, ok := add(a, s)
		return r, ok && negated
	}
}

func isInfinite(ts int64) bool { return ts == batch.Infinity || ts == batch.MinusInfinity }

// floorTo is the greatest multiple of unit that is not above n.
func floorTo(n, unit int64) int64 {
	rem := n % unit
	return n - rem - unit&(rem>>63)
}

func dateToTimestamp(date int64) (int64, bool) { return batch.TimestampOf(batch.Midnight(date)) }

func timestampToDate(ts int64) (int64, bool) { return batch.DateOf(batch.TimeOf(ts)), !isInfinite(ts) }

func addDays(a, b int64) (int64, bool) {
	date, ok := addInts(a, b)
	return date, ok && date >= batch.MinDate && date <= batch.MaxDate
}

func daysIn(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

// shifted adds an interval. A day past the end of the new month becomes its last.
func shifted(t time.Time, s batch.Span) (int64, bool) {
	days := int64(s.Days)
	if s.Months != 0 {
		year, month, day := t.Date()
		month += time.Month(s.Months)
		days += batch.DateOf(time.Date(year, month, min(day, daysIn(year, month)), 0, 0, 0, 0, time.UTC)) - batch.DateOf(t)
	}
	return batch.TimestampOf(time.Unix(t.Unix()+days*24*60*60, int64(t.Nanosecond())).Add(time.Duration(s.Nanos)))
}

func addSpan(ts int64, s batch.Span) (int64, bool) {
	if isInfinite(ts) {
		return ts, true
	}
	return shifted(batch.TimeOf(ts), s)
}

func addSpanToDate(date int64, s batch.Span) (int64, bool) { return shifted(batch.Midnight(date), s) }

func timeBetween(a, b int64) (batch.Span, bool) {
	s, _ := justifyHours(batch.Span{Days: int32(a/batch.NanosPerDay - b/batch.NanosPerDay), Nanos: a%batch.NanosPerDay - b%batch.NanosPerDay})
	return s, !isInfinite(a) && !isInfinite(b)
}

// carry moves whole units from low to high, and leaves them with the same sign.
func carry(high, low, unit int64) (int64, int64) {
	high, low = high+low/unit, low%unit
	switch {
	case high > 0 && low < 0:
		return high - 1, low + unit
	case high < 0 && low > 0:
		return high + 1, low - unit
	default:
		return high, low
	}
}

func justifyHours(s batch.Span) (batch.Span, bool) {
	days, nanos := carry(int64(s.Days), s.Nanos, batch.NanosPerDay)
	return batch.MakeSpan(int64(s.Months), days, nanos)
}

func justifyDays(s batch.Span) (batch.Span, bool) {
	months, days := carry(int64(s.Months), int64(s.Days), 30)
	return batch.MakeSpan(months, days, s.Nanos)
}

func justify(s batch.Span) (batch.Span, bool) {
	days, nanos := carry(int64(s.Months)*30+int64(s.Days), s.Nanos, batch.NanosPerDay)
	return batch.MakeSpan(days/30, days%30, nanos)
}

// age subtracts field by field, and borrows days from the earlier time's month.
func age(a, b int64) (batch.Span, bool) {
	if a < b {
		s, ok := age(b, a)
		s, _ = s.Neg()
		return s, ok
	}
	aYear, aMonth, aDay := batch.TimeOf(a).Date()
	bYear, bMonth, bDay := batch.TimeOf(b).Date()
	months, days := 12*(aYear-bYear)+int(aMonth-bMonth), aDay-bDay
	nanos := a - floorTo(a, batch.NanosPerDay) - (b - floorTo(b, batch.NanosPerDay))
	if nanos < 0 {
		nanos, days = nanos+batch.NanosPerDay, days-1
	}
	if days < 0 {
		days, months = days+daysIn(bYear, bMonth), months-1
	}
	return batch.Span{Months: int32(months), Days: int32(days), Nanos: nanos}, !isInfinite(a) && !isInfinite(b)
}

// binOrigin is 2000-01-03, a Monday, so that weeks start when date_trunc's do.
const binOrigin = 946857600 * int64(time.Second)

func dateBin(c *Call, row int) (int64, error) {
	width, ts, origin := at(c.Args[0].Spans, row), c.int(1, row), c.intOr(2, row, binOrigin)
	days, ok := multiplyInts(int64(width.Days), batch.NanosPerDay)
	step, added := addInts(days, width.Nanos)
	switch {
	case width.Months != 0 || step <= 0 || !ok || !added:
		return 0, errors.New("the width of a bin must be positive, and have no months or years; use date_trunc for those")
	case isInfinite(ts):
		return ts, nil
	}
	past := (ts - floorTo(ts, step)) - (origin - floorTo(origin, step))
	ts, ok = subtractInts(ts, past+step&(past>>63))
	return ts, unless(ok && !isInfinite(origin), errTimestampRange)
}

// fromEpoch rounds to microseconds, which is all that a float of today's dates holds.
func fromEpoch(seconds float64) (int64, bool) {
	whole, fraction := math.Modf(seconds)
	ts, ok := batch.TimestampOf(time.Unix(int64(whole), int64(math.RoundToEven(fraction*1e6))*1e3))
	return ts, ok && math.Abs(seconds) < 1e11
}

func makeDate(c *Call, row int) (int64, error) {
	year, month, day := c.int(0, row), c.int(1, row), c.int(2, row)
	date, ok := batch.MakeDate(year, month, day)
	if !ok {
		return 0, fmt.Errorf("there is no date %d-%02d-%02d", year, month, day)
	}
	return date, nil
}

func makeTimestamp(c *Call, row int) (int64, error) {
	date, err := makeDate(c, row)
	if err != nil {
		return 0, err
	}
	hour, minute, seconds := c.int(3, row), c.int(4, row), at(c.Args[5].Floats, row)
	nanos := (hour*60+minute)*int64(time.Minute) + int64(math.Round(seconds*1e9))
	if uint64(hour) > 24 || uint64(minute) > 59 || !(seconds >= 0 && seconds <= 60) || nanos > batch.NanosPerDay {
		return 0, fmt.Errorf("there is no time %d:%02d:%02g", hour, minute, seconds)
	}
	ts, ok := addSpanToDate(date, batch.Span{Nanos: nanos})
	return ts, unless(ok, errTimestampRange)
}

func makeInterval(c *Call, row int) (batch.Span, error) {
	ok := true
	sum := func(first int, units ...int64) (total int64) {
		for i, unit := range units {
			n, multiplied := multiplyInts(c.intOr(first+i, row, 0), unit)
			var added bool
			total, added = addInts(total, n)
			ok = ok && multiplied && added
		}
		return total
	}
	s, fits := batch.MakeSpan(sum(0, 12, 1), sum(2, 7, 1), sum(4, int64(time.Hour), int64(time.Minute)))
	if len(c.Args) == 7 && fits {
		seconds, scaled := batch.Span{Nanos: int64(time.Second)}.Mul(at(c.Args[6].Floats, row))
		s, fits = s.Add(seconds)
		ok = ok && scaled
	}
	return s, unless(ok && fits, errIntervalRange)
}

func loadZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "utc") || strings.EqualFold(name, "gmt") {
		return time.UTC, nil
	}
	// "Local" would differ from host to host.
	if zone, err := time.LoadLocation(name); err == nil && name != "" && !strings.HasPrefix(strings.ToLower(name), "local") {
		return zone, nil
	}
	return nil, fmt.Errorf("unknown time zone %.60q; give a name such as 'Europe/Berlin', or an offset such as interval '2 hours'", name)
}
