package split

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/pierql/pier/access"
)

// Format is how one file's content divides into records.
type Format struct {
	// Cut returns how many of data's leading bytes are whole records, even along
	// with an error. The rest starts the next call's data, and bounding it is up to
	// Cut. Calls come one at a time in file order; last marks the file's end.
	Cut func(worker int, data []byte, last bool) (whole int, err error)
	// Parse is lent what that worker's Cut has just found. It may write to the
	// records, and read access.Padding bytes of capacity past them.
	Parse func(worker int, records []byte) error
}

// headroom is kept before each block for the unfinished record that precedes it.
const headroom = 4 << 10

// buffer is one worker's memory.
type buffer struct{ block, joined []byte }

// stream is the state that passes from each block to the next.
type stream struct {
	*Crew
	format Format
	size   int

	mu      sync.Mutex
	passed  sync.Cond
	turn    int
	over    bool
	content io.Reader // of a compressed file
	carried []byte
	retryAt int
}

// Records passes the file's content, decompressed, through a format.
func (c *Crew) Records(format Format) error {
	s := &stream{Crew: c, format: format, size: blockBytes(c.Request)}
	s.passed.L = &s.mu
	if c.File.Compressed() {
		const smallest, usualRatio = 4 << 10, 16
		content, err := c.File.Reader()
		if err != nil {
			return err
		}
		s.content, s.size = content, int(min(int64(s.size), smallest+usualRatio*c.File.Size))
	} else {
		s.size = int(min(int64(s.size), c.File.Size+1))
	}
	return c.Share(s.step)
}

func (s *stream) step(worker, part int) (more bool, err error) {
	records, more, err := s.take(worker, part)
	if len(records) > 0 {
		err = cmp.Or(s.format.Parse(worker, records), err)
	}
	return more, err
}

// take reads a block and cuts it. No worker waits for the loop between claiming
// a part and passing the turn on, so the turn always comes.
func (s *stream) take(worker, part int) (records []byte, more bool, err error) {
	buf := &s.buffers[worker]
	buf.block = slices.Grow(buf.block[:0], headroom+s.size+access.Padding)
	space := buf.block[headroom : headroom+s.size]
	var n int
	if s.content == nil {
		n, err = s.File.ReadAt(space, int64(part)*int64(s.size))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for s.turn != part {
		s.passed.Wait()
	}
	defer func() {
		s.turn, s.over = part+1, !more
		s.passed.Broadcast()
	}()
	if s.over {
		return nil, false, nil
	}
	if s.content != nil {
		n, err = fill(space, s.content)
	}
	more = err == nil
	last := errors.Is(err, io.EOF)
	if last {
		err = nil
	}
	data := s.join(buf, n, more)
	if data == nil {
		return nil, true, nil
	}
	whole, cutErr := s.format.Cut(worker, data, last)
	s.carried = append(s.carried[:0], data[whole:]...)
	s.retryAt = 2 * len(s.carried)
	return data[:whole], more && cutErr == nil, cmp.Or(cutErr, err)
}

// join puts the carried bytes before a block of n bytes. While a long record
// goes on it returns nil, except each time that has doubled, so that the record
// is not searched over and over.
func (s *stream) join(buf *buffer, n int, more bool) []byte {
	if len(s.carried) <= headroom {
		data := buf.block[headroom-len(s.carried) : headroom+n]
		copy(data, s.carried)
		return data
	}
	s.carried = append(s.carried, buf.block[headroom:headroom+n]...)
	if more && len(s.carried) < s.retryAt {
		return nil
	}
	buf.joined = append(slices.Grow(buf.joined[:0], len(s.carried)+access.Padding), s.carried...)
	return buf.joined
}

// fill is io.ReadFull, but keeps a short read's own error.
func fill(space []byte, from io.Reader) (filled int, err error) {
	for filled < len(space) && err == nil {
		var n int
		n, err = from.Read(space[filled:])
		filled += n
	}
	return filled, err
}
