package dht

import (
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// Gatherer is a peer's part in a Gather.
type Gatherer interface {
	// Answer gives this peer's own part. After a failover the same body may be
	// asked again, even before the earlier request is cancelled. A request that
	// fails contributes nothing.
	Answer(r *Request)
	// Combine merges two or more parts into one, and calls done on the loop.
	Combine(body []byte, parts [][]byte, done func([]byte))
}

// ServeGather sets a service's Gatherer.
func (d *DHT) ServeGather(svc Service, g Gatherer) { d.gatherers[svc] = g }

// Gather asks every peer, this one included, through a tree that combines the
// answers on their way back. Each peer answers for a key range, and hands each
// bucket within it to one peer in that bucket, or to another if that one dies.
//
// The tree does not wait for the detector's verdict on a few silent peers at its
// edge. A caller that must know of every peer asks the absent itself.
//
// The parts that reach this peer go to part as they come, and then done is
// called. One reply is accepted for each range, so no peer is in two parts.
// Neither function is called during Gather, or after cancel.
func (d *DHT) Gather(svc Service, body []byte, part func(reply []byte), done func()) (cancel func()) {
	answer := func(r *Request) { r.Fail(unknownService(svc)) }
	if g := d.gatherers[svc]; g != nil {
		answer = g.Answer
	}
	head := &wire.Frame{Kind: wire.Frame_GATHER, Service: []byte(svc)}
	b := &branch{part: part, done: done}
	d.branchOut(b, head, body)
	b.undo = append(b.undo, d.callSelf(&call{done: b.collect}, body, answer))
	return b.stop
}

func (d *DHT) serveGather(head *wire.Frame, r *Request) {
	if d.relay(head, r) {
		return
	}
	g := d.gatherers[Service(head.Service)]
	var parts [][]byte
	b := &branch{part: func(reply []byte) { parts = append(parts, reply) }}
	b.done = func() {
		switch len(parts) {
		case 0:
			r.finish(nil, errNothing)
		case 1:
			r.Reply(parts[0])
		default:
			g.Combine(r.Body, parts, r.Reply)
		}
	}
	d.branchOut(b, head, r.Body)
	own := &Request{From: r.From, Body: r.Body, respond: b.collect}
	b.undo = append(b.undo, own.cancel)
	r.OnCancel(b.stop)
	g.Answer(own)
}

// Broadcast gives body to the service's handler on every peer, this one
// included, through the same tree as Gather. A handler need not reply, and after
// a failover it may get the body twice. done, which may be nil, is called when
// every range has acknowledged.
func (d *DHT) Broadcast(svc Service, body []byte, done func()) {
	head := &wire.Frame{Kind: wire.Frame_BROADCAST, Service: []byte(svc)}
	d.call(d.self.ID, head, vri.Control, body, func([]byte, error) {
		if done != nil {
			done()
		}
	})
}

// serveBroadcast carries on even if the sender dies, since nothing is owed to it.
func (d *DHT) serveBroadcast(head *wire.Frame, r *Request) {
	if d.relay(head, r) {
		return
	}
	b := &branch{part: func([]byte) {}, done: func() { r.Reply(nil) }}
	d.branchOut(b, head, r.Body)
	if handler := d.handlers[Service(head.Service)]; handler != nil {
		handler(&Request{From: r.From, Body: r.Body})
	}
	b.collect(nil, nil)
}

// branch is one peer's place in a tree. It waits for the peer's own part, and
// for one from each range below it.
type branch struct {
	pending int
	part    func([]byte)
	done    func()
	undo    []func()
	stopped bool
}

func (b *branch) collect(reply []byte, err error) {
	if err == nil && !b.stopped {
		b.part(reply)
	}
	if b.pending--; b.pending == 0 && !b.stopped {
		b.done()
	}
}

func (b *branch) stop() {
	undo := b.undo
	b.undo, b.stopped = nil, true
	for _, f := range undo {
		f()
	}
}
