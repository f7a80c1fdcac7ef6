package softstate_test

import (
	"bytes"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/dht/dhttest"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/softstate"
	"github.com/pierql/pier/vri"
)

type fleet struct {
	*dhttest.Fleet
	t      *testing.T
	stores map[*dhttest.Peer]*softstate.Store
}

func newFleet(t *testing.T, seed uint64, n int) *fleet {
	f := &fleet{dhttest.New(seed, n), t, map[*dhttest.Peer]*softstate.Store{}}
	for _, p := range f.Peers {
		f.open(p)
	}
	return f
}

func (f *fleet) open(p *dhttest.Peer) {
	var err error
	if f.stores[p], err = softstate.New(p.Runtime, p.DHT); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) anyStore() *softstate.Store {
	live := f.Live()
	return f.stores[live[f.Rand().IntN(len(live))]]
}

func (f *fleet) wait(op func(done func(error))) error {
	err, ended := errors.New("the operation never ended"), false
	op(func(outcome error) { err, ended = outcome, true })
	f.RunUntil(time.Minute, func() bool { return ended })
	return err
}

func name(key string) softstate.Name { return softstate.Name{Namespace: "ns", Key: key} }

func (f *fleet) put(n softstate.Name, value string, lifetime time.Duration) {
	f.t.Helper()
	if err := f.wait(func(done func(error)) { f.anyStore().Put(n, []byte(value), lifetime, done) }); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) wantValues(key string, want ...string) {
	f.t.Helper()
	var got []string
	err := f.wait(func(done func(error)) {
		f.anyStore().Get("ns", key, func(objects []softstate.Object, err error) {
			for _, o := range objects {
				got = append(got, string(o.Value))
			}
			done(err)
		})
	})
	if err != nil || !slices.Equal(got, want) {
		f.t.Fatalf("under %q: got %q, %v; want %q", key, got, err, want)
	}
}

func (f *fleet) holders(key string) []*dhttest.Peer {
	return slices.DeleteFunc(f.Live(), func(p *dhttest.Peer) bool {
		return !slices.ContainsFunc(f.stores[p].LocalScan("ns"), func(o softstate.Object) bool { return o.Key == key })
	})
}

// wantPlaced checks by brute force that the three nearest, and no others, hold a key.
func (f *fleet) wantPlaced(key string) {
	f.t.Helper()
	place, nearest := softstate.Place("ns", key), f.Live()
	distance := func(p *dhttest.Peer) []byte {
		k := dht.KeyOf(p.ID)
		subtle.XORBytes(k[:], k[:], place[:])
		return k[:]
	}
	slices.SortFunc(nearest, func(a, b *dhttest.Peer) int { return bytes.Compare(distance(a), distance(b)) })
	nearest = nearest[:min(3, len(nearest))]
	slices.SortFunc(nearest, func(a, b *dhttest.Peer) int { return a.Index - b.Index })
	if holders := f.holders(key); !slices.Equal(holders, nearest) {
		f.t.Fatalf("%q is on %d peers, which are not the nearest %d", key, len(holders), len(nearest))
	}
}

func TestPutAndGet(t *testing.T) {
	for _, n := range []int{1, 2, 5, 200} {
		f := newFleet(t, 1, n)
		arrivals := 0
		for _, s := range f.stores {
			s.NewData("ns", func(softstate.Object) { arrivals++ })
		}
		f.put(softstate.Name{Namespace: "ns", Key: "k", Suffix: "2"}, "old", time.Hour)
		f.put(softstate.Name{Namespace: "ns", Key: "k", Suffix: "1"}, "one", time.Hour)
		f.put(softstate.Name{Namespace: "ns", Key: "k", Suffix: "2"}, "two", time.Hour)
		f.put(softstate.Name{Namespace: "n", Key: "sk"}, "elsewhere", time.Hour)
		f.wantPlaced("k")
		f.wantValues("k", "one", "two")
		f.wantValues("absent")
		if arrivals != 3*min(n, 3) {
			t.Errorf("%d peers: NewData ran %d times", n, arrivals)
		}
	}
}

func TestLeases(t *testing.T) {
	f := newFleet(t, 1, 8)
	for _, p := range f.Peers {
		p.Skew = time.Duration(p.Index) * time.Hour
	}
	renew := func(done func(error)) { f.anyStore().Renew(name("k"), 5*time.Minute, done) }
	f.put(name("k"), "v", time.Minute)
	if err := f.wait(renew); err != nil {
		t.Fatal(err)
	}
	f.Run(5*time.Minute - time.Second)
	f.wantPlaced("k")
	f.Run(2 * time.Second)
	f.wantValues("k")
	if err := f.wait(renew); !errors.Is(err, softstate.ErrNotHeld) {
		t.Errorf("renewing an expired object: %v", err)
	}
	f.Run(2 * limits.SoftRepairInterval)
	for _, p := range f.Peers {
		if records, _ := p.Runtime.Disk().Load("softstate"); len(records) > 0 {
			t.Errorf("%s still has it on disk", p.ID)
		}
	}
}

