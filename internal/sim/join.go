package sim

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/vri"
)

// kad-dht runs goroutines on the wall clock, so it cannot run here. This file
// makes the lookups that dht/kad has it make, as calls of the overlay.

const (
	findService dht.Service = "sim/find"
	// Seeds is how many of the first peers are everyone's seeds.
	Seeds = 3
	// alpha is how many peers a lookup asks at once.
	alpha = 10
	// settleTime outlasts the lookups that follow a join.
	settleTime = 10 * time.Second
)

// join dials the seeds until one answers. In a new fleet they are only those that
// started earlier, so the first peer founds it.
func (p *Peer) join(newFleet bool) {
	p.DHT.Serve(findService, p.serveFind)
	seeds := p.fleet.Peers
	if newFleet {
		seeds = seeds[:p.Index]
	}
	seeds = slices.DeleteFunc(slices.Clone(seeds[:min(len(seeds), Seeds)]), func(seed *Peer) bool { return seed == p })
	var met []vri.Peer
	report := func() {
		if p.Roster != nil {
			p.Roster.Join(met, len(seeds), func() { p.joined = true })
		}
	}
	explored := func() { p.joined = p.joined || p.Roster == nil }
	if len(seeds) == 0 {
		report()
		explored()
	}
	for _, seed := range seeds {
		var dial func()
		dial = func() {
			p.DHT.Ping(seed.ID, func(err error) {
				if err != nil {
					p.Runtime.After(limits.SeedRedial, dial)
				} else if met = append(met, seed.member().Peer); len(met) == 1 {
					p.keepTableFull(explored)
				}
				report()
			})
		}
		dial()
	}
}

// keepTableFull explores now and twice more, since peers that join at the same
// moment miss each other at first.
func (p *Peer) keepTableFull(explored func()) {
	p.explore(func() {
		explored()
		p.Runtime.After(500*time.Millisecond, func() {
			p.explore(func() { p.Runtime.After(3*time.Second, func() { p.explore(func() {}) }) })
		})
	})
}

// explore looks up this peer, and then a key in each bucket as far as that of its
// farthest neighbour.
func (p *Peer) explore(done func()) {
	self := dht.KeyOf(p.ID)
	p.lookUp(self, func() {
		neighbours := p.Table.Nearest(self, bucketSize)
		if len(neighbours) < bucketSize {
			done()
			return
		}
		farthest := self.SharedBits(dht.KeyOf(neighbours[bucketSize-1]))
		var from func(bucket int)
		from = func(bucket int) {
			if bucket > farthest {
				done()
				return
			}
			key := self
			for bit := bucket; bit < bucket+32; bit++ {
				if bit == bucket || p.Runtime.Rand().IntN(2) == 0 {
					key[bit/8] ^= 0x80 >> (bit % 8)
				}
			}
			p.lookUp(key, func() { from(bucket + 1) })
		}
		from(0)
	})
}

// lookUp asks ever nearer peers until the nearest that it has heard of have all
// answered. The overlay puts whoever answers in the table.
func (p *Peer) lookUp(key dht.Key, done func()) {
	var known []contact // nearest first, without the dead
	heard, asked, waiting := map[vri.PeerID]bool{p.ID: true}, map[vri.PeerID]bool{}, 0
	hear := func(id vri.PeerID) {
		if id == "" || heard[id] {
			return
		}
		heard[id] = true
		c := contact{id, dht.KeyOf(id)}
		at, _ := slices.BinarySearchFunc(known, c, func(a, b contact) int { return key.CompareDistance(a.key, b.key) })
		known = slices.Insert(known, at, c)
	}
	var advance func()
	advance = func() {
		for _, c := range known[:min(len(known), bucketSize)] {
			if asked[c.id] || waiting == alpha {
				continue
			}
			asked[c.id] = true
			waiting++
			p.DHT.Call(c.id, findService, vri.Control, key[:], func(reply []byte, err error) {
				if waiting--; err != nil {
					known = slices.DeleteFunc(known, func(other contact) bool { return other == c })
				}
				for id := range strings.SplitSeq(string(reply), " ") {
					hear(vri.PeerID(id))
				}
				advance()
			})
		}
		if waiting == 0 {
			done()
		}
	}
	for _, id := range p.Table.Nearest(key, bucketSize) {
		hear(id)
	}
	advance()
}

func (p *Peer) serveFind(r *dht.Request) {
	if len(r.Body) != len(dht.Key{}) {
		r.Fail(errors.New("the key has the wrong length"))
		return
	}
	var ids [][]byte
	for _, id := range p.Table.Nearest(dht.Key(r.Body), bucketSize) {
		ids = append(ids, []byte(id))
	}
	r.Reply(bytes.Join(ids, []byte(" ")))
}

// greetNeighbours stands for the calls by which a joining peer gets into the
// tables that need it most.
func (p *Peer) greetNeighbours() {
	for _, id := range p.Table.Nearest(dht.KeyOf(p.ID), limits.RosterGreetings) {
		p.DHT.Ping(id, nil)
	}
}
