package kad

import (
	"crypto/x509"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"

	"github.com/pierql/pier/internal/trust"
	"github.com/pierql/pier/vri"
)

func TestTheHostSpeaksOnlyItsOwnProtocols(t *testing.T) {
	p := newCluster(t).start()
	got := p.host.Mux().Protocols()
	slices.Sort(got)
	want := []protocol.ID{"/ipfs/id/1.0.0", "/ipfs/id/push/1.0.0", "/pier/control/1", "/pier/data/1", "/pier/kad/1.0.0"}
	if !slices.Equal(got, want) {
		t.Errorf("protocols: %v", got)
	}
	if addrs := p.host.Addrs(); len(addrs) != 1 || !strings.HasSuffix(addrs[0].String(), "/quic-v1") {
		t.Errorf("addresses: %v", addrs)
	}
	if p.kademlia.ProviderStore() != nil {
		t.Error("providers are on")
	}
}

func TestAnotherClustersPeerIsRefused(t *testing.T) {
	ours, theirs := newCluster(t).start(), anotherCluster(t).start()
	theirs.learn(ours.Self())
	theirs.send(ours.id, "x")
	theirs.expectBroken(ours.id, "gated")
	if r := theirs.joinUntil(answered, ours.Addr()); !errors.Is(r.err, ErrOtherCluster) || hasMet(r) || r.others != 1 {
		t.Errorf("got %+v", r)
	}
}

// The dialler accepts the listener, so it is the listener's gater that refuses.
func TestOnlyHostsAreAdmitted(t *testing.T) {
	c := newCluster(t)
	listener := c.start()
	for _, kind := range []trust.Kind{trust.Operator, trust.Leaf} {
		id := must(trust.Load(c.enroll(kind, 0)))
		if _, err := Listen(nil, id, anyPort); !errors.Is(err, trust.ErrWrongKind) {
			t.Errorf("%s listens: %v", kind, err)
		}
		h := must(newHost(id))
		defer h.Close()
		if err := h.listen(anyPort); err != nil {
			t.Fatal(err)
		}
		h.Peerstore().AddAddrs(peer.ID(listener.id), listener.host.Addrs(), time.Hour)
		err := (&Network{host: h, ctx: t.Context()}).confirm(peer.ID(listener.id))
		if err == nil || len(listener.host.Network().Conns()) > 0 {
			t.Errorf("%s was admitted", kind)
		}
	}
}

func TestACertificateAdmitsOnlyItsOwnKey(t *testing.T) {
	c := newCluster(t)
	judge, holder, other := c.start(), c.start(), c.start()
	var config libp2ptls.IdentityConfig
	holder.host.admission.handshakeCertificate()(&config)
	check := judge.host.admission.check
	if _, err := check(peer.ID(holder.id), config.CertTemplate); err != nil {
		t.Error(err)
	}
	if _, err := check(peer.ID(other.id), config.CertTemplate); err == nil {
		t.Error("admitted with another's certificate")
	}
	if _, err := check(peer.ID(holder.id), &x509.Certificate{}); !errors.Is(err, trust.ErrNotCredential) {
		t.Errorf("with no credential: %v", err)
	}
}

func TestExpiryClosesConnections(t *testing.T) {
	c := newCluster(t)
	a := c.start()
	brief := startPeer(t, must(trust.Load(c.enroll(trust.Host, 5*time.Second))), anyPort)
	a.learn(brief.Self())
	a.onLoop(func() { a.Send(brief.id, vri.Data, []byte("x")) })
	brief.expect(a.id, "x")
	a.expectBroken(brief.id, "")
	a.send(brief.id, "x")
	a.expectBroken(brief.id, "gated")
	for _, r := range []report{a.joinUntil(answered, brief.Addr()), brief.joinUntil(answered, a.Addr())} {
		if !errors.Is(r.err, trust.ErrExpired) {
			t.Errorf("got %+v", r)
		}
	}
}
