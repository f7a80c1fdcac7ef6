package accesslog

import (
	"math/bits"
	"strings"

	"github.com/pierql/pier/access/lines"
	"github.com/pierql/pier/opgraph/batch"
)

// word is a field after the request: bare, quoted, or either after "key=".
type word struct {
	key, value string
	quoted     bool
}

// cutWord takes the first word of s. A missing last quote is forgiven.
func cutWord(s string) (w word, rest string, found bool) {
	start := 0
	for start < len(s) && (s[start] == ' ' || s[start] == '\t') {
		start++
	}
	if s = s[start:]; s == "" {
		return word{}, "", false
	}
	n := 0
	for n < len(s) && (isLetter(s[n]) || n > 0 && (lines.IsDigit(s[n]) || s[n] == '_' || s[n] == '-')) {
		n++
	}
	if n > 0 && n < len(s) && s[n] == '=' {
		w.key, s = s[:n], s[n+1:]
	}
	if w.quoted = strings.HasPrefix(s, `"`); w.quoted {
		end := closingQuote(s, 1)
		w.value = s[1:end]
		return w, s[min(end+1, len(s)):], true
	}
	end := 0
	for end < len(s) && s[end] != ' ' && s[end] != '\t' {
		end++
	}
	w.value = s[:end]
	return w, s[end:], true
}

// cutOutcome returns the status and the size, "" if they are absent, and what follows.
func (d *decoder) cutOutcome(r *record) (status, size, rest string) {
	first, rest, _ := cutWord(d.text[min(r.close+1, r.end):r.end])
	second, after, _ := cutWord(rest)
	if second.key != "" || second.quoted && !first.quoted {
		return first.value, "", rest
	}
	return first.value, second.value, after
}

func (d *decoder) decodeStatuses() {
	text, out := d.text, d.status.Ints
	for i := range d.records {
		if r := &d.records[i]; r.usual {
			s := text[r.close+2 : r.close+5]
			out[i] = int64(s[0])*100 + int64(s[1])*10 + int64(s[2]) - '0'*111
		} else {
			status, _, _ := d.cutOutcome(r)
			d.setNumber(d.status, i, status)
		}
	}
}

func (d *decoder) decodeSizes() {
	text, out := d.text, d.bytes.Ints
	for i := range d.records {
		r := &d.records[i]
		if at := r.close + closeToSize; r.usual && int(at)+8 < len(text) {
			w := load64(text, at)
			n := uint32(bits.TrailingZeros64(nonDigits(w))) / 8
			if n > 0 && (text[at+n] == ' ' || at+n == r.end) {
				out[i] = eightDigits(w << ((64 - 8*n) & 63))
				continue
			}
		}
		_, size, _ := d.cutOutcome(r)
		d.setNumber(d.bytes, i, size)
	}
}

// eightDigits adds up digits by pairs, then by fours. The first byte is the
// most significant, and a zero byte counts as a 0.
func eightDigits(w uint64) int64 {
	w = w & 0x0f0f0f0f0f0f0f0f * (10<<8 + 1) >> 8
	w = w & 0x00ff00ff00ff00ff * (100<<16 + 1) >> 16
	return int64(w & 0x0000ffff0000ffff * (10000<<32 + 1) >> 32)
}

func (d *decoder) setNumber(v *batch.Vector, i int, text string) {
	n, ok := lines.Number(text)
	lines.SetInt(v, i, n, ok)
	if !ok && text != "-" {
		d.rows.Unreadable(i)
	}
}

// tail is what follows the size: the first two quoted words, and all the others.
type tail struct {
	referer, userAgent string
	extras             []word
}

// tailOf is valid until the next call.
func (d *decoder) tailOf(i int) *tail {
	t := &d.tail
	t.extras = t.extras[:0]
	rest, headers := d.cutUsualHeaders(i)
	if headers == 0 {
		t.referer, t.userAgent = "-", "-"
		_, _, rest = d.cutOutcome(&d.records[i])
	}
	for rest != "" {
		w, after, found := cutWord(rest)
		switch rest = after; {
		case !found:
		case !w.quoted || w.key != "" || headers == 2:
			t.extras = append(t.extras, w)
		case headers == 0:
			t.referer, headers = w.value, 1
		default:
			t.userAgent, headers = w.value, 2
		}
	}
	return t
}

