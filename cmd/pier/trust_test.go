package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/trust"
	"github.com/pierql/pier/internal/wire"
)

// tlsTransport reaches one peer as an operator.
type tlsTransport struct {
	addr string
	id   *trust.Identity
}

func (t tlsTransport) Connect(context.Context) (net.Conn, error) {
	return tls.Dial("tcp", t.addr, t.id.ClientTLS())
}

func (tlsTransport) Close() error { return nil }

// send passes a query through edit, and returns the proxy's last word on it.
func (t tlsTransport) send(edit func(*wire.Query) *wire.SignedQuery) *wire.End {
	conn := must(t.Connect(context.Background()))
	defer conn.Close()
	read := func(kind wire.FrameKind, into proto.Message) {
		for {
			got, payload, err := wire.ReadFrame(conn, nil, 1<<20)
			if got == kind {
				err = proto.Unmarshal(payload, into)
			}
			if must(0, err); got == kind {
				return
			}
		}
	}
	hello, end := &wire.Hello{}, &wire.End{}
	read(wire.HelloFrame, hello)
	must(0, wire.WriteMessage(conn, wire.QueryFrame, edit(&wire.Query{
		Version: wire.Version, Id: []byte("0123456789abcdef"), Text: []byte(errorsByStatus), Proxy: hello.Peer,
		Now: time.Now().UnixNano(), Expires: time.Now().Add(time.Minute).UnixNano(), TimeoutNanos: int64(time.Minute),
	})))
	read(wire.EndFrame, end)
	return end
}

func signedBy(id *trust.Identity, q *wire.Query) *wire.SignedQuery {
	encoded := wire.Marshal(q)
	return &wire.SignedQuery{Query: encoded, Certificate: id.Certificate(), Signature: id.Sign(encoded)}
}

func TestRefusals(t *testing.T) {
	f, other := newFleet(t, 2), newFleet(t, 1)
	proxy := f.Peers[0]
	for _, p := range f.Peers {
		put(t, p, accessLogPath, oneRequest)
		put(t, p, "/etc/secret.log", oneRequest)
		put(t, p, "/srv/app.log", oneRequest)
		must(0, os.Symlink("/etc/secret.log", filepath.Join(p.Root, "var/log/link.log")))
	}
	proxy.Args = append(proxy.Args, "--config", tempFile(t, "pier.yaml", "\ufeffallow: [/var/log, /srv]\r\nlabel: {tier: 1}\r\n"))
	start(t, f.Peers...)

	t.Run("a client of another cluster", func(t *testing.T) {
		ask(t, other, proxy, errorsByStatus).wantError(t, exitFailed, "another cluster")
	})
	t.Run("a peer of another cluster", func(t *testing.T) {
		pier(t, "serve", "--identity", other.Peers[0].Identity, "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--join", proxy.Addr).
			wantError(t, exitFailed, "another cluster")
		ask(t, f, proxy, errorsByStatus).wantCoverage(t, 2, 2)
	})
	t.Run("a host's credential", func(t *testing.T) {
		query(t, "--peer", proxy.Addr, "--identity", proxy.Identity, errorsByStatus).wantError(t, exitFailed, "host", "operator")
	})
	t.Run("an operator's credential does not serve", func(t *testing.T) {
		pier(t, "serve", "--identity", f.Operator(), "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0").wantError(t, exitFailed, "operator")
	})

	operator := must(trust.Load(f.Operator()))
	transport := tlsTransport{proxy.Addr, operator}
	t.Run("a query that a host signed", func(t *testing.T) {
		c := client.New(transport, must(trust.Load(proxy.Identity)))
		defer c.Close()
		if _, err := c.Query(bounded(t), errorsByStatus, client.Options{}); err == nil || !strings.Contains(err.Error(), "operator") {
			t.Fatalf("got %v", err)
		}
	})
	for _, c := range []struct {
		name, says string
		edit       func(*wire.Query) *wire.SignedQuery
	}{
		{"an altered query", "signature", func(q *wire.Query) *wire.SignedQuery {
			signed := signedBy(operator, q)
			signed.Query = bytes.Replace(signed.Query, []byte(">= 400"), []byte(">= 100"), 1)
			return signed
		}},
		{"an expired query", "expired", func(q *wire.Query) *wire.SignedQuery {
			q.Expires = time.Now().Add(-time.Hour).UnixNano()
			return signedBy(operator, q)
		}},
		{"a query for another proxy", "another proxy", func(q *wire.Query) *wire.SignedQuery {
			q.Id[0], q.Proxy = 'x', []byte("elsewhere")
			return signedBy(operator, q)
		}},
		{"a sound query", "", func(q *wire.Query) *wire.SignedQuery { return signedBy(operator, q) }},
		{"the same again", "already run", func(q *wire.Query) *wire.SignedQuery { return signedBy(operator, q) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			if end := transport.send(c.edit); (end.Status == wire.End_REFUSED) != (c.says != "") || !strings.Contains(end.Reason, c.says) {
				t.Fatalf("got %v", end)
			}
		})
	}

	for _, path := range []string{"/etc/secret.log", "/var/log/../../etc/secret.log", "/var/log/link.log", "/etc/*"} {
		t.Run("the path "+path, func(t *testing.T) {
			got := ask(t, f, proxy, "SELECT line FROM access_log('"+path+"')")
			got.wantError(t, exitFailed, "allow")
			got.wantCoverage(t, 0, 2, "host-1 denied", "host-2 denied")
		})
	}
	t.Run("a path that one host allows", func(t *testing.T) {
		got := ask(t, f, proxy, "SELECT host, labels->>'tier' AS tier FROM access_log('/srv/app.log') JOIN hosts USING (host)")
		got.want(t, exitIncomplete, "host,tier\nhost-1,1\n")
		got.wantCoverage(t, 1, 2, "host-2 denied")
	})
}

func TestCredentialsFromTheCommandLine(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "fleet")
	pier(t, "cluster", "init", dir).want(t, 0, "")
	pier(t, "cluster", "init", dir).wantError(t, exitFailed, dir)
	for name, kind := range map[string]trust.Kind{"web-1": trust.Host, "oncall": trust.Operator} {
		args := []string{"cluster", "enroll", dir, name, "--out", filepath.Join(dir, name+".pem")}
		if kind == trust.Operator {
			args = append(args, "--operator")
		}
		pier(t, args...).want(t, 0, "")
		if id := must(trust.Load(args[5])); id.Name != name || id.Kind != kind {
			t.Errorf("enrolled %s as %s", id.Name, id.Kind)
		}
	}
	pier(t, "cluster", "enroll", dir, "web-1", "--out", filepath.Join(dir, "again.pem")).wantError(t, exitFailed, "--replace")
	pier(t, "cluster", "enroll", dir, "web-2").wantError(t, exitUsage, "out")
}
