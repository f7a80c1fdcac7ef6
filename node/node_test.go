package node_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri/simulated"
)

var seeds = flag.Int("seeds", 120, "how many fault schedules to try")

type states = map[string]wire.MissingHost_State

func TestEveryPlanIsExact(t *testing.T) {
	for _, plan := range plans {
		// Few rows travel in the tree and many go around it. 150 hosts of 3,000 each
		// fit alone and overflow together.
		for _, size := range []struct{ hosts, rows int }{{1, 10}, {8, 10}, {4, 30_000}, {150, 3000}} {
			t.Run(fmt.Sprint(plan.name, size), func(t *testing.T) {
				w := newWorld(t, 1, size.hosts, size.rows)
				w.wantMissing(w.run(plan.text), nil)
				w.wantQuiet(time.Second)
			})
		}
	}
}

func TestAThousandHostsWithATenthDead(t *testing.T) {
	w := newWorld(t, 2, 1000, 3)
	dead := states{}
	for i := 5; i < len(w.hosts); i += 10 {
		w.hosts[i].Crash()
		dead[w.hosts[i].name] = wire.MissingHost_UNREACHABLE
	}
	w.wantMissing(w.run(plans[0].text), dead)
}

func TestCountsMergeOnTheirWay(t *testing.T) {
	w := newWorld(t, 3, 500, 1000)
	w.hosts[0].Received = simulated.Traffic{}
	r := w.run(`opgraph a on all { scan numbers | partial group by n: count(*) as c | tree t; }
		opgraph b on proxy { receive t | merge | select c = 500 | group: count(*) as groups | result; }`)
	if got := r.rows.Cols[0].Ints[0]; got != 1000 {
		t.Fatalf("%d groups have every host", got)
	}
	// Unmerged, 16 kB would come from each host.
	if got := w.hosts[0].Received; got.Bytes > 30*16_000 || got.Messages > 200 {
		t.Errorf("the proxy received %+v", got)
	}
}

func TestRandomFaults(t *testing.T) {
	answers := 0
	// In these, a host pulls a broadcast from a proxy that it had lost touch with.
	schedules := []uint64{375, 611}
	for seed := range uint64(*seeds) {
		schedules = append(schedules, seed)
	}
	for _, seed := range schedules {
		plan := plans[seed%uint64(len(plans))]
		t.Run(fmt.Sprintf("seed %d %s", seed, plan.name), func(t *testing.T) {
			w := newWorld(t, seed, 3+int(seed%14), 0)
			random := w.Rand()
			for _, h := range w.hosts {
				h.rows = []int{1, 700, 9000}[random.IntN(3)]
				h.pace = time.Duration(random.IntN(60)) * time.Millisecond
			}
			for range 1 + random.IntN(3) {
				h, other := w.hosts[1+random.IntN(len(w.hosts)-1)], w.hosts[random.IntN(len(w.hosts))]
				faults := []func(){
					h.Crash,
					func() { w.restart(h) },
					func() { h.Pause(3 * time.Second) },
					func() { w.Break(h.Host, other.Host) },
					func() { w.Partition(h.Host); w.After(3*time.Second, w.Heal) },
					func() { w.Block(func(from, to *simulated.Host) bool { return from == h.Host && to == other.Host }) },
				}
				w.After(time.Duration(random.IntN(900))*time.Millisecond, faults[random.IntN(len(faults))])
			}
			r := w.run(plan.text)
			if w.check(r); r.end.Status == wire.End_FINISHED {
				answers++
			}

			w.Run(5 * time.Second)
			w.Heal()
			for _, h := range w.hosts {
				if h.rows = 2; !h.Up() {
					w.restart(h)
				}
			}
			w.wantMissing(w.run(plan.text), nil)
			w.wantQuiet(2 * timeout)
		})
	}
	if flag.Lookup("test.run").Value.String() == "" && answers < *seeds*9/10 {
		t.Errorf("only %d of %d queries gave an answer", answers, *seeds)
	}
}

func TestLosingAnOwnerStartsAgain(t *testing.T) {
	w := newWorld(t, 4, 6, 5000)
	for _, h := range w.hosts {
		h.pace = 100 * time.Millisecond
	}
	w.After(500*time.Millisecond, w.hosts[3].Crash)
	r := w.run(plans[2].text)
	w.wantMissing(r, states{"h0003": wire.MissingHost_UNREACHABLE})
	if r.end.Coverage.Recoveries != 1 {
		t.Errorf("got %v", r.end)
	}
}

func TestAHostThatRestartsMidStreamIsPartial(t *testing.T) {
	w := newWorld(t, 5, 4, 5000)
	w.hosts[2].pace = 100 * time.Millisecond
	w.After(700*time.Millisecond, func() { w.restart(w.hosts[2]) })
	w.wantMissing(w.run(plans[1].text), states{"h0002": wire.MissingHost_PARTIAL})
}

func TestEachWayOfMissing(t *testing.T) {
	w := newWorld(t, 6, 8, 10)
	denied, failed := []access.Problem{{Kind: access.Denied, Path: "/a"}}, []access.Problem{{Kind: access.Failed, Path: "/b"}}
	w.hosts[1].pace = time.Hour
	w.hosts[2].distrusts = true
	w.hosts[3].rows, w.hosts[3].stats = 0, access.Stats{Problems: denied}
	w.hosts[4].rows, w.hosts[4].stats = 0, access.Stats{Problems: failed}
	w.hosts[5].stats.Problems = failed
	w.hosts[6].rows, w.hosts[6].stats = 0, access.Stats{Absent: "no file matches /c"}
	w.wantMissing(w.run(plans[0].text), states{
		"h0001": wire.MissingHost_TIMED_OUT, "h0002": wire.MissingHost_DENIED, "h0003": wire.MissingHost_DENIED,
		"h0004": wire.MissingHost_FAILED, "h0005": wire.MissingHost_PARTIAL,
	})
	if w.hosts[2].scans > 0 {
		t.Error("a host ran a query that it could not verify")
	}
}

