package published

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// currency is what lets a peer answer from its own catalog.
//
// A peer that compares catalogs with a keeper becomes its reader for
// limits.CatalogTrust. A keeper names its readers to whoever commits a lease, and
// the commit ends only when each has the lease or has run out of time. So a reader
// misses nothing, and one that is stalled or cut off stops being a reader before
// anyone gives up on it.
type currency struct {
	readers map[vri.PeerID]time.Time

	until    time.Time // when this peer stops being a reader
	doubts   int
	lastRead time.Time
	informed bool // some keeper has answered since the start

	waiting    []func(error)
	catchingUp bool
}

var errUninformed = errors.New("cannot tell which tables are published: this peer has no list of them, and none of the peers that keep one answers")

// doubt is called when a peer is back that may have heard of other commits.
func (c *currency) doubt() {
	c.until = time.Time{}
	c.doubts++
}

func (c *currency) extend(until time.Time, doubts int) {
	if doubts == c.doubts && until.After(c.until) {
		c.until = until
	}
}

func (c *currency) prune(now time.Time) {
	maps.DeleteFunc(c.readers, func(_ vri.PeerID, until time.Time) bool { return !until.After(now) })
}

func (c *currency) list(now time.Time) (readers []*wire.CatalogReader) {
	c.prune(now)
	for _, peer := range sortedKeys(c.readers) {
		readers = append(readers, &wire.CatalogReader{Peer: []byte(peer), Remaining: int64(c.readers[peer].Sub(now))})
	}
	return readers
}

func (s *Store) isCurrent() bool {
	return s.currency.until.After(s.rt.Now()) || len(s.cfg.Members()) == 1
}

// read is whenCurrent for a query, after which this peer stays a reader for a while.
func (s *Store) read(done func(error)) {
	s.currency.lastRead = s.rt.Now()
	s.whenCurrent(done)
}

// whenCurrent calls done once the catalog has every lease committed so far.
func (s *Store) whenCurrent(done func(error)) {
	if s.isCurrent() {
		s.rt.Post(func() { done(nil) })
		return
	}
	s.currency.waiting = append(s.currency.waiting, done)
	s.catchUp()
}

// catchUp compares catalogs with many keepers, since some may be as far behind as this peer.
func (s *Store) catchUp() {
	c := &s.currency
	if c.catchingUp {
		return
	}
	waiting, started, doubts := c.waiting, s.rt.Now(), c.doubts
	c.waiting, c.catchingUp = nil, true
	partners := s.someOf(s.placement.keepers(), limits.CatalogPartners)
	if suspects, most := s.placement.suspectedKeepers(); most {
		partners = append(partners, s.someOf(suspects, limits.CatalogPartners)...)
	}
	answered := len(partners) == 0
	each(partners, func(peer vri.PeerID, next func()) {
		s.compare(peer, func(err error) {
			answered = answered || err == nil
			next()
		})
	}, func() {
		c.catchingUp, c.informed = false, c.informed || answered
		var err error
		switch _, cutOff := s.placement.suspectedKeepers(); {
		case !c.informed && len(s.catalog.tables) == 0:
			err = errUninformed
		case cutOff:
			// No promise covers commits beyond the cut. This is only so that one query's reads share a wait.
			c.extend(s.rt.Now().Add(limits.HandoverDelay), doubts)
		case answered:
			c.extend(started.Add(limits.CatalogTrust), doubts)
		}
		for _, done := range waiting {
			s.rt.Post(func() { done(err) })
		}
		// Those that came meanwhile may have seen a commit that the comparison did not.
		late := c.waiting
		c.waiting = nil
		for _, done := range late {
			s.rt.Post(func() { s.whenCurrent(done) })
		}
	})
}

// someOf picks up to n other peers at random.
func (s *Store) someOf(peers []vri.PeerID, n int) []vri.PeerID {
	peers = s.shuffled(slices.DeleteFunc(slices.Clone(peers), func(id vri.PeerID) bool { return id == s.self }))
	return peers[:min(n, len(peers))]
}

// beat keeps this peer a reader while queries come.
func (s *Store) beat() {
	c, started := &s.currency, s.rt.Now()
	if !c.until.After(started) || started.Sub(c.lastRead) > limits.CatalogInterest {
		return
	}
	if _, cutOff := s.placement.suspectedKeepers(); cutOff {
		return
	}
	doubts := c.doubts
	for _, peer := range s.someOf(s.placement.keepers(), 1) {
		s.compare(peer, func(err error) {
			if err == nil {
				c.extend(started.Add(limits.CatalogTrust), doubts)
			}
		})
	}
}
