package search

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// checkRows wants some state of the fleet during the query to explain the answer: no
// row more often than the model has it, none from a host that is said to have given
// none, and every row of the hosts that are not named. So a complete answer equals
// the model's.
func (h *history) checkRows(q *query) error {
	got, err := q.bag()
	if err != nil {
		return err
	}
	var first error
	for _, hosts := range h.coverings(q) {
		whole, some := q.contributors(hosts)
		for _, links := range h.tableStates(q) {
			var least bag
			if q.err == nil && q.report.Reason == "" && len(q.report.Lost) == 0 {
				least = q.model(h.eventsOf(whole), links)
			}
			err := q.liesBetween(least, got, q.model(h.eventsOf(some), links))
			if err == nil {
				return nil
			}
			if first == nil {
				first = err
			}
		}
	}
	if first == nil {
		return fmt.Errorf("the report expects %d hosts, and the fleet had %d", q.report.Expected, len(h.required(q)))
	}
	return first
}

func (q *query) bag() (bag, error) {
	got := bag{}
	for _, row := range q.rows {
		var key tuple
		if !q.counts {
			copy(key[:], row)
			got[key]++
			continue
		}
		copy(key[:], row[:len(row)-1])
		if _, twice := got[key]; twice {
			return nil, fmt.Errorf("group %v came twice", key)
		}
		got[key] = row[len(row)-1]
	}
	return got, nil
}

// coverings returns the sets of hosts that the answer may be about. A host that the
// proxy had not heard of may be left out.
func (h *history) coverings(q *query) [][]int {
	required := h.required(q)
	sets := [][]int{required}
	for host := h.founders; q.onHosts() && q.picked == nil && host < len(h.rows); host++ {
		if !slices.Contains(required, host) && h.on(host, span{0, q.to}, started) {
			for _, set := range sets {
				sets = append(sets, append(slices.Clone(set), host))
			}
		}
	}
	if q.err != nil || q.report.Reason != "" || len(q.report.Lost) > 0 {
		return sets
	}
	return slices.DeleteFunc(sets, func(set []int) bool { return len(set) != q.report.Expected })
}

// contributors returns the hosts that the report says gave all their rows, and those
// that may have given any.
func (q *query) contributors(hosts []int) (whole, some []int) {
	gave := map[int]bool{}
	if q.err == nil {
		for _, m := range q.report.Missing {
			gave[hostNumber(m.Host)] = m.State == "partial" || m.State == "timed_out" && strings.Contains(m.Reason, "in the answer")
		}
	}
	for _, host := range hosts {
		gaveSome, named := gave[host]
		if !named {
			whole = append(whole, host)
		}
		if !named || gaveSome {
			some = append(some, host)
		}
	}
	return whole, some
}

func (q *query) liesBetween(least, got, most bag) error {
	rows := sortedRows(got)
	for _, row := range rows {
		if got[row] > most[row] {
			return fmt.Errorf("row %v counts %d times, and the model has it at most %d", row, got[row], most[row])
		}
	}
	if q.limit > 0 && got.size() > q.limit {
		return fmt.Errorf("%d rows passed a limit of %d", got.size(), q.limit)
	}
	full := q.limit > 0 && got.size() == q.limit
	for _, row := range sortedRows(least) {
		if full && (!q.sorted || compareRows(row, rows[len(rows)-1]) > 0) {
			break
		}
		if got[row] < least[row] {
			return fmt.Errorf("row %v counts %d times, and the hosts that are not named have it %d", row, got[row], least[row])
		}
	}
	return nil
}

func compareRows(a, b tuple) int { return slices.Compare(a[:], b[:]) }

func sortedRows(b bag) []tuple { return slices.SortedFunc(maps.Keys(b), compareRows) }
