package dht

import (
	"errors"
	"fmt"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// ErrUnreachable marks a call whose callee fell silent or restarted. The handler
// may or may not have run. A handler's own error never matches it.
var ErrUnreachable = errors.New("peer is unreachable")

var (
	errSilent    = fmt.Errorf("%w: it does not answer", ErrUnreachable)
	errRestarted = fmt.Errorf("%w: it restarted, or lost touch with this peer", ErrUnreachable)
	errBacklog   = fmt.Errorf("%w: it does not take what is sent to it", ErrUnreachable)
	errMalformed = fmt.Errorf("%w: it sent a malformed message", ErrUnreachable)
	errBusy      = errors.New("too many calls to one peer, or too many bytes, are outstanding")
	errNothing   = errors.New("no peer had anything to give")
)

// call is an open call or ping, as the caller sees it.
type call struct {
	done    func(reply []byte, err error) // nil once it is finished or cancelled
	head    *wire.Frame
	body    []byte
	lane    vri.Lane
	started time.Time
}

func (c *call) finish(reply []byte, err error) {
	if done := c.done; done != nil {
		c.done = nil
		done(reply, err)
	}
}

// Call asks a peer, which may be this one, to run a service's handler on body.
//
// The handler runs at most once. There is no deadline: the call stays open while
// the peer shows signs of life. done is called exactly once, in a later event,
// unless cancel comes first. Calls on one lane reach their handlers in order,
// except that a body over limits.CallControlBytes always takes the Data lane.
func (d *DHT) Call(to vri.PeerID, svc Service, lane vri.Lane, body []byte, done func(reply []byte, err error)) (cancel func()) {
	if done == nil {
		done = func([]byte, error) {}
	}
	return d.call(to, &wire.Frame{Kind: wire.Frame_CALL, Service: []byte(svc)}, lane, body, done)
}

// call sends a request of any kind. It takes over head.
func (d *DHT) call(to vri.PeerID, head *wire.Frame, lane vri.Lane, body []byte, done func([]byte, error)) (cancel func()) {
	c := &call{done: done, head: head, body: body, lane: laneFor(lane, body), started: d.rt.Now()}
	if err := checkSize("request", body); err != nil {
		return d.settle(c, err)
	}
	if to == d.self.ID {
		return d.callSelf(c, body, func(r *Request) { d.dispatch(head, r) })
	}
	if d.net == nil {
		return d.settle(c, errSilent)
	}
	l := d.link(to)
	if len(l.calls) >= limits.OpenCalls || l.unackedBytes+len(body) > limits.UnackedBytes {
		return d.settle(c, errBusy)
	}
	d.lastCall++
	id := d.lastCall
	head.Call = id
	l.open(c)
	return func() {
		c.done = nil
		if l.calls[id] == c {
			delete(l.calls, id)
			// On the request's lane, so that it cannot arrive first.
			l.push(c.lane, &wire.Frame{Kind: wire.Frame_CANCEL, Call: id}, nil)
		}
	}
}

// laneFor keeps large bodies from delaying the detector's probes.
func laneFor(wanted vri.Lane, body []byte) vri.Lane {
	if wanted != vri.Control || len(body) > limits.CallControlBytes {
		return vri.Data
	}
	return vri.Control
}

// settle finishes a call in a later event.
func (d *DHT) settle(c *call, err error) (cancel func()) {
	d.rt.Post(func() { c.finish(nil, err) })
	return func() { c.done = nil }
}

// callSelf runs a handler here. Each step is an event of its own, as it would be
// between two peers.
func (d *DHT) callSelf(c *call, body []byte, handler func(*Request)) (cancel func()) {
	r := &Request{From: d.self.ID, Body: body, respond: func(reply []byte, err error) {
		d.rt.Post(func() { c.finish(reply, err) })
	}}
	d.rt.Post(func() { handler(r) })
	return func() {
		if c.done != nil {
			c.done = nil
			d.rt.Post(r.cancel)
		}
	}
}

// open sends a request and watches the callee.
func (l *link) open(c *call) {
	l.expect()
	if l.calls == nil {
		l.calls = map[uint64]*call{}
	}
	l.calls[c.head.Call] = c
	l.push(c.lane, c.head, c.body)
	if l.suspected && c.lane == vri.Data {
		l.probe() // a suspect has too little time to wait for the Data lane
	}
}

// take acts on the next frame of a lane.
func (l *link) take(lane vri.Lane, head *wire.Frame, body []byte) {
	switch head.Kind {
	case wire.Frame_CANCEL:
		if r := l.served[head.Call]; r != nil {
			delete(l.served, head.Call)
			r.cancel()
		}
	case wire.Frame_REPLY:
		l.close(head.Call, body, nil)
	case wire.Frame_FAIL:
		l.close(head.Call, nil, errors.New(string(body[:min(len(body), limits.CallErrorBytes)])))
	case wire.Frame_NOTHING:
		l.close(head.Call, nil, errNothing)
	default:
		l.serve(lane, head, body)
	}
}

func (l *link) close(id uint64, reply []byte, err error) {
	if c := l.calls[id]; c != nil {
		delete(l.calls, id)
		c.finish(reply, err)
	}
}

// serve runs a request's handler and watches the caller.
func (l *link) serve(lane vri.Lane, head *wire.Frame, body []byte) {
	id := head.Call
	if l.served[id] != nil {
		return
	}
	r := &Request{From: l.id, Body: body}
	r.respond = func(reply []byte, err error) {
		if l.served[id] != r {
			return // the session is over, and the request about to be cancelled
		}
		delete(l.served, id)
		kind := wire.Frame_REPLY
		if errors.Is(err, errNothing) {
			kind = wire.Frame_NOTHING
		} else if err != nil {
			kind, reply = wire.Frame_FAIL, []byte(err.Error())
		}
		l.push(laneFor(lane, reply), &wire.Frame{Kind: kind, Call: id}, reply)
	}
	if l.served == nil {
		l.served = map[uint64]*Request{}
	}
	l.served[id] = r
	l.owesAck = true
	l.watch()
	if len(l.served) > limits.OpenCalls {
		r.Fail(errBusy)
		return
	}
	l.d.dispatch(head, r)
}
