package layout

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// heldBytes is about the most that the rows waiting in a reader may take.
const heldBytes = 1 << 20

// runBlocks bounds the blocks that are decoded at once.
const runBlocks = 8

// segmentReaders saves a lookup from allocating the buffers that it decodes into.
var segmentReaders = sync.Pool{New: func() any { return new(segmentReader) }}

// reader is one worker's share of a read. It gathers rows from segment after
// segment, so that small ones do not give small batches.
type reader struct {
	table   *Table
	req     *ScanRequest
	worker  int
	segment *segmentReader
	lost    []Loss

	out *batch.Batch
	// kept is the bytes of the strings that out holds copies of.
	kept int

	// at is the segment being read. Its part stores columns as sources says.
	at      visit
	sources []source
	sel     []int32
	scratch vectors
}

// source says where a part has one of the columns that are asked for.
type source struct {
	// stored is its position in a segment, or -1.
	stored int
	batch.Column
	// widen is nil if the part stores the type that is asked for.
	widen *expr.Program
}

func newReader(t *Table, req *ScanRequest, worker int) *reader {
	r := &reader{table: t, req: req, worker: worker, segment: segmentReaders.Get().(*segmentReader), out: batch.New(req.Columns)}
	r.segment.reset()
	r.segment.bytesRead = 0
	return r
}

func (r *reader) close() Stats {
	stats := Stats{BytesRead: r.segment.bytesRead, Lost: r.lost}
	if r.segment.from = nil; cap(r.segment.held) <= heldBytes {
		segmentReaders.Put(r.segment)
	}
	return stats
}

func (r *reader) readSegment(from io.ReaderAt, v visit) error {
	if closer, ok := from.(io.Closer); ok {
		defer closer.Close()
	}
	stored, sortedBy := v.columns()
	if v.part != r.at.part {
		if err := r.findSources(v.part, stored); err != nil {
			return err
		}
	}
	r.at = v
	if err := r.segment.open(from, v.SegmentInfo, len(stored)); err != nil {
		return r.fault(err)
	}
	switch {
	case v.spans != nil:
		return r.readSpans(sortedBy, stored[sortedBy].Type)
	case v.rows != nil:
		return r.readRows()
	default:
		return r.readAll()
	}
}

func (r *reader) fault(err error) error {
	return fmt.Errorf("reading segment %d of %s's publication of table %q: %w", r.at.position, r.at.part.Publisher, r.table.name(), err)
}

func (r *reader) findSources(p *part, stored batch.Schema) error {
	r.sources = r.sources[:0]
	for _, c := range r.req.Columns {
		s := source{stored: stored.Index(c.Name), Column: c}
		switch {
		case s.stored < 0 || stored[s.stored] == c:
		case !p.hasValues(p.schema.Index(c.Name)):
			s.stored = -1
		default:
			s.Column = stored[s.stored]
			cast, err := expr.Bind(expr.Cast(expr.Column(c.Name), c.Type), expr.Scope{Columns: batch.Schema{s.Column}})
			if err != nil {
				return err
			}
			s.widen = expr.Compile(cast)
		}
		r.sources = append(r.sources, s)
	}
	return nil
}

