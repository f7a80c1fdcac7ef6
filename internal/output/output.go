// Package output writes a query's rows for people and programs.
//
// Every format stays valid whatever bytes the rows hold, and no value can act on
// the terminal or spreadsheet that shows it.
package output

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-isatty"

	"github.com/pierql/pier/opgraph/batch"
)

// Formats lists the names that New accepts.
var Formats = []string{"table", "csv", "json", "ndjson"}

// Writer writes one result.
type Writer interface {
	// Write passes the rows on before it returns, except that a table holds its
	// first page back to size the columns. It does not keep the batch.
	Write(*batch.Batch) error
	// Close writes what is held back and ends the result. It leaves the
	// underlying writer open.
	Close() error
}

// New makes a Writer. Nothing is written before the first Write or Close.
func New(format string, w io.Writer, schema batch.Schema) (Writer, error) {
	switch format {
	case "table":
		return newTable(w, schema), nil
	case "csv":
		return newCSV(w, schema, isTerminal(w)), nil
	case "json":
		return newJSON(w, schema, true), nil
	case "ndjson":
		return newJSON(w, schema, false), nil
	default:
		return nil, fmt.Errorf("unknown output format %q; use one of %s", format, strings.Join(Formats, ", "))
	}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && isatty.IsTerminal(f.Fd())
}

// flushBytes is how much output gathers before it is written within a batch.
const flushBytes = 64 << 10

// sink gathers output. After a failure it discards the rest.
type sink struct {
	w   io.Writer
	buf []byte
	err error
}

func (s *sink) flush() error {
	if s.err == nil && len(s.buf) > 0 {
		_, s.err = s.w.Write(s.buf)
	}
	s.buf = s.buf[:0]
	return s.err
}

// writeRows calls appendRow for each of n rows, and flushes.
func (s *sink) writeRows(n int, appendRow func(dst []byte, row int) []byte) error {
	for row := range n {
		if s.buf = appendRow(s.buf, row); len(s.buf) >= flushBytes && s.flush() != nil {
			break
		}
	}
	return s.flush()
}
