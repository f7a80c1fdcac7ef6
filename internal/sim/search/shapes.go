package search

import (
	"slices"
	"strings"
)

// shape is a kind of query, and its answer in the model. More rows never take
// anything from an answer, so an incomplete one lies between two bags.
type shape struct {
	name string
	// text has EVENTS for the hosts' table, and PICKED for some hosts' names.
	text string
	// table is the published table that it reads.
	table string
	// counts says that the last column is how often the others occur.
	counts bool
	// limit keeps that many rows: the least, if sorted.
	limit  int64
	sorted bool
	model  func([]event, []link) bag
}

// The published tables. Both have the key src and an index on dst.
const (
	spreadTable     = "link"
	replicatedTable = "small"
)

const (
	toClient = " opgraph report on proxy { receive out | result; }"
	merged   = " opgraph report on proxy { receive out | merge | result; }"
	columns  = " as (src bigint, dst bigint, tag bigint)"
	readAll  = "read link by src" + columns
)

// wanted is the client's own table.
var wanted = []int64{1, 4, 5, 9}

func eachEvent(project func(event) tuple) func([]event, []link) bag {
	return func(events []event, _ []link) bag { return bagOf(events, project) }
}

func linksWhere(keep func(link) bool) func([]event, []link) bag {
	return func(_ []event, links []link) bag {
		kept := slices.DeleteFunc(slices.Clone(links), func(l link) bool { return !keep(l) })
		return bagOf(kept, func(l link) tuple { return tuple{l.src, l.dst, l.tag} })
	}
}

func byID(e event) tuple  { return tuple{e.id} }
func byKey(e event) tuple { return tuple{e.k} }

func successors(events []event, _ []link) bag {
	return join(events, events, func(a, b event) (tuple, bool) { return tuple{a.id, b.id}, a.next == b.id })
}

func twoHops(_ []event, links []link) bag {
	return join(links, links, func(a, b link) (tuple, bool) { return tuple{a.src, b.dst, b.tag}, a.dst == b.src })
}

func eventsWithLinks(events []event, links []link) bag {
	return join(events, links, func(e event, l link) (tuple, bool) { return tuple{e.id, l.dst, l.tag}, e.k == l.src })
}

const rehashBoth = `opgraph a on all { scan EVENTS | project id as first, next | put firsts by next; }
	opgraph b on all { scan EVENTS | project id, pad | put seconds by id; }`

var hostShapes = []*shape{
	{name: "count", text: "SELECT count(*) FROM EVENTS", counts: true, model: eachEvent(func(event) tuple { return tuple{} })},
	{name: "group", text: "SELECT id, count(*) FROM EVENTS GROUP BY id", counts: true, model: eachEvent(byID)},
	{name: "rows", text: "SELECT id, pad FROM EVENTS", model: eachEvent(byID)},
	{name: "sorted rows", text: "SELECT id, pad FROM EVENTS ORDER BY id", model: eachEvent(byID)},
	{name: "some hosts", text: "SELECT id, pad FROM EVENTS WHERE host IN (PICKED)", model: eachEvent(byID)},
	{name: "limit", text: "SELECT id FROM EVENTS LIMIT 9", limit: 9, model: eachEvent(byID)},
	{name: "top", text: "SELECT id FROM EVENTS ORDER BY id LIMIT 9", limit: 9, sorted: true, model: eachEvent(byID)},
	{
		name: "distinct", text: "SELECT DISTINCT k FROM EVENTS",
		model: func(events []event, _ []link) bag { return bagOf(events, byKey).distinct() },
	},
	{
		name: "rehashed group", counts: true, model: eachEvent(byKey),
		text: `opgraph a on all { scan EVENTS | partial group by k: count(*) as n | put groups by k; }
			opgraph b on owners { receive groups | merge | tree out; }` + toClient,
	},
	{
		name: "rehashed join", model: successors,
		text: rehashBoth + `opgraph c on owners { s = receive seconds; receive firsts | join s on next = id | project first, id | tree out; }` + toClient,
	},
	{
		name: "symmetric join", model: successors,
		text: rehashBoth + `opgraph c on owners {
			s = receive seconds; receive firsts | symmetric join s on next = id | project first, id, pad | tree out; }` + toClient,
	},
	{name: "planned join", text: "SELECT a.id, b.id FROM EVENTS a JOIN EVENTS b ON a.next = b.id", model: successors},
	{
		name: "broadcast input",
		text: `opgraph a on proxy { input wanted | broadcast keys; }
			opgraph b on all { keys = receive keys; scan EVENTS | join keys on k = w | project id | tree out; }` + toClient,
		model: func(events []event, _ []link) bag {
			return join(events, wanted, func(e event, w int64) (tuple, bool) { return byID(e), e.k == w })
		},
	},
	{
		name: "broadcast answer", model: successors,
		text: `opgraph a on all { scan EVENTS | project id as second | tree ids; }
			opgraph b on proxy { receive ids | broadcast seconds; }
			opgraph c on all { s = receive seconds; scan EVENTS | join s on next = second | project id, second | tree out; }` + toClient,
	},
}

