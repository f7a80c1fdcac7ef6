package roster

import (
	"encoding/binary"
	"slices"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/softstate"
	"github.com/pierql/pier/vri"
)

const (
	leaseNamespace             = "roster"
	censusService  dht.Service = "roster/census"

	// auditsPerLease makes audits hourly.
	auditsPerLease = 7 * 24
	// graceAudits is how many audits in a row must find a lease missing. They
	// count only time for which the auditor ran, so a fleet that was switched off
	// has hours in which to start and renew.
	graceAudits = 6
)

// holdLease keeps this host's lease renewed, and starts auditing those of others.
// A lease is named by id, so a replaced host cannot renew its successor's.
func (r *Roster) holdLease() {
	r.store.Publish(softstate.Name{Namespace: leaseNamespace, Key: string(r.self.Peer.ID)}, nil, r.lease)
	r.audit()
}

// audit looks for the leases of the members for which this peer is the owner.
func (r *Roster) audit() {
	r.rt.After(r.dht.Jitter(r.lease/auditsPerLease), r.audit)
	r.dropForgotten()
	earlier, lapses := r.lapses, map[vri.PeerID]int{}
	r.lapses = lapses
	owns := r.dht.Owns()
	for _, rec := range r.records {
		id := rec.Peer.ID
		if rec.gone || rec.Name == r.self.Name || !owns(softstate.Place(leaseNamespace, string(id))) {
			continue
		}
		lapses[id] = earlier[id]
		r.store.Get(leaseNamespace, string(id), func(leases []softstate.Object, err error) {
			if lapses[id]++; err != nil || len(leases) > 0 {
				lapses[id] = 0
			} else if lapses[id] > graceAudits {
				lapses[id] = 0
				r.expire(rec)
			}
		})
	}
}

// expire takes a host off the roster if it is silent and most of the others are
// not. A peer that is cut off takes itself for the holder of every lease, and
// only the count shows that it is not.
func (r *Roster) expire(rec *record) {
	r.dht.Ping(rec.Peer.ID, func(err error) {
		if err == nil {
			return
		}
		var reached uint64
		r.dht.Gather(censusService, nil, func(part []byte) { reached += count(part) }, func() {
			if reached <= uint64(len(r.Members()))/2 {
				return
			}
			last := Member{Peer: vri.Peer{ID: rec.Peer.ID}, Name: rec.Name, Seen: r.rt.Now()}
			if gone, err := newRecord(last, rec.serial, true); err == nil {
				r.announce(gone)
			}
		})
	})
}

// forgotten reports whether a host has been gone for so long that every peer has
// heard. A peer that slept through it brings the host back, until the next audits.
func (r *Roster) forgotten(rec *record) bool {
	return rec.gone && r.rt.Now().Sub(rec.Seen) > r.lease
}

func (r *Roster) dropForgotten() {
	r.records = slices.DeleteFunc(r.records, func(rec *record) bool {
		if r.forgotten(rec) {
			r.disk.note(rec.Name, nil)
		}
		return r.forgotten(rec)
	})
	r.saveLater()
}

// census counts the peers that can be reached.
type census struct{}

func (census) Answer(r *dht.Request) { r.Reply(binary.AppendUvarint(nil, 1)) }

func (census) Combine(_ []byte, parts [][]byte, done func([]byte)) {
	var total uint64
	for _, part := range parts {
		total += count(part)
	}
	done(binary.AppendUvarint(nil, total))
}

func count(part []byte) uint64 {
	n, _ := binary.Uvarint(part)
	return n
}
