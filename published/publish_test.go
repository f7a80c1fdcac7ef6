package published

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

func TestACommitIsDurableAndSeenEverywhere(t *testing.T) {
	for _, n := range []int{1, 2, 3, 8} {
		f := newFleet(t, uint64(n), n)
		if found := f.find(f.any(), "t"); found.Last != nil || found.Live != nil {
			t.Fatalf("an unknown table gave %+v", found)
		}
		a, b := f.rows("a", "t", 300), f.rows("b", "t", 20)
		for _, r := range []*rows{b, a} {
			if wanted := f.publish(f.any(), r, hour); wanted != len(r.segments) {
				t.Errorf("%d of %d segments were wanted", wanted, len(r.segments))
			}
			f.placed(r)
		}
		f.allRead("t", a, b)
		if got := f.copies("t"); got != min(n, 3) {
			t.Errorf("%d peers count %d copies", n, got)
		}
	}
}

func TestPublishersWithOneManifestStayApart(t *testing.T) {
	f := newFleet(t, 1, 4)
	a := f.rows("a", "t", 10)
	b := &rows{"b", a.manifest, a.segments}
	f.publish(f.any(), a, hour)
	f.publish(f.any(), b, hour)
	p := f.any()
	if pubs := f.snapshot(f.any(), p, "t", f.sees(p, "t", a, b).Live).Publications(); pubs[0].Publisher != "a" || pubs[1].Publisher != "b" {
		t.Errorf("got %s and %s", pubs[0].Publisher, pubs[1].Publisher)
	}
	f.must(f.withdraw(f.any(), "a", "t"))
	f.Run(2 * time.Minute)
	f.allRead("t", b)
}

func TestLargeUploadsGoInBatches(t *testing.T) {
	f := newFleet(t, 1, 4)
	r := f.rowsOf("a", "t", 320, 64<<10)
	f.publish(f.any(), r, hour)
	for _, p := range f.Peers {
		if packs, _ := p.Blobs().List(); len(packs) > 5 {
			t.Errorf("20 MiB made %d files on one peer", len(packs))
		}
	}
	crash(f.any())
	f.Run(10 * time.Second)
	f.reads(f.any(), "t", r)
	if got := f.copies("t"); got != 3 {
		t.Errorf("%d copies", got)
	}
}

func TestRowsLastAsLongAsTheirLease(t *testing.T) {
	f := newFleet(t, 1, 5)
	r := f.rowsOf("a", "t", 100, 4096)
	f.publish(f.any(), r, 10*time.Second)
	for range 5 {
		f.Run(7 * time.Second)
		if _, size := f.traffic(func() { f.publish(f.any(), r, 10*time.Second) }); size > 20<<10 {
			t.Errorf("a renewal sent %d bytes", size)
		}
	}
	end := f.sees(f.any(), "t", r).Live[0].Expires
	for _, step := range []struct {
		until time.Time
		want  []*rows
	}{{end.Add(-time.Second), []*rows{r}}, {end.Add(-1), []*rows{r}}, {end, nil}} {
		f.Run(step.until.Sub(f.Now()))
		for _, p := range f.Peers {
			if f.sees(p, "t", step.want...).Last == nil {
				t.Fatal("the table is unknown")
			}
		}
	}
	f.Run(2 * time.Minute)
	f.deleted(r)
	if wanted := f.publish(f.any(), r, hour); wanted != len(r.segments) {
		t.Errorf("after expiry %d segments were wanted", wanted)
	}
	f.allRead("t", r)
}

func TestASnapshotOutlastsReplacement(t *testing.T) {
	f := newFleet(t, 1, 3)
	old, next := f.rows("a", "t", 50), f.rows("a", "t", 50)
	next.segments[0], next.manifest.Segments[0] = old.segments[0], old.manifest.Segments[0]
	p := f.any()
	f.publish(p, old, hour)
	snap := f.snapshot(p, p, "t", f.find(p, "t").Live)
	if wanted := f.publish(f.any(), next, hour); wanted != 49 {
		t.Errorf("%d segments were wanted", wanted)
	}
	f.allRead("t", next)
	f.Run(5 * time.Minute)
	if lost := f.scan(p, snap, old); lost != nil {
		t.Errorf("lost %v", lost)
	}
	snap.Close()
	f.Run(time.Minute)
	old.segments, old.manifest.Segments = old.segments[1:], old.manifest.Segments[1:]
	f.deleted(old)
	f.restart(f.Peers...)
	f.allRead("t", next)
}

