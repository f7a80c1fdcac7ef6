package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

// round is the proxy's side of one attempt: a stage for each sink, all at once.
type round struct {
	n       *Node
	p       *proxy
	attempt *attempt
	// Partition p belongs to owners[ownerOf[p]]. The proxy is owners[0].
	owners  []roster.Member
	ownerOf []byte
	// barriers holds the owners that have finished a round of a recursion.
	barriers map[inboxName]*barrier
	stages   []*stage
	coverage

	// probed holds the hosts that were checked on, with when each was found dead.
	probed map[vri.PeerID]time.Time
	// silent marks the peers that did not take up an offer of partitions.
	silent  map[vri.PeerID]bool
	closed  bool
	cleanup cleanup
}

func (p *proxy) startRound(number uint32) {
	a, err := p.q.join(number)
	if err != nil {
		p.fail(wire.End_FAILED, err.Error())
		return
	}
	r := &round{n: p.n, p: p, attempt: a, coverage: newCoverage(), probed: map[vri.PeerID]time.Time{}, barriers: map[inboxName]*barrier{}}
	p.round = r
	onOwners := func(g *opgraph.Graph) bool { return g.On == opgraph.OnOwners }
	if slices.ContainsFunc(p.q.plan.Plan.Graphs, onOwners) {
		r.chooseOwners()
	} else {
		r.startStages()
	}
}

func (r *round) close() {
	r.closed = true
	r.cleanup.run()
}

func (r *round) self() roster.Member {
	return roster.Member{Peer: r.n.dht.Self(), Name: r.n.cfg.Host.Name}
}

// ask is the offer of partitions, and the start of a request for a sink.
func (r *round) ask() *wire.Ask {
	return &wire.Ask{Query: r.p.q.signed, Attempt: r.attempt.number, ProxyAddrs: r.n.dht.Self().Addrs}
}

func (r *round) askFor(g *opgraph.Graph, sink *opgraph.Op, remaining time.Duration) []byte {
	ask, plan := r.ask(), r.p.q.plan
	ask.Sink, ask.RemainingNanos = new(uint32(sink.ID)), int64(remaining)
	if plan.needsOwners(g, sink) {
		ask.OwnerOf = r.ownerOf
		for _, m := range r.owners {
			ask.Owners = append(ask.Owners, &wire.Owner{Id: []byte(m.Peer.ID), Addrs: m.Peer.Addrs})
		}
	}
	for _, table := range plan.graphs[g].published {
		ask.Pins = append(ask.Pins, r.p.pinned[table].pin)
	}
	return wire.Marshal(ask)
}

func (r *round) startStages() {
	for _, g := range r.p.q.plan.Plan.Graphs {
		for _, sink := range g.Sinks {
			r.stages = append(r.stages, r.newStage(g, sink))
		}
	}
	for _, s := range r.stages {
		if !r.closed {
			s.start()
		}
	}
	if r.p.spread && !r.closed {
		r.probe(limits.DirectCalls, r.n.dht.Suspected)
		r.cleanup.add(r.n.rt.After(limits.ProbeDelay, func() { r.probe(limits.ProbedHosts, func(vri.PeerID) bool { return true }) }).Stop)
	}
}

// probe checks on hosts that have not answered, while the tree is finding its
// way around them, so that a dead one is waited for once and not twice.
func (r *round) probe(most int, doubtful func(vri.PeerID) bool) {
	for _, s := range r.stages {
		if !s.gathering {
			continue
		}
		hosts := slices.DeleteFunc(s.pending(), func(m roster.Member) bool {
			_, done := r.probed[m.Peer.ID]
			return done || m.Peer.ID == r.n.self || !doubtful(m.Peer.ID)
		})
		// Checking on only some would leave the others to be waited for all the same.
		if len(hosts) > most {
			continue
		}
		for _, m := range hosts {
			id := m.Peer.ID
			r.probed[id] = time.Time{}
			r.cleanup.add(r.n.dht.Ping(id, func(err error) {
				if err != nil {
					r.probed[id] = r.n.rt.Now()
				}
			}))
		}
	}
}

// foundDead reports whether a probe has just shown a peer to be unreachable.
func (r *round) foundDead(peer vri.PeerID) bool {
	const fresh = 3 * time.Second
	return r.n.dht.Suspected(peer) && r.n.rt.Now().Sub(r.probed[peer]) < fresh
}

// loseOwner handles the loss of the partitions that a peer held.
func (r *round) loseOwner(owner roster.Member, reason string) {
	r.p.shunned[owner.Peer.ID] = true
	if r.p.retry() {
		return
	}
	id := idOf(owner.Peer.ID)
	reason = fmt.Sprintf("%s was lost with the partitions that it owned: %s", owner.Name, reason)
	r.name(id, &wire.MissingHost{Host: wire.Text(owner.Name), State: wire.MissingHost_PARTIAL, Reason: wire.Text(reason)})
	r.p.stopShort(wire.MissingHost_PARTIAL, reason)
}

func (r *round) stageDone() {
	if !slices.ContainsFunc(r.stages, func(s *stage) bool { return !s.done }) {
		r.p.finish(&wire.End{})
	}
}
