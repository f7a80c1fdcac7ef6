package access

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pierql/pier/internal/limits"
)

// Block is some whole lines of a file.
type Block struct {
	File *File
	// Data ends with a newline, even if the file does not. Lines keep their CR and
	// may be blank; the file's byte-order mark is gone. Data is lent and may be
	// written to, and at least Padding more bytes of its capacity may be read.
	Data []byte
	// Cut marks a block that is the start of one overlong line. The line has
	// already been counted as unreadable.
	Cut bool
}

// Padding is how far past its end a Block's data may be read.
const Padding = 128

// BlockBytes is the usual size of a Block: small enough to stay in a core's
// cache between the read and the parse.
const BlockBytes = 256 << 10

// Lines passes the files' lines to parse in blocks, in no fixed order. Workers
// take a file each while there are files left, and then share the unfinished
// ones. Binary files are skipped. Errors are treated as in Each.
func (s *Scan) Lines(files []*File, parse func(worker int, b Block) error) error {
	size := BlockBytes
	if s.req.BlockBytes > 0 {
		size = min(s.req.BlockBytes, limits.LineBytes)
	}
	queue := &lineQueue{waiting: files}
	s.parallel(s.workersFor(files), func(worker int) {
		r := &blockReader{size: size, parse: func(b Block) error { return parse(worker, b) }}
		for job := queue.join(); job != nil; job = queue.join() {
			var err error
			for more := s.reach(job.file); more && err == nil; {
				more, err = r.next(job)
			}
			s.report(job.file, err)
			queue.leave(job)
			if s.Err() != nil {
				return
			}
		}
	})
	return s.Err()
}

// lineJob is a file that one or more workers are reading.
type lineJob struct {
	file    *File
	workers int // guarded by the queue's lock
	over    atomic.Bool

	// A plain file is claimed by ranges.
	claimed atomic.Int64

	// A compressed file is read in turns: one worker inflates while the others parse.
	turn    sync.Mutex
	content *bufio.Reader
}

type lineQueue struct {
	mu      sync.Mutex
	waiting []*File
	active  []*lineJob
}

// join returns a new job or else the unfinished one with the fewest workers, or nil.
func (q *lineQueue) join() (job *lineJob) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) > 0 {
		q.active = append(q.active, &lineJob{file: q.waiting[0]})
		q.waiting = q.waiting[1:]
	}
	for _, j := range q.active {
		if !j.over.Load() && (job == nil || j.workers < job.workers) {
			job = j
		}
	}
	if job != nil {
		job.workers++
	}
	return job
}

func (q *lineQueue) leave(job *lineJob) {
	q.mu.Lock()
	defer q.mu.Unlock()
	job.over.Store(true)
	if job.workers--; job.workers == 0 {
		q.active = slices.DeleteFunc(q.active, func(j *lineJob) bool { return j == job })
		job.file.release()
	}
}

// blockReader is one worker's buffer.
type blockReader struct {
	size  int
	buf   []byte
	parse func(Block) error
}

// next reads and parses one block, and reports whether there may be more.
func (r *blockReader) next(job *lineJob) (more bool, err error) {
	f := job.file
	var data []byte
	var first bool
	switch {
	case job.over.Load():
		return false, nil
	case f.binary:
		return false, errBinary
	case f.Compressed(), f.maybeCR:
		first, more, err = r.inflate(job)
		data = r.buf
	default:
		lo := job.claimed.Add(int64(r.size)) - int64(r.size)
		if first, more = lo == 0, lo < f.Size; more {
			data, err = r.readRange(f, lo, min(lo+int64(r.size), f.Size))
		}
	}
	if err != nil {
		data = data[:bytes.LastIndexByte(data, '\n')+1]
	}
	return more, cmp.Or(r.deliver(f, data, first), err)
}

// extend lengthens the buffer by n bytes and returns them.
func (r *blockReader) extend(n int) []byte {
	at := len(r.buf)
	r.buf = slices.Grow(r.buf, n+1+Padding)[:at+n]
	return r.buf[at:]
}

