package csv

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/table"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// dialect is how one file is laid out.
type dialect struct {
	syntax
	// start is where the rows begin in the content, below any title and header.
	start int
	// names has a name, perhaps blank, for each column.
	names []string
	// open is set if a row may have more fields than there are names.
	open bool
	// marks has the decimal mark of each column whose first rows plainly set off thousands.
	marks map[int]byte
}

const (
	sampleBytes = 32 << 10
	sampleRows  = 100
	// titleRows is how far down a header is looked for.
	titleRows = 20
)

// sniff finds a file's dialect from its start. It gives nil for a file with no rows.
func (c *format) sniff(f *table.File) (*dialect, error) {
	content, err := f.File.Reader()
	if err != nil {
		return nil, err
	}
	var head bytes.Buffer
	for size := sampleBytes; ; size *= 4 {
		// An error recurs when the rows are read, after those that came before it.
		_, readErr := io.CopyN(&head, content, int64(size-head.Len()))
		if access.IsBinary(head.Bytes()) {
			return nil, access.Skip("a binary file")
		}
		s := c.sampleOf(head.Bytes(), readErr != nil)
		const enoughRows = 3
		switch {
		case len(s.rows) >= enoughRows, len(s.rows) > 0 && (readErr != nil || size >= limits.RecordBytes):
			return c.dialectOf(s)
		case s.err != nil:
			return nil, fmt.Errorf("line %d: %w", s.errLine, s.err)
		case readErr == io.EOF: //nolint:errorlint // CopyN returns it bare
			return nil, nil
		case readErr != nil:
			return nil, readErr
		case size >= limits.RecordBytes:
			return nil, errLongRecord
		}
	}
}

// sample is a file's first rows, as one syntax divides them.
type sample struct {
	syntax
	rows    []sampleRow
	err     error
	errLine int
}

type sampleRow struct {
	fields []string // trimmed
	filled int
	// start and end are places in the content, and gap is set below an empty row.
	start, end int
	gap        bool
	line       int
	padded     bool
}

// sampleOf divides the start of a file with the delimiter that suits it best.
func (c *format) sampleOf(head []byte, whole bool) *sample {
	s := syntax{delimiter: c.delimiter, quote: c.quote, lineEnd: '\n'}
	if bytes.Count(head, []byte{'\r'}) > 2*bytes.Count(head, []byte{'\n'}) {
		s.lineEnd = '\r'
	}
	body := bytes.TrimPrefix(head, []byte("\ufeff"))
	for skipped := int64(0); skipped < c.skip && len(body) > 0; skipped++ {
		_, body, _ = bytes.Cut(body, []byte{s.lineEnd})
	}
	// Excel's way of naming the delimiter.
	if rest, ok := bytes.CutPrefix(body, []byte("sep=")); ok && len(rest) > 1 && isLineEnd(rest[1]) && rest[0] >= '\t' && !isLineEnd(rest[0]) && rest[0] != s.quote {
		if body = rest[2:]; s.delimiter == 0 {
			s.delimiter = rest[0]
		}
	}
	from := len(head) - len(body)
	if s.delimiter != 0 {
		return divide(head, from, whole, s)
	}
	var best *sample
	// Of equals the first wins: a comma is likelier to be part of a value.
	for _, s.delimiter = range []byte("\t;,|") {
		if s.delimiter == s.quote || bytes.IndexByte(body, s.delimiter) < 0 {
			continue
		}
		if next := divide(head, from, whole, s); next.score() > 0 && (best == nil || next.score() > best.score()) {
			best = next
		}
	}
	if best == nil {
		s.delimiter = ','
		return divide(head, from, whole, s)
	}
	return best
}

func divide(head []byte, from int, whole bool, syn syntax) *sample {
	body := head[from:]
	if !whole {
		body = body[:syn.wholeRecords(body, new([]span))]
	}
	s := &sample{syntax: syn}
	var t tokenizer
	lineEnd := []byte{syn.lineEnd}
	line, counted := 1, 0
	for t.start(slices.Clone(body), syn); !t.done() && len(s.rows) < sampleRows; {
		if s.err = t.read(1); s.err != nil {
			s.errLine = 1 + bytes.Count(head[:from+t.at], lineEnd)
			break
		}
		if t.rows() == 0 {
			break
		}
		record := t.record(0)
		start := from + bytes.LastIndexAny(body[:record[0].Lo], "\r\n") + 1
		above := bytes.Count(head[counted:start], lineEnd)
		row := sampleRow{filled: t.filled(record), start: start, end: from + min(t.at, len(body)), line: line + above, padded: len(record) > 1}
		line, counted = row.line, start
		if n := len(s.rows); n > 0 {
			row.gap = bytes.Count(head[s.rows[n-1].end-1:start], lineEnd) > 1
		}
		for i, cell := range record[:min(len(record), limits.Columns+1)] {
			row.fields = append(row.fields, trim(t.text(cell)))
			row.padded = row.padded && (i == 0 || t.followsSpace(cell) || t.data[max(record[i-1].Hi-1, 0)] == ' ')
		}
		s.rows = append(s.rows, row)
	}
	return s
}

