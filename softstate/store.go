// Package softstate keeps leased objects on the peers nearest to their keys.
//
// An object lives until its publisher stops renewing it. The peer nearest to its
// key, the owner, orders the writes to it and copies them to the next two. Every
// holder compares its objects with the other holders as peers come and go, and
// gives one up only when three nearer peers have it. Lifetimes travel as
// durations, so clocks need not agree. Everything here runs on the node's loop.
package softstate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

const service dht.Service = "softstate"

var (
	// ErrNotHeld is the outcome of renewing an object that its owner lacks. The
	// publisher should put it again.
	ErrNotHeld = errors.New("the holder does not have the object")
	// ErrFull is the outcome of a put that would take a holder past a quota.
	ErrFull = errors.New("the holder's quota for soft state is used up")
)

// Name names an object. Namespace and Key decide where it lives, and Suffix tells
// it from the others there.
type Name struct{ Namespace, Key, Suffix string }

// Place returns the point in the key space around which the objects with a
// namespace and key are held.
func Place(namespace, key string) dht.Key {
	return sha256.Sum256(append(protowire.AppendString(nil, namespace), key...))
}

// Object is a value with a lease. Value must not be changed.
type Object struct {
	Name
	Value   []byte
	Expires time.Time
}

// Store is one peer's share of the fleet's soft state, and its way to the rest.
type Store struct {
	rt  vri.Runtime
	dht *dht.DHT
	// replicas is how many peers hold each object.
	replicas int

	spaces  map[string]*space
	bytes   int
	writes  int // to the disk, unfinished
	newData map[string][]func(Object)
	upcalls map[string]Upcall

	repairTimer vri.Timer
	repairAt    time.Time
	repairing   bool
	stale       bool // peers have come or gone during this repair
}

// space is what a peer holds of one namespace.
type space struct {
	groups map[string]*group
	bytes  int
}

// group is the objects under one key.
type group struct {
	place   dht.Key
	objects map[string]*held
	bytes   int
}

// held is a copy of an object. It is replaced, never changed.
type held struct {
	Object
	version, renewal uint64
}

// cost is what the object counts against the quotas.
func (h *held) cost() int {
	const bookkeeping = 400
	return len(h.Namespace) + len(h.Key) + len(h.Suffix) + len(h.Value) + bookkeeping
}

func (h *held) newerThan(other *held) bool {
	return h.version > other.version || h.version == other.version && h.renewal > other.renewal
}

// New loads the objects on this peer's disk and starts serving them.
func New(rt vri.Runtime, d *dht.DHT) (*Store, error) {
	s := &Store{
		rt: rt, dht: d, replicas: limits.SoftReplicas,
		spaces:  map[string]*space{},
		newData: map[string][]func(Object){},
		upcalls: map[string]Upcall{},
	}
	if err := s.load(); err != nil {
		return nil, fmt.Errorf("loading soft state: %w", err)
	}
	d.Serve(service, s.serveHolder)
	d.ServeRoute(service, router{s})
	d.Watch(func(vri.PeerID, dht.Change) { s.repairSoon() })
	rt.Post(s.repairSoon)
	return s, nil
}

// SetReplicas changes how many peers hold each object, for an experiment. Every
// peer must be given the same number.
func (s *Store) SetReplicas(n int) { s.replicas = n }

// LocalScan returns the live objects of a namespace that this peer holds, as
// owner or as replica, in order of key and suffix.
func (s *Store) LocalScan(namespace string) []Object {
	var objects []Object
	for _, g := range s.spaces[namespace].sorted() {
		for _, h := range s.live(g) {
			objects = append(objects, h.Object)
		}
	}
	return objects
}

// NewData has f called whenever this peer comes to hold a new object, or a new
// version of one, in a namespace.
func (s *Store) NewData(namespace string, f func(Object)) {
	s.newData[namespace] = append(s.newData[namespace], f)
}

func (sp *space) sorted() []*group {
	if sp == nil {
		return nil
	}
	return byKey(sp.groups)
}

