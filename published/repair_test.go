package published

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/pierql/pier/dht/dhttest"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/simulated"
)

// repairTime covers noticing a death, with no query running, and mending it.
const repairTime = 10 * time.Second

func TestTwoDeathsAtATimeLoseNothing(t *testing.T) {
	seeds(t, 8, func(t *testing.T, seed uint64) {
		f := newFleet(t, seed, 8)
		r := f.rows("a", "t", 256)
		f.publish(f.any(), r, hour)
		f.Run(time.Duration(f.Rand().Int64N(int64(2 * time.Minute))))
		for range 3 {
			crash(f.nearestLive(f.Rand().IntN(256))[:2]...)
			if seed%2 == 0 {
				f.reads(f.any(), "t", r)
			}
			f.Run(repairTime)
			f.placed(r)
			if got := f.copies("t"); got != min(3, len(f.Live())) {
				t.Errorf("%d copies", got)
			}
		}
		f.allRead("t", r)
	})
}

func TestLossIsReportedQuickly(t *testing.T) {
	seeds(t, 4, func(t *testing.T, seed uint64) {
		f := newFleet(t, seed, 8)
		a, b := f.rows("a", "t", 512), f.rows("b", "t", 1)
		f.publish(f.any(), a, hour)
		f.publish(f.any(), b, hour)
		doomed := f.nearestLive(0)[:3]
		var want []int
		for _, r := range []*rows{a, b} {
			for _, info := range r.manifest.Segments {
				if holders := f.nearestLive(int(info.Partition))[:3]; !slices.ContainsFunc(holders, func(p *dhttest.Peer) bool { return !slices.Contains(doomed, p) }) {
					want = append(want, int(info.Partition))
				}
			}
		}
		crash(doomed...)
		p, start := f.any(), f.Elapsed()
		snap := f.snapshot(p, p, "t", f.sees(p, "t", a, b).Live)
		if lost := f.scan(p, snap, a, b); !slices.Equal(lost, want) {
			t.Errorf("lost %v, want %v", lost, want)
		}
		if took := f.Elapsed() - start; took > 8*time.Second {
			t.Errorf("%d lost segments took %v of simulated time", len(want), took)
		}
		for i, m := range f.stores[p].Homes(0) {
			if m.Peer.ID != doomed[i].ID || f.stores[p].Holders(0)[i].Peer.ID != f.nearestLive(0)[i].ID {
				t.Errorf("home or holder %d is wrong", i)
			}
		}
		if got := f.copies("t"); got != 0 {
			t.Errorf("%d copies", got)
		}
		f.restart(doomed[1])
		if lost := f.scan(p, snap, a, b); lost != nil {
			t.Errorf("with a holder back, lost %v", lost)
		}
		f.Run(repairTime)
		f.placed(a)
	})
}

func TestARenewalRestoresWhatWasLost(t *testing.T) {
	f := newFleet(t, 1, 8)
	r := f.rows("a", "t", 256)
	f.publish(f.any(), r, hour)
	crash(f.nearestLive(0)[:3]...)
	all, _ := f.onDisks(r)
	lost := len(slices.DeleteFunc(all, func(n int) bool { return n > 0 }))
	if wanted := f.publish(f.any(), r, hour); wanted < lost || wanted == len(r.segments) {
		t.Errorf("%d segments were lost, and %d wanted", lost, wanted)
	}
	f.placed(r)
}

func TestTheWholeFleetRestarts(t *testing.T) {
	seeds(t, 3, func(t *testing.T, seed uint64) {
		f := newFleet(t, seed, 8)
		r, brief := f.rows("a", "t", 256), f.rows("b", "t", 20)
		f.publish(f.any(), brief, time.Minute)
		f.publish(f.any(), r, hour)
		crash(f.Peers...)
		f.Run(10 * time.Minute)
		for _, p := range f.Peers {
			f.restart(p)
			f.Run(time.Duration(seed) * 20 * time.Second)
		}
		f.allRead("t", r)
		f.Run(3 * time.Minute)
		f.deleted(brief)
		f.exactly(r)
	})
}

