package node

import (
	"time"

	"github.com/pierql/pier/internal/limits"
)

// endedQueries remembers the ids of queries that have ended, for as long as
// they could be replayed.
type endedQueries struct {
	ids   map[string]struct{}
	order []endedQuery
	// floor is when the last id that was forgotten early had ended. A query
	// signed before then may be that one.
	floor time.Time
}

type endedQuery struct {
	id           string
	ended, until time.Time
}

func (e *endedQueries) add(id string, expires, now time.Time) {
	for len(e.order) > 0 && (now.After(e.order[0].until) || len(e.order) >= limits.EndedQueries) {
		oldest := e.order[0]
		if !now.After(oldest.until) {
			e.floor = oldest.ended
		}
		delete(e.ids, oldest.id)
		e.order = e.order[1:]
	}
	if _, known := e.ids[id]; known {
		return
	}
	if e.ids == nil {
		e.ids = map[string]struct{}{}
	}
	e.ids[id] = struct{}{}
	e.order = append(e.order, endedQuery{id: id, ended: now, until: expires.Add(limits.ClockSkew)})
}

func (e *endedQueries) has(id string, signed time.Time) bool {
	_, known := e.ids[id]
	return known || signed.Before(e.floor)
}
