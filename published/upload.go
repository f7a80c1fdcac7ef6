package published

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

var (
	errEnded     = errors.New("the upload has ended")
	errUnsettled = errors.New("the holders keep failing or changing; try again")
)

// Upload is a publication on its way to its holders. Nobody sees it until Commit.
type Upload struct {
	s     *Store
	lease *lease
	// unable is the peers that could not store segments, and why. The next nearest stand in.
	unable map[vri.PeerID]error
	staged map[vri.PeerID]bool

	wanted     map[uint32]bool // and not yet put
	batch      []segmentData
	batchBytes int
	hashing    int // calls of Put
	unstored   int // bytes that Put has taken and holders have not acknowledged
	blocked    []func(error)
	commit     func(error) // set by Commit, until the segments have been sent
	committing bool

	lastPut time.Time
	timer   vri.Timer
	err     error // why it has ended
}

type segmentData struct {
	position uint32
	data     []byte
}

// Offer has the holders check a lease and its manifest. wanted is the positions of
// the segments that none of them has, which must be Put before Commit. The upload
// must end with Commit or Abort, and is aborted if it stays idle.
func (s *Store) Offer(signed *wire.SignedLease, manifest []byte, done func(u *Upload, wanted []int, err error)) {
	s.begin(signed, manifest, false, func(u *Upload, lacking map[vri.PeerID][]uint32, err error) {
		if err != nil {
			done(nil, nil, err)
			return
		}
		v := u.lease.version
		lackers := make([]int, len(v.manifest.Segments))
		for _, positions := range lacking {
			for _, at := range positions {
				lackers[at]++
			}
		}
		var wanted []int
		for _, at := range v.positions() {
			if lackers[at] >= len(u.targets(v.partition(at))) {
				wanted, u.wanted[at] = append(wanted, int(at)), true
			}
		}
		u.keepStaged()
		done(u, wanted, nil)
	})
}

// Withdraw ends a publisher's publication, with a lease that names no manifest.
func (s *Store) Withdraw(signed *wire.SignedLease, done func(error)) {
	s.begin(signed, nil, true, func(u *Upload, _ map[vri.PeerID][]uint32, err error) {
		if err != nil {
			done(err)
			return
		}
		s.announce(u.lease, done)
	})
}

func (s *Store) begin(signed *wire.SignedLease, manifest []byte, withdrawal bool, done func(*Upload, map[vri.PeerID][]uint32, error)) {
	work(s.rt, func() (*lease, error) {
		return s.verifyOffered(&wire.HeldLease{Lease: signed, Manifest: manifest})
	}, func(l *lease, err error) {
		switch {
		case err != nil:
		case withdrawal && !l.withdrawal:
			err = errors.New("a withdrawal's lease must name no manifest")
		case !withdrawal && l.version == nil:
			err = errors.New("an offer needs a manifest, and a lease that names it")
		}
		if err != nil {
			done(nil, nil, err)
			return
		}
		u := &Upload{
			s: s, lease: l, lastPut: s.rt.Now(),
			unable: map[vri.PeerID]error{}, staged: map[vri.PeerID]bool{}, wanted: map[uint32]bool{},
		}
		u.stage(limits.UploadRounds, func(lacking map[vri.PeerID][]uint32, err error) {
			if err != nil {
				u.fail(err)
			}
			done(u, lacking, err)
		})
	})
}

func (u *Upload) targets(partition int) []roster.Member {
	return u.s.placement.holdersBut(partition, func(id vri.PeerID) bool { return u.unable[id] != nil })
}

// shares returns each keeper's and stand-in's segments.
func (u *Upload) shares() (map[vri.PeerID][]uint32, error) {
	shares := map[vri.PeerID][]uint32{}
	for _, peer := range u.s.placement.keepers() {
		shares[peer] = nil
	}
	v := u.lease.version
	if v == nil {
		return shares, nil
	}
	for _, at := range v.positions() {
		targets := u.targets(v.partition(at))
		if len(targets) < len(u.s.Holders(v.partition(at))) {
			peer := sortedKeys(u.unable)[0]
			return nil, fmt.Errorf("too few peers can store the rows: on %s: %w", u.s.placement.name(peer), u.unable[peer])
		}
		for _, m := range targets {
			shares[m.Peer.ID] = append(shares[m.Peer.ID], at)
		}
	}
	return shares, nil
}

// stage has every keeper admit the lease, and returns what each holder lacks. It
// starts again if the holders change meanwhile.
func (u *Upload) stage(rounds int, done func(lacking map[vri.PeerID][]uint32, err error)) {
	shares, err := u.shares()
	if err == nil && rounds == 0 {
		err = errUnsettled
	}
	if err = cmp.Or(u.err, err); err != nil {
		done(nil, err)
		return
	}
	lacking, again := map[vri.PeerID][]uint32{}, false
	var refusal error
	each(sortedKeys(shares), func(peer vri.PeerID, next func()) {
		out, share := new(wire.Holding), shares[peer]
		if len(share) > 0 {
			out.Lists = u.lease.version.list(share)
		}
		u.staged[peer] = true
		u.s.tell(peer, stageService, u.lease, out, func(reply *wire.Holding, err error) {
			defer next()
			switch {
			case reply.Superseded:
				refusal = supersededError{errors.New(reply.Refusal)}
			case reply.Refusal != "":
				refusal = cmp.Or(refusal, errors.New(reply.Refusal))
			case len(share) == 0:
			case err != nil || len(reply.Lists) != 1:
				u.note(peer, reply, cmp.Or(err, errMalformed))
				again = true
			case len(reply.Lists[0].Positions) > 0:
				lacking[peer] = without(share, without(share, reply.Lists[0].Positions))
			}
		})
	}, func() {
		now, _ := u.shares()
		if refusal == nil && (again || !maps.EqualFunc(shares, now, slices.Equal)) {
			u.stage(rounds-1, done)
		} else {
			done(lacking, refusal)
		}
	})
}

