package trust

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pierql/pier/internal/limits"
)

// The contents of a cluster's directory.
const (
	// AuthorityFile holds the key that signs credentials.
	AuthorityFile = "authority.pem"
	// OperatorFile is the credential that Init makes.
	OperatorFile = "operator.pem"
	// hostsDir has an empty file for each host name that has been given out.
	hostsDir = "hosts"
)

// ErrNameTaken says that a host of that name has been enrolled before.
var ErrNameTaken = errors.New("is already enrolled")

// Init makes a cluster: its authority and a first operator credential.
func Init(dir string) error {
	template := &x509.Certificate{
		// The random name lets a person tell clusters apart.
		Subject:               pkix.Name{CommonName: "Pier cluster " + rand.Text()[:8]},
		NotBefore:             time.Now().Add(-limits.CredentialBackdating),
		NotAfter:              time.Now().Add(limits.AuthorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	authority, err := issue(template, nil)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, AuthorityFile)
	if err := authority.create(path); err != nil {
		return fmt.Errorf("cannot make a cluster: %w", err)
	}
	if err := Enroll(dir, "operator", Operator, filepath.Join(dir, OperatorFile)); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// EnrollOptions varies EnrollWith.
type EnrollOptions struct {
	// Replace allows a host name that has been given out before. The earlier
	// credential stays valid.
	Replace bool
	// Lifetime is how long the credential is valid from now. Zero means
	// limits.CredentialLifetime.
	Lifetime time.Duration
}

// Enroll writes a new credential of the cluster in dir to the file out, which
// must not exist. No two hosts or leaves get the same name, in any letter case.
func Enroll(dir, name string, kind Kind, out string) error {
	return EnrollWith(dir, name, kind, out, EnrollOptions{})
}

// EnrollWith is Enroll with options.
func EnrollWith(dir, name string, kind Kind, out string, opts EnrollOptions) error {
	if err := checkName(name); err != nil {
		return err
	}
	authority, err := readAuthority(dir)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name, OrganizationalUnit: []string{kind.String()}},
		NotBefore:   time.Now().Add(-limits.CredentialBackdating),
		NotAfter:    time.Now().Add(cmp.Or(opts.Lifetime, limits.CredentialLifetime)),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}
	if end := authority.chain[0].NotAfter; template.NotAfter.After(end) {
		template.NotAfter = end
	}
	credential, err := issue(template, &authority)
	if err != nil {
		return err
	}
	if err := credential.create(out); err != nil {
		return fmt.Errorf("cannot write the credential: %w", err)
	}
	if kind == Operator {
		return nil
	}
	if err := claimName(dir, name, opts.Replace); err != nil {
		return errors.Join(err, os.Remove(out))
	}
	return nil
}

func readAuthority(dir string) (keyFile, error) {
	path := filepath.Join(dir, AuthorityFile)
	authority, err := readKeyFile(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return keyFile{}, fmt.Errorf("%s holds no cluster: it has no %s; `pier cluster init` makes one", dir, AuthorityFile)
	case err != nil:
		return keyFile{}, fmt.Errorf("cannot read the cluster's authority: %w", err)
	case authority.role != authorityBlock:
		return keyFile{}, fmt.Errorf("%s is a credential, not a cluster's authority", path)
	}
	return authority, nil
}

// issue makes a key and its certificate: a credential of the authority or, if
// that is nil, a new authority.
func issue(template *x509.Certificate, authority *keyFile) (keyFile, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return keyFile{}, err
	}
	made := keyFile{role: authorityBlock, key: key}
	parent, signer := template, key
	if authority != nil {
		made.role, made.chain = credentialBlock, authority.chain
		parent, signer = authority.chain[0], authority.key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
	if err != nil {
		return keyFile{}, fmt.Errorf("cannot sign a certificate: %w", err)
	}
	cert, err := parseCertificate(der)
	made.chain = append([]*x509.Certificate{cert}, made.chain...)
	return made, err
}

// checkName keeps names to what is safe as a file name, in a terminal and in a
// list separated by commas or spaces.
func checkName(name string) error {
	valid := name != "" && len(name) <= limits.NameBytes
	for i, r := range name {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		valid = valid && (alphanumeric || i > 0 && strings.ContainsRune(".-_@:", r))
	}
	if !valid {
		return fmt.Errorf("%.300q cannot be a name: use 1 to %d ASCII letters, digits and . - _ @ :, and start with a letter or digit",
			name, limits.NameBytes)
	}
	return nil
}

// claimName is atomic, so enrolments may run at once.
func claimName(dir, name string, replace bool) error {
	hosts := filepath.Join(dir, hostsDir)
	if err := os.MkdirAll(hosts, 0o700); err != nil {
		return fmt.Errorf("cannot record the name: %w", err)
	}
	claim, err := os.OpenFile(filepath.Join(hosts, strings.ToLower(name)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	switch {
	case err == nil:
		return claim.Close()
	case !errors.Is(err, os.ErrExist):
		return fmt.Errorf("cannot record the name: %w", err)
	case replace:
		return nil
	default:
		return fmt.Errorf("a host named %q %w, and two could not be told apart in answers; choose another name",
			name, ErrNameTaken)
	}
}