func (t *tokenizer) followsSpace(cell span) bool {
	if t.isQuoted(cell) {
		return cell.Lo >= 2 && t.data[cell.Lo-2] == ' ' && t.delimiter != ' '
	}
	return t.data[cell.Lo] == ' '
}

// commonest returns the most frequent measure of the rows, and its frequency. Of
// equals it takes the greater.
func (s *sample) commonest(measure func(sampleRow) int) (value, count int) {
	counts := map[int]int{}
	for _, row := range s.rows {
		m := measure(row)
		if counts[m]++; counts[m] > count || counts[m] == count && m > value {
			value, count = m, counts[m]
		}
	}
	return value, count
}

// score says how well the delimiter divides the rows, or is 0 if it does not.
func (s *sample) score() int {
	width, count := s.commonest(func(r sampleRow) int { return len(r.fields) })
	switch {
	case width > 1:
		return 1 + count
	case len(s.rows) > 0 && len(s.rows[0].fields) > 1:
		return 1
	default:
		return 0
	}
}

func (c *format) dialectOf(s *sample) (*dialect, error) {
	if !c.skipGiven && (c.header || !c.headerGiven) {
		titles, err := s.titles()
		if err != nil {
			return nil, err
		}
		s.rows = s.rows[titles:]
	}
	first := s.rows[0]
	if first.filled > limits.Columns {
		return nil, table.ErrTooManyColumns
	}
	d := &dialect{syntax: s.syntax, start: first.start, names: make([]string, first.filled), open: true}
	d.padded = first.padded
	if c.header || !c.headerGiven && hasHeader(s.rows) {
		d.start, d.open = first.end, c.ragged
		// A blank name at the end is a column only if something stands below it.
		width := first.filled
		for _, row := range s.rows {
			width = max(width, min(row.filled, len(first.fields), limits.Columns))
		}
		d.names = first.fields[:width]
	}
	d.marks = groupedColumns(s.rows)
	return d, nil
}

// groupedColumns looks for numbers with both marks, such as 1,234.50. With only a
// comma, a value may as well be a list.
func groupedColumns(rows []sampleRow) map[int]byte {
	marks := map[int]byte{}
	for _, row := range rows {
		for position, field := range row.fields {
			if point, comma := strings.LastIndexByte(field, '.'), strings.LastIndexByte(field, ','); min(point, comma) >= 0 {
				mark := field[max(point, comma)]
				if _, ok := table.Ungroup(nil, field, mark); ok {
					marks[position] = mark
				}
			}
		}
	}
	return marks
}

// titles counts the rows above the header. They are much narrower than the
// table, or are narrower and stand apart from it.
func (s *sample) titles() (int, error) {
	width, _ := s.commonest(func(r sampleRow) int { return r.filled })
	at := slices.IndexFunc(s.rows, func(r sampleRow) bool { return r.filled >= width })
	if at <= 0 || at > titleRows || slices.ContainsFunc(s.rows[at].fields, isValue) {
		return 0, nil
	}
	header, above := s.rows[at], s.rows[:at]
	narrow := !slices.ContainsFunc(above, func(r sampleRow) bool { return r.filled > 1 && 2*r.filled > width })
	switch title := above[0].fields; {
	case header.gap:
		return at, nil
	case !narrow:
		return 0, nil
	case len(title) > above[0].filled, strings.HasPrefix(title[0], "#"), headsValues(s.rows[at:]), isProse(title[0]) && !header.padded:
		return at, nil
	}
	return 0, fmt.Errorf("line %d is narrower than line %d, so it could be a title or the header; set skip => %d if it is a title, or else delimiter",
		above[0].line, header.line, header.line-1)
}

func isProse(s string) bool { return strings.ContainsAny(s, " :") }

// isValue reports whether a field is plainly no name. Years head columns too.
func isValue(field string) bool {
	if year, ok := batch.ParseInt(field); field == "" || ok && 1900 <= year && year <= 2100 {
		return false
	}
	_, withComma := table.Ungroup(nil, field, ',')
	return withComma || table.Infer(field).Kind != batch.Text
}

// headsValues reports whether some field of the first row is a name above values.
// A date above numbers is one too.
func headsValues(rows []sampleRow) bool {
	for position, name := range rows[0].fields {
		values, others, allNumbers := 0, 0, true
		for _, row := range rows[1:] {
			switch {
			case position >= len(row.fields) || row.fields[position] == "":
			case isValue(row.fields[position]):
				values++
				_, withComma := table.Ungroup(nil, row.fields[position], ',')
				allNumbers = allNumbers && (withComma || isNumber(batch.Type{Kind: table.Infer(row.fields[position]).Kind}))
			default:
				others++
			}
		}
		kind := table.Infer(name).Kind
		isName := name != "" && kind == batch.Text && !isValue(name) || kind == batch.Date && allNumbers
		if isName && values > 0 && others == 0 {
			return true
		}
	}
	return false
}

// hasHeader takes the first row for names unless it looks like the rows below it.
func hasHeader(rows []sampleRow) bool {
	first := rows[0].fields
	allYears := !slices.ContainsFunc(first, func(field string) bool { return field == "" || table.Infer(field).Kind == batch.Text })
	return headsValues(rows) || !slices.ContainsFunc(first, isValue) && !allYears
}
