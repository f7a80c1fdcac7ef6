package search

import "time"

// The model is the tables as plain slices, and answers as bags.

// keys bounds the keys of events and of published rows.
const keys = 12

// event is a row of a host's table.
type event struct{ id, k, next int64 }

func eventID(host, n int) int64 { return int64(n)*1000 + int64(host) }

// eventOf gives a host's nth row. Its next is the id of a row that another may have.
func eventOf(host, n int) event {
	return event{id: eventID(host, n), k: int64(host*5+n*n) % keys, next: eventID((host*3+n+1)%7, (n+host)%4)}
}

func (h *history) eventsOf(hosts []int) (events []event) {
	for _, host := range hosts {
		for n := range h.rows[host] {
			events = append(events, eventOf(host, n))
		}
	}
	return events
}

// link is a published row.
type link struct{ src, dst, tag int64 }

// version is what a publisher makes of its share of a table. Tags rise in the order
// of issue, and every row carries its version's.
type version struct {
	table, publisher string
	tag              int64
	rows             int
	lifetime         time.Duration
	withdrawal       bool
}

func (v *version) links() []link {
	links := make([]link, v.rows)
	for n := range int64(v.rows) {
		links[n] = link{src: (n + v.tag) % (2 * keys), dst: (n*7 + n/(2*keys) + v.tag*3) % (2 * keys), tag: v.tag}
	}
	return links
}

// tuple is a row of an answer, filled out with zeros.
type tuple [3]int64

// bag says how often each row occurs.
type bag map[tuple]int64

func bagOf[Row any](rows []Row, project func(Row) tuple) bag {
	b := bag{}
	for _, row := range rows {
		b[project(row)]++
	}
	return b
}

// join projects the pairs that match.
func join[L, R any](left []L, right []R, match func(L, R) (tuple, bool)) bag {
	b := bag{}
	for _, l := range left {
		for _, r := range right {
			if row, ok := match(l, r); ok {
				b[row]++
			}
		}
	}
	return b
}

func (b bag) distinct() bag {
	for row := range b {
		b[row] = 1
	}
	return b
}

func (b bag) size() (n int64) {
	for _, count := range b {
		n += count
	}
	return n
}

func reachable(from int64, links []link) bag {
	reached := bag{{from}: 1}
	for before := 0; before < len(reached); {
		before = len(reached)
		for _, l := range links {
			if reached[tuple{l.src}] > 0 {
				reached[tuple{l.dst}] = 1
			}
		}
	}
	return reached
}
