package accesslog

import (
	"slices"
	"strings"

	"github.com/pierql/pier/access/lines"
)

// record is the landmarks of a line, as positions in the block:
//
//	10.0.0.1 - - [10/Oct/2000:13:55:36 -0700] "GET / HTTP/1.1" 200 2326
//	^start       ^stamp                       ^open          ^close    ^end
//
// A missing quote is at end. In a line with no time, so is stamp.
type record struct {
	start, stamp, open, close, end uint32
	// usual says that the time has its usual length, that the line's first two
	// stops are open and close, and that a status of three digits and a space follow.
	usual bool
}

const (
	usualTime   = len("10/Oct/2000:13:55:36 -0700")
	stampToOpen = uint32(len("[") + usualTime + len("] "))
	closeToSize = uint32(len(`" 200 `))
)

func (r *record) recognized() bool { return r.stamp < r.end }

func (d *decoder) locate() {
	d.records = slices.Grow(d.records[:0], len(d.rows.Lines))[:len(d.rows.Lines)]
	text, stops, records, shortCuts := d.text, d.rows.Index.Stops, d.records, d.shortCuts
	for i, l := range d.rows.Lines {
		r := &records[i]
		if open := stops[l.Stop]; shortCuts && open < l.End && open >= l.Start+stampToOpen {
			closing := stops[l.Stop+1]
			if closing+closeToSize < l.End && isUsualStamp(text[open-stampToOpen:open+1]) && isUsualStatus(load64(text, closing-2)>>16) {
				r.start, r.stamp, r.open, r.close, r.end, r.usual = l.Start, open-stampToOpen, open, closing, l.End, true
				continue
			}
		}
		*r = locateCarefully(text[:l.End], l.Start)
	}
}

// isUsualStamp is given the text from where the time's bracket would be to the
// request's quote.
func isUsualStamp(s string) bool {
	return len(s) == int(stampToOpen)+1 && s[0] == '[' && lines.IsDigit(s[1]) && s[stampToOpen-2:] == `] "`
}

// isUsualStatus reports whether six bytes are a quote, a space, three digits and a space.
func isUsualStatus(w uint64) bool {
	const fixed, want = 0xff_f0f0f0_ffff, ' '<<40 | 0x303030<<16 | ' '<<8 | '"'
	return w&fixed == want && (w+0x060606<<16)&fixed == want
}

func load64(s string, at uint32) uint64 {
	s = s[at : at+8]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// locateCarefully finds the landmarks of the line that runs from start to the end of text.
func locateCarefully(text string, start uint32) record {
	line := text[start:]
	stamp, open := findStamp(line)
	return record{
		start: start, end: uint32(len(text)),
		stamp: start + uint32(stamp), open: start + uint32(open), close: start + uint32(findClose(line, open)),
	}
}

// findStamp finds the time's bracket and the request's opening quote.
func findStamp(line string) (stamp, open int) {
	// Servers escape quotes in the user name, so a client cannot forge this.
	if end := strings.Index(line, `] "`); end >= 0 {
		open = end + len("] ")
		if stamp = open - int(stampToOpen); stamp >= 0 && isUsualStamp(line[stamp:open+1]) {
			return stamp, open
		}
		if stamp = strings.LastIndexByte(line[:end], '['); stamp >= 0 && looksLikeTime(line[stamp+1:]) {
			return stamp, open
		}
	}
	// Other fields lie between the time and the request, or the line is cut short.
	// The ident's dash tells it from other formats with a bracketed time, such as
	// HAProxy's, and a brace from JSON that quotes one of ours.
	for stamp = strings.Index(line, " - "); line[0] != '{' && stamp >= 0 && stamp < len(line); stamp++ {
		if line[stamp] == '[' && looksLikeTime(line[stamp+1:]) {
			return stamp, stamp + indexOrEnd(line[stamp:], '"')
		}
	}
	return len(line), len(line)
}

// looksLikeTime accepts the starts of 9/Feb/2017 and of 2017-02-09.
func looksLikeTime(s string) bool {
	digits := lines.CountDigits(s[:min(len(s), len("2017-"))])
	if digits == 0 || digits == len(s) {
		return false
	}
	return digits <= 2 && s[digits] == '/' || digits == 4 && s[digits] == '-'
}

// findClose finds the request's closing quote: the first that a status follows,
// since not every server escapes quotes, or else the first that ends a word.
func findClose(line string, open int) int {
	first := -1
	for at := open; at < len(line); {
		if at = closingQuote(line, at+1); first < 0 {
			first = at
		}
		if at < len(line) {
			status := strings.TrimPrefix(strings.TrimLeft(line[at+1:], " "), `"`)
			if lines.CountDigits(status) == 3 && (len(status) == 3 || status[3] == ' ' || status[3] == '"') ||
				strings.HasPrefix(status, "- ") {
				return at
			}
		}
	}
	return max(first, open)
}

// closingQuote finds the next quote that ends a word and is not escaped, or the end.
func closingQuote(s string, from int) int {
	for i := from; i < len(s); i++ {
		switch {
		case s[i] == '\\':
			i++
		case s[i] == '"' && (i+1 == len(s) || s[i+1] == ' ' || s[i+1] == '\t'):
			return i
		}
	}
	return len(s)
}

func indexOrEnd(s string, c byte) int {
	if i := strings.IndexByte(s, c); i >= 0 {
		return i
	}
	return len(s)
}
