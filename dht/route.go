package dht

import (
	"errors"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// routeChoices is how many peers are considered for a hop: a full bucket.
const routeChoices = 20

// Router is a peer's part in a Route.
type Router interface {
	// Upcall sees a message at each peer on its way, the origin and the owner
	// included. It either calls forward, once, with the body to pass on, or ends
	// the route by answering r.
	Upcall(key Key, r *Request, forward func(body []byte))
	// Deliver answers a message at the key's owner.
	Deliver(key Key, r *Request)
}

// ServeRoute sets a service's Router.
func (d *DHT) ServeRoute(svc Service, router Router) { d.routers[svc] = router }

// Route carries body to the live peer nearest to key, each hop nearer than the
// last, and brings its reply back the same way. A dead hop is bypassed, so a
// message may be delivered more than once. done is called as for Call.
func (d *DHT) Route(key Key, svc Service, body []byte, done func(reply []byte, err error)) (cancel func()) {
	head := &wire.Frame{Kind: wire.Frame_ROUTE, Service: []byte(svc), Key: key[:]}
	return d.call(d.self.ID, head, vri.Control, body, done)
}

func (d *DHT) serveRoute(head *wire.Frame, r *Request) {
	if len(head.Key) != len(Key{}) || head.Depth > limits.RouteHops {
		r.Fail(errors.New("the route has a malformed key, or too many hops"))
		return
	}
	key, router := Key(head.Key), d.routers[Service(head.Service)]
	nearer := func() []vri.PeerID {
		peers := d.Nearest(key, routeChoices)
		if self := slices.Index(peers, d.self.ID); self >= 0 {
			return peers[:self]
		}
		return peers
	}
	router.Upcall(key, r, func(body []byte) {
		if r.respond == nil {
			return
		}
		r.Body = body
		next, ok := d.NextHop(key)
		if !ok {
			router.Deliver(key, r)
			return
		}
		e := &errand{
			d: d, body: body, candidates: nearer,
			head: &wire.Frame{Kind: wire.Frame_ROUTE, Service: head.Service, Key: head.Key, Depth: head.Depth + 1},
			done: func(reply []byte, err error) {
				if errors.Is(err, errNobody) {
					router.Deliver(key, r)
					return
				}
				r.finish(reply, err)
			},
		}
		r.OnCancel(e.start(next))
	})
}
