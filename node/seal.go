package node

import (
	"fmt"
	"slices"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/vri"
)

// close ends a stage whose peers are all accounted for. Sealing its namespace
// lets the operators that read it finish.
func (s *stage) close() {
	if !s.live() {
		return
	}
	s.closing, s.gathering = true, false
	s.cleanup.run()
	if reason := s.deadEnd(); reason != "" {
		s.r.p.stopShort(wire.MissingHost_PARTIAL, reason)
		return
	}
	switch spec := s.sink.Spec.(type) {
	case *opgraph.Tree:
		if s.settleCutOff(s.inbox.senders()) {
			s.inbox.seal()
			s.finish()
		}
	case *opgraph.Put:
		s.sealOwners(spec.Namespace)
	default:
		s.finish()
	}
}

// deadEnd says why the stage has nothing to build an answer on, if that is so.
// It is asked before the seal, which would bring out a count of zero.
func (s *stage) deadEnd() string {
	if s.graph.On != opgraph.OnAll || len(s.peers) == 0 {
		return ""
	}
	if s.ran == 0 && len(s.absent) > 0 {
		first := s.absent[0]
		return fmt.Sprintf("no host answered; %s: %s", first.Host, first.Reason)
	}
	for _, op := range s.r.work.Operators {
		if len(s.absent) == 0 && int(op.HostsWithoutFiles) >= s.ran && s.r.p.q.plan.graphOf[op.Id] == s.graph {
			return "on every host, " + op.Looked
		}
	}
	return ""
}

func (s *stage) sealOwners(namespace string) {
	r := s.r
	seal := wire.Marshal(&wire.Seal{Place: r.attempt.place(namespace)})
	waiting := len(r.owners)
	for _, owner := range r.owners {
		r.cleanup.add(r.n.dht.Call(owner.Peer.ID, sealService, vri.Control, seal, decodeReply(func(sealed *wire.Sealed, err error) {
			if err != nil {
				r.loseOwner(owner, err.Error())
				return
			}
			if waiting--; s.settleCutOff(sealed.Senders) && waiting == 0 {
				s.finish()
			}
		})))
	}
}

// settleCutOff deals with absent hosts, some of whose rows had already come.
// Starting again gives a clean answer without those that died. Failing that,
// they are named as partial. It reports whether this round goes on.
func (s *stage) settleCutOff(senders []hostID) bool {
	for _, id := range senders {
		if !s.accounted[id] {
			s.lose(id, s.r.n.nameOf(id), wire.MissingHost_UNREACHABLE, "it joined during the query and did not finish")
		}
	}
	for _, a := range s.absent {
		if _, sent := slices.BinarySearch(senders, a.id); !sent || a.State == wire.MissingHost_PARTIAL {
			continue
		}
		if a.State == wire.MissingHost_UNREACHABLE && s.r.p.retry() {
			return false
		}
		s.r.cutOff[a.id] = true
	}
	return true
}

func (s *stage) finish() {
	s.done = true
	s.r.stageDone()
}
