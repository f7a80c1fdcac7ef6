// Package fleet runs a fleet of real "pier serve" processes on loopback, for the
// demo, the tests and the benchmarks.
package fleet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/trust"
)

// Fleet is a cluster's credentials and its peers, all kept in one folder.
type Fleet struct {
	Dir   string
	Peers []*Peer
}

// Peer is one host of a Fleet.
type Peer struct {
	Name, Addr string
	// Root stands for the host's /.
	Root string
	// Identity is the host's credential file, and Log takes its standard error.
	Identity, Log string
	// Args are the arguments of the next start.
	Args []string

	binary  string
	process *exec.Cmd
	ready   chan error
}

// New enrols hosts of these names, to be run by binary. Each joins by the first
// few.
func New(binary, dir string, names ...string) (*Fleet, error) {
	f := &Fleet{Dir: dir}
	if err := trust.Init(f.authority()); err != nil {
		return nil, err
	}
	addrs, err := freeAddrs(len(names))
	if err != nil {
		return nil, err
	}
	seeds := strings.Join(addrs[:min(len(addrs), 3)], ",")
	for i, name := range names {
		home := filepath.Join(dir, name)
		p := &Peer{
			Name: name, Addr: addrs[i], binary: binary,
			Root: filepath.Join(home, "root"), Identity: filepath.Join(home, "host.pem"), Log: filepath.Join(home, "log"),
		}
		p.Args = []string{
			"serve", "--identity", p.Identity, "--data-dir", filepath.Join(home, "data"),
			"--listen", p.Addr, "--join", seeds, "--root", p.Root,
		}
		if err := os.MkdirAll(filepath.Join(p.Root, "var", "log"), 0o755); err != nil {
			return nil, err
		}
		if err := trust.Enroll(f.authority(), name, trust.Host, p.Identity); err != nil {
			return nil, err
		}
		f.Peers = append(f.Peers, p)
	}
	return f, nil
}

// Names gives n host names.
func Names(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("host-%d", i+1)
	}
	return names
}

// freeAddrs picks ports below those that the kernel hands out, so that no
// outgoing connection takes one before its peer starts, or while it is down.
func freeAddrs(n int) ([]string, error) {
	var addrs []string
	for tries := 0; len(addrs) < n; tries++ {
		if tries > 100*n {
			return nil, errors.New("found no free ports on loopback")
		}
		addr := fmt.Sprintf("127.0.0.1:%d", 10000+rand.IntN(20000))
		tcp, err := net.Listen("tcp", addr)
		if err != nil {
			continue
		}
		defer tcp.Close()
		if udp, err := net.ListenPacket("udp", addr); err == nil {
			udp.Close()
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}

func (f *Fleet) authority() string { return filepath.Join(f.Dir, "cluster") }

// Operator is the operator's credential file.
func (f *Fleet) Operator() string { return filepath.Join(f.authority(), "operator.pem") }

// Dial connects to a peer as the operator.
func (f *Fleet) Dial(ctx context.Context, p *Peer) (*client.Client, error) {
	return client.Dial(ctx, []string{p.Addr}, f.Operator())
}

// Start starts the peers all at once, and waits until each is ready.
func Start(ctx context.Context, peers ...*Peer) error {
	for _, p := range peers {
		if err := p.launch(); err != nil {
			return err
		}
	}
	for _, p := range peers {
		select {
		case err := <-p.ready:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", p.Name, ctx.Err())
		}
	}
	return nil
}

// Close kills every peer. It leaves the folder.
func (f *Fleet) Close() {
	for _, p := range f.Peers {
		p.Kill()
	}
}

func (p *Peer) launch() error {
	log, err := os.OpenFile(p.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.binary, p.Args...)
	cmd.Stderr, cmd.SysProcAttr = log, dieWithParent()
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ready := make(chan error, 1)
	p.process, p.ready = cmd, ready
	go func() {
		if line, _ := bufio.NewReader(stdout).ReadString('\n'); strings.HasPrefix(line, "ready") {
			ready <- nil
			return
		}
		said, _ := os.ReadFile(p.Log)
		ready <- fmt.Errorf("%s ended before it was ready: %s", p.Name, strings.TrimSpace(string(said)))
	}()
	return nil
}

// Process is the running daemon, or nil.
func (p *Peer) Process() *os.Process {
	if p.process == nil {
		return nil
	}
	return p.process.Process
}

// Kill ends the peer with SIGKILL, if it is running.
func (p *Peer) Kill() {
	if p.process != nil {
		_ = p.process.Process.Kill()
		_ = p.process.Wait()
		p.process = nil
	}
}

// Write makes a file at a path of the host, and its folders.
func (p *Peer) Write(path string, content func(io.Writer) error) error {
	full := filepath.Join(p.Root, path)
	if err := os.MkdirAll(filepath.Dir(full), 0o755); err != nil {
		return err
	}
	file, err := os.Create(full)
	if err != nil {
		return err
	}
	return errors.Join(content(file), file.Close())
}
