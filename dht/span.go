package dht

import (
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// leastContacts is how many peers must be known in each half of a span to split it.
// With fewer, a tree's root would have more children than its depth is worth.
const leastContacts = 6

// span is the keys that share their first depth bits with key.
type span struct {
	key   Key
	depth int
}

func (s span) holds(key Key) bool { return s.key.SharedBits(key) >= s.depth }

// spanOf returns the span that a frame of a tree hands to this peer.
func (d *DHT) spanOf(head *wire.Frame) span {
	s := span{d.key, int(min(head.Depth, uint32(KeyBits)))}
	if len(head.Key) == len(Key{}) {
		s.key = Key(head.Key)
	}
	return s
}

// branchOut hands on each bucket within the span that head gives this peer. The
// widest goes first, as it has the longest way to go.
func (d *DHT) branchOut(b *branch, head *wire.Frame, body []byte) {
	b.pending = 1
	for rest := d.neighbours(d.spanOf(head).depth, KeyBits); len(rest) > 0; {
		bucket := rest[0].bucket
		end := runOf(rest, func(n neighbour) bool { return n.bucket == bucket })
		d.handOn(b, head, body, rest[:end], bucket+1)
		rest = rest[end:]
	}
}

// handOn gives the span of some neighbours to the first of them. If each half of
// it has several, the halves go separately, which makes the tree shallower.
func (d *DHT) handOn(b *branch, head *wire.Frame, body []byte, peers []neighbour, depth int) {
	first, light := peers[0], len(body) <= limits.LightTreeBytes
	half := runOf(peers, func(n neighbour) bool { return span{first.key, depth + 1}.holds(n.key) })
	if light && min(half, len(peers)-half) >= leastContacts {
		d.handOn(b, head, body, peers[:half], depth+1)
		d.handOn(b, head, body, peers[half:], depth+1)
		return
	}
	s := span{first.key, depth}
	e := &errand{
		d: d, body: body, done: b.collect,
		head: &wire.Frame{Kind: head.Kind, Service: head.Service, Depth: uint32(depth)},
		// The rest of the bucket can relay to peers of the span that this one does not know.
		candidates: func() []vri.PeerID { return slices.Concat(d.bucketOf(s)) },
		expendable: head.Kind == wire.Frame_GATHER && light && len(peers) <= firstWave,
	}
	if depth > first.bucket+1 {
		e.head.Key = s.key[:]
	}
	b.pending++
	b.undo = append(b.undo, e.start(first.id))
}

// relay passes on a request for a span that this peer is not in, and reports
// whether it was one.
func (d *DHT) relay(head *wire.Frame, r *Request) bool {
	s := d.spanOf(head)
	if s.holds(d.key) {
		return false
	}
	e := &errand{
		d: d, body: r.Body,
		head: &wire.Frame{Kind: head.Kind, Service: head.Service, Depth: head.Depth, Key: head.Key},
		candidates: func() []vri.PeerID {
			inside, _ := d.bucketOf(s)
			return inside
		},
		done: func(reply []byte, err error) {
			if err != nil {
				err = errNothing
			}
			r.finish(reply, err)
		},
	}
	if inside := e.candidates(); len(inside) == 0 {
		r.finish(nil, errNothing)
	} else if cancel := e.start(inside[0]); head.Kind == wire.Frame_GATHER {
		r.OnCancel(cancel)
	}
	return true
}

// bucketOf returns the unsuspected peers of the bucket that a span lies in.
func (d *DHT) bucketOf(s span) (inside, outside []vri.PeerID) {
	bucket := d.key.SharedBits(s.key)
	for _, n := range d.neighbours(bucket, bucket+1) {
		if s.holds(n.key) {
			inside = append(inside, n.id)
		} else {
			outside = append(outside, n.id)
		}
	}
	return inside, outside
}

// runOf counts the leading neighbours that pass a test.
func runOf(peers []neighbour, test func(neighbour) bool) int {
	n := 0
	for n < len(peers) && test(peers[n]) {
		n++
	}
	return n
}

type neighbour struct {
	id     vri.PeerID
	key    Key
	bucket int
}

// neighbours lists the unsuspected peers in the buckets from first to before
// end. Within a bucket the nearest comes first, so that one query after another
// uses the same connections.
func (d *DHT) neighbours(first, end int) []neighbour {
	var found []neighbour
	for _, id := range d.table.Peers() {
		key := KeyOf(id)
		if bucket := d.key.SharedBits(key); bucket >= first && bucket < end && !d.Suspected(id) {
			found = append(found, neighbour{id, key, bucket})
		}
	}
	slices.SortFunc(found, func(a, b neighbour) int {
		if a.bucket != b.bucket {
			return a.bucket - b.bucket
		}
		return d.key.CompareDistance(a.key, b.key)
	})
	return found
}
