// Package dhttest makes fleets of simulated peers for tests.
package dhttest

import (
	"bytes"
	"fmt"
	"slices"
	"sort"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/simulated"
)

// Fleet is a simulated world with an overlay on each host.
type Fleet struct {
	*simulated.World
	Peers []*Peer

	byKey []contact // the first peers, from which tables are filled
}

// Peer is a host, and what its current process runs.
type Peer struct {
	*simulated.Host
	Runtime *simulated.Process
	DHT     *dht.DHT
	Table   *Table

	fleet *Fleet
}

// New starts n peers whose tables are as full as joining would leave them.
func New(seed uint64, n int) *Fleet {
	f := &Fleet{World: simulated.New(seed)}
	for range n {
		id := f.addHost().ID
		f.byKey = append(f.byKey, contact{id, dht.KeyOf(id)})
	}
	slices.SortFunc(f.byKey, func(a, b contact) int { return bytes.Compare(a.key[:], b.key[:]) })
	for _, p := range f.Peers {
		p.Restart()
	}
	return f
}

func (f *Fleet) addHost() *Peer {
	id := vri.PeerID(fmt.Sprintf("peer%d-%08x", len(f.Peers), f.Rand().Uint32()))
	p := &Peer{Host: f.Add(id), fleet: f}
	f.Peers = append(f.Peers, p)
	return p
}

// Grow starts one more peer. Its table holds only peers that New made, and it is
// in nobody's until it is heard from.
func (f *Fleet) Grow() *Peer {
	p := f.addHost()
	p.Restart()
	return p
}

// Live returns the peers that are up.
func (f *Fleet) Live() []*Peer {
	return slices.DeleteFunc(slices.Clone(f.Peers), func(p *Peer) bool { return !p.Up() })
}

// Restart gives the peer a new process, table and DHT, with no services.
func (p *Peer) Restart() {
	p.Runtime = p.Start()
	p.Table = p.fleet.fill(p.ID)
	p.DHT = dht.New(p.Runtime, p.Runtime, p.Table)
}

// fill makes a table with a random choice of peers in each bucket.
func (f *Fleet) fill(id vri.PeerID) *Table {
	t := NewTable(id)
	near := f.byKey // those that share the first bit bits with id
	for bit := 0; len(near) > 0 && bit < dht.KeyBits; bit++ {
		set := func(k dht.Key) bool { return k[bit/8]&(0x80>>(bit%8)) != 0 }
		ones := sort.Search(len(near), func(i int) bool { return set(near[i].key) })
		far := near[ones:]
		if set(t.key) {
			near, far = far, near[:ones]
		} else {
			near = near[:ones]
		}
		// One from each of equal slices, so that none is drawn twice.
		n := min(len(far), BucketSize)
		for i := range n {
			from, to := i*len(far)/n, (i+1)*len(far)/n
			t.contacts = append(t.contacts, &far[from+f.Rand().IntN(to-from)])
		}
	}
	return t
}
