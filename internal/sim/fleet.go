// Package sim runs a fleet of peers, each the daemon's own overlay, roster, store
// and node, over vri/simulated, and drives it with the real client.
//
// A Config's seed decides everything, so a run can be replayed. Nothing here is
// safe for concurrent use, but separate fleets share nothing.
//
// Faults come from the embedded types. A Peer has Crash, Pause, Wipe, Skew and
// DiskFull, and its own Restart. A Fleet has Partition, Block (one way too), Heal,
// Break, Lose and Delay, and its own Join.
package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/tables"
	"github.com/pierql/pier/node"
	"github.com/pierql/pier/published"
	"github.com/pierql/pier/published/layout"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/softstate"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/simulated"
)

// Config describes a fleet.
type Config struct {
	Seed  uint64
	Peers int
	// Network may be left out, and then any message takes one to two milliseconds.
	Network Network
	// Joining fills the routing tables by lookups through a seed. Otherwise each
	// bucket is given a random choice of the peers that belong in it.
	Joining bool
	// Roster runs the roster's protocol, and implies Joining. Otherwise all peers
	// share one list, which has every peer from the moment that it is made.
	Roster bool
	// Published has the peers hold published tables.
	Published bool
	// Replicas, if set, is how many peers hold each object of soft state.
	Replicas int
	// Records is the length of each of a host's generated files.
	Records int
	// Sources, if set, gives the tables of a peer that is starting, in place of
	// the generated ones.
	Sources func(*Peer) []access.Source
	// Pulse, if set, is called often, with how many of the first peers have started
	// and the simulated time. If it returns false the fleet halts.
	Pulse func(started int, elapsed time.Duration) bool
	// Interrupted, if set, ends a Wait by returning an error. It is asked after every
	// event, since with large files the scans between two pulses take minutes.
	Interrupted func() error
}

// Fleet is a simulated world with a peer on each host.
type Fleet struct {
	*simulated.World
	Peers []*Peer

	cfg       Config
	members   []roster.Member // the shared list
	directory directory
}

// Peer is a host, and what its current process runs.
type Peer struct {
	*simulated.Host
	Name    string
	Runtime *simulated.Process
	Table   dht.Table
	DHT     *dht.DHT
	Store   *softstate.Store
	Roster  *roster.Roster // nil without Config.Roster
	Node    *node.Node

	fleet  *Fleet
	joined bool
}

// New starts a fleet, and runs it until every peer is ready. Close it afterwards.
func New(cfg Config) (*Fleet, error) {
	cfg.Joining = cfg.Joining || cfg.Roster
	f := &Fleet{World: simulated.New(cfg.Seed), cfg: cfg}
	for range cfg.Peers {
		f.addHost()
	}
	if err := cfg.Network.build(f.World); err != nil {
		return nil, err
	}
	started := 0
	f.Pulse = func() bool { return cfg.Pulse == nil || cfg.Pulse(started, f.Elapsed()) }
	for _, p := range f.Peers {
		p.Restart()
		if started++; !f.RunUntil(time.Minute, p.Ready) || !f.Pulse() {
			f.Close()
			return nil, fmt.Errorf("simulated peer %s did not join within a minute", p.Name)
		}
	}
	// Idle peers ping each other, and so learn how long a round trip takes.
	if cfg.Joining || f.Topology != nil {
		f.Run(settleTime)
	}
	return f, nil
}

func (f *Fleet) addHost() *Peer {
	// As long as a libp2p id, so that messages have their true size.
	id := vri.PeerID(fmt.Sprintf("%06d%016x%016x", len(f.Peers), f.Rand().Uint64(), f.Rand().Uint64()))
	p := &Peer{Host: f.Add(id), Name: fmt.Sprintf("h%05d", len(f.Peers)), fleet: f}
	f.Peers = append(f.Peers, p)
	f.members = append(f.members, p.member())
	f.directory.add(id)
	return p
}

