package trust

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/testenv"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newCluster(t *testing.T) (dir string) {
	dir = filepath.Join(t.TempDir(), "cluster")
	if err := Init(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

func enroll(t *testing.T, dir, name string, kind Kind) *Identity {
	file := filepath.Join(t.TempDir(), "id.pem")
	if err := Enroll(dir, name, kind, file); err != nil {
		t.Fatal(err)
	}
	return must(Load(file))
}

func TestKeysArePrivateAndNeverOverwritten(t *testing.T) {
	dir := newCluster(t)
	operator := filepath.Join(dir, OperatorFile)
	for _, file := range []string{operator, filepath.Join(dir, AuthorityFile)} {
		before := must(os.ReadFile(file))
		for _, err := range []error{Init(dir), EnrollWith(dir, "web", Host, file, EnrollOptions{Replace: true})} {
			if !errors.Is(err, os.ErrExist) || !bytes.Equal(before, must(os.ReadFile(file))) {
				t.Errorf("%s: %v", file, err)
			}
		}
		if mode := must(os.Stat(file)).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %v", file, mode)
		}
	}
	if id := enroll(t, dir, "web", Host); id.Name != "web" || id.Kind != Host || must(Load(operator)).Kind != Operator {
		t.Errorf("got %+v", id.Principal)
	}
}

func TestNames(t *testing.T) {
	dir, out := newCluster(t), filepath.Join(t.TempDir(), "out.pem")
	for _, name := range []string{"", "../x", "a/b", "a b", "a,b", "-a", "=1", "a\x1b", "é", strings.Repeat("a", limits.NameBytes+1)} {
		if err := Enroll(dir, name, Host, out); err == nil || !strings.Contains(err.Error(), "cannot be a name") {
			t.Errorf("%q: %v", name, err)
		}
	}
	for _, name := range []string{"web-1.example.com", "10.0.0.1", "DB_2", strings.Repeat("a", limits.NameBytes)} {
		if got := enroll(t, dir, name, Host).Name; got != name {
			t.Errorf("%q became %q", name, got)
		}
	}
	if err := Enroll(dir, "db_2", Leaf, out); !errors.Is(err, ErrNameTaken) {
		t.Errorf("a repeated name: %v", err)
	}
	if err := EnrollWith(dir, "db_2", Host, out, EnrollOptions{Replace: true}); err != nil {
		t.Errorf("a replaced name: %v", err)
	}
	if err := Enroll(t.TempDir(), "a", Host, out); err == nil || !strings.Contains(err.Error(), "holds no cluster") {
		t.Errorf("no cluster: %v", err)
	}
}

