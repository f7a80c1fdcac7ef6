package published

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/vri"
)

// ErrLost says that no live peer has a segment.
var ErrLost = errors.New("no live peer has the segment")

// Snapshot is the publications that a query has pinned.
type Snapshot struct {
	s            *Store
	versions     []*version
	publications []*Publication

	// These are used on the loop.
	closed       bool
	silent       map[vri.PeerID]bool
	fetched      map[segmentKey][]byte
	fetchedBytes int
}

// Open pins publications by their Digests, whether or not they are still current.
// Manifests that are not known here come from the given peer. The snapshot keeps
// its segments on this peer until it is closed.
func (s *Store) Open(table string, digests [][32]byte, from vri.PeerID, done func(*Snapshot, error)) {
	s.whenJoined(from, limits.RosterRejoinWait, func() {
		s.describe(from, digests, func(err error) {
			if err != nil {
				done(nil, fmt.Errorf("cannot get the manifests of %q from %s: %w", table, s.placement.name(from), err))
				return
			}
			snap := &Snapshot{s: s, silent: map[vri.PeerID]bool{}, fetched: map[segmentKey][]byte{}}
			for _, id := range digests {
				v := s.catalog.versions[id]
				if v == nil || v.lease.table != table {
					snap.Close()
					done(nil, fmt.Errorf("a publication of %q is no longer known; run the query again", table))
					return
				}
				v.pins++
				snap.versions, snap.publications = append(snap.versions, v), append(snap.publications, v.lease.publication)
			}
			done(snap, nil)
		})
	})
}

// whenJoined holds up another peer's request while the roster lists only this one,
// as it does just after a start without a disk. Every segment would seem lost.
func (s *Store) whenJoined(from vri.PeerID, patience time.Duration, f func()) {
	const period = 50 * time.Millisecond
	if from == s.self || len(s.cfg.Members()) > 1 || patience <= 0 {
		s.rt.Post(f)
		return
	}
	s.rt.After(period, func() { s.whenJoined(from, patience-period, f) })
}

// Publications returns them in the order that Open was given. It may be called from anywhere.
func (snap *Snapshot) Publications() []*Publication { return snap.publications }

// Close lets the segments go. It may be called more than once.
func (snap *Snapshot) Close() {
	if snap.closed {
		return
	}
	snap.closed = true
	clear(snap.fetched)
	for _, v := range snap.versions {
		v.pins--
	}
}

// Segment returns a segment by its position in a publication's manifest. Call it
// from a task. What this peer lacks is fetched from the present and earlier
// holders, and if none of them has it the error is ErrLost.
func (snap *Snapshot) Segment(ctx context.Context, publication, segment int) (io.ReaderAt, error) {
	if publication < 0 || publication >= len(snap.versions) || segment < 0 || segment >= len(snap.versions[publication].manifest.Segments) {
		return nil, fmt.Errorf("there is no segment %d of publication %d", segment, publication)
	}
	s, v, at := snap.s, snap.versions[publication], uint32(segment)
	if seg, err := s.shelf.open(v.key(at)); err == nil {
		return seg, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var data []byte
	running := s.rt.Await(func(resume func()) {
		snap.fetch(v, at, func(found []byte) {
			data = found
			resume()
		})
	})
	if !running {
		return nil, errors.New("the peer has stopped")
	}
	if data != nil {
		return bytes.NewReader(data), nil
	}
	// It may have been handed over to this peer while the others were asked.
	if seg, err := s.shelf.open(v.key(at)); err == nil {
		return seg, nil
	}
	return nil, fmt.Errorf("partition %d of %q from %s: %w", v.partition(at), v.manifest.Table, snap.publications[publication].Publisher, ErrLost)
}

// fetch gives done a segment, or nil. It keeps some for a query that looks keys up
// in the same segments again and again.
func (snap *Snapshot) fetch(v *version, at uint32, done func([]byte)) {
	key := v.key(at)
	if data, known := snap.fetched[key]; known {
		done(data)
		return
	}
	var data []byte
	q := &search{s: snap.s, v: v, needed: []uint32{at}, silent: snap.silent}
	q.take = func(_ []segmentKey, found [][]byte) error {
		if len(found) > 0 {
			data = found[0]
		}
		return nil
	}
	q.done = func(error) {
		if snap.fetchedBytes += len(data); snap.fetchedBytes > limits.FetchedSegmentBytes {
			clear(snap.fetched)
			snap.fetchedBytes = len(data)
		}
		if data != nil {
			snap.fetched[key] = data
		}
		done(data)
	}
	q.start()
}
