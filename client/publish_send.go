package client

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
)

// send makes the publication current. A lease is signed before the rows go, so if
// they took long to send, or outlasted it, a fresh one follows them.
func (p *Publication) send(ctx context.Context, patience time.Duration) (Receipt, error) {
	p.sending.Lock()
	defer p.sending.Unlock()
	// Holders keep what they were sent, so only a fleet that loses it asks for this much.
	const mostCopies = 4
	var receipt Receipt
	for {
		began := p.client.now()
		receipt.Expires = began.Add(p.lifetime)
		sent, err := p.offer(ctx, p.lease(began), patience)
		receipt.BytesSent += sent
		took := p.client.now().Sub(began)
		_, refused := errors.AsType[*FailedError](err)
		stale := err == nil && took > min(p.lifetime/100, time.Second) || refused && took > p.lifetime
		switch {
		case errors.Is(err, ErrSuperseded) && p.last.Load() == nil:
			return Receipt{}, fmt.Errorf("publishing table %q: this credential has published or withdrawn it at a later time; check the clocks", p.Table)
		case stale && sent > 0 && receipt.BytesSent <= mostCopies*p.Bytes:
			continue
		case err != nil:
			return Receipt{}, fmt.Errorf("publishing table %q: %w", p.Table, err)
		}
		p.last.Store(&receipt)
		return receipt, nil
	}
}

// lease signs for one lifetime from now. Of a publisher's leases the last issued
// holds, so each renewal is dated as little after the first as holders allow. It
// then cannot undo a replacement or a withdrawal that came in between.
func (p *Publication) lease(now time.Time) *wire.SignedLease {
	expires := now.Add(p.lifetime)
	p.issued = max(cmp.Or(p.issued, now.UnixNano())+1, expires.Add(-limits.LongestPublication).UnixNano())
	digest := sha256.Sum256(p.manifest)
	return p.client.signLease(&wire.Lease{Table: p.Table, Manifest: digest[:], Issued: p.issued, Expires: expires.UnixNano()})
}

// offer sends a lease and then the segments that are wanted, whose bytes it counts.
func (p *Publication) offer(ctx context.Context, lease *wire.SignedLease, patience time.Duration) (sent int64, err error) {
	err = p.client.converse(ctx, patience, func(x *exchange) error {
		wanted, err := x.ask(&wire.PublishRequest{Lease: lease, Manifest: p.manifest})
		for ; wanted != nil; wanted, err = x.reply() {
			x.patience = limits.PublishWait
			for _, segment := range wanted.Segments {
				if int(segment) >= len(p.segments) {
					return errors.New("the proxy asked for a segment that is not in the manifest")
				}
				x.write(wire.SegmentFrame, p.segments[segment])
				sent += int64(len(p.segments[segment]))
			}
		}
		return err
	})
	return sent, err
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

func (x *exchange) ask(request *wire.PublishRequest) (*wire.PublishWanted, error) {
	x.write(wire.PublishFrame, wire.Marshal(request))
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
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fmt.Errorf("no answer in %s from the proxy %s, which may be waiting for a peer that has died", x.patience, x.conn.RemoteAddr())
	} else if err != nil {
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
		return nil, ErrSuperseded
	default:
		return nil, &FailedError{Reason: end.Reason}
	}
}
