package node

import (
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

// chooseOwners gives each partition to a peer, then starts the stages. Where
// published tables are read, a partition goes to one of its holders, and puts
// follow the same map, so that rehashed rows meet published ones.
func (r *round) chooseOwners() {
	var read []int
	puts := false
	for _, g := range r.p.q.plan.Plan.Graphs {
		read = append(read, r.p.partitions[g]...)
		puts = puts || r.p.q.plan.graphs[g].takesPuts
	}
	if len(r.p.partitions) == 0 {
		r.spreadOverAnyPeers()
		return
	}

	holders := make([][]roster.Member, batch.Partitions)
	var candidates []roster.Member
	seen, wanted := map[vri.PeerID]bool{r.n.self: true}, 0
	for p := range holders {
		if !puts && !slices.Contains(read, p) {
			continue
		}
		wanted++
		for _, m := range r.n.cfg.Published.Holders(p) {
			if r.p.shunned[m.Peer.ID] {
				continue
			}
			if holders[p] = append(holders[p], m); !seen[m.Peer.ID] {
				seen[m.Peer.ID], candidates = true, append(candidates, m)
			}
		}
	}
	if !puts && wanted <= limits.FewPartitions {
		// A lookup of a few keys saves the round trip, and starts again if a holder is dead.
		r.assignToHolders(holders, true)
		return
	}
	r.offer(candidates, func() { r.assignToHolders(holders, false) })
}

func (r *round) spreadOverAnyPeers() {
	candidates := slices.DeleteFunc(slices.Clone(r.p.members), func(m roster.Member) bool {
		return m.Peer.ID == r.n.self || r.p.shunned[m.Peer.ID] || r.n.dht.Suspected(m.Peer.ID)
	})
	r.n.rt.Rand().Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	candidates = candidates[:min(len(candidates), limits.Owners-1)]
	r.offer(candidates, func() {
		r.owners = append([]roster.Member{r.self()}, slices.DeleteFunc(candidates, func(m roster.Member) bool { return r.silent[m.Peer.ID] })...)
		r.ownerOf = make([]byte, batch.Partitions)
		for p := range r.ownerOf {
			r.ownerOf[p] = byte(p % len(r.owners))
		}
		r.startStages()
	})
}

// assignToHolders evens out the partitions among their holders or, with fewest,
// gathers them on as few peers as it easily can. The proxy takes those that have
// no holder, and fetches what it can of them.
func (r *round) assignToHolders(holders [][]roster.Member, fewest bool) {
	r.owners, r.ownerOf = []roster.Member{r.self()}, make([]byte, batch.Partitions)
	position, load := map[vri.PeerID]int{r.n.self: 0}, map[vri.PeerID]int{}
	cost := func(m roster.Member) int {
		if _, chosen := position[m.Peer.ID]; fewest && chosen {
			return -1
		}
		return load[m.Peer.ID]
	}
	for p, candidates := range holders {
		candidates = slices.DeleteFunc(candidates, func(m roster.Member) bool {
			_, chosen := position[m.Peer.ID]
			return r.silent[m.Peer.ID] || !chosen && len(r.owners) == batch.Partitions
		})
		if len(candidates) == 0 {
			continue
		}
		m := slices.MinFunc(candidates, func(a, b roster.Member) int { return cost(a) - cost(b) })
		if _, chosen := position[m.Peer.ID]; !chosen {
			position[m.Peer.ID], r.owners = len(r.owners), append(r.owners, m)
		}
		r.ownerOf[p] = byte(position[m.Peer.ID])
		load[m.Peer.ID]++
	}
	r.startStages()
}

// offer asks peers to be owners, and marks as silent those that are not ready
// soon. So owners are known to be alive, and can take rows before any is sent.
func (r *round) offer(candidates []roster.Member, then func()) {
	if len(candidates) == 0 {
		then()
		return
	}
	var offers cleanup
	r.cleanup.add(offers.run)
	finish := func() {
		offers.run()
		then()
	}
	offers.add(r.n.rt.After(min(limits.OwnerWait, r.p.grace()), finish).Stop)
	offer, waiting := wire.Marshal(r.ask()), len(candidates)
	r.silent = map[vri.PeerID]bool{}
	for _, m := range candidates {
		r.silent[m.Peer.ID] = true
		offers.add(r.p.call(m.Peer.ID, offer, func(refusal []byte, err error) {
			r.silent[m.Peer.ID] = err != nil || len(refusal) > 0
			if waiting--; waiting == 0 {
				finish()
			}
		}))
	}
}

// ownersFor returns the owners that have work in an opgraph. This is
// dissemination by equality and by range: a read of some keys, or of some leaves
// of an index, runs only where those are.
func (r *round) ownersFor(g *opgraph.Graph) []roster.Member {
	partitions, reads := r.p.partitions[g]
	if !reads || r.p.q.plan.graphs[g].takesPuts {
		return r.owners
	}
	busy := make([]bool, len(r.owners))
	busy[0] = len(partitions) == 0
	for _, p := range partitions {
		busy[r.ownerOf[p]] = true
	}
	var owners []roster.Member
	for i, m := range r.owners {
		if busy[i] {
			owners = append(owners, m)
		}
	}
	return owners
}
