package published

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// withLease gives a handler the one lease in its request, verified and resolved.
// An offered one must be from a credential that is still valid.
func (s *Store) withLease(r request, offered bool, handler func(*lease)) {
	if len(r.Leases) != 1 {
		r.Fail(errMalformed)
		return
	}
	work(s.rt, func() (*lease, error) {
		if offered {
			return s.verifyOffered(r.Leases[0])
		}
		return s.verify(r.Leases[0])
	}, func(l *lease, err error) {
		switch {
		case err != nil:
			r.refuse(err)
		case !s.catalog.resolve(l):
			r.answer(&wire.Holding{Unknown: true}, nil)
		default:
			handler(l)
		}
	})
}

func (s *Store) verifyOffered(held *wire.HeldLease) (*lease, error) {
	signed := held.GetLease()
	if _, err := s.cfg.Verify(signed.GetCertificate(), signed.GetLease(), signed.GetSignature(), s.rt.Now()); err != nil {
		return nil, err
	}
	return s.verify(held)
}

func (r request) refuse(err error) {
	r.answer(&wire.Holding{Refusal: wire.Text(err.Error()), Superseded: errors.Is(err, ErrSuperseded)}, nil)
}

func failure(err error) string {
	if err == nil {
		return ""
	}
	return wire.Text(err.Error())
}

// serveStage admits a lease, and says which segments of the lists this peer lacks.
func (s *Store) serveStage(r request) {
	s.withLease(r, true, func(l *lease) {
		// If no keeper can be reached, what is known here is all there is to judge by.
		s.whenCurrent(func(error) {
			if err := s.admit(l); err != nil {
				r.refuse(err)
				return
			}
			if !l.withdrawal {
				s.stage(l)
			}
			s.serveLacks(r)
		})
	})
}

// serveUnstage frees an abandoned upload's share of the quota.
func (s *Store) serveUnstage(r request) {
	s.withLease(r, false, func(l *lease) {
		s.endStaging(l)
		r.Reply(nil)
	})
}

// serveCommit makes a lease current here, and names the peers that must hear of it too.
func (s *Store) serveCommit(r request) {
	s.withLease(r, false, func(l *lease) {
		if err := s.accept(l); err != nil {
			r.refuse(err)
			return
		}
		readers := s.currency.list(s.rt.Now())
		s.journal.save(func(err error) { r.answer(&wire.Holding{Readers: readers, Failure: failure(err)}, nil) })
	})
}

// accept adopts a committed lease. It is held to the limits unless it was staged here.
func (s *Store) accept(l *lease) error {
	staged := slices.ContainsFunc(s.stagings(l.publisher), func(st staging) bool { return st.lease.sum == l.sum })
	if !staged && !l.withdrawal && s.catalog.isNews(l, s.rt.Now()) {
		if err := s.checkLimits(l); err != nil {
			return err
		}
	}
	s.endStaging(l)
	s.adopt(l)
	return nil
}

// adopt puts a resolved lease in the catalog, and sees to this peer's share of it.
func (s *Store) adopt(l *lease) {
	now := s.rt.Now()
	before := s.catalog.tenancy(l).live(now)
	if !s.catalog.adopt(l, now) || l.withdrawal || !s.catalog.isCurrent(l.version, now) {
		return
	}
	s.repairWithin(limits.SegmentRepairInterval)
	if (before == nil || before.id != l.id) && len(s.missing(l.version)) > 0 {
		s.repairWithin(firstRetry)
	}
}

// listed returns the version that a list is of, or nil if it is unknown or has no such segments.
func (s *Store) listed(list *wire.SegmentList) *version {
	if v := s.catalog.version(list.Publication); v != nil && v.lists(list.Positions) {
		return v
	}
	return nil
}

// wants reports whether this peer takes a version's segments when it is offered them.
func (s *Store) wants(v *version) bool {
	return v != nil && (s.catalog.isCurrent(v, s.rt.Now()) || s.isStaged(v))
}

func (s *Store) lacking(v *version, positions []uint32) []uint32 {
	return slices.DeleteFunc(slices.Clone(positions), func(at uint32) bool { return s.shelf.has(v.key(at)) })
}

