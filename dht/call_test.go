package dht_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/dht/dhttest"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/simulated"
)

// outcome records what a call's done is given.
type outcome struct {
	calls int
	reply []byte
	err   error
}

func (o *outcome) done(reply []byte, err error) { o.calls, o.reply, o.err = o.calls+1, reply, err }
func (o *outcome) ended() bool                  { return o.calls > 0 }

func (o *outcome) want(t *testing.T, reply string, err error) {
	t.Helper()
	if o.calls != 1 || string(o.reply) != reply || !errors.Is(o.err, err) {
		t.Fatalf("done ran %d times, last with %.40q, %v; want once with %.40q, %v", o.calls, o.reply, o.err, reply, err)
	}
}

// pair is a caller, and a callee that echoes or holds requests.
type pair struct {
	*dhttest.Fleet
	a, b      *dhttest.Peer
	held      []*dht.Request
	cancelled int
}

func newPair(seed uint64) *pair {
	f := dhttest.New(seed, 2)
	p := &pair{Fleet: f, a: f.Peers[0], b: f.Peers[1]}
	p.serve(p.a.DHT)
	p.serve(p.b.DHT)
	f.Run(100 * time.Millisecond)
	return p
}

func (p *pair) serve(d *dht.DHT) {
	d.Serve("echo", func(r *dht.Request) { r.Reply(r.Body) })
	d.Serve("hold", func(r *dht.Request) {
		p.held = append(p.held, r)
		r.OnCancel(func() { p.cancelled++ })
	})
}

func (p *pair) call(svc dht.Service, lane vri.Lane, body string) *outcome {
	o := new(outcome)
	p.a.DHT.Call(p.b.ID, svc, lane, []byte(body), o.done)
	return o
}

func (p *pair) restartCallee() {
	p.b.Restart()
	p.serve(p.b.DHT)
}

func TestQuickCallIsTwoMessages(t *testing.T) {
	p := newPair(1)
	o := p.call("echo", vri.Control, "hello")
	p.Run(2 * time.Second)
	o.want(t, "hello", nil)
	if n := p.a.Sent.Messages + p.b.Sent.Messages; n != 2 {
		t.Errorf("%d messages, want 2", n)
	}
}

func TestCallToSelfNeedsNoNetwork(t *testing.T) {
	w := simulated.New(1)
	d, p := dht.Alone(w.Add("h").Start()), new(pair)
	p.serve(d)
	var echo, held, stranger outcome
	d.Call(d.Self().ID, "echo", vri.Data, []byte("x"), echo.done)
	d.Call("other", "echo", vri.Data, nil, stranger.done)
	cancel := d.Call(d.Self().ID, "hold", vri.Data, nil, held.done)
	if echo.ended() || stranger.ended() {
		t.Fatal("done ran during Call")
	}
	w.Run(time.Hour)
	cancel()
	p.held[0].Reply(nil)
	w.Run(time.Second)
	echo.want(t, "x", nil)
	stranger.want(t, "", dht.ErrUnreachable)
	if held.ended() {
		t.Error("done ran after cancel")
	}
}

func TestHandlersErrorIsNotUnreachable(t *testing.T) {
	p := newPair(1)
	for _, peer := range p.Peers {
		peer.DHT.Serve("fail", func(r *dht.Request) { r.Fail(fmt.Errorf("relayed: %w", dht.ErrUnreachable)) })
		for svc, text := range map[dht.Service]string{"fail": "relayed", "absent": `does not serve "absent"`} {
			var o outcome
			p.a.DHT.Call(peer.ID, svc, vri.Control, nil, o.done)
			p.Run(time.Second)
			if o.err == nil || errors.Is(o.err, dht.ErrUnreachable) || !strings.Contains(o.err.Error(), text) {
				t.Errorf("%s: got %v", svc, o.err)
			}
		}
	}
}

func TestOpenCallsShareOneProbe(t *testing.T) {
	p := newPair(1)
	var calls []*outcome
	for range 100 {
		calls = append(calls, p.call("hold", vri.Control, ""))
	}
	p.Run(time.Second)
	p.a.Sent = simulated.Traffic{}
	p.Run(10 * time.Minute)
	if n, most := p.a.Sent.Messages, int(3*10*time.Minute/limits.ProbeInterval); n > most {
		t.Errorf("%d messages, want at most %d", n, most)
	}
	for _, r := range p.held {
		r.Reply([]byte("late"))
	}
	p.Run(time.Second)
	for _, o := range calls {
		o.want(t, "late", nil)
	}
}

