package vri

// PeerID is a peer's identity on the network: the bytes of its libp2p id.
type PeerID string

// Peer is an identity and the addresses where it listens.
type Peer struct {
	ID    PeerID
	Addrs []string
}

// Lane is one of the two ordered channels between a pair of peers.
type Lane uint8

const (
	// Control carries small messages that must not wait behind data.
	Control Lane = iota
	// Data carries batches.
	Data
)

// Network carries messages between admitted peers. Call it on the loop.
//
// Messages to one peer on one lane arrive in order and at most once. Any may be
// lost; where the network knows of a loss, it tells the sender with Broken.
type Network interface {
	// Self is this peer.
	Self() Peer
	// Send queues msg, dialling if need be. The network keeps msg.
	Send(to PeerID, lane Lane, msg []byte)
	// Learn records where a peer listens.
	Learn(p Peer)
	// Lookup returns what is known of where a peer listens.
	Lookup(id PeerID) Peer
	// Drop closes the connections to a peer that is believed dead and discards
	// what is queued for it, so that the next Send dials afresh.
	Drop(id PeerID)
	// Listen sets the receiver. Call it once, before the first Send.
	Listen(r Receiver)
}

// Receiver takes a Network's events, on the loop.
type Receiver interface {
	// Receive delivers a message, which the receiver may keep. The sender's
	// identity is authenticated.
	Receive(from PeerID, msg []byte)
	// Broken says that messages to or from the peer may have been lost: a dial
	// failed or a connection ended.
	Broken(peer PeerID, err error)
}
