package published

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// Commit makes the publication current. Without an error, three peers (or all that
// are alive) have each segment on disk, and Find on any peer returns it. A
// replicated one has been taken to every peer that can be reached.
func (u *Upload) Commit(done func(error)) {
	if u.committing {
		u.s.rt.Post(func() { done(errEnded) })
		return
	}
	u.committing, u.commit = true, done
	u.advance()
}

// finish runs once every segment that was put has been sent.
func (u *Upload) finish(done func(error)) {
	if len(u.wanted) > 0 {
		u.fail(fmt.Errorf("%d of the segments were not sent, such as segment %d", len(u.wanted), sortedKeys(u.wanted)[0]))
	}
	u.settle(limits.UploadRounds, func(err error) {
		if err != nil {
			u.fail(err)
		}
		if !u.end(errEnded) {
			done(u.err)
			return
		}
		u.s.announce(u.lease, func(err error) {
			if err != nil || !u.lease.version.manifest.Replicated {
				done(err)
				return
			}
			u.s.spread(u.lease, func() { done(nil) })
		})
	})
}

// settle ends when every holder of the moment says that it has its segments.
func (u *Upload) settle(rounds int, done func(error)) {
	u.stage(limits.UploadRounds, func(lacking map[vri.PeerID][]uint32, err error) {
		if err != nil || len(lacking) == 0 {
			done(err)
			return
		}
		if rounds == 0 {
			done(u.whyLacking())
			return
		}
		each(sortedKeys(lacking), func(peer vri.PeerID, next func()) {
			u.s.call(peer, holdService, &wire.Holding{Lists: u.lease.version.list(lacking[peer])}, func(reply *wire.Holding, err error) {
				u.note(peer, reply, err)
				next()
			})
		}, func() { u.settle(rounds-1, done) })
	})
}

func (u *Upload) whyLacking() error {
	if len(u.unable) == 0 {
		return errors.New("the holders of some rows failed during the upload; publish again")
	}
	peer := sortedKeys(u.unable)[0]
	return fmt.Errorf("no holder of some rows could store them: on %s: %w", u.s.placement.name(peer), u.unable[peer])
}

// announcement takes a lease to the keepers and to their readers.
type announcement struct {
	s     *Store
	lease *lease
	done  func(error)

	told              map[vri.PeerID]bool // true once it has the lease
	readers           map[vri.PeerID]time.Time
	pending           int
	answered, durable int
	failure           error
}

func (s *Store) announce(l *lease, done func(error)) {
	a := &announcement{s: s, lease: l, done: done, told: map[vri.PeerID]bool{}, readers: map[vri.PeerID]time.Time{}}
	a.advance()
}

// advance tells the keepers that have not been told. A death makes new ones.
func (a *announcement) advance() {
	for _, peer := range a.s.placement.keepers() {
		a.tell(peer)
	}
	if a.pending > 0 {
		return
	}
	var wait time.Duration
	for peer, until := range a.readers {
		if !a.told[peer] {
			wait = max(wait, until.Sub(a.s.rt.Now()))
		}
	}
	var err error
	if a.durable < min(limits.SegmentReplicas, max(a.answered, 1)) {
		err = fmt.Errorf("the lease may be in force, but is on the disks of only %d peers: %w", a.durable, cmp.Or(a.failure, errUnsettled))
	}
	a.s.rt.After(wait, func() { a.done(err) })
}

func (a *announcement) tell(peer vri.PeerID) {
	if _, asked := a.told[peer]; asked {
		return
	}
	a.told[peer] = false
	a.pending++
	a.s.tell(peer, commitService, a.lease, new(wire.Holding), func(reply *wire.Holding, err error) {
		if err == nil {
			a.hear(peer, reply)
		}
		if a.pending--; a.pending == 0 {
			a.advance()
		}
	})
}

func (a *announcement) hear(peer vri.PeerID, reply *wire.Holding) {
	a.answered++
	a.told[peer] = reply.Refusal == ""
	if problem := cmp.Or(reply.Refusal, reply.Failure); problem != "" {
		a.failure = fmt.Errorf("on %s: %s", a.s.placement.name(peer), problem)
	} else {
		a.durable++
	}
	for _, reader := range reply.Readers {
		id, until := vri.PeerID(reader.Peer), a.s.rt.Now().Add(min(time.Duration(reader.Remaining), limits.CatalogTrust))
		if until.After(a.readers[id]) {
			a.readers[id] = until
		}
		a.tell(id)
	}
}
