// Package csv reads delimited text as the table csv.
//
// A file's dialect is found from its start, and its types from all of it. A
// record that could be read in two ways fails the file, with its line and the
// option that settles the matter.
package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/split"
	"github.com/pierql/pier/access/table"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// Source is the table csv.
var Source access.Source = &table.Source{
	Name:    "csv",
	Options: []string{"delimiter", "quote", "header", "skip", "null", "decimal", "ragged", "all_text"},
	Open:    open,
}

// options are what the query says of its files. A zero byte is not said.
type options struct {
	delimiter, quote, decimal byte
	header, headerGiven       bool
	skip                      int64
	skipGiven                 bool
	null                      string
	ragged, allText           bool
}

type format struct {
	options
	workers []worker
}

func open(req *access.Request, o *table.Options) table.Format {
	opts := options{
		delimiter: character(o, "delimiter", ""), quote: character(o, "quote", `"`), decimal: character(o, "decimal", ""),
		header: o.Bool("header", false), headerGiven: o.Has("header"),
		skip: o.Int("skip", 0), skipGiven: o.Has("skip"),
		null: o.Text("null", ""), ragged: o.Bool("ragged", false), allText: o.Bool("all_text", false),
	}
	switch {
	case opts.skip < 0:
		o.Refuse("skip", "zero or more")
	case opts.decimal != 0 && opts.decimal != '.' && opts.decimal != ',':
		o.Refuse("decimal", "'.' or ','")
	case o.Has("delimiter") && (opts.delimiter == 0 || opts.delimiter == opts.quote):
		o.Refuse("delimiter", "one character, other than the quote")
	}
	return &format{options: opts, workers: make([]worker, req.Workers.Cores())}
}

// character reads an option that is one byte, or empty.
func character(o *table.Options, name, otherwise string) byte {
	switch s := o.Text(name, otherwise); {
	case s == "":
		return 0
	case s == `\t`:
		return '\t'
	case len(s) == 1 && s != "\n" && s != "\r":
		return s[0]
	}
	o.Refuse(name, `one ASCII character, such as ';' or '\t'`)
	return 0
}

// worker is the block that one worker is reading.
type worker struct {
	tokenizer
	preamble  int   // how much of the block lies above the first row
	firstLine int64 // of the block
	number    []byte
}

// reading is one pass over a file.
type reading struct {
	*format
	*dialect
	file *table.File

	preambleLeft int
	lines        int64
	quoted       []span
}

// each lends visit the file's rows, at most so many at a time.
func (c *format) each(f *table.File, d *dialect, most int, visit func(id int, w *worker) error) error {
	r := &reading{format: c, dialect: d, file: f, preambleLeft: d.start}
	return f.Records(split.Format{Cut: r.cut, Parse: func(id int, records []byte) error {
		w := &c.workers[id]
		for w.start(records[w.preamble:], d.syntax); !w.done(); {
			if err := w.read(most); err != nil {
				return fmt.Errorf("%s: %w", w.lineOf(w.at), err)
			}
			if err := r.checkWidth(w); err != nil {
				return err
			}
			if err := visit(id, w); err != nil {
				return err
			}
		}
		return nil
	}})
}

func (r *reading) cut(id int, data []byte, last bool) (whole int, err error) {
	w, lineEnd := &r.workers[id], []byte{r.lineEnd}
	w.preamble = min(r.preambleLeft, len(data))
	r.preambleLeft -= w.preamble
	w.firstLine = 1 + r.lines + int64(bytes.Count(data[:w.preamble], lineEnd))
	if whole = len(data); !last {
		whole = w.preamble + r.wholeRecords(data[w.preamble:], &r.quoted)
	}
	r.lines += int64(bytes.Count(data[:whole], lineEnd))
	if len(data)-whole > limits.RecordBytes {
		err = fmt.Errorf("line %d: %w", r.lines+1, errLongRecord)
	}
	return whole, err
}

var errLongRecord = fmt.Errorf("a row is over the limit of %d MB; a quote in it may not be closed", limits.RecordBytes>>20)

func (w *worker) lineOf(at int) string {
	return "line " + strconv.FormatInt(w.firstLine+int64(bytes.Count(w.data[:at], []byte{w.lineEnd})), 10)
}

