// Package client runs queries on a Pier fleet. It compiles SQL to UFL, signs it,
// sends it to a peer, and reads the rows and the coverage report.
//
//	c, err := client.Dial(ctx, []string{"web-1:7470"}, "operator.pem")
//	…
//	rows, err := c.Query(ctx, "SELECT status, count(*) FROM access_log GROUP BY 1", client.Options{})
//	…
//	defer rows.Close()
//	for {
//		b, err := rows.Next()
//		if b == nil { … break }
//	}
//	if !rows.Report().Complete { … }
//
// Package embedded gives a Client over this machine's own files.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/trust"
	"github.com/pierql/pier/internal/wire"
)

// Signer signs queries and publications as an operator.
type Signer interface {
	Certificate() []byte
	Sign(query []byte) []byte
	SignLease(lease []byte) []byte
}

// Transport opens connections to proxies.
type Transport interface {
	Connect(ctx context.Context) (net.Conn, error)
	// Close is called when the Client is closed.
	Close() error
}

// Client runs queries. It is safe for concurrent use: each query that is running
// has a connection of its own.
type Client struct {
	transport Transport
	signer    Signer

	mu     sync.Mutex
	idle   []*conn
	closed bool
}

// New makes a client over any transport. signer may be nil if the proxy wants no
// signature.
func New(transport Transport, signer Signer) *Client {
	return &Client{transport: transport, signer: signer}
}

// Dial connects to the first of the peers (HOST:PORT) that answers, with the
// operator credential in identityFile.
func Dial(ctx context.Context, peers []string, identityFile string) (*Client, error) {
	if len(peers) == 0 {
		return nil, errors.New("no peer was given")
	}
	id, err := trust.Load(identityFile)
	if err != nil {
		return nil, err
	}
	c := New(tcpTransport{peers, id.ClientTLS()}, id)
	first, err := c.acquire(ctx)
	if err != nil {
		return nil, err
	}
	c.release(first)
	return c, nil
}

// Close closes the idle connections. Close any Rows first.
func (c *Client) Close() error {
	c.mu.Lock()
	idle, closed := c.idle, c.closed
	c.idle, c.closed = nil, true
	c.mu.Unlock()
	if closed {
		return nil
	}
	for _, conn := range idle {
		conn.close()
	}
	return c.transport.Close()
}

func (c *Client) acquire(ctx context.Context) (*conn, error) {
	for {
		c.mu.Lock()
		closed := c.closed
		var found *conn
		if n := len(c.idle); n > 0 {
			found, c.idle = c.idle[n-1], c.idle[:n-1]
		}
		c.mu.Unlock()
		switch {
		case closed:
			return nil, errors.New("the client is closed")
		case found == nil:
			return connect(ctx, c.transport)
		case found.wake():
			return found, nil
		}
		found.close()
	}
}

func (c *Client) release(conn *conn) {
	const maxIdle = 16
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, simulated := c.transport.(Simulation); simulated || c.closed || len(c.idle) >= maxIdle {
		conn.close()
		return
	}
	conn.rest()
	c.idle = append(c.idle, conn)
}

type tcpTransport struct {
	peers  []string
	config *tls.Config
}

// Connect tries the peers in order, without waiting long on a silent one.
func (t tcpTransport) Connect(ctx context.Context) (net.Conn, error) {
	const headStart = 300 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, limits.Handshake)
	defer cancel()
	dialed, failed, settled := make(chan net.Conn), make(chan error, len(t.peers)), make(chan struct{})
	defer close(settled)
	try := func(peer string) {
		conn, err := (&tls.Dialer{Config: t.config}).DialContext(ctx, "tcp", wire.WithPort(peer))
		if err != nil {
			failed <- fmt.Errorf("connecting to %s: %w", peer, err)
			return
		}
		select {
		case dialed <- conn:
		case <-settled:
			conn.Close()
		}
	}
	var errs []error
	for started := 0; len(errs) < len(t.peers); {
		var impatient <-chan time.Time
		if started < len(t.peers) {
			go try(t.peers[started])
			started++
			impatient = time.After(headStart)
		}
		select {
		case conn := <-dialed:
			return conn, nil
		case err := <-failed:
			errs = append(errs, err)
		case <-impatient:
		}
	}
	return nil, errors.Join(errs...)
}

func (tcpTransport) Close() error { return nil }
