package kad

import (
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peerstore"
)

var (
	errRestarted    = errors.New("the peer has restarted")
	errMoved        = errors.New("the peer has moved to another address")
	errDisconnected = errors.New("the connection ended")
)

// connState is what is known of an open connection.
type connState struct {
	incarnation string
	expiry      *time.Timer
	// retired is set as soon as the connection is to close, which takes a moment.
	retired bool
}

// connected runs before any stream of the connection is accepted. So the Broken
// for a peer's old incarnation comes before any message from its new one.
func (n *Network) connected(_ network.Network, c network.Conn) {
	id := c.RemotePeer()
	m, admitted := n.host.admission.admit(id, c)
	// Peers dial from where they listen, so this serves until the peer says more.
	n.host.Peerstore().AddAddr(id, c.RemoteMultiaddr(), peerstore.RecentlyConnectedAddrTTL)

	n.mu.Lock()
	defer n.mu.Unlock()
	// The gater sees only handshakes, and a connection can outlive a credential.
	n.conns[c] = &connState{
		incarnation: m.incarnation,
		expiry:      time.AfterFunc(time.Until(m.expires), func() { _ = c.CloseWithError(network.ConnGated) }),
		retired:     !admitted,
	}
	for _, other := range n.host.Network().ConnsToPeer(id) {
		if state := n.conns[other]; state != nil && state.incarnation != m.incarnation {
			n.retire(other)
			n.links[id].lost(other, errRestarted)
		}
	}
	n.links[id].redial()
}

func (n *Network) disconnected(_ network.Network, c network.Conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if state := n.conns[c]; state != nil {
		state.expiry.Stop()
		delete(n.conns, c)
	}
	n.links[c.RemotePeer()].lost(c, errDisconnected)
}

// retire closes a connection without waiting. The caller holds mu.
func (n *Network) retire(c network.Conn) {
	if state := n.conns[c]; state != nil {
		state.retired = true
	}
	go c.Close()
}

// usable reports whether a connection may carry messages. The caller holds mu.
func (n *Network) usable(c network.Conn) bool {
	state := n.conns[c]
	return !c.IsClosed() && (state == nil || !state.retired)
}
