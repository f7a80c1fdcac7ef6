package published

import (
	"slices"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

const (
	// promptRepair lets several arrivals or deaths share one round.
	promptRepair = 250 * time.Millisecond
	// firstRetry follows a round that left something undone. It doubles each time.
	firstRetry = 2 * time.Second
)

// repairs is the state of a peer's rounds of repair.
type repairs struct {
	timer   vri.Timer
	at      time.Time
	running bool
	again   time.Duration // if not zero, a round was asked for during this one
	retry   time.Duration
	// As last seen. keepers is a new slice whenever any partition has new holders.
	keepers, fellows []vri.PeerID

	// full is the peers that could not store what they were last offered.
	full map[vri.PeerID]bool
	// strays marks the partitions that this peer has segments of and does not hold.
	strays [batch.Partitions]bool
	// spare is what three nearer peers had at the last round, by version and position.
	spare   map[*version][]bool
	spareAt time.Time

	sweepAfter time.Time
	swept      time.Time
	compacting bool
}

func (s *Store) repairSoon() {
	s.repairs.retry = 0
	s.repairWithin(promptRepair)
}

// repairWithin has a round start after about the given time, or sooner.
func (s *Store) repairWithin(wait time.Duration) {
	r, at := &s.repairs, s.rt.Now().Add(wait)
	switch {
	case len(s.catalog.tables) == 0 && s.shelf.empty():
	case r.running:
		if r.again == 0 || wait < r.again {
			r.again = wait
		}
	case r.timer == nil || r.at.After(at):
		if r.timer != nil {
			r.timer.Stop()
		}
		r.at, r.timer = at, s.rt.After(s.dht.Jitter(wait), s.repair)
	}
}

// fellows returns the peers that share a partition with this one, which is among
// them if it is a keeper.
func (s *Store) fellows() []vri.PeerID {
	return everyoneOf(func(partition int) []roster.Member {
		if holders := s.repairTargets(partition); s.repairs.strays[partition] || includes(holders, s.self) {
			return holders
		}
		return nil
	})
}

// watchFellows notices deaths and joins when no query does.
func (s *Store) watchFellows() {
	if len(s.catalog.tables) == 0 {
		return
	}
	r := &s.repairs
	if keepers := s.placement.keepers(); !sameSlice(keepers, r.keepers) {
		before := r.fellows
		if r.keepers, r.fellows = keepers, s.fellows(); !slices.Equal(before, r.fellows) {
			s.repairSoon()
		}
	}
	if s.shelf.empty() {
		return
	}
	for _, peer := range r.fellows {
		// The one with the lower id goes first, and its probe serves them both.
		patience := limits.FellowSilence
		if peer < s.self {
			patience += limits.FellowSilence / 2
		}
		if s.rt.Now().Sub(s.dht.LastHeard(peer)) > patience {
			s.dht.Ping(peer, nil)
		}
	}
}

// repairTargets returns a partition's holders, and stand-ins for those that are full.
func (s *Store) repairTargets(partition int) []roster.Member {
	targets := s.Holders(partition)
	if len(s.repairs.full) > 0 {
		for _, m := range s.placement.holdersBut(partition, func(id vri.PeerID) bool { return s.repairs.full[id] }) {
			if !includes(targets, m.Peer.ID) {
				targets = append(slices.Clip(targets), m)
			}
		}
	}
	return targets
}

// missing returns the segments of a version that this peer should have and lacks.
func (s *Store) missing(v *version) []uint32 {
	return slices.DeleteFunc(s.lacking(v, v.positions()), func(at uint32) bool {
		return !v.manifest.Replicated && !includes(s.Holders(v.partition(at)), s.self)
	})
}

// repair runs a round: it brings the catalog up to date, checks the disk, fetches
// what this peer should have, and offers what it has to those that should.
func (s *Store) repair() {
	r := &s.repairs
	r.timer, r.running, r.again = nil, true, 0
	check := func(error) {
		var all []*wire.SegmentList
		for _, l := range s.catalog.current(s.rt.Now()) {
			all = append(all, l.version.list(l.version.positions())...)
		}
		s.check(all, s.exchange)
	}
	if len(s.fellows()) > 0 {
		s.whenCurrent(check)
	} else {
		check(nil) // a peer that has only replicated tables needs no more of the catalog
	}
}

// round is what one round of repair has to do.
type round struct {
	missing []*wire.SegmentList
	offers  offers
	// nearer counts, for the versions of which this peer has stray segments, the
	// peers that have each. A segment that is no stray starts below any count.
	nearer tally
	undone bool
}

func (s *Store) plan() *round {
	rd := &round{offers: offers{}, nearer: tally{}}
	s.repairs.strays = [batch.Partitions]bool{}
	targets := make([][]roster.Member, batch.Partitions)
	for partition := range targets {
		targets[partition] = s.repairTargets(partition)
	}
	for _, l := range s.catalog.current(s.rt.Now()) {
		v := l.version
		if missing := s.missing(v); len(missing) > 0 {
			rd.missing = append(rd.missing, v.list(missing)...)
		}
		for _, at := range v.positions() {
			to := targets[v.partition(at)]
			stray := !includes(to, s.self)
			if !s.shelf.has(v.key(at)) || stray && v.manifest.Replicated {
				continue
			}
			for _, m := range to {
				if m.Peer.ID != s.self {
					rd.offers.add(m.Peer.ID, v, at)
				}
			}
			if stray {
				s.repairs.strays[v.partition(at)] = true
				rd.markStray(v, at)
			}
		}
	}
	// A fellow that is offered nothing still learns whether its catalog is behind.
	s.repairs.fellows = s.fellows()
	for _, peer := range s.repairs.fellows {
		if _, offered := rd.offers[peer]; !offered && peer != s.self {
			rd.offers[peer] = offer{}
		}
	}
	return rd
}

func (rd *round) markStray(v *version, position uint32) {
	if rd.nearer[v] == nil {
		rd.nearer[v] = slices.Repeat([]int{-limits.RosterHosts}, len(v.manifest.Segments))
	}
	rd.nearer[v][position] = 0
}

func (s *Store) exchange() {
	rd, r := s.plan(), &s.repairs
	each(append(sortedKeys(rd.offers), s.self), func(peer vri.PeerID, next func()) {
		if peer == s.self {
			s.obtain(rd.missing, s.self, func(error) {
				for _, list := range rd.missing {
					v := s.listed(list)
					rd.undone = rd.undone || s.wants(v) && len(s.lacking(v, list.Positions)) > 0
				}
				next()
			})
			return
		}
		out := &wire.Holding{Root: s.catalog.root, Lists: rd.offers[peer].lists}
		s.askLacks(peer, holdService, out, func(reply *wire.Holding, err error) {
			rd.nearer.add(rd.offers[peer], reply)
			lacks := slices.ContainsFunc(reply.Lists, func(list *wire.SegmentList) bool { return len(list.Positions) > 0 })
			rd.undone = rd.undone || lacks || err != nil
			if reply.Failure == "" {
				delete(r.full, peer)
			} else if !r.full[peer] {
				r.full[peer] = true
				s.repairSoon()
			}
			next()
		})
	}, func() { s.conclude(rd) })
}

// conclude drops the strays that nearer peers had at this round and the last. A
// search that asks the old and the new holders at once then cannot miss both.
func (s *Store) conclude(rd *round) {
	r, now := &s.repairs, s.rt.Now()
	spare, drop := map[*version][]bool{}, map[*version][]bool{}
	ripe := now.Sub(r.spareAt) >= firstRetry/2
	for v, counts := range rd.nearer {
		spare[v], drop[v] = make([]bool, len(counts)), make([]bool, len(counts))
		for at, n := range counts {
			spare[v][at] = n >= limits.SegmentReplicas && !includes(s.Holders(v.partition(uint32(at))), s.self)
			drop[v][at] = spare[v][at] && ripe && r.spare[v] != nil && r.spare[v][at]
		}
	}
	r.spare, r.spareAt = spare, now
	if len(drop) > 0 {
		s.sweep(drop)
	}

	r.running = false
	if r.again > 0 {
		s.repairWithin(r.again)
	}
	if rd.undone || len(spare) > 0 {
		r.retry = min(max(2*r.retry, firstRetry), limits.SegmentRepairInterval)
		s.repairWithin(r.retry)
	} else {
		r.retry = 0
		s.repairWithin(limits.SegmentRepairInterval)
	}
}
