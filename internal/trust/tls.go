package trust

import (
	"crypto/tls"
	"fmt"
	"time"
)

// ServerTLS accepts a client with any valid credential of this cluster, so that
// one of the wrong kind can be told why it is refused. Check it with Remote.
func (id *Identity) ServerTLS() *tls.Config {
	config := id.tlsConfig(func(Principal) error { return nil })
	config.ClientAuth = tls.RequireAnyClientCert
	return config
}

// ClientTLS accepts any host of this cluster, at whatever address.
func (id *Identity) ClientTLS() *tls.Config {
	config := id.tlsConfig(func(server Principal) error { return server.Require(Host) })
	// This turns off the check of names and system roots. VerifyConnection still runs.
	config.InsecureSkipVerify = true
	return config
}

func (id *Identity) tlsConfig(accept func(Principal) error) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{id.cert.Raw}, PrivateKey: id.private, Leaf: id.cert}},
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return errNoCertificate
			}
			other, err := id.Verify(state.PeerCertificates[0].Raw, time.Now())
			if err != nil {
				return fmt.Errorf("the other end is refused: %w", err)
			}
			return accept(other)
		},
	}
}

var errNoCertificate = fmt.Errorf("%w: the other end showed no certificate", ErrNotCredential)

// Remote is who is at the other end of a connection that ServerTLS or ClientTLS
// secured, once its handshake is complete.
func Remote(state tls.ConnectionState) (Principal, error) {
	if !state.HandshakeComplete || len(state.PeerCertificates) == 0 {
		return Principal{}, errNoCertificate
	}
	return principalOf(state.PeerCertificates[0])
}
