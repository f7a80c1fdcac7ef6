package csv

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"

	"github.com/pierql/pier/access/table"
	"github.com/pierql/pier/internal/limits"
)

// syntax is what it takes to find a file's fields. A record ends at a CR or an
// LF outside quotes.
type syntax struct {
	delimiter byte
	quote     byte // or 0
	lineEnd   byte // what line numbers count
	// padded is set if spaces stand around the fields, and are no part of them.
	padded bool
}

type span = table.Span

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// opens reports whether the quote at that place starts a field, perhaps after spaces.
func (s *syntax) opens(data []byte, at int) bool {
	for at > 0 && data[at-1] == ' ' && s.delimiter != ' ' {
		at--
	}
	return at == 0 || data[at-1] == s.delimiter || isLineEnd(data[at-1])
}

// closing finds the quote that closes the one at that place, or gives -1.
func (s *syntax) closing(data []byte, open int) (at int, escapes bool) {
	for at = open + 1; ; at, escapes = at+2, true {
		i := bytes.IndexByte(data[at:], s.quote)
		if i < 0 {
			return -1, false
		}
		if at += i; at+1 == len(data) || data[at+1] != s.quote {
			return at, escapes
		}
	}
}

// wholeRecords measures the records that end within data. It looks only at
// quotes, so it is much faster than finding the fields.
func (s *syntax) wholeRecords(data []byte, scratch *[]span) int {
	quoted := (*scratch)[:0]
	for at := 0; s.quote != 0 && at < len(data); at++ {
		i := bytes.IndexByte(data[at:], s.quote)
		if i < 0 {
			break
		}
		if at += i; s.opens(data, at) {
			open := at
			if at, _ = s.closing(data, open); at < 0 {
				at = len(data)
			}
			quoted = append(quoted, span{Lo: int32(open), Hi: int32(at)})
		}
	}
	*scratch = quoted
	for at := len(data) - 1; at >= 0; at-- {
		if n := len(quoted) - 1; n >= 0 && at <= int(quoted[n].Hi) {
			at, quoted = int(quoted[n].Lo), quoted[:n]
		} else if isLineEnd(data[at]) {
			return at + 1
		}
	}
	return 0
}

// tokenizer finds the fields of whole records. It leaves out empty rows, and
// rewrites quoted fields in place.
type tokenizer struct {
	syntax
	data  []byte
	marks []uint64 // a bit for each delimiter, quote and line end
	at    int      // where the next record starts

	// Of the records last read.
	cells  []span
	starts []int32 // of each record in cells, and of the next
	widest int
}

// start begins on data, which has room for a line end and a word of marks more.
func (t *tokenizer) start(data []byte, s syntax) {
	if len(data) > 0 && !isLineEnd(data[len(data)-1]) {
		data = append(data, '\n')
	}
	t.syntax, t.data, t.at = s, data, 0
	quote := s.quote
	if quote == 0 {
		quote = s.delimiter
	}
	t.marks = findMarks(t.marks, data, s.delimiter, quote)
}

func (t *tokenizer) done() bool { return t.at == len(t.data) }

// marksFrom returns the word of marks that a place lies in, without the earlier ones.
func (t *tokenizer) marksFrom(at int) (word int, marks uint64) {
	return at / 64, t.marks[at/64] >> (at % 64) << (at % 64)
}

// read finds up to so many records. After an error, at is the place to blame.
func (t *tokenizer) read(most int) error {
	t.starts, t.widest = append(t.starts[:0], 0), 0
	data, delimiter, cells, start := t.data, t.delimiter, t.cells[:0], t.at
	word, marks := t.marksFrom(start)
	for start < len(data) {
		for marks == 0 {
			if len(cells)-int(t.starts[len(t.starts)-1]) > limits.RowFields {
				t.at = start
				return errWideRow
			}
			word++
			marks = t.marks[word]
		}
		at := word*64 + bits.TrailingZeros64(marks)
		marks &= marks - 1
		cell := span{Lo: int32(start), Hi: int32(at)}
		if data[at] == delimiter {
			cells, start = append(cells, cell), at+1
			continue
		}
		if data[at] == t.quote {
			if !t.opens(data, at) {
				continue
			}
			t.at = at
			var err error
			if cell, at, err = t.quotedField(start, at); err != nil {
				return err
			}
			word, marks = t.marksFrom(at)
			marks &= marks - 1
		}
		if cells, start = append(cells, cell), at+1; data[at] == delimiter {
			continue
		}
		first := int(t.starts[len(t.starts)-1])
		if t.isEmpty(cells[first:]) {
			cells = cells[:first]
			continue
		}
		t.widest = max(t.widest, len(cells)-first)
		if t.starts = append(t.starts, int32(len(cells))); len(t.starts) > most {
			break
		}
	}
	t.cells, t.at = cells, start
	return nil
}

