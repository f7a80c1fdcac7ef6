package client

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
)

// conn is a connection to a proxy, and what the proxy said of itself.
type conn struct {
	net.Conn
	in  *bufio.Reader
	buf []byte

	proxy  []byte
	hosts  int
	tables []opgraph.Table
	// published remembers tables between queries. The proxy says when one has changed.
	published map[string]*wire.PublishedTable

	// watch carries the outcome of the read that watches an idle connection.
	watch chan error
}

func connect(ctx context.Context, transport Transport) (*conn, error) {
	raw, err := transport.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: raw, in: bufio.NewReader(raw)}
	defer context.AfterFunc(ctx, c.close)()
	_ = c.SetDeadline(time.Now().Add(limits.Handshake))
	if err := c.readHello(); err != nil {
		c.close()
		return nil, fmt.Errorf("connecting to %s: %w", raw.RemoteAddr(), err)
	}
	_ = c.SetDeadline(time.Time{})
	return c, nil
}

func (c *conn) readHello() error {
	kind, payload, err := c.read()
	if err != nil {
		return err
	}
	if end := (&wire.End{}); kind == wire.EndFrame && proto.Unmarshal(payload, end) == nil {
		return errors.New(end.Reason)
	}
	hello := &wire.Hello{}
	if kind != wire.HelloFrame || proto.Unmarshal(payload, hello) != nil {
		return errors.New("it does not speak Pier's client protocol")
	}
	if hello.Version != wire.Version {
		return fmt.Errorf("it speaks protocol version %d and this client speaks %d", hello.Version, wire.Version)
	}
	c.proxy, c.hosts = hello.Peer, int(hello.Hosts)
	for _, t := range hello.Tables {
		columns, err := wire.ToSchema(t.Columns)
		if err != nil {
			return err
		}
		c.tables = append(c.tables, opgraph.Table{Name: t.Name, Columns: columns, Options: t.Options, ProxyOnly: t.ProxyOnly})
	}
	return nil
}

// read returns the next frame, which lasts until the one after.
func (c *conn) read() (kind wire.FrameKind, payload []byte, err error) {
	kind, c.buf, err = wire.ReadFrame(c.in, c.buf, limits.FrameBytes)
	return kind, c.buf, err
}

// readWithin is read, but gives up on a proxy that sends no byte for that long.
func (c *conn) readWithin(silence time.Duration) (kind wire.FrameKind, payload []byte, err error) {
	kind, c.buf, err = wire.ReadFrame(patientReader{c, silence}, c.buf, limits.FrameBytes)
	return kind, c.buf, err
}

type patientReader struct {
	c       *conn
	silence time.Duration
}

// Read waits in parts, since one may pass while this process is suspended.
func (r patientReader) Read(p []byte) (int, error) {
	const parts = 3
	for range parts {
		_ = r.c.SetReadDeadline(time.Now().Add(r.silence / parts))
		if n, err := r.c.in.Read(p); n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	return 0, fmt.Errorf("it has been silent for %s", r.silence.Round(time.Second))
}

// close does not wait to say goodbye to a proxy that may not be reading.
func (c *conn) close() {
	if secure, ok := c.Conn.(*tls.Conn); ok {
		secure.NetConn().Close()
		return
	}
	c.Close()
}

// rest watches the connection while it is idle, to notice the proxy close it.
func (c *conn) rest() {
	c.watch = make(chan error, 1)
	go func() {
		_, err := c.in.Peek(1)
		c.watch <- err
	}()
}

// wake ends a rest, and reports whether the connection is still good.
func (c *conn) wake() bool {
	_ = c.SetReadDeadline(time.Unix(1, 0))
	err := <-c.watch
	return errors.Is(err, os.ErrDeadlineExceeded) && c.SetReadDeadline(time.Time{}) == nil
}