// check hashes those of the listed segments that have not been read since the start.
func (s *Store) check(lists []*wire.SegmentList, done func()) {
	var keys []segmentKey
	for _, list := range lists {
		if v := s.listed(list); v != nil {
			for _, at := range list.Positions {
				if seg := s.shelf.find(v.key(at)); seg != nil && !seg.checked.Load() {
					keys = append(keys, seg.key)
				}
			}
		}
	}
	if len(keys) == 0 {
		done()
		return
	}
	// In pieces, so that a query's few segments need not wait for all that is on the disk.
	var piece func()
	piece = func() {
		n := batchOf(keys, func(key segmentKey) uint32 { return key.size })
		s.checks.add(func(next func()) {
			s.rt.Go(func() {
				for _, key := range keys[:n] {
					_, _ = s.shelf.open(key) // One that fails is lacking from then on.
				}
				s.rt.Post(func() {
					next()
					if keys = keys[n:]; len(keys) > 0 {
						piece()
					} else {
						done()
					}
				})
			})
		})
	}
	piece()
}

// batchOf counts the leading segments that travel together: at least one.
func batchOf[T any](segments []T, size func(T) uint32) int {
	n := 0
	for total := 0; n < len(segments) && total < limits.SegmentBatchBytes; n++ {
		total += int(size(segments[n]))
	}
	return n
}

// serveLacks answers each list with the segments of it that this peer lacks.
func (s *Store) serveLacks(r request) {
	answer := func() { s.answerLacks(r, new(wire.Holding)) }
	if r.Wait && len(r.Lists) == 1 {
		s.afterArrival(r.Lists[0], answer)
	} else {
		answer()
	}
}

func (s *Store) answerLacks(r request, reply *wire.Holding) {
	s.check(r.Lists, func() {
		for _, list := range r.Lists {
			lacking := list.Positions
			if v := s.listed(list); v != nil {
				lacking = s.lacking(v, lacking)
			}
			reply.Lists = append(reply.Lists, &wire.SegmentList{Positions: lacking})
		}
		r.answer(reply, nil)
	})
}

// askLacks calls a service that ends in answerLacks. With an error, everything is lacking.
func (s *Store) askLacks(peer vri.PeerID, svc dht.Service, out *wire.Holding, done func(*wire.Holding, error)) {
	s.call(peer, svc, out, func(reply *wire.Holding, err error) {
		if err == nil && len(reply.Lists) != len(out.Lists) {
			err = errMalformed
		}
		if err != nil {
			reply.Lists = out.Lists
		}
		done(reply, err)
	})
}

// without returns the positions that are not among others.
func without(positions, others []uint32) []uint32 {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(positions), func(at uint32) bool {
		_, found := slices.BinarySearch(others, at)
		return found
	})
}

// servePut stores segments of an upload.
func (s *Store) servePut(r request) {
	if len(r.Lists) != 1 || len(r.Data) != len(r.Lists[0].Positions) {
		r.Fail(errMalformed)
		return
	}
	v, positions := s.listed(r.Lists[0]), r.Lists[0].Positions
	if !s.wants(v) {
		r.Fail(errors.New("the publication has not been offered to this peer"))
		return
	}
	work(s.rt, func() (*wire.Holding, error) {
		keys := make([]segmentKey, len(positions))
		for i, at := range positions {
			if keys[i] = v.key(at); !keys[i].matches(r.Data[i]) {
				return nil, errMismatch(at)
			}
		}
		return &wire.Holding{Failure: failure(s.shelf.add(keys, r.Data))}, nil
	}, r.answer)
}

func errMismatch(position uint32) error {
	return fmt.Errorf("segment %d does not have the size and digest that the manifest gives it", position)
}

// serveGet sends the first batch of the listed segments.
func (s *Store) serveGet(r request) {
	if len(r.Lists) != 1 || s.listed(r.Lists[0]) == nil {
		r.Fail(errAbsent)
		return
	}
	v, positions := s.listed(r.Lists[0]), r.Lists[0].Positions
	positions = positions[:batchOf(positions, v.size)]
	work(s.rt, func() ([]byte, error) {
		reply := &wire.Holding{Data: make([][]byte, len(positions))}
		for i, at := range positions {
			if data, err := s.shelf.read(v.key(at)); err == nil {
				reply.Data[i] = data
			}
		}
		return wire.Marshal(reply), nil
	}, func(body []byte, _ error) { r.Reply(body) })
}

// serveHold has this peer fetch the listed segments, and says which it still lacks.
func (s *Store) serveHold(r request) {
	fetch := func() {
		s.check(r.Lists, func() {
			s.obtain(r.Lists, r.From, func(err error) { s.answerLacks(r, &wire.Holding{Failure: failure(err)}) })
		})
	}
	if r.Root == 0 || r.Root == s.catalog.root {
		fetch()
		return
	}
	s.compare(r.From, func(error) { fetch() })
}
