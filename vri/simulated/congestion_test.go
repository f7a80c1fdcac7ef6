package simulated_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/simulated"
)

// stopwatch notes when each message came, by its first byte.
type stopwatch struct {
	world *simulated.World
	came  map[byte]time.Duration
}

func (s stopwatch) Receive(_ vri.PeerID, msg []byte) { s.came[msg[0]] = s.world.Elapsed() }
func (stopwatch) Broken(vri.PeerID, error)           {}

func timed(n int, topology simulated.Topology, c simulated.Congestion) (stopwatch, []*simulated.Process) {
	s := stopwatch{simulated.New(1), map[byte]time.Duration{}}
	s.world.Topology, s.world.Congestion = topology, c
	var hosts []*simulated.Process
	for i := range n {
		hosts = append(hosts, s.world.Add(vri.PeerID(fmt.Sprint(i))).Start())
		hosts[i].Listen(s)
	}
	return s, hosts
}

func (s stopwatch) want(t *testing.T, name byte, ms int) {
	t.Helper()
	if off := s.came[name] - time.Duration(ms)*time.Millisecond; off.Abs() > 10*time.Millisecond {
		t.Errorf("message %c came after %v, want %d ms", name, s.came[name], ms)
	}
}

// second is a message that, with its headers, keeps a link of 10.08 Mbit/s busy for a second.
func second(name byte) []byte { return append([]byte{name}, make([]byte, 1_200_000-1)...) }

const linkSpeed = 10_080_000

func TestLinksAreSharedByTheirModel(t *testing.T) {
	for _, c := range []struct {
		model simulated.Congestion
		a, b  int
	}{{simulated.NoCongestion, 1050, 1050}, {simulated.Fair, 2050, 2050}, {simulated.FIFO, 1050, 2050}} {
		s, hosts := timed(3, simulated.Star(100*time.Millisecond, linkSpeed), c.model)
		hosts[0].Send("1", vri.Data, second('a'))
		hosts[0].Send("2", vri.Data, second('b'))
		hosts[0].Send("2", vri.Control, []byte("c"))
		hosts[1].Send("0", vri.Data, second('d'))
		s.world.Run(time.Minute)
		s.want(t, 'a', c.a)
		s.want(t, 'b', c.b)
		s.want(t, 'c', 50)
		s.want(t, 'd', 1050)
	}
}

func TestSendersShareTheReceiversLink(t *testing.T) {
	s, hosts := timed(4, simulated.Star(100*time.Millisecond, linkSpeed), simulated.FIFO)
	for i, name := range []byte("abc") {
		hosts[i].Send("3", vri.Data, second(name))
	}
	s.world.Run(time.Minute)
	s.want(t, 'c', 3050)
}

func TestBrokenConnectionFreesItsLinks(t *testing.T) {
	s, hosts := timed(3, simulated.Star(100*time.Millisecond, linkSpeed), simulated.FIFO)
	hosts[0].Send("1", vri.Data, second('a'))
	hosts[0].Send("2", vri.Data, second('b'))
	s.world.Run(200 * time.Millisecond)
	hosts[0].Drop("1")
	s.world.Run(time.Minute)
	s.want(t, 'a', 0)
	s.want(t, 'b', 1250)
}

func TestTransitStubGrowsSlowerWithDistance(t *testing.T) {
	s, hosts := timed(121, simulated.TransitStub(linkSpeed), simulated.FIFO)
	// The same stub, router and domain as host 0, and then another domain.
	for i, to := range []vri.PeerID{"120", "40", "4", "1"} {
		hosts[0].Send(to, vri.Control, []byte{byte('a' + i)})
	}
	s.world.Run(time.Minute)
	for i, ms := range []int64{2, 22, 42, 72} {
		if got := s.came[byte('a'+i)]; got.Milliseconds() != ms {
			t.Errorf("message %d took %v, want %d ms", i, got, ms)
		}
	}
}
