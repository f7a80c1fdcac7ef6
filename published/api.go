// Package published holds the tables that publishers put into the fleet.
package published

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

// Config is what a Store needs of its peer.
type Config struct {
	Runtime vri.Runtime
	DHT     *dht.DHT
	// Members returns the roster, this peer included, and the same slice until it changes.
	Members func() []roster.Member
	// Verify checks a lease's signature and names its publisher. It is called from tasks.
	// A daemon gives (*trust.Identity).VerifyPublisher; clients sign with SignLease.
	Verify func(cert, msg, sig []byte, now time.Time) (publisher string, err error)
	// Reserved lists the names that no published table may take.
	Reserved []string
	// Quota bounds the bytes of one publisher's rows. Zero means the default.
	Quota int64
}

// Publication is one version of one publisher's rows in a table. It is never changed.
type Publication struct {
	Publisher string
	// Digest names the publisher and the manifest together, since two publishers
	// may have the same manifest.
	Digest   [32]byte
	Manifest *wire.Manifest
	Expires  time.Time
}

// Found is what is known of a table.
type Found struct {
	Live []*Publication
	Last *wire.Manifest
}

// ErrLost says that no live peer has a segment.
var ErrLost = errors.New("no live peer has the segment")

var errUnbuilt = errors.New("published tables are not built yet")

type (
	Store    struct{}
	Upload   struct{}
	Snapshot struct{}
)

// Methods are called on the loop, but for Segment, and call done in a later event.
func New(Config) (*Store, error) { return &Store{}, nil }

func (s *Store) Offer(lease *wire.SignedLease, manifest []byte, done func(u *Upload, wanted []int, err error)) {
	done(nil, nil, errUnbuilt)
}

// Put keeps data. done is called as soon as there is room for more, so wait for it before the next.
func (u *Upload) Put(segment int, data []byte, done func(error)) { done(errUnbuilt) }
func (u *Upload) Commit(done func(error))                        { done(errUnbuilt) }
func (u *Upload) Abort()                                         {}

func (s *Store) Withdraw(lease *wire.SignedLease, done func(error)) { done(errUnbuilt) }
func (s *Store) Find(table string, done func(Found, error))         { done(Found{}, nil) }
func (s *Store) List(done func([]*Publication, error))              { done(nil, nil) }
func (s *Store) Copies(table string, done func(int, error))         { done(0, errUnbuilt) }
func (s *Store) Holders(partition int) []roster.Member              { return nil }
func (s *Store) Homes(partition int) []roster.Member                { return nil }
func (s *Store) Open(table string, digests [][32]byte, from vri.PeerID, done func(*Snapshot, error)) {
	done(nil, errUnbuilt)
}
func (s *Snapshot) Publications() []*Publication { return nil }
func (s *Snapshot) Close()                       {}
func (s *Snapshot) Segment(ctx context.Context, publication, segment int) (io.ReaderAt, error) {
	return nil, errUnbuilt
}
