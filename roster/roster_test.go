package roster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/dht/dhttest"
	"github.com/pierql/pier/softstate"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/simulated"
)

// lease is short, so that a test can outlast several.
const lease = 20 * time.Minute

// fleet is hosts that start with empty tables and know only their seeds.
type fleet struct {
	*simulated.World
	t     *testing.T
	hosts []*host
}

type host struct {
	*simulated.Host
	name, label string
	dht         *dht.DHT
	roster      *Roster
	readies     int
}

func newFleet(t *testing.T, seed uint64, n int) *fleet {
	f := &fleet{World: simulated.New(seed), t: t}
	for i := range n {
		f.enroll(fmt.Sprintf("h%03d", i))
	}
	return f
}

// joinedFleet has started n hosts with the first as their seed.
func joinedFleet(t *testing.T, seed uint64, n int) *fleet {
	f := newFleet(t, seed, n)
	for _, h := range f.hosts {
		f.start(h, f.hosts[0])
	}
	f.waitReady(time.Minute, f.hosts...)
	return f
}

func (f *fleet) enroll(name string) *host {
	h := &host{Host: f.Add(vri.PeerID(fmt.Sprint(name, "-", f.Rand().Uint32()))), name: name}
	f.hosts = append(f.hosts, h)
	return h
}

func (f *fleet) open(h *host) (*simulated.Process, error) {
	p := h.Start()
	h.dht, h.readies = dht.New(p, p, dhttest.NewTable(h.ID)), 0
	store, err := softstate.New(p, h.dht)
	if err == nil {
		h.roster, err = New(p, h.dht, store, Member{Peer: p.Self(), Name: h.name, Labels: map[string]string{"l": h.label}})
	}
	return p, err
}

// start runs a host, which dials its seeds as the real network does.
func (f *fleet) start(h *host, seeds ...*host) {
	p, err := f.open(h)
	if err != nil {
		f.t.Fatal(err)
	}
	h.roster.lease = lease
	seeds = slices.DeleteFunc(slices.Clone(seeds), func(s *host) bool { return s == h })
	reported := -1
	var dial func()
	dial = func() {
		var met []vri.Peer
		for _, s := range seeds {
			if s.Up() {
				met = append(met, vri.Peer{ID: s.ID, Addrs: []string{s.Addr}})
			}
		}
		if len(met) > reported {
			reported = len(met)
			h.roster.Join(met, len(seeds), func() { h.readies++ })
		}
		if len(met) < len(seeds) {
			p.After(100*time.Millisecond, dial)
		}
	}
	p.Post(dial)
}

func (f *fleet) waitReady(limit time.Duration, hosts ...*host) {
	f.t.Helper()
	if !f.RunUntil(limit, func() bool { return !slices.ContainsFunc(hosts, func(h *host) bool { return h.readies != 1 }) }) {
		f.t.Fatalf("not ready, exactly once, within %v", limit)
	}
}

// wantRoster checks that each of the viewers lists exactly the given hosts.
func (f *fleet) wantRoster(viewers, listed []*host) {
	f.t.Helper()
	var want []string
	for _, h := range listed {
		want = append(want, fmt.Sprint(h.name, " ", h.ID, " ", h.Addr, " ", h.label))
	}
	slices.Sort(want)
	for _, h := range viewers {
		var got []string
		for _, m := range h.roster.Members() {
			got = append(got, fmt.Sprint(m.Name, " ", m.Peer.ID, " ", m.Peer.Addrs[0], " ", m.Labels["l"]))
		}
		if !slices.Equal(got, want) {
			f.t.Fatalf("%s lists %d hosts, want %d:\n%q\n%q", h.name, len(got), len(want), got, want)
		}
	}
}

// wantReach checks how many peers a gather from each host reaches.
func (f *fleet) wantReach(hosts []*host, want int) {
	f.t.Helper()
	for _, h := range hosts {
		reached, done := uint64(0), false
		h.dht.Gather(censusService, nil, func(part []byte) { reached += count(part) }, func() { done = true })
		if f.RunUntil(time.Minute, func() bool { return done }); reached != uint64(want) {
			f.t.Fatalf("%s reaches %d peers, want %d", h.name, reached, want)
		}
	}
}

