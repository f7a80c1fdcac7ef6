package node

import (
	"cmp"
	"slices"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
)

// coverage is what a round knows of its hosts, across stages.
type coverage struct {
	missing map[hostID]*wire.MissingHost
	// cutOff marks the missing hosts that had sent some rows.
	cutOff  map[hostID]bool
	runners map[hostID]bool
	work    *wire.Work
}

func newCoverage() coverage {
	return coverage{
		missing: map[hostID]*wire.MissingHost{}, cutOff: map[hostID]bool{}, runners: map[hostID]bool{}, work: &wire.Work{},
	}
}

// name records a missing host. The first reason given is the cause of any later.
func (c *coverage) name(id hostID, missing *wire.MissingHost) {
	if c.missing[id] == nil {
		c.missing[id] = missing
	}
}

// nameLostHolders names the dead peers that held the partitions which are lost.
func (r *round) nameLostHolders() {
	for _, lost := range r.work.Lost {
		for _, m := range r.n.cfg.Published.Homes(int(lost.Partition)) {
			if r.n.dht.Suspected(m.Peer.ID) || r.p.shunned[m.Peer.ID] || r.silent[m.Peer.ID] {
				r.name(idOf(m.Peer.ID), &wire.MissingHost{
					Host: wire.Text(m.Name), Reason: wire.Text("it held rows of " + lost.Table + " that no live peer has"),
				})
			}
		}
	}
}

// nameLatecomers names the hosts that no stage expected, and that the tree found for
// some stages and not for others. One side of a join would otherwise pass for both.
func (r *round) nameLatecomers() {
	onAll := slices.DeleteFunc(slices.Clone(r.stages), func(s *stage) bool { return s.graph.On != opgraph.OnAll })
	if len(onAll) < 2 {
		return
	}
	stages := map[hostID]int{}
	for _, s := range onAll {
		for id := range s.accounted {
			stages[id]++
		}
	}
	for _, s := range onAll {
		for _, id := range s.ids {
			delete(stages, id)
		}
	}
	for id, n := range stages {
		if n < len(onAll) {
			r.name(id, &wire.MissingHost{
				Host: wire.Text(r.n.nameOf(id)), State: wire.MissingHost_PARTIAL, Reason: "it joined during the query and ran only part of it",
			})
		}
	}
}

// mayHaveRowsOf reports whether a host's rows may have reached the client through a
// stage that has not ended. Owners say who sent them rows only when they are sealed.
func (s *stage) mayHaveRowsOf(id hostID) bool {
	if s.done || !s.r.p.released {
		return false
	}
	if s.inbox == nil {
		return true
	}
	_, sent := s.inbox.runs[id]
	return sent
}

// report sums up the round. A host has answered if every stage that expected it
// has all its rows. One that joined since the query began counts only if it
// answered, and never makes up for another.
func (r *round) report() *wire.Coverage {
	answered := map[hostID]bool{}
	// gave marks the hosts that some stage has all the rows of.
	gave := map[hostID]bool{}
	// unsettled marks the absent hosts of stages that the query's end cut short.
	unsettled := map[hostID]bool{}
	for _, s := range r.stages {
		if !s.covers() {
			continue
		}
		absent := map[hostID]bool{}
		for _, a := range s.absent {
			absent[a.id] = true
		}
		for id := range s.accounted {
			gave[id] = gave[id] || !absent[id]
			unsettled[id] = unsettled[id] || absent[id] && s.mayHaveRowsOf(id)
			if _, seen := answered[id]; !seen {
				answered[id] = true
			}
		}
		for _, id := range s.ids {
			answered[id] = answered[id] && s.accounted[id]
		}
	}

	r.nameLostHolders()
	r.nameLatecomers()
	report := &wire.Coverage{PeersRun: uint32(len(r.runners)), Recoveries: r.attempt.number, Work: r.work}
	for id, m := range r.missing {
		answered[id] = false
		named := &wire.MissingHost{Host: m.Host, State: m.State, Reason: m.Reason}
		if m.State != wire.MissingHost_PARTIAL && (gave[id] || r.cutOff[id] || unsettled[id]) {
			verb := "may be"
			if gave[id] || r.cutOff[id] {
				verb = "are"
			}
			named.Reason += "; some of its rows " + verb + " in the answer"
			if m.State != wire.MissingHost_TIMED_OUT {
				named.State = wire.MissingHost_PARTIAL
			}
		}
		report.Missing = append(report.Missing, named)
	}
	slices.SortFunc(report.Missing, func(a, b *wire.MissingHost) int { return cmp.Compare(a.Host, b.Host) })
	report.Expected = uint32(len(answered))
	for _, ok := range answered {
		if ok {
			report.Answered++
		}
	}
	return report
}
