package published

import (
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

// Copies counts the live peers that have each of a table's current segments, and
// returns the least. A table without segments counts as fully replicated.
func (s *Store) Copies(table string, done func(int, error)) {
	s.Find(table, func(found Found, err error) {
		if err != nil {
			done(0, err)
			return
		}
		near := make([][]roster.Member, batch.Partitions)
		for partition := range near {
			near[partition] = s.placement.first(partition, limits.CopySearch, s.dht.Suspected)
		}
		asks, counts := offers{}, tally{}
		for _, p := range found.Live {
			v := s.catalog.versions[p.Digest]
			counts[v] = make([]int, len(v.manifest.Segments))
			for _, at := range v.positions() {
				for _, m := range near[v.partition(at)] {
					asks.add(m.Peer.ID, v, at)
				}
			}
		}
		each(sortedKeys(asks), func(peer vri.PeerID, next func()) {
			s.askLacks(peer, lacksService, &wire.Holding{Lists: asks[peer].lists}, func(reply *wire.Holding, _ error) {
				counts.add(asks[peer], reply)
				next()
			})
		}, func() {
			var least []int
			for _, copies := range counts {
				if len(copies) > 0 {
					least = append(least, slices.Min(copies))
				}
			}
			if len(least) == 0 {
				least = []int{len(s.Holders(0))}
			}
			done(slices.Min(least), nil)
		})
	})
}

// offer is lists of segments to ask one peer about.
type offer struct {
	versions []*version
	lists    []*wire.SegmentList
}

type offers map[vri.PeerID]offer

// add must be given one version's segments together.
func (o offers) add(peer vri.PeerID, v *version, position uint32) {
	to := o[peer]
	if n := len(to.versions); n == 0 || to.versions[n-1] != v {
		to = offer{append(to.versions, v), append(to.lists, v.list(nil)...)}
		o[peer] = to
	}
	last := to.lists[len(to.lists)-1]
	last.Positions = append(last.Positions, position)
}

// tally counts the peers that have each segment of some versions.
type tally map[*version][]int

// add counts what a peer was asked about and does not lack.
func (t tally) add(asked offer, reply *wire.Holding) {
	for i, v := range asked.versions {
		if copies := t[v]; copies != nil {
			for _, at := range without(asked.lists[i].Positions, reply.Lists[i].Positions) {
				copies[at]++
			}
		}
	}
}
