package scalar

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pierql/pier/opgraph/batch"
)

func addTimeFields(r registry) {
	r.add("date_trunc(text, timestamp) timestamp", configured(0, truncationUnit, func(c *Call, row int, unit batch.Span) (int64, error) {
		return truncate(c.int(1, row), unit), nil
	}).totalIfConstant(0))
	r.add("date_trunc(text, timestamp, text) timestamp", prepared(0, 2, "", zonedUnit, func(get setting[unitInZone]) maker {
		return byRow(func(c *Call, row int) (int64, error) {
			u, err := get(c, row)
			if err != nil {
				return 0, err
			}
			return u.truncate(c.int(1, row)), nil
		})
	}))
	r.add("date_trunc(text, interval) interval", configured(0, truncationUnit, truncateSpan))
	addExtraction(r, "extract", "numeric", identity[batch.Dec])
	addExtraction(r, "date_part", "float", batch.Dec.Float)
}

// totalIfConstant is for a function that only a bad argument k makes fail.
func (m maker) totalIfConstant(k int) maker { return totalIf(k, func(int64) bool { return true }, m) }

func addExtraction[R any](r registry, name, result string, convert func(batch.Dec) R) {
	r.add(name+"(text, timestamp) "+result, configured(0, timeField, func(c *Call, row int, field func(time.Time) batch.Dec) (R, error) {
		ts := c.int(1, row)
		return convert(field(batch.TimeOf(ts))), unless(!isInfinite(ts), errNull)
	}).totalIfConstant(0))
	r.add(name+"(text, date) "+result, configured(0, dateField, func(c *Call, row int, field func(time.Time) batch.Dec) (R, error) {
		return convert(field(batch.Midnight(c.int(1, row)))), nil
	}).totalIfConstant(0))
	r.add(name+"(text, interval) "+result, configured(0, spanField, func(c *Call, row int, field func(batch.Span) batch.Dec) (R, error) {
		return convert(field(at(c.Args[1].Spans, row))), nil
	}).totalIfConstant(0))
}

const commonUnits = "second, minute, hour, day, week, month, quarter, year"

func truncationUnit(name string) (batch.Span, error) {
	unit, ok := batch.SpanUnit(name)
	if !ok {
		return unit, fmt.Errorf("unknown unit %.40q; the usual ones are %s", name, commonUnits)
	}
	return unit, nil
}

// truncate gives -infinity for a result before the first timestamp.
func truncate(ts int64, unit batch.Span) int64 {
	var start int64
	switch {
	case isInfinite(ts):
		return ts
	case unit.Nanos != 0:
		start = floorTo(ts, unit.Nanos)
	case unit.Days == 1:
		start = floorTo(ts, batch.NanosPerDay)
	case unit.Days == 7:
		date, _ := timestampToDate(ts)
		start, _ = dateToTimestamp(floorTo(date+3, 7) - 3) // 1970 began on a Thursday
	default:
		year, month, _ := batch.TimeOf(ts).Date()
		first := 12 * int64(tally(unit.Months >= 1200)) // centuries start in a year 1
		months := floorTo(int64(12*year+int(month)-1)-first, int64(unit.Months)) + first
		start, _ = batch.TimestampOf(time.Date(0, time.Month(months+1), 1, 0, 0, 0, 0, time.UTC))
	}
	if start > ts {
		return batch.MinusInfinity
	}
	return start
}

type unitInZone struct {
	unit batch.Span
	zone *time.Location
}

func zonedUnit(unitName, zoneName string) (u unitInZone, err error) {
	if u.unit, err = truncationUnit(unitName); err == nil {
		u.zone, err = loadZone(zoneName)
	}
	return u, err
}

func (u unitInZone) truncate(ts int64) int64 {
	_, seconds := batch.TimeOf(ts).In(u.zone).Zone()
	shift := int64(seconds) * int64(time.Second)
	local, ok := addSpan(ts, batch.Span{Nanos: shift})
	if local = truncate(local, u.unit); !ok || isInfinite(local) {
		return local
	}
	if u.unit.Nanos != 0 {
		return local - shift
	}
	year, month, day := batch.TimeOf(local).Date()
	ts, _ = batch.TimestampOf(time.Date(year, month, day, 0, 0, 0, 0, u.zone))
	return ts
}

func truncateSpan(c *Call, row int, unit batch.Span) (batch.Span, error) {
	switch s := at(c.Args[1].Spans, row); {
	case unit.Nanos != 0:
		s.Nanos -= s.Nanos % unit.Nanos
		return s, nil
	case unit.Days == 1:
		return batch.Span{Months: s.Months, Days: s.Days}, nil
	case unit.Months != 0:
		return batch.Span{Months: s.Months - s.Months%unit.Months}, nil
	default:
		return s, errors.New("an interval cannot be truncated to weeks, since a month is no whole number of them")
	}
}

func whole[N int | int32 | int64](n N) batch.Dec { return batch.DecFromInt(int64(n), 0) }