func TestAFailedUploadLeavesTheOldVersion(t *testing.T) {
	for name, spoil := range map[string]func(f *fleet, u *Upload, r *rows){
		"abort":      func(_ *fleet, u *Upload, _ *rows) { u.Abort() },
		"proxy dies": func(f *fleet, _ *Upload, _ *rows) { f.restart(f.Peers[0]) },
		"idle": func(f *fleet, u *Upload, _ *rows) {
			f.Run(limits.UploadIdle + time.Minute)
			f.refused(f.wait(u.Commit), "abandoned")
		},
		"incomplete": func(f *fleet, u *Upload, _ *rows) { f.refused(f.wait(u.Commit), "2 of the segments were not sent") },
		"wrong bytes": func(f *fleet, u *Upload, r *rows) {
			f.refused(f.wait(func(done func(error)) { u.Put(5, r.segments[0], done) }), "segment 5 does not have")
			f.refused(f.wait(u.Commit), "segment 5 does not have")
		},
		"no such segment": func(f *fleet, u *Upload, _ *rows) {
			f.refused(f.wait(func(done func(error)) { u.Put(-1, nil, done) }), "no segment -1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 1, 4)
			old, next := f.rows("a", "t", 50), f.rowsOf("a", "t", 6, 1<<20)
			f.publish(f.any(), old, hour)
			u, wanted, err := f.offer(f.Peers[0], next, f.lease(next, hour))
			f.must(err)
			f.must(f.put(u, next, wanted[:4]))
			f.Run(time.Second)
			if all, _ := f.onDisks(next); all[0] != 3 {
				t.Fatalf("staged copies: %v", all)
			}
			spoil(f, u, next)
			f.allRead("t", old)
			f.Run(2 * time.Minute)
			f.deleted(next)
			f.allRead("t", old)
		})
	}
}

func TestASlowUploadSurvivesItsHolders(t *testing.T) {
	seeds(t, 3, func(t *testing.T, seed uint64) {
		f := newFleet(t, seed, 7)
		r := f.rowsOf("a", "t", 20, 256<<10)
		u, wanted, err := f.offer(f.Peers[0], r, f.lease(r, hour))
		f.must(err)
		f.must(f.put(u, r, wanted[:18]))
		f.Run(3 * time.Minute)
		crash(f.Peers[1])
		f.restart(f.Peers[2])
		f.must(f.put(u, r, wanted[18:]))
		f.must(f.wait(u.Commit))
		f.placed(r)
	})
}

func TestOldLeasesCannotComeBack(t *testing.T) {
	f := newFleet(t, 1, 5)
	old, next := f.rows("a", "t", 20), f.rows("a", "t", 20)
	oldLease := f.lease(old, hour)
	replay := func() {
		t.Helper()
		_, err := f.send(f.any(), old, oldLease)
		if f.refused(err, "a has a later lease"); !errors.Is(err, ErrSuperseded) {
			t.Errorf("%v is not ErrSuperseded", err)
		}
	}
	_, err := f.send(f.any(), old, oldLease)
	f.must(err)
	oldWithdrawal := f.sign("a", &wire.Lease{Table: "t"}, 0)
	sleepers := f.pick(3)
	crash(sleepers...)
	f.publish(f.any(), next, time.Minute)
	replay()
	f.refused(f.wait(func(done func(error)) { f.stores[f.any()].Withdraw(oldWithdrawal, done) }), "later lease")

	// The short lease has expired, and the long one that it replaced has not.
	f.Run(5 * time.Minute)
	f.restart(sleepers[0])
	f.sees(sleepers[0], "t")
	replay()

	f.publish(f.any(), next, hour)
	f.must(f.withdraw(f.any(), "a", "t"))
	f.restart(f.Peers...)
	for _, p := range f.Peers {
		if f.sees(p, "t").Last == nil {
			t.Error("a withdrawn table is unknown")
		}
	}
	replay()
	f.Run(2 * time.Minute)
	f.deleted(old)
	f.deleted(next)
}

