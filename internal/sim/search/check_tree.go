package search

import (
	"fmt"
	"slices"
)

// checkCensuses wants the tree to count no peer twice, and to reach every sound peer
// whichever others crash or pause.
func (h *history) checkCensuses() (violations []string) {
	for _, c := range h.censuses {
		if err := h.checkCensus(c); err != nil {
			violations = append(violations, fmt.Sprintf("the census from %d %v", c.root, err))
		}
	}
	return violations
}

func (h *history) checkCensus(c *census) error {
	if c.to == forever || len(slices.Compact(slices.Clone(c.reached))) < len(c.reached) {
		return fmt.Errorf("never ended, or counted a peer twice: %v", c.reached)
	}
	// A tree follows the routing tables, which take a while to fill and to mend.
	recent := c.since(h.mending())
	if h.any(recent, network) || h.lookups && h.any(recent, started) || h.on(c.root, c.since(afterEffect), down|paused) {
		return nil
	}
	for host := range c.hosts {
		if !slices.Contains(c.reached, host) && !h.on(host, c.since(afterEffect), down|paused|started) {
			return fmt.Errorf("did not reach %d, which was alive", host)
		}
	}
	return nil
}
