package kad

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/net/connmgr"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/trust"
)

// quicHost is a libp2p host with one transport, and no relay, port mapping or
// discovery of its own. It is put together from parts because the root libp2p
// package links every transport, and each client command would pay to start them.
//
// It has no resource manager. That one's defaults are for strangers, and would
// refuse a ninth peer behind one address; here only members get past the
// handshake, and QUIC bounds their streams and buffers.
type quicHost struct {
	*basichost.BasicHost
	admission *admission
	sockets   *quicreuse.ConnManager
	prober    *libp2ptls.Identity
	bound     netip.AddrPort
	parts     []io.Closer // in the order they were made
}

func newHost(identity *trust.Identity) (*quicHost, error) {
	// quic-go prints advice about sysctls wherever UDP buffers have their usual size.
	const bufferAdvice = "QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING"
	if os.Getenv(bufferAdvice) == "" {
		_ = os.Setenv(bufferAdvice, "true")
	}
	key, err := crypto.UnmarshalEd25519PrivateKey(identity.PrivateKey())
	if err != nil {
		return nil, err
	}
	self, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return nil, err
	}
	h := &quicHost{admission: newAdmission(identity, self)}
	if h.prober, err = libp2ptls.NewIdentity(key, h.admission.handshakeCertificate()); err != nil {
		return nil, err
	}
	// The reset key outlives the process, so that after a restart the first packet
	// on an old connection ends it.
	h.sockets, err = quicreuse.NewConnManager(identity.Secret("QUIC stateless reset"), identity.Secret("QUIC token"),
		quicreuse.OverrideSourceIPSelector(func() (quicreuse.SourceIPSelector, error) { return h, nil }))
	if err != nil {
		return nil, err
	}
	h.parts = append(h.parts, h.sockets)
	if err := h.assemble(key, self); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func (h *quicHost) assemble(key crypto.PrivKey, self peer.ID) error {
	peers, err := pstoremem.NewPeerstore()
	if err != nil {
		return err
	}
	h.parts = append(h.parts, peers)
	if err := errors.Join(peers.AddPrivKey(self, key), peers.AddPubKey(self, key.GetPublic())); err != nil {
		return err
	}
	bus := eventbus.NewBus()
	dialer, err := swarm.NewSwarm(self, peers, bus,
		swarm.WithDialTimeout(limits.DialTimeout), swarm.WithDialTimeoutLocal(limits.DialTimeout),
		// These would stop dialling UDP altogether after a partition's run of failures.
		swarm.WithUDPBlackHoleSuccessCounter(nil), swarm.WithIPv6BlackHoleSuccessCounter(nil))
	if err != nil {
		return err
	}
	h.parts = append(h.parts, dialer)
	transport, err := libp2pquic.NewTransport(key, h.sockets, nil, h.admission, &network.NullResourceManager{},
		libp2pquic.WithTLSIdentityOption(h.admission.handshakeCertificate()))
	if err != nil {
		return err
	}
	if err := dialer.AddTransport(transport); err != nil {
		return err
	}
	trimmer, err := connmgr.NewConnManager(limits.IdleConnections*3/4, limits.IdleConnections)
	if err != nil {
		return err
	}
	h.parts = append(h.parts, trimmer)
	h.BasicHost, err = basichost.NewHost(dialer, &basichost.HostOpts{
		EventBus: bus, ConnManager: trimmer, UserAgent: "pier", DisableSignedPeerRecord: true,
	})
	if err != nil {
		return err
	}
	h.parts = []io.Closer{h.sockets, h.BasicHost} // The host closes the rest.
	h.Start()
	return nil
}

func (h *quicHost) Close() error {
	var err error
	for _, part := range slices.Backward(h.parts) {
		err = errors.Join(err, part.Close())
	}
	h.parts = nil
	return err
}

// listen binds the first address of a name, as net.Listen does, or each wildcard.
func (h *quicHost) listen(addr string) error {
	addrs, err := resolve(context.Background(), addr)
	if err != nil {
		return err
	}
	h.bound = addrs[0]
	if err := h.Network().Listen(multiaddr(h.bound)); err != nil {
		return err
	}
	actual, _ := addrPort(h.Network().ListenAddresses()[0])
	h.bound = netip.AddrPortFrom(h.bound.Addr(), actual.Port())
	if len(addrs) > 1 && addrs[1].Addr().IsUnspecified() {
		// The host may well lack IPv6.
		_ = h.Network().Listen(multiaddr(netip.AddrPortFrom(addrs[1].Addr(), actual.Port())))
	}
	return nil
}

// PreferredSourceIPForDestination makes every dial leave from the socket that
// listens, whatever the routes say.
func (h *quicHost) PreferredSourceIPForDestination(*net.UDPAddr) (net.IP, error) {
	return h.bound.Addr().AsSlice(), nil
}

// Connect is how kad-dht dials. A dead peer holds a lookup up only briefly.
func (h *quicHost) Connect(ctx context.Context, p peer.AddrInfo) error {
	ctx, cancel := context.WithTimeout(withoutBackoff(ctx), limits.LookupTimeout)
	defer cancel()
	return h.BasicHost.Connect(ctx, p)
}

// withoutBackoff has libp2p dial even an address that failed a moment ago. How
// often to try a silent peer is for the failure detector to say.
func withoutBackoff(ctx context.Context) context.Context {
	return network.WithForceDirectDial(ctx, "no back-off")
}
