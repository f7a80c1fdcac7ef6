package scalar

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/pattern"
)

func addFormats(r registry) {
	r.add("to_char(timestamp, text) text", configured(1, compileTimeFormat, func(c *Call, row int, f timeFormat) (string, error) {
		if isInfinite(c.int(0, row)) {
			return "", errNull
		}
		return c.keep(f.append(c.buf[:0], batch.TimeOf(c.int(0, row))))
	}).total())
	r.add("to_char(date, text) text", configured(1, compileTimeFormat, func(c *Call, row int, f timeFormat) (string, error) {
		return c.keep(f.append(c.buf[:0], batch.Midnight(c.int(0, row))))
	}).total())
	r.add("to_timestamp(text, text) timestamp", configured(1, compileTimeParser, func(c *Call, row int, f timeFormat) (int64, error) {
		t, err := f.parse(c.text(0, row))
		ts, ok := batch.TimestampOf(t)
		if err == nil && !ok {
			err = errTimestampRange
		}
		return ts, err
	}))
	r.add("to_date(text, text) date", configured(1, compileTimeParser, func(c *Call, row int, f timeFormat) (int64, error) {
		t, err := f.parse(c.text(0, row))
		_, seconds := t.Zone()
		return batch.DateOf(t.Add(time.Duration(seconds) * time.Second)), err
	}))
	addNumberFormats(r)
}

// slot is the part of a time that a code sets when a text is read.
type slot int

const (
	unreadable slot = iota
	ignored
	yearSlot
	monthSlot
	daySlot
	yearDaySlot
	hourSlot
	hour12Slot
	meridiemSlot
	minuteSlot
	secondSlot
	fractionSlot
	zoneHourSlot
	zoneMinuteSlot
	slots
)

// timeCode is a code of a template, such as YYYY. It is a number, or one of some words.
type timeCode struct {
	name  string
	width int
	slot  slot
	value func(time.Time) int
	words string // parted by spaces, and numbered from 1
}

const (
	monthNames = "January February March April May June July August September October November December"
	dayNames   = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
)

// timeCodes lists a longer code before any that it starts with.
func timeCodes() []timeCode {
	hour12 := func(t time.Time) int { return (t.Hour()+11)%12 + 1 }
	meridiem := func(t time.Time) int { return t.Hour()/12 + 1 }
	zero := func(time.Time) int { return 0 }
	return []timeCode{
		{"YYYY", 4, yearSlot, time.Time.Year, ""},
		{"YY", 2, yearSlot, func(t time.Time) int { return t.Year() % 100 }, ""},
		{"IYYY", 4, unreadable, isoYear, ""},
		{"IW", 2, unreadable, isoWeek, ""},
		{"ID", 1, unreadable, isoDay, ""},
		{"WW", 2, unreadable, func(t time.Time) int { return (t.YearDay() + 6) / 7 }, ""},
		{"Q", 1, ignored, quarter, ""},
		{"MONTH", 9, monthSlot, monthOf, monthNames},
		{"MON", 3, monthSlot, monthOf, monthNames},
		{"MM", 2, monthSlot, monthOf, ""},
		{"DAY", 9, ignored, isoDay, dayNames},
		{"DY", 3, ignored, isoDay, dayNames},
		{"DDD", 3, yearDaySlot, time.Time.YearDay, ""},
		{"DD", 2, daySlot, time.Time.Day, ""},
		{"D", 1, ignored, func(t time.Time) int { return int(t.Weekday()) + 1 }, ""},
		{"HH24", 2, hourSlot, time.Time.Hour, ""},
		{"HH12", 2, hour12Slot, hour12, ""},
		{"HH", 2, hour12Slot, hour12, ""},
		{"AM", 2, meridiemSlot, meridiem, "AM PM"},
		{"PM", 2, meridiemSlot, meridiem, "AM PM"},
		{"MI", 2, minuteSlot, time.Time.Minute, ""},
		{"SSSS", 1, unreadable, func(t time.Time) int { return t.Hour()*3600 + t.Minute()*60 + t.Second() }, ""},
		{"SS", 2, secondSlot, time.Time.Second, ""},
		{"MS", 3, fractionSlot, func(t time.Time) int { return t.Nanosecond() / 1e6 }, ""},
		{"US", 6, fractionSlot, func(t time.Time) int { return t.Nanosecond() / 1e3 }, ""},
		{"TZH", 2, zoneHourSlot, zero, ""},
		{"TZM", 2, zoneMinuteSlot, zero, ""},
		{"TZ", 3, ignored, func(time.Time) int { return 1 }, "UTC"},
		{"OF", 2, zoneHourSlot, zero, ""},
	}
}

// timePart is a code, or with no code, literal text.
type timePart struct {
	code            *timeCode
	text            string // as written
	words           []string
	unpadded, nthly bool
}

type timeFormat []timePart