func (w *worker) lineOfRow(row int) string { return w.lineOf(int(w.record(row)[0].Lo)) }

// checkWidth refuses a row with more fields than the header, since an unquoted
// delimiter may have moved its values to the wrong columns.
func (r *reading) checkWidth(w *worker) error {
	if w.widest <= len(r.names) {
		return nil
	}
	for row := range w.rows() {
		switch fields := w.filled(w.record(row)); {
		case fields > limits.Columns:
			return fmt.Errorf("%s: %w", w.lineOfRow(row), table.ErrTooManyColumns)
		case fields > len(r.names) && !r.open:
			return fmt.Errorf("%s has %d fields, but the header has %d; quote the values that hold %q, or set delimiter, skip, or ragged => true to keep the extra fields as columns",
				w.lineOfRow(row), fields, len(r.names), r.syntax.delimiter)
		}
	}
	return nil
}

// Scan implements table.Format.
func (c *format) Scan(f *table.File) error {
	d, err := c.sniff(f)
	if d == nil {
		return err
	}
	fields, err := c.fieldsOf(f, d)
	if err != nil {
		return err
	}
	return c.each(f, d, f.Request.BatchRows, func(id int, w *worker) error {
		out := f.Scan.Output(id)
		out.Reset(w.rows())
		for i, wanted := range f.Wanted {
			if row, value := c.fill(out.Cols[wanted.At], w, fields[i]); row >= 0 {
				return table.Misfit(w.lineOfRow(row), wanted.Column, value)
			}
		}
		return out.Emit(f.File)
	})
}

// field says where a wanted column is in a record, and how its numbers are spelt.
type field struct {
	position int
	mark     byte
}

func (c *format) fieldsOf(f *table.File, d *dialect) ([]field, error) {
	names := slices.Clone(d.names)
	for _, wanted := range f.Wanted {
		// A column past the header's is named by its position.
		digits, _, _ := strings.Cut(strings.TrimPrefix(wanted.Name, "column"), "_")
		for n, _ := strconv.Atoi(digits); d.open && len(names) < min(n, limits.Columns); {
			names = append(names, "")
		}
	}
	var profile *table.Profile
	if c.guessesMark(d) && len(f.Wanted) > 0 {
		var err error
		if profile, err = f.Profile(); err != nil {
			return nil, err
		}
	}
	fields := make([]field, len(f.Wanted))
	for i, position := range f.Positions(names) {
		fields[i].position = position
		if position < 0 || !isNumber(f.Wanted[i].Type) {
			continue
		}
		if fields[i].mark = cmp.Or(c.decimal, d.marks[position]); profile != nil && position < len(profile.Columns) {
			column := profile.Columns[position]
			if fields[i].mark = column.Mark; column.Ambiguous != nil {
				return nil, column.Ambiguous
			}
		}
	}
	return fields, nil
}

func isNumber(t batch.Type) bool {
	return t == batch.IntType || t == batch.DecimalType || t == batch.FloatType
}

// fill sets a vector from one field of the rows. It returns the first row whose
// value does not fit, or -1.
func (c *format) fill(v *batch.Vector, w *worker, f field) (misfit int, value string) {
	switch {
	case f.position < 0:
		table.SetAllNull(v)
	case v.Type == batch.TextType:
		for row := range v.Strs {
			at := w.cell(row, f.position)
			s := w.value(at)
			if v.Strs[row] = s; s == "" && !w.isQuoted(at) || s != "" && s == c.null {
				v.SetNull(row)
			}
		}
	default:
		data, fast := w.data, c.null == "" && f.mark == 0
		for row := range w.rows() {
			at := w.cell(row, f.position)
			if fast && table.StorePlain(v, row, data, at) {
				continue
			}
			s := trim(at.Text(data))
			if s == "" || s == c.null {
				v.SetNull(row)
				continue
			}
			plain := s
			if f.mark != 0 {
				w.number, _ = table.Ungroup(w.number, s, f.mark)
				plain = batch.View(w.number)
			}
			if !table.Store(v, row, plain) {
				return row, s
			}
		}
	}
	return -1, ""
}
