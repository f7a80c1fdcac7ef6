package batch

import (
	"strconv"
	"strings"
	"time"
)

const spaces = " \t\n\r\v\f"

// ParseError says that a text is no value of a type.
type ParseError struct {
	Type Type
	Text string
}

func (e *ParseError) Error() string {
	const shown = 80
	text := strconv.Quote(e.Text[:min(len(e.Text), shown)])
	if len(e.Text) > shown {
		text += "…"
	}
	trimmed := strings.Trim(e.Text, spaces)
	hint := ""
	switch e.Type.Kind {
	case Int, Decimal:
		unsigned, _ := cutSign(trimmed)
		digits, rest := cutDigits(unsigned)
		if _, isFloat := ParseFloat(trimmed); digits != "" && (rest == "" || isFloat && e.Type.Kind == Decimal) {
			return text + " is out of range for type " + e.Type.String()
		}
	case Timestamp:
		if _, ok := ParseTime(trimmed); ok {
			return text + " is out of range for type timestamp, which holds the years 1678 to 2261"
		}
		hint = "; write it as 2026-01-31 23:59:00, with an offset such as +02:00 if it is not in UTC"
	case Date:
		hint = "; write it as 2026-01-31"
	case Interval:
		hint = "; write it as 90 minutes, 1h30m or 01:30:00"
	case Array:
		hint = "; write it as {a,b,c}"
	}
	return "invalid input for type " + e.Type.String() + ": " + text + hint
}

// Parse reads text as a cast does. It accepts all that AppendText writes. A text
// value is s itself, not a copy.
func Parse(t Type, s string) (Value, error) {
	x, ok := TryParse(t, s)
	if !ok {
		return Value{}, &ParseError{Type: t, Text: strings.Clone(s)}
	}
	return x, nil
}

// TryParse is Parse with no explanation.
func TryParse(t Type, s string) (x Value, ok bool) {
	if t.Kind == Text {
		return TextValue(s), true
	}
	x.Type = t
	switch s = strings.TrimSpace(s); t.Kind {
	case Bool:
		return parseBool(s)
	case Int:
		x.Int, ok = ParseInt(s)
	case Float:
		x.Float, ok = ParseFloat(s)
	case Decimal:
		x.Dec, ok = ParseDec(s)
	case Timestamp:
		x.Int, ok = parseTimestampLiteral(s)
	case Date:
		x.Int, ok = parseDateLiteral(s)
	case Interval:
		x.Span, ok = ParseSpan(s)
	case Inet:
		x.Addr, ok = parseAddrLiteral(s)
	case JSON:
		if ok = ValidJSON(s); ok {
			x.Str = View(AppendNormalJSON(nil, s))
		}
	case Array:
		x.Str, ok = parseArray(t.Element(), s)
	}
	return x, ok
}

func parseBool(s string) (Value, bool) {
	switch strings.ToLower(s) {
	case "t", "true", "y", "yes", "on", "1":
		return BoolValue(true), true
	case "f", "false", "n", "no", "off", "0":
		return BoolValue(false), true
	}
	return Value{}, false
}

func parseTimestampLiteral(s string) (int64, bool) {
	if ts, ok := ParseTimestamp(s); ok {
		return ts, true
	}
	switch strings.ToLower(s) {
	case "infinity", "+infinity":
		return Infinity, true
	case "-infinity":
		return MinusInfinity, true
	}
	if t, ok := parseSpelledTime(s); ok {
		return TimestampOf(t)
	}
	return 0, false
}

func parseDateLiteral(s string) (int64, bool) {
	date, rest, ok := cutDate(s)
	if !ok {
		t, ok := parseSpelledTime(s)
		return DateOf(t), ok && t.Year() > 0
	}
	if rest != "" {
		_, ok = ParseTime(s)
	}
	return date, ok
}

// parseSpelledTime reads the other unambiguous forms that people type.
func parseSpelledTime(s string) (time.Time, bool) {
	if strings.EqualFold(s, "epoch") {
		return time.Unix(0, 0), true
	}
	if len(s) < len("20060102") || len(s) > len("September 30, 2006 15:04:05.999999999") {
		return time.Time{}, false
	}
	for _, layout := range [...]string{
		"20060102", "20060102T150405", "20060102T150405Z07", "Jan 2 2006", "Jan 2, 2006", "January 2 2006", "January 2, 2006",
		"2 Jan 2006", "2 January 2006", "Jan 2 2006 15:04:05", "January 2, 2006 15:04:05", "2 Jan 2006 15:04:05",
	} {
		if t, err := time.Parse(layout, s); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// parseAddrLiteral also takes a network with its zeros left out, as in 10/8.
func parseAddrLiteral(s string) (Addr, bool) {
	if a, ok := ParseAddr(s); ok {
		return a, true
	}
	host, length, found := strings.Cut(s, "/")
	octets := strings.Count(host, ".") + 1
	if !found || octets > 3 {
		return Addr{}, false
	}
	a, ok := ParseAddr(host + strings.Repeat(".0", 4-octets) + "/" + length)
	return a, ok && int(a.Bits)/8 <= octets
}

func parseArray(elem Type, s string) (packed string, ok bool) {
	if len(s) < 2 || s[0] != '{' || s[len(s)-1] != '}' {
		return "", false
	}
	elems := &Vector{Type: elem}
	body := strings.Trim(s[1:len(s)-1], spaces)
	for more := body != ""; more; {
		var text string
		var literal bool
		if text, literal, body, ok = cutArrayElement(body); !ok {
			return "", false
		}
		x := NullValue(elem)
		if literal || !strings.EqualFold(text, "null") {
			if x, ok = TryParse(elem, text); !ok {
				return "", false
			}
		}
		elems.AppendValue(x)
		body, more = strings.CutPrefix(body, ",")
	}
	return View(AppendArray(nil, elems)), body == ""
}

// cutArrayElement reads up to the next comma. An element with quotes or escapes
// is literal: it cannot be the word NULL.
func cutArrayElement(s string) (text string, literal bool, rest string, ok bool) {
	s = strings.TrimLeft(s, spaces)
	s, quoted := strings.CutPrefix(s, `"`)
	var buf []byte
	i := 0
	for ; i < len(s) && (quoted || s[i] != ','); i++ {
		switch c := s[i]; {
		case c == '\\' && i+1 < len(s):
			i++
			literal = true
		case c == '"' && quoted:
			return View(buf), true, strings.TrimLeft(s[i+1:], spaces), true
		case !quoted && (c == '"' || c == '{' || c == '}'):
			return "", false, "", false
		}
		buf = append(buf, s[i])
	}
	text = strings.TrimRight(View(buf), spaces)
	return text, literal, s[i:], !quoted && text != ""
}
