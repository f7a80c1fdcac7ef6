package lines

import (
	"context"
	"slices"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/opgraph/batch"
)

// LineColumn is the record as it was written.
const LineColumn = "line"

// Table is how one kind of log is read.
type Table struct {
	// Usual are the globs to read when the query gives none.
	Usual []string
	// Verbatim names the columns, besides line, whose value is always NULL or a
	// piece of the line.
	Verbatim []string
	// Stops says that the decoder needs Index.Stops.
	Stops bool
	// NewDecoder makes one worker's decoder. It is not called if the query wants
	// only line, host and _file.
	NewDecoder func(out *access.Output, clock *Clock) Decoder
}

// Decoder fills the columns of its Output from some lines.
type Decoder interface {
	// Decode finds the Output reset to one row for each line.
	Decode(rows *Rows)
}

// Rows is the lines of one batch.
type Rows struct {
	File  *access.File
	Index *Index
	Lines []Line

	unreadable []bool
	count      int
}

// Unreadable notes that a wanted field of row i could not be read.
func (r *Rows) Unreadable(i int) {
	if r.count == 0 {
		r.unreadable = slices.Grow(r.unreadable[:0], len(r.Lines))[:len(r.Lines)]
		clear(r.unreadable)
	}
	if !r.unreadable[i] {
		r.unreadable[i] = true
		r.count++
	}
}

// Scan is the table's access.Source.Scan. It takes the option tz.
func (t Table) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	zone, err := zoneOf(req)
	if err != nil {
		return access.Stats{}, err
	}
	sieve := NewSieve(req.Filter, append([]string{LineColumn}, t.Verbatim...))
	decodes := slices.ContainsFunc(req.Columns, func(c batch.Column) bool {
		return c.Name != LineColumn && c.Name != access.HostColumn && c.Name != access.FileColumn
	})
	return access.Read(ctx, req, t.Usual, func(scan *access.Scan) error {
		workers := make([]*worker, req.Workers.Cores())
		return scan.Lines(scan.Files, func(id int, block access.Block) error {
			if workers[id] == nil {
				w := &worker{scan: scan, out: scan.Output(id), batchRows: req.BatchRows}
				w.line = w.out.Column(LineColumn)
				if decodes {
					w.decoder = t.NewDecoder(w.out, NewClock(zone))
				}
				workers[id] = w
			}
			workers[id].index.Build(sieve.Sift(block.Data), decodes && t.Stops)
			return workers[id].emit(block)
		})
	})
}

type worker struct {
	scan      *access.Scan
	out       *access.Output
	batchRows int
	line      *batch.Vector
	decoder   Decoder
	index     Index
	rows      Rows
}

func (w *worker) emit(block access.Block) error {
	w.rows.File, w.rows.Index = block.File, &w.index
	for lines := range slices.Chunk(w.index.Lines, w.batchRows) {
		w.out.Reset(len(lines))
		if w.line != nil {
			for i, l := range lines {
				w.line.Strs[i] = w.index.Line(l)
			}
		}
		if w.decoder != nil {
			w.rows.Lines, w.rows.count = lines, 0
			w.decoder.Decode(&w.rows)
			if w.rows.count > 0 && !block.Cut {
				w.scan.Unreadable(w.rows.count)
			}
		}
		if err := w.out.Emit(block.File); err != nil {
			return err
		}
	}
	return nil
}
