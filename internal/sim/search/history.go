package search

import (
	"math"
	"slices"
	"time"

	"github.com/pierql/pier/client"
)

// history is all that the checkers know. Hosts are numbered, and times count from
// the start of the world.
type history struct {
	// rows has the length of each host's table, for those that join later too.
	rows []int
	// founders is how many hosts the fleet began with.
	founders int
	// lookups says that a starting peer fills its routing table by asking others.
	lookups bool

	troubles []*trouble
	queries  []*query
	changes  []*change
	censuses []*census
	scans    []*scan
	aftermath
}

const forever = time.Duration(math.MaxInt64 / 2)

// span is a stretch of time. It ends at forever until it is known to have ended.
type span struct{ from, to time.Duration }

func (s span) overlaps(t span) bool { return s.from <= t.to && t.from <= s.to }

func (s span) length() time.Duration { return s.to - s.from }

// since starts the span earlier.
func (s span) since(d time.Duration) span { return span{s.from - d, s.to} }

type troubleKind uint

const (
	down troubleKind = 1 << iota
	paused
	// cut loses the messages between hosts and others, in one direction or both.
	cut
	// delayed holds up a host's messages for long enough to be taken for dead.
	delayed
	diskFull
	skewed
	// The rest take no time.
	broken
	wiped
	started

	silent  = down | paused | cut | delayed
	network = cut | delayed
)

// trouble is a fault as it was applied.
type trouble struct {
	kind troubleKind
	span
	hosts, others []int
	skew          time.Duration
}

// separates reports whether the trouble stands between two hosts.
func (t *trouble) separates(a, b int) bool {
	hasA, hasB := slices.Contains(t.hosts, a), slices.Contains(t.hosts, b)
	if t.kind == cut {
		return hasA && slices.Contains(t.others, b) || hasB && slices.Contains(t.others, a)
	}
	return hasA || hasB
}

func (h *history) during(s span, kinds troubleKind) (found []*trouble) {
	for _, t := range h.troubles {
		if t.kind&kinds != 0 && t.overlaps(s) {
			found = append(found, t)
		}
	}
	return found
}

func (h *history) any(s span, kinds troubleKind) bool { return len(h.during(s, kinds)) > 0 }

func (h *history) between(a, b int, s span, kinds troubleKind) bool {
	return slices.ContainsFunc(h.during(s, kinds), func(t *trouble) bool { return t.separates(a, b) })
}

func (h *history) on(host int, s span, kinds troubleKind) bool {
	return h.between(host, host, s, kinds)
}

// hostsOf counts the hosts that have any of the troubles.
func hostsOf(troubles ...[]*trouble) int {
	hosts := map[int]bool{}
	for _, t := range slices.Concat(troubles...) {
		for _, host := range t.hosts {
			hosts[host] = true
		}
	}
	return len(hosts)
}

// stalls is the most that pauses and delays can have put off anything in a span.
func (h *history) stalls(s span) (total time.Duration) {
	for _, t := range h.during(s, paused|delayed) {
		total += t.length()
	}
	return total
}

// skew is the furthest that a clock was out.
func (h *history) skew(s span) (most time.Duration) {
	for _, t := range h.during(s, skewed) {
		most = max(most, t.skew.Abs())
	}
	return most
}

// query is a request, and what its client saw.
type query struct {
	*request
	span
	// listed is the hosts on the proxy's roster as the query began.
	listed    []int
	cancelled bool
	// rows has the columns of integers.
	rows   [][]int64
	report *client.Report
	err    error
}

// change is a publication, a renewal or a withdrawal.
type change struct {
	*version
	span
	proxy int
	err   error
}

// census is a gathering of every peer's number through the overlay's tree.
type census struct {
	span
	root int
	// hosts is how many there were as it began.
	hosts   int
	reached []int
}

// scan is one reading of a host's table.
type scan struct {
	span
	host, query int
}

// aftermath is what was seen once the faults had stopped.
type aftermath struct {
	// holding lists the hosts that still had a query's state when all should be gone.
	holding []int
	// copies is the least number of copies of each table once repair had had its time.
	copies  map[string]int
	counted span
	live    int
	// littered lists the hosts that kept segments long after every lease had ended.
	littered []int
}
