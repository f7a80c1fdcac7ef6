package output

import (
	"bytes"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/pierql/pier/opgraph/batch"
)

// jsonWriter writes one object a line, in an array or bare.
type jsonWriter struct {
	sink
	array   bool
	started bool
	keys    [][]byte // each with its colon, and the comma before it
}

func newJSON(w io.Writer, schema batch.Schema, array bool) *jsonWriter {
	j := &jsonWriter{sink: sink{w: &jsonEscaper{w: w}}, array: array}
	for i, name := range uniqueNames(schema.Names()) {
		var key []byte
		if i > 0 {
			key = append(key, ',')
		}
		j.keys = append(j.keys, append(batch.AppendJSONString(key, name), ':'))
	}
	return j
}

// uniqueNames renames the repeats of x to x_1, x_2 and so on, since most readers
// of JSON keep only one value for a key. It skips names that are already in use.
func uniqueNames(names []string) []string {
	taken := map[string]bool{}
	for i, name := range names {
		names[i] = string([]rune(name)) // as JSON will hold it, if it is not UTF-8
		taken[names[i]] = true
	}
	nextSuffix := map[string]int{}
	for i, name := range names {
		if nextSuffix[name] == 0 {
			nextSuffix[name] = 1
			continue
		}
		for taken[names[i]] {
			names[i] = name + "_" + strconv.Itoa(nextSuffix[name])
			nextSuffix[name]++
		}
		taken[names[i]] = true
	}
	return names
}

func (j *jsonWriter) Write(b *batch.Batch) error {
	return j.writeRows(b.Rows, func(dst []byte, row int) []byte {
		if j.array && j.started {
			dst = append(dst, ",\n"...)
		} else if j.array {
			dst = append(dst, "[\n"...)
		}
		j.started = true
		dst = append(dst, '{')
		for i, v := range b.Cols {
			dst = v.AppendJSON(append(dst, j.keys[i]...), row)
		}
		if j.array {
			return append(dst, '}')
		}
		return append(dst, "}\n"...)
	})
}

func (j *jsonWriter) Close() error {
	if j.array && j.started {
		j.buf = append(j.buf, "\n]\n"...)
	} else if j.array {
		j.buf = append(j.buf, "[]\n"...)
	}
	return j.flush()
}

// jsonEscaper escapes what JSON allows in a string but a terminal would obey.
// Such characters occur only within strings, so it need not follow the syntax.
// Each write holds whole characters.
type jsonEscaper struct {
	w       io.Writer
	escaped []byte
}

// suspectBytes begin every character above U+007E that actsOnDisplay.
const suspectBytes = "\x7f\xc2\xd8\xe2"

func (e *jsonEscaper) Write(p []byte) (int, error) {
	for i := range len(suspectBytes) {
		if bytes.IndexByte(p, suspectBytes[i]) >= 0 {
			_, err := e.w.Write(e.escape(p))
			return len(p), err
		}
	}
	return e.w.Write(p)
}

func (e *jsonEscaper) escape(p []byte) []byte {
	e.escaped = e.escaped[:0]
	copied := 0
	for i, r := range batch.View(p) {
		if r > '~' && actsOnDisplay(r) {
			e.escaped = appendEscape(append(e.escaped, p[copied:i]...), 'u', r, 4)
			copied = i + utf8.RuneLen(r)
		}
	}
	e.escaped = append(e.escaped, p[copied:]...)
	return e.escaped
}
