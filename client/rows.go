package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
)

// Rows is a query's answer as it arrives. Peers slow to the pace at which it is
// read. It is not safe for concurrent use.
type Rows struct {
	schema batch.Schema
	batch  *batch.Batch
	rest   []byte // batches read and not yet returned
	isPlan bool

	ctx     context.Context
	conn    *conn // nil after the end
	release func(*conn)
	unwatch func() bool
	// patience is how long the proxy can be silent if it is alive.
	patience time.Duration

	end    *wire.End
	report *Report
	err    error
}

func newRows(ctx context.Context, c *conn, timeout time.Duration, release func(*conn)) *Rows {
	const slack = 3 * time.Second
	r := &Rows{ctx: ctx, conn: c, release: release, unwatch: context.AfterFunc(ctx, c.close), patience: timeout + slack}
	_ = c.SetWriteDeadline(time.Now().Add(r.patience))
	return r
}

// Schema lists the answer's columns.
func (r *Rows) Schema() batch.Schema { return r.schema }

// IsPlan reports whether the rows are the lines of an EXPLAIN.
func (r *Rows) IsPlan() bool { return r.isPlan }

// Next returns the next rows, or nil at the end or with an error. The batch and
// its strings last until the next call; Clone what you keep.
func (r *Rows) Next() (*batch.Batch, error) {
	for len(r.rest) == 0 {
		if r.conn == nil {
			return nil, r.err
		}
		r.read()
	}
	var err error
	if r.rest, err = r.batch.Decode(r.rest); err != nil {
		return nil, r.broken(err)
	}
	return r.batch, nil
}

// Report says which hosts the answer covers. It is nil until Next has returned
// nil, and stays so if the query ended without one.
func (r *Rows) Report() *Report { return r.report }

// Close stops the query if it is still running.
func (r *Rows) Close() error {
	if r.conn != nil {
		r.unwatch()
		r.conn.close()
		r.conn, r.err = nil, errors.New("the rows were closed before their end")
	}
	r.rest = nil
	return nil
}

func (r *Rows) begin() error {
	for r.batch == nil && r.conn != nil {
		r.read()
	}
	return r.err
}

func (r *Rows) read() {
	kind, payload, err := r.conn.readWithin(min(r.patience, limits.ProxySilence))
	switch {
	case err != nil:
		err = fmt.Errorf("lost the connection to the proxy %s: %w", r.conn.RemoteAddr(), err)
	case kind == wire.AliveFrame:
	case kind == wire.RowsFrame && r.batch != nil:
		r.rest = payload
	case kind == wire.BeginFrame:
		begin := &wire.Begin{}
		if err = proto.Unmarshal(payload, begin); err == nil {
			r.schema, err = wire.ToSchema(begin.Columns)
			r.batch = batch.New(r.schema)
		}
	case kind == wire.EndFrame:
		r.end = &wire.End{}
		if err = proto.Unmarshal(payload, r.end); err == nil {
			r.finish()
		}
	default:
		err = fmt.Errorf("the proxy sent an unexpected frame of kind %q", kind)
	}
	if err != nil {
		_ = r.broken(err)
	}
}

func (r *Rows) finish() {
	r.report = reportOf(r.end)
	switch r.end.Status {
	case wire.End_FINISHED:
	case wire.End_BAD_QUERY, wire.End_STALE:
		r.err = &BadQueryError{Message: r.end.Reason, stale: r.end.Status == wire.End_STALE}
	case wire.End_REFUSED:
		r.err = &FailedError{Reason: "refused: " + r.end.Reason}
	default:
		r.err = &FailedError{Reason: r.end.Reason, Report: r.report}
	}
	c := r.conn
	r.conn = nil
	c.hosts = cmp.Or(int(r.end.Hosts), c.hosts)
	if r.unwatch() && c.SetDeadline(time.Time{}) == nil {
		r.release(c)
	} else {
		c.close()
	}
}

// broken gives up on the connection.
func (r *Rows) broken(err error) error {
	_ = r.Close()
	if r.err = err; r.ctx != nil && r.ctx.Err() != nil {
		r.err = context.Cause(r.ctx)
	}
	return r.err
}
