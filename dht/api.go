// Package dht is the overlay: keys, calls between peers, failure detection,
// routing and broadcast, over a Kademlia table. Everything here runs on the
// node's loop.
package dht

import "github.com/pierql/pier/vri"

// Key is a point in the key space. Distance is XOR.
type Key [32]byte

// Table is a Kademlia routing table. Its methods are called on the loop and do
// not block.
type Table interface {
	// Nearest returns up to n peers, nearest to key first, without this one.
	Nearest(key Key, n int) []vri.PeerID
	// Peers returns every peer in the table.
	Peers() []vri.PeerID
	// Add offers a peer that has just been heard from.
	Add(id vri.PeerID)
	// Remove takes out a peer that is believed dead.
	Remove(id vri.PeerID)
}

// Service names a protocol that runs over the overlay.
type Service string
