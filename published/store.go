// Package published holds the tables that publishers put into the fleet: their
// signed leases and manifests, which make up the catalog, and their segments.
//
// Partition p of every table is held by the three live peers nearest to one fixed
// key. A peer that holds any partition is a keeper, and has the whole catalog.
// These things hold:
//
//   - A lease enters a catalog only after its segments are on their holders' disks.
//   - Of one publisher's leases for a table the last issued holds, so catalogs can
//     be merged in any order.
//   - A peer answers from its catalog only while a keeper has promised to see that
//     it hears of every commit, or when it has just tried to reach them.
//   - A copy of a current segment is dropped only when three nearer peers have it.
//
// Everything here is called on the node's loop, except Snapshot.Segment, and calls
// its done function once, in a later event. Hashing and file I/O run in tasks.
package published

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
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
	Verify func(cert, msg, sig []byte, now time.Time) (publisher string, err error)
	// Agree, if set, says why two publishers' rows could not be read as one table.
	Agree func(ours, theirs *wire.Manifest) error
	// Reserved lists the names that no published table may take.
	Reserved []string
	// Quota bounds the bytes of one publisher's segments. Zero means limits.PublisherBytes.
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
	// Live is the current publications, by publisher.
	Live []*Publication
	// Last is the newest manifest, of a live publication if there is one. It is nil
	// if the table is unknown.
	Last *wire.Manifest
}

// Store is one peer's share of the published tables, and its way to the rest.
type Store struct {
	cfg  Config
	rt   vri.Runtime
	dht  *dht.DHT
	self vri.PeerID

	placement placement
	catalog   *catalog
	journal   journal
	shelf     *shelf
	staged    map[string][]staging // by publisher
	currency  currency
	repairs   repairs

	// These do one job at a time, so that each can skip what those before it did.
	merges, pulls, checks, spreads queue
}

const (
	stageService    dht.Service = "published/stage"
	unstageService  dht.Service = "published/unstage"
	putService      dht.Service = "published/put"
	commitService   dht.Service = "published/commit"
	spreadService   dht.Service = "published/spread"
	lacksService    dht.Service = "published/lacks"
	getService      dht.Service = "published/get"
	holdService     dht.Service = "published/hold"
	compareService  dht.Service = "published/compare"
	leasesService   dht.Service = "published/leases"
	replicasService dht.Service = "published/replicas"
	describeService dht.Service = "published/describe"
)

// New loads what is on this peer's disk and starts serving it.
func New(cfg Config) (*Store, error) {
	cfg.Quota = cmp.Or(cfg.Quota, limits.PublisherBytes)
	s := &Store{
		cfg: cfg, rt: cfg.Runtime, dht: cfg.DHT, self: cfg.DHT.Self().ID,
		placement: placement{dht: cfg.DHT, roster: cfg.Members},
		journal:   journal{disk: cfg.Runtime.Disk(), unsaved: map[string][]byte{}},
		staged:    map[string][]staging{},
		currency:  currency{readers: map[vri.PeerID]time.Time{}},
		repairs:   repairs{full: map[vri.PeerID]bool{}},
	}
	s.catalog = newCatalog(&s.journal)
	err := s.load()
	if err == nil {
		s.shelf, err = openShelf(s.rt.Disk().Blobs(), func() { s.rt.Post(s.repairSoon) })
	}
	if err != nil {
		return nil, fmt.Errorf("loading published tables: %w", err)
	}

	s.serve(stageService, s.serveStage)
	s.serve(unstageService, s.serveUnstage)
	s.serve(putService, s.servePut)
	s.serve(commitService, s.serveCommit)
	s.serve(lacksService, s.serveLacks)
	s.serve(getService, s.serveGet)
	s.serve(holdService, s.serveHold)
	s.serve(compareService, s.serveCompare)
	s.serve(leasesService, s.serveLeases)
	s.serve(replicasService, s.serveReplicas)
	s.serve(describeService, s.serveDescribe)
	s.dht.ServeGather(spreadService, spreader{s})
	s.dht.Watch(s.noticed)

	// Segments that no stored lease lists may belong to one that this peer missed.
	s.repairs.sweepAfter = s.rt.Now().Add(limits.SegmentGrace)
	s.repairSoon()
	s.every(limits.CatalogBeat, s.beat)
	s.every(time.Second, s.watchFellows)
	s.every(limits.SegmentGrace/4, s.tidy)
	s.seekReplicas(time.Second)
	return s, nil
}