// byKey returns a map's values in the order of their keys.
func byKey[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

func (s *Store) expired(h *held) bool { return !h.Expires.After(s.rt.Now()) }

func (s *Store) live(g *group) []*held { return slices.DeleteFunc(byKey(g.objects), s.expired) }

// group returns what is held under a name's key, which may be nothing.
func (s *Store) group(name Name) *group {
	if sp := s.spaces[name.Namespace]; sp != nil && sp.groups[name.Key] != nil {
		return sp.groups[name.Key]
	}
	return &group{}
}

// find returns the live copy of an object, or nil.
func (s *Store) find(name Name) *held {
	if h := s.group(name).objects[name.Suffix]; h != nil && !s.expired(h) {
		return h
	}
	return nil
}

// fits reports whether the quotas have room for h, in place of any earlier copy.
func (s *Store) fits(h *held) bool {
	g, growth, inSpace := s.group(h.Name), h.cost(), 0
	if old := g.objects[h.Suffix]; old != nil {
		growth -= old.cost()
	}
	if sp := s.spaces[h.Namespace]; sp != nil {
		inSpace = sp.bytes
	}
	return g.bytes+growth <= limits.SoftKeyBytes && inSpace+growth <= limits.SoftNamespaceBytes &&
		s.bytes+growth <= limits.SoftStoreBytes
}

// insert puts h in memory, in place of any earlier copy.
func (s *Store) insert(h *held) {
	s.remove(h.Name)
	sp := s.spaces[h.Namespace]
	if sp == nil {
		sp = &space{groups: map[string]*group{}}
		s.spaces[h.Namespace] = sp
	}
	g := sp.groups[h.Key]
	if g == nil {
		g = &group{place: Place(h.Namespace, h.Key), objects: map[string]*held{}}
		sp.groups[h.Key] = g
	}
	g.objects[h.Suffix] = h
	g.bytes, sp.bytes, s.bytes = g.bytes+h.cost(), sp.bytes+h.cost(), s.bytes+h.cost()
}

// remove takes an object out of memory.
func (s *Store) remove(name Name) {
	g := s.group(name)
	h := g.objects[name.Suffix]
	if h == nil {
		return
	}
	sp := s.spaces[name.Namespace]
	g.bytes, sp.bytes, s.bytes = g.bytes-h.cost(), sp.bytes-h.cost(), s.bytes-h.cost()
	if delete(g.objects, name.Suffix); len(g.objects) == 0 {
		delete(sp.groups, name.Key)
	}
	if len(sp.groups) == 0 {
		delete(s.spaces, name.Namespace)
	}
}

// heading describes h without its value.
func (s *Store) heading(h *held) *wire.SoftObject {
	return &wire.SoftObject{
		Namespace: []byte(h.Namespace), Key: []byte(h.Key), Suffix: []byte(h.Suffix),
		Version: h.version, Renewal: h.renewal, Lifetime: int64(h.Expires.Sub(s.rt.Now())),
	}
}

func (s *Store) encode(objects ...*held) []*wire.SoftObject {
	encoded := make([]*wire.SoftObject, len(objects))
	for i, h := range objects {
		encoded[i] = s.heading(h)
		encoded[i].Value = h.Value
	}
	return encoded
}

// decode takes an object off the wire, and cuts its life to the maximum.
func (s *Store) decode(o *wire.SoftObject) *held {
	name := Name{string(o.Namespace), string(o.Key), string(o.Suffix)}
	expires := s.rt.Now().Add(min(time.Duration(o.Lifetime), limits.SoftLifetime))
	return &held{Object{name, o.Value, expires}, o.Version, o.Renewal}
}

func checkSize(o *wire.SoftObject) error {
	if n := len(o.Namespace) + len(o.Key) + len(o.Suffix); n > limits.SoftNameBytes {
		return fmt.Errorf("an object's name of %d bytes is over the limit of %d", n, limits.SoftNameBytes)
	}
	if n := len(o.Value); n > limits.SoftValueBytes {
		return fmt.Errorf("an object's value of %d bytes is over the limit of %d", n, limits.SoftValueBytes)
	}
	return nil
}
