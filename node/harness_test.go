package node_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/dht/dhttest"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/node"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/published"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

// world is a simulated fleet in which every host has the table numbers.
type world struct {
	*dhttest.Fleet
	t       *testing.T
	hosts   []*host
	members []roster.Member
	queries int
	// holds says that hosts keep published tables.
	holds bool
}

type host struct {
	*dhttest.Peer
	name string
	node *node.Node
	// The table numbers holds 0 up to rows, and each batch takes pace to read.
	rows int
	pace time.Duration
	// stats is what a scan reports.
	stats access.Stats
	// distrusts makes the host refuse every signature.
	distrusts      bool
	scans, running int
}

func newWorld(t *testing.T, seed uint64, n, rows int) *world {
	w := &world{Fleet: dhttest.New(seed, n), t: t}
	t.Cleanup(w.Close)
	for _, p := range w.Peers {
		h := w.add(p, rows)
		w.members = append(w.members, roster.Member{Peer: p.DHT.Self(), Name: h.name})
	}
	return w
}

func (w *world) add(p *dhttest.Peer, rows int) *host {
	h := &host{Peer: p, name: fmt.Sprintf("h%04d", len(w.hosts)), rows: rows, stats: access.Stats{Files: 1}}
	w.hosts = append(w.hosts, h)
	w.boot(h)
	return h
}

func (w *world) boot(h *host) {
	h.running = 0
	var store *published.Store
	if w.holds {
		store = must(published.New(published.Config{
			Runtime: h.Runtime, DHT: h.DHT, Members: func() []roster.Member { return w.members },
			Verify: func(name, _, _ []byte, _ time.Time) (string, error) { return string(name), nil },
		}))
	}
	h.node = node.New(node.Config{
		Published: store,
		Runtime:   h.Runtime, DHT: h.DHT, Host: &access.Host{Name: h.name}, Sources: []access.Source{numbers{h, h.Runtime}},
		Members: func() []roster.Member { return w.members },
		Verify: func(_, _, _ []byte, _ time.Time) (string, error) {
			if h.distrusts {
				return "", errors.New("the signature does not match")
			}
			return "operator", nil
		},
	})
}

func (w *world) restart(h *host) {
	h.Restart()
	w.boot(h)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type numbers struct {
	h  *host
	rt vri.Runtime
}

func (numbers) Info() access.Info {
	return access.Info{Name: "numbers", Columns: batch.Schema{{Name: "host", Type: batch.TextType}, {Name: "n", Type: batch.IntType}}}
}

func (s numbers) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	const batchRows = 500
	h := s.h
	h.scans++
	h.running++
	defer func() {
		if s.rt == h.Runtime {
			h.running--
		}
	}()
	b := batch.New(req.Columns)
	for first := 0; first < h.rows; first += batchRows {
		s.rt.Await(func(resume func()) { s.rt.After(h.pace, resume) })
		b.Reset(min(batchRows, h.rows-first))
		for _, v := range b.Cols {
			for i := range v.Strs {
				v.Strs[i] = h.name
			}
			for i := range v.Ints {
				v.Ints[i] = int64(first + i)
			}
		}
		if err := errors.Join(ctx.Err(), req.Emit(0, b)); err != nil {
			return h.stats, err
		}
	}
	return h.stats, nil
}

// result is a node.Client that keeps what it is sent.
type result struct {
	rt     vri.Runtime
	rows   *batch.Batch
	end    *wire.End
	cancel func()
	// stall is how long the client takes over each frame.
	stall time.Duration
}

func (r *result) Begin(schema batch.Schema) { r.rows = batch.New(schema) }

func (r *result) End(end *wire.End) { r.end = end }

func (r *result) Rows(frame []byte) error {
	r.rt.Await(func(resume func()) { r.rt.After(r.stall, resume) })
	if r.end != nil {
		return errors.New("rows after the end")
	}
	b := r.rows.Like()
	_, err := b.Decode(wire.Payload(frame))
	r.rows.Append(b)
	return err
}

func (r *result) missing() map[string]wire.MissingHost_State {
	missing := map[string]wire.MissingHost_State{}
	for _, m := range r.end.GetCoverage().GetMissing() {
		missing[m.Host] = m.State
	}
	return missing
}

const timeout = time.Minute