// Find returns a table's publications. Every commit that ended before the call is
// among them. It sends nothing if this peer has been asked in the last minute.
func (s *Store) Find(table string, done func(Found, error)) {
	s.read(func(err error) {
		if err != nil {
			done(Found{}, err)
			return
		}
		done(s.catalog.find(table, s.rt.Now()), nil)
	})
}

// List returns the current publications, by table and publisher.
func (s *Store) List(done func([]*Publication, error)) {
	s.read(func(err error) {
		var all []*Publication
		for _, l := range s.catalog.current(s.rt.Now()) {
			all = append(all, l.publication)
		}
		done(all, err)
	})
}

func (s *Store) noticed(peer vri.PeerID, change dht.Change) {
	if change == dht.Regained {
		s.placement.forget()
		s.currency.doubt()
	}
	if slices.Contains(s.repairs.fellows, peer) {
		s.repairSoon()
	}
}

func (s *Store) every(period time.Duration, f func()) {
	s.rt.After(s.dht.Jitter(period), func() {
		s.every(period, f)
		f()
	})
}

// work runs job in a task, and gives its result to done on the loop.
func work[T any](rt vri.Runtime, job func() (T, error), done func(T, error)) {
	rt.Go(func() {
		result, err := job()
		rt.Post(func() { done(result, err) })
	})
}

var errMalformed = errors.New("a message about a published table is malformed")

// request is a call with its body decoded.
type request struct {
	*dht.Request
	*wire.Holding
}

func (r request) answer(reply *wire.Holding, err error) {
	if err != nil {
		r.Fail(err)
	} else {
		r.Reply(wire.Marshal(reply))
	}
}

func (s *Store) serve(svc dht.Service, handler func(request)) {
	s.dht.Serve(svc, func(r *dht.Request) {
		in := new(wire.Holding)
		if proto.Unmarshal(r.Body, in) != nil {
			r.Fail(errMalformed)
			return
		}
		handler(request{r, in})
	})
}

// call gives done an empty reply with an error. Every service may be run twice, so
// it tries again if the peer is alive and has only restarted or lost touch.
func (s *Store) call(to vri.PeerID, svc dht.Service, out *wire.Holding, done func(*wire.Holding, error)) {
	request, tries := wire.Marshal(out), 3
	var finish func([]byte, error)
	finish = func(body []byte, err error) {
		if tries--; tries > 0 && errors.Is(err, dht.ErrUnreachable) && !s.dht.Suspected(to) {
			s.dht.Call(to, svc, vri.Control, request, finish)
			return
		}
		reply := new(wire.Holding)
		if err == nil && proto.Unmarshal(body, reply) != nil {
			reply, err = new(wire.Holding), errMalformed
		}
		done(reply, err)
	}
	s.dht.Call(to, svc, vri.Control, request, finish)
}

// each starts something for every item, and calls done when all have called next.
func each[T any](items []T, start func(item T, next func()), done func()) {
	left := len(items) + 1
	next := func() {
		if left--; left == 0 {
			done()
		}
	}
	for _, item := range items {
		start(item, next)
	}
	next()
}

// sortedKeys gives a map an order, so that a seed replays a simulation.
func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// queue runs jobs one after another. A job calls next when it has ended.
type queue struct {
	jobs           []func(next func())
	busy, draining bool
}

func (q *queue) add(job func(next func())) {
	q.jobs = append(q.jobs, job)
	q.drain()
}

func (q *queue) drain() {
	if q.draining {
		return
	}
	q.draining = true
	for !q.busy && len(q.jobs) > 0 {
		job := q.jobs[0]
		q.jobs[0], q.jobs, q.busy = nil, q.jobs[1:], true
		job(func() {
			q.busy = false
			q.drain()
		})
	}
	q.draining = false
}
