package roster

import (
	"slices"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/vri"
)

// join is a peer's progress into the fleet.
type join struct {
	onReady    func()
	seeds      []vri.PeerID // met, and not yet greeted
	greeting   bool
	reconciled bool // it has founded the fleet, or compared lists with another peer
	ready      bool
	catchingUp map[vri.PeerID]bool
}

// Join is called after each round of dialling the seeds, and whenever one is met
// again: met are those reached, and others is how many seeds are not this peer.
//
// The first ready that is given is called once, when this peer is on the roster
// and has the list on disk. By then it is on the disks of the live members that
// it knows of, or of the nearest limits.RosterGreetings of them. A peer with no
// seeds founds a fleet. One that has never joined waits for a seed. One that has
// joined before is ready within limits.RosterRejoinWait, whoever answers.
func (r *Roster) Join(met []vri.Peer, others int, ready func()) {
	if r.dht == nil {
		ready()
		return
	}
	j := &r.join
	first := j.onReady == nil
	if first {
		j.onReady = ready
		if r.disk.joined {
			r.rt.After(limits.RosterRejoinWait, r.becomeReady)
		}
	}
	for _, seed := range met {
		r.dht.Learn(seed)
		if seed.ID != r.self.Peer.ID && !slices.Contains(j.seeds, seed.ID) {
			j.seeds = append(j.seeds, seed.ID)
		}
	}
	if others == 0 && !r.disk.joined {
		r.disk.joined, j.reconciled = true, true
		first = true
	}
	switch {
	case j.ready:
		for _, seed := range j.seeds {
			r.catchUp(seed)
		}
		j.seeds = nil
	case len(j.seeds) > 0 || first && r.disk.joined:
		r.greet()
	}
}

// catchUp reconciles with a peer that has been out of reach. If it knows hosts
// that this peer did not, two groups have met, and everyone is greeted again.
func (r *Roster) catchUp(peer vri.PeerID) {
	j := &r.join
	if j.catchingUp[peer] {
		return
	}
	j.catchingUp[peer] = true
	known := len(r.Members())
	r.sync(peer, func(same bool, _ error) {
		// Seeds are reported together, each time that one more is met.
		r.rt.After(time.Second, func() { delete(j.catchingUp, peer) })
		if !same && len(r.Members()) > known {
			r.greet()
		}
	})
}

// noticed catches up with a suspect that is back, and with a stranger: a peer
// that has lost its disk, and has no seeds, finds the fleet that way.
func (r *Roster) noticed(peer vri.PeerID, change dht.Change) {
	isPeer := func(m Member) bool { return m.Peer.ID == peer }
	if r.join.ready && (change == dht.Regained || change == dht.Met && !slices.ContainsFunc(r.Members(), isPeer)) {
		r.catchUp(peer)
	}
}

// greet reconciles with the seeds and the members, round after round, until each
// has been seen to hold the same list as this peer. Of two peers that join at once
// through a third, the later learns of the earlier and so tells it directly.
func (r *Roster) greet() {
	j := &r.join
	if j.greeting {
		return
	}
	j.greeting = true
	g := &greeting{Roster: r, agreed: map[vri.PeerID][shards]uint64{}, asked: map[vri.PeerID]int{}, busy: map[vri.PeerID]bool{}}
	g.advance()
}

type greeting struct {
	*Roster
	seeds  []vri.PeerID
	agreed map[vri.PeerID][shards]uint64 // the digests that a peer was seen to have
	asked  map[vri.PeerID]int            // how often; the limit once it has failed
	busy   map[vri.PeerID]bool
	// nearest is the members to greet, as of the list that had the digests listed.
	nearest []vri.PeerID
	listed  [shards]uint64
}

// advance starts what is due. A peer is greeted as soon as it is known, so that
// dead ones are waited for side by side. Second greetings wait for a lull, when
// the list is likely to be whole.
func (g *greeting) advance() {
	j := &g.join
	for _, seed := range j.seeds {
		g.seeds = append(g.seeds, seed)
		delete(g.asked, seed)
	}
	j.seeds = nil
	lull := len(g.busy) == 0
	if lull || g.listed != g.digests {
		g.nearest, g.listed = g.nearestMembers(), g.digests
	}
	for _, peer := range slices.Concat(g.nearest, g.seeds) {
		if n := g.asked[peer]; !g.busy[peer] && (n == 0 || lull && n < limits.RosterJoinRounds && g.agreed[peer] != g.digests) {
			g.ask(peer)
		}
	}
	if len(g.busy) > 0 {
		return
	}
	j.greeting = false
	switch {
	case j.reconciled || g.disk.joined:
		g.becomeReady()
	case len(g.seeds) > 0:
		// The seeds were met, so they may not be reported again.
		g.rt.After(time.Second, func() {
			j.seeds = append(j.seeds, slices.Compact(slices.Sorted(slices.Values(g.seeds)))...)
			g.greet()
		})
	}
}

func (g *greeting) ask(peer vri.PeerID) {
	g.asked[peer]++
	g.busy[peer] = true
	digests := g.digests
	g.sync(peer, func(same bool, err error) {
		delete(g.busy, peer)
		if err != nil {
			g.asked[peer] = limits.RosterJoinRounds
		} else if same {
			g.agreed[peer] = digests
		}
		g.advance()
	})
}

// nearestMembers returns those that this peer greets itself. They are the ones
// whose tables need it most.
func (r *Roster) nearestMembers() []vri.PeerID {
	ids := r.others()
	if len(ids) <= limits.RosterGreetings {
		return ids
	}
	self := r.self.Peer.ID
	return slices.DeleteFunc(r.dht.Nearest(dht.KeyOf(self), limits.RosterGreetings+1), func(id vri.PeerID) bool { return id == self })
}

// becomeReady puts the list on disk, and starts the peer's life as a member.
func (r *Roster) becomeReady() {
	j := &r.join
	if j.ready {
		return
	}
	r.disk.joined = true
	r.set(r.find(r.self.Name)) // so that there is a write to carry the mark
	r.save(func(err error) {
		switch {
		case j.ready:
		case err != nil:
			r.rt.After(time.Second, r.becomeReady)
		default:
			j.ready = true
			if len(r.others()) > limits.RosterGreetings {
				r.announce(r.self)
			}
			r.gossip(time.Second)
			r.holdLease()
			j.onReady()
		}
	})
}
