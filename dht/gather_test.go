package dht_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/dht/dhttest"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/simulated"
)

// census has each peer answer with its id, so that a checker can count them.
type census struct {
	delay  time.Duration
	refuse func(*dhttest.Peer) bool
	open   map[*dhttest.Peer]int
}

func newCensus(f *dhttest.Fleet) *census {
	c := &census{open: map[*dhttest.Peer]int{}}
	for _, p := range f.Peers {
		c.serve(p)
	}
	return c
}

func (c *census) serve(p *dhttest.Peer) { p.DHT.ServeGather("census", counter{c, p}) }

type counter struct {
	*census
	peer *dhttest.Peer
}

func (c counter) Answer(r *dht.Request) {
	if c.refuse != nil && c.refuse(c.peer) {
		r.Fail(errors.New("refused"))
		return
	}
	c.open[c.peer]++
	reply := c.peer.Runtime.After(c.delay, func() {
		c.open[c.peer]--
		r.Reply([]byte(c.peer.ID + " "))
	})
	r.OnCancel(func() { c.open[c.peer]--; reply.Stop() })
}

func (counter) Combine(_ []byte, parts [][]byte, done func([]byte)) { done(bytes.Join(parts, nil)) }

type tally struct {
	ids  []string
	done int
	took time.Duration
}

func takeCensus(f *dhttest.Fleet, origin *dhttest.Peer) *tally {
	t, start := new(tally), f.Elapsed()
	origin.DHT.Gather("census", nil, func(part []byte) { t.ids = append(t.ids, strings.Fields(string(part))...) }, func() { t.done++ })
	f.RunUntil(5*time.Minute, func() bool { return t.done > 0 })
	t.took = f.Elapsed() - start
	return t
}

// checkCensus wants each of must once, each of may at most once, and no other.
func checkCensus(t *testing.T, got *tally, must, may []*dhttest.Peer) {
	t.Helper()
	counts := map[vri.PeerID]int{}
	for _, id := range got.ids {
		if counts[vri.PeerID(id)]++; counts[vri.PeerID(id)] > 1 {
			t.Fatalf("%s answered twice", id)
		}
	}
	for _, p := range must {
		if counts[p.ID] == 0 {
			t.Fatalf("%s is missing from %d answers", p.ID, len(got.ids))
		}
	}
	for _, p := range slices.Concat(must, may) {
		delete(counts, p.ID)
	}
	if len(counts) > 0 || got.done != 1 {
		t.Fatalf("done ran %d times, and these should not have answered: %v", got.done, counts)
	}
}

// crash kills n peers other than the first.
func crash(f *dhttest.Fleet, n int) {
	for _, i := range f.Rand().Perm(len(f.Peers) - 1)[:n] {
		f.Peers[i+1].Crash()
	}
}

func TestGatherCostsTwoMessagesAPeer(t *testing.T) {
	for _, n := range []int{1, 2, 5, 32} {
		f := dhttest.New(uint64(n), n)
		newCensus(f)
		checkCensus(t, takeCensus(f, f.Peers[0]), f.Peers, nil)
		f.Run(time.Second)
		sent := 0
		for _, p := range f.Peers {
			sent += p.Sent.Messages
		}
		if sent != 2*(n-1) {
			t.Errorf("%d peers sent %d messages", n, sent)
		}
	}
}

func TestGatherOverTenThousand(t *testing.T) {
	for _, dead := range []int{0, 1000} {
		f := dhttest.New(1, 10_000)
		f.Latency = func(_, _ *simulated.Host, _ vri.Lane, _ int) time.Duration { return 50 * time.Millisecond }
		newCensus(f)
		crash(f, dead)
		got := takeCensus(f, f.Peers[0])
		checkCensus(t, got, f.Live(), nil)
		busiest := slices.MaxFunc(f.Peers, func(a, b *dhttest.Peer) int { return a.Received.Messages - b.Received.Messages })
		t.Logf("%d dead: %v simulated, at most %d messages into a peer", dead, got.took, busiest.Received.Messages)
		if busiest.Received.Messages > 200 || dead == 0 && got.took > 2*time.Second {
			t.Fail()
		}
	}
}

func TestDeadPeersCostAboutOneDetection(t *testing.T) {
	for _, c := range []struct{ peers, dead, seeds int }{{1000, 200, 5}, {8, 2, 50}, {8, 7, 20}, {32, 25, 50}, {32, 31, 10}} {
		for seed := range uint64(c.seeds) {
			f := dhttest.New(seed, c.peers)
			newCensus(f)
			crash(f, c.dead)
			got := takeCensus(f, f.Peers[0])
			checkCensus(t, got, f.Live(), nil)
			if got.took > 3600*time.Millisecond {
				t.Errorf("seed %d: %d dead of %d took %v of simulated time", seed, c.dead, c.peers, got.took)
			}
			if seed == 0 {
				t.Logf("%d dead of %d: %v simulated", c.dead, c.peers, got.took)
			}
		}
	}
}

