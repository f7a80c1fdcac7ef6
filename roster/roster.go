// Package roster keeps the list of the hosts that a query should expect.
//
// Every peer has the whole list, in memory and on disk. There is one record for
// each host name, and of two records the one with the higher serial wins, so lists
// can be merged in any order. A joining peer tells the others itself, and peers
// compare digests to mend what they missed.
//
// Each host also holds a lease, as soft state. Silence takes no host off the list:
// only a record that says its lease has ended does, and only a peer in touch with
// most of the fleet writes one.
package roster

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/softstate"
	"github.com/pierql/pier/vri"
)

// Member is a host on the roster.
type Member struct {
	Peer        vri.Peer
	Name        string
	Labels      map[string]string
	Version, OS string
	// Seen is when the host last announced itself, which it does when it starts.
	Seen time.Time
}

// Roster is one peer's copy of the list. Members may be called from anywhere, and
// the other methods on the loop.
type Roster struct {
	rt      vri.Runtime
	dht     *dht.DHT
	store   *softstate.Store
	members atomic.Pointer[[]Member]

	self    *record
	records []*record // by name
	digests [shards]uint64

	disk   disk
	join   join
	lease  time.Duration
	lapses map[vri.PeerID]int // audits in a row that found no lease
}

// New loads the roster on this peer's disk and adds self to it. Other peers hear
// of that after Join.
func New(rt vri.Runtime, d *dht.DHT, store *softstate.Store, self Member) (*Roster, error) {
	r := &Roster{rt: rt, dht: d, store: store, lease: limits.RosterLease}
	r.join.catchingUp = map[vri.PeerID]bool{}
	stored, err := r.load()
	if err != nil {
		return nil, fmt.Errorf("loading the roster: %w", err)
	}
	self.Seen = rt.Now()
	// Starting from the clock puts this record after those of earlier lives,
	// even if the disk has been lost.
	if r.self, err = newRecord(self, uint64(self.Seen.UnixNano()), false); err != nil {
		return nil, err
	}
	r.merge(stored)
	r.disk.dirty = nil
	r.set(r.self)
	r.snapshot()

	d.Serve(syncService, r.serveSync)
	d.Serve(newsService, r.serveNews)
	d.ServeGather(censusService, census{})
	d.Watch(r.noticed)
	return r, nil
}

// Members returns the hosts, this one included, sorted by name. The result is
// shared and must not be changed.
func (r *Roster) Members() []Member { return *r.members.Load() }

func (r *Roster) snapshot() {
	members := make([]Member, 0, len(r.records))
	for _, rec := range r.records {
		if rec.Name == r.self.Name {
			members = append(members, r.self.Member)
		} else if !rec.gone {
			members = append(members, rec.Member)
		}
	}
	r.members.Store(&members)
}

// others returns the ids of the other members.
func (r *Roster) others() []vri.PeerID {
	var ids []vri.PeerID
	for _, m := range r.Members() {
		if m.Peer.ID != r.self.Peer.ID {
			ids = append(ids, m.Peer.ID)
		}
	}
	return ids
}

// set puts a record in the list, in place of any with its name.
func (r *Roster) set(rec *record) {
	i, found := slices.BinarySearchFunc(r.records, rec.Name, compareName)
	if found {
		r.digests[rec.shard] ^= r.records[i].digest
		r.records[i] = rec
	} else {
		r.records = slices.Insert(r.records, i, rec)
	}
	r.digests[rec.shard] ^= rec.digest
	r.disk.note(rec.Name, rec.encoded)
}

func (r *Roster) find(name string) *record {
	if i, found := slices.BinarySearchFunc(r.records, name, compareName); found {
		return r.records[i]
	}
	return nil
}

// merge takes in the records that are news, and reports whether any was.
func (r *Roster) merge(records []*record) bool {
	changed := false
	var located []*record
	for _, rec := range records {
		old := r.find(rec.Name)
		switch {
		case old != nil && !rec.supersedes(old):
			continue
		case old == nil && (len(r.records) >= limits.RosterHosts || r.forgotten(rec)):
			continue
		case rec.Name == r.self.Name && r.contests(rec):
			r.outbid(rec)
		default:
			r.set(rec)
			located = append(located, rec)
		}
		changed = true
	}
	// A bucket keeps the first that it is offered. In order of name, every table
	// would lean on the same few hosts, which may well share a rack.
	r.rt.Rand().Shuffle(len(located), func(i, j int) { located[i], located[j] = located[j], located[i] })
	for _, rec := range located {
		r.locate(rec)
	}
	if changed {
		r.snapshot()
	}
	return changed
}

// locate tells the overlay where a member is. A new record of a suspect most
// likely means that it has restarted.
func (r *Roster) locate(rec *record) {
	if rec.gone {
		return
	}
	r.dht.Learn(rec.Peer)
	if r.dht.Suspected(rec.Peer.ID) {
		r.dht.Ping(rec.Peer.ID, nil)
	}
}

// contests reports whether this peer should replace a record of its name that it
// did not write in this life. Once it has joined it yields to another key, or two
// hosts enrolled under one name would never stop.
func (r *Roster) contests(rec *record) bool {
	return rec.gone || rec.Peer.ID == r.self.Peer.ID || !r.join.ready || !r.join.reconciled
}

// outbid gives this peer's record a serial above that of rec.
func (r *Roster) outbid(rec *record) {
	if !rec.supersedes(r.self) {
		r.set(r.self)
		return
	}
	self, err := newRecord(r.self.Member, rec.serial+1, false)
	if err != nil {
		return // there is no higher serial
	}
	r.self = self
	r.set(self)
	if r.join.ready {
		r.announce(self)
	}
}
