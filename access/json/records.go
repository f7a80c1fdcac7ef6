package json

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/split"
	"github.com/pierql/pier/access/table"
	"github.com/pierql/pier/internal/limits"
)

// layout is how a file holds its records.
type layout uint8

const (
	undecided layout = iota
	// inLines is objects one after another. A malformed one ends with its line.
	inLines
	// inArray is the elements of an array. Nothing is known past a malformed one.
	inArray
)

// worker is the block that one worker is reading.
type worker struct {
	scanner
	layout    layout
	offset    int64 // of the block in the content
	firstLine int64
	at        int
	err       error

	// Of the current record.
	start     int
	malformed bool
	positions []int // of each wanted key among the members, counted from 1
	scratch   []byte
}

// reading is one pass over a file.
type reading struct {
	workers []worker
	layout  layout
	offset  int64
	lines   int64
}

// each lends visit a worker at the start of each block.
func (j *format) each(f *table.File, visit func(id int, w *worker) error) error {
	content, err := f.File.Reader()
	if err != nil {
		return err
	}
	if head, _ := content.Peek(content.Size()); access.IsBinary(head) {
		return access.Skip("a binary file")
	}
	r := &reading{workers: j.workers}
	return f.Records(split.Format{Cut: r.cut, Parse: func(id int, records []byte) error {
		w := &j.workers[id]
		w.data, w.members, w.at, w.err = records, w.members[:0], 0, nil
		if err := visit(id, w); err != nil {
			return err
		}
		return w.err
	}})
}

const byteOrderMark = "\ufeff"

var errLongRecord = fmt.Errorf("a record is over the limit of %d MB, or the text is not JSON", limits.RecordBytes>>20)

func (r *reading) cut(id int, data []byte, last bool) (whole int, err error) {
	if r.layout == undecided {
		r.layout = layoutOf(data, last)
	}
	switch {
	case last:
		whole = len(data)
	case r.layout == inArray:
		whole = wholeElements(data)
	case r.layout == inLines:
		whole = wholeLines(data)
	}
	w := &r.workers[id]
	w.layout, w.offset, w.firstLine = r.layout, r.offset, r.lines+1
	r.offset, r.lines = r.offset+int64(whole), r.lines+int64(bytes.Count(data[:whole], []byte{'\n'}))
	if len(data)-whole > limits.RecordBytes {
		err = fmt.Errorf("line %d: %w", r.lines+1, errLongRecord)
	}
	return whole, err
}

// layoutOf tells an array of objects from a line of text that starts with [.
func layoutOf(head []byte, last bool) layout {
	if !last && len(head) < len(byteOrderMark) {
		return undecided
	}
	head = bytes.TrimPrefix(head, []byte(byteOrderMark))
	first := skipSpace(head, 0)
	if first < len(head) && head[first] != '[' {
		return inLines
	}
	switch second := skipSpace(head, first+1); {
	case second >= len(head) && !last:
		return undecided
	case second >= len(head) || head[second] == '{' || head[second] == ']' || bytes.HasPrefix(head[first+1:], []byte("\n")):
		return inArray
	default:
		return inLines
	}
}

// wholeLines finds the last place where a record must start.
func wholeLines(data []byte) int {
	for end := len(data); end > 0; {
		at := bytes.LastIndexByte(data[:end], '\n') + 1
		if at == 0 {
			break
		}
		if divides(data, at) {
			return at
		}
		for end = at - 1; end > 0 && isSpace(data[end-1]); {
			end--
		}
	}
	return 0
}

// divides reports whether a record must start on the line that starts at that
// place, judging by its neighbours alone: no JSON has them side by side. An
// indented line is taken to go on with the one above, unless it is plainly a new
// object.
func divides(data []byte, at int) bool {
	next, before := skipSpace(data, at), at
	for before > 0 && isSpace(data[before-1]) {
		before--
	}
	if next >= len(data) || before == 0 {
		return false
	}
	switch previous := data[before-1]; {
	case previous == '}' && data[next] == '{':
		return true
	case previous == '{', previous == '[', previous == ',', previous == ':', data[next-1] != '\n':
		return false
	default:
		return bytes.IndexByte([]byte("}],:"), data[next]) < 0
	}
}

// wholeElements measures the objects of an array that end within data.
func wholeElements(data []byte) (whole int) {
	depth := 0
	for at := 0; at < len(data); at++ {
		switch data[at] {
		case '"':
			for at++; at < len(data) && data[at] != '"'; at++ {
				if data[at] == '\\' {
					at++
				}
			}
		case '{':
			depth++
		case '}':
			if depth--; depth <= 0 {
				whole, depth = at+1, 0
			}
		}
	}
	return whole
}

// next moves to the block's next record, if it has one.
func (w *worker) next() bool {
	w.start = w.skipBetween(w.at)
	if w.start == len(w.data) || w.err != nil {
		return false
	}
	end := w.object(w.start)
	if w.malformed = end < 0; w.malformed {
		w.members = w.members[:0]
		end = w.malformedEnd()
	}
	w.at = end
	return w.err == nil
}

// skipBetween passes what may stand between records.
func (w *worker) skipBetween(at int) int {
	for ; at < len(w.data); at++ {
		switch c := w.data[at]; {
		case c == '{':
			return at
		case c <= ' ', c == ',', w.layout == inArray && (c == '[' || c == ']'):
		case bytes.HasPrefix(w.data[at:], []byte(byteOrderMark)):
			at += len(byteOrderMark) - 1
		default:
			return at
		}
	}
	return at
}

var errBrokenArray = errors.New("an element of the array is not valid JSON, or is cut short")

// malformedEnd finds the end of a record that is not an object.
func (w *worker) malformedEnd() int {
	if w.layout == inArray {
		end := w.value(w.start, 0)
		if end < 0 {
			w.err = w.failure(w.start, errBrokenArray)
		}
		return end
	}
	end := lineEnd(w.data, w.start)
	if string(bytes.TrimSpace(w.data[w.start:end])) != "{" {
		return end
	}
	// An object that is spread over lines goes on while they are indented.
	for end < len(w.data) && !divides(w.data, end) {
		next := skipSpace(w.data, end)
		if next == len(w.data) || w.data[next-1] == '\n' && w.data[next] != '}' {
			break
		}
		if end = lineEnd(w.data, next); w.data[next-1] == '\n' {
			break
		}
	}
	return end
}

func lineEnd(data []byte, at int) int {
	if i := bytes.IndexByte(data[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(data)
}

func (w *worker) lineOf(at int) string {
	return "line " + strconv.FormatInt(w.firstLine+int64(bytes.Count(w.data[:at], []byte{'\n'})), 10)
}

func (w *worker) failure(at int, err error) error { return fmt.Errorf("%s: %w", w.lineOf(at), err) }