// inUnits is seconds and nanoseconds in units of ten to the power of digits
// nanoseconds. It shows microseconds, as PostgreSQL does, unless there is more.
func inUnits(seconds, nanos int64, digits uint8) batch.Dec {
	perSecond := int64(1e9)
	if nanos%1e3 == 0 && digits >= 3 {
		perSecond, nanos, digits = 1e6, nanos/1e3, digits-3
	}
	d, _ := whole(seconds).Mul(batch.DecFromInt(perSecond, digits))
	d, _ = d.Add(batch.DecFromInt(nanos, digits))
	return d
}

// secondsField gives, for second and the smaller units, the digits of their nanoseconds.
func secondsField(unit batch.Span) (digits uint8, ok bool) {
	if unit.Nanos == 0 || unit.Nanos > int64(time.Second) {
		return 0, false
	}
	return uint8(whole(unit.Nanos).Digits() - 1), true
}

func unknownField(name, of string) error {
	return fmt.Errorf("%s has no field %.40q; the usual ones are epoch, %s", of, name, commonUnits)
}

func dateField(name string) (func(time.Time) batch.Dec, error) {
	if strings.EqualFold(name, "epoch") {
		return func(t time.Time) batch.Dec { return whole(t.Unix()) }, nil
	}
	return timeField(name)
}

func timeField(name string) (func(time.Time) batch.Dec, error) {
	if strings.EqualFold(name, "epoch") {
		return func(t time.Time) batch.Dec { return inUnits(t.Unix(), int64(t.Nanosecond()), 9) }, nil
	}
	unit, _ := batch.SpanUnit(name)
	if digits, ok := secondsField(unit); ok {
		return func(t time.Time) batch.Dec { return inUnits(int64(t.Second()), int64(t.Nanosecond()), digits) }, nil
	}
	field := calendarField(strings.ToLower(name), unit)
	if field == nil {
		return nil, unknownField(name, "a time")
	}
	return func(t time.Time) batch.Dec { return whole(field(t)) }, nil
}

func isoYear(t time.Time) int { year, _ := t.ISOWeek(); return year }
func isoWeek(t time.Time) int { _, week := t.ISOWeek(); return week }
func isoDay(t time.Time) int  { return (int(t.Weekday())+6)%7 + 1 }
func monthOf(t time.Time) int { return int(t.Month()) }
func quarter(t time.Time) int { return (monthOf(t) + 2) / 3 }

func calendarField(name string, unit batch.Span) func(time.Time) int {
	switch years := int(unit.Months / 12); {
	case name == "dow":
		return func(t time.Time) int { return int(t.Weekday()) }
	case name == "isodow":
		return isoDay
	case name == "doy":
		return time.Time.YearDay
	case name == "isoyear":
		return isoYear
	case name == "timezone", name == "timezone_hour", name == "timezone_minute":
		return func(time.Time) int { return 0 }
	case unit.Nanos == int64(time.Minute):
		return time.Time.Minute
	case unit.Nanos == int64(time.Hour):
		return time.Time.Hour
	case unit.Days == 1:
		return time.Time.Day
	case unit.Days == 7:
		return isoWeek
	case unit.Months == 1:
		return monthOf
	case unit.Months == 3:
		return quarter
	case years == 1:
		return time.Time.Year
	case years == 10:
		return func(t time.Time) int { return t.Year() / 10 }
	case years > 10:
		return func(t time.Time) int { return (t.Year() + years - 1) / years }
	default:
		return nil
	}
}

func spanField(name string) (func(batch.Span) batch.Dec, error) {
	unit, _ := batch.SpanUnit(name)
	switch digits, isSeconds := secondsField(unit); {
	case strings.EqualFold(name, "epoch"):
		return func(s batch.Span) batch.Dec {
			hours := int64(s.Months/12)*(365*24+6) + (int64(s.Months%12)*30+int64(s.Days))*24
			return inUnits(hours*3600, s.Nanos, 9)
		}, nil
	case isSeconds:
		return func(s batch.Span) batch.Dec { return inUnits(0, s.Nanos%int64(time.Minute), digits) }, nil
	case unit.Nanos == int64(time.Minute):
		return func(s batch.Span) batch.Dec { return whole(s.Nanos / unit.Nanos % 60) }, nil
	case unit.Nanos != 0:
		return func(s batch.Span) batch.Dec { return whole(s.Nanos / unit.Nanos) }, nil
	case unit.Days == 1:
		return func(s batch.Span) batch.Dec { return whole(s.Days) }, nil
	case unit.Months == 1:
		return func(s batch.Span) batch.Dec { return whole(s.Months % 12) }, nil
	case unit.Months == 3:
		return func(s batch.Span) batch.Dec { return whole(s.Months%12/3 + 1) }, nil
	case unit.Months != 0:
		return func(s batch.Span) batch.Dec { return whole(s.Months / unit.Months) }, nil
	default:
		return nil, unknownField(name, "an interval")
	}
}