var readShape = &shape{
	name: "read", table: spreadTable, model: linksWhere(func(link) bool { return true }),
	text: "opgraph a on owners { " + readAll + " | tree out; }" + toClient,
}

var replicaShape = &shape{
	name: "replicated join", table: replicatedTable, model: eventsWithLinks,
	text: `opgraph a on all { l = read small replicated` + columns + `;
		scan EVENTS | join l on k = src | project id, dst, tag | tree out; }` + toClient,
}

var publishedShapes = []*shape{
	readShape,
	replicaShape,
	{
		name: "count by version", table: spreadTable, counts: true,
		text:  "opgraph a on owners { " + readAll + " | partial group by tag: count(*) as n | tree out; }" + merged,
		model: func(_ []event, links []link) bag { return bagOf(links, func(l link) tuple { return tuple{l.tag} }) },
	},
	{
		name: "keys", table: spreadTable, model: linksWhere(func(l link) bool { return l.src == 5 || l.src == 8 }),
		text: "opgraph a on owners { read link by src in (5, 8)" + columns + " | tree out; }" + toClient,
	},
	{
		name: "index range", table: spreadTable, model: linksWhere(func(l link) bool { return l.dst >= 4 && l.dst <= 15 }),
		text: `opgraph a on owners { read link index dst from 4 to 15 as (dst bigint, _row bigint)
			| fetch link by _row = _row as (_row bigint, src bigint, tag bigint) | project src, dst, tag | tree out; }` + toClient,
	},
	{
		name: "fetch", table: spreadTable, model: twoHops,
		text: "opgraph a on owners { " + readAll + ` | project src as first, dst as hop
			| fetch link by src = hop` + columns + " | project first, dst, tag | tree out; }" + toClient,
	},
	{
		name: "fetch from hosts", table: spreadTable, model: eventsWithLinks,
		text: "opgraph a on all { scan EVENTS | fetch link by src = k" + columns + " | project id, dst, tag | tree out; }" + toClient,
	},
	{
		name: "join in place", table: spreadTable, model: eventsWithLinks,
		text: `opgraph a on all { scan EVENTS | put moved by k; }
			opgraph b on owners { l = ` + readAll + "; receive moved | join l on k = src | project id, dst, tag | tree out; }" + toClient,
	},
	{
		name: "planned hops", table: spreadTable, model: twoHops,
		text: "SELECT a.src, b.dst, b.tag FROM link a JOIN link b ON a.dst = b.src",
	},
	{
		name: "planned lookups", table: spreadTable, model: eventsWithLinks,
		text: "SELECT id, dst, tag FROM EVENTS JOIN link ON k = src",
	},
	{
		name: "recursion", table: spreadTable, model: func(_ []event, links []link) bag { return reachable(5, links) },
		text: "opgraph a on owners { edges = " + readAll + `;
			step = receive frontier | join edges on node = src | project dst;
			values (5) as (node) | recurse frontier by node distinct using step | tree out; }` + toClient,
	},
}

func (s *shape) has(text string) bool { return strings.Contains(s.text, text) }

// onHosts reports whether the answer must cover hosts.
func (s *shape) onHosts() bool { return s.has("EVENTS") }

// exchanges reports whether a host may depend on peers other than the proxy.
func (s *shape) exchanges() bool { return s.has("on owners") || s.has("JOIN") || s.table != "" }