func TestStartingAtOnce(t *testing.T) {
	shapes := map[string]func(hosts []*host, i int) []*host{
		"one seed":  func(hosts []*host, _ int) []*host { return hosts[:1] },
		"two seeds": func(hosts []*host, _ int) []*host { return hosts[:2] },
		"all seeds": func(hosts []*host, _ int) []*host { return hosts },
		"chain":     func(hosts []*host, i int) []*host { return hosts[max(i-1, 0):][:1] },
	}
	for shape, seeds := range shapes {
		t.Run(shape, func(t *testing.T) {
			for seed := range uint64(32) {
				n := 8
				if seed >= 30 {
					n = 32
				}
				f := newFleet(t, seed, n)
				for i, h := range f.hosts {
					spread := []int{1, 10, 300}[seed%3]
					f.After(time.Duration(f.Rand().IntN(spread))*time.Millisecond, func() { f.start(h, seeds(f.hosts, i)...) })
				}
				f.waitReady(2*time.Second, f.hosts...)
				f.wantRoster(f.hosts, f.hosts)
				if seed%2 == 0 {
					f.wantReach(f.hosts, n)
					continue
				}
				for _, h := range f.hosts {
					if _, err := f.open(h); err != nil {
						t.Fatal(err)
					}
				}
				f.wantRoster(f.hosts, f.hosts)
			}
		})
	}
}

func TestLargeFleetConvergesAndIsQuiet(t *testing.T) {
	f := joinedFleet(t, 1, 120)
	f.Run(10 * time.Second)
	f.wantRoster(f.hosts, f.hosts)
	late := f.enroll("late")
	f.start(late, f.hosts[7])
	f.waitReady(time.Second, late)
	f.Run(100 * time.Millisecond)
	f.wantRoster(f.hosts, f.hosts)
	f.wantReach(f.hosts[110:], 121)

	for _, h := range f.hosts {
		h.Sent = simulated.Traffic{}
	}
	f.Run(time.Minute)
	sent := 0
	for _, h := range f.hosts {
		sent += h.Sent.Messages
	}
	// The short lease makes audits most of this.
	if perHost := sent / len(f.hosts); perHost > 150 {
		t.Errorf("an idle host sends %d messages a minute", perHost)
	}
}

func TestNewcomerWaitsForASeed(t *testing.T) {
	f := newFleet(t, 1, 2)
	seed, h := f.hosts[0], f.hosts[1]
	for range 2 {
		f.start(h, seed)
		if f.Run(time.Minute); h.readies != 0 {
			t.Fatal("ready without a seed")
		}
	}
	f.start(seed)
	f.waitReady(time.Second, f.hosts...)
	f.wantRoster(f.hosts, f.hosts)
}

func TestSurvivorExpiresNobody(t *testing.T) {
	f := joinedFleet(t, 1, 8)
	for _, h := range f.hosts {
		h.Crash()
	}
	h := f.hosts[3]
	f.start(h, f.hosts[0])
	f.waitReady(3100*time.Millisecond, h)
	f.Run(3 * lease)
	f.wantRoster([]*host{h}, f.hosts)
}

func TestRestart(t *testing.T) {
	for seed := range uint64(20) {
		f := joinedFleet(t, seed, 8)
		h, seeds := f.hosts[seed%8], []*host{}
		h.Crash()
		f.Run(time.Duration(seed%3) * 40 * time.Second)
		h.Addr, h.label, h.Skew = "moved", "changed", -time.Hour
		if seed%2 == 1 {
			h.Wipe()
			seeds = append(seeds, f.hosts[(seed+1)%8])
		}
		f.start(h, seeds...)
		f.waitReady(time.Second, h)
		f.wantRoster(f.hosts, f.hosts)
		f.wantReach(f.hosts, 8)
	}
}

