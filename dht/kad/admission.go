package kad

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"math/big"
	"net/url"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"

	"github.com/pierql/pier/internal/trust"
)

// libp2p's handshake shows one self-signed certificate, which proves the libp2p
// key. Ours also carries the cluster's certificate for that key, as a data URI
// among its alternative names, and in its subject the incarnation: a random name
// for this run of the process.
const credentialURI = "application/pkix-cert;base64,"

// admission is the gater: it lets in the cluster's hosts and nobody else.
type admission struct {
	identity    *trust.Identity
	self        peer.ID
	incarnation string
}

func newAdmission(identity *trust.Identity, self peer.ID) *admission {
	return &admission{identity: identity, self: self, incarnation: rand.Text()}
}

// handshakeCertificate is an option for one use, as libp2p changes the template.
func (a *admission) handshakeCertificate() libp2ptls.IdentityOption {
	return libp2ptls.WithCertTemplate(&x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{SerialNumber: a.incarnation},
		URIs:         []*url.URL{{Scheme: "data", Opaque: credentialURI + base64.StdEncoding.EncodeToString(a.identity.Certificate())}},
		// Only the credential's dates matter, and a refusal for those says why.
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	})
}

// member is a host that may be connected.
type member struct {
	id          peer.ID
	incarnation string
	expires     time.Time
}

// check judges a handshake's certificate, by which libp2p has identified id.
func (a *admission) check(id peer.ID, handshake *x509.Certificate) (member, error) {
	var credential []byte
	if len(handshake.URIs) == 1 {
		// Verify refuses whatever fails to decode.
		credential, _ = base64.StdEncoding.DecodeString(strings.TrimPrefix(handshake.URIs[0].Opaque, credentialURI))
	}
	holder, err := a.identity.Verify(credential, time.Now())
	if err != nil {
		return member{}, err
	}
	if err := holder.Require(trust.Host); err != nil {
		return member{}, err
	}
	if !bytes.Equal(rawKey(id), holder.Key) {
		return member{}, fmt.Errorf("the peer shows credential %q without holding its key", holder.Name)
	}
	return member{id: id, incarnation: handshake.Subject.SerialNumber, expires: holder.NotAfter}, nil
}

func rawKey(id peer.ID) []byte {
	key, err := id.ExtractPublicKey()
	if err != nil {
		return nil
	}
	raw, _ := key.Raw()
	return raw
}

// admit judges the other end of a secured connection.
func (a *admission) admit(id peer.ID, conn any) (member, bool) {
	var secured *quic.Conn
	if c, ok := conn.(interface{ As(any) bool }); !ok || !c.As(&secured) || id == a.self {
		return member{}, false
	}
	m, err := a.check(id, secured.ConnectionState().TLS.PeerCertificates[0])
	return m, err == nil
}

func (a *admission) InterceptSecured(_ network.Direction, id peer.ID, conn network.ConnMultiaddrs) bool {
	_, ok := a.admit(id, conn)
	return ok
}

func (*admission) InterceptPeerDial(peer.ID) bool               { return true }
func (*admission) InterceptAddrDial(peer.ID, ma.Multiaddr) bool { return true }
func (*admission) InterceptAccept(network.ConnMultiaddrs) bool  { return true }

func (*admission) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) { return true, 0 }
