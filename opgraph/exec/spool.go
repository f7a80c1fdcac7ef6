package exec

import (
	"context"
	"slices"
	"sync"

	"github.com/pierql/pier/opgraph/batch"
)

// spool holds batches, encoded, in memory while the budget allows and then in
// its store's file. Workers may add at once. After that, any number of readers
// may each read it all.
type spool struct {
	store  *store
	schema batch.Schema

	mu     sync.Mutex
	chunks []chunk
	rows   int
	bytes  int // encoded
}

// chunk is one batch: data, or if that is nil, a stretch of the file.
type chunk struct {
	data   []byte
	offset int64
	size   int
}

func (s *store) newSpool(schema batch.Schema) *spool { return &spool{store: s, schema: schema} }

var encodeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// add keeps a copy of b.
func (s *spool) add(b *batch.Batch) (err error) {
	if b.Rows == 0 {
		return nil
	}
	buf := encodeBuffers.Get().(*[]byte)
	defer encodeBuffers.Put(buf)
	*buf = b.Encode((*buf)[:0])
	c := chunk{size: len(*buf)}
	if s.store.keepSpooled(c.size) {
		c.data = slices.Clone(*buf)
	} else if c.offset, err = s.store.write(*buf); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chunks = append(s.chunks, c)
	s.rows += b.Rows
	s.bytes += c.size
	return nil
}

// free empties the spool and gives back its memory.
func (s *spool) free() {
	for _, c := range s.chunks {
		s.store.dropSpooled(len(c.data))
	}
	s.chunks, s.rows, s.bytes = nil, 0, 0
}

// cursor reads a spool's batches in the order in which they were added.
type cursor struct {
	spool *spool
	at    int
	buf   []byte
	batch *batch.Batch
}

func (s *spool) cursor() *cursor { return &cursor{spool: s, batch: batch.New(s.schema)} }

// next lends the next batch until the next call, or returns nil at the end.
func (c *cursor) next() (*batch.Batch, error) {
	if c.at == len(c.spool.chunks) {
		return nil, nil
	}
	c.at++
	return c.load(c.at - 1)
}

func (c *cursor) load(i int) (*batch.Batch, error) {
	chunk := c.spool.chunks[i]
	if chunk.data == nil {
		c.buf = slices.Grow(c.buf[:0], chunk.size)[:chunk.size]
		if err := c.spool.store.read(c.buf, chunk.offset); err != nil {
			return nil, err
		}
		chunk.data = c.buf
	}
	_, err := c.batch.Decode(chunk.data)
	return c.batch, err
}

// each lends f the batches in order, on the calling worker.
func (s *spool) each(ctx context.Context, f func(*batch.Batch) error) error {
	c := s.cursor()
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		b, err := c.next()
		if b == nil || err != nil {
			return err
		}
		if err := f(b); err != nil {
			return err
		}
	}
}

// replay emits a spool's batches in any order, on all cores if they are many.
func (o *operator) replay(s *spool, emit Emit) error {
	cursors := newPerWorker(o, func(int) *cursor { return s.cursor() })
	return o.forEach(len(s.chunks), s.rows, func(_ context.Context, worker, i int) error {
		b, err := cursors.get(worker).load(i)
		if err != nil {
			return err
		}
		return emit(worker, b)
	})
}