var (
	errWideRow  = fmt.Errorf("a row has over %d fields", limits.RowFields)
	errUnclosed = errors.New("a quote is never closed; if quotes are plain text in this file, set quote => ''")
	errStray    = errors.New(`text follows a closing quote; a quote inside a value is written twice (""), and if quotes are plain text in this file, set quote => ''`)
)

// quotedField reads the field whose opening quote is at open. It returns the
// value and the place of the delimiter or line end that follows.
func (t *tokenizer) quotedField(start, open int) (value span, end int, err error) {
	data := t.data
	closed, escapes := t.closing(data, open)
	if closed < 0 {
		return span{}, 0, errUnclosed
	}
	stray := false
	for end = closed + 1; data[end] != t.delimiter && !isLineEnd(data[end]); end++ {
		stray = stray || data[end] != ' '
	}
	inside := data[open+1 : closed]
	switch {
	case stray && (bytes.ContainsAny(inside, "\r\n") || bytes.IndexByte(inside, t.delimiter) >= 0 || bytes.HasSuffix(inside, []byte{'\\'})):
		return span{}, 0, errStray
	case stray: // as in `"Yes" he said`, which divides the same way whatever the quotes mean
		return span{Lo: int32(start), Hi: int32(end)}, end, nil
	case escapes:
		closed = open + 1 + unescape(inside, t.quote)
	}
	return span{Lo: int32(open + 1), Hi: int32(closed)}, end, nil
}

// unescape halves each pair of quotes. What is left over is blanked, so that
// line ends are not counted twice.
func unescape(text []byte, quote byte) (length int) {
	for i := 0; i < len(text); i++ {
		text[length] = text[i]
		if length++; text[i] == quote {
			i++
		}
	}
	clear(text[length:])
	return length
}

// isEmpty reports whether a record has no value. A lone "" is a value.
func (t *tokenizer) isEmpty(record []span) bool {
	if first := record[0]; first.Lo < first.Hi && t.data[first.Lo] > ' ' || len(record) == 1 && t.isQuoted(first) {
		return false
	}
	return t.filled(record) == 0
}

// filled counts a record's fields, less the blank ones at its end.
func (t *tokenizer) filled(record []span) int {
	n := len(record)
	for n > 0 && trim(t.text(record[n-1])) == "" {
		n--
	}
	return n
}

func (t *tokenizer) rows() int { return len(t.starts) - 1 }

func (t *tokenizer) record(row int) []span { return t.cells[t.starts[row]:t.starts[row+1]] }

// cell is a record's field, which is empty if the record is too short.
func (t *tokenizer) cell(row, position int) span {
	if at := int(t.starts[row]) + position; at < int(t.starts[row+1]) {
		return t.cells[at]
	}
	return span{}
}

func (t *tokenizer) text(cell span) string { return cell.Text(t.data) }

func (t *tokenizer) isQuoted(cell span) bool {
	return cell.Lo > 0 && t.data[cell.Lo-1] == t.quote
}

// value is a field as text.
func (t *tokenizer) value(cell span) string {
	if t.padded && !t.isQuoted(cell) {
		return trim(t.text(cell))
	}
	return t.text(cell)
}

func trim(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	for s != "" && (s[len(s)-1] == ' ' || s[len(s)-1] == '\t') {
		s = s[:len(s)-1]
	}
	return s
}
