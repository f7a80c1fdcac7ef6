package accesslog

import (
	"strings"

	"github.com/pierql/pier/access/lines"
)

// timeReader remembers the date and zone of the last usual time.
type timeReader struct {
	clock *lines.Clock

	date     [len("10/Oct/2000:")]byte
	zone     [len(" -0700")]byte
	midnight int64 // in UTC
	known    bool
}

func (d *decoder) decodeTimes() {
	t, out := &d.times, d.ts.Ints
	for i := range d.records {
		r := &d.records[i]
		if r.usual {
			s := d.text[r.stamp+1:][:usualTime]
			date, clock, zone := s[:len(t.date)], s[len(t.date):usualTime-len(t.zone)], s[usualTime-len(t.zone):]
			if seconds, _, n := lines.TimeOfDay(clock); n > 0 {
				if date != string(t.date[:]) || zone != string(t.zone[:]) {
					t.remember(date, zone)
				}
				if t.known {
					out[i] = (t.midnight + seconds) * 1e9
					continue
				}
			}
		}
		ok := r.recognized()
		if ok {
			s := d.text[r.stamp+1 : r.open]
			out[i], ok = t.read(s[:indexOrEnd(s, ']')])
		}
		if !ok {
			d.ts.SetNull(i)
			d.rows.Unreadable(i)
		}
	}
}

func (t *timeReader) remember(date, zone string) {
	copy(t.date[:], date)
	copy(t.zone[:], zone)
	midnight, rest, ok := t.cutDate(date)
	offset, n := lines.Offset(zone[1:])
	t.midnight, t.known = midnight-offset, ok && rest == "" && zone[0] == ' ' && n == len(zone)-1
}

// cutDate reads 10/Oct/2000 and the separator after it.
func (t *timeReader) cutDate(s string) (midnight int64, rest string, ok bool) {
	digits := lines.CountDigits(s)
	day, _ := lines.Number(s[:digits])
	if s = s[digits:]; len(s) < len("/Oct/2000:") || s[0] != '/' || s[4] != '/' || s[9] != ':' && s[9] != ' ' {
		return 0, "", false
	}
	year, _ := lines.Number(s[5:9])
	midnight, ok = t.clock.Midnight(year, lines.Month(s[1:4]), day)
	return midnight, s[10:], ok
}

// read takes the time between the brackets, in the common log format or ISO 8601.
func (t *timeReader) read(s string) (int64, bool) {
	if ts, n := t.clock.ISO(s); n > 0 && n == len(s) {
		return ts, true
	}
	midnight, s, ok := t.cutDate(s)
	seconds, nanos, n := lines.TimeOfDay(s)
	if !ok || n == 0 {
		return 0, false
	}
	zone := strings.TrimPrefix(s[n:], " ")
	if zone == "" {
		return t.clock.Local(midnight+seconds)*1e9 + nanos, true
	}
	offset, n := lines.Offset(zone)
	return (midnight+seconds-offset)*1e9 + nanos, n == len(zone) || zone == "UTC" || zone == "GMT"
}
