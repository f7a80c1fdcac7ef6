package node

import (
	"cmp"
	"slices"

	"github.com/pierql/pier/internal/wire"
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

// report sums up the round. A host has answered if every stage that expected it
// has all its rows. One that joined since the query began counts only if it
// answered, and never makes up for another.
func (r *round) report() *wire.Coverage {
	answered := map[hostID]bool{}
	// gave marks the hosts that some stage has all the rows of.
	gave := map[hostID]bool{}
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
			if _, seen := answered[id]; !seen {
				answered[id] = true
			}
		}
		for _, id := range s.ids {
			answered[id] = answered[id] && s.accounted[id]
		}
	}

	r.nameLostHolders()
	report := &wire.Coverage{PeersRun: uint32(len(r.runners)), Recoveries: r.attempt.number, Work: r.work}
	for id, m := range r.missing {
		answered[id] = false
		named := &wire.MissingHost{Host: m.Host, State: m.State, Reason: m.Reason}
		if m.State != wire.MissingHost_PARTIAL && (gave[id] || r.cutOff[id]) {
			named.Reason += "; some of its rows are in the answer"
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
