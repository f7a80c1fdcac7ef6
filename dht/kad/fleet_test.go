package kad

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/trust"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/softstate"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/live"
)

// fleetPeer is the overlay and the roster over the real network.
type fleetPeer struct {
	*Network
	identity *trust.Identity
	dataDir  string
	overlay  *dht.DHT
	roster   *roster.Roster
	ready    chan struct{}
	// kill stops the peer without a word to the others.
	kill func()
}

const namesService dht.Service = "names"

// names gathers one line for each peer.
type names string

func (n names) Answer(r *dht.Request) { r.Reply([]byte(n + "\n")) }

func (names) Combine(_ []byte, parts [][]byte, done func([]byte)) { done(slices.Concat(parts...)) }

func startFleetPeer(t *testing.T, id *trust.Identity, dataDir, addr string, seeds ...string) *fleetPeer {
	rt := must(live.New(live.Options{Dir: dataDir}))
	p := &fleetPeer{Network: must(Listen(rt, id, addr)), identity: id, dataDir: dataDir, ready: make(chan struct{})}
	p.kill = sync.OnceFunc(func() {
		_ = rt.Close()
		_ = p.host.sockets.Close() // before the connections, so that no goodbye gets out
		p.host.parts = p.host.parts[1:]
		_ = p.Close()
	})
	t.Cleanup(p.kill)
	p.onLoop(func() {
		p.overlay = dht.New(rt, p.Network, p.Table())
		p.overlay.ServeGather(namesService, names(id.Name))
		p.roster = must(roster.New(rt, p.overlay, must(softstate.New(rt, p.overlay)), roster.Member{Peer: p.Self(), Name: id.Name}))
		p.Join(seeds, func(met []vri.Peer, others int, _ error) { p.roster.Join(met, others, func() { close(p.ready) }) })
	})
	return p
}

func (p *fleetPeer) gatherNames() (lines []string) {
	p.rt.Await(func(resume func()) {
		p.overlay.Gather(namesService, nil, func(part []byte) { lines = append(lines, strings.Fields(string(part))...) }, resume)
	})
	slices.Sort(lines)
	return lines
}

func (p *fleetPeer) ping(to *fleetPeer) (err error) {
	p.rt.Await(func(resume func()) {
		p.overlay.Ping(vri.PeerID(to.host.ID()), func(e error) {
			err = e
			resume()
		})
	})
	return err
}

func TestAFleetSurvivesKillsAndRestarts(t *testing.T) {
	c := newCluster(t)
	fleet := []*fleetPeer{startFleetPeer(t, c.identity(), t.TempDir(), anyPort)}
	seed := fleet[0].Addr()
	for range 15 {
		fleet = append(fleet, startFleetPeer(t, c.identity(), t.TempDir(), anyPort, seed))
	}
	expectAnswers := func(from []*fleetPeer) {
		t.Helper()
		var want []string
		for _, p := range from {
			next(t, p.ready)
			want = append(want, p.identity.Name)
		}
		slices.Sort(want)
		for _, p := range []*fleetPeer{from[0], from[len(from)-1]} {
			var members int
			p.onLoop(func() { members = len(p.roster.Members()) })
			if got := p.gatherNames(); !slices.Equal(got, want) || members != len(fleet) {
				t.Fatalf("%s has %d members and answers from %v", p.identity.Name, members, got)
			}
		}
	}
	expectAnswers(fleet)

	founder, mover := fleet[0], fleet[1]
	founder.kill()
	mover.kill()
	expectAnswers(fleet[2:])
	if err := fleet[2].ping(mover); !errors.Is(err, dht.ErrUnreachable) {
		t.Errorf("a ping of the dead: %v", err)
	}

	fleet[0] = startFleetPeer(t, founder.identity, founder.dataDir, seed)
	fleet[1] = startFleetPeer(t, mover.identity, mover.dataDir, anyPort, seed)
	expectAnswers(fleet)
	for _, p := range fleet[2:] {
		if err := errors.Join(p.ping(fleet[0]), p.ping(fleet[1]), fleet[0].ping(p), fleet[1].ping(p)); err != nil {
			t.Errorf("%s and the restarted peers: %v", p.identity.Name, err)
		}
	}
}
