package syslog

import (
	"time"

	"github.com/pierql/pier/access/lines"
)

// timeReader reads the times of one file after another.
type timeReader struct {
	clock *lines.Clock
	// latest is the last day, as a wall time, on which the file can have an event.
	latest time.Time

	// The last date that was read.
	date     [len("Oct 11")]byte
	midnight int64
	exists   bool
}

func (t *timeReader) setFile(modified time.Time) {
	// Events may seem later than the file, by the difference between zones or clocks.
	const leeway = 2 * 24 * time.Hour
	if latest := modified.Add(leeway).UTC(); !latest.Equal(t.latest) {
		*t = timeReader{clock: t.clock, latest: latest}
	}
}

// cut reads the time that a line starts with, and says how long it is: 0 if
// nothing there has the shape of one.
func (t *timeReader) cut(line string) (ts int64, n int, s state) {
	if ts, n := t.clock.ISO(line); n > 0 && endsTime(line[n:]) {
		return ts, n, present
	}
	if len(line) < len("Oct 1 22:14:15") || line[3] != ' ' {
		return 0, 0, absent
	}
	dayAt := len("Oct ")
	if line[dayAt] == ' ' {
		dayAt++
	}
	dayEnd := dayAt + lines.CountDigits(line[dayAt:dayAt+2])
	if dayEnd == dayAt || line[dayEnd] != ' ' {
		return 0, 0, absent
	}
	n = dayEnd + 1
	year, hasYear := lines.Number(line[n : n+4])
	if hasYear = hasYear && line[n+4] == ' '; hasYear {
		n += len("2003 ")
	}
	seconds, nanos, length := lines.TimeOfDay(line[n:])
	if n += length; length == 0 || !endsTime(line[n:]) {
		return 0, 0, absent
	}

	if hasYear || dayEnd > len(t.date) || line[:len(t.date)] != string(t.date[:]) {
		day, _ := lines.Number(line[dayAt:dayEnd])
		if t.date = [len(t.date)]byte{}; hasYear {
			t.midnight, t.exists = t.clock.Midnight(year, lines.Month(line[:3]), day)
		} else if t.midnight, t.exists = t.lastMidnight(lines.Month(line[:3]), day); dayEnd <= len(t.date) {
			copy(t.date[:], line)
		}
	}
	if !t.exists {
		return 0, n, garbled
	}
	return t.clock.Local(t.midnight+seconds)*1e9 + nanos, n, present
}

func endsTime(rest string) bool { return rest == "" || rest[0] == ' ' || rest[0] == ':' }

// lastMidnight finds the last year that had a date before the file was written.
func (t *timeReader) lastMidnight(month, day int64) (wall int64, ok bool) {
	const mostYearsBetweenLeapDays = 8
	for back := range int64(mostYearsBetweenLeapDays + 1) {
		if wall, ok = t.clock.Midnight(int64(t.latest.Year())-back, month, day); ok && wall <= t.latest.Unix() {
			return wall, true
		}
	}
	return 0, false
}