// readRange returns the lines that start from lo up to hi. An overlong last line
// is returned only in part, but still overlong.
func (r *blockReader) readRange(f *File, lo, hi int64) ([]byte, error) {
	from := max(lo-1, 0) // a line starts at lo if a newline comes before it
	r.buf = r.buf[:0]
	readOn := func(want int) error {
		had := len(r.buf)
		at := from + int64(had)
		n, err := f.ReadAt(r.extend(int(min(int64(want), f.Size-at))), at)
		r.buf = r.buf[:had+n]
		return err
	}
	const usualOverhang = 2 << 10
	own := int(hi - from)
	err := readOn(own + usualOverhang)
	searched := min(own-1, len(r.buf))
	start := 0
	if lo > 0 {
		if start = bytes.IndexByte(r.buf[:searched], '\n') + 1; start == 0 {
			if len(r.buf) < own {
				return nil, err
			}
			return nil, nil
		}
	}
	for {
		// An error past the block's last line is for the next block to find.
		if i := bytes.IndexByte(r.buf[searched:], '\n'); i >= 0 {
			return r.buf[start : searched+i+1], nil
		}
		searched = len(r.buf)
		if err != nil || from+int64(searched) == f.Size || searched-own > limits.LineBytes {
			return r.buf[start:], err
		}
		err = readOn(min(searched, BlockBytes))
	}
}

// inflate fills the buffer with the job's next lines.
func (r *blockReader) inflate(job *lineJob) (first, more bool, err error) {
	job.turn.Lock()
	defer job.turn.Unlock()
	r.buf = r.buf[:0]
	if job.over.Load() {
		return false, false, nil
	}
	if first = job.content == nil; first {
		job.content, err = job.file.textReader()
	}
	if err == nil {
		err = r.fill(job)
	}
	if err == nil {
		return first, true, nil
	}
	job.over.Store(true)
	if errors.Is(err, io.EOF) {
		return first, false, nil
	}
	return first, false, err
}

func (f *File) textReader() (*bufio.Reader, error) {
	content, err := f.Reader()
	if err != nil {
		return nil, err
	}
	head, _ := content.Peek(sniffBytes)
	if IsBinary(head) {
		return nil, errBinary
	}
	if onlyCRs(head) {
		// It may yet be one long line that holds a CR.
		content = bufio.NewReaderSize(content, limits.LineBytes)
		if head, _ = content.Peek(limits.LineBytes); onlyCRs(head) {
			content = bufio.NewReader(newlinesForCRs{content})
		}
	}
	return content, nil
}

// onlyCRs reports whether the start of some text has a CR and no newline.
func onlyCRs(head []byte) bool {
	return bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0
}

// newlinesForCRs reads text whose lines end with CR alone.
type newlinesForCRs struct{ from io.Reader }

func (r newlinesForCRs) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// fill reads about a block, and then on to the end of the line.
func (r *blockReader) fill(job *lineJob) error {
	space := r.extend(int(min(int64(r.size), max(job.file.contentSize(), sniffBytes))))
	for filled := 0; filled < len(space); {
		n, err := job.content.Read(space[filled:])
		if filled += n; err != nil {
			r.buf = r.buf[:filled]
			return err
		}
	}
	for {
		rest, err := job.content.ReadSlice('\n')
		if len(r.buf)-len(space) <= limits.LineBytes {
			copy(r.extend(len(rest)), rest)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// deliver parses data, in which only the last line can be overlong or unfinished.
func (r *blockReader) deliver(f *File, data []byte, first bool) error {
	if len(data) == 0 {
		return nil
	}
	if data[len(data)-1] != '\n' {
		data = append(data, '\n')
	}
	var overlong []byte
	if len(data) > limits.LineBytes {
		if last := bytes.LastIndexByte(data[:len(data)-1], '\n') + 1; len(data)-1-last > limits.LineBytes {
			data, overlong = data[:last], data[last:][:limits.LineBytes+1]
			overlong[limits.LineBytes] = '\n'
		}
	}
	for i, part := range [][]byte{data, overlong} {
		if len(part) == 0 {
			continue
		}
		b := Block{File: f, Data: part, Cut: i == 1}
		if first {
			b.Data, first = bytes.TrimPrefix(part, []byte("\ufeff")), false
		}
		if b.Cut {
			f.scan.Unreadable(1)
		}
		if err := r.parse(b); err != nil {
			return err
		}
	}
	return nil
}
