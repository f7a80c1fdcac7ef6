package softstate

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

var errMalformed = errors.New("the request is malformed")

// decodeRequest fails r, and returns nil, if it cannot be served. Each of its
// objects is within the limits, and only an offer or a copy has other than one.
func decodeRequest(r *dht.Request) *wire.SoftRequest {
	request := new(wire.SoftRequest)
	if proto.Unmarshal(r.Body, request) != nil || request.Op < wire.SoftRequest_OFFER && len(request.Objects) != 1 {
		r.Fail(errMalformed)
		return nil
	}
	for _, o := range request.Objects {
		if err := checkSize(o); err != nil {
			r.Fail(err)
			return nil
		}
	}
	return request
}

// answer ends a request with the outcome of a write.
func answer(r *dht.Request, reply *wire.SoftReply, err error) {
	switch {
	case errors.Is(err, ErrNotHeld):
		reply = &wire.SoftReply{Status: wire.SoftReply_NOT_HELD}
	case errors.Is(err, ErrFull):
		reply = &wire.SoftReply{Status: wire.SoftReply_FULL}
	case err != nil:
		r.Fail(err)
		return
	}
	r.Reply(wire.Marshal(reply))
}

// router serves the operations that are routed to a key's owner.
type router struct{ *Store }

func (s router) Upcall(_ dht.Key, r *dht.Request, forward func([]byte)) {
	request := decodeRequest(r)
	if request == nil {
		return
	}
	if request.Op != wire.SoftRequest_SEND || s.upcalls[string(request.Objects[0].Namespace)] == nil {
		forward(r.Body)
		return
	}
	object := s.decode(request.Objects[0]).Object
	value, onward := s.upcalls[object.Namespace](object)
	if !onward {
		answer(r, nil, nil)
		return
	}
	request.Objects[0].Value = value
	forward(wire.Marshal(request))
}

func (s router) Deliver(_ dht.Key, r *dht.Request) {
	request := decodeRequest(r)
	if request == nil {
		return
	}
	switch request.Op {
	case wire.SoftRequest_PUT, wire.SoftRequest_SEND:
		h := s.decode(request.Objects[0])
		// The clock orders this put after any that an earlier owner took.
		h.version, h.renewal = uint64(s.rt.Now().UnixNano()), 0
		if old := s.find(h.Name); old != nil {
			h.version = max(h.version, old.version+1)
		}
		s.commit(r, h, s.copyTo)
	case wire.SoftRequest_RENEW:
		asked := s.decode(request.Objects[0])
		old := s.find(asked.Name)
		if old == nil {
			answer(r, nil, ErrNotHeld)
			return
		}
		h := *old
		h.Expires, h.renewal = asked.Expires, max(old.renewal+1, uint64(s.rt.Now().UnixNano()))
		s.commit(r, &h, s.offerTo)
	case wire.SoftRequest_GET:
		s.collect(r, request.Objects[0])
	default:
		r.Fail(errMalformed)
	}
}

// commit writes an object here and then on the other holders.
func (s *Store) commit(r *dht.Request, h *held, send func(vri.PeerID, []*held, func(error))) {
	if s.expired(h) {
		r.Fail(errors.New("an object's lifetime must be positive"))
		return
	}
	s.keep([]*held{h}, func(err error) {
		if err != nil {
			answer(r, nil, err)
			return
		}
		s.onReplicas(Place(h.Namespace, h.Key),
			func(peer vri.PeerID, done func(error)) { send(peer, []*held{h}, done) },
			func(err error) { answer(r, nil, err) })
	})
}

// collect answers a get from every holder, since the owner may have only just joined.
func (s *Store) collect(r *dht.Request, key *wire.SoftObject) {
	name, newest := s.decode(key).Name, map[string]*held{}
	note := func(h *held) {
		if old := newest[h.Suffix]; old == nil || h.newerThan(old) {
			newest[h.Suffix] = h
		}
	}
	for _, h := range s.live(s.group(name)) {
		note(h)
	}
	s.onReplicas(Place(name.Namespace, name.Key), func(peer vri.PeerID, done func(error)) {
		s.ask(peer, wire.SoftRequest_READ, []*wire.SoftObject{key}, func(reply *wire.SoftReply, err error) {
			for _, o := range reply.GetObjects() {
				note(s.decode(o))
			}
			done(err)
		})
	}, func(err error) {
		answer(r, &wire.SoftReply{Objects: s.encode(slices.DeleteFunc(byKey(newest), s.expired)...)}, err)
	})
}

// onReplicas visits the other holders of a place, and then calls done with the
// first error of a live one. The next nearest peer stands in for a dead one.
func (s *Store) onReplicas(place dht.Key, visit func(vri.PeerID, func(error)), done func(error)) {
	visited := []vri.PeerID{s.dht.Self().ID}
	var failure error
	var pending int
	var advance func()
	advance = func() {
		for _, peer := range s.dht.Nearest(place, s.replicas) {
			if slices.Contains(visited, peer) {
				continue
			}
			visited = append(visited, peer)
			pending++
			visit(peer, func(err error) {
				if failure == nil && !errors.Is(err, dht.ErrUnreachable) {
					failure = err
				}
				pending--
				advance()
			})
		}
		if pending == 0 {
			done(failure)
		}
	}
	advance()
}
