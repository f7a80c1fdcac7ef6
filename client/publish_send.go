package client

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
)

// send offers the publication, sends the segments that are wanted and commits it.
func (p *Publication) send(ctx context.Context, patience time.Duration) (Receipt, error) {
	var receipt Receipt
	err := p.client.converse(ctx, patience, func(x *exchange) error {
		lease, expires := p.lease()
		wanted, err := x.ask(wire.PublishFrame, &wire.PublishRequest{Lease: lease, Manifest: p.manifest})
		for wanted != nil {
			if len(wanted.Segments) == 0 {
				lease, expires = p.lease()
				wanted, err = x.ask(wire.CommitFrame, lease)
				continue
			}
			x.patience = limits.PublishWait
			for _, segment := range wanted.Segments {
				if int(segment) >= len(p.segments) {
					return errors.New("the proxy asked for a segment that is not in the manifest")
				}
				x.write(wire.SegmentFrame, p.segments[segment])
				receipt.BytesSent += int64(len(p.segments[segment]))
			}
			wanted, err = x.reply()
		}
		receipt.Expires = expires
		return err
	})
	if err != nil {
		return Receipt{}, fmt.Errorf("publishing table %q: %w", p.Table, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = receipt
	return receipt, nil
}

func (p *Publication) lease() (*wire.SignedLease, time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.issued = max(p.issued+1, now.UnixNano())
	digest, expires := sha256.Sum256(p.manifest), now.Add(p.lifetime)
	return p.client.signLease(&wire.Lease{Table: p.Table, Manifest: digest[:], Issued: p.issued, Expires: expires.UnixNano()}), expires
}

// exchange is one publication's, renewal's or withdrawal's use of a connection.
type exchange struct {
	conn *conn
	out  *bufio.Writer
	buf  []byte
	// patience is how long the proxy may be silent.
	patience time.Duration
}

// converse lends talk a connection, which is used again only if talk succeeds.
func (c *Client) converse(ctx context.Context, patience time.Duration, talk func(*exchange) error) error {
	conn, err := c.acquire(ctx)
	if err != nil {
		return err
	}
	unwatch := context.AfterFunc(ctx, conn.close)
	err = talk(&exchange{conn: conn, out: bufio.NewWriterSize(conn, 64<<10), patience: patience})
	if unwatch() && err == nil && conn.SetDeadline(time.Time{}) == nil {
		c.release(conn)
		return nil
	}
	conn.close()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// write queues a frame. The writer keeps its first error for reply.
func (x *exchange) write(kind wire.FrameKind, payload []byte) {
	_ = x.conn.SetWriteDeadline(time.Now().Add(x.patience))
	x.buf = append(wire.NewFrame(x.buf, kind), payload...)
	_ = wire.WriteFrame(x.out, x.buf)
}

func (x *exchange) ask(kind wire.FrameKind, m proto.Message) (*wire.PublishWanted, error) {
	x.write(kind, wire.Marshal(m))
	return x.reply()
}

// reply returns what the proxy wants next, or nil once it has finished or failed.
func (x *exchange) reply() (*wire.PublishWanted, error) {
	var kind wire.FrameKind
	var payload []byte
	err := x.out.Flush()
	if err == nil {
		_ = x.conn.SetReadDeadline(time.Now().Add(x.patience))
		kind, payload, err = x.conn.read()
	}
	if err != nil {
		return nil, fmt.Errorf("lost the connection to the proxy %s: %w", x.conn.RemoteAddr(), err)
	}
	wanted, end := &wire.PublishWanted{}, &wire.End{}
	switch {
	case kind == wire.WantedFrame && proto.Unmarshal(payload, wanted) == nil:
		return wanted, nil
	case kind != wire.EndFrame || proto.Unmarshal(payload, end) != nil:
		return nil, fmt.Errorf("the proxy sent an unexpected frame of kind %q", kind)
	case end.Status == wire.End_FINISHED:
		return nil, nil
	case end.Status == wire.End_BAD_QUERY:
		return nil, &BadQueryError{Message: end.Reason}
	default:
		return nil, &FailedError{Reason: end.Reason}
	}
}