func TestTombstonesEnd(t *testing.T) {
	f := newFleet(t, 1, 2)
	r := f.rows("a", "t", 3)
	l := f.lease(r, limits.LongestPublication)
	_, err := f.send(f.any(), r, l)
	f.must(err)
	f.must(f.withdraw(f.any(), "a", "t"))
	for _, step := range []struct {
		lifetimes time.Duration
		known     bool
	}{{1, true}, {2, false}} {
		for _, p := range f.Peers {
			p.Skew = step.lifetimes*limits.LongestPublication + hour
		}
		f.restart(f.Peers...)
		f.Run(time.Minute)
		if known := f.sees(f.any(), "t").Last != nil; known != step.known {
			t.Errorf("after %d lifetimes, known is %v", step.lifetimes, known)
		}
	}
	if left, _ := f.any().Runtime.Disk().Load(catalogTable); len(left) != 1 {
		t.Errorf("%d records are left", len(left))
	}
	_, err = f.send(f.any(), r, l)
	f.refused(err, "check the clocks")
}

func TestPublishersMustAgree(t *testing.T) {
	f := newFleet(t, 1, 4)
	a := f.rows("a", "t", 5)
	f.publish(f.any(), a, hour)
	empty, other := f.rows("0", "t", 0), f.rows("b", "t", 5)
	f.publish(f.any(), empty, hour)
	other.manifest.Key = []byte("v")
	f.refused(f.try(other), `a publishes "t" in another form: the keys are v and k`)
	a.manifest.Key = []byte("v")
	f.must(f.try(a))

	// An upload that began first is checked again when it commits.
	b, c := f.rows("b", "u", 5), f.rows("c", "u", 5)
	c.manifest.Key = []byte("v")
	u, wanted, err := f.offer(f.any(), b, f.lease(b, hour))
	f.must(err)
	f.must(f.put(u, b, wanted))
	f.must(f.try(c))
	f.refused(f.wait(u.Commit), "another form")

	// The two sides of a partition cannot check each other.
	d, e := f.rows("d", "w", 5), f.rows("e", "w", 5)
	e.manifest.Key = []byte("v")
	f.Partition(f.Peers[0].Host, f.Peers[1].Host)
	f.publish(f.Peers[0], d, hour)
	f.publish(f.Peers[3], e, hour)
	f.Heal()
	f.Run(20 * time.Second)
	f.allRead("w", d, e)
	f.must(f.try(d))
}

func TestBadOffersAreRefused(t *testing.T) {
	f := newFleet(t, 1, 4)
	good := f.rows("a", "t", 5)
	f.must(f.try(good))
	for _, name := range []string{"", "a\nb", strings.Repeat("x", limits.PublishedNameBytes+1)} {
		f.refused(f.try(f.rows("a", name, 1)), "cannot name a table")
	}
	f.refused(f.try(f.rows("a", "Hosts", 1)), "built-in table")
	offer := func(r *rows, l *wire.SignedLease) error {
		_, _, err := f.offer(f.any(), r, l)
		return err
	}
	r := f.rows("b", "t", 2)
	f.refused(offer(r, f.lease(r, limits.LongestPublication+1)), fmt.Sprint("at most ", limits.LongestPublication))
	f.refused(offer(r, f.lease(r, -hour)), "must be positive")
	f.refused(offer(r, f.lease(good, hour)), "not the one that the lease names")
	f.refused(offer(r, f.sign("b", &wire.Lease{Table: "t"}, 0)), "needs a manifest")
	f.refused(offer(r, nil), "signature")
	claimed := f.lease(r, hour)
	claimed.Certificate = []byte("a")
	f.refused(offer(r, claimed), "signature")
	brief := f.lease(r, time.Second)
	f.Run(2 * time.Second)
	f.refused(offer(r, brief), "the lease ended")
	r.manifest.Segments[1].Partition = 256
	f.refused(f.try(r), "segment 1 of the manifest is malformed")
	f.refused(f.withdraw(f.any(), "b", "t"), `b has not published "t"`)
	f.issued = f.Now().Add(hour)
	f.refused(f.try(good), "check the clocks")
	f.allRead("t", good)
}