func (w *world) submit(proxy *host, text string) *result {
	w.queries++
	spec := &wire.Query{
		Version: wire.Version, Id: fmt.Appendf(nil, "%016d", w.queries), Text: []byte(text), Proxy: []byte(proxy.ID),
		Now: w.Now().UnixNano(), Expires: w.Now().Add(timeout).UnixNano(), TimeoutNanos: int64(timeout),
	}
	r := &result{rt: proxy.Runtime}
	r.cancel = proxy.node.Submit(&wire.SignedQuery{Query: wire.Marshal(spec)}, nil, r)
	return r
}

func (w *world) wait(r *result) *result {
	w.t.Helper()
	if !w.RunUntil(timeout+time.Second, func() bool { return r.end != nil }) {
		w.t.Fatal("the query outlived its timeout")
	}
	return r
}

func (w *world) run(text string) *result {
	w.t.Helper()
	return w.wait(w.submit(w.hosts[0], text))
}

// wantQuiet checks that, within a time, no live host scans or holds a query.
func (w *world) wantQuiet(within time.Duration) {
	w.t.Helper()
	w.Run(within)
	for _, h := range w.hosts {
		if h.Up() && (h.running > 0 || h.node.Queries() > 0) {
			w.t.Fatalf("after %s, %s has %d scans and %d queries", within, h.name, h.running, h.node.Queries())
		}
	}
}

// plans all give rows of host, n and how often that pair was seen, each by
// another way of moving rows.
var plans = []struct{ name, text string }{
	{"merged in the tree", `
		opgraph a on all { scan numbers | partial group by host, n: count(*) as seen | tree t; }
		opgraph b on proxy { receive t | merge | result; }`},
	{"streamed", `
		opgraph a on all { scan numbers | project host, n, 1 as seen | tree t; }
		opgraph b on proxy { receive t | result; }`},
	{"rehashed", `
		opgraph a on all { scan numbers | put p by n; }
		opgraph b on owners { receive p | group by host, n: count(*) as seen | tree t; }
		opgraph c on proxy { receive t | result; }`},
	{"joined with a broadcast", `
		opgraph a on all { scan numbers | partial group: min(n) as least | tree m; }
		opgraph b on proxy { receive m | merge | broadcast low; }
		opgraph c on all {
		  floor = receive low;
		  scan numbers | join floor on n >= least | partial group by host, n: count(*) as seen | tree t;
		}
		opgraph d on proxy { receive t | merge | result; }`},
}

// check holds an answer of one of plans to the promise: no row twice, and every
// host either whole or named, in a state that is true.
func (w *world) check(r *result) {
	w.t.Helper()
	got := map[string]map[int64]bool{}
	for i := range r.rows.Rows {
		name, n := r.rows.Cols[0].Strs[i], r.rows.Cols[1].Ints[i]
		if got[name] == nil {
			got[name] = map[int64]bool{}
		}
		if got[name][n] || r.rows.Cols[2].Ints[i] != 1 {
			w.t.Fatalf("row %d of %s was counted twice", n, name)
		}
		got[name][n] = true
	}
	if r.end.Status != wire.End_FINISHED {
		if r.rows.Rows > 0 || r.end.GetCoverage().GetComplete() {
			w.t.Fatalf("a failed query gave an answer: %v", r.end)
		}
		return
	}
	missing, c := r.missing(), r.end.Coverage
	if c.Complete != (len(missing) == 0) || int(c.Expected) != len(w.members) || int(c.Answered) != len(w.members)-len(missing) {
		w.t.Fatalf("the report does not add up: %v", r.end)
	}
	if r.end.Reason != "" {
		return // Partitions were lost, so any host may lack rows, as the reason says.
	}
	for _, h := range w.hosts {
		switch state, named := missing[h.name]; {
		case !named && len(got[h.name]) != h.rows:
			w.t.Fatalf("%s gave %d of %d rows and is not named: %v", h.name, len(got[h.name]), h.rows, r.end)
		case named && state != wire.MissingHost_PARTIAL && state != wire.MissingHost_TIMED_OUT && len(got[h.name]) > 0:
			w.t.Fatalf("%s is %s, yet gave %d rows", h.name, state, len(got[h.name]))
		}
	}
}

func (w *world) wantMissing(r *result, want map[string]wire.MissingHost_State) {
	w.t.Helper()
	if got := r.missing(); r.end.Status != wire.End_FINISHED || fmt.Sprint(got) != fmt.Sprint(want) {
		w.t.Fatalf("got %v\nwant missing %v", r.end, want)
	}
	w.check(r)
}
