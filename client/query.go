package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
)

// Query runs SQL or UFL. It returns once the first rows, or the end, have come.
// Cancelling ctx, or closing the Rows, stops the query on every peer.
//
// An answer that misses some hosts is not an error: check Rows.Report.
func (c *Client) Query(ctx context.Context, text string, opts Options) (*Rows, error) {
	settings, err := opts.settings()
	if err != nil {
		return nil, err
	}
	for name, table := range opts.With {
		if err := table.check(name); err != nil {
			return nil, err
		}
	}
	conn, err := c.acquire(ctx)
	if err != nil {
		return nil, err
	}
	q := &query{client: c, conn: conn, opts: opts, settings: settings, started: c.now()}
	rows, err := q.run(ctx, text)
	// A plan made from what the client remembered gets a fresh look before it is
	// called bad.
	for tries := 1; tries < 3 && q.conn != nil && q.mayBeStale(err); tries++ {
		q.conn.published, q.remembered, q.shapes = nil, false, nil
		rows, err = q.run(ctx, text)
	}
	if q.conn != nil {
		c.release(q.conn)
	}
	return rows, err
}

// query is one call of Query, which may first ask the fleet about its tables.
type query struct {
	client   *Client
	opts     Options
	settings settings
	started  time.Time
	// conn is nil while Rows have it, or once they have closed it.
	conn *conn
	// waited says that the fleet has been asked something already.
	waited bool

	// shapes are the published tables that the plan was made for, and remembered
	// says that some came from an earlier query.
	shapes     []*wire.TableShape
	remembered bool
}

func (q *query) mayBeStale(err error) bool {
	bad, ok := errors.AsType[*BadQueryError](err)
	return ok && (bad.stale || q.remembered)
}

// spend returns the part of a timeout that is left for the next request, after
// those that asked about tables.
func (q *query) spend(timeout time.Duration) time.Duration {
	if !q.waited {
		q.waited = true
		return timeout
	}
	// Rounded, so that a timeout's message usually gives the figure that the user did.
	const grain = 50 * time.Millisecond
	return max(timeout-q.client.now().Sub(q.started).Truncate(grain), min(timeout, grain))
}

func (q *query) run(ctx context.Context, text string) (*Rows, error) {
	s, err := q.compile(ctx, text)
	if err != nil {
		return nil, locate(err, text)
	}
	if s.explain {
		return q.explain(ctx, s)
	}
	rows, err := q.send(ctx, s)
	if err == nil {
		rows.release = q.client.release
	}
	return rows, err
}

// send signs and starts a statement. The Rows give the connection back to the
// query when they end.
func (q *query) send(ctx context.Context, s *statement) (*Rows, error) {
	if len(s.ufl) > limits.PlanBytes {
		return nil, badQuery("the query's plan is over the limit of %d MB", limits.PlanBytes>>20)
	}
	timeout := cmp.Or(q.opts.Timeout, s.plan.Timeout, limits.DefaultTimeout)
	if timeout > limits.MaxTimeout {
		return nil, badQuery("the timeout must be at most %s", limits.MaxTimeout)
	}
	left := q.spend(timeout)
	spec := &wire.Query{
		Version: wire.Version, Id: q.client.newQueryID(), Text: []byte(s.ufl), Proxy: q.conn.proxy,
		Now: q.started.UnixNano(), Expires: q.started.Add(timeout).UnixNano(), TimeoutNanos: int64(left),
		Memory: q.settings.memory, BatchRows: uint32(q.settings.batchRows), Analyze: s.analyze, Shapes: q.shapes,
	}
	var frames [][]byte
	total := 0
	for _, name := range s.inputs() {
		info, encoded, size := q.opts.With[name].encode(name)
		if total += size; total > limits.InputBytes {
			return nil, badQuery("the client's own tables are over the limit of %d MB", limits.InputBytes>>20)
		}
		spec.Inputs, frames = append(spec.Inputs, info), append(frames, encoded...)
	}
	signed := &wire.SignedQuery{Query: wire.Marshal(spec)}
	if signer := q.client.signer; signer != nil {
		signed.Certificate, signed.Signature = signer.Certificate(), signer.Sign(signed.Query)
	}

	rows := newRows(ctx, q.conn, left, func(c *conn) { q.conn = c })
	q.conn = nil
	if err := writeQuery(rows.conn, signed, frames); err != nil {
		return nil, rows.broken(fmt.Errorf("sending the query: %w", err))
	}
	if err := rows.begin(); err != nil {
		return nil, err
	}
	return rows, nil
}

func writeQuery(c *conn, signed *wire.SignedQuery, frames [][]byte) error {
	out := bufio.NewWriter(c)
	// The writer keeps its first error for Flush.
	_ = wire.WriteMessage(out, wire.QueryFrame, signed)
	for _, frame := range frames {
		_ = wire.WriteFrame(out, frame)
	}
	return out.Flush()
}
