package search

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/limits"
)

// tableStates returns the contents that the query's table may have had while it ran:
// one whole version, or none, from each publisher.
func (h *history) tableStates(q *query) [][]link {
	states := [][]link{nil}
	for _, s := range shares {
		if s.table != q.table {
			continue
		}
		var extended [][]link
		for _, v := range h.versions(s, q.span) {
			for _, state := range states {
				extended = append(extended, slices.Concat(state, v.links()))
			}
		}
		states = extended
	}
	return states
}

// versions returns those of a share that may have been current in a span. One with
// no rows stands for a share that has expired or was never published.
func (h *history) versions(s share, during span) (possible []*version) {
	var changes []*change
	var known *change // the last that every peer must have heard of
	for _, c := range h.changes {
		if (share{c.table, c.publisher}) != s || c.from > during.to {
			continue
		}
		if changes = append(changes, c); h.mustBeKnown(c, during) && (known == nil || c.tag >= known.tag) {
			known = c
		}
	}
	skew, empty := h.skew(during), known == nil
	for _, c := range changes {
		if known != nil && (c.tag < known.tag || c.tag == known.tag && c.from < known.from) {
			continue
		}
		empty = empty || c.from+c.lifetime <= during.to+skew
		if c.to+c.lifetime >= during.from-skew && !slices.Contains(possible, c.version) {
			possible = append(possible, c.version)
		}
	}
	if empty {
		possible = append(possible, new(version))
	}
	return possible
}

// mustBeKnown reports whether a change was made before a span, and nothing kept the
// news from any peer. Each side of a split network sees only its own changes.
func (h *history) mustBeKnown(c *change, during span) bool {
	if c.err != nil || c.to >= during.from {
		return false
	}
	if h.any(span{c.from - h.mending(), during.to}, network) && h.any(during.since(h.mending()), network) {
		return false
	}
	gone := h.gone(c, during)
	return gone < h.copiesMade(c) || h.copiesMade(c) == limits.SegmentReplicas && 2*gone < h.founders
}

// copiesMade is the fewest copies with which a change may have been committed.
func (h *history) copiesMade(c *change) int {
	if h.any(c.since(h.mending()), network) {
		return 1
	}
	return max(1, min(limits.SegmentReplicas, h.founders-hostsOf(h.during(c.since(afterEffect), down|paused))))
}

// gone counts the hosts whose copies of a change may be out of reach in a span. A
// clock that is far ahead makes a host discard them.
func (h *history) gone(c *change, during span) int {
	since := span{c.from, during.to}
	hasty := slices.DeleteFunc(h.during(since, skewed), func(t *trouble) bool { return c.from+c.lifetime > during.to+t.skew })
	return hostsOf(h.during(during.since(afterEffect), down|paused), h.during(since, wiped), hasty)
}

// mayLose reports whether every copy of some of a table's rows may be out of reach.
func (h *history) mayLose(table string, during span) bool {
	return h.any(during.since(afterEffect), network) || slices.ContainsFunc(h.changes, func(c *change) bool {
		return c.table == table && c.from <= during.to && h.gone(c, during) >= h.copiesMade(c)
	})
}

// mayBeUnknown reports whether the proxy may never have heard of the query's table.
func (h *history) mayBeUnknown(q *query) bool {
	return !slices.ContainsFunc(h.changes, func(c *change) bool { return c.table == q.table && !c.withdrawal && h.mustBeKnown(c, q.span) })
}

// checkChanges wants a change to end, and to fail only for cause.
func (h *history) checkChanges() (violations []string) {
	for i, c := range h.changes {
		earlier := func(match func(*change) bool) bool {
			return slices.ContainsFunc(h.changes[:i], func(e *change) bool { return e.table == c.table && e.publisher == c.publisher && match(e) })
		}
		replaced := func(e *change) bool { return e.tag > c.tag }
		var fault string
		switch {
		case c.to == forever:
			fault = "never ended"
		case c.err == nil:
			if earlier(func(e *change) bool { return replaced(e) && h.mustBeKnown(e, c.span) }) {
				fault = "renewed what had been replaced"
			}
		case errors.Is(c.err, client.ErrSuperseded) && earlier(replaced):
		case c.withdrawal && !earlier(func(e *change) bool { return h.mustBeKnown(e, c.span) }):
		case !h.any(c.since(afterEffect), silent|diskFull|skewed) && c.length() < c.lifetime+afterEffect:
			fault = "failed for no cause"
		}
		if fault != "" {
			violations = append(violations, fmt.Sprintf("the change to version %d %s", c.tag, fault))
		}
	}
	return violations
}

// checkCopies wants three copies again of whatever was not lost.
func (h *history) checkCopies() (violations []string) {
	for _, table := range []string{spreadTable, replicatedTable} {
		copies, listed := h.copies[table]
		if listed && copies < min(limits.SegmentReplicas, h.live) && (copies > 0 || !h.mayLose(table, h.counted)) {
			violations = append(violations, fmt.Sprintf("repair left some rows of %s with %d copies", table, copies))
		}
	}
	return violations
}
