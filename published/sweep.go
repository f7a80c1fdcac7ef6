package published

import (
	"github.com/pierql/pier/internal/limits"
)

// tidy discards what has had its time.
func (s *Store) tidy() {
	c, now := s.catalog, s.rt.Now()
	c.dropForgotten(now)
	s.journal.save(ignore)
	s.currency.prune(now)
	for publisher := range s.staged {
		s.stagings(publisher)
	}
	// A write that ends after its version does is found by the routine sweep.
	due := now.Sub(s.repairs.swept) > limits.SegmentRepairInterval
	for id, v := range c.versions {
		kept := c.keeps(v, now)
		due, v.kept = due || v.kept && !kept, kept
		if t := c.tenancy(v.lease); !kept && (t == nil || t.grant == nil || t.grant.version != v) {
			delete(c.versions, id)
		}
	}
	if due {
		s.sweep(nil)
	}
}

// sweep deletes the segments that no version keeps, other than as a spare copy.
func (s *Store) sweep(spare map[*version][]bool) {
	r, now := &s.repairs, s.rt.Now()
	if now.Before(r.sweepAfter) {
		return
	}
	r.swept = now
	if !s.shelf.empty() {
		keep := map[segmentKey]bool{}
		for _, v := range s.catalog.versions {
			if !s.catalog.keeps(v, now) {
				continue
			}
			dropped := spare[v]
			for _, at := range v.positions() {
				if key := v.key(at); (dropped == nil || !dropped[at] || v.pins > 0) && s.shelf.find(key) != nil {
					keep[key] = true
				}
			}
		}
		s.shelf.retain(keep)
	}
	if packs := s.shelf.wasteful(); len(packs) > 0 && !r.compacting {
		r.compacting = true
		s.rt.Go(func() {
			for _, p := range packs {
				_ = s.shelf.compact(p) // The pack stays as it is, for the next sweep.
			}
			s.rt.Post(func() { r.compacting = false })
		})
	}
}
