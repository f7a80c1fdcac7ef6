package sim_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/generate"
	"github.com/pierql/pier/internal/sim"
)

var (
	peers   = flag.Int("peers", 600, "the size of the large fleet")
	joiners = flag.Int("joiners", 80, "the size of the fleet that is built by joining")
)

var star = sim.Network{Topology: "star", Congestion: "fifo"}

// statuses counts the live peers' requests by splitting their logs' lines.
func statuses(t *testing.T, f *sim.Fleet) map[int64]int64 {
	t.Helper()
	counts := map[int64]int64{}
	for _, p := range f.Live() {
		var log bytes.Buffer
		if err := generate.AccessLog(&log, p.Data()); err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(log.String()) {
			_, afterRequest, _ := strings.Cut(line, `" `)
			status, err := strconv.ParseInt(afterRequest[:3], 10, 64)
			if err != nil {
				t.Fatal(err)
			}
			counts[status]++
		}
	}
	return counts
}

func countStatuses(t *testing.T, f *sim.Fleet) *sim.Result {
	t.Helper()
	f.ResetTraffic()
	r := f.Query(f.Peers[0], "SELECT status, count(*) FROM access_log GROUP BY 1", client.Options{})
	if r.Err != nil {
		t.Fatal(r.Err)
	}
	got := map[int64]int64{}
	for i := range r.Rows.Rows {
		got[r.Rows.Cols[0].Ints[i]] += r.Rows.Cols[1].Ints[i]
	}
	if want := statuses(t, f); !maps.Equal(got, want) || r.Rows.Rows != len(want) {
		t.Fatalf("got %v\nwant %v", got, want)
	}
	return r
}

func TestAggregateOverALargeFleet(t *testing.T) {
	small := countStatuses(t, start(t, sim.Config{Seed: 1, Peers: 100, Records: 20, Network: star}))
	f := start(t, sim.Config{Seed: 1, Peers: *peers, Records: 20, Network: star})
	r := countStatuses(t, f)
	f.Run(time.Second) // for the stop to spread
	_, busiest := f.Traffic()
	t.Logf("%v at 100 peers and %v at %d, with at most %d messages into one", small.Took(), r.Took(), *peers, busiest.Messages)
	if !r.Report.Complete || r.Took() > 2*time.Second || r.Took() > small.Took()*5/2 || busiest.Messages > 200 {
		t.Errorf("complete: %v", r.Report.Complete)
	}

	dead := map[string]string{}
	for _, p := range f.Kill(*peers/10, f.Peers[0]) {
		dead[p.Name] = "unreachable"
	}
	r = countStatuses(t, f)
	t.Logf("%v with a tenth dead", r.Took())
	named := map[string]string{}
	for _, m := range r.Report.Missing {
		named[m.Host] = m.State
	}
	if !maps.Equal(named, dead) || r.Report.Complete || r.Report.Answered != *peers-len(dead) {
		t.Errorf("%d are dead; %d were named and %d answered", len(dead), len(named), r.Report.Answered)
	}
}

// hops returns the mean length of routes from random peers to random keys, each of
// which must end at the peer nearest to its key.
func hops(t *testing.T, f *sim.Fleet) float64 {
	t.Helper()
	const routes = 2000
	index, keys := map[string]*sim.Peer{}, []dht.Key{}
	for _, p := range f.Peers {
		index[string(p.ID)], keys = p, append(keys, dht.KeyOf(p.ID))
	}
	total := 0
	for route := range routes {
		key, at := dht.KeyOf(f.Peers[0].ID+"/"+f.Peers[route%len(f.Peers)].ID), f.Peers[f.Rand().IntN(len(f.Peers))]
		for next, more := at.DHT.NextHop(key); more; next, more = at.DHT.NextHop(key) {
			at = index[string(next)]
			total++
		}
		for _, other := range keys {
			if key.CompareDistance(other, keys[at.Index]) < 0 {
				t.Fatalf("a route stopped short, at %s", at.Name)
			}
		}
	}
	return float64(total) / routes
}

func TestShortcutTablesRouteLikeJoinedOnes(t *testing.T) {
	shortcut := hops(t, start(t, sim.Config{Seed: 1, Peers: *joiners}))
	joined := hops(t, start(t, sim.Config{Seed: 1, Peers: *joiners, Roster: true}))
	t.Logf("%.3f hops with the shortcut and %.3f after joining", shortcut, joined)
	if math.Abs(shortcut/joined-1) > 0.05 {
		t.Fail()
	}
}

func TestSeedReplaysAFleet(t *testing.T) {
	run := func(seed uint64) string {
		network := sim.Network{Topology: "transit-stub", Congestion: "fair"}
		f := start(t, sim.Config{Seed: seed, Peers: 20, Records: 30, Roster: true, Published: true, Network: network})
		var trace strings.Builder
		for _, text := range []string{
			"SELECT a.host, b.host, count(*) FROM access_log a JOIN access_log b USING (client_ip) GROUP BY 1, 2",
			"SELECT now(), * FROM syslog LIMIT 100",
			"SELECT * FROM hosts",
			"EXPLAIN ANALYZE SELECT count(DISTINCT path), approx_count_distinct(client_ip) FROM access_log",
		} {
			f.After(150*time.Millisecond, func() { f.Kill(1, f.Peers[0]) })
			r := f.Query(f.Peers[0], text, client.Options{})
			if r.Err != nil {
				t.Fatal(r.Err)
			}
			sent, _ := f.Traffic()
			fmt.Fprintln(&trace, string(r.Rows.Encode(nil)), *r.Report, r.Took(), sent)
		}
		return trace.String()
	}
	if first := run(1); first != run(1) || first == run(2) {
		t.Error("a run must depend on its seed and on nothing else")
	}
}
