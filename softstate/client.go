package softstate

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
)

// Put stores an object, in place of any with its name. done is called once the
// object is on the disks of its holders. They cut lifetime to limits.SoftLifetime.
func (s *Store) Put(name Name, value []byte, lifetime time.Duration, done func(error)) {
	s.route(wire.SoftRequest_PUT, name, value, lifetime, func(_ *wire.SoftReply, err error) { done(err) })
}

// Send is Put, except that the namespace's Upcall sees the object at each peer
// on its way.
func (s *Store) Send(name Name, value []byte, lifetime time.Duration, done func(error)) {
	s.route(wire.SoftRequest_SEND, name, value, lifetime, func(_ *wire.SoftReply, err error) { done(err) })
}

// Upcall sees a sent object at one peer on its way, the sender and the owner
// included. It returns the value to pass on, or false to keep the object from
// going further. After a failover it may see an object twice.
type Upcall func(Object) (value []byte, forward bool)

// Intercept sets a namespace's Upcall on this peer.
func (s *Store) Intercept(namespace string, f Upcall) { s.upcalls[namespace] = f }

// Renew gives an object a new lifetime, counted from now, or fails with ErrNotHeld.
func (s *Store) Renew(name Name, lifetime time.Duration, done func(error)) {
	s.route(wire.SoftRequest_RENEW, name, nil, lifetime, func(_ *wire.SoftReply, err error) { done(err) })
}

// Get fetches the live objects under a key, in order of suffix.
func (s *Store) Get(namespace, key string, done func([]Object, error)) {
	s.route(wire.SoftRequest_GET, Name{Namespace: namespace, Key: key}, nil, 0, func(reply *wire.SoftReply, err error) {
		var objects []Object
		for _, o := range reply.GetObjects() {
			objects = append(objects, s.decode(o).Object)
		}
		done(objects, err)
	})
}

// Renewals is how often Publish renews an object in each lifetime.
const Renewals = 8

// Publish puts an object and keeps it alive until stop is called. It renews the
// object several times in each lifetime, puts it again if its holders have lost
// it, and tries again after any failure.
func (s *Store) Publish(name Name, value []byte, lifetime time.Duration) (stop func()) {
	period := min(lifetime, limits.SoftLifetime) / Renewals
	stopped, retry := false, time.Second
	later := func(wait time.Duration, f func()) {
		s.rt.After(s.dht.Jitter(max(wait, time.Millisecond)), func() {
			if !stopped {
				f()
			}
		})
	}
	var put func()
	var settle func(error)
	put = func() { s.Put(name, value, lifetime, settle) }
	settle = func(err error) {
		switch {
		case err == nil:
			retry = time.Second
			later(period, func() { s.Renew(name, lifetime, settle) })
		case errors.Is(err, ErrNotHeld):
			later(0, put)
		default:
			retry = min(2*retry, period)
			later(retry, put)
		}
	}
	put()
	return func() { stopped = true }
}

// route sends an operation to the owner of a name's key.
func (s *Store) route(op wire.SoftRequest_Op, name Name, value []byte, lifetime time.Duration, done func(*wire.SoftReply, error)) {
	request := &wire.SoftRequest{Op: op, Objects: s.encode(&held{Object: Object{Name: name, Value: value}})}
	request.Objects[0].Lifetime = int64(lifetime)
	s.dht.Route(Place(name.Namespace, name.Key), service, wire.Marshal(request), decodeReply(done))
}

// decodeReply adapts done to a call. Its reply is nil if there is an error.
func decodeReply(done func(*wire.SoftReply, error)) func([]byte, error) {
	return func(body []byte, err error) {
		reply := new(wire.SoftReply)
		if err == nil {
			err = proto.Unmarshal(body, reply)
		}
		switch {
		case err != nil:
			done(nil, fmt.Errorf("soft state: %w", err))
		case reply.Status == wire.SoftReply_NOT_HELD:
			done(nil, ErrNotHeld)
		case reply.Status != wire.SoftReply_OK:
			done(nil, ErrFull)
		default:
			done(reply, nil)
		}
	}
}
