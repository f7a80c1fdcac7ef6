package trust

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pierql/pier/internal/limits"
)

// A file is PEM blocks: one that says what the file is and holds the format's
// version, a PKCS #8 key, the key's certificate, and in a credential the
// authority's.
const (
	credentialBlock  = "PIER CREDENTIAL"
	authorityBlock   = "PIER AUTHORITY"
	keyBlock         = "PRIVATE KEY"
	certificateBlock = "CERTIFICATE"
	formatVersion    = 1
)

type keyFile struct {
	role  string // credentialBlock or authorityBlock
	key   ed25519.PrivateKey
	chain []*x509.Certificate
}

func (f keyFile) encode() ([]byte, error) {
	key, err := x509.MarshalPKCS8PrivateKey(f.key)
	if err != nil {
		return nil, err
	}
	out := pem.EncodeToMemory(&pem.Block{Type: f.role, Bytes: []byte{formatVersion}})
	out = append(out, pem.EncodeToMemory(&pem.Block{Type: keyBlock, Bytes: key})...)
	for _, cert := range f.chain {
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: cert.Raw})...)
	}
	return out, nil
}

func readKeyFile(path string) (keyFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return keyFile{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, limits.CredentialBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return keyFile{}, err
	}
	f, err := decodeKeyFile(text)
	if err != nil {
		return keyFile{}, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

func decodeKeyFile(text []byte) (keyFile, error) {
	head, rest := pem.Decode(text)
	if head == nil || head.Type != credentialBlock && head.Type != authorityBlock {
		return keyFile{}, fmt.Errorf("%w; `pier cluster enroll` makes one", ErrNotCredential)
	}
	if !bytes.Equal(head.Bytes, []byte{formatVersion}) {
		return keyFile{}, errors.New("written by a newer release of Pier; upgrade this one")
	}
	damaged := fmt.Errorf("%w: the file is cut short or damaged; copy it again", ErrNotCredential)
	f := keyFile{role: head.Type}
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		var err error
		if block.Type == keyBlock {
			var key any
			key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
			f.key, _ = key.(ed25519.PrivateKey)
		} else {
			var cert *x509.Certificate
			cert, err = parseCertificate(block.Bytes)
			f.chain = append(f.chain, cert)
		}
		if err != nil {
			return keyFile{}, damaged
		}
	}
	certificates := 2
	if f.role == authorityBlock {
		certificates = 1
	}
	if f.key == nil || len(f.chain) != certificates || !f.key.Public().(ed25519.PublicKey).Equal(f.chain[0].PublicKey) {
		return keyFile{}, damaged
	}
	return f, nil
}

// create writes a file that only its owner can read, and never over another.
func (f keyFile) create(path string) error {
	text, err := f.encode()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s: %w, and a key is never overwritten; choose another place, or remove it first", path, os.ErrExist)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