func TestHolderCutsLifetime(t *testing.T) {
	f := newFleet(t, 1, 1)
	f.put(name("k"), "v", 10*limits.SoftLifetime)
	if life := f.anyStore().LocalScan("ns")[0].Expires.Sub(f.Now()); life > limits.SoftLifetime {
		t.Errorf("it has %v to live", life)
	}
}

func TestPublisherPutsAgain(t *testing.T) {
	f := newFleet(t, 1, 8)
	f.put(name("k"), "earlier", time.Minute)
	holders := f.holders("k")
	outsider := slices.IndexFunc(f.Peers, func(p *dhttest.Peer) bool { return !slices.Contains(holders, p) })
	stop := f.stores[f.Peers[outsider]].Publish(name("k"), []byte("v"), time.Minute)
	f.Run(5 * time.Minute)
	for _, p := range holders {
		p.Wipe()
		p.Restart()
		f.open(p)
	}
	f.Run(15 * time.Second)
	f.wantPlaced("k")
	stop()
	f.Run(61 * time.Second)
	f.wantValues("k")
}

func TestObjectsSurviveEveryPeerRestarting(t *testing.T) {
	f := newFleet(t, 1, 5)
	f.put(name("k"), "v", time.Hour)
	for _, p := range f.Peers {
		p.Restart()
		f.open(p)
	}
	f.wantValues("k", "v")
}

func TestChurn(t *testing.T) {
	for seed := range uint64(4) {
		f := newFleet(t, seed, 16)
		rng, model := f.Rand(), map[string]string{}
		for step := range 40 {
			key := fmt.Sprint("k", rng.IntN(25))
			model[key] = fmt.Sprint(step)
			f.put(name(key), model[key], 24*time.Hour)

			switch p := f.Peers[rng.IntN(len(f.Peers))]; {
			case rng.IntN(5) == 0:
				p = f.Grow()
				f.open(p)
				for _, other := range f.Peers {
					p.DHT.Ping(other.ID, nil)
				}
			case p.Up() && len(f.Live()) > 6:
				p.Crash()
			default:
				if rng.IntN(2) == 0 {
					p.Wipe()
				}
				p.Restart()
				f.open(p)
				for _, other := range f.Peers {
					p.DHT.Ping(other.ID, nil)
				}
			}
			f.Run(time.Second)
			f.wantValues(key, model[key])
			f.Run(90 * time.Second)
		}
		f.Run(3 * time.Minute)
		for i := range 25 {
			if key := fmt.Sprint("k", i); model[key] != "" {
				f.wantValues(key, model[key])
				f.wantPlaced(key)
			}
		}
	}
}

func TestSendIsIntercepted(t *testing.T) {
	f := newFleet(t, 1, 200)
	upcalls := 0
	for _, s := range f.stores {
		s.Intercept("ns", func(o softstate.Object) ([]byte, bool) {
			upcalls++
			return append(bytes.Clone(o.Value), '+'), o.Key != "stopped"
		})
	}
	for _, key := range []string{"stopped", "passed"} {
		if err := f.wait(func(done func(error)) { f.anyStore().Send(name(key), nil, time.Hour, done) }); err != nil {
			t.Fatal(err)
		}
	}
	f.wantValues("stopped")
	f.wantValues("passed", strings.Repeat("+", max(2, upcalls-1)))
}

func TestRefusals(t *testing.T) {
	f := newFleet(t, 1, 2)
	put := func(suffix string, size int, lifetime time.Duration) error {
		return f.wait(func(done func(error)) {
			f.anyStore().Put(softstate.Name{Namespace: "ns", Key: "k", Suffix: suffix}, make([]byte, size), lifetime, done)
		})
	}
	refused := func(err error, cause string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	refused(put("", limits.SoftValueBytes+1, time.Hour), "over the limit")
	refused(put(strings.Repeat("x", limits.SoftNameBytes), 1, time.Hour), "over the limit")
	refused(put("", 1, 0), "must be positive")
	f.Peers[0].DiskFull = true
	refused(put("", 1, time.Hour), "no space")
	f.Peers[0].DiskFull = false
	var err error
	for i := 0; err == nil && i <= limits.SoftKeyBytes/limits.SoftValueBytes; i++ {
		err = put(fmt.Sprint(i), limits.SoftValueBytes, time.Hour)
	}
	if !errors.Is(err, softstate.ErrFull) {
		t.Errorf("past the quota: %v", err)
	}
	for op := range wire.SoftRequest_Op(9) {
		body := wire.Marshal(&wire.SoftRequest{Op: op})
		refused(f.wait(func(done func(error)) {
			f.Peers[0].DHT.Route(dht.Key{}, "softstate", body, func(_ []byte, err error) { done(err) })
		}), "malformed")
	}
}

func TestLaterFormatIsRefused(t *testing.T) {
	f := dhttest.New(1, 1)
	p := f.Peers[0]
	p.Runtime.Disk().Write("softstate", []vri.Record{{Key: "k", Value: wire.Marshal(&wire.SoftStored{Format: 2})}}, nil)
	f.Run(time.Second)
	if _, err := softstate.New(p.Runtime, p.DHT); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}
