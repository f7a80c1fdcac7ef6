package node

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec"
	"github.com/pierql/pier/vri"
)

// rowSource gives encoded batches. Its methods run in tasks, several at once.
type rowSource interface {
	// next returns some batches laid end to end, or nil at the end. It may keep
	// them in *buf.
	next(buf *[]byte) ([]byte, error)
	close()
}

// exchange is the executor's way to an attempt's incoming rows.
type exchange struct{ a *attempt }

// Open implements exec.Exchange.
func (x exchange) Open(op *opgraph.Op) exec.Reader {
	a := x.a
	var source rowSource = &listedRows{err: errEnded}
	vri.OnLoop(a.n.rt, func() {
		if a.closed {
			return
		}
		switch spec := op.Spec.(type) {
		case *opgraph.Input:
			source = &listedRows{rows: a.q.proxy.inputs[spec.Name]}
		case *opgraph.Receive:
			if a.q.plan.broadcasts[spec.Namespace] {
				source = &broadcastReader{from: a.broadcast(spec.Namespace)}
			} else {
				source = a.inbox(inboxName{namespace: spec.Namespace})
			}
		}
	})
	return newReader(a.n.rt, op.Schema, source)
}

// reader decodes a rowSource for the executor.
type reader struct {
	schema  batch.Schema
	source  rowSource
	workers []readerState
	closed  sync.Once
}

type readerState struct {
	batch     *batch.Batch
	rest, buf []byte
}

func newReader(rt vri.Runtime, schema batch.Schema, source rowSource) *reader {
	return &reader{schema: schema, source: source, workers: make([]readerState, rt.Cores())}
}

// Next implements exec.Reader.
func (r *reader) Next(ctx context.Context, worker int) (b *batch.Batch, err error) {
	w := &r.workers[worker]
	for len(w.rest) == 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if w.rest, err = r.source.next(&w.buf); w.rest == nil || err != nil {
			return nil, err
		}
	}
	if w.batch == nil {
		w.batch = batch.New(r.schema)
	}
	if w.rest, err = w.batch.Decode(w.rest); err != nil {
		return nil, fmt.Errorf("reading rows that were sent here: %w", err)
	}
	return w.batch, nil
}

// Close implements exec.Reader.
func (r *reader) Close() { r.closed.Do(r.source.close) }

// listedRows is a rowSource over rows in memory, which ends with err.
type listedRows struct {
	rows  [][]byte
	err   error
	taken atomic.Int64
}

func (l *listedRows) next(*[]byte) ([]byte, error) {
	for {
		i := int(l.taken.Add(1)) - 1
		if i >= len(l.rows) {
			return nil, l.err
		}
		if len(l.rows[i]) > 0 {
			return l.rows[i], nil
		}
	}
}

func (*listedRows) close() {}
