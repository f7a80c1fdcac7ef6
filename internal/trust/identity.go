package trust

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"sync"
	"time"

	"github.com/pierql/pier/internal/limits"
)

// These keep a signature over a query, one over a lease, and those of TLS and
// libp2p, which all use the same keys, from serving as one another.
const (
	queryContext = "pier signed message v1\x00"
	leaseContext = "pier publication lease v1\x00"
)

// Identity is a loaded credential. It is safe for concurrent use.
type Identity struct {
	Principal

	private   ed25519.PrivateKey
	cert      *x509.Certificate
	authority *x509.Certificate

	mu sync.Mutex
	// verified holds certificates that the authority is known to have signed.
	verified map[string]Principal
}

// Load reads a credential that is valid now.
func Load(file string) (*Identity, error) {
	f, err := readKeyFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot load a credential: %w", err)
	}
	if f.role != credentialBlock {
		return nil, fmt.Errorf("%s is a cluster's authority, %w; use %s, or a file from `pier cluster enroll`",
			file, ErrNotCredential, OperatorFile)
	}
	id := &Identity{private: f.key, cert: f.chain[0], authority: f.chain[1], verified: map[string]Principal{}}
	if id.Principal, err = id.Verify(id.cert.Raw, time.Now()); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return id, nil
}

// PublicKey is the credential's key.
func (id *Identity) PublicKey() ed25519.PublicKey { return id.Key }

// PrivateKey is for a transport that proves the identity in its own handshake.
func (id *Identity) PrivateKey() ed25519.PrivateKey { return id.private }

// Certificate is the credential's certificate, in DER. Do not change it.
func (id *Identity) Certificate() []byte { return id.cert.Raw }

// Secret derives a key for a purpose. It is the same whenever the credential is
// loaded.
func (id *Identity) Secret(purpose string) [32]byte {
	key, _ := hkdf.Key(sha256.New, id.private.Seed(), nil, "pier "+purpose, 32) // It fails only on other lengths.
	return [32]byte(key)
}

// Sign signs a message for VerifyOperator.
func (id *Identity) Sign(msg []byte) []byte {
	return ed25519.Sign(id.private, signedForm(queryContext, msg))
}

// SignLease signs a publication's lease for VerifyPublisher.
func (id *Identity) SignLease(lease []byte) []byte {
	return ed25519.Sign(id.private, signedForm(leaseContext, lease))
}

func signedForm(context string, msg []byte) []byte {
	digest := sha256.Sum256(msg)
	return append([]byte(context), digest[:]...)
}

// VerifyOperator checks that cert is an operator's of this cluster, valid at
// now, and that its holder signed msg. It returns the operator's name.
func (id *Identity) VerifyOperator(cert, msg, sig []byte, now time.Time) (name string, err error) {
	p, err := id.Verify(cert, now)
	if err != nil {
		return "", err
	}
	if err := p.Require(Operator); err != nil {
		return "", err
	}
	if !ed25519.Verify(p.Key, signedForm(queryContext, msg), sig) {
		return "", fmt.Errorf("%w: the query was altered, or %q did not sign it", ErrBadSignature, p.Name)
	}
	return p.Name, nil
}

// VerifyPublisher checks that cert is an operator's or a host's of this cluster,
// valid at now, and that its holder signed the lease. It returns the publisher.
func (id *Identity) VerifyPublisher(cert, lease, sig []byte, now time.Time) (publisher string, err error) {
	p, err := id.Verify(cert, now)
	if err != nil {
		return "", err
	}
	if p.Kind != Host {
		if err := p.Require(Operator); err != nil {
			return "", err
		}
	}
	if !ed25519.Verify(p.Key, signedForm(leaseContext, lease), sig) {
		return "", fmt.Errorf("%w: the lease was altered, or %q did not sign it", ErrBadSignature, p.Name)
	}
	return p.Publisher(), nil
}

// Verify checks that cert is of this cluster and valid at now. That the sender
// holds the certificate's key is for the caller to check.
func (id *Identity) Verify(cert []byte, now time.Time) (Principal, error) {
	p, err := id.signedByAuthority(cert)
	if err == nil {
		err = p.validAt(now)
	}
	if err != nil {
		return Principal{}, err
	}
	return p, nil
}

func (id *Identity) signedByAuthority(der []byte) (Principal, error) {
	id.mu.Lock()
	p, known := id.verified[string(der)]
	id.mu.Unlock()
	if known {
		return p, nil
	}
	cert, err := parseCertificate(append([]byte(nil), der...)) // The parsed key points into its input.
	if err != nil {
		return p, err
	}
	if p, err = principalOf(cert); err != nil {
		return p, err
	}
	if cert.CheckSignatureFrom(id.authority) != nil {
		return p, fmt.Errorf("credential %.300q %w (%.40q, not %q)",
			p.Name, ErrOtherCluster, cert.Issuer.CommonName, id.authority.Subject.CommonName)
	}
	id.mu.Lock()
	defer id.mu.Unlock()
	if len(id.verified) >= limits.VerifiedCertificates {
		clear(id.verified)
	}
	id.verified[string(der)] = p
	return p, nil
}
