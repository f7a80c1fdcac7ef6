package dht

import (
	"slices"
	"time"

	"github.com/pierql/pier/vri"
)

// DHT is one peer's part of the overlay. Its methods are called on the loop.
//
// It keeps every body that it is given, and handlers may keep theirs: a body
// must not be changed afterwards.
type DHT struct {
	rt    vri.Runtime
	net   vri.Network // nil in a fleet of one
	table Table
	self  vri.Peer
	key   Key
	born  time.Time

	handlers  map[Service]func(*Request)
	gatherers map[Service]Gatherer
	routers   map[Service]Router
	watchers  []func(vri.PeerID, Change)

	links       map[vri.PeerID]*link
	lastSession uint64
	lastCall    uint64
	watched     []*link // those that the detector's next tick visits
	ticking     bool
	suspects    []*link       // longest unprobed first
	roundTrip   time.Duration // a moving average over all peers
	// backlog is above zero while answers are coming late. The delay may then be on
	// this peer's own line, and the silent ones further back in the same queue.
	backlog time.Duration
}

// New starts the overlay on a network, whose receiver it becomes. Call it on the
// loop and register the services in the same event, so that no request finds
// one missing.
func New(rt vri.Runtime, net vri.Network, table Table) *DHT {
	d := newDHT(rt, net.Self(), table)
	d.net = net
	net.Listen(receiver{d})
	rt.Post(d.startUpkeep)
	return d
}

// Alone returns the overlay of a fleet of one, which needs no network.
func Alone(rt vri.Runtime) *DHT {
	return newDHT(rt, vri.Peer{ID: "alone"}, emptyTable{})
}

func newDHT(rt vri.Runtime, self vri.Peer, table Table) *DHT {
	return &DHT{
		rt: rt, table: table, self: self, key: KeyOf(self.ID), born: rt.Now(),
		handlers:  map[Service]func(*Request){},
		gatherers: map[Service]Gatherer{},
		routers:   map[Service]Router{},
		links:     map[vri.PeerID]*link{},
	}
}

// Self is this peer.
func (d *DHT) Self() vri.Peer { return d.self }

// Learn records where a member of the fleet listens and, unless it is suspected,
// offers it to the table.
func (d *DHT) Learn(p vri.Peer) {
	if d.net == nil || p.ID == d.self.ID {
		return
	}
	d.net.Learn(p)
	if !d.Suspected(p.ID) {
		d.table.Add(p.ID)
	}
}

// Nearest returns up to n known peers, nearest to key first. This peer is among
// them if it is near enough.
func (d *DHT) Nearest(key Key, n int) []vri.PeerID {
	peers := slices.DeleteFunc(d.table.Nearest(key, n+len(d.suspects)), d.Suspected)
	at, _ := slices.BinarySearchFunc(peers, d.key, func(id vri.PeerID, self Key) int {
		return key.CompareDistance(KeyOf(id), self)
	})
	peers = slices.Insert(peers, at, d.self.ID)
	return peers[:min(n, len(peers))]
}

// NextHop returns the known peer that is nearest to key. It returns false if
// that is this peer, which then owns the key.
func (d *DHT) NextHop(key Key) (vri.PeerID, bool) {
	if id := d.Nearest(key, 1)[0]; id != d.self.ID {
		return id, true
	}
	return "", false
}

// Owns returns a test for the keys that have no next hop as the table stands now.
// It is much cheaper than NextHop, for sifting many keys.
func (d *DHT) Owns() func(Key) bool {
	// A peer is nearer to exactly those keys that differ from ours at its bucket's bit.
	var mask Key
	for _, n := range d.neighbours(0, KeyBits) {
		mask[n.bucket/8] |= 0x80 >> (n.bucket % 8)
	}
	return func(key Key) bool {
		for i := range key {
			if (key[i]^d.key[i])&mask[i] != 0 {
				return false
			}
		}
		return true
	}
}

// Suspected reports whether a peer was found dead and has been silent since.
func (d *DHT) Suspected(id vri.PeerID) bool {
	l := d.links[id]
	return l != nil && l.suspected
}

// LastHeard returns when a peer's last message came, or the zero time.
func (d *DHT) LastHeard(id vri.PeerID) time.Time {
	if id == d.self.ID {
		return d.rt.Now()
	}
	if l := d.links[id]; l != nil {
		return l.heard
	}
	return time.Time{}
}

// Change is what the overlay has noticed about a peer.
type Change uint8

const (
	// Met is a peer's first message, or its first since it restarted.
	Met Change = iota
	// Lost is a peer found dead.
	Lost
	// Regained is a message from a suspect.
	Regained
)

// Watch has f called for each change that the overlay notices.
func (d *DHT) Watch(f func(vri.PeerID, Change)) { d.watchers = append(d.watchers, f) }

func (d *DHT) notify(id vri.PeerID, change Change) {
	for _, f := range d.watchers {
		d.rt.Post(func() { f(id, change) })
	}
}

// Jitter returns a time within a quarter of period, to keep peers out of step.
func (d *DHT) Jitter(period time.Duration) time.Duration {
	return period*3/4 + time.Duration(d.rt.Rand().Int64N(int64(period/2)+1))
}

type emptyTable struct{}

func (emptyTable) Nearest(Key, int) []vri.PeerID { return nil }
func (emptyTable) Peers() []vri.PeerID           { return nil }
func (emptyTable) Add(vri.PeerID)                {}
func (emptyTable) Remove(vri.PeerID)             {}