// exactly checks that the three nearest peers have each segment, and that little
// is left on others: a file is rewritten only when a quarter of it is unused.
func (f *fleet) exactly(r *rows) {
	f.t.Helper()
	f.placed(r)
	all, _ := f.onDisks(r)
	total := 0
	for _, n := range all {
		total += n
	}
	if got := f.copies(r.manifest.Table); got != 3 || total > 4*len(all) {
		f.t.Fatalf("%d copies of the rarest segment, and %d of all %d", got, total, len(all))
	}
}

func TestRowsMoveToPeersThatJoin(t *testing.T) {
	seeds(t, 3, func(t *testing.T, seed uint64) {
		f := newFleet(t, seed, 2)
		r := f.rows("a", "t", 256)
		f.publish(f.any(), r, hour)
		for range 10 {
			f.join()
		}
		f.reads(f.Peers[11], "t", r)
		f.Run(repairTime)
		f.placed(r)
		f.Run(2 * time.Minute)
		f.exactly(r)
		crash(f.Peers[:2]...)
		f.reads(f.any(), "t", r)
	})
}

func TestDamageIsMended(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"a byte of a segment":  func(b []byte) []byte { b[len(b)-1]++; return b },
		"a byte of the header": func(b []byte) []byte { b[36]++; return b },
		"the count":            func(b []byte) []byte { b[3] = 0xff; return b },
		"cut short":            func(b []byte) []byte { return b[:len(b)-100] },
		"emptied":              func([]byte) []byte { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 1, 3)
			r := f.rows("a", "t", 30)
			f.publish(f.any(), r, hour)
			for _, p := range f.Peers {
				p.Crash()
				packs, _ := p.Blobs().List()
				for _, pack := range packs {
					f.must(p.Blobs().Put(pack, damage(readBlob(p.Blobs(), pack))))
				}
				f.restart(p)
				if p.Index == 0 {
					f.reads(p, "t", r)
				}
				f.Run(repairTime)
			}
			crash(f.Peers...)
			for _, p := range f.Peers {
				f.restart(p)
				f.reads(p, "t", r)
				p.Crash()
			}
		})
	}
}

func TestAWipedPeerRecovers(t *testing.T) {
	f := newFleet(t, 1, 4)
	r := f.rows("a", "t", 256)
	f.publish(f.any(), r, hour)
	p := f.any()
	p.Wipe()
	f.Partition(p.Host)
	f.restart(p)
	_, err := f.tryFind(p, "t")
	f.refused(err, "cannot tell which tables are published")
	f.Heal()
	f.reads(p, "t", r)
	f.Run(repairTime)
	f.placed(r)
}

func TestNewerFormatsAreRefused(t *testing.T) {
	f := newFleet(t, 1, 2)
	f.must(f.Peers[0].Blobs().Put("0000000000000001.pack2"))
	f.Peers[1].Runtime.Disk().Write(catalogTable, []vri.Record{{Key: formatKey, Value: []byte("2")}}, nil)
	f.Run(time.Second)
	for _, p := range f.Peers {
		p.Restart()
		_, err := New(f.config(p))
		f.refused(err, "newer release")
	}
}

func TestAFullDiskIsPassedOver(t *testing.T) {
	seeds(t, 3, func(t *testing.T, seed uint64) {
		f := newFleet(t, seed, 5)
		full, r := f.Peers[0], f.rows("a", "t", 256)
		threeCopies := func() {
			t.Helper()
			if all, _ := f.onDisks(r); slices.Min(all) < 3 {
				t.Fatalf("at %v: %v", f.Elapsed(), all)
			}
		}
		full.DiskFull = true
		f.publish(f.any(), r, hour)
		threeCopies()
		f.allRead("t", r)
		f.Run(3 * time.Minute)
		threeCopies()
		crash(f.Peers[1])
		f.Run(repairTime)
		threeCopies()

		f.Peers[2].DiskFull = true
		f.refused(f.try(f.rows("a", "t", 256)), "no space left")
		f.allRead("t", r)

		full.DiskFull, f.Peers[2].DiskFull = false, false
		f.Run(3 * time.Minute)
		f.exactly(r)
		crash(f.Peers...)
		f.restart(full)
		f.sees(full, "t", r)
	})
}

