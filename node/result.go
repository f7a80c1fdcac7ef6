package node

import (
	"sync/atomic"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
)

// resultWriter hands a Result's rows to the client.
type resultWriter struct {
	a        *attempt
	frames   [][]byte // by worker
	released atomic.Bool
}

func newResultWriter(a *attempt) *resultWriter {
	return &resultWriter{a: a, frames: make([][]byte, a.n.rt.Cores())}
}

func (w *resultWriter) write(worker int, b *batch.Batch) error {
	if w.a.q.spec.Analyze {
		return nil
	}
	if err := w.release(); err != nil {
		return err
	}
	return wire.Pieces(b, func(piece *batch.Batch) error {
		frame := piece.Encode(wire.NewFrame(w.frames[worker], wire.RowsFrame))
		w.frames[worker] = frame
		if len(frame) > limits.RowBytes {
			return errRowTooBig
		}
		return w.a.q.proxy.client.Rows(frame)
	})
}

// release commits the query to this attempt: once the client has a row, another
// attempt would repeat it.
func (w *resultWriter) release() error {
	if w.released.Load() {
		return nil
	}
	w.a.n.rt.Await(func(resume func()) {
		if !w.a.closed {
			w.a.q.proxy.released = true
			w.released.Store(true)
		}
		resume()
	})
	if !w.released.Load() {
		return errEnded
	}
	return nil
}

func (*resultWriter) flush() ([]byte, error) { return nil, nil }
