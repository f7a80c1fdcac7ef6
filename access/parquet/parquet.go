// Package parquet reads Parquet files as the table parquet.
//
// Pages are decoded straight into vectors. The metadata and the bit unpacking
// are parquet-go's; its page reader is not used, because it allocates whatever a
// file asks for. Here every size that a file states is checked against the bytes
// that are there, or against a limit, before anything is allocated.
package parquet

import (
	"fmt"
	"strconv"

	"github.com/parquet-go/parquet-go/format"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/table"
	"github.com/pierql/pier/opgraph/batch"
)

// Source is the table parquet.
var Source access.Source = &table.Source{Name: "parquet", Open: open}

type reader struct{ workers []worker }

func open(req *access.Request, _ *table.Options) table.Format {
	return &reader{workers: make([]worker, req.Workers.Cores())}
}

// worker keeps its buffers from one row group to the next.
type worker struct {
	codecs  codecs
	columns []column // by position in Wanted
}

// Profile implements table.Format, from the footer alone.
func (*reader) Profile(f *table.File) (*table.Profile, error) {
	file, err := readFooter(f.File)
	if file == nil {
		return nil, err
	}
	profile := &table.Profile{}
	for i := range file.groups {
		profile.Rows += file.groups[i].NumRows
	}
	for _, field := range file.fields {
		c, err := profile.Add(field.name)
		if err != nil {
			return nil, err
		}
		c.Widen(field.typ)
		for i := range file.groups {
			c.Summarize(summarize(field, &file.groups[i]))
			profile.Bytes += decodedBytes(field, &file.groups[i])
		}
	}
	return profile, nil
}

// Scan implements table.Format.
func (r *reader) Scan(f *table.File) error {
	file, err := readFooter(f.File)
	if file == nil {
		return err
	}
	names := make([]string, len(file.fields))
	for i, field := range file.fields {
		names[i] = field.name
	}
	s := &scan{File: f, fields: make([]*node, len(f.Request.Columns))}
	for i, position := range f.Positions(names) {
		if position >= 0 {
			s.fields[f.Wanted[i].At] = file.fields[position]
		}
	}
	firstRows := make([]int64, len(file.groups)+1)
	for i := range file.groups {
		firstRows[i+1] = firstRows[i] + file.groups[i].NumRows
	}
	return f.Share(func(id, part int) (more bool, err error) {
		if part >= len(file.groups) {
			return false, nil
		}
		if group := &file.groups[part]; group.NumRows > 0 && s.mayPass(f.Request.Filter, group) {
			err = s.readGroup(id, &r.workers[id], group, firstRows[part])
		}
		return true, err
	})
}

// scan is the reading of one file.
type scan struct {
	*table.File
	// fields has the file's field, or nil, for each of the request's columns.
	fields []*node
}

func (s *scan) readGroup(id int, w *worker, group *format.RowGroup, firstRow int64) error {
	if w.columns == nil {
		w.columns = make([]column, len(s.Wanted))
	}
	failure := func(i int, done int64, err error) error {
		return fmt.Errorf("column %q, after row %d: %w", s.Wanted[i].Name, firstRow+done, err)
	}
	for i, wanted := range s.Wanted {
		if err := w.columns[i].start(s.fields[wanted.At], group, s.File.File, &w.codecs); err != nil {
			return failure(i, 0, err)
		}
	}
	out := s.Scan.Output(id)
	for done := int64(0); done < group.NumRows; done += int64(out.Rows) {
		// Text points into its page, so a batch ends where any column's page does.
		rows := int(min(int64(s.Request.BatchRows), group.NumRows-done))
		for i := range w.columns {
			var err error
			if rows, err = w.columns[i].ready(rows); err != nil {
				return failure(i, done, err)
			}
		}
		out.Reset(rows)
		for i, wanted := range s.Wanted {
			v := out.Cols[wanted.At]
			own, err := w.columns[i].read(v, rows)
			if err != nil {
				return failure(i, done, err)
			}
			if row := widen(v, own); row >= 0 {
				return table.Misfit("row "+strconv.FormatInt(firstRow+done+int64(row)+1, 10), wanted.Column, own.Value(row).String())
			}
		}
		if err := out.Emit(s.File.File); err != nil {
			return err
		}
	}
	return nil
}

// widen fills v from the file's own values, unless they are v. It returns the
// first row that does not fit, or -1.
func widen(v, own *batch.Vector) (misfit int) {
	if v == own {
		return -1
	}
	var text []byte
	for row := range own.Len() {
		x, fits := own.Value(row), batch.Widen(own.Type, v.Type) == v.Type
		switch from, to := own.Type.Kind, v.Type.Kind; {
		case x.Null:
			fits = true
		case !fits:
		case to == batch.Text:
			text = own.AppendText(text[:0], row)
			x.Str = v.KeepBytes(text)
		case to == batch.Decimal:
			x.Dec = batch.DecFromInt(x.Int, 0)
		case to == batch.Timestamp:
			x.Int, fits = batch.TimestampOf(batch.Midnight(x.Int))
		case from == batch.Decimal:
			x.Float = x.Dec.Float()
		default:
			x.Float, fits = float64(x.Int), table.FitsFloat(x.Int)
		}
		if !fits {
			return row
		}
		v.Set(row, x)
	}
	return -1
}