func TestFindIsLocalAndNeverStale(t *testing.T) {
	faults := map[string]func(f *fleet, p *dhttest.Peer) (end func()){
		"none": func(*fleet, *dhttest.Peer) func() { return func() {} },
		"down": func(f *fleet, p *dhttest.Peer) func() { p.Crash(); return func() { f.restart(p) } },
		"stalled": func(_ *fleet, p *dhttest.Peer) func() {
			p.Pause(2500 * time.Millisecond)
			return func() {}
		},
		"cut off": func(f *fleet, p *dhttest.Peer) func() { f.Partition(p.Host); return f.Heal },
		"long cut off": func(f *fleet, p *dhttest.Peer) func() {
			f.Partition(p.Host)
			f.Run(time.Minute)
			return f.Heal
		},
		"cut off from the proxy": func(f *fleet, _ *dhttest.Peer) func() {
			f.Block(func(from, to *simulated.Host) bool { return from.Index+to.Index == 1 })
			f.Run(10 * time.Second)
			return func() {}
		},
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			seeds(t, 4, func(t *testing.T, seed uint64) {
				f := newFleet(t, seed, 6)
				proxy, reader := f.Peers[0], f.Peers[1]
				old, next := f.rows("a", "t", 10), f.rows("a", "t", 10)
				f.publish(proxy, old, hour)
				f.sees(reader, "t", old)
				for range 20 {
					f.Run(time.Second / 3)
					before := f.Elapsed()
					if f.sees(reader, "t", old); f.Elapsed() != before {
						t.Fatal("Find waited for the network")
					}
				}
				end := fault(f, reader)
				f.publish(proxy, next, hour)
				end()
				f.reads(reader, "t", next)
			})
		})
	}
}

func TestChurn(t *testing.T) {
	seeds(t, 8, func(t *testing.T, seed uint64) {
		f := newFleet(t, seed, 7)
		random := f.Rand()
		current, ends := map[string]*rows{}, map[string]time.Time{}
		model := func() (want []*rows) {
			for _, publisher := range sortedKeys(current) {
				// Stay clear of an expiry, since a query takes time.
				if left := ends[publisher].Sub(f.Now()); left > 0 && left < 30*time.Second {
					f.Run(left + time.Millisecond)
				}
			}
			for _, publisher := range sortedKeys(current) {
				if ends[publisher].After(f.Now()) {
					want = append(want, current[publisher])
				}
			}
			return want
		}
		for range 40 {
			publisher := fmt.Sprint("p", random.IntN(3))
			switch step := random.IntN(10); {
			case step < 3:
				r := current[publisher]
				if r == nil || step > 0 {
					r = f.rows(publisher, "t", 1+random.IntN(60))
				}
				lifetime := time.Duration(1+random.IntN(3)) * time.Minute
				current[publisher], ends[publisher] = r, f.Now().Add(lifetime)
				f.publish(f.any(), r, lifetime)
			case step == 3 && current[publisher] != nil:
				f.must(f.withdraw(f.any(), publisher, "t"))
				delete(current, publisher)
			case step == 4 && len(f.Peers) < 12:
				f.join()
			case step == 5 && len(f.Live()) > 4:
				f.Run(repairTime)
				crash(f.pick(1 + random.IntN(2))...)
			case step == 6:
				f.restart(f.Peers[random.IntN(len(f.Peers))])
			case step == 7:
				f.Run(repairTime)
				p := f.any()
				p.Wipe()
				f.restart(p)
			case step == 8:
				f.Partition(f.any().Host)
				f.Run(time.Duration(random.IntN(20)) * time.Second)
				f.Heal()
				f.Run(2 * time.Second)
			default:
				f.Run(repairTime)
				f.any().Pause(time.Duration(random.IntN(4000)) * time.Millisecond)
			}
			f.reads(f.any(), "t", model()...)
		}
		f.Run(20 * time.Second)
		for _, r := range model() {
			f.placed(r)
		}
	})
}

