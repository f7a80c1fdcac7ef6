package layout

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"sort"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
)

// A segment is sorted rows, cut into blocks. Numbers are four bytes, little-endian.
//
//	format     one byte
//	blocks     how many
//	size       of the four lists that follow
//	rows       where each block's rows start, and where the last one's end
//	pages      where each page starts in the segment, and where the last ends
//	fences     where each code starts among the codes, and where the last ends
//	codes      of each block's first value in the column that it is sorted by
//	each page  the first column's, block by block, then the second's, and so on
const headerBytes = 9

// A block is what a lookup decodes, and a segment is what is stored and moved. Each
// ends when it reaches either of its sizes.
const (
	blockRows    = 256
	blockBytes   = 128 << 10
	segmentRows  = 64 * blockRows
	segmentBytes = 2 << 20

	// maxSegmentBytes allows for a last row of the greatest size, and the lists.
	maxSegmentBytes = 2*segmentBytes + limits.PublishedRowBytes
)

// cut returns where rows must be cut into runs of at most so many, each of which
// ends once it has so many bytes. The first place is 0 and the last len(rows).
func cut(b *batch.Batch, rows []int32, mostRows, mostBytes int) []int {
	fixed, strs := measure(b)
	places, size := []int{0}, 0
	for i, row := range rows {
		size += fixed
		for _, column := range strs {
			size += len(column[row])
		}
		if size >= mostBytes || i+1-places[len(places)-1] == mostRows || i+1 == len(rows) {
			places, size = append(places, i+1), 0
		}
	}
	return places
}

// measure returns about the bytes that each of b's rows takes beside its strings,
// and the columns of strings.
func measure(b *batch.Batch) (fixed int, strs [][]string) {
	for _, v := range b.Cols {
		if fixed += max(encodedWidth(v.Type), 1); len(v.Strs) > 0 {
			strs = append(strs, v.Strs)
		}
	}
	return fixed, strs
}

// segment is a segment as it is built.
type segment struct {
	info *wire.SegmentInfo
	data []byte
}

// writer makes segments, and keeps its working memory between them.
type writer struct {
	packer
	buf     []byte
	vectors vectors
}

// write makes segments of some rows of b, which are sorted by a column.
func (w *writer) write(b *batch.Batch, rows []int32, sortedBy int) []segment {
	var segments []segment
	places := cut(b, rows, segmentRows, segmentBytes)
	for i, end := range places[1:] {
		rows := rows[places[i]:end]
		data := w.encode(b, rows, sortedBy)
		digest := sha256.Sum256(data)
		segments = append(segments, segment{data: data, info: &wire.SegmentInfo{
			Digest: digest[:], Bytes: uint32(len(data)), Rows: uint32(len(rows)),
			Low: appendCode(nil, b.Cols[sortedBy], int(rows[0])), High: appendCode(nil, b.Cols[sortedBy], int(rows[len(rows)-1])),
		}})
	}
	return segments
}

func (w *writer) encode(b *batch.Batch, rows []int32, sortedBy int) []byte {
	le := binary.LittleEndian
	places := cut(b, rows, blockRows, blockBytes)
	blocks := len(places) - 1
	buf, _ := extend(w.buf[:0], headerBytes+listBytes(blocks, len(b.Cols)))
	rowList, pageList, fenceList := headerBytes, headerBytes+4*(blocks+1), len(buf)-4*(blocks+1)
	codes := len(buf)
	for i, place := range places {
		le.PutUint32(buf[rowList+4*i:], uint32(place))
		le.PutUint32(buf[fenceList+4*i:], uint32(len(buf)-codes))
		if i < blocks {
			buf = appendCode(buf, b.Cols[sortedBy], int(rows[place]))
		}
	}
	buf[0] = format
	le.PutUint32(buf[1:], uint32(blocks))
	le.PutUint32(buf[5:], uint32(len(buf)-headerBytes))
	for c, column := range b.Cols {
		v := w.vectors.of(column.Type)
		for i := range blocks {
			le.PutUint32(buf[pageList+4*(c*blocks+i):], uint32(len(buf)))
			v.Gather(column, rows[places[i]:places[i+1]])
			clearHidden(v)
			buf = w.appendPage(buf, v, len(b.Cols))
		}
	}
	le.PutUint32(buf[fenceList-4:], uint32(len(buf)))
	w.buf = buf
	return bytes.Clone(buf)
}