// note passes a peer over from now on, if it is alive and has failed.
func (u *Upload) note(peer vri.PeerID, reply *wire.Holding, err error) {
	if reply.Failure != "" {
		err = errors.New(reply.Failure)
	}
	if err != nil && !errors.Is(err, dht.ErrUnreachable) {
		u.unable[peer] = err
	}
}

// tell sends a lease, and then its manifest if the peer needs that.
func (s *Store) tell(peer vri.PeerID, svc dht.Service, l *lease, out *wire.Holding, done func(*wire.Holding, error)) {
	out.Leases = l.held(false)
	s.call(peer, svc, out, func(reply *wire.Holding, err error) {
		if !reply.Unknown {
			done(reply, err)
			return
		}
		out.Leases = l.held(true)
		s.call(peer, svc, out, done)
	})
}

// keepStaged keeps the holders from discarding what a slow upload has sent.
func (u *Upload) keepStaged() {
	u.timer = u.s.rt.After(limits.StagingLife/3, func() {
		if !u.committing && u.s.rt.Now().Sub(u.lastPut) > limits.UploadIdle {
			u.fail(fmt.Errorf("the upload was abandoned after %v without a segment", limits.UploadIdle))
			return
		}
		u.keepStaged()
		u.stage(limits.UploadRounds, func(_ map[vri.PeerID][]uint32, err error) {
			if err != nil {
				u.fail(err)
			}
		})
	})
}

// Put takes a segment, and keeps data. done is called as soon as there is room for
// more, which is usually before the segment is stored: wait for it before the next
// Put. An error ends the upload.
func (u *Upload) Put(segment int, data []byte, done func(error)) {
	v := u.lease.version
	if segment < 0 || segment >= len(v.manifest.Segments) {
		u.fail(fmt.Errorf("the manifest has no segment %d", segment))
	}
	if u.err != nil || u.committing {
		u.s.rt.Post(func() { done(cmp.Or(u.err, errEnded)) })
		return
	}
	at := uint32(segment)
	u.hashing, u.lastPut = u.hashing+1, u.s.rt.Now()
	work(u.s.rt, func() (bool, error) { return v.key(at).matches(data), nil }, func(sound bool, _ error) {
		u.hashing--
		if !sound {
			u.fail(errMismatch(at))
		}
		if u.err == nil && u.wanted[at] {
			delete(u.wanted, at)
			u.batch = append(u.batch, segmentData{at, data})
			u.batchBytes += len(data)
			u.unstored += len(data)
		}
		u.blocked = append(u.blocked, done)
		u.advance()
	})
}

// advance does whatever has become possible.
func (u *Upload) advance() {
	last := u.hashing == 0 && u.commit != nil || len(u.wanted) == 0
	if u.batchBytes >= limits.SegmentBatchBytes || last && len(u.batch) > 0 {
		u.flush()
	}
	if u.unstored < limits.UploadWindowBytes || u.err != nil {
		err := u.err
		for _, done := range u.blocked {
			u.s.rt.Post(func() { done(err) })
		}
		u.blocked = nil
	}
	if done := u.commit; done != nil && (u.err != nil || u.hashing == 0 && u.unstored == 0) {
		u.commit = nil
		u.s.rt.Post(func() { u.finish(done) })
	}
}

// flush sends each holder its part of the batch in one call. What a holder fails
// to take, it or its successor fetches from the others at Commit.
func (u *Upload) flush() {
	v, batch, size := u.lease.version, u.batch, u.batchBytes
	u.batch, u.batchBytes = nil, 0
	parts := map[vri.PeerID]*wire.Holding{}
	for _, seg := range batch {
		for _, m := range u.targets(v.partition(seg.position)) {
			part := parts[m.Peer.ID]
			if part == nil {
				part = &wire.Holding{Lists: v.list(nil)}
				parts[m.Peer.ID] = part
			}
			part.Lists[0].Positions, part.Data = append(part.Lists[0].Positions, seg.position), append(part.Data, seg.data)
		}
	}
	each(sortedKeys(parts), func(peer vri.PeerID, next func()) {
		u.s.call(peer, putService, parts[peer], func(reply *wire.Holding, _ error) {
			u.note(peer, reply, nil)
			next()
		})
	}, func() {
		u.unstored -= size
		u.s.rt.Post(u.advance)
	})
}

// Abort ends an upload, and leaves the earlier publication as it is. Once Commit
// has begun to make the lease current, it does nothing.
func (u *Upload) Abort() { u.fail(errEnded) }

func (u *Upload) fail(err error) {
	if !u.end(err) || u.lease.withdrawal {
		return
	}
	for _, peer := range sortedKeys(u.staged) {
		u.s.call(peer, unstageService, &wire.Holding{Leases: u.lease.held(false)}, func(*wire.Holding, error) {})
	}
	u.advance()
}

// end reports whether the upload was still going.
func (u *Upload) end(err error) bool {
	if u.err != nil {
		return false
	}
	u.err, u.batch, u.batchBytes = err, nil, 0
	if u.timer != nil {
		u.timer.Stop()
	}
	return true
}
