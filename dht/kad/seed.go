package kad

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	kadpb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/trust"
	"github.com/pierql/pier/vri"
)

// Reasons for a failed join that no retry will cure, for errors.Is.
var (
	// ErrOtherCluster says that a seed has another cluster's credential.
	ErrOtherCluster = trust.ErrOtherCluster
	// ErrSameCredential says that a seed is another process with this peer's credential.
	ErrSameCredential = errors.New("another running peer has this same credential; enroll one for each host")
	// ErrBadAddress says that an address is malformed.
	ErrBadAddress = errors.New("the address is not HOST:PORT")
)

var errNoAnswer = errors.New("no answer; check that the peer is running and that its UDP port is open")

// meet returns the peer that listens at a seed, which may be this one. Any other
// is by then connected and in the routing table. last is who was there before.
func (n *Network) meet(seed string, last peer.ID) (peer.ID, error) {
	if last != "" && n.host.Network().Connectedness(last) == network.Connected && n.confirm(last) == nil {
		return last, nil
	}
	if _, err := n.host.admission.identity.Verify(n.host.admission.identity.Certificate(), time.Now()); err != nil {
		return "", fmt.Errorf("this peer's %w", err)
	}
	found := n.identify(seed)
	if found.err != nil || found.id == n.host.ID() {
		return found.id, found.err
	}
	n.host.Peerstore().AddAddr(found.id, multiaddr(found.addr), peerstore.TempAddrTTL)
	if err := n.confirm(found.id); err != nil {
		return "", err
	}
	return found.id, nil
}

// confirm makes a request, since a dial succeeds even if the other end then
// refuses the dialler.
func (n *Network) confirm(id peer.ID) error {
	request := kadpb.NewMessage(kadpb.Message_FIND_NODE, []byte(n.host.ID()), 0)
	if _, err := (requester{n.host}).SendRequest(n.ctx, id, request); err != nil {
		return fmt.Errorf("it is up but served no request, as when its clock makes this peer's credential invalid: %w", dialFailure(err))
	}
	n.Table().Add(vri.PeerID(id))
	return nil
}

// sighting is who answered at an address, or why nobody acceptable did.
type sighting struct {
	addr netip.AddrPort
	id   peer.ID
	err  error
}

// identify tries all of a seed's addresses at once. It prefers another peer to
// this one, this one to a refusal, and a refusal to silence.
func (n *Network) identify(seed string) sighting {
	resolving, stop := context.WithTimeout(n.ctx, limits.ResolveTimeout)
	defer stop()
	addrs, err := resolve(resolving, seed)
	if err != nil {
		return sighting{err: err}
	}
	addrs = n.host.preferred(addrs)
	ctx, cancel := context.WithTimeout(n.ctx, limits.LookupTimeout)
	defer cancel()
	sightings := make(chan sighting, len(addrs))
	for _, addr := range addrs {
		go func() { sightings <- n.host.probe(ctx, addr) }()
	}
	best := sighting{err: errNoAnswer}
	for range addrs {
		switch s := <-sightings; {
		case s.err == nil && s.id != n.host.ID():
			return s
		case s.err == nil || errors.Is(best.err, errNoAnswer):
			best = s
		}
	}
	return best
}

// preferred keeps the addresses of the family that this host is bound to, if it is
// bound to one address and there are any.
func (h *quicHost) preferred(addrs []netip.AddrPort) []netip.AddrPort {
	own := h.bound.Addr()
	same := slices.DeleteFunc(slices.Clone(addrs), func(a netip.AddrPort) bool { return a.Addr().Is4() != own.Is4() })
	if len(same) > 0 && !own.IsUnspecified() {
		addrs = same
	}
	return addrs[:min(len(addrs), limits.PeerAddresses)]
}

// probe learns the id at an address, without which libp2p will not dial. It
// abandons the handshake once it has seen the certificate, so the other end never
// has a connection, and the id is only a claim until a real dial proves it.
func (h *quicHost) probe(ctx context.Context, addr netip.AddrPort) sighting {
	if addr.Addr() == netip.IPv4Unspecified() {
		addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), addr.Port())
	} else if addr.Addr() == netip.IPv6Unspecified() {
		addr = netip.AddrPortFrom(netip.IPv6Loopback(), addr.Port())
	}
	if addr == h.bound {
		return sighting{id: h.ID()}
	}
	seen := make(chan sighting, 1)
	config, keys := h.prober.ConfigForPeer("")
	config.VerifyConnection = func(state tls.ConnectionState) error {
		s := sighting{addr: addr}
		if s.id, s.err = peer.IDFromPublicKey(<-keys); s.err == nil {
			s.err = h.judgeSeed(s.id, state)
		}
		seen <- s
		return errors.New("only probing")
	}
	_, err := h.sockets.DialQUIC(ctx, multiaddr(addr), config, nil)
	select {
	case s := <-seen:
		return s
	default:
		return sighting{err: dialFailure(err)}
	}
}

func (h *quicHost) judgeSeed(id peer.ID, state tls.ConnectionState) error {
	m, err := h.admission.check(id, state.PeerCertificates[0])
	if err == nil && id == h.ID() && m.incarnation != h.admission.incarnation {
		return ErrSameCredential
	}
	return err
}
