// Package kad is the real network: a libp2p host over QUIC, with kad-dht to find
// peers and keep the routing table full.
//
// Only hosts of the same cluster are connected, and only while their credentials
// are valid. A peer's libp2p key is its credential's key, so its id survives a
// restart. Addresses are HOST:PORT, and a peer dials from the port it listens on.
package kad

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	kaddht "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/trust"
	"github.com/pierql/pier/vri"
)

// Network is a vri.Network.
type Network struct {
	rt       vri.Runtime
	host     *quicHost
	kademlia *kaddht.IpfsDHT

	ctx        context.Context // ends at Close
	cancel     context.CancelFunc
	background sync.WaitGroup
	newlyMet   signal // a seed

	receiver  vri.Receiver
	listening chan struct{} // closed once receiver is set

	mu    sync.Mutex
	links map[peer.ID]*link
	conns map[network.Conn]*connState
	// learned outlasts libp2p's address book, which forgets a peer after a
	// quarter of an hour apart.
	learned map[peer.ID][]ma.Multiaddr
}

var _ vri.Network = (*Network)(nil)

// Listen starts a peer on the UDP address addr, which is HOST:PORT. An empty host
// means every interface, and port 0 any free port. The peer contacts nobody until
// it is told to.
func Listen(rt vri.Runtime, id *trust.Identity, addr string) (*Network, error) {
	if err := id.Require(trust.Host); err != nil {
		return nil, fmt.Errorf("cannot run a peer: %w", err)
	}
	n := &Network{
		rt:        rt,
		newlyMet:  newSignal(),
		listening: make(chan struct{}),
		links:     map[peer.ID]*link{},
		conns:     map[network.Conn]*connState{},
		learned:   map[peer.ID][]ma.Multiaddr{},
	}
	var err error
	if n.host, err = newHost(id); err != nil {
		return nil, fmt.Errorf("cannot set up the network: %w", err)
	}
	if n.kademlia, err = newKademlia(n.host); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot set up the routing table: %w", err), n.host.Close())
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.host.Network().Notify(&network.NotifyBundle{ConnectedF: n.connected, DisconnectedF: n.disconnected})
	for lane, protocol := range laneProtocols {
		n.host.SetStreamHandler(protocol, func(s network.Stream) { n.receiveLane(vri.Lane(lane), s) })
	}
	if err := n.host.listen(addr); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot listen for peers on %q: %w", addr, err), n.Close())
	}
	n.background.Go(n.keepTableFull)
	return n, nil
}

// Close ends every connection and frees the port. What is queued is lost. Call it
// off the loop.
func (n *Network) Close() error {
	n.cancel()
	n.background.Wait()
	return errors.Join(n.kademlia.Close(), n.host.Close())
}

// Addr is the HOST:PORT that the peer listens on.
func (n *Network) Addr() string { return n.host.bound.String() }

// Table is the routing table that kad-dht keeps.
func (n *Network) Table() dht.Table { return table{n.host.ID(), n.kademlia.RoutingTable()} }

// Self is this peer, with the address of each interface that it listens on.
func (n *Network) Self() vri.Peer { return describe(n.host.ID(), n.host.Addrs()) }

// Listen sets the receiver. Messages that arrive earlier wait for it.
func (n *Network) Listen(r vri.Receiver) {
	n.receiver = r
	close(n.listening)
}

// Send queues msg. If it is too large, or the queue is full, all that is queued
// for the peer is discarded and the receiver is told Broken.
func (n *Network) Send(to vri.PeerID, lane vri.Lane, msg []byte) {
	if peer.ID(to) == n.host.ID() {
		n.rt.Post(func() { n.receiver.Receive(to, msg) })
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.linkTo(peer.ID(to)).send(lane, msg)
}

// Learn records where a peer listens, in place of what Learn was told before.
func (n *Network) Learn(p vri.Peer) {
	id, addrs := peer.ID(p.ID), multiaddrs(p.Addrs[:min(len(p.Addrs), limits.PeerAddresses)])
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(addrs) == 0 || slices.EqualFunc(addrs, n.learned[id], ma.Multiaddr.Equal) {
		return
	}
	// The earlier addresses may be the truer ones, so they fade rather than vanish.
	n.host.Peerstore().AddAddrs(id, n.learned[id], peerstore.TempAddrTTL)
	for _, c := range n.host.Network().ConnsToPeer(id) {
		// Nothing at an address that the peer has left will say that it is gone.
		if at := c.RemoteMultiaddr(); ma.Contains(n.learned[id], at) && !ma.Contains(addrs, at) {
			n.retire(c)
			n.links[id].lost(c, errMoved)
		}
	}
	n.learned[id] = addrs
	n.links[id].redial()
}

// Lookup returns where a peer listens: what it says itself if it is connected,
// and otherwise all that has been heard.
func (n *Network) Lookup(id vri.PeerID) vri.Peer {
	p := peer.ID(id)
	if p == n.host.ID() {
		return n.Self()
	}
	addrs := n.host.Peerstore().Addrs(p)
	if len(addrs) == 0 || n.host.Network().Connectedness(p) != network.Connected {
		addrs = append(addrs, n.learnedAddrs(p)...)
	}
	return describe(p, addrs)
}

func (n *Network) learnedAddrs(id peer.ID) []ma.Multiaddr {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.learned[id]
}

// Drop closes the connections to a peer, and discards what is queued for it and
// what has been read from it. It causes no Broken here.
func (n *Network) Drop(id vri.PeerID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if l := n.links[peer.ID(id)]; l != nil {
		l.silenced = true
		l.end(nil)
	}
	for _, c := range n.host.Network().ConnsToPeer(peer.ID(id)) {
		n.retire(c)
	}
}
