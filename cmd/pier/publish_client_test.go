package main

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/embedded"
	"github.com/pierql/pier/internal/trust"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
)

const countNumbers = `opgraph read on owners { read numbers | partial group: count(*) as c, sum(n) as s | tree rows; }
opgraph show on proxy { receive rows | merge | result; }`

// numbers holds 1 to n.
func numbers(n int) client.Table {
	schema := batch.Schema{{Name: "n", Type: batch.IntType}}
	rows := batch.New(schema)
	for i := range n {
		rows.AppendRow(batch.IntValue(int64(i + 1)))
	}
	return client.Table{Schema: schema, Batches: []*batch.Batch{rows}}
}

func TestRenewalSendsOnlyWhatIsLacking(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3)
	start(t, f.Peers...)
	ctx, opts := bounded(t), client.PublishOptions{Key: "n", Lifetime: must(client.ParseLifetime("30d")), Indexes: []string{"n"}}
	c := must(f.Dial(ctx, f.Peers[0]))
	defer c.Close()
	p := must(c.Publish(ctx, "numbers", numbers(1000), opts))
	first := p.Last()
	if renewed := must(p.Renew(ctx)); first.BytesSent != p.Bytes || renewed.BytesSent != 0 || !renewed.Expires.After(first.Expires) {
		t.Fatalf("%d bytes were published with %+v and renewed with %+v", p.Bytes, first, renewed)
	}

	f.Close()
	for _, peer := range f.Peers {
		if err := os.RemoveAll(filepath.Join(f.Dir, peer.Name, "data")); err != nil {
			t.Fatal(err)
		}
	}
	start(t, f.Peers...)
	if renewed := must(p.Renew(ctx)); renewed.BytesSent != p.Bytes {
		t.Fatalf("a fleet that had lost all %d bytes was renewed with %+v", p.Bytes, renewed)
	}
	ask(t, f, f.Peers[1], countNumbers).want(t, 0, "c,s\n1000,500500\n")

	rows := must(c.Query(ctx, "SELECT n FROM generate_series(1000, 1, -1) AS t(n)", client.Options{}))
	same := must(c.Publish(ctx, "numbers", rows, opts))
	if sent := same.Last().BytesSent; sent != 0 {
		t.Errorf("the same rows in another order cost %d bytes", sent)
	}
	if err := c.Withdraw(ctx, "numbers"); err != nil {
		t.Fatal(err)
	}
	for _, old := range []*client.Publication{p, same} {
		if _, err := old.Renew(ctx); !errors.Is(err, client.ErrSuperseded) {
			t.Errorf("a renewal after the withdrawal gave %v", err)
		}
	}
	ask(t, f, f.Peers[1], countNumbers).want(t, 0, "c,s\n0,\n")
}

// stallingTransport holds up the first segment that is sent through it.
type stallingTransport struct {
	client.Transport
	stall func()
}

type stallingConn struct {
	net.Conn
	stall func()
}

func (t stallingTransport) Connect(ctx context.Context) (net.Conn, error) {
	conn, err := t.Transport.Connect(ctx)
	return stallingConn{conn, t.stall}, err
}

func (c stallingConn) Write(data []byte) (int, error) {
	if data[0] == byte(wire.SegmentFrame) {
		c.stall()
	}
	return c.Conn.Write(data)
}

func TestAnUploadMayOutlastTheLifetime(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3)
	start(t, f.Peers...)
	id := must(trust.Load(f.Operator()))
	var resumed time.Time
	c := client.New(stallingTransport{tlsTransport{f.Peers[0].Addr, id}, sync.OnceFunc(func() { resumed = <-time.After(lifetime) })}, id)
	defer c.Close()
	p := must(c.Publish(bounded(t), "numbers", numbers(1000), client.PublishOptions{Key: "n", Lifetime: lifetime}))
	if got := p.Last(); resumed.IsZero() || got.Expires.Before(resumed.Add(lifetime)) || got.BytesSent != p.Bytes {
		t.Fatalf("%d bytes that were held up until %v gave %+v", p.Bytes, resumed, got)
	}
	watchExpiry(t, f, f.Peers[1], rowsOf("numbers by n in (1, 1000)", "n"), "n\n1\n1000\n", p.Last().Expires)
}

func TestAnEmbeddedClientCannotPublish(t *testing.T) {
	c := must(embedded.Open(embedded.Options{}))
	defer c.Close()
	_, err := c.Publish(t.Context(), "numbers", numbers(1), client.PublishOptions{Key: "n", Lifetime: time.Hour})
	for _, err := range []error{err, c.Withdraw(t.Context(), "numbers")} {
		if err == nil || !strings.Contains(err.Error(), "needs a fleet") {
			t.Errorf("got %v", err)
		}
	}
}