// cutUsualHeaders takes both headers from the stops, if they come right after
// the size and hold no escapes. It says how many it took.
func (d *decoder) cutUsualHeaders(i int) (rest string, headers int) {
	r, text, stops := &d.records[i], d.text, d.rows.Index.Stops[d.rows.Lines[i].Stop:]
	if !r.usual || len(stops) < 6 || stops[5] >= r.end || stops[2] < r.close+closeToSize+2 {
		return "", 0
	}
	size := text[r.close+closeToSize : stops[2]-1]
	if size != "-" && lines.CountDigits(size) != len(size) ||
		text[stops[2]-1:stops[2]+1] != ` "` || text[stops[3]:stops[4]+1] != `" "` || text[stops[5]] != '"' {
		return "", 0
	}
	if rest = text[stops[5]+1 : r.end]; rest != "" && rest[0] != ' ' {
		return "", 0
	}
	d.tail.referer, d.tail.userAgent = text[stops[2]+1:stops[3]], text[stops[4]+1:stops[5]]
	return rest, 2
}

func (d *decoder) decodeHeaders() {
	for i := range d.records {
		t := d.tailOf(i)
		setField(d.referer, i, t.referer)
		setField(d.userAgent, i, t.userAgent)
		if !d.records[i].recognized() {
			d.rows.Unreadable(i)
		}
	}
}

func (d *decoder) decodeRequestTimes() {
	for i := range d.records {
		text := d.tailOf(i).requestTime()
		seconds, ok := 0.0, lines.IsDigit(text[0])
		if ok {
			seconds, ok = batch.ParseFloat(text)
		}
		if d.requestTime.Floats[i] = seconds; !ok {
			d.requestTime.SetNull(i)
			if text != "-" || !d.records[i].recognized() {
				d.rows.Unreadable(i)
			}
		}
	}
}

// requestTime is the word that is named so or else the first that is written as
// nginx writes durations, such as 0.042; or "-". A whole number could be anything.
func (t *tail) requestTime() string {
	const longest = len("99999.999") // longer ones are times of day, from $msec
	unnamed := "-"
	for _, w := range t.extras {
		point := len(w.value) - len(".042")
		switch {
		case (w.key == "rt" || w.key == "request_time") && w.value != "":
			return w.value
		case w.key == "" && unnamed == "-" && point > 0 && len(w.value) <= longest &&
			lines.CountDigits(w.value) == point && w.value[point] == '.' && lines.CountDigits(w.value[point+1:]) == 3:
			unnamed = w.value
		}
	}
	return unnamed
}

// decodeFields keeps what has no column of its own.
func (d *decoder) decodeFields() {
	for i := range d.records {
		r := &d.records[i]
		if !r.recognized() {
			d.rows.Unreadable(i)
		}
		object := lines.StartObject(d.object)
		p := d.prefixOf(r)
		if p.port != "-" {
			object = lines.AppendMember(object, "port", p.port)
		}
		if p.ident != "-" {
			object = lines.AppendMember(object, "ident", p.ident)
		}
		request, _ := d.requestOf(r)
		if method, _, _ := splitRequest(request); method == "" && !noRequest(request) {
			object = lines.AppendMember(object, "request", request)
		}
		d.object = appendExtras(object, d.tailOf(i).extras)
		lines.SetObject(d.fields, i, d.object)
	}
}

// appendExtras writes named words as members, and the others as the array "extra".
func appendExtras(object []byte, extras []word) []byte {
	for _, w := range extras {
		if w.key != "" {
			object = lines.AppendMember(object, w.key, w.value)
		}
	}
	separator := byte('[')
	for _, w := range extras {
		if w.key != "" {
			continue
		}
		if separator == '[' {
			object = lines.AppendKey(object, "extra")
		}
		object, separator = batch.AppendJSONString(append(object, separator), w.value), ','
	}
	if separator == ',' {
		object = append(object, ']')
	}
	return object
}
