package published

import (
	"bytes"
	"crypto/sha256"
	"iter"
	"slices"
	"sort"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

// Holders returns the peers that should hold a partition, nearest first, with
// suspects skipped. The result is shared and must not be changed.
func (s *Store) Holders(partition int) []roster.Member { return s.placement.holders(partition) }

// Homes is Holders as it would be if nobody were suspected.
func (s *Store) Homes(partition int) []roster.Member { return s.placement.homes(partition) }

// partitionKey spaces the partitions evenly. It is part of the protocol.
func partitionKey(partition int) dht.Key {
	key := dht.Key(sha256.Sum256([]byte{byte(partition)}))
	key[0] = byte(partition)
	return key
}

// placement maps partitions to members of the roster. It computes what is asked
// for, and keeps it until the roster or the suspects change.
type placement struct {
	dht    *dht.DHT
	roster func() []roster.Member

	members    []roster.Member
	byKey      []seat
	live, home [][]roster.Member // by partition
	// These are everyone in live and in home.
	liveKeepers, homeKeepers []vri.PeerID
}

type seat struct {
	key    dht.Key
	member *roster.Member
}

func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func (pl *placement) refresh() {
	members := pl.roster()
	if pl.live != nil && sameSlice(members, pl.members) {
		return
	}
	pl.members, pl.byKey = members, make([]seat, len(members))
	for i := range members {
		pl.byKey[i] = seat{dht.KeyOf(members[i].Peer.ID), &members[i]}
	}
	slices.SortStableFunc(pl.byKey, func(a, b seat) int { return bytes.Compare(a.key[:], b.key[:]) })
	pl.byKey = slices.CompactFunc(pl.byKey, func(a, b seat) bool { return a.key == b.key })
	pl.live, pl.home = make([][]roster.Member, batch.Partitions), make([][]roster.Member, batch.Partitions)
	pl.liveKeepers, pl.homeKeepers = nil, nil
}

// forget is called when a suspect has come back.
func (pl *placement) forget() {
	clear(pl.live)
	pl.liveKeepers = nil
}

// nearest yields every member, nearest to a partition first.
func (pl *placement) nearest(partition int) iter.Seq[*roster.Member] {
	pl.refresh()
	return func(yield func(*roster.Member) bool) { descend(pl.byKey, partitionKey(partition), 0, yield) }
}

// descend walks seats that agree in their leading bits as a binary trie.
func descend(seats []seat, key dht.Key, bit int, yield func(*roster.Member) bool) bool {
	if len(seats) <= 1 {
		return len(seats) == 0 || yield(seats[0].member)
	}
	isSet := func(k *dht.Key) bool { return k[bit/8]&(0x80>>(bit%8)) != 0 }
	ones := sort.Search(len(seats), func(i int) bool { return isSet(&seats[i].key) })
	near, far := seats[:ones], seats[ones:]
	if isSet(&key) {
		near, far = far, near
	}
	return descend(near, key, bit+1, yield) && descend(far, key, bit+1, yield)
}

// first returns the n nearest members that are not skipped.
func (pl *placement) first(partition, n int, skip func(vri.PeerID) bool) []roster.Member {
	var found []roster.Member
	for m := range pl.nearest(partition) {
		if skip(m.Peer.ID) {
			continue
		}
		if found = append(found, *m); len(found) == n {
			break
		}
	}
	return slices.Clip(found)
}

func (pl *placement) holders(partition int) []roster.Member {
	pl.refresh()
	// A failed call ends before the overlay's watchers hear of the death.
	suspected := func(m roster.Member) bool { return pl.dht.Suspected(m.Peer.ID) }
	if pl.live[partition] == nil || slices.ContainsFunc(pl.live[partition], suspected) {
		pl.live[partition] = pl.first(partition, limits.SegmentReplicas, pl.dht.Suspected)
	}
	return pl.live[partition]
}

func (pl *placement) homes(partition int) []roster.Member {
	pl.refresh()
	if pl.home[partition] == nil {
		pl.home[partition] = pl.first(partition, limits.SegmentReplicas, func(vri.PeerID) bool { return false })
	}
	return pl.home[partition]
}

// holdersBut is holders with the next nearest in place of those that cannot write.
func (pl *placement) holdersBut(partition int, failed func(vri.PeerID) bool) []roster.Member {
	holders := pl.holders(partition)
	if !slices.ContainsFunc(holders, func(m roster.Member) bool { return failed(m.Peer.ID) }) {
		return holders
	}
	return pl.first(partition, limits.SegmentReplicas, func(id vri.PeerID) bool { return failed(id) || pl.dht.Suspected(id) })
}

// keepers returns the live peers that hold any partition. The result is shared.
func (pl *placement) keepers() []vri.PeerID {
	if pl.refresh(); pl.liveKeepers == nil || slices.ContainsFunc(pl.liveKeepers, pl.dht.Suspected) {
		pl.liveKeepers = everyoneOf(pl.holders)
	}
	return pl.liveKeepers
}

// suspectedKeepers returns the peers that would be keepers if they were alive, and
// whether they are half or more, in which case it may be this peer that is cut off.
func (pl *placement) suspectedKeepers() (suspects []vri.PeerID, most bool) {
	if pl.refresh(); pl.homeKeepers == nil {
		pl.homeKeepers = everyoneOf(pl.homes)
	}
	for _, id := range pl.homeKeepers {
		if pl.dht.Suspected(id) {
			suspects = append(suspects, id)
		}
	}
	return suspects, 2*len(suspects) >= len(pl.homeKeepers)
}

// everyoneOf returns the peers that f gives for any partition, in order of id.
func everyoneOf(f func(partition int) []roster.Member) []vri.PeerID {
	peers := map[vri.PeerID]bool{}
	for partition := range batch.Partitions {
		for _, m := range f(partition) {
			peers[m.Peer.ID] = true
		}
	}
	return sortedKeys(peers)
}

func includes(members []roster.Member, id vri.PeerID) bool {
	return slices.ContainsFunc(members, func(m roster.Member) bool { return m.Peer.ID == id })
}

// name is for messages.
func (pl *placement) name(id vri.PeerID) string {
	for _, m := range pl.roster() {
		if m.Peer.ID == id {
			return m.Name
		}
	}
	return "a host that has left the roster"
}
