package published

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/pierql/pier/internal/limits"
)

// shards is how many parts a catalog is compared in.
const shards = 256

// catalog is the leases and manifests that a peer knows.
type catalog struct {
	journal    *journal
	tables     map[string][]*tenancy // each by publisher
	publishers map[string]map[string]*tenancy
	// versions has those of the tenancies, and those that are staged, pinned or in their grace.
	versions map[digest]*version

	root    uint64
	digests [shards]uint64
	bytes   int // of the tenancies' leases and manifests
}

// tenancy is one publisher's standing in one table. The last grant stays after a
// withdrawal, since its manifest says what the table's columns are.
type tenancy struct {
	publisher         string
	grant, withdrawal *lease
}

// newest may be called on nil.
func (t *tenancy) newest() *lease {
	switch {
	case t == nil:
		return nil
	case t.withdrawal != nil && t.withdrawal.supersedes(t.grant):
		return t.withdrawal
	}
	return t.grant
}

// live returns the lease that is in force, or nil.
func (t *tenancy) live(now time.Time) *lease {
	if l := t.newest(); l != nil && !l.withdrawal && l.expires.After(now) {
		return l
	}
	return nil
}

func (t *tenancy) slot(l *lease) **lease {
	if l.withdrawal {
		return &t.withdrawal
	}
	return &t.grant
}

func newCatalog(j *journal) *catalog {
	return &catalog{
		journal: j, tables: map[string][]*tenancy{},
		publishers: map[string]map[string]*tenancy{}, versions: map[digest]*version{},
	}
}

// tenancy returns the one that a lease is for, or nil.
func (c *catalog) tenancy(l *lease) *tenancy { return c.publishers[l.publisher][l.table] }

func (c *catalog) position(l *lease) int {
	at, _ := slices.BinarySearchFunc(c.tables[l.table], l.publisher, func(t *tenancy, name string) int {
		return strings.Compare(t.publisher, name)
	})
	return at
}

// version returns the one with an id from the wire, or nil.
func (c *catalog) version(id []byte) *version {
	if len(id) != len(digest{}) {
		return nil
	}
	return c.versions[digest(id)]
}

// resolve gives a lease the known version that it names, if there is one, and
// reports whether it has all that it needs.
func (c *catalog) resolve(l *lease) bool {
	if v := c.versions[l.id]; v != nil && !l.withdrawal {
		l.attach(v)
	}
	return l.withdrawal || l.version != nil
}

// register makes a resolved lease's version known, without making it current.
func (c *catalog) register(l *lease) {
	if c.resolve(l); l.version == nil {
		return
	}
	c.versions[l.id] = l.version
	if l.supersedes(l.version.lease) {
		l.version.lease = l
	}
}

// isNews reports whether adopt would take a lease.
func (c *catalog) isNews(l *lease, now time.Time) bool {
	t := c.tenancy(l)
	return !l.forgotten(now) && (t == nil || l.supersedes(*t.slot(l)))
}

// adopt takes in a resolved lease, and reports whether it was news.
func (c *catalog) adopt(l *lease, now time.Time) bool {
	if !c.isNews(l, now) {
		return false
	}
	c.register(l)
	t := c.tenancy(l)
	if t == nil {
		t = &tenancy{publisher: l.publisher}
		c.tables[l.table] = slices.Insert(c.tables[l.table], c.position(l), t)
		if c.publishers[l.publisher] == nil {
			c.publishers[l.publisher] = map[string]*tenancy{}
		}
		c.publishers[l.publisher][l.table] = t
	}
	if old := t.live(now.Add(-limits.SegmentGrace)); old != nil {
		old.version.keep(now.Add(limits.SegmentGrace))
	}
	c.replace(t.slot(l), l)
	return true
}

// replace puts a lease, or nil, in a tenancy's slot.
func (c *catalog) replace(slot **lease, l *lease) {
	c.count(*slot, -1)
	c.count(l, +1)
	c.journal.note(*slot, l)
	*slot = l
}

func (c *catalog) count(l *lease, sign int) {
	if l != nil {
		c.root ^= l.sum
		c.digests[l.shard] ^= l.sum
		c.bytes += sign * l.cost()
	}
}

// cost is what a lease counts against limits.CatalogBytes.
func (l *lease) cost() int {
	cost := len(l.signed.Lease) + len(l.signed.Certificate) + len(l.signed.Signature)
	if l.version != nil {
		cost += len(l.version.encoded)
	}
	return cost
}

// dropForgotten removes the tombstones that have served their time.
func (c *catalog) dropForgotten(now time.Time) {
	for table, tenancies := range c.tables {
		c.tables[table] = slices.DeleteFunc(tenancies, func(t *tenancy) bool {
			if t.grant != nil && t.grant.forgotten(now) {
				c.replace(&t.grant, nil)
			}
			if t.withdrawal != nil && t.withdrawal.forgotten(now) {
				c.replace(&t.withdrawal, nil)
			}
			if t.newest() != nil {
				return false
			}
			if delete(c.publishers[t.publisher], table); len(c.publishers[t.publisher]) == 0 {
				delete(c.publishers, t.publisher)
			}
			return true
		})
		if len(c.tables[table]) == 0 {
			delete(c.tables, table)
		}
	}
}

// tenancies yields them by table and publisher.
func (c *catalog) tenancies() iter.Seq[*tenancy] {
	return func(yield func(*tenancy) bool) {
		for _, table := range sortedKeys(c.tables) {
			for _, t := range c.tables[table] {
				if !yield(t) {
					return
				}
			}
		}
	}
}

// leases returns all those that match, in force or not.
func (c *catalog) leases(match func(*lease) bool) (found []*lease) {
	for t := range c.tenancies() {
		for _, l := range [...]*lease{t.grant, t.withdrawal} {
			if l != nil && match(l) {
				found = append(found, l)
			}
		}
	}
	return found
}

// current returns the leases in force.
func (c *catalog) current(now time.Time) (found []*lease) {
	for t := range c.tenancies() {
		if l := t.live(now); l != nil {
			found = append(found, l)
		}
	}
	return found
}

func (c *catalog) isCurrent(v *version, now time.Time) bool {
	l := c.tenancy(v.lease).live(now)
	return l != nil && l.version == v
}

// keeps reports whether a version's segments may still be read.
func (c *catalog) keeps(v *version, now time.Time) bool {
	return v.pins > 0 || v.keepUntil.After(now) || c.isCurrent(v, now.Add(-limits.SegmentGrace))
}

func (c *catalog) find(table string, now time.Time) Found {
	var found Found
	var last, lastLive *lease
	for _, t := range c.tables[table] {
		if t.grant != nil && t.grant.supersedes(last) {
			last = t.grant
		}
		if l := t.live(now); l != nil {
			found.Live = append(found.Live, l.publication)
			if l.supersedes(lastLive) {
				lastLive = l
			}
		}
	}
	if lastLive != nil {
		last = lastLive
	}
	if last != nil {
		found.Last = last.version.manifest
	}
	return found
}