func TestDeadCalleeIsSuspectedUntilHeard(t *testing.T) {
	p := newPair(1)
	o := p.call("hold", vri.Control, "")
	p.Run(time.Second)
	p.b.Crash()
	p.RunUntil(2200*time.Millisecond, o.ended)
	o.want(t, "", dht.ErrUnreachable)
	if !p.a.DHT.Suspected(p.b.ID) || len(p.a.Table.Peers()) != 0 {
		t.Fatal("the dead peer is not suspected, or is still in the table")
	}
	o = p.call("echo", vri.Control, "")
	p.RunUntil(600*time.Millisecond, o.ended)
	o.want(t, "", dht.ErrUnreachable)

	p.restartCallee()
	o = p.call("echo", vri.Control, "back")
	p.RunUntil(time.Second, o.ended)
	o.want(t, "back", nil)
	if p.a.DHT.Suspected(p.b.ID) || len(p.a.Table.Peers()) != 1 {
		t.Fatal("the peer is still suspected, or is not back in the table")
	}
}

func TestRestartFailsOnlyEarlierCalls(t *testing.T) {
	p := newPair(1)
	before := p.call("hold", vri.Control, "")
	p.Run(time.Second)
	p.restartCallee()
	p.Run(20 * time.Millisecond)
	after := p.call("echo", vri.Data, "new")
	p.Run(100 * time.Millisecond)
	before.want(t, "", dht.ErrUnreachable)
	after.want(t, "new", nil)
}

func TestCalleeHearsOfCancel(t *testing.T) {
	for name, end := range map[string]func(p *pair, cancel func()){
		"cancel":  func(_ *pair, cancel func()) { cancel() },
		"crash":   func(p *pair, _ func()) { p.a.Crash() },
		"restart": func(p *pair, _ func()) { p.a.Restart() },
	} {
		p := newPair(1)
		var o outcome
		cancel := p.a.DHT.Call(p.b.ID, "hold", vri.Data, nil, o.done)
		p.Run(time.Second)
		end(p, cancel)
		p.Run(limits.CallerPatience + time.Second)
		if p.cancelled != 1 || o.ended() {
			t.Errorf("%s: %d cancels, and done ran %d times", name, p.cancelled, o.calls)
		}
	}
}

func TestSlowDataLaneIsNotDeath(t *testing.T) {
	p := newPair(1)
	p.Latency = func(_, _ *simulated.Host, lane vri.Lane, _ int) time.Duration {
		return time.Millisecond + time.Duration(lane)*time.Minute
	}
	body := strings.Repeat("x", 1<<20)
	o := p.call("echo", vri.Control, body)
	p.RunUntil(5*time.Minute, o.ended)
	o.want(t, body, nil)
	if p.a.Sent.Bytes > 3*len(body)/2 {
		t.Errorf("sent %d bytes for a body of %d", p.a.Sent.Bytes, len(body))
	}
}

func TestOwnStallIsNotDeath(t *testing.T) {
	p := newPair(1)
	o := p.call("hold", vri.Control, "")
	p.Run(time.Second)
	p.a.Pause(4 * time.Second)
	p.Run(5 * time.Second)
	p.a.Pause(time.Hour) // as when the whole machine sleeps
	p.b.Pause(time.Hour)
	p.Run(time.Hour + time.Second)
	p.held[0].Reply([]byte("awake"))
	p.Run(time.Second)
	o.want(t, "awake", nil)
}

func TestLargeBodySurvivesBreaks(t *testing.T) {
	p := newPair(1)
	largest := 0
	p.Latency = func(_, _ *simulated.Host, _ vri.Lane, size int) time.Duration {
		largest = max(largest, size)
		return 10 * time.Millisecond
	}
	body := make([]byte, limits.WindowBytes+3*limits.PieceBytes+5)
	for i := range body {
		body[i] = byte(i % 251)
	}
	var o outcome
	p.a.DHT.Call(p.b.ID, "echo", vri.Data, body, o.done)
	p.After(5*time.Millisecond, func() { p.Break(p.a.Host, p.b.Host) })
	p.RunUntil(time.Minute, o.ended)
	if o.err != nil || !bytes.Equal(o.reply, body) || largest > limits.MessageBytes {
		t.Fatalf("got %d bytes and %v, in messages of up to %d", len(o.reply), o.err, largest)
	}
}

