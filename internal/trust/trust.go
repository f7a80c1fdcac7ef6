// Package trust makes and checks a cluster's credentials.
//
// A cluster is an authority: an Ed25519 key and its X.509 certificate. A
// credential is a key, a certificate that the authority signed for it with a name
// and a kind, and the authority's certificate. Nothing is trusted for its address,
// and the system's certificate store plays no part.
package trust

import (
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/pierql/pier/internal/limits"
)

// Kind is what a credential allows.
type Kind uint8

const (
	// Host admits a peer to the fleet. It can run no query.
	Host Kind = iota + 1
	// Operator signs queries.
	Operator
	// Leaf is for a host that only dials out. No peer admits one yet.
	Leaf
)

var kindNames = map[Kind]string{Host: "host", Operator: "operator", Leaf: "leaf"}

// String is the kind's name, as certificates hold it.
func (k Kind) String() string { return kindNames[k] }

func (k Kind) withArticle() string {
	if k == Operator {
		return "an " + k.String()
	}
	return "a " + k.String()
}

// The reasons for a refusal, for errors.Is.
var (
	ErrNotCredential = errors.New("not a Pier credential")
	ErrOtherCluster  = errors.New("belongs to another cluster")
	ErrExpired       = errors.New("expired")
	ErrNotYetValid   = errors.New("is not yet valid")
	ErrWrongKind     = errors.New("wrong kind of credential")
	ErrBadSignature  = errors.New("the signature does not match")
)

// Principal is the holder of a credential.
type Principal struct {
	Name string
	Kind Kind
	Key  ed25519.PublicKey
	// The credential is valid between these times.
	NotBefore, NotAfter time.Time
}

// Publisher is the name under which the credential publishes, such as
// "host/web1". It holds the kind, since an operator and a host may share a name.
func (p Principal) Publisher() string { return p.Kind.String() + "/" + p.Name }

// Require returns an error unless the credential is of that kind.
func (p Principal) Require(kind Kind) error {
	if p.Kind == kind {
		return nil
	}
	return fmt.Errorf("%w: %q is %s credential, and this needs %s credential",
		ErrWrongKind, p.Name, p.Kind.withArticle(), kind.withArticle())
}

func (p Principal) validAt(now time.Time) error {
	stamp := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	switch {
	case now.Before(p.NotBefore):
		return fmt.Errorf("credential %q %w: it starts at %s and the clock says %s; check the clock",
			p.Name, ErrNotYetValid, stamp(p.NotBefore), stamp(now))
	case now.After(p.NotAfter):
		return fmt.Errorf("credential %q %w at %s; enroll it again", p.Name, ErrExpired, stamp(p.NotAfter))
	default:
		return nil
	}
}

func parseCertificate(der []byte) (*x509.Certificate, error) {
	if len(der) > limits.CredentialBytes {
		return nil, fmt.Errorf("%w: the certificate is over %d bytes", ErrNotCredential, limits.CredentialBytes)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotCredential, err)
	}
	return cert, nil
}

// principalOf reads what a certificate claims, and checks no signature.
func principalOf(cert *x509.Certificate) (Principal, error) {
	key, isEd25519 := cert.PublicKey.(ed25519.PublicKey)
	if units := cert.Subject.OrganizationalUnit; isEd25519 && len(units) == 1 {
		for kind, name := range kindNames {
			if name == units[0] {
				return Principal{cert.Subject.CommonName, kind, key, cert.NotBefore, cert.NotAfter}, nil
			}
		}
	}
	return Principal{}, fmt.Errorf("%w: the certificate is not a host's, an operator's or a leaf's", ErrNotCredential)
}
