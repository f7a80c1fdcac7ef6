package lines

import (
	"fmt"
	"strings"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/opgraph/batch"
)

// ZoneOption names the zone of times that state none.
const ZoneOption = "tz"

func zoneOf(req *access.Request) (*time.Location, error) {
	option, given := req.Options[ZoneOption]
	switch {
	case !given && req.Host.Zone == nil:
		return time.UTC, nil
	case !given:
		return req.Host.Zone, nil
	}
	if offset, n := Offset(option.Str); n > 0 && n == len(option.Str) {
		return time.FixedZone(option.Str, int(offset)), nil
	}
	zone, err := time.LoadLocation(option.Str)
	if err != nil || option.Str == "" {
		return nil, fmt.Errorf("tz: %q is not a time zone; use a name such as 'Europe/Berlin' or an offset such as '+02:00'", option.String())
	}
	return zone, nil
}

// Clock turns the times that logs write into timestamps. Neighbouring lines
// mostly share a day and a minute, so it remembers the last of each. A "wall"
// time is seconds since 1970 as a clock on the wall shows them, in no zone.
type Clock struct {
	zone *time.Location

	date     [3]int64
	midnight int64

	minute, offset int64
}

// NewClock reads times that state no zone in the given one.
func NewClock(zone *time.Location) *Clock {
	const never = -1 << 62
	return &Clock{zone: zone, date: [3]int64{never}, minute: never}
}

// Midnight is the wall time at which a date starts, if the date exists and a
// timestamp can hold it.
func (c *Clock) Midnight(year, month, day int64) (wall int64, ok bool) {
	const firstYear, lastYear = 1678, 2261
	if date := [3]int64{year, month, day}; date != c.date {
		days, ok := batch.MakeDate(year, month, day)
		if !ok || year < firstYear || year > lastYear {
			return 0, false
		}
		c.date, c.midnight = date, days*24*60*60
	}
	return c.midnight, true
}

// Local converts a wall time in the clock's zone to seconds in UTC.
func (c *Clock) Local(wall int64) int64 {
	if minute := wall - (wall%60+60)%60; minute != c.minute {
		t := time.Unix(minute, 0).UTC()
		c.minute = minute
		c.offset = minute - time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, c.zone).Unix()
	}
	return wall - c.offset
}

// ISO reads a time such as 2026-03-14T09:26:53.58+01:00 at the start of s, and
// says how long it is, or 0. The fraction and the zone may be absent.
func (c *Clock) ISO(s string) (ts int64, n int) {
	const dateLength = len("2006-01-02T")
	if len(s) < dateLength || s[4] != '-' || s[7] != '-' || s[10] != 'T' && s[10] != ' ' {
		return 0, 0
	}
	century, year := twoDigits(s), twoDigits(s[2:])
	midnight, ok := c.Midnight(century*100+year, twoDigits(s[5:]), twoDigits(s[8:]))
	seconds, nanos, n := TimeOfDay(s[dateLength:])
	if !ok || n == 0 {
		return 0, 0
	}
	n += dateLength
	offset, zoned := Offset(s[n:])
	if zoned == 0 {
		return c.Local(midnight+seconds)*1e9 + nanos, n
	}
	return (midnight+seconds-offset)*1e9 + nanos, n + zoned
}

// twoDigits is far below zero for anything else, so that sums of it are too.
func twoDigits(s string) int64 {
	if !IsDigit(s[0]) || !IsDigit(s[1]) {
		return -1 << 20
	}
	return int64(s[0]-'0')*10 + int64(s[1]-'0')
}

// TimeOfDay reads hh:mm:ss and any fraction at the start of s, and says how long
// they are, or 0. A leap second runs into the next minute.
func TimeOfDay(s string) (seconds, nanos int64, n int) {
	if n = len("15:04:05"); len(s) < n || s[2] != ':' || s[5] != ':' {
		return 0, 0, 0
	}
	hour, minute, second := twoDigits(s), twoDigits(s[3:]), twoDigits(s[6:])
	if uint64(hour) > 23 || uint64(minute) > 59 || uint64(second) > 60 {
		return 0, 0, 0
	}
	if len(s) > n+1 && (s[n] == '.' || s[n] == ',') && IsDigit(s[n+1]) {
		digits := 0
		for n++; n < len(s) && IsDigit(s[n]); n++ {
			if digits < 9 {
				nanos = nanos*10 + int64(s[n]-'0')
				digits++
			}
		}
		for ; digits < 9; digits++ {
			nanos *= 10
		}
	}
	return (hour*60+minute)*60 + second, nanos, n
}

// Offset reads Z, +hh, +hhmm or +hh:mm at the start of s as seconds east of UTC,
// and says how long it is, or 0.
func Offset(s string) (seconds int64, n int) {
	if strings.HasPrefix(s, "Z") {
		return 0, 1
	}
	if len(s) < len("+07") || s[0] != '+' && s[0] != '-' {
		return 0, 0
	}
	var minute int64
	switch n = len("+07"); {
	case len(s) >= len("+07:00") && s[3] == ':':
		minute, n = twoDigits(s[4:]), len("+07:00")
	case len(s) >= len("+0700") && IsDigit(s[3]):
		minute, n = twoDigits(s[3:]), len("+0700")
	}
	hour := twoDigits(s[1:])
	if uint64(hour) > 23 || uint64(minute) > 59 {
		return 0, 0
	}
	if seconds = (hour*60 + minute) * 60; s[0] == '-' {
		seconds = -seconds
	}
	return seconds, n
}

// Month is the number of the month with a three-letter English name, or 0.
func Month(name string) int64 {
	for month := time.January; month <= time.December; month++ {
		if strings.EqualFold(month.String()[:3], name) {
			return int64(month)
		}
	}
	return 0
}
