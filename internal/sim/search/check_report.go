package search

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/limits"
)

var unknownTable = regexp.MustCompile(`there is no (published )?table|cannot tell which tables`)

// checkEnding wants a query to end in time, and to fail or stop short only for cause.
func (h *history) checkEnding(q *query) error {
	window := q.since(afterEffect)
	switch {
	case q.length() > q.timeout+h.stalls(window)+afterEffect:
		return errors.New("it outlived its timeout")
	case strings.Contains(q.ending(), "internal error"):
		return errors.New("a task panicked")
	case q.cancelled:
		return nil
	case q.ranOutOfTime() && q.timeout == ample && q.quirk != hangs && q.stall == 0:
		return errors.New("it waited for nothing until its timeout")
	case q.err == nil && q.report.Reason == "", q.ranOutOfTime(), h.on(q.proxy, window, down), h.refuses(q.proxy, q):
		return nil
	case q.table != "" && h.mayBeUnknown(q) && unknownTable.MatchString(q.ending()):
		return nil
	case errors.As(q.err, new(*client.BadQueryError)):
		return errors.New("a good query was called bad")
	case q.exchanges() && h.any(window, silent), q.has("broadcast") && h.on(q.proxy, window, paused):
		return nil
	case q.onHosts() && !slices.ContainsFunc(h.required(q), func(host int) bool { return !h.excused(host, q) }):
		return nil
	}
	return errors.New("it did not finish, though its proxy and some hosts could have")
}

func (q *query) ranOutOfTime() bool {
	return q.length() >= q.timeout-min(q.timeout/5, limits.TimeoutGrace)-q.timeout/10
}

// required is the hosts that an answer must cover or name.
func (h *history) required(q *query) (hosts []int) {
	if !q.onHosts() || q.picked != nil {
		return q.picked
	}
	for host := range h.rows {
		if host < h.founders || slices.Contains(q.listed, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// checkReport wants the report to agree with itself, and each host that it names to
// be in the state that it gives.
func (h *history) checkReport(q *query) error {
	r := q.report
	if r == nil || q.err != nil {
		return nil
	}
	if r.Complete != (len(r.Missing) == 0 && len(r.Lost) == 0 && r.Reason == "") || r.Answered+len(r.Missing) != r.Expected {
		return errors.New("the report contradicts itself")
	}
	if len(r.Lost) > 0 && !h.mayLose(q.table, q.span) {
		return errors.New("rows are lost, though one of their copies should be left")
	}
	for _, m := range r.Missing {
		if host := hostNumber(m.Host); host < 0 || host >= len(h.rows) || !h.isTrue(m.State, host, q) {
			return fmt.Errorf("%s was not %s", m.Host, m.State)
		}
	}
	return nil
}

// isTrue allows a host no excuse in the fate of the peers above it in the tree.
func (h *history) isTrue(state string, host int, q *query) bool {
	window := q.since(afterEffect)
	lostTouch := q.exchanges() && h.any(window, silent)
	switch state {
	case "unreachable":
		// A host is named for the rows that it held, too, if the proxy has yet to hear from it again.
		if len(q.report.Lost) > 0 {
			window = q.since(h.mending())
		}
		return h.between(host, q.proxy, window, silent)
	case "timed_out":
		return q.ranOutOfTime()
	case "denied":
		return q.quirkOf(host) == denies || h.refuses(host, q) || h.lapsed(host, q)
	case "failed":
		return q.quirkOf(host) == breaks || lostTouch || h.between(host, q.proxy, window, silent)
	case "partial":
		joining := !slices.Contains(q.listed, host) && h.on(host, q.since(h.mending()), started)
		return h.excused(host, q) || lostTouch || joining || q.report.Reason != ""
	}
	return false
}

func (h *history) excused(host int, q *query) bool {
	return q.quirkOf(host) != "" || h.refuses(host, q) || h.between(host, q.proxy, q.since(afterEffect), silent)
}

// lapsed reports whether a host heard nothing from the proxy for so long that it ended
// the query, after which it refuses it as a replay.
func (h *history) lapsed(host int, q *query) bool {
	var silence time.Duration
	for _, t := range h.during(q.span, paused|network) {
		if t.separates(host, q.proxy) {
			silence += t.length()
		}
	}
	return silence >= limits.QueryLease
}

// refuses reports whether a host's clock is so far ahead that the query seems old.
func (h *history) refuses(host int, q *query) bool {
	return slices.ContainsFunc(h.during(q.span, skewed), func(t *trouble) bool { return t.hosts[0] == host && t.skew > limits.ClockSkew })
}
