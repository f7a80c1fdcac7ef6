package published

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// spread takes a committed, replicated publication to every peer through a tree.
// Each fetches the segments from its parent. One that fails mends that by repair.
func (s *Store) spread(l *lease, done func()) {
	s.dht.Gather(spreadService, wire.Marshal(&wire.Holding{Leases: l.held(true)}), func([]byte) {}, done)
}

type spreader struct{ s *Store }

func (spreader) Combine(_ []byte, _ [][]byte, done func([]byte)) { done(nil) }

func (sp spreader) Answer(r *dht.Request) {
	s, in := sp.s, new(wire.Holding)
	if proto.Unmarshal(r.Body, in) != nil || len(in.Leases) != 1 {
		r.Fail(errMalformed)
		return
	}
	// The tree branches out first. Children that ask for segments wait in this queue.
	s.spreads.add(func(next func()) {
		s.verifyAll(in.Leases, func(leases []*lease) {
			defer next()
			if len(leases) == 0 || leases[0].version == nil || !leases[0].version.manifest.Replicated || s.accept(leases[0]) != nil {
				r.Fail(errMalformed)
				return
			}
			s.catalog.resolve(leases[0])
			s.receive(leases[0].version, r.From, func() { s.journal.save(func(error) { r.Reply(nil) }) })
		})
	})
}

// receive fetches a replicated version. A peer follows one parent at a time, which
// began before it did, so no peers wait for one another in a ring.
func (s *Store) receive(v *version, parent vri.PeerID, done func()) {
	if v.arriving != nil {
		v.arriving = append(v.arriving, done)
		return
	}
	needed := s.lacking(v, v.positions())
	if len(needed) == 0 || !s.wants(v) {
		done()
		return
	}
	v.arriving = []func(){done}
	q := s.shelving(v, needed, map[vri.PeerID]bool{}, func(error) {
		waiting := v.arriving
		v.arriving = nil
		for _, f := range waiting {
			f()
		}
	})
	if parent == s.self {
		q.start()
	} else {
		q.follow(parent, true)
	}
}

// afterArrival calls f once the listed version is not on its way to this peer.
func (s *Store) afterArrival(list *wire.SegmentList, f func()) {
	s.spreads.add(func(next func()) {
		defer next()
		if v := s.listed(list); v != nil && v.arriving != nil {
			v.arriving = append(v.arriving, f)
		} else {
			f()
		}
	})
}

// anyMember picks a live member at random, or this peer if it finds none.
func (s *Store) anyMember() vri.PeerID {
	const tries = 8
	members := s.cfg.Members()
	for range tries {
		if id := members[s.rt.Rand().IntN(len(members))].Peer.ID; id != s.self && !s.dht.Suspected(id) {
			return id
		}
	}
	return s.self
}

// seekReplicas asks one member after another about replicated tables, soon after
// the start and then rarely. It is how a peer that is no keeper hears of what was
// spread, or withdrawn, without it.
func (s *Store) seekReplicas(wait time.Duration) {
	s.rt.After(s.dht.Jitter(wait), func() {
		peer := s.anyMember()
		if peer == s.self {
			s.seekReplicas(min(wait+time.Second/4, limits.ReplicaGossip))
			return
		}
		out := new(wire.Holding)
		for _, l := range s.catalog.current(s.rt.Now()) {
			if l.version.manifest.Replicated {
				out.Known = append(out.Known, l.sum)
				out.Replicas = append(out.Replicas, &wire.PublisherOfTable{Table: l.table, Publisher: l.publisher})
			}
		}
		s.takeLeases(peer, replicasService, out, func(error) { s.seekReplicas(min(2*wait, limits.ReplicaGossip)) })
	})
}

// serveReplicas gives the current replicated leases, and what has become of the caller's.
func (s *Store) serveReplicas(r request) {
	theirs := map[*tenancy]bool{}
	for _, named := range r.Replicas {
		theirs[s.catalog.publishers[named.Publisher][named.Table]] = true
	}
	var leases []*lease
	now := s.rt.Now()
	for t := range s.catalog.tenancies() {
		if l := t.live(now); theirs[t] || l != nil && l.version.manifest.Replicated {
			leases = append(leases, t.newest())
		}
	}
	r.answerLeases(leases)
}
