package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

// stage has the peers of an opgraph run one of its sinks, and accounts for each
// of them exactly once.
type stage struct {
	r     *round
	graph *opgraph.Graph
	sink  *opgraph.Op
	ask   []byte
	// inbox is where a Tree's rows go.
	inbox *inbox

	peers []roster.Member
	ids   []hostID // of peers
	// accounted holds the hosts that need no more waiting for, and absent those of
	// them whose rows are not all there.
	accounted map[hostID]bool
	absent    []absence
	// ran counts the hosts that gave all their rows, or all that they could read.
	ran int

	gathering bool
	toCall    []roster.Member
	calling   int
	closing   bool
	done      bool
	cleanup   cleanup
}

type absence struct {
	id hostID
	*wire.MissingHost
}

func (r *round) newStage(g *opgraph.Graph, sink *opgraph.Op) *stage {
	s := &stage{r: r, graph: g, sink: sink, accounted: map[hostID]bool{}}
	r.cleanup.add(s.cleanup.run)
	// Only hosts have a deadline of their own. The proxy's covers the rest.
	remaining := r.p.deadline.Sub(r.n.rt.Now()) + limits.QueryLease
	switch g.On {
	case opgraph.OnAll:
		s.peers = r.p.expected[g]
		remaining -= limits.QueryLease + r.p.grace()
	case opgraph.OnOwners:
		s.peers = r.ownersFor(g)
	default:
		s.peers = []roster.Member{r.self()}
	}
	s.ask = r.askFor(g, sink, remaining)
	for _, m := range s.peers {
		s.ids = append(s.ids, idOf(m.Peer.ID))
	}
	if spec, ok := sink.Spec.(*opgraph.Tree); ok {
		s.inbox = r.attempt.inbox(inboxName{namespace: spec.Namespace})
		s.inbox.settled = func(id hostID) bool { return s.accounted[id] }
	}
	return s
}

// covers reports whether the stage's peers are hosts that the answer must cover.
func (s *stage) covers() bool {
	return s.graph.On == opgraph.OnAll || s.r.p.q.plan.graphs[s.graph].readsHosts
}

func (s *stage) start() {
	few := len(s.peers) <= limits.DirectHosts && len(s.peers) < len(s.r.p.members)
	if s.graph.On != opgraph.OnAll || few {
		s.callPending()
		return
	}
	s.gathering, s.r.p.spread = true, true
	s.cleanup.add(s.r.n.dht.Gather(treeService, s.ask, func(part []byte) {
		// A part that cannot be applied leaves its hosts pending.
		if answer, err := s.r.n.decodeAnswer(part); err == nil && s.fits(answer) {
			s.apply(answer)
		}
	}, func() {
		s.gathering = false
		s.callPending()
	}))
}

func (s *stage) pending() []roster.Member {
	var pending []roster.Member
	for i, id := range s.ids {
		if !s.accounted[id] {
			pending = append(pending, s.peers[i])
		}
	}
	return pending
}

func (s *stage) callPending() {
	s.toCall = s.pending()
	s.callMore()
}

// callMore asks pending peers directly, as fast as their rows can be taken.
func (s *stage) callMore() {
	for len(s.toCall) > 0 && s.calling < limits.DirectCalls && s.live() {
		if s.inbox != nil && !s.inbox.hasRoom() {
			s.awaitRoom()
			return
		}
		m := s.toCall[0]
		s.toCall = s.toCall[1:]
		if s.graph.On == opgraph.OnAll && s.r.foundDead(m.Peer.ID) {
			s.unreachable(m, dht.ErrUnreachable)
			continue
		}
		s.calling++
		s.call(m, s.graph.On == opgraph.OnAll)
	}
	if len(s.toCall) == 0 && s.calling == 0 {
		s.close()
	}
}

// call asks a peer. With again, it asks once more if the peer is alive, and has only
// restarted or lost touch.
func (s *stage) call(m roster.Member, again bool) {
	s.cleanup.add(s.r.p.call(m.Peer.ID, s.ask, func(reply []byte, err error) {
		if again && errors.Is(err, dht.ErrUnreachable) && !s.r.n.dht.Suspected(m.Peer.ID) {
			s.call(m, false)
			return
		}
		s.calling--
		s.onReply(m, reply, err)
		s.callMore()
	}))
}

func (s *stage) awaitRoom() {
	s.inbox.changed.when(func() bool {
		if s.inbox.hasRoom() {
			s.r.n.rt.Post(s.callMore)
		}
		return s.inbox.hasRoom()
	})
}

func (s *stage) live() bool { return !s.closing && !s.r.closed }