func TestGatherFailsOverMidway(t *testing.T) {
	for seed := range uint64(20) {
		f := dhttest.New(seed, 100)
		c, rng := newCensus(f), f.Rand()
		c.delay = 5 * time.Second
		steady, shaken := f.Peers[:75], f.Peers[75:]
		for _, p := range shaken {
			f.After(time.Duration(rng.IntN(12_000))*time.Millisecond, func() {
				switch rng.IntN(4) {
				case 0:
					p.Restart()
					c.serve(p)
				case 1:
					p.Pause(time.Duration(rng.IntN(8000)) * time.Millisecond)
				default:
					p.Crash()
				}
				f.Break(f.Peers[0].Host, steady[1+rng.IntN(74)].Host)
			})
		}
		got := takeCensus(f, f.Peers[0])
		checkCensus(t, got, steady, shaken)

		f.Run(time.Minute)
		checkCensus(t, takeCensus(f, f.Peers[0]), f.Live(), nil)
	}
}

func TestFailedAnswersContributeNothing(t *testing.T) {
	f := dhttest.New(1, 64)
	newCensus(f).refuse = func(p *dhttest.Peer) bool { return p.Index >= 10 }
	checkCensus(t, takeCensus(f, f.Peers[63]), f.Peers[:10], nil)
}

func TestPeerWithoutTheServiceHidesNobody(t *testing.T) {
	f := dhttest.New(1, 64)
	newCensus(f)
	for _, p := range f.Peers[54:] {
		p.Restart()
	}
	checkCensus(t, takeCensus(f, f.Peers[0]), f.Peers[:54], nil)
}

type blank struct{ counter }

func (blank) Answer(r *dht.Request) { r.Reply(nil) }

func TestEmptyReplyIsAPart(t *testing.T) {
	f := dhttest.New(1, 2)
	for _, p := range f.Peers {
		p.DHT.ServeGather("blank", blank{})
	}
	parts := 0
	f.Peers[0].DHT.Gather("blank", nil, func([]byte) { parts++ }, func() {})
	if f.Run(time.Second); parts != 2 {
		t.Errorf("%d parts, want 2", parts)
	}
}

func TestCancelTravelsDown(t *testing.T) {
	f := dhttest.New(1, 100)
	c := newCensus(f)
	c.delay = time.Hour
	cancel := f.Peers[0].DHT.Gather("census", nil, func([]byte) { t.Error("a part") }, func() { t.Error("done") })
	for _, want := range []int{1, 0} {
		f.Run(time.Second)
		for _, p := range f.Peers {
			if c.open[p] != want {
				t.Fatalf("%s has %d requests open, want %d", p.ID, c.open[p], want)
			}
		}
		cancel()
	}
}

func TestBroadcastReachesEveryLivePeer(t *testing.T) {
	f := dhttest.New(1, 1000)
	crash(f, 200)
	heard, done := map[vri.PeerID]int{}, false
	for _, p := range f.Live() {
		p.DHT.Serve("news", func(r *dht.Request) { heard[p.ID] += len(r.Body) })
	}
	f.Peers[0].DHT.Broadcast("news", []byte("!"), func() { done = true })
	f.RunUntil(time.Minute, func() bool { return done })
	for _, p := range f.Live() {
		if heard[p.ID] != 1 || !done {
			t.Fatalf("%s heard it %d times; done is %v", p.ID, heard[p.ID], done)
		}
	}
}

func TestPartitionHeals(t *testing.T) {
	f := dhttest.New(1, 16)
	newCensus(f)
	f.Partition(f.Peers[0].Host, f.Peers[1].Host, f.Peers[2].Host)
	f.Run(10 * time.Minute)
	checkCensus(t, takeCensus(f, f.Peers[0]), f.Peers[:3], nil)
	f.Heal()
	f.Run(20 * time.Second)
	checkCensus(t, takeCensus(f, f.Peers[0]), f.Peers, nil)
}

func TestSeedReplaysARun(t *testing.T) {
	run := func() (ids []string, traffic []simulated.Traffic) {
		f := dhttest.New(7, 200)
		newCensus(f).delay = time.Second
		f.After(500*time.Millisecond, func() { crash(f, 60) })
		ids = takeCensus(f, f.Peers[0]).ids
		f.Run(time.Minute)
		for _, p := range f.Peers {
			traffic = append(traffic, p.Received)
		}
		return ids, traffic
	}
	ids, traffic := run()
	if ids2, traffic2 := run(); !slices.Equal(ids, ids2) || !slices.Equal(traffic, traffic2) {
		t.Error("two runs of one seed differ")
	}
}

func TestRangeOutlivesEveryContactInIt(t *testing.T) {
	f := dhttest.New(1, 1000)
	newCensus(f)
	origin := f.Peers[0]
	self := dht.KeyOf(origin.ID)
	// Of the widest bucket, all that the origin knows of one half.
	for _, p := range f.Peers {
		if key := dht.KeyOf(p.ID); self.SharedBits(key) == 0 && key[0]&0x40 == 0 && slices.Contains(origin.Table.Peers(), p.ID) {
			p.Crash()
		}
	}
	heard, done := 0, false
	for _, p := range f.Live() {
		p.DHT.Serve("news", func(*dht.Request) { heard++ })
	}
	origin.DHT.Broadcast("news", nil, func() { done = true })
	checkCensus(t, takeCensus(f, origin), f.Live(), nil)
	if f.RunUntil(time.Minute, func() bool { return done }); heard != len(f.Live()) {
		t.Errorf("%d of %d peers heard the broadcast", heard, len(f.Live()))
	}
}
