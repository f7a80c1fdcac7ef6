// Package daemon assembles a peer: the real runtime and network, the overlay, the
// roster, the node and the listener for clients.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/dht/kad"
	"github.com/pierql/pier/internal/tables"
	"github.com/pierql/pier/internal/trust"
	"github.com/pierql/pier/internal/version"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/node"
	"github.com/pierql/pier/published"
	"github.com/pierql/pier/published/layout"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/softstate"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/live"
)

// Config is a peer's configuration.
type Config struct {
	// Identity is the host's credential file.
	Identity string
	DataDir  string
	Listen   string
	Join     []string
	Labels   map[string]string
	// Allow lists what queries may read, as seen inside Root.
	Allow []string
	Root  string
	// Cores is how many cores queries may use, or 0 for all.
	Cores int
	// Memory is the most that one query may use.
	Memory int64
	// Publish lists the host's standing publications.
	Publish []Standing
}

type daemon struct {
	cfg     Config
	id      *trust.Identity
	rt      *live.Runtime
	network *kad.Network
	roster  *roster.Roster
	node    *node.Node
	host    *access.Host
}

// Run serves until ctx is done. It calls ready once the peer has joined the
// fleet and is on the roster.
func Run(ctx context.Context, cfg Config, ready func(name, addr string)) (err error) {
	// A peer's heap is so small that every few queries would start a collection. This
	// raises the threshold. Taken first, it is fresh from the system and never touched.
	ballast := make([]byte, 8<<20)
	defer runtime.KeepAlive(ballast)

	d := &daemon{cfg: cfg}
	if d.id, err = trust.Load(cfg.Identity); err != nil {
		return err
	}
	if err := d.id.Require(trust.Host); err != nil {
		return fmt.Errorf("%s: %w", cfg.Identity, err)
	}
	if d.rt, err = live.New(live.Options{Dir: cfg.DataDir, Cores: cfg.Cores}); err != nil {
		return err
	}
	defer d.rt.Close()
	if err := d.claimDataDir(); err != nil {
		return err
	}
	clients, err := d.listen()
	if err != nil {
		return err
	}
	defer d.network.Close()
	defer clients.Close()
	if err := d.onLoop(d.assemble); err != nil {
		return err
	}
	defer vri.OnLoop(d.rt, d.node.Close)

	if err := d.checkStanding(ctx); err != nil {
		return err
	}
	if err := d.join(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	ready(d.id.Name, clients.Addr().String())
	// Until now the roster could be short, and an answer wrongly called complete.
	go d.accept(clients)
	defer d.publishStanding(ctx)()
	d.returnMemory(ctx)
	return nil
}

func (d *daemon) onLoop(f func() error) error {
	err := errors.New("the peer has stopped")
	vri.OnLoop(d.rt, func() { err = f() })
	return err
}

// claimDataDir refuses the data of another cluster, whose roster would name
// hosts that can never answer.
func (d *daemon) claimDataDir() error {
	const table = "owner"
	records, err := d.rt.Disk().Load(table)
	if err != nil {
		return err
	}
	for _, r := range records {
		if _, err := d.id.Verify(r.Value, d.rt.Now()); errors.Is(err, trust.ErrOtherCluster) {
			return fmt.Errorf("%s holds the data of another cluster than %s's; give another --data-dir", d.cfg.DataDir, d.cfg.Identity)
		}
	}
	d.rt.Post(func() { d.rt.Disk().Write(table, []vri.Record{{Key: "certificate", Value: d.id.Certificate()}}, nil) })
	return nil
}

// listen takes one port number for clients over TCP and for peers over UDP.
func (d *daemon) listen() (net.Listener, error) {
	addr := wire.WithPort(d.cfg.Listen)
	host, wanted, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	const tries = 10
	for try := 1; ; try++ {
		clients, err := net.Listen("tcp", addr)
		if err != nil {
			return nil, err
		}
		_, port, _ := net.SplitHostPort(clients.Addr().String())
		if d.network, err = kad.Listen(d.rt, d.id, net.JoinHostPort(host, port)); err == nil {
			return clients, nil
		}
		clients.Close()
		if wanted != "0" || try == tries {
			return nil, err
		}
	}
}

func (d *daemon) assemble() error {
	files, err := access.NewFiles(d.cfg.Root, append([]string{}, d.cfg.Allow...))
	if err != nil {
		return err
	}
	if err := files.Exclude(d.cfg.Identity, d.cfg.DataDir); err != nil {
		return err
	}
	d.host = &access.Host{Name: d.id.Name, Files: files, Zone: time.Local}
	overlay := dht.New(d.rt, d.network, d.network.Table())
	store, err := softstate.New(d.rt, overlay)
	if err != nil {
		return err
	}
	self := roster.Member{Peer: overlay.Self(), Name: d.id.Name, Labels: d.cfg.Labels, Version: version.String(), OS: runtime.GOOS}
	if d.roster, err = roster.New(d.rt, overlay, store, self); err != nil {
		return err
	}
	held, err := published.New(published.Config{
		Runtime: d.rt, DHT: overlay, Members: d.roster.Members, Verify: d.id.VerifyPublisher,
		Agree: layout.Agree, Reserved: tables.Reserved(),
	})
	if err != nil {
		return err
	}
	d.node = node.New(node.Config{
		Published: held,
		Runtime:   d.rt, DHT: overlay, Members: d.roster.Members, Labels: d.cfg.Labels, Sources: tables.All(),
		Host:   d.host,
		Verify: d.id.VerifyOperator, Memory: d.cfg.Memory,
	})
	return nil
}

// join waits until the peer is on the roster. It gives up only if no seed has
// answered and one never can.
func (d *daemon) join(ctx context.Context) error {
	seeds := make([]string, len(d.cfg.Join))
	for i, seed := range d.cfg.Join {
		seeds[i] = wire.WithPort(seed)
	}
	outcome := make(chan error, 1)
	settled := false
	settle := func(err error) {
		if !settled {
			settled = true
			outcome <- err
		}
	}
	const patience = 3 * time.Second
	nextWarning := d.rt.Now().Add(patience)
	d.rt.Post(func() {
		d.network.Join(seeds, func(met []vri.Peer, others int, err error) {
			alone := len(met) == 0 && len(d.roster.Members()) < 2
			if alone && (errors.Is(err, kad.ErrOtherCluster) || errors.Is(err, kad.ErrSameCredential) || errors.Is(err, kad.ErrBadAddress)) {
				settle(err)
			}
			if alone && err != nil && !settled && d.rt.Now().After(nextWarning) {
				nextWarning = d.rt.Now().Add(10 * patience)
				slog.Warn("not joined yet; still trying", "cause", err)
			}
			d.roster.Join(met, others, func() { settle(nil) })
		})
	})
	for {
		select {
		case err := <-outcome:
			return err
		case <-ctx.Done():
			return nil
		case <-time.After(patience):
			if err := d.onLoop(d.roster.Err); err != nil {
				return fmt.Errorf("cannot store the roster: %w", err)
			}
		}
	}
}
