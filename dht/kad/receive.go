package kad

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/vri"
)

// receiveLane serves a stream that a peer has opened.
func (n *Network) receiveLane(lane vri.Lane, s network.Stream) {
	defer func() { _ = s.Reset() }()
	select {
	case <-n.listening:
	case <-n.ctx.Done():
		return
	}
	if l := n.adopt(lane, s.Conn()); l != nil {
		l.fail(l.deliver(s))
	}
}

// adopt returns the link that an incoming lane belongs to, or nil if its
// connection is closing.
func (n *Network) adopt(lane vri.Lane, c network.Conn) *link {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.usable(c) {
		return nil
	}
	l := n.linkTo(c.RemotePeer())
	if l.inbound[lane] {
		// Stragglers on the old stream must not be delivered among newer messages.
		l.end(errors.New("the peer has given up its earlier connection"))
		if !n.usable(c) {
			return nil
		}
		l = n.linkTo(c.RemotePeer())
	}
	l.inbound[lane] = true
	l.use(c)
	return l
}

// deliver passes messages to the loop until the link ends or should. It stops
// reading while the loop is behind, so QUIC's flow control slows the sender. The
// caller does not hold the lock.
func (l *link) deliver(stream io.Reader) error {
	var undelivered atomic.Int64
	delivered := newSignal()
	r := bufio.NewReader(stream)
	for {
		msg, err := readMessage(r)
		if err != nil {
			return fmt.Errorf("%w: %w", errDisconnected, err)
		}
		undelivered.Add(int64(cost(msg)))
		l.net.rt.Post(func() {
			undelivered.Add(-int64(cost(msg)))
			delivered.raise()
			if !l.silenced {
				l.net.receiver.Receive(vri.PeerID(l.peer), msg)
			}
		})
		for undelivered.Load() > limits.UndeliveredBytes {
			select {
			case <-delivered:
			case <-l.ctx.Done():
				return nil
			}
		}
	}
}
