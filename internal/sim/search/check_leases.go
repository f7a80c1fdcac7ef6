package search

import (
	"fmt"
	"time"

	"github.com/pierql/pier/internal/limits"
)

const (
	// scanLease is how long a scan may outlast its query: a host notices that its
	// parent, or its parent's, has gone, and then waits for another to ask.
	scanLease = 2*limits.CallerPatience + limits.QueryLease
	// segmentLease is how long a segment may outlast its publication: a peer hears
	// of the end, lets the grace pass, and sweeps.
	segmentLease = limits.ReplicaGossip + limits.StagingLife + limits.SegmentGrace + 2*limits.SegmentRepairInterval
)

// stateLease is how long hosts may hold queries once the last has ended. A host that
// misses the proxy's word keeps its answer until the timeout.
func (h *history) stateLease() time.Duration {
	if len(h.troubles) == 0 {
		return afterEffect + 4*time.Second
	}
	return ample + limits.QueryLease
}

// checkLeases wants nothing to outlive its lease. That expired rows are in no answer
// is for checkRows.
func (h *history) checkLeases() (violations []string) {
	for _, s := range h.scans {
		q := h.queries[s.query]
		window := span{q.from, s.to}.since(afterEffect)
		allowed := max(q.pace, hangPoll) + afterEffect + h.stalls(window)
		if h.any(window.since(h.mending()), silent|started) {
			allowed += scanLease
		}
		if s.to > q.to+allowed {
			violations = append(violations, fmt.Sprintf("query %d: its scan on %d went on for %v after its end", s.query, s.host, s.to-q.to))
		}
	}
	if h.holding != nil {
		violations = append(violations, fmt.Sprintf("hosts %v still hold queries", h.holding))
	}
	if h.littered != nil {
		violations = append(violations, fmt.Sprintf("hosts %v keep segments of leases that have ended", h.littered))
	}
	return violations
}
