package output

import (
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pierql/pier/opgraph/batch"
)

// csvWriter quotes as RFC 4180 does, and ends lines with a line feed. NULL is an
// empty field and the empty string a quoted one, as in PostgreSQL's COPY.
type csvWriter struct {
	sink
	terminal bool
	value    []byte
	escaped  []byte
}

func newCSV(w io.Writer, schema batch.Schema, terminal bool) *csvWriter {
	c := &csvWriter{sink: sink{w: w}, terminal: terminal}
	for i, column := range schema {
		if i > 0 {
			c.buf = append(c.buf, ',')
		}
		c.buf = c.appendField(c.buf, column.Name)
	}
	c.buf = append(c.buf, '\n')
	return c
}

func (c *csvWriter) Write(b *batch.Batch) error {
	return c.writeRows(b.Rows, func(dst []byte, row int) []byte {
		for i, v := range b.Cols {
			if i > 0 {
				dst = append(dst, ',')
			}
			switch kind := v.Type.Kind; {
			case v.IsNull(row):
			case kind == batch.Text || kind == batch.JSON:
				dst = c.appendField(dst, v.Strs[row])
			case kind == batch.Array:
				c.value = v.AppendText(c.value[:0], row)
				dst = c.appendField(dst, batch.View(c.value))
			default:
				dst = v.AppendText(dst, row)
			}
		}
		return append(dst, '\n')
	})
}

func (c *csvWriter) Close() error { return c.flush() }

// What a byte asks of the field that holds it.
const (
	needsQuotes = 1 << iota
	needsUTF8Check
)

// byteNeeds includes the semicolon and the tab, at which some spreadsheets split
// an unquoted field, so that a formula could start in the middle of one.
var byteNeeds = func() (needs [256]uint8) {
	for _, b := range []byte("\",\r\n;\t") {
		needs[b] = needsQuotes
	}
	for b := utf8.RuneSelf; b < len(needs); b++ {
		needs[b] = needsUTF8Check
	}
	return needs
}()

func (c *csvWriter) appendField(dst []byte, s string) []byte {
	if s == "" {
		return append(dst, `""`...)
	}
	if c.terminal {
		c.escaped = appendPrintable(c.escaped[:0], s, "")
		s = batch.View(c.escaped)
	}
	var needs uint8
	for i := range len(s) {
		needs |= byteNeeds[s[i]]
	}
	if needs&needsUTF8Check != 0 && !utf8.ValidString(s) {
		c.escaped = c.escaped[:0]
		for _, r := range s {
			c.escaped = utf8.AppendRune(c.escaped, r)
		}
		s = batch.View(c.escaped)
	}
	formula := isFormula(s)
	if needs&needsQuotes == 0 && !formula {
		return append(dst, s...)
	}
	dst = append(dst, '"')
	if formula {
		dst = append(dst, '\'')
	}
	for {
		before, after, found := strings.Cut(s, `"`)
		if dst = append(append(dst, before...), '"'); !found {
			return dst
		}
		dst, s = append(dst, '"'), after
	}
}

// isFormula reports whether a spreadsheet might run s. A lone sign and a signed
// number are safe, and too common in logs to alter.
func isFormula(s string) bool {
	s = strings.TrimLeftFunc(s, func(r rune) bool { return r <= ' ' || unicode.IsSpace(r) })
	switch first, size := utf8.DecodeRuneInString(s); first {
	case '=', '@', '＝', '＠', '＋', '－':
		return true
	case '+', '-':
		return !isMagnitude(s[size:])
	default:
		return false
	}
}

// isMagnitude reports whether s is only digits, a point and an exponent.
func isMagnitude(s string) bool {
	const digits = "0123456789"
	rest := strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(s, digits), "."), digits)
	if rest == "" {
		return true
	}
	if len(rest) == len(s) || len(rest) < 2 || rest[0]|' ' != 'e' {
		return false
	}
	if rest = rest[1:]; rest[0] == '+' || rest[0] == '-' {
		rest = rest[1:]
	}
	return rest != "" && strings.TrimLeft(rest, digits) == ""
}
