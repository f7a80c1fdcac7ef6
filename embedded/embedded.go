// Package embedded runs Pier inside the calling program, as a fleet of one over
// this machine's files. It opens no socket and needs no credential.
package embedded

import (
	"context"
	"math"
	"net"
	"os"
	"runtime"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/client"
	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/session"
	"github.com/pierql/pier/internal/tables"
	"github.com/pierql/pier/internal/version"
	"github.com/pierql/pier/node"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/live"
)

// Options configure an embedded peer. The zero value gives the defaults.
type Options struct {
	// Root is the folder inside which every path resolves. The default is /.
	Root string
	// Cores is how many cores queries use. The default is all.
	Cores int
	// Host, if set, replaces Root: it is the machine as a daemon sees it.
	Host *access.Host
}

// Open starts a peer and returns its client. Closing the client stops it.
func Open(opts Options) (*client.Client, error) {
	rt, host, err := start(opts)
	if err != nil {
		return nil, err
	}
	p := &peer{rt: rt}
	vri.OnLoop(rt, func() {
		overlay := dht.Alone(rt)
		self := []roster.Member{{Peer: overlay.Self(), Name: host.Name, Version: version.String(), OS: runtime.GOOS}}
		p.node = node.New(node.Config{
			Runtime: rt, DHT: overlay, Host: host, Sources: tables.All(), MaxMemory: math.MaxInt64,
			Members: func() []roster.Member { return self },
			// The only client is this program.
			Verify: func(_, _, _ []byte, _ time.Time) (string, error) { return "", nil },
		})
	})
	return client.New(p, nil), nil
}

func start(opts Options) (*live.Runtime, *access.Host, error) {
	host := opts.Host
	if host == nil {
		name, err := os.Hostname()
		if err != nil {
			return nil, nil, err
		}
		host = &access.Host{Name: name, Zone: time.Local}
		if host.Files, err = access.NewFiles(opts.Root, nil); err != nil {
			return nil, nil, err
		}
	}
	rt, err := live.New(live.Options{Cores: opts.Cores})
	return rt, host, err
}

// peer is a client.Transport to a node in this process.
type peer struct {
	rt   *live.Runtime
	node *node.Node
}

func (p *peer) Connect(context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	go session.Serve(p.rt, p.node, far)
	return near, nil
}

// Close stops the queries first, so that none goes on reading.
func (p *peer) Close() error {
	vri.OnLoop(p.rt, p.node.Close)
	return p.rt.Close()
}