// listBytes is the size of a segment's lists of numbers.
func listBytes(blocks, columns int) int { return 4 * (2*(blocks+1) + blocks*columns + 1) }

// clearHidden zeroes the values under NULLs, which are left over from other rows.
func clearHidden(v *batch.Vector) {
	for i, null := range v.Nulls {
		if null {
			v.Set(i, batch.Value{})
			v.Nulls[i] = true
		}
	}
}

// vectors holds a working vector of each type.
type vectors []*batch.Vector

func (vs *vectors) of(t batch.Type) *batch.Vector {
	for _, v := range *vs {
		if v.Type == t {
			return v
		}
	}
	*vs = append(*vs, &batch.Vector{Type: t})
	return (*vs)[len(*vs)-1]
}

// numbers is one of a segment's lists.
type numbers []byte

func (n numbers) at(i int) int { return int(binary.LittleEndian.Uint32(n[4*i:])) }

// climb reports whether the numbers go from first to last in steps of 1 to most.
func (n numbers) climb(first, last, most int) bool {
	count := len(n) / 4
	for i := 1; i < count; i++ {
		if step := n.at(i) - n.at(i-1); step < 1 || step > most {
			return false
		}
	}
	return n.at(0) == first && n.at(count-1) == last
}

// segmentReader reads one segment after another.
type segmentReader struct {
	unpacker
	vectors   vectors
	bytesRead int64

	from            io.ReaderAt
	blocks, columns int
	directory       []byte
	rows, pages     numbers
	fences          numbers
	codes, high     []byte
}

func (r *segmentReader) readAt(buf []byte, at int) error {
	n, err := r.from.ReadAt(buf, int64(at))
	r.bytesRead += int64(n)
	if n == len(buf) {
		return nil
	}
	if errors.Is(err, io.EOF) {
		return errMalformed
	}
	return err
}

// open reads and checks the lists of a segment with so many columns.
func (r *segmentReader) open(from io.ReaderAt, info *wire.SegmentInfo, columns int) error {
	r.from, r.columns, r.high = from, columns, info.High
	r.directory, _ = extend(r.directory[:0], headerBytes)
	if err := r.readAt(r.directory, 0); err != nil {
		return err
	}
	header := numbers(r.directory[1:])
	blocks, size := header.at(0), header.at(1)
	if r.directory[0] != format || blocks < 1 || blocks > int(info.Rows) || size > int(info.Bytes) || size < listBytes(blocks, columns) {
		return errMalformed
	}
	r.directory, _ = extend(r.directory[:0], size)
	if err := r.readAt(r.directory, headerBytes); err != nil {
		return err
	}
	d, list, codes := r.directory, 4*(blocks+1), listBytes(blocks, columns)
	r.blocks, r.rows, r.pages, r.fences, r.codes = blocks, d[:list], d[list:codes-list], d[codes-list:codes], d[codes:]
	if !r.rows.climb(0, int(info.Rows), blockRows) || !r.fences.climb(0, len(r.codes), size) ||
		!r.pages.climb(headerBytes+size, int(info.Bytes), int(info.Bytes)) {
		return errMalformed
	}
	return nil
}

// fence is a code that is at most any in the block, and at least any in the one before.
func (r *segmentReader) fence(block int) []byte {
	if block == r.blocks {
		return r.high
	}
	return r.codes[r.fences.at(block):r.fences.at(block+1)]
}

// blockOf is the block that holds a row.
func (r *segmentReader) blockOf(row int) int {
	return sort.Search(r.blocks, func(block int) bool { return r.rows.at(block+1) > row })
}

// read adds a column's values in the blocks from lo up to hi to v. Their strings
// last until reset.
func (r *segmentReader) read(v *batch.Vector, column, lo, hi int) error {
	first := column * r.blocks
	start := r.pages.at(first + lo)
	data := r.hold(r.pages.at(first+hi) - start)
	if err := r.readAt(data, start); err != nil {
		return err
	}
	for block := lo; block < hi; block++ {
		into := v
		if v.Len() > 0 {
			into = r.vectors.of(v.Type)
		}
		page := data[r.pages.at(first+block)-start : r.pages.at(first+block+1)-start]
		if err := r.decode(into, page, r.rows.at(block+1)-r.rows.at(block), r.columns); err != nil {
			return err
		}
		if into != v {
			v.Extend(into)
		}
	}
	return nil
}