func TestFounderThatLostItsDiskIsFoundAgain(t *testing.T) {
	f := joinedFleet(t, 1, 8)
	f.hosts[0].Wipe()
	f.start(f.hosts[0])
	f.Run(30 * time.Second)
	f.wantRoster(f.hosts, f.hosts)
}

func TestNewKeyReplacesTheOld(t *testing.T) {
	for _, skew := range []time.Duration{0, -time.Hour} {
		f := joinedFleet(t, 1, 8)
		old := f.hosts[7]
		old.Crash()
		f.hosts = f.hosts[:7]
		h := f.enroll(old.name)
		h.Skew = skew
		f.start(h, f.hosts[0])
		f.waitReady(3*time.Second, h)
		f.wantRoster(f.hosts, f.hosts)
		f.Run(2 * lease)
		f.wantRoster(f.hosts, f.hosts)
	}
}

func TestSilentHostStaysUntilItsLeaseEnds(t *testing.T) {
	for seed := range uint64(3) {
		f := joinedFleet(t, seed, 8)
		f.Run(time.Second)
		live, dead := f.hosts[:6], f.hosts[6:]
		dead[0].Crash()
		dead[1].Crash()
		f.Run(lease - 2*time.Second)
		f.wantRoster(live, f.hosts)
		f.Run(lease / 8)
		f.wantRoster(live, live)

		f.Run(time.Duration(seed) * lease)
		f.start(dead[0])
		f.Run(lease / 8)
		f.wantRoster(f.hosts[:7], f.hosts[:7])
	}
}

func TestFleetSwitchedOffKeepsItsHosts(t *testing.T) {
	f := joinedFleet(t, 1, 8)
	for _, h := range f.hosts {
		h.Crash()
	}
	f.Run(10 * lease)
	for _, h := range f.hosts[:6] {
		f.start(h)
	}
	f.Run(4 * lease / auditsPerLease)
	f.wantRoster(f.hosts[:6], f.hosts)
	f.start(f.hosts[6])
	f.Run(lease / 8)
	f.wantRoster(f.hosts[:7], f.hosts[:7])
}

func TestLongPartition(t *testing.T) {
	f := joinedFleet(t, 1, 8)
	f.Partition(f.hosts[0].Host, f.hosts[1].Host, f.hosts[2].Host)
	f.Run(3 * lease / 2)
	f.wantRoster(f.hosts[:3], f.hosts)
	f.wantRoster(f.hosts[3:], f.hosts[3:])
	f.Heal()
	f.Run(time.Minute)
	f.wantRoster(f.hosts, f.hosts)
	f.wantReach(f.hosts, 8)
}

func TestNotReadyUntilOnDisk(t *testing.T) {
	f := newFleet(t, 1, 1)
	h := f.hosts[0]
	h.DiskFull = true
	f.start(h)
	if f.Run(time.Minute); h.readies != 0 || h.roster.Err() == nil {
		t.Fatalf("ready %d times, with error %v", h.readies, h.roster.Err())
	}
	h.DiskFull = false
	f.waitReady(2*time.Second, h)
}

func TestRefusals(t *testing.T) {
	f := joinedFleet(t, 1, 2)
	a, b := f.hosts[0], f.hosts[1]
	for _, body := range []string{"\xff", "\x0a\x00", "\x11aaaaaaaa"} {
		var failure error
		a.dht.Call(b.ID, syncService, vri.Control, []byte(body), func(_ []byte, err error) { failure = err })
		if f.Run(time.Second); failure == nil {
			t.Errorf("%q was accepted", body)
		}
	}
	f.wantRoster(f.hosts, f.hosts)

	a.label = strings.Repeat("x", 1<<20)
	if _, err := f.open(a); err == nil || !strings.Contains(err.Error(), "labels") {
		t.Errorf("huge label: %v", err)
	}
	b.Start().Disk().Write(diskTable, []vri.Record{{Key: formatKey, Value: []byte("2")}}, nil)
	f.Run(time.Second)
	if _, err := f.open(b); err == nil || !strings.Contains(err.Error(), `format "2"`) {
		t.Errorf("later format: %v", err)
	}
}
