package published

import (
	"cmp"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// search fetches segments of one version from whichever peers have them. It asks
// the likely peers what they have, then all that may have held the partitions,
// side by side, so the dead delay it only if nobody else has a segment.
type search struct {
	s      *Store
	v      *version
	needed []uint32
	// silent is the peers that have failed. Searches share it, so that each dead
	// peer is waited for once.
	silent map[vri.PeerID]bool
	// take is given segments whose digests match. It runs in a task, and an error ends the search.
	take func(keys []segmentKey, data [][]byte) error
	done func(error) // needed is then what was not found; nil once it is called

	asked    map[vri.PeerID]bool
	pending  int
	sources  []source
	fetching bool
	widened  bool
}

// source is a peer and what it has.
type source struct {
	peer      vri.PeerID
	positions []uint32
}

// start asks the likely peers, and the others too if those are slow.
func (q *search) start(likely ...vri.PeerID) {
	q.asked = map[vri.PeerID]bool{q.s.self: true}
	for _, peer := range append(likely, q.near(limits.SegmentReplicas, q.s.dht.Suspected)...) {
		q.ask(peer, false)
	}
	q.s.rt.After(limits.HandoverDelay, func() {
		if q.done != nil && !q.fetching {
			q.widen()
		}
	})
	q.advance()
}

// follow asks one peer, and turns to others only for what it fails to give. With
// wait, the peer may still be fetching the segments itself.
func (q *search) follow(peer vri.PeerID, wait bool) {
	q.asked = map[vri.PeerID]bool{q.s.self: true}
	q.ask(peer, wait)
	q.advance()
}

// near returns the n nearest peers to each partition that is needed.
func (q *search) near(n int, skip func(vri.PeerID) bool) []vri.PeerID {
	partitions := map[int]bool{}
	for _, at := range q.needed {
		partitions[q.v.partition(at)] = true
	}
	peers := map[vri.PeerID]bool{}
	for partition := range partitions {
		for _, m := range q.s.placement.first(partition, n, skip) {
			peers[m.Peer.ID] = true
		}
	}
	return q.s.shuffled(sortedKeys(peers))
}

func (s *Store) shuffled(peers []vri.PeerID) []vri.PeerID {
	s.rt.Rand().Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	return peers
}

// widen asks the earlier holders, which joins have pushed down the order, and
// the suspects, which may be back.
func (q *search) widen() {
	q.widened = true
	for _, peer := range q.near(limits.HolderSearch, q.givenUp) {
		q.ask(peer, false)
	}
}

func (q *search) givenUp(peer vri.PeerID) bool { return q.silent[peer] && q.s.dht.Suspected(peer) }

func (q *search) ask(peer vri.PeerID, wait bool) {
	if q.asked[peer] || q.givenUp(peer) {
		return
	}
	q.asked[peer] = true
	q.pending++
	positions := q.needed
	q.s.askLacks(peer, lacksService, &wire.Holding{Lists: q.v.list(positions), Wait: wait}, func(reply *wire.Holding, err error) {
		q.pending--
		q.silent[peer] = err != nil
		q.sources = append(q.sources, source{peer, without(positions, reply.Lists[0].Positions)})
		q.advance()
	})
}

func (q *search) advance() {
	if q.done == nil || q.fetching {
		return
	}
	for ; len(q.sources) > 0; q.sources = q.sources[1:] {
		src := &q.sources[0]
		if src.positions = without(src.positions, without(src.positions, q.needed)); len(src.positions) > 0 {
			n := batchOf(src.positions, q.v.size)
			positions := src.positions[:n]
			src.positions = src.positions[n:]
			q.fetch(src.peer, positions)
			return
		}
	}
	if len(q.needed) > 0 && q.pending == 0 && !q.widened {
		q.widen()
	}
	if len(q.needed) == 0 || q.pending == 0 {
		q.finish(nil)
	}
}

func (q *search) finish(err error) {
	done := q.done
	q.done = nil
	done(err)
}

func (q *search) fetch(peer vri.PeerID, positions []uint32) {
	q.fetching = true
	q.s.call(peer, getService, &wire.Holding{Lists: q.v.list(positions)}, func(reply *wire.Holding, err error) {
		if err != nil || len(reply.Data) != len(positions) {
			q.sources, q.fetching = slices.Delete(q.sources, 0, 1), false
			q.advance()
			return
		}
		work(q.s.rt, func() (got []uint32, _ error) {
			var keys []segmentKey
			var sound [][]byte
			for i, at := range positions {
				if key := q.v.key(at); key.matches(reply.Data[i]) {
					got, keys, sound = append(got, at), append(keys, key), append(sound, reply.Data[i])
				}
			}
			return got, q.take(keys, sound)
		}, func(got []uint32, err error) {
			if q.fetching = false; err != nil {
				q.finish(err)
				return
			}
			q.needed = without(q.needed, got)
			q.advance()
		})
	})
}

// shelving returns a search that puts what it finds on this peer's disk.
func (s *Store) shelving(v *version, needed []uint32, silent map[vri.PeerID]bool, done func(error)) *search {
	return &search{s: s, v: v, needed: needed, silent: silent, take: s.shelf.add, done: done}
}

// obtain fetches the listed segments that this peer lacks and has a use for. It
// stops at the first error of the disk.
func (s *Store) obtain(lists []*wire.SegmentList, likely vri.PeerID, done func(error)) {
	var failed error
	silent := map[vri.PeerID]bool{}
	needs := func(list *wire.SegmentList) (*version, []uint32) {
		if v := s.listed(list); s.wants(v) && v.arriving == nil && failed == nil {
			return v, s.lacking(v, list.Positions)
		}
		return nil, nil
	}
	each(lists, func(list *wire.SegmentList, listDone func()) {
		if _, needed := needs(list); len(needed) == 0 {
			listDone()
			return
		}
		s.pulls.add(func(next func()) {
			finish := func(err error) {
				failed = cmp.Or(failed, err)
				listDone()
				next()
			}
			if v, needed := needs(list); len(needed) == 0 {
				finish(nil)
			} else if q := s.shelving(v, needed, silent, finish); v.manifest.Replicated && likely == s.self {
				q.follow(s.anyMember(), false) // so that late joiners do not all turn to the holders
			} else {
				q.start(likely)
			}
		})
	}, func() { done(failed) })
}