// Under loss alone every call succeeds, in order. With restarts and partitions
// too, calls may fail, but none runs twice and none is left open.
func TestCallsUnderFaults(t *testing.T) {
	for seed := range uint64(300) {
		severe := seed%2 == 1
		f := dhttest.New(seed, 2)
		rng := f.Rand()
		f.Latency = func(_, _ *simulated.Host, lane vri.Lane, _ int) time.Duration {
			return time.Duration(1+rng.IntN(20+300*int(lane))) * time.Millisecond
		}
		f.Lose = func(_, _ *simulated.Host, _ vri.Lane) bool { return rng.IntN(30) == 0 }
		runs, open := map[string]int{}, [2]int{}
		order := map[string][]string{}
		serve := func(p *dhttest.Peer) {
			open[p.Index] = 0
			p.DHT.Serve("work", func(r *dht.Request) {
				body := string(r.Body)
				runs[body]++
				order[body[:3]] = append(order[body[:3]], body)
				open[p.Index]++
				reply := p.Runtime.After(time.Duration(rng.IntN(3)*rng.IntN(900))*time.Millisecond, func() {
					open[p.Index]--
					r.Reply(r.Body)
				})
				r.OnCancel(func() { open[p.Index]--; reply.Stop() })
			})
		}
		serve(f.Peers[0])
		serve(f.Peers[1])
		f.Run(time.Second)

		type attempt struct {
			outcome
			body      string
			caller    *dhttest.Peer
			process   *simulated.Process
			cancelled bool
		}
		var attempts []*attempt
		for i := range 150 {
			from, lane := rng.IntN(2), vri.Lane(rng.IntN(2))
			p, other := f.Peers[from], f.Peers[1-from]
			a := &attempt{body: fmt.Sprintf("%d %d %04d", from, lane, i), caller: p, process: p.Runtime}
			attempts = append(attempts, a)
			cancel := p.DHT.Call(other.ID, "work", lane, []byte(a.body), a.done)
			switch fault := rng.IntN(60); {
			case fault < 6:
				p.Runtime.After(time.Duration(rng.IntN(100))*time.Millisecond, func() { a.cancelled = !a.ended(); cancel() })
			case fault < 9:
				f.Break(p.Host, other.Host)
			case fault == 9 && severe:
				f.Run(time.Duration(rng.IntN(30)) * time.Millisecond)
				other.Restart()
				serve(other)
			case fault == 10 && severe:
				f.Block(func(from, _ *simulated.Host) bool { return from == p.Host })
				f.After(time.Duration(rng.IntN(7000))*time.Millisecond, f.Heal)
			case fault == 11 && severe:
				other.Pause(time.Duration(rng.IntN(4000)) * time.Millisecond)
			}
			f.Run(time.Duration(rng.IntN(200)) * time.Millisecond)
		}
		f.Run(time.Minute)

		for _, a := range attempts {
			want := 1
			if a.cancelled {
				want = 0
			}
			succeeded := a.calls == 1 && a.err == nil
			if runs[a.body] > 1 || a.calls != want && a.process == a.caller.Runtime ||
				succeeded && string(a.reply) != a.body || a.err != nil && (!severe || !errors.Is(a.err, dht.ErrUnreachable)) {
				t.Fatalf("seed %d: call %q ran %d times; done ran %d times with %q, %v", seed, a.body, runs[a.body], a.calls, a.reply, a.err)
			}
		}
		for lane, bodies := range order {
			if !severe && !slices.IsSorted(bodies) {
				t.Fatalf("seed %d: lane %s is out of order: %q", seed, lane, bodies)
			}
		}
		if open != [2]int{} || f.Peers[0].DHT.Suspected(f.Peers[1].ID) || f.Peers[1].DHT.Suspected(f.Peers[0].ID) {
			t.Fatalf("seed %d: %v requests are open, or a peer is still suspected", seed, open)
		}
	}
}

// garbler damages some of the messages that a peer sends.
type garbler struct{ *simulated.Process }

func (g garbler) Send(to vri.PeerID, lane vri.Lane, msg []byte) {
	switch rng := g.Rand(); rng.IntN(8) {
	case 0:
		msg = msg[:rng.IntN(len(msg))]
	case 1, 2:
		msg[rng.IntN(len(msg))] = byte(rng.IntN(12))
	}
	g.Process.Send(to, lane, msg)
}

func TestDamagedMessagesHarmNoOtherLink(t *testing.T) {
	for seed := range uint64(10) {
		f := dhttest.New(seed, 4)
		bad := f.Peers[3]
		bad.Runtime = bad.Start()
		bad.DHT = dht.New(bad.Runtime, garbler{bad.Runtime}, bad.Table)
		newCensus(f)
		for _, p := range f.Peers {
			p.DHT.ServeRoute("owner", &tracer{p, new([]vri.PeerID)})
		}
		for i := range 300 {
			bad.DHT.Gather("census", nil, func([]byte) {}, func() {})
			bad.DHT.Route(dht.Key{byte(i)}, "owner", nil, func([]byte, error) {})
			f.Run(20 * time.Millisecond)
		}
		bad.Crash()
		f.Run(time.Minute)
		checkCensus(t, takeCensus(f, f.Peers[0]), f.Live(), nil)
	}
}

func TestOwnBacklogIsHeldAgainstNobody(t *testing.T) {
	f := dhttest.New(1, 200)
	f.Topology, f.Congestion = simulated.Star(100*time.Millisecond, 10_000_000), simulated.FIFO
	f.Peers[1].Crash()
	outcomes := map[*dhttest.Peer]error{}
	for _, p := range f.Peers[1:] {
		p.DHT.Serve("take", func(r *dht.Request) { r.Reply(nil) })
		// Together these take five seconds to leave.
		f.Peers[0].DHT.Call(p.ID, "take", vri.Control, make([]byte, 30<<10), func(_ []byte, err error) { outcomes[p] = err })
	}
	f.Run(7 * time.Second)
	for _, p := range f.Peers[1:] {
		if err, ended := outcomes[p]; !ended || (err == nil) != p.Up() {
			t.Fatalf("the call to peer %d, which is up: %v; ended: %v, with %v", p.Index, p.Up(), ended, err)
		}
	}
}
