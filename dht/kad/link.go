package kad

import (
	"context"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/pierql/pier/vri"
)

var laneProtocols = [...]protocol.ID{vri.Control: "/pier/control/1", vri.Data: "/pier/data/1"}

// link is an unbroken spell of contact with one peer: a stream for each lane and
// direction, opened as needed. Whatever fails ends the whole link and closes its
// connections, so both sides hear of it, and the next message starts a new link.
//
// Its methods expect the network's lock to be held, unless they say otherwise.
type link struct {
	net    *Network
	peer   peer.ID
	ctx    context.Context // ends with the link
	cancel context.CancelFunc

	conns    []network.Conn
	outboxes [len(laneProtocols)]*outbox
	inbound  [len(laneProtocols)]bool

	// silenced belongs to the loop. Once it is set, nothing more is delivered.
	silenced bool
}

// linkTo returns the current link with a peer. The caller holds mu.
func (n *Network) linkTo(id peer.ID) *link {
	l := n.links[id]
	if l == nil {
		l = &link{net: n, peer: id}
		l.ctx, l.cancel = context.WithCancel(n.ctx)
		n.links[id] = l
	}
	return l
}

// use ties the link's life to a connection's.
func (l *link) use(c network.Conn) {
	if !slices.Contains(l.conns, c) {
		l.conns = append(l.conns, c)
	}
}

// lost ends the link, if there is one and it uses c.
func (l *link) lost(c network.Conn, cause error) {
	if l != nil && slices.Contains(l.conns, c) {
		l.end(cause)
	}
}

// redial tells the link, if there is one, of a new connection or address, which
// a dial that is under way would not notice.
func (l *link) redial() {
	if l == nil {
		return
	}
	for _, o := range l.outboxes {
		if o != nil {
			o.news.raise()
		}
	}
}

// end discards what is queued and, unless cause is nil, reports Broken.
func (l *link) end(cause error) {
	n := l.net
	if n.links[l.peer] != l {
		return
	}
	delete(n.links, l.peer)
	l.cancel()
	for _, c := range l.conns {
		n.retire(c)
	}
	if cause == nil || n.ctx.Err() != nil {
		return
	}
	n.rt.Post(func() {
		l.silenced = true
		n.receiver.Broken(vri.PeerID(l.peer), cause)
	})
}

// fail is end for a caller that does not hold the lock.
func (l *link) fail(cause error) {
	l.net.mu.Lock()
	defer l.net.mu.Unlock()
	l.end(cause)
}

// signal wakes one goroutine, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
