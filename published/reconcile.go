package published

import (
	"errors"
	"slices"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// shardsAtOnce keeps a reply to a sixteenth of the largest catalog.
const shardsAtOnce = shards / 16

// compare takes in whatever a peer's catalog has and this one lacks.
func (s *Store) compare(peer vri.PeerID, done func(error)) {
	s.call(peer, compareService, &wire.Holding{Root: s.catalog.root}, func(reply *wire.Holding, err error) {
		if err != nil || len(reply.Digests) != shards {
			done(err)
			return
		}
		s.merges.add(func(next func()) {
			var differing []uint32
			for shard, theirs := range reply.Digests {
				if theirs != s.catalog.digests[shard] && theirs != 0 {
					differing = append(differing, uint32(shard))
				}
			}
			var failed error
			each(slices.Collect(slices.Chunk(differing, shardsAtOnce)), func(some []uint32, chunkDone func()) {
				known := sums(s.catalog.leases(inShards(some)))
				s.takeLeases(peer, leasesService, &wire.Holding{Shards: some, Known: known}, func(err error) {
					failed = errors.Join(failed, err)
					chunkDone()
				})
			}, func() {
				done(failed)
				next()
			})
		})
	})
}

// serveCompare makes the caller a reader, and gives the shards' digests if the roots differ.
func (s *Store) serveCompare(r request) {
	s.currency.readers[r.From] = s.rt.Now().Add(limits.CatalogTrust)
	reply := new(wire.Holding)
	if r.Root != s.catalog.root {
		reply.Digests = s.catalog.digests[:]
	}
	r.answer(reply, nil)
}

func inShards(some []uint32) func(*lease) bool {
	var in [shards]bool
	for _, shard := range some {
		in[shard%shards] = true
	}
	return func(l *lease) bool { return in[l.shard] }
}

func sums(leases []*lease) []uint64 {
	all := make([]uint64, len(leases))
	for i, l := range leases {
		all[i] = l.sum
	}
	return all
}

func (s *Store) serveLeases(r request) { r.answerLeases(s.catalog.leases(inShards(r.Shards))) }

// answerLeases sends those that the caller does not know, without their manifests.
func (r request) answerLeases(leases []*lease) {
	slices.Sort(r.Known)
	reply := new(wire.Holding)
	for _, l := range leases {
		if _, known := slices.BinarySearch(r.Known, l.sum); !known {
			reply.Leases = append(reply.Leases, l.held(false)...)
		}
	}
	r.answer(reply, nil)
}

// takeLeases adopts the leases with which a peer answers.
func (s *Store) takeLeases(peer vri.PeerID, svc dht.Service, out *wire.Holding, done func(error)) {
	s.call(peer, svc, out, func(reply *wire.Holding, err error) {
		if len(reply.Leases) == 0 {
			done(err)
			return
		}
		s.verifyAll(reply.Leases, func(leases []*lease) {
			var ids []digest
			for _, l := range leases {
				if s.catalog.isNews(l, s.rt.Now()) && !s.catalog.resolve(l) {
					ids = append(ids, l.id)
				}
			}
			s.describe(peer, ids, func(err error) {
				for _, l := range leases {
					// Keepers admit leases side by side, so together they may pass the limit a little.
					if s.catalog.resolve(l) && s.catalog.bytes < 2*limits.CatalogBytes {
						s.adopt(l)
					}
				}
				s.journal.save(ignore)
				done(err)
			})
		})
	})
}

// describe makes versions known here, as far as a peer can. done may be called at once.
func (s *Store) describe(peer vri.PeerID, ids []digest, done func(error)) {
	out := new(wire.Holding)
	for _, id := range ids {
		if s.catalog.versions[id] == nil {
			out.Lists = append(out.Lists, &wire.SegmentList{Publication: id[:]})
		}
	}
	if len(out.Lists) == 0 {
		done(nil)
		return
	}
	s.call(peer, describeService, out, func(reply *wire.Holding, err error) {
		s.verifyAll(reply.Leases, func(leases []*lease) {
			progress := false
			for _, l := range leases {
				if l.version != nil {
					progress = progress || slices.Contains(ids, l.id)
					s.catalog.register(l)
					l.version.keep(s.rt.Now().Add(limits.SegmentGrace))
				}
			}
			if progress {
				s.describe(peer, ids, done)
			} else {
				done(err)
			}
		})
	})
}

// serveDescribe sends a batch of the manifests that are asked for, with their leases.
func (s *Store) serveDescribe(r request) {
	reply, size := new(wire.Holding), 0
	for _, list := range r.Lists {
		if v := s.catalog.version(list.Publication); v != nil && size < limits.SegmentBatchBytes {
			reply.Leases, size = append(reply.Leases, v.lease.held(true)...), size+v.lease.cost()
		}
	}
	r.answer(reply, nil)
}
