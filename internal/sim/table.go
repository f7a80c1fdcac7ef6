package sim

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/dht/kad"
	"github.com/pierql/pier/vri"
)

const bucketSize = 20

// newTable makes kad-dht's own routing table. It stamps entries with the wall clock,
// but no entry is replaceable here, so no choice depends on a stamp.
func newTable(self vri.PeerID) (dht.Table, error) {
	key := dht.KeyOf(self)
	buckets, err := kbucket.NewRoutingTable(bucketSize, key[:], 0, noMetrics{}, 0, nil)
	return kad.TableOver(self, buckets), err
}

type noMetrics struct{}

func (noMetrics) RecordLatency(peer.ID, time.Duration) {}
func (noMetrics) LatencyEWMA(peer.ID) time.Duration    { return 0 }
func (noMetrics) RemovePeer(peer.ID)                   {}

type contact struct {
	id  vri.PeerID
	key dht.Key
}

// directory is every peer there has been, from which tables are filled.
type directory struct {
	contacts []contact
	sorted   bool
}

func (d *directory) add(id vri.PeerID) {
	d.contacts, d.sorted = append(d.contacts, contact{id, dht.KeyOf(id)}), false
}

// fill gives each bucket of a table a random choice of the peers that belong in it.
func (d *directory) fill(t dht.Table, self vri.PeerID, random *rand.Rand) {
	if !d.sorted {
		slices.SortFunc(d.contacts, func(a, b contact) int { return bytes.Compare(a.key[:], b.key[:]) })
		d.sorted = true
	}
	key := dht.KeyOf(self)
	near := d.contacts // those that share the first bit bits with self
	for bit := 0; len(near) > 1; bit++ {
		set := func(k dht.Key) bool { return k[bit/8]&(0x80>>(bit%8)) != 0 }
		ones := sort.Search(len(near), func(i int) bool { return set(near[i].key) })
		far := near[ones:]
		if near = near[:ones]; set(key) {
			near, far = far, near
		}
		for chosen := make([]int, 0, bucketSize); len(chosen) < min(len(far), bucketSize); {
			if i := random.IntN(len(far)); !slices.Contains(chosen, i) {
				chosen = append(chosen, i)
				t.Add(far[i].id)
			}
		}
	}
}