func (r *reader) readAll() error {
	s := r.segment
	for lo, hi := 0, 0; lo < s.blocks; lo = hi {
		if err := r.makeRoom(s.rows.at(lo+1) - s.rows.at(lo)); err != nil {
			return err
		}
		end := s.rows.at(lo) + r.req.batchRows() - r.out.Rows
		for hi = lo + 1; hi < min(s.blocks, lo+runBlocks) && s.rows.at(hi+1) <= end; {
			hi++
		}
		if err := r.add(lo, hi, nil); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readSpans(sortedBy int, t batch.Type) error {
	s := r.segment
	for block := range s.blocks {
		spans := overlapping(r.at.spans, s.fence(block), s.fence(block+1))
		if len(spans) == 0 {
			continue
		}
		sorted := r.scratch.of(t)
		sorted.Reset(0)
		if err := s.read(sorted, sortedBy, block, block+1); err != nil {
			return r.fault(err)
		}
		r.sel = r.sel[:0]
		for _, span := range spans {
			if r.sel = span.match(r.sel, sorted); len(r.sel) > sorted.Len() {
				return r.fault(errMalformed)
			}
		}
		if err := r.addSelected(block); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readRows() error {
	s := r.segment
	for rows := r.at.rows; len(rows) > 0; rows = rows[len(r.sel):] {
		block := s.blockOf(int(rows[0] - r.at.first))
		n, _ := slices.BinarySearch(rows, r.at.first+int64(s.rows.at(block+1)))
		r.sel = r.sel[:0]
		for _, row := range rows[:n] {
			r.sel = append(r.sel, int32(int(row-r.at.first)-s.rows.at(block)))
		}
		if err := r.addSelected(block); err != nil {
			return err
		}
	}
	return nil
}

// addSelected adds the rows of a block that sel lists. They are copied, so the
// pages can be let go.
func (r *reader) addSelected(block int) error {
	defer r.segment.reset()
	if len(r.sel) == 0 {
		return nil
	}
	if err := r.makeRoom(len(r.sel)); err != nil {
		return err
	}
	return r.add(block, block+1, r.sel)
}

// add appends the rows in the blocks from lo up to hi that sel lists, or all if it is nil.
func (r *reader) add(lo, hi int, sel []int32) error {
	first, at := r.segment.rows.at(lo), r.out.Rows
	if r.out.Rows += len(sel); sel == nil {
		r.out.Rows += r.segment.rows.at(hi) - first
	}
	for c, from := range r.sources {
		v := r.out.Cols[c]
		if from.stored < 0 {
			v.Resize(r.out.Rows)
			r.fill(v, from.Name, at, first, sel)
			continue
		}
		if err := r.addColumn(v, from, lo, hi, sel); err != nil {
			return r.fault(err)
		}
		if from.Name == RowColumn {
			// An index's pointers can only be to rows of its own part.
			for i, row := range v.Ints[at:] {
				v.Ints[at+i] = rowNumber(r.at.part.position, 0, row&(1<<partShift-1))
			}
		}
	}
	return nil
}

func (r *reader) addColumn(v *batch.Vector, from source, lo, hi int, sel []int32) error {
	if sel == nil && from.widen == nil {
		return r.segment.read(v, from.stored, lo, hi)
	}
	values := r.scratch.of(from.Type)
	values.Reset(0)
	err := r.segment.read(values, from.stored, lo, hi)
	if err == nil && from.widen != nil {
		values, err = from.widen.Eval(&batch.Batch{Rows: values.Len(), Cols: []*batch.Vector{values}})
	}
	if err != nil {
		return err
	}
	at := len(v.Strs)
	if sel == nil {
		v.Append(values)
	} else {
		v.AppendSelected(values, sel)
	}
	for _, s := range v.Strs[at:] {
		r.kept += len(s)
	}
	return nil
}

// fill sets a column that the segment does not store, from row at on. first is the
// segment's row that sel counts from.
func (r *reader) fill(v *batch.Vector, name string, at, first int, sel []int32) {
	for i := at; i < r.out.Rows; i++ {
		switch {
		case name == PublisherColumn:
			v.Strs[i] = r.at.part.Publisher
		case name != RowColumn:
			v.SetNull(i)
		case sel == nil:
			v.Ints[i] = r.at.first + int64(first+i-at)
		default:
			v.Ints[i] = r.at.first + int64(first) + int64(sel[i-at])
		}
	}
}

func (r *reader) makeRoom(rows int) error {
	if r.out.Rows+rows > r.req.batchRows() || len(r.segment.held)+r.kept > heldBytes {
		return r.flush()
	}
	return nil
}

func (r *reader) flush() error {
	most := r.req.batchRows()
	for at := 0; at < r.out.Rows; at += most {
		b := r.out
		if b.Rows > most {
			b = b.Slice(at, min(at+most, b.Rows))
		}
		if err := r.req.Emit(r.worker, b); err != nil {
			return err
		}
	}
	r.out.Reset(0)
	r.segment.reset()
	r.kept = 0
	return nil
}