func compileTimeFormat(template string) (timeFormat, error) {
	codes := timeCodes()
	var format timeFormat
	for template != "" {
		var part timePart
		rest := template
		if part.unpadded = hasPrefixFold(rest, "FM"); part.unpadded {
			rest = rest[2:]
		}
		for i := range codes {
			if hasPrefixFold(rest, codes[i].name) {
				part.code, part.text = &codes[i], rest[:len(codes[i].name)]
				break
			}
		}
		switch {
		case part.code != nil:
			part.words, template = spell(part.code, part.text), rest[len(part.text):]
			if part.nthly = part.words == nil && hasPrefixFold(template, "TH"); part.nthly {
				part.text, template = template[:2], template[2:]
			}
		case strings.HasPrefix(rest, `"`):
			part.text, template, _ = strings.Cut(rest[1:], `"`)
		default:
			part.text = firstChar(rest)
			template = rest[len(part.text):]
		}
		format = append(format, part)
	}
	return format, nil
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

// spell lists a code's words in the case that the code was written in.
func spell(code *timeCode, written string) []string {
	words := code.words
	if written == code.name {
		words = strings.ToUpper(words)
	} else if written[0] != code.name[0] {
		words = pattern.Lower(words)
	}
	var list []string
	for word := range strings.FieldsSeq(words) {
		list = append(list, left(word, int64(code.width)))
	}
	return list
}

func (f timeFormat) append(dst []byte, t time.Time) []byte {
	for _, part := range f {
		if part.code == nil {
			dst = append(dst, part.text...)
			continue
		}
		n, width := part.code.value(t), part.code.width*tally(!part.unpadded)
		if part.words != nil {
			dst = appendRepeated(append(dst, part.words[n-1]...), ' ', width-len(part.words[n-1]))
			continue
		}
		if part.code.slot == zoneHourSlot {
			dst = append(dst, '+')
		}
		dst = strconv.AppendInt(appendRepeated(dst, '0', width-max(whole(n).Digits(), 1)), int64(n), 10)
		if part.nthly {
			suffix := [...]string{"th", "st", "nd", "rd"}[n%10*tally(n > 0 && n%10 < 4 && n%100/10 != 1)]
			flip := byte(0x20 * tally(part.text[0] == 'T'))
			dst = append(dst, suffix[0]^flip, suffix[1]^flip)
		}
	}
	return dst
}

func compileTimeParser(template string) (timeFormat, error) {
	format, _ := compileTimeFormat(template)
	for _, part := range format {
		if part.code != nil && part.code.slot == unreadable {
			return nil, fmt.Errorf("the code %s can be written but not read", part.code.name)
		}
	}
	return format, nil
}

// parse is as lenient as PostgreSQL about spaces and separators, and about a text
// that ends early.
func (f timeFormat) parse(text string) (time.Time, error) {
	fields := [slots]int{yearSlot: 1, monthSlot: 1, daySlot: 1}
	s, zoneSign := text, 1
	for i, part := range f {
		if part.code == nil {
			s = skipLiteral(s, part.text, i+1 < len(f) && f[i+1].code != nil && f[i+1].code.slot == zoneHourSlot)
			continue
		}
		if s = strings.TrimLeft(s, " "); s == "" {
			break
		}
		if part.code.slot == zoneHourSlot && (s[0] == '-' || s[0] == '+') {
			zoneSign, s = 1-2*tally(s[0] == '-'), s[1:]
		}
		n, size := part.read(s, i+1 < len(f) && f[i+1].code != nil && f[i+1].words == nil)
		if size == 0 {
			return time.Time{}, fmt.Errorf("cannot read %.60q as a time: expected %s at %.20q", text, part.code.name, s)
		}
		fields[part.code.slot], s = n, s[min(size+2*tally(part.nthly), len(s)):]
	}
	if fields[hour12Slot] != 0 {
		fields[hourSlot] = fields[hour12Slot]%12 + 12*tally(fields[meridiemSlot] == 2)
	}
	date, ok := batch.MakeDate(int64(fields[yearSlot]), int64(fields[monthSlot]), int64(fields[daySlot]))
	if !ok || fields[hour12Slot] > 12 || fields[hourSlot] > 23 || max(fields[minuteSlot], fields[secondSlot], fields[zoneMinuteSlot]) > 59 ||
		fields[zoneHourSlot] > 15 || fields[yearDaySlot] > 366 {
		return time.Time{}, fmt.Errorf("a field of the time %.60q is out of range", text)
	}
	east := zoneSign * (fields[zoneHourSlot]*3600 + fields[zoneMinuteSlot]*60)
	seconds := max(fields[yearDaySlot]-1, 0)*24*3600 + fields[hourSlot]*3600 + fields[minuteSlot]*60 + fields[secondSlot]
	t := batch.Midnight(date).Add(time.Duration(seconds-east)*time.Second + time.Duration(fields[fractionSlot]))
	return t.In(time.FixedZone("", east)), nil
}

// skipLiteral lets a separator match any other or none, and other text any text.
func skipLiteral(s, literal string, beforeSign bool) string {
	for i := 0; i < len(literal) && s != ""; i++ {
		if isSign := s[0] == '-' || s[0] == '+'; isWordByte(literal[i]) || !isWordByte(s[0]) && (!beforeSign || !isSign) {
			s = s[1:]
		}
	}
	return s
}

// read gives the code's value and the length of its text. A number that another
// follows at once has a fixed width.
func (part timePart) read(s string, fixedWidth bool) (n, size int) {
	for i, word := range part.words {
		if hasPrefixFold(s, word) {
			return i + 1, len(word)
		}
	}
	if size = min(runLength(s, isDigit), 9); size == 0 || part.words != nil {
		return 0, 0
	}
	if fixedWidth {
		size = min(size, part.code.width)
	}
	n, _ = strconv.Atoi(s[:size])
	switch {
	case part.code.slot == fractionSlot:
		for range 9 - size {
			n *= 10
		}
	case part.code.name == "YY" && size <= 2:
		n += 1900 + 100*tally(n < 70)
	}
	return n, size
}
