package daemon

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/session"
	"github.com/pierql/pier/internal/trust"
)

// accept serves clients until the listener is closed. Past the limit, they wait
// in the kernel's queue.
func (d *daemon) accept(listener net.Listener) {
	config := d.id.ServerTLS()
	slots := make(chan struct{}, limits.Clients)
	for {
		slots <- struct{}{}
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			<-slots
			slog.Warn("cannot accept a client", "cause", err)
			time.Sleep(time.Second)
			continue
		}
		go func() {
			defer func() { <-slots }()
			d.serveClient(tls.Server(conn, config))
		}()
	}
}

func (d *daemon) serveClient(conn *tls.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(limits.Handshake))
	if conn.Handshake() != nil {
		return
	}
	who, err := trust.Remote(conn.ConnectionState())
	if err == nil {
		err = who.Require(trust.Operator)
	}
	if err != nil {
		session.Refuse(conn, err)
		return
	}
	session.Serve(d.rt, d.node, conn)
}
