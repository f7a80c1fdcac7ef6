package session_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/client"
	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/session"
	"github.com/pierql/pier/node"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri/live"
)

// proxy is a client.Transport to a fleet of one, whose table slow never ends.
type proxy struct {
	rt   *live.Runtime
	node *node.Node
}

func (*proxy) Info() access.Info {
	return access.Info{Name: "slow", Columns: batch.Schema{{Name: "host", Type: batch.TextType}}}
}

func (*proxy) Scan(ctx context.Context, _ *access.Request) (access.Stats, error) {
	<-ctx.Done()
	return access.Stats{}, ctx.Err()
}

func (p *proxy) Connect(context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	go session.Serve(p.rt, p.node, far)
	return near, nil
}

func (p *proxy) Close() error {
	p.rt.Await(func(resume func()) {
		defer resume()
		p.node.Close()
	})
	return p.rt.Close()
}

func TestAClientWaitsForASlowProxyButNotAFrozenOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, err := live.New(live.Options{})
		if err != nil {
			t.Fatal(err)
		}
		const working = 10 * limits.ProxySilence
		p, thaw := &proxy{rt: rt}, make(chan struct{})
		rt.Await(func(resume func()) {
			defer resume()
			overlay := dht.Alone(rt)
			p.node = node.New(node.Config{
				Runtime: rt, DHT: overlay, Host: &access.Host{Name: "h"}, Sources: []access.Source{p},
				Members: func() []roster.Member { return []roster.Member{{Peer: overlay.Self(), Name: "h"}} },
				Verify:  func(_, _, _ []byte, _ time.Time) (string, error) { return "", nil },
			})
			rt.After(working, func() { <-thaw })
		})
		c := client.New(p, nil)
		defer c.Close()
		defer close(thaw)

		began := time.Now()
		_, err = c.Query(t.Context(), "opgraph a on all { scan slow | tree t; } opgraph b on proxy { receive t | result; }", client.Options{})
		if took := time.Since(began); err == nil || !strings.Contains(err.Error(), "silent") || took < working || took > working+limits.ProxySilence {
			t.Errorf("after %s: %v", took, err)
		}
	})
}
