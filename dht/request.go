package dht

import (
	"errors"
	"fmt"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// Request is a call, as its handler sees it. It stays open until the first Reply
// or Fail, or until it is cancelled; after that both do nothing.
type Request struct {
	From vri.PeerID
	Body []byte

	respond   func(reply []byte, err error) // nil once the request is closed
	cancelled bool
	onCancel  []func()
}

// Reply ends the request with a result.
func (r *Request) Reply(body []byte) {
	if err := checkSize("reply", body); err != nil {
		r.finish(nil, err)
		return
	}
	r.finish(body, nil)
}

// Fail ends the request with an error, of which the caller gets the text.
func (r *Request) Fail(err error) {
	text := fmt.Sprint(err)
	r.finish(nil, errors.New(text[:min(len(text), limits.CallErrorBytes)]))
}

// OnCancel has f called if the caller cancels, dies or restarts while the
// request is open. If that has happened already, f is called at once.
func (r *Request) OnCancel(f func()) {
	switch {
	case r.cancelled:
		f()
	case r.respond != nil:
		r.onCancel = append(r.onCancel, f)
	}
}

func (r *Request) finish(reply []byte, err error) {
	if respond := r.respond; respond != nil {
		r.respond, r.onCancel = nil, nil
		respond(reply, err)
	}
}

func (r *Request) cancel() {
	if r.respond == nil {
		return
	}
	hooks := r.onCancel
	r.respond, r.onCancel, r.cancelled = nil, nil, true
	for _, f := range hooks {
		f()
	}
}

func checkSize(what string, body []byte) error {
	if len(body) > limits.CallBytes {
		return fmt.Errorf("a %s of %d bytes is over the limit of %d", what, len(body), limits.CallBytes)
	}
	return nil
}

// Serve sets the handler of a service's calls and broadcasts.
func (d *DHT) Serve(svc Service, handler func(*Request)) { d.handlers[svc] = handler }

// dispatch gives a request to the protocol that its frame names.
func (d *DHT) dispatch(head *wire.Frame, r *Request) {
	svc := Service(head.Service)
	switch {
	case head.Kind == wire.Frame_CALL && d.handlers[svc] != nil:
		d.handlers[svc](r)
	case head.Kind == wire.Frame_ROUTE && d.routers[svc] != nil:
		d.serveRoute(head, r)
	case head.Kind == wire.Frame_GATHER && d.gatherers[svc] != nil:
		d.serveGather(head, r)
	case head.Kind == wire.Frame_BROADCAST:
		d.serveBroadcast(head, r)
	default:
		r.Fail(unknownService(svc))
	}
}

func unknownService(svc Service) error {
	return fmt.Errorf("the peer does not serve %.64q; it may be starting, or run another version", svc)
}
