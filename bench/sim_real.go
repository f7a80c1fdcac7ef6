package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/client"
	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/dht/kad"
	"github.com/pierql/pier/internal/fleet"
	"github.com/pierql/pier/internal/session"
	"github.com/pierql/pier/internal/sim"
	"github.com/pierql/pier/internal/tables"
	"github.com/pierql/pier/internal/trust"
	"github.com/pierql/pier/node"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/softstate"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/live"
)

const (
	comparedPeers, comparedRecords = 32, 100
	// Each workload is that many queries, with a pause after each for its stop to spread.
	comparedQueries, comparedPause = 20, 250 * time.Millisecond
	comparedSettle                 = 15 * time.Second
)

var comparedWorkloads = []struct{ name, text string }{
	{"idle", ""},
	{"count by status", fmt.Sprintf(countByStatus, "access_log")},
	{"a join that rehashes both sides", "SELECT count(*) FROM access_log a JOIN access_log b USING (client_ip)"},
}

// counted is a fleet, real or simulated, whose messages are counted.
type counted struct {
	query func(text string) error
	wait  func(time.Duration)
	sent  func() int
}

// messages returns how many each workload took.
func (c counted) messages() (counts []int, err error) {
	c.wait(comparedSettle)
	for _, w := range comparedWorkloads {
		before := c.sent()
		for range comparedQueries {
			if w.text == "" {
				c.wait(3 * comparedPause)
			} else if err := c.query(w.text); err != nil {
				return nil, fmt.Errorf("%s: %w", w.name, err)
			}
			c.wait(comparedPause)
		}
		counts = append(counts, c.sent()-before)
	}
	return counts, nil
}

func (b *bench) simAgainstReal() error {
	simulated, err := b.simulatedMessages()
	if err != nil {
		return err
	}
	measured, err := b.realMessages()
	if err != nil {
		return err
	}
	t := newTable(fmt.Sprintf("Messages between %d peers, for %d queries or %d idle seconds. The real peers use QUIC on loopback.",
		comparedPeers, comparedQueries, comparedQueries), "Workload", "Simulated", "Real", "Difference")
	for i, w := range comparedWorkloads {
		off := float64(simulated[i])/float64(measured[i]) - 1
		t.AppendRow([]any{w.name, simulated[i], measured[i], fmt.Sprintf("%+.1f%%", 100*off)})
		if math.Abs(off) > 0.2 {
			err = errors.New("the counts differ by over 20%; on a busy machine real peers send more acknowledgements")
		}
	}
	t.RenderMarkdown()
	return err
}

func (b *bench) simulatedMessages() ([]int, error) {
	f, err := sim.New(sim.Config{Seed: b.seed, Peers: comparedPeers, Records: comparedRecords, Roster: true})
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return counted{
		query: func(text string) error { return f.Query(f.Peers[0], text, client.Options{}).Err },
		wait:  f.Run,
		sent: func() int {
			sent, _ := f.Traffic()
			return sent.Messages
		},
	}.messages()
}

// realMessages runs the peers in this process, since a daemon does not say how many
// messages it has sent.
func (b *bench) realMessages() ([]int, error) {
	dir, err := os.MkdirTemp(b.data, "fleet-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	f, err := fleet.New(b.pier, dir, fleet.Names(comparedPeers)...)
	if err != nil {
		return nil, err
	}
	var sent atomic.Int64
	var peers []*realPeer
	defer func() {
		for _, p := range peers {
			p.close()
		}
	}()
	for i, host := range f.Peers {
		p := &realPeer{sent: &sent}
		peers = append(peers, p)
		if err := errors.Join(b.logsOf(comparedRecords)(i, host), p.start(host, f.Peers[0].Addr)); err != nil {
			return nil, err
		}
	}
	operator, err := trust.Load(f.Operator())
	if err != nil {
		return nil, err
	}
	c := client.New(peers[0], operator)
	defer c.Close()
	return counted{
		query: func(text string) error {
			_, err := goClient(c, text)()
			return err
		},
		wait: time.Sleep,
		sent: func() int { return int(sent.Load()) },
	}.messages()
}

// realPeer is a vri.Network that counts what it sends, and a client.Transport.
type realPeer struct {
	*kad.Network
	rt   *live.Runtime
	node *node.Node
	sent *atomic.Int64
}

func (p *realPeer) Send(to vri.PeerID, lane vri.Lane, msg []byte) {
	p.sent.Add(1)
	p.Network.Send(to, lane, msg)
}

func (p *realPeer) Connect(context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	go session.Serve(p.rt, p.node, far)
	return near, nil
}

func (p *realPeer) Close() error { return nil }

func (p *realPeer) close() {
	if p.Network != nil {
		p.Network.Close()
	}
	if p.rt != nil {
		p.rt.Close()
	}
}

func (p *realPeer) start(host *fleet.Peer, seed string) error {
	id, err := trust.Load(host.Identity)
	if err != nil {
		return err
	}
	if p.rt, err = live.New(live.Options{Dir: filepath.Join(filepath.Dir(host.Root), "data")}); err != nil {
		return err
	}
	if p.Network, err = kad.Listen(p.rt, id, host.Addr); err != nil {
		return err
	}
	ready := make(chan error, 1)
	p.rt.Post(func() {
		members, err := p.assemble(id, host.Root)
		if err != nil {
			ready <- err
			return
		}
		p.Join([]string{seed}, func(met []vri.Peer, others int, _ error) { members.Join(met, others, func() { ready <- nil }) })
	})
	select {
	case err := <-ready:
		return err
	case <-time.After(time.Minute):
		return fmt.Errorf("%s did not join", host.Name)
	}
}

func (p *realPeer) assemble(id *trust.Identity, root string) (*roster.Roster, error) {
	files, err := access.NewFiles(root, access.DefaultAllow)
	if err != nil {
		return nil, err
	}
	overlay := dht.New(p.rt, p, p.Table())
	store, err := softstate.New(p.rt, overlay)
	if err != nil {
		return nil, err
	}
	members, err := roster.New(p.rt, overlay, store, roster.Member{Peer: overlay.Self(), Name: id.Name})
	if err != nil {
		return nil, err
	}
	p.node = node.New(node.Config{
		Runtime: p.rt, DHT: overlay, Members: members.Members, Sources: tables.All(), Verify: id.VerifyOperator,
		Host: &access.Host{Name: id.Name, Files: files, Zone: time.UTC},
	})
	return members, nil
}
