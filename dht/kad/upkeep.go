package kad

import (
	"math/rand/v2"
	"time"

	kbucket "github.com/libp2p/go-libp2p-kbucket"

	"github.com/pierql/pier/internal/limits"
)

// deepestRefresh is the last bucket for which kbucket can make a key.
const deepestRefresh = 15

// keepTableFull explores after each meeting with a seed, and otherwise has kad-dht
// refresh the table now and then. Left to its own schedule, kad-dht would look up
// every bucket several times over in the seconds when a fleet starts.
func (n *Network) keepTableFull() {
	for {
		select {
		case <-n.newlyMet:
			// Peers that join at the same moment miss each other at first.
			n.explore()
			for _, delay := range []time.Duration{500 * time.Millisecond, 3 * time.Second} {
				if n.pause(delay) {
					n.explore()
				}
			}
		case <-time.After(jitter(limits.TableRefresh)):
			n.kademlia.ForceRefresh()
		case <-n.ctx.Done():
			return
		}
	}
}

// explore looks up this peer, which finds all of every bucket that is nearer than
// the farthest neighbour, and then a key in each of the other buckets. A lookup
// puts whoever answers in the table, so its result is not needed.
func (n *Network) explore() {
	buckets, self := n.kademlia.RoutingTable(), kbucket.ConvertPeerID(n.host.ID())
	_, _ = n.kademlia.GetClosestPeers(n.ctx, string(n.host.ID()))
	neighbours := buckets.NearestPeers(self, bucketSize)
	if len(neighbours) < bucketSize {
		return
	}
	farthest := kbucket.CommonPrefixLen(self, kbucket.ConvertPeerID(neighbours[bucketSize-1]))
	for bucket := range uint(min(farthest, deepestRefresh) + 1) {
		if key, err := buckets.GenRandPeerID(bucket); err == nil {
			_, _ = n.kademlia.GetClosestPeers(n.ctx, string(key))
		}
	}
}

// pause waits for about d, and reports whether the network is still open.
func (n *Network) pause(d time.Duration) bool {
	select {
	case <-time.After(jitter(d)):
		return true
	case <-n.ctx.Done():
		return false
	}
}

func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d) }
