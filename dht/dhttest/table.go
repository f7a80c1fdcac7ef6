package dhttest

import (
	"slices"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/vri"
)

// BucketSize is how many peers a table keeps for each length of shared prefix.
const BucketSize = 20

type contact struct {
	id  vri.PeerID
	key dht.Key
}

// Table is a dht.Table that depends on no clock. A full bucket refuses newcomers.
type Table struct {
	key      dht.Key
	contacts []*contact
}

// NewTable returns a peer's empty table.
func NewTable(self vri.PeerID) *Table { return &Table{key: dht.KeyOf(self)} }

// Nearest implements dht.Table.
func (t *Table) Nearest(key dht.Key, n int) []vri.PeerID {
	sorted := slices.Clone(t.contacts)
	slices.SortFunc(sorted, func(a, b *contact) int { return key.CompareDistance(a.key, b.key) })
	return ids(sorted[:min(n, len(sorted))])
}

// Peers implements dht.Table.
func (t *Table) Peers() []vri.PeerID { return ids(t.contacts) }

// Add implements dht.Table.
func (t *Table) Add(id vri.PeerID) {
	key := dht.KeyOf(id)
	bucket, size := t.key.SharedBits(key), 0
	for _, c := range t.contacts {
		if c.key == key {
			return
		}
		if t.key.SharedBits(c.key) == bucket {
			size++
		}
	}
	if size < BucketSize && key != t.key {
		t.contacts = append(t.contacts, &contact{id, key})
	}
}

// Remove implements dht.Table.
func (t *Table) Remove(id vri.PeerID) {
	t.contacts = slices.DeleteFunc(t.contacts, func(c *contact) bool { return c.id == id })
}

func ids(contacts []*contact) []vri.PeerID {
	out := make([]vri.PeerID, len(contacts))
	for i, c := range contacts {
		out[i] = c.id
	}
	return out
}
