package dht_test

import (
	"bytes"
	"crypto/subtle"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/dht/dhttest"
	"github.com/pierql/pier/vri"
)

// tracer notes the peers on a route, and replies with the owner's id.
type tracer struct {
	peer *dhttest.Peer
	path *[]vri.PeerID
}

func (t *tracer) Upcall(_ dht.Key, r *dht.Request, forward func([]byte)) {
	*t.path = append(*t.path, t.peer.ID)
	forward(append(bytes.Clone(r.Body), '.'))
}

func (t *tracer) Deliver(_ dht.Key, r *dht.Request) { r.Reply(append([]byte(t.peer.ID), r.Body...)) }

func TestRouteEndsAtTheNearestLivePeer(t *testing.T) {
	for _, dead := range []int{0, 200} {
		f := dhttest.New(1, 1000)
		var path []vri.PeerID
		for _, p := range f.Peers {
			p.DHT.ServeRoute("owner", &tracer{p, &path})
		}
		crash(f, dead)
		live, hops := f.Live(), 0
		const routes = 60
		for i := range routes {
			key := dht.KeyOf(vri.PeerID(fmt.Sprint(i)))
			distance := func(p *dhttest.Peer) []byte {
				k := dht.KeyOf(p.ID)
				subtle.XORBytes(k[:], k[:], key[:])
				return k[:]
			}
			owner := slices.MinFunc(live, func(a, b *dhttest.Peer) int { return bytes.Compare(distance(a), distance(b)) })
			if dead == 0 && (!owner.DHT.Owns()(key) || live[i] != owner && live[i].DHT.Owns()(key)) {
				t.Fatalf("Owns is wrong about key %d", i)
			}
			var o outcome
			path = nil
			live[i].DHT.Route(key, "owner", nil, o.done)
			f.RunUntil(4*time.Second, o.ended)
			o.want(t, string(owner.ID)+string(bytes.Repeat([]byte("."), len(path))), nil)
			hops += len(path) - 1
		}
		t.Logf("%d dead: %.1f hops", dead, float64(hops)/routes)
		if hops > 3*routes {
			t.Fail()
		}
	}
}