func (s *stage) onReply(m roster.Member, reply []byte, err error) {
	var answer *wire.Answer
	if err == nil {
		answer, err = s.r.n.decodeAnswer(reply)
	}
	id := idOf(m.Peer.ID)
	switch {
	case err != nil:
		s.unreachable(m, err)
	case len(answer.Hosts) == 0 && s.graph.Where != nil:
		// Its labels have changed since the roster's copy, and it is not picked.
		i := slices.Index(s.ids, id)
		s.peers, s.ids = slices.Delete(slices.Clone(s.peers), i, i+1), slices.Delete(s.ids, i, i+1)
	case !slices.Equal(answer.Hosts, []hostID{id}):
		s.unreachable(m, errors.New("its answer was malformed"))
	case !s.fits(answer):
		s.unreachable(m, errSuperseded)
	default:
		s.apply(answer)
	}
}

func (s *stage) unreachable(m roster.Member, err error) {
	if s.graph.On == opgraph.OnOwners {
		s.r.loseOwner(m, err.Error())
		return
	}
	reason := err.Error()
	if errors.Is(err, dht.ErrUnreachable) {
		reason = "it did not respond"
	}
	s.lose(idOf(m.Peer.ID), m.Name, wire.MissingHost_UNREACHABLE, reason)
}

func (s *stage) lose(id hostID, name string, state wire.MissingHost_State, reason string) {
	s.accounted[id] = true
	s.noteAbsent(id, &wire.MissingHost{Host: wire.Text(name), State: state, Reason: wire.Text(reason)})
}

func (s *stage) noteAbsent(id hostID, missing *wire.MissingHost) {
	s.absent = append(s.absent, absence{id, missing})
	if s.covers() {
		s.r.name(id, missing)
	}
}

// fits reports whether an answer can be applied without counting a row twice.
func (s *stage) fits(answer *wire.Answer) bool {
	runs := make(map[hostID]uint64, len(answer.Streamers))
	for _, streamer := range answer.Streamers {
		runs[streamer.Id] = streamer.Run
	}
	listed := make(map[hostID]bool, len(answer.Hosts))
	for _, id := range answer.Hosts {
		if s.accounted[id] || listed[id] {
			return false
		}
		listed[id] = true
		if s.inbox != nil {
			if run, heard := s.inbox.runs[id]; heard && runs[id] != run {
				return false
			}
		}
	}
	return !slices.ContainsFunc(answer.Exceptions, func(e *wire.Exception) bool { return e.Missing == nil || !listed[e.Id] })
}

func (s *stage) apply(answer *wire.Answer) {
	r := s.r
	if answer.Failure != "" {
		r.p.fail(wire.End_FAILED, answer.Failure)
		return
	}
	for _, id := range answer.Hosts {
		s.accounted[id] = true
		r.runners[id] = true
	}
	s.ran += len(answer.Hosts)
	addWork(r.work, answer.Work)
	for _, e := range answer.Exceptions {
		if e.Missing.State != wire.MissingHost_PARTIAL {
			s.ran--
		}
		if s.except(e); r.closed {
			return
		}
	}
	if s.inbox != nil && len(answer.Rows) > 0 {
		s.inbox.push(delivery{packed: pack(answer.Rows, false)})
	}
}

func (s *stage) except(e *wire.Exception) {
	r := s.r
	if lost := vri.PeerID(e.LostPeer); lost != "" && lost != r.n.self {
		if r.p.shunned[lost] = true; r.p.retry() {
			return
		}
	}
	s.noteAbsent(e.Id, e.Missing)
	switch {
	case s.graph.On == opgraph.OnAll || !e.Stopped && s.covers():
	case s.graph.On == opgraph.OnProxy:
		r.p.stopShort(wire.MissingHost_PARTIAL, e.Missing.Reason)
	default:
		r.p.stopShort(wire.MissingHost_PARTIAL, fmt.Sprintf("%s, which owned partitions: %s", e.Missing.Host, e.Missing.Reason))
	}
}

func (s *stage) namePending(state wire.MissingHost_State, reason string) {
	for _, m := range s.pending() {
		s.lose(idOf(m.Peer.ID), m.Name, state, reason)
	}
}

// giveUp closes the stage without the hosts that have not answered.
func (s *stage) giveUp() {
	if !s.live() {
		return
	}
	for _, m := range s.pending() {
		if s.r.n.dht.Suspected(m.Peer.ID) {
			s.unreachable(m, dht.ErrUnreachable)
		}
	}
	s.namePending(wire.MissingHost_TIMED_OUT, "its answer had not come when the query timed out")
	s.close()
}