// Join starts one more peer, which is Ready once it has joined.
func (f *Fleet) Join() *Peer {
	p := f.addHost()
	p.Restart()
	return p
}

// Live returns the peers that are up.
func (f *Fleet) Live() []*Peer {
	return slices.DeleteFunc(slices.Clone(f.Peers), func(p *Peer) bool { return !p.Up() })
}

// Kill crashes that many live peers, chosen at random, but not the one to spare.
func (f *Fleet) Kill(n int, spare *Peer) (killed []*Peer) {
	live := slices.DeleteFunc(f.Live(), func(p *Peer) bool { return p == spare })
	for _, i := range f.Rand().Perm(len(live))[:min(n, len(live))] {
		live[i].Crash()
		killed = append(killed, live[i])
	}
	return killed
}

// ResetTraffic sets every peer's counts of messages to zero.
func (f *Fleet) ResetTraffic() {
	for _, p := range f.Peers {
		p.Sent, p.Received = simulated.Traffic{}, simulated.Traffic{}
	}
}

// Traffic returns what all peers have sent, and the most that any has received.
func (f *Fleet) Traffic() (sent, busiest simulated.Traffic) {
	for _, p := range f.Peers {
		sent.Messages, sent.Bytes = sent.Messages+p.Sent.Messages, sent.Bytes+p.Sent.Bytes
		busiest.Messages, busiest.Bytes = max(busiest.Messages, p.Received.Messages), max(busiest.Bytes, p.Received.Bytes)
	}
	return sent, busiest
}

// Ready reports whether the peer is up, has joined and takes clients.
func (p *Peer) Ready() bool { return p.Up() && p.joined }

// Members is the roster as this peer has it.
func (p *Peer) Members() []roster.Member {
	if p.Roster != nil {
		return p.Roster.Members()
	}
	return slices.Clip(p.fleet.members)
}

func (p *Peer) member() roster.Member {
	return roster.Member{Peer: vri.Peer{ID: p.ID, Addrs: []string{p.Addr}}, Name: p.Name, Version: "simulated", OS: "simulated"}
}

// Restart gives the peer a new process, after crashing any that is running. If the
// disk cannot be read, the peer stays down, as a daemon would.
func (p *Peer) Restart() {
	first := p.Runtime == nil && p.Index < p.fleet.cfg.Peers
	p.Runtime, p.joined = p.Start(), false
	if err := p.assemble(); err != nil {
		p.Crash()
		return
	}
	if p.fleet.cfg.Joining {
		p.join(first)
		return
	}
	p.fleet.directory.fill(p.Table, p.ID, p.Runtime.Rand())
	if p.joined = true; !first {
		p.greetNeighbours()
	}
}

func (p *Peer) assemble() (err error) {
	cfg, rt := p.fleet.cfg, p.Runtime
	if p.Table, err = newTable(p.ID); err != nil {
		return err
	}
	p.DHT = dht.New(rt, rt, p.Table)
	if p.Store, err = softstate.New(rt, p.DHT); err != nil {
		return err
	}
	if cfg.Replicas > 0 {
		p.Store.SetReplicas(cfg.Replicas)
	}
	if cfg.Roster {
		if p.Roster, err = roster.New(rt, p.DHT, p.Store, p.member()); err != nil {
			return err
		}
	}
	var held *published.Store
	if cfg.Published {
		held, err = published.New(published.Config{
			Runtime: rt, DHT: p.DHT, Members: p.Members, Verify: verify, Agree: layout.Agree, Reserved: tables.Reserved(),
		})
		if err != nil {
			return err
		}
	}
	sources := cfg.Sources
	if sources == nil {
		sources = generatedSources
	}
	p.Node = node.New(node.Config{
		Runtime: rt, DHT: p.DHT, Members: p.Members, Published: held, Verify: verify,
		Host: &access.Host{Name: p.Name, Zone: time.UTC}, Sources: sources(p),
	})
	return nil
}

var errNotReady = errors.New("the simulated peer is down or has not joined")