func TestASeedReplays(t *testing.T) {
	run := func() string {
		f := newFleet(t, 7, 8)
		messages, size := f.traffic(func() {
			f.publish(f.any(), f.rows("a", "t", 100), hour)
			f.publish(f.any(), f.rows("a", "u", 10).replicated(), hour)
			crash(f.pick(2)...)
			f.join()
			f.Run(2 * time.Minute)
		})
		return fmt.Sprint(messages, size, f.Elapsed())
	}
	if a, b := run(), run(); a != b {
		t.Errorf("%s, then %s", a, b)
	}
}

func hasAll(p *dhttest.Peer, r *rows) bool {
	disk := diskOf(p)
	return !slices.ContainsFunc(r.segments, func(data []byte) bool { return !bytes.Contains(disk, data[:32]) })
}

func TestReplicatedTablesReachEveryone(t *testing.T) {
	f := newFleet(t, 1, 12)
	r := f.rows("a", "t", 40).replicated()
	sleeper := f.any()
	sleeper.Crash()
	f.publish(f.any(), r, hour)
	for _, p := range f.Live() {
		if !hasAll(p, r) {
			t.Errorf("h%d lacks segments", p.Index)
		}
	}
	f.restart(sleeper)
	joiner := f.join()
	f.Run(2 * time.Minute)
	for _, p := range []*dhttest.Peer{sleeper, joiner} {
		crash(f.Peers...)
		f.restart(p)
		f.reads(p, "t", r)
	}
}

// In a fleet this large some peers hold no partition.
func TestALargeFleet(t *testing.T) {
	f := newFleet(t, 1, 400)
	r, small := f.rows("a", "t", 256), f.rowsOf("a", "small", 2, 32<<10).replicated()
	proxy := f.any()
	f.publish(proxy, r, hour)
	f.placed(r)
	keepers := f.stores[proxy].placement.keepers()
	isKeeper := func(p *dhttest.Peer) bool { return slices.Contains(keepers, p.ID) }
	others := slices.DeleteFunc(f.Live(), isKeeper)
	f.reads(others[0], "t", r)
	if lost := f.scan(others[1], f.snapshot(others[1], others[0], "t", f.find(others[0], "t").Live), r); lost != nil {
		t.Errorf("lost %v", lost)
	}
	r = f.rows("a", "t", 256)
	messages, _ := f.traffic(func() { f.publish(proxy, r, hour) })
	t.Logf("a publication to %d keepers of %d peers took %d messages", len(keepers), len(f.Peers), messages)
	f.sees(others[0], "t", r)
	if stored, _ := others[2].Runtime.Disk().Load(catalogTable); len(stored) > 0 {
		t.Error("a peer with no part in the table has its catalog")
	}

	sleeper := others[3]
	sleeper.Crash()
	f.traffic(func() { f.publish(proxy, small, hour) })
	for _, p := range f.Live() {
		if !hasAll(p, small) || p.Sent.Bytes > 40*64<<10 {
			t.Fatalf("h%d lacks segments, or sent too much: %d bytes", p.Index, p.Sent.Bytes)
		}
	}
	f.restart(sleeper)
	f.Run(5 * time.Second)
	if !hasAll(sleeper, small) {
		t.Error("a peer that was down lacks the replicated table")
	}
}

func TestAnIdleFleetIsQuiet(t *testing.T) {
	f := newFleet(t, 1, 16)
	rate := func() float64 {
		f.Run(2 * time.Minute)
		messages, _ := f.traffic(func() { f.Run(5 * time.Minute) })
		return float64(messages) / 300 / float64(len(f.Peers))
	}
	empty := rate()
	f.publish(f.any(), f.rows("a", "t", 256), hour)
	holding := rate()
	t.Logf("an idle peer sends %.1f messages a second, and %.1f with a table", empty, holding)
	if holding > 5 {
		t.Error("too many")
	}
}