func TestLoad(t *testing.T) {
	dir := newCluster(t)
	clean := string(must(os.ReadFile(filepath.Join(dir, OperatorFile))))
	other := string(must(os.ReadFile(filepath.Join(newCluster(t), OperatorFile))))
	block := regexp.MustCompile(`(?s)-----BEGIN.*?-----END.*?\n`)
	ours, theirs := block.FindAllString(clean, -1), block.FindAllString(other, -1)
	expired := filepath.Join(dir, "old.pem")
	if err := EnrollWith(dir, "old", Host, expired, EnrollOptions{Lifetime: -time.Hour}); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ text, want string }{
		"CRLF and BOM":      {"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), ""},
		"no final newline":  {strings.TrimSpace(clean), ""},
		"a comment":         {"# alice's\n" + clean, ""},
		"empty":             {"", "not a Pier credential"},
		"huge":              {strings.Repeat("x", 1<<20), "not a Pier credential"},
		"a bare key":        {ours[1], "not a Pier credential"},
		"cut short":         {clean[:len(clean)-100], "cut short"},
		"another's key":     {ours[0] + theirs[1] + ours[2] + ours[3], "damaged"},
		"another authority": {ours[0] + ours[1] + ours[2] + theirs[3], "another cluster"},
		"newer":             {strings.Replace(clean, "\nAQ==\n", "\nAg==\n", 1), "newer release"},
		"the authority":     {string(must(os.ReadFile(filepath.Join(dir, AuthorityFile)))), "is a cluster's authority"},
		"expired":           {string(must(os.ReadFile(expired))), `"old" expired at`},
	} {
		file := filepath.Join(dir, "saved.pem")
		if err := os.WriteFile(file, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(file); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestVerifyOperator(t *testing.T) {
	dir, msg, now := newCluster(t), []byte("select 1"), time.Now()
	host, alice, bob := enroll(t, dir, "web", Host), enroll(t, dir, "alice", Operator), enroll(t, dir, "bob", Operator)
	stranger := enroll(t, newCluster(t), "alice", Operator)
	cert, sig := alice.Certificate(), alice.Sign(msg)
	// This also caches the certificate, which must change none of the answers below.
	if name, err := host.VerifyOperator(cert, msg, sig, now); name != "alice" || err != nil {
		t.Fatalf("got %q, %v", name, err)
	}
	for name, c := range map[string]struct {
		cert, msg, sig []byte
		now            time.Time
		want           error
	}{
		"altered":         {cert, []byte("select 2"), sig, now, ErrBadSignature},
		"another signer":  {cert, msg, bob.Sign(msg), now, ErrBadSignature},
		"another purpose": {cert, msg, ed25519.Sign(alice.private, msg), now, ErrBadSignature},
		"unsigned":        {cert, msg, nil, now, ErrBadSignature},
		"a host":          {host.Certificate(), msg, host.Sign(msg), now, ErrWrongKind},
		"another cluster": {stranger.Certificate(), msg, stranger.Sign(msg), now, ErrOtherCluster},
		"the authority":   {host.authority.Raw, msg, sig, now, ErrNotCredential},
		"no certificate":  {nil, msg, sig, now, ErrNotCredential},
		"late":            {cert, msg, sig, now.AddDate(11, 0, 0), ErrExpired},
		"early":           {cert, msg, sig, now.AddDate(0, 0, -2), ErrNotYetValid},
	} {
		if _, err := host.VerifyOperator(c.cert, c.msg, c.sig, c.now); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	for i := range cert {
		altered := bytes.Clone(cert)
		altered[i] ^= 1
		if _, err := host.VerifyOperator(altered, msg, sig, now); err == nil {
			t.Errorf("a certificate with byte %d altered was accepted", i)
		}
	}
}

// handshake returns whom the server saw, and each side's error.
func handshake(client, server *tls.Config) (seen Principal, clientErr, serverErr error) {
	listener := must(tls.Listen("tcp", "127.0.0.1:0", server))
	defer listener.Close()
	dialled := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
	defer dialled.Close()
	done := make(chan error)
	go func() { done <- dialled.Handshake() }()
	accepted := must(listener.Accept()).(*tls.Conn)
	defer accepted.Close()
	if serverErr = accepted.Handshake(); serverErr == nil {
		seen, serverErr = Remote(accepted.ConnectionState())
	}
	return seen, <-done, serverErr
}

func TestTLS(t *testing.T) {
	dir := newCluster(t)
	host, alice := enroll(t, dir, "web", Host), enroll(t, dir, "alice", Operator)
	stranger := enroll(t, newCluster(t), "eve", Operator)
	for _, client := range []*Identity{alice, host} {
		seen, clientErr, serverErr := handshake(client.ClientTLS(), host.ServerTLS())
		if errors.Join(clientErr, serverErr) != nil || seen.Name != client.Name || seen.Kind != client.Kind || !seen.Key.Equal(client.PublicKey()) {
			t.Errorf("%s was seen as %+v: %v, %v", client.Name, seen, clientErr, serverErr)
		}
	}
	if _, err, _ := handshake(stranger.ClientTLS(), host.ServerTLS()); !errors.Is(err, ErrOtherCluster) {
		t.Errorf("a client of another cluster is told: %v", err)
	}
	if _, err, _ := handshake(alice.ClientTLS(), alice.ServerTLS()); !errors.Is(err, ErrWrongKind) {
		t.Errorf("an operator as the server: %v", err)
	}
	for name, change := range map[string]func(*tls.Config){
		"another cluster": func(c *tls.Config) { c.Certificates = stranger.ClientTLS().Certificates },
		"no certificate":  func(c *tls.Config) { c.Certificates = nil },
		"another's key":   func(c *tls.Config) { c.Certificates[0].PrivateKey = stranger.private },
		"TLS 1.2":         func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS12, tls.VersionTLS12 },
	} {
		config := alice.ClientTLS()
		change(config)
		if _, _, err := handshake(config, host.ServerTLS()); err == nil {
			t.Errorf("the server accepted a client with %s", name)
		}
	}
}

func TestOpenSSLAcceptsTheChain(t *testing.T) {
	dir := newCluster(t)
	verify := exec.Command(testenv.Program(t, "openssl"), "verify", "-CAfile", AuthorityFile, OperatorFile)
	verify.Dir = dir
	if out, err := verify.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestVerifyPublisher(t *testing.T) {
	dir, msg, now := newCluster(t), []byte("a lease"), time.Now()
	host, operator, leaf := enroll(t, dir, "web", Host), enroll(t, dir, "web", Operator), enroll(t, dir, "edge", Leaf)
	for id, want := range map[*Identity]string{host: "host/web", operator: "operator/web"} {
		if got, err := host.VerifyPublisher(id.Certificate(), msg, id.SignLease(msg), now); got != want || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
	stranger, cert := enroll(t, newCluster(t), "web", Operator), operator.Certificate()
	for name, c := range map[string]struct {
		cert, sig []byte
		want      error
	}{
		"another lease":       {cert, operator.SignLease([]byte("another")), ErrBadSignature},
		"another signer":      {cert, host.SignLease(msg), ErrBadSignature},
		"a query's signature": {cert, operator.Sign(msg), ErrBadSignature},
		"a leaf":              {leaf.Certificate(), leaf.SignLease(msg), ErrWrongKind},
		"another cluster":     {stranger.Certificate(), stranger.SignLease(msg), ErrOtherCluster},
	} {
		if _, err := host.VerifyPublisher(c.cert, msg, c.sig, now); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if _, err := host.VerifyOperator(cert, msg, operator.SignLease(msg), now); !errors.Is(err, ErrBadSignature) {
		t.Errorf("a lease passed for a query: %v", err)
	}
}
