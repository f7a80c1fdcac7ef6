package kad

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/gologshim"

	"github.com/pierql/pier/internal/trust"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/live"
)

const (
	anyPort = "127.0.0.1:0"
	// patience only turns a hang into a failure.
	patience = 25 * time.Second
	childEnv = "PIER_KAD_TEST_CHILD"
)

func TestMain(m *testing.M) {
	if os.Getenv(childEnv) != "" {
		serveEchoes(os.Args[1], os.Args[2], os.Args[3:])
		return
	}
	// libp2p complains when a test takes a socket from under it. Children keep their logs.
	gologshim.SetDefaultHandler(slog.DiscardHandler)
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type cluster struct {
	t     *testing.T
	dir   string
	hosts int
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	return anotherCluster(t)
}

func anotherCluster(t *testing.T) *cluster {
	c := &cluster{t: t, dir: t.TempDir()}
	if err := trust.Init(c.dir); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *cluster) enroll(kind trust.Kind, lifetime time.Duration) (file string) {
	c.hosts++
	name := fmt.Sprint("host", c.hosts)
	file = filepath.Join(c.dir, name+".pem")
	if err := trust.EnrollWith(c.dir, name, kind, file, trust.EnrollOptions{Lifetime: lifetime}); err != nil {
		c.t.Fatal(err)
	}
	return file
}

func (c *cluster) identity() *trust.Identity { return must(trust.Load(c.enroll(trust.Host, 0))) }

func (c *cluster) start() *testPeer { return startPeer(c.t, c.identity(), anyPort) }

// pair is two peers, of which the first knows where the second is.
func (c *cluster) pair() (*testPeer, *testPeer) {
	a, b := c.start(), c.start()
	a.learn(b.Self())
	return a, b
}

// event is a message, or a Broken if err is set.
type event struct {
	from vri.PeerID
	msg  string
	err  error
}

type report struct {
	met    []vri.Peer
	others int
	err    error
}

type testPeer struct {
	*Network
	t       *testing.T
	id      vri.PeerID
	events  chan event
	reports chan report
}

func listen(t *testing.T, id *trust.Identity, addr string) *Network {
	rt := must(live.New(live.Options{}))
	n := must(Listen(rt, id, addr))
	t.Cleanup(func() {
		if err := errors.Join(n.Close(), rt.Close()); err != nil {
			t.Error(err)
		}
	})
	return n
}

func startPeer(t *testing.T, id *trust.Identity, addr string) *testPeer {
	n := listen(t, id, addr)
	p := &testPeer{Network: n, t: t, id: n.Self().ID, events: make(chan event, 1<<13), reports: make(chan report, 256)}
	n.Listen(p)
	return p
}

func (p *testPeer) Receive(from vri.PeerID, msg []byte) {
	p.events <- event{from: from, msg: string(msg)}
}
func (p *testPeer) Broken(from vri.PeerID, err error) { p.events <- event{from: from, err: err} }

func (n *Network) onLoop(f func()) {
	n.rt.Await(func(resume func()) {
		f()
		resume()
	})
}

func (p *testPeer) learn(other vri.Peer) { p.onLoop(func() { p.Learn(other) }) }

func (p *testPeer) send(to vri.PeerID, msg string) {
	p.onLoop(func() { p.Send(to, vri.Control, []byte(msg)) })
}

func (p *testPeer) join(seeds ...string) report {
	p.Join(seeds, func(met []vri.Peer, others int, err error) { p.reports <- report{met, others, err} })
	return next(p.t, p.reports)
}

// joinUntil passes over the reports that a slow machine may give before the one wanted.
func (p *testPeer) joinUntil(wanted func(report) bool, seeds ...string) report {
	p.t.Helper()
	return p.reportWhere(wanted, p.join(seeds...))
}

func (p *testPeer) reportWhere(wanted func(report) bool, r report) report {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !wanted(r); r = next(p.t, p.reports) {
		if time.Now().After(deadline) {
			p.t.Fatalf("the last report met %v of %d: %v", r.met, r.others, r.err)
		}
	}
	return r
}

func hasMet(r report) bool   { return len(r.met) > 0 }
func answered(r report) bool { return !errors.Is(r.err, errNoAnswer) }

func (p *testPeer) expect(from vri.PeerID, msg string) {
	p.t.Helper()
	if got := next(p.t, p.events); got != (event{from: from, msg: msg}) {
		p.t.Fatalf("got %.40q, %v from %s; want %.40q from %s", got.msg, got.err, peer.ID(got.from), msg, peer.ID(from))
	}
}

func (p *testPeer) expectBroken(from vri.PeerID, cause string) {
	p.t.Helper()
	if got := next(p.t, p.events); got.from != from || got.err == nil || !strings.Contains(got.err.Error(), cause) {
		p.t.Fatalf("got %.40q, %v; want Broken with %q", got.msg, got.err, cause)
	}
}

// stall stops the loop until the function that it returns is called.
func (p *testPeer) stall() (release func()) {
	stalled, released := make(chan struct{}), make(chan struct{})
	p.rt.Post(func() {
		close(stalled)
		<-released
	})
	<-stalled
	release = sync.OnceFunc(func() { close(released) })
	p.t.Cleanup(release)
	return release
}

func next[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline, poll := time.Now().Add(patience), time.Tick(5*time.Millisecond)
	for !holds() {
		if now := <-poll; now.After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

// silentPort is an address where nothing answers, until it is freed.
func silentPort(t *testing.T) (addr string, free func()) {
	socket := must(net.ListenPacket("udp4", anyPort))
	free = func() { socket.Close() }
	t.Cleanup(free)
	return socket.LocalAddr().String(), free
}

// child is a peer in a process of its own, which a test can kill. It greets the
// seeds it meets and echoes every message.
type child struct {
	vri.Peer
	kill func()
}

func startChild(t *testing.T, credential, addr string, seeds ...string) child {
	cmd := exec.Command(os.Args[0], append([]string{credential, addr}, seeds...)...)
	cmd.Env = append(os.Environ(), childEnv+"=1")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	must(cmd.StdinPipe())
	stdout := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	kill := sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if stderr.Len() > 0 {
			t.Errorf("a peer wrote to standard error: %s", &stderr)
		}
	})
	t.Cleanup(kill)
	var id string
	if _, err := fmt.Fscan(bufio.NewReader(stdout), &id, &addr); err != nil {
		t.Fatal(err)
	}
	return child{vri.Peer{ID: vri.PeerID(must(peer.Decode(id))), Addrs: []string{addr}}, kill}
}

type echo struct{ *Network }

func (e echo) Receive(from vri.PeerID, msg []byte) { e.Send(from, vri.Control, msg) }
func (echo) Broken(vri.PeerID, error)              {}

func serveEchoes(credential, addr string, seeds []string) {
	n := must(Listen(must(live.New(live.Options{})), must(trust.Load(credential)), addr))
	n.Listen(echo{n})
	n.Join(seeds, func(met []vri.Peer, _ int, _ error) {
		for _, p := range met {
			n.Send(p.ID, vri.Control, []byte("hello"))
		}
	})
	fmt.Println(n.host.ID(), n.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin) // It ends with the parent.
}
