package output

import (
	"io"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/pierql/pier/opgraph/batch"
)

const (
	// A page ends at this many rows or bytes.
	pageRows  = 1000
	pageBytes = 1 << 20
	// widestColumn bounds padding, so that one huge value does not widen every
	// row. A longer value is shown whole and pushes its own row out of line.
	widestColumn = 160
)

// tableWriter lays rows out a page at a time, so its memory is bounded. Columns
// fit the header and the first page, and widen if a later page needs it.
type tableWriter struct {
	sink
	columns []tableColumn
	started bool // the header is out

	// The page. Until the table has started, its first row is the header.
	rows  int
	cells []cell
	text  []byte
	value []byte
}

type tableColumn struct {
	width int
	right bool
}

// cell is a range of the page's text, and how many terminal columns it fills.
type cell struct{ start, end, width int }

func newTable(w io.Writer, schema batch.Schema) *tableWriter {
	t := &tableWriter{sink: sink{w: w}, columns: make([]tableColumn, len(schema)), rows: 1}
	for i, column := range schema {
		kind := column.Type.Kind
		t.columns[i].right = kind == batch.Int || kind == batch.Float || kind == batch.Decimal
		t.addCell(i, column.Name)
	}
	return t
}

func (t *tableWriter) Write(b *batch.Batch) error {
	for row := range b.Rows {
		for i, v := range b.Cols {
			if v.IsNull(row) || v.Type.Kind == batch.Null {
				t.addCell(i, "NULL")
				continue
			}
			t.value = v.AppendText(t.value[:0], row)
			t.addCell(i, batch.View(t.value))
		}
		if t.rows++; (t.rows > pageRows || len(t.text) >= pageBytes) && t.writePage() != nil {
			return t.err
		}
	}
	if !t.started {
		return nil
	}
	return t.writePage()
}

func (t *tableWriter) Close() error { return t.writePage() }

func (t *tableWriter) addCell(column int, value string) {
	start, width := len(t.text), len(value)
	if plainPrefix(value) == len(value) {
		t.text = append(t.text, value...)
	} else {
		t.text = appendPrintable(t.text, value, "")
		width = text.StringWidthWithoutEscSequences(batch.View(t.text[start:]))
	}
	t.cells = append(t.cells, cell{start, len(t.text), width})
	t.columns[column].width = max(t.columns[column].width, min(width, widestColumn))
}

func (t *tableWriter) writePage() error {
	err := t.writeRows(t.rows, t.appendRow)
	t.rows, t.cells, t.text = 0, t.cells[:0], t.text[:0]
	return err
}

func (t *tableWriter) appendRow(dst []byte, row int) []byte {
	for i, column := range t.columns {
		if i > 0 {
			dst = append(dst, " │ "...)
		}
		c := t.cells[row*len(t.columns)+i]
		if column.right {
			dst = appendSpaces(dst, column.width-c.width)
		}
		dst = append(dst, t.text[c.start:c.end]...)
		if !column.right && i < len(t.columns)-1 {
			dst = appendSpaces(dst, column.width-c.width)
		}
	}
	dst = append(dst, '\n')
	if t.started {
		return dst
	}
	t.started = true
	rules := make([]string, len(t.columns))
	for i, column := range t.columns {
		rules[i] = strings.Repeat("─", column.width)
	}
	return append(append(dst, strings.Join(rules, "─┼─")...), '\n')
}

func appendSpaces(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, ' ')
	}
	return dst
}
