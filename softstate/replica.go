package softstate

import (
	"maps"
	"slices"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

const (
	routineRepair = limits.SoftRepairInterval
	// promptRepair lets several arrivals or deaths share one repair.
	promptRepair = 2 * time.Second
)

// serveHolder serves the operations between holders.
func (s *Store) serveHolder(r *dht.Request) {
	request := decodeRequest(r)
	if request == nil {
		return
	}
	reply := new(wire.SoftReply)
	var newer []*held
	switch request.Op {
	case wire.SoftRequest_READ:
		reply.Objects = s.encode(s.live(s.group(s.decode(request.Objects[0]).Name))...)
	case wire.SoftRequest_OFFER, wire.SoftRequest_COPY:
		for i, o := range request.Objects {
			h := s.decode(o)
			switch old := s.find(h.Name); {
			case s.expired(h), old != nil && !h.newerThan(old):
			case request.Op == wire.SoftRequest_COPY:
				newer = append(newer, h)
			case old != nil && old.version == h.version:
				h.Value = old.Value
				newer = append(newer, h)
			default:
				reply.Wanted = append(reply.Wanted, uint32(i))
			}
		}
	default:
		r.Fail(errMalformed)
		return
	}
	s.keep(newer, func(err error) { answer(r, reply, err) })
}

func (s *Store) ask(peer vri.PeerID, op wire.SoftRequest_Op, objects []*wire.SoftObject, done func(*wire.SoftReply, error)) {
	s.dht.Call(peer, service, vri.Data, wire.Marshal(&wire.SoftRequest{Op: op, Objects: objects}), decodeReply(done))
}

// copyTo sends objects whole.
func (s *Store) copyTo(peer vri.PeerID, objects []*held, done func(error)) {
	s.ask(peer, wire.SoftRequest_COPY, s.encode(objects...), func(_ *wire.SoftReply, err error) { done(err) })
}

// offerTo makes sure that a peer has the objects, a batch at a time. It sends
// their headings, which carry renewals, and then the values that the peer lacks.
func (s *Store) offerTo(peer vri.PeerID, objects []*held, done func(error)) {
	var headings []*wire.SoftObject
	for size := 0; len(headings) < len(objects) && size < limits.SoftBatchBytes; {
		h := objects[len(headings)]
		headings, size = append(headings, s.heading(h)), size+h.cost()
	}
	batch, rest := objects[:len(headings)], objects[len(headings):]
	next := func(err error) {
		if err != nil || len(rest) == 0 {
			done(err)
		} else {
			s.offerTo(peer, rest, done)
		}
	}
	s.ask(peer, wire.SoftRequest_OFFER, headings, func(reply *wire.SoftReply, err error) {
		var wanted []*held
		for _, i := range reply.GetWanted() {
			if i < uint32(len(batch)) && len(wanted) < len(batch) {
				wanted = append(wanted, batch[i])
			}
		}
		if len(wanted) == 0 {
			next(err)
		} else {
			s.copyTo(peer, wanted, next)
		}
	})
}

func (s *Store) repairSoon() {
	s.stale = true
	s.repairWithin(promptRepair)
}

// repairWithin has a repair start after about the given time, or sooner. A peer
// that holds nothing does none.
func (s *Store) repairWithin(wait time.Duration) {
	at := s.rt.Now().Add(wait)
	if s.repairing || s.bytes == 0 || s.repairTimer != nil && !s.repairAt.After(at) {
		return
	}
	if s.repairTimer != nil {
		s.repairTimer.Stop()
	}
	s.repairAt, s.repairTimer = at, s.rt.After(s.dht.Jitter(wait), s.repair)
}

// repair discards what has expired, and offers the rest to the peers that should
// hold it. What belongs elsewhere is discarded once all of those have it.
func (s *Store) repair() {
	s.repairTimer, s.repairing, s.stale = nil, true, false
	self := s.dht.Self().ID
	offers := map[vri.PeerID][]*held{}
	var expired, strays []*held
	for _, sp := range byKey(s.spaces) {
		for _, g := range sp.sorted() {
			holders := s.dht.Nearest(g.place, s.replicas)
			for _, h := range byKey(g.objects) {
				if s.expired(h) {
					expired = append(expired, h)
					continue
				}
				for _, peer := range holders {
					offers[peer] = append(offers[peer], h)
				}
				if !slices.Contains(holders, self) {
					strays = append(strays, h)
				}
			}
		}
	}
	s.discard(expired)
	delete(offers, self)

	pending, unsafe := len(offers), map[*held]bool{}
	finish := func() {
		s.discard(slices.DeleteFunc(strays, func(h *held) bool { return unsafe[h] }))
		s.repairing = false
		if s.stale {
			s.repairWithin(promptRepair)
		}
		s.repairWithin(routineRepair)
	}
	if pending == 0 {
		finish()
	}
	for _, peer := range slices.Sorted(maps.Keys(offers)) {
		s.offerTo(peer, offers[peer], func(err error) {
			if err != nil {
				for _, h := range offers[peer] {
					unsafe[h] = true
				}
			}
			if pending--; pending == 0 {
				finish()
			}
		})
	}
}
