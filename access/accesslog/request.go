package accesslog

import (
	"strings"

	"github.com/pierql/pier/access/lines"
)

// requestOf is the text between the request's quotes, if there is one.
func (d *decoder) requestOf(r *record) (text string, found bool) {
	if r.open == r.end {
		return "", false
	}
	return d.text[r.open+1 : r.close], true
}

// noRequest reports what a server logs for a client that sent nothing.
func noRequest(text string) bool { return text == "" || text == "-" }

func (d *decoder) decodeRequests() {
	for i := range d.records {
		text, found := d.requestOf(&d.records[i])
		method, target, protocol := splitRequest(text)
		if method == "" && (!found || !noRequest(text)) {
			d.rows.Unreadable(i)
		}
		lines.SetText(d.method, i, method, method != "")
		lines.SetText(d.protocol, i, protocol, protocol != "")
		if d.path != nil || d.query != nil {
			mark := indexOrEnd(target, '?')
			lines.SetText(d.path, i, target[:mark], target != "")
			lines.SetText(d.query, i, target[min(mark+1, len(target)):], mark < len(target))
		}
	}
}

// splitRequest returns nothing for what is not a request, such as the bytes of a
// TLS handshake. The target may hold spaces, and the protocol may be absent.
func splitRequest(text string) (method, target, protocol string) {
	n := 0
	for n < len(text) && (isLetter(text[n]) || n > 0 && (text[n] == '-' || text[n] == '_')) {
		n++
	}
	if n == 0 || n == len(text) || text[n] != ' ' {
		return "", "", ""
	}
	method, target = text[:n], text[n:]
	if at := len(target) - len(" HTTP/1.1"); at >= 0 && target[at:at+len(" HTTP/1.")] == " HTTP/1." && lines.IsDigit(target[len(target)-1]) {
		target, protocol = target[:at], target[at+1:]
	} else if before, word, _ := cutLastWord(target); isProtocol(word) {
		target, protocol = before, word
	}
	for target != "" && target[0] == ' ' {
		target = target[1:]
	}
	return method, target, protocol
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// isProtocol accepts words like HTTP/2.0 and RTSP/1.0.
func isProtocol(word string) bool {
	name, version, _ := strings.Cut(word, "/")
	return name != "" && version != "" &&
		!strings.ContainsFunc(name, func(r rune) bool { return r < 'A' || r > 'Z' }) &&
		!strings.ContainsFunc(version, func(r rune) bool { return r != '.' && (r < '0' || r > '9') })
}