func TestANewcomerDoesNotMakeUpTheNumber(t *testing.T) {
	w := newWorld(t, 7, 5, 10)
	w.members = w.members[:4]
	w.hosts[1].Crash()
	r := w.run(plans[0].text)
	if c := r.end.Coverage; c.Complete || c.Expected != 5 || c.Answered != 4 || len(c.Missing) != 1 || c.Missing[0].Host != "h0001" {
		t.Fatalf("got %v", r.end)
	}
}

func TestANewcomerThatRunsOneStageOfTwoIsPartial(t *testing.T) {
	w := newWorld(t, 7, 5, 10)
	w.members = w.members[:4]
	w.hosts[4].pace = time.Second
	w.After(1500*time.Millisecond, w.hosts[4].Crash)
	r := w.run(`opgraph a on all { scan numbers | partial group: count(*) as n | tree m; }
		opgraph b on proxy { receive m | merge | project n as total | broadcast totals; }
		opgraph c on all { all_rows = receive totals; scan numbers | join all_rows | partial group: count(*) as n | tree t; }
		opgraph d on proxy { receive t | merge | result; }`)
	if c := r.end.Coverage; c.Complete || len(c.Missing) != 1 || c.Missing[0].State != wire.MissingHost_PARTIAL {
		t.Fatalf("got %v", r.end)
	}
}

func TestAPickedHostThatRestartsIsAskedAgain(t *testing.T) {
	w := newWorld(t, 8, 4, 10)
	w.hosts[2].pace = time.Second
	w.After(100*time.Millisecond, func() { w.restart(w.hosts[2]) })
	r := w.run(`opgraph a on all where host = 'h0002' { scan numbers | tree t; } opgraph b on proxy { receive t | result; }`)
	if !r.end.GetCoverage().GetComplete() || r.rows.Rows != 10 {
		t.Fatalf("got %v", r.end)
	}
}

func TestOnlyPickedHostsScan(t *testing.T) {
	w := newWorld(t, 8, 120, 1)
	w.hosts[119].Crash()
	for pattern, want := range map[string]int{"h001_": 10, "h00__": 100, "none": 0} {
		r := w.run(`opgraph a on all where host like '` + pattern + `' { scan numbers | tree t; } opgraph b on proxy { receive t | result; }`)
		scans := 0
		for _, h := range w.hosts {
			scans, h.scans = scans+h.scans, 0
		}
		if c := r.end.Coverage; !c.Complete || int(c.Expected) != want || r.rows.Rows != want || scans != want {
			t.Errorf("%s: %d rows from %d scans, and %v", pattern, r.rows.Rows, scans, r.end)
		}
	}
}

func TestRowsLargerThanAMessage(t *testing.T) {
	const size = 3 * limits.ChunkBytes
	w := newWorld(t, 9, 3, size/32)
	r := w.run(`opgraph a on all { scan numbers | group: string_agg(md5(host || n), '') as big | put p by length(big); }
		opgraph b on owners { receive p | tree t; } opgraph c on proxy { receive t | result; }`)
	if !r.end.GetCoverage().GetComplete() || r.rows.Rows != 3 || len(r.rows.Cols[0].Strs[2]) != size {
		t.Fatalf("got %d rows and %v", r.rows.Rows, r.end)
	}
}

const wideRows = `opgraph a on all { scan numbers | project host, n, 1 as seen, repeat(md5(host || n), 8) as filler | tree t; }
	opgraph b on proxy { receive t | %s result; }`

func TestAStalledClientStallsTheScans(t *testing.T) {
	w := newWorld(t, 10, 4, 100_000_000)
	r := w.submit(w.hosts[0], fmt.Sprintf(wideRows, ""))
	r.stall = time.Hour
	w.Run(10 * time.Second)
	if got := w.hosts[0].Received.Bytes; got > limits.InboxBytes || w.hosts[1].running != 1 {
		t.Fatalf("the proxy took %d bytes", got)
	}
	r.cancel()
	w.wantQuiet(time.Second)
}

func TestAFullInboxLosesNothing(t *testing.T) {
	// Each host's first chunks, which do not compress, together overfill the inbox.
	w := newWorld(t, 11, 100, 1500)
	var filler []string
	for i := range 8 {
		filler = append(filler, fmt.Sprintf("md5(host || n || '-%d')", i))
	}
	r := w.submit(w.hosts[0], `opgraph a on all { scan numbers | project host, n, `+strings.Join(filler, " || ")+` as filler | tree t; }
		opgraph b on proxy { receive t | project host, n, length(filler) / 256 as seen | result; }`)
	r.stall = 50 * time.Millisecond
	w.wantMissing(w.wait(r), nil)
}

func TestALimitStopsTheScans(t *testing.T) {
	w := newWorld(t, 12, 4, 100_000_000)
	if r := w.run(fmt.Sprintf(wideRows, "limit 7 |")); r.rows.Rows != 7 || !r.end.Coverage.Complete {
		t.Fatalf("got %d rows and %v", r.rows.Rows, r.end)
	}
}

func TestWorkEndsWithItsProxy(t *testing.T) {
	w := newWorld(t, 13, 20, 100_000_000)
	for _, h := range w.hosts {
		h.pace = time.Second
	}
	w.submit(w.hosts[0], plans[0].text)
	w.Run(time.Second)
	w.hosts[0].Crash()
	w.wantQuiet(limits.QueryLease + 10*time.Second)
}
