package node

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

// Client is where a query's answer goes.
type Client interface {
	// Begin is called once the query is accepted, on the loop.
	Begin(schema batch.Schema)
	// Rows is lent a wire.RowsFrame. Tasks call it, several at once, and it slows
	// the query for as long as it blocks. After End it must fail.
	Rows(frame []byte) error
	// End is called once, on the loop.
	End(end *wire.End)
}

// proxy conducts a query for its client, through one or more rounds.
type proxy struct {
	n      *Node
	q      *query
	client Client
	inputs map[string][][]byte

	// members is the roster as the query began, and expected those of them that
	// each opgraph on all hosts picks.
	members  []roster.Member
	expected map[*opgraph.Graph][]roster.Member
	deadline time.Time
	// pinned holds the published tables as the query began, and partitions those of
	// their partitions that each opgraph reads.
	pinned     map[string]*pinnedTable
	partitions map[*opgraph.Graph][]int

	round *round
	// shunned are the peers that failed as owners.
	shunned map[vri.PeerID]bool
	// called are the peers that were asked directly, which a broadcast may miss.
	called    []vri.PeerID
	wasCalled map[vri.PeerID]bool
	spread    bool

	released, done bool
	cleanup        cleanup
}

// Submit makes this peer the proxy of a query. inputs holds, for each input that
// the query announces, the payloads of its frames.
func (n *Node) Submit(signed *wire.SignedQuery, inputs [][][]byte, client Client) (cancel func()) {
	q, err := n.admit(signed)
	switch {
	case err != nil:
	case q.proxy != nil || q.attempt != nil || q.askers > 0:
		err = errors.New("a query with this id is already running")
	case q.proxyID() != n.self:
		q.end()
		err = fmt.Errorf("the query was signed for another proxy than %s", n.cfg.Host.Name)
	}
	if err != nil {
		client.End(&wire.End{Status: wire.End_REFUSED, Reason: wire.Text(err.Error())})
		return func() {}
	}

	p := &proxy{
		n: n, q: q, client: client, members: n.cfg.Members(), deadline: n.rt.Now().Add(q.timeout()),
		shunned: map[vri.PeerID]bool{}, wasCalled: map[vri.PeerID]bool{},
	}
	q.proxy = p
	p.cleanup.add(q.hold())
	p.cleanup.add(n.rt.After(q.timeout()-p.grace()/2, p.giveUpOnHosts).Stop)
	p.cleanup.add(n.rt.After(q.timeout(), p.timeOut).Stop)
	q.whenPlanned(func(err error) {
		if err != nil {
			p.fail(wire.End_BAD_QUERY, err.Error())
			return
		}
		p.pinTables(func() {
			n.rt.Go(func() {
				status, err := p.prepare(inputs)
				n.rt.Post(func() { p.begin(status, err) })
			})
		})
	})
	return func() { p.fail(wire.End_FAILED, "the query was cancelled") }
}

// prepare checks the inputs and fixes the expected hosts. It runs in a task.
func (p *proxy) prepare(inputs [][][]byte) (status wire.End_Status, err error) {
	status = wire.End_BAD_QUERY
	defer recoverTo(&err)
	p.inputs = map[string][][]byte{}
	for i, input := range p.q.spec.Inputs {
		if i >= len(inputs) || !bytes.Equal(digest(inputs[i]), input.Digest) {
			return wire.End_REFUSED, fmt.Errorf("the rows of table %q are not those that were signed", input.Name)
		}
		p.inputs[string(input.Name)] = inputs[i]
	}
	p.expected = map[*opgraph.Graph][]roster.Member{}
	for _, g := range p.q.plan.Plan.Graphs {
		if g.Alone && len(p.members) > 1 {
			return wire.End_STALE, fmt.Errorf("opgraph %s was planned for one host alone, and this fleet has %d; plan the query again",
				g.Name, len(p.members))
		}
		if g.On == opgraph.OnAll {
			if p.expected[g], err = pickHosts(g.Where, p.members); err != nil {
				return status, err
			}
		}
	}
	return p.checkTables()
}

func digest(payloads [][]byte) []byte {
	h := sha256.New()
	for _, payload := range payloads {
		h.Write(payload)
	}
	return h.Sum(nil)
}

func (p *proxy) begin(status wire.End_Status, err error) {
	if err != nil {
		p.fail(status, err.Error())
	}
	if !p.done {
		p.client.Begin(p.q.plan.Result.Schema)
		p.startRound(0)
	}
}

// grace is the time kept back from hosts, for the later stages to finish in.
func (p *proxy) grace() time.Duration { return min(p.q.timeout()/5, limits.TimeoutGrace) }

// retry starts the query again, if the client would not see a row twice.
func (p *proxy) retry() bool {
	next := p.round.attempt.number + 1
	if p.released || next >= limits.Attempts || p.deadline.Sub(p.n.rt.Now()) <= p.grace() {
		return false
	}
	p.round.close()
	p.startRound(next)
	return true
}

func (p *proxy) giveUpOnHosts() {
	if r := p.round; r != nil {
		for _, s := range r.stages {
			if s.graph.On == opgraph.OnAll {
				s.giveUp()
			}
		}
	}
}

func (p *proxy) timeOut() {
	p.stopShort(wire.MissingHost_TIMED_OUT, fmt.Sprintf("the query timed out after %s", p.q.timeout()))
}

// stopShort ends a query that cannot go on. Hosts that had not finished are
// named with the given state. If the client has rows, they are an incomplete
// answer; otherwise there is no answer.
func (p *proxy) stopShort(state wire.MissingHost_State, reason string) {
	if p.round != nil {
		for _, s := range p.round.stages {
			s.namePending(state, reason)
		}
	}
	if p.released {
		p.finish(&wire.End{Reason: wire.Text(reason)})
	} else {
		p.fail(wire.End_FAILED, reason)
	}
}

func (p *proxy) fail(status wire.End_Status, reason string) {
	p.finish(&wire.End{Status: status, Reason: wire.Text(reason)})
}

func (p *proxy) finish(end *wire.End) {
	if p.done {
		return
	}
	p.done = true
	ranToEnd := end.Status == wire.End_FINISHED && end.Reason == ""
	if r := p.round; r != nil {
		end.Coverage = r.report()
		end.Coverage.Complete = ranToEnd && len(end.Coverage.Missing) == 0 && len(r.work.Lost) == 0
		r.close()
	}
	end.Hosts = uint32(len(p.n.cfg.Members()))
	p.client.End(end)
	p.cleanup.run()
	p.q.end()
	if ranToEnd {
		// Nothing is running, so the stop can wait until the client has been served.
		p.n.rt.After(20*time.Millisecond, p.stopPeers)
	} else {
		p.stopPeers()
	}
}

// call asks one peer directly, and remembers to stop it.
func (p *proxy) call(peer vri.PeerID, ask []byte, done func([]byte, error)) (cancel func()) {
	if peer != p.n.self && !p.wasCalled[peer] {
		p.wasCalled[peer] = true
		p.called = append(p.called, peer)
	}
	return p.n.dht.Call(peer, askService, vri.Control, ask, done)
}

func (p *proxy) stopPeers() {
	stop := wire.Marshal(&wire.Stop{Query: p.q.spec.Id, Expires: p.q.spec.Expires})
	if p.spread {
		p.n.dht.Broadcast(stopService, stop, func() {})
	}
	for _, peer := range p.called {
		if !p.n.dht.Suspected(peer) {
			p.n.dht.Call(peer, stopService, vri.Control, stop, func([]byte, error) {})
		}
	}
}
