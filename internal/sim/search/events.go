package search

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/vri"
)

// events is the table that every host has. Its argument is the number of the query,
// whose request says how the reading goes.
type events struct {
	run  *run
	host int
	rt   vri.Runtime
}

const (
	eventsInBatch = 3
	// hangPoll is how often a read that hangs looks at its context.
	hangPoll = time.Second
)

func (events) Info() access.Info {
	return access.Info{Name: "events", Columns: batch.Schema{
		{Name: "host", Type: batch.TextType}, {Name: "pad", Type: batch.TextType},
		{Name: "id", Type: batch.IntType}, {Name: "k", Type: batch.IntType}, {Name: "next", Type: batch.IntType},
	}}
}

func (s events) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	number := int(req.Args[0].Int)
	// Half the hosts read at once the second time, as from a cache. Rows that were
	// streamed then come again by another way, with the answer.
	cached := s.host%2 == 0 && slices.ContainsFunc(s.run.scans, func(c *scan) bool {
		return c.host == s.host && c.query == number && c.to < forever
	})
	record := &scan{span{s.run.fleet.Elapsed(), forever}, s.host, number}
	s.run.scans = append(s.run.scans, record)
	defer func() { record.to = s.run.fleet.Elapsed() }()

	q, rows, stats := s.run.queries[number], s.run.rows[s.host], access.Stats{Files: 1}
	switch q.quirkOf(s.host) {
	case denies:
		return access.Stats{Problems: []access.Problem{{Kind: access.Denied, Path: "events", Reason: "permission denied"}}}, nil
	case breaks:
		rows /= 2
		stats = access.Stats{Files: min(rows, 1), Problems: []access.Problem{{Kind: access.Failed, Path: "events", Reason: "input/output error"}}}
	}
	pace := q.pace * time.Duration(1+s.host%3) / 3
	if cached {
		pace = 0
	}
	out, size := batch.New(req.Columns), min(eventsInBatch, req.BatchRows)
	for first := 0; first < rows; first += size {
		if err := s.sleep(ctx, pace); err != nil {
			return stats, err
		}
		out.Reset(min(size, rows-first))
		for c, column := range req.Columns {
			for i := range out.Rows {
				out.Cols[c].Set(i, valueOf(column.Name, req.Host.Name, eventOf(s.host, first+i), q.pad))
			}
		}
		if err := req.Emit(0, out); err != nil {
			return stats, err
		}
	}
	for q.quirkOf(s.host) == hangs {
		if err := s.sleep(ctx, hangPoll); err != nil {
			return stats, err
		}
	}
	return stats, nil
}

func (s events) sleep(ctx context.Context, d time.Duration) error {
	if !s.rt.Await(func(resume func()) { s.rt.After(d, resume) }) {
		return context.Canceled
	}
	return ctx.Err()
}

// noise does not compress, so padded rows fill chunks and inboxes.
var noise = sync.OnceValue(func() string {
	text, random := make([]byte, 4<<20), rand.NewPCG(1, 1)
	for i := range text {
		text[i] = '0' + byte(random.Uint64()%64)
	}
	return string(text)
})

func valueOf(column, host string, e event, pad int) batch.Value {
	switch column {
	case "host":
		return batch.TextValue(host)
	case "pad":
		at := int(e.id*77_773) % (len(noise()) - pad)
		return batch.TextValue(noise()[at : at+pad])
	case "id":
		return batch.IntValue(e.id)
	case "k":
		return batch.IntValue(e.k)
	default:
		return batch.IntValue(e.next)
	}
}
