package kad

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	kadpb "github.com/libp2p/go-libp2p-kad-dht/pb"
	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/vri"
)

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// joinAll has n peers join the first at once, and waits until each knows all
// that its buckets have room for.
func joinAll(c *cluster, n int, addr string) []*testPeer {
	peers := make([]*testPeer, n)
	for i := range peers {
		peers[i] = startPeer(c.t, c.identity(), addr)
	}
	for _, p := range peers {
		p.Join([]string{peers[0].Addr()}, func([]vri.Peer, int, error) {})
	}
	for _, p := range peers {
		inBucket, room := map[int]int{}, 0
		for _, other := range peers {
			bucket := kbucket.CommonPrefixLen(kbucket.ConvertKey(string(p.id)), kbucket.ConvertKey(string(other.id)))
			if inBucket[bucket]++; other != p && inBucket[bucket] <= bucketSize {
				room++
			}
		}
		eventually(c.t, "a full table", func() bool { return len(p.Table().Peers()) == room })
	}
	return peers
}

func TestPeersThatJoinAtOnceAllFindEachOther(t *testing.T) {
	peers := joinAll(newCluster(t), 32, anyPort)
	table, key := peers[1].Table(), dht.Key{0x5a, 1}
	distance := func(id vri.PeerID) []byte {
		d := sha256.Sum256([]byte(id))
		for i := range d {
			d[i] ^= key[i]
		}
		return d[:]
	}
	want := table.Peers()
	slices.SortFunc(want, func(a, b vri.PeerID) int { return bytes.Compare(distance(a), distance(b)) })
	if !slices.Equal(table.Nearest(key, 5), want[:5]) || !slices.Equal(table.Nearest(key, 1<<40), want) {
		t.Error("Nearest is not in order of XOR distance")
	}
}

func TestTableTakesOffersAndRemovals(t *testing.T) {
	a, b := newCluster(t).pair()
	table := a.Table()
	table.Add(a.id)
	table.Add(b.id)
	if !slices.Equal(table.Peers(), []vri.PeerID{b.id}) {
		t.Errorf("after Add: %q", table.Peers())
	}
	alone := anotherCluster(t).start().Table()
	alone.Add("unreachable")
	if alone.Remove("unreachable"); len(alone.Peers()) > 0 {
		t.Errorf("after Remove: %q", alone.Peers())
	}
}

func TestASeedMayBeThisPeer(t *testing.T) {
	c := newCluster(t)
	if r := c.start().join(); r.others != 0 || r.err != nil {
		t.Errorf("with no seeds: %+v", r)
	}
	p := c.start()
	r := p.joinUntil(answered, p.Addr(), "localhost:"+port(p.Addr()), ":"+port(p.Addr()))
	if hasMet(r) || r.others != 0 || r.err != nil {
		t.Errorf("got %+v", r)
	}
}

func TestASeedWithTheSameCredentialIsNotThisPeer(t *testing.T) {
	id := newCluster(t).identity()
	a, b := startPeer(t, id, anyPort), startPeer(t, id, anyPort)
	if r := a.joinUntil(answered, b.Addr()); !errors.Is(r.err, ErrSameCredential) || r.others != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestOneLiveSeedIsEnough(t *testing.T) {
	a, b := newCluster(t).pair()
	dead, _ := silentPort(t)
	r := b.joinUntil(hasMet, dead, "localhost:"+port(a.Addr()), "no port")
	if fmt.Sprint(r) != fmt.Sprint(report{met: []vri.Peer{a.Self()}, others: 3}) {
		t.Errorf("got %+v", r)
	}
}

func TestASeedThatStartsLateIsMet(t *testing.T) {
	c := newCluster(t)
	p := c.start()
	addr, free := silentPort(t)
	if r := p.join(addr); !errors.Is(r.err, errNoAnswer) || !strings.Contains(r.err.Error(), addr) || r.others != 1 {
		t.Fatalf("got %+v", r)
	}
	free()
	seed := startPeer(t, c.identity(), addr)
	p.reportWhere(hasMet, report{})
	eventually(t, "the seed knows the joiner", func() bool { return slices.Contains(seed.Table().Peers(), p.id) })
}

func TestASeedIsMetAgainAfterContactIsLost(t *testing.T) {
	a, b := newCluster(t).pair()
	id := must(a.meet(b.Addr(), ""))
	for _, c := range a.host.Network().Conns() {
		_ = c.Close()
	}
	a.host.Peerstore().ClearAddrs(id)
	a.Table().Remove(b.id)
	if again, err := a.meet(b.Addr(), id); again != id || !slices.Contains(a.Table().Peers(), b.id) {
		t.Errorf("met %s: %v", again, err)
	}
}

func TestALookupGivesUpOnASilentPeer(t *testing.T) {
	a, b := newCluster(t).pair()
	a.send(b.id, "x")
	b.expect(a.id, "x")
	b.host.SetStreamHandler(kademliaProtocol, func(network.Stream) {})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err := requester{a.host}.SendRequest(ctx, peer.ID(b.id), kadpb.NewMessage(kadpb.Message_FIND_NODE, []byte("k"), 0))
	if err == nil || ctx.Err() != nil {
		t.Errorf("got %v, with the caller's context at %v", err, ctx.Err())
	}
}

func TestBadListenAddresses(t *testing.T) {
	c := newCluster(t)
	taken, _ := silentPort(t)
	for addr, cause := range map[string]string{
		"7400": "HOST:PORT", "127.0.0.1": "HOST:PORT", "127.0.0.1:70000": "HOST:PORT", "::1:7400": "HOST:PORT", taken: "in use",
	} {
		if _, err := Listen(nil, c.identity(), addr); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", addr, err)
		}
	}
}

// Wildcards, and addresses that libp2p does not exempt from its limits, are tried
// in a network namespace whose only interface is loopback.
func TestAddressesBeyondLocalhost(t *testing.T) {
	const inside = "PIER_KAD_TEST_NAMESPACE"
	c := newCluster(t)
	if os.Getenv(inside) == "" {
		unshare := testenv.Program(t, "unshare")
		setup := `PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && ip addr add 10.9.9.9/32 dev lo && ip -6 addr show lo | grep -q ::1`
		if out, err := exec.Command(unshare, "-rn", "sh", "-c", setup).CombinedOutput(); err != nil {
			t.Skipf("needs a network namespace with IPv6: %v: %s", err, out)
		}
		cmd := exec.Command(unshare, "-rn", "sh", "-c", setup+` && exec "$@"`, "sh", os.Args[0], "-test.timeout=1m", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inside+"=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	joinAll(c, 12, "10.9.9.9:0")
	joinAll(c, 2, "[::1]:0")
	joinAll(c, 2, "localhost:0")
	joinAll(c, 3, "0.0.0.0:0")
	for _, wildcard := range []string{":0", "[::]:0"} {
		seed := startPeer(t, c.identity(), wildcard)
		var want []string
		for _, host := range []string{"10.9.9.9", "127.0.0.1", "[::1]"} {
			want = append(want, host+":"+port(seed.Addr()))
			startPeer(t, c.identity(), host+":0").joinUntil(hasMet, want[len(want)-1])
		}
		if !slices.Equal(seed.Self().Addrs, want) {
			t.Errorf("%s is at %v", wildcard, seed.Self().Addrs)
		}
		if r := seed.joinUntil(answered, want...); r.others != 0 {
			t.Errorf("%s does not know itself: %+v", wildcard, r)
		}
	}
}