func TestQuotas(t *testing.T) {
	f := newFleet(t, 1, 4)
	sized := func(publisher, table string, size uint32) (*Upload, error) {
		r := f.rows(publisher, table, 1)
		r.manifest.Segments[0].Bytes = size
		u, _, err := f.offer(f.any(), r, f.lease(r, hour))
		return u, err
	}
	f.must(f.try(f.rowsOf("a", "t", 1, 1000)))
	_, err := sized("a", "u", quota-999)
	f.refused(err, fmt.Sprintf(`a would pass its quota of %d bytes: "u" takes %d and its other tables 1000`, quota, quota-999))
	_, err = sized("b", "u", quota)
	f.must(err)
	u, err := sized("a", "t", quota)
	f.must(err)
	_, err = sized("a", "v", 1)
	f.refused(err, "quota")
	u.Abort()
	f.Run(time.Second)
	_, err = sized("a", "v", 1)
	f.must(err)

	f = newFleet(t, 1, 1)
	for i := range limits.PublisherTables {
		f.must(f.try(f.rows("a", fmt.Sprint("t", i), 0)))
	}
	f.refused(f.try(f.rows("a", "more", 0)), "quota of 1000 tables")
	f.must(f.try(f.rows("a", "t7", 1)))
	f.must(f.withdraw(f.any(), "a", "t8"))
	f.must(f.try(f.rows("a", "more", 0)))
	for i := range limits.ReplicatedTablePublishers {
		f.must(f.try(f.rows(fmt.Sprint("p", i), "shared", 0).replicated()))
	}
	f.refused(f.try(f.rows("late", "shared", 0).replicated()), "limit of 1000 publishers")
}

// A proxy checks what it passes on, so these go straight to a holder.
func TestHoldersCheckForThemselves(t *testing.T) {
	f := newFleet(t, 1, 3)
	r := f.rows("a", "t", 2)
	f.publish(f.any(), r, hour)
	id := f.find(f.any(), "t").Live[0].Digest
	from, to := f.Peers[0], f.Peers[1]
	call := func(svc string, out *wire.Holding) error {
		return f.wait(func(done func(error)) {
			f.stores[from].call(to.ID, "published/"+dht.Service(svc), out, func(reply *wire.Holding, err error) {
				if reply.Refusal != "" {
					err = fmt.Errorf("%s", reply.Refusal)
				}
				done(err)
			})
		})
	}
	list := func(id []byte, positions ...uint32) []*wire.SegmentList {
		return []*wire.SegmentList{{Publication: id, Positions: positions}}
	}
	withdrawal := f.sign("b", &wire.Lease{Table: "t"}, 0)
	withdrawal.Certificate = []byte("a")
	f.refused(call("commit", &wire.Holding{Leases: []*wire.HeldLease{{Lease: withdrawal}}}), "signature")
	large := f.rows("b", "u", 1)
	large.manifest.Segments[0].Bytes = quota + 1
	held := &wire.HeldLease{Lease: f.lease(large, hour), Manifest: wire.Marshal(large.manifest)}
	f.refused(call("commit", &wire.Holding{Leases: []*wire.HeldLease{held}}), "quota")
	f.refused(call("put", &wire.Holding{Lists: list(id[:], 0), Data: r.segments[1:]}), "does not have the size and digest")

	for _, svc := range strings.Fields("stage unstage put commit lacks get hold compare leases replicas describe") {
		for _, out := range []*wire.Holding{
			{}, {Leases: []*wire.HeldLease{{}}}, {Lists: list(id[:5], 0), Data: r.segments[:1], Wait: true},
			{Lists: list(id[:], 2), Data: r.segments[:1]}, {Lists: list(id[:])},
			{Shards: []uint32{1 << 20}, Root: 1, Replicas: []*wire.PublisherOfTable{{}}},
		} {
			_ = call(svc, out) // It must be answered, one way or the other.
		}
		f.refused(f.wait(func(done func(error)) {
			from.DHT.Call(to.ID, "published/"+dht.Service(svc), vri.Control, slices.Repeat([]byte{0xff}, 9), func(_ []byte, err error) { done(err) })
		}), "malformed")
	}
	f.allRead("t", r)
}

func TestAProxyThatWasCutOffUsesEveryHolder(t *testing.T) {
	seeds(t, 4, func(t *testing.T, seed uint64) {
		f := newFleet(t, seed, 5)
		proxy, r := f.any(), f.rows("a", "t", 100)
		f.Partition(proxy.Host)
		f.Run(time.Minute)
		f.Heal()
		f.publish(proxy, r, hour)
		f.placed(r)
	})
}
