package kad

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/trust"
	"github.com/pierql/pier/vri"
)

func TestEachLaneKeepsItsOrder(t *testing.T) {
	a, b := newCluster(t).pair()
	random := rand.New(rand.NewPCG(1, 2))
	var want [2][]string
	a.onLoop(func() {
		for i := range 3000 {
			lane := random.IntN(2)
			msg := fmt.Sprint(lane, i) + strings.Repeat("\x00", random.IntN(1<<random.IntN(16)))
			if i == 1000 {
				msg += strings.Repeat("x", limits.MessageBytes-len(msg))
			}
			want[lane] = append(want[lane], msg)
			a.Send(b.id, vri.Lane(lane), []byte(msg))
		}
	})
	var got [2][]string
	for range 3000 {
		e := next(t, b.events)
		if e.err != nil || e.from != a.id {
			t.Fatal(e.err)
		}
		got[e.msg[0]-'0'] = append(got[e.msg[0]-'0'], e.msg)
	}
	if !slices.Equal(got[0], want[0]) || !slices.Equal(got[1], want[1]) {
		t.Error("the messages differ from those sent")
	}
	if found := b.Lookup(a.id); !slices.Equal(found.Addrs, []string{a.Addr()}) {
		t.Errorf("the sender is at %v, not %v", a.Addr(), found.Addrs)
	}
	b.send(a.id, "")
	a.expect(b.id, "")
	a.send(a.id, "to itself")
	a.expect(a.id, "to itself")
}

func TestPeersThatDialEachOtherAtOnceLoseNothing(t *testing.T) {
	c := newCluster(t)
	for range 20 {
		a, b := c.pair()
		b.learn(a.Self())
		go a.send(b.id, "a")
		b.send(a.id, "b")
		a.expect(b.id, "b")
		b.expect(a.id, "a")
	}
}

func TestLossesAreReportedAndTheNextMessageArrives(t *testing.T) {
	a, b := newCluster(t).pair()
	a.send("not an id", "x")
	a.expectBroken("not an id", "address is not known")

	a.send(b.id, "before")
	b.expect(a.id, "before")
	a.send(b.id, strings.Repeat("x", limits.MessageBytes+1))
	a.expectBroken(b.id, "over the limit")
	a.send(b.id, "after")
	b.expectBroken(a.id, "")
	b.expect(a.id, "after")
}

func TestASlowLoopSlowsItsSenderUntilTheQueueOverflows(t *testing.T) {
	a, b := newCluster(t).pair()
	a.send(b.id, "first")
	b.expect(a.id, "first")
	release := b.stall()
	megabyte := make([]byte, 1<<20)
	sendMany := func(n int) {
		a.onLoop(func() {
			for range n {
				a.Send(b.id, vri.Data, megabyte)
			}
		})
	}
	sendMany(40)
	// Control passes the data that is stuck, and so arrives before most of it.
	a.send(b.id, "urgent")
	release()
	for position := 0; next(t, b.events).msg != "urgent"; position++ {
		if position == 39 {
			t.Fatal("the control message waited behind all the data")
		}
	}
	b.stall()
	sendMany(limits.SendQueueBytes >> 20)
	a.expectBroken(b.id, "not keeping up")
}

// endless counts the bytes read from an unending lane, and ends the link at a limit.
type endless struct {
	read    int
	atLimit func()
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 100 // as a header, 99 bytes follow
	}
	if e.read += len(p); e.read > limits.UndeliveredBytes/2 {
		e.atLimit()
	}
	if e.read > 4*limits.UndeliveredBytes {
		return 0, errDisconnected
	}
	return len(p), nil
}

func TestReadingStopsWhileTheLoopIsBehind(t *testing.T) {
	p := newCluster(t).start()
	p.stall()
	l := p.linkTo("other")
	lane := &endless{atLimit: l.cancel} // The reader notices that only once it waits.
	if err := l.deliver(lane); err != nil || lane.read > limits.UndeliveredBytes {
		t.Errorf("read %d bytes, then %v", lane.read, err)
	}
}

func TestDropDiscardsWhatIsQueued(t *testing.T) {
	c := newCluster(t)
	a, later := c.start(), c.identity()
	addr, free := silentPort(t)
	id := listen(t, later, anyPort).Self().ID
	a.learn(vri.Peer{ID: id, Addrs: []string{addr}})
	a.send(id, "dropped")
	a.onLoop(func() { a.Drop(id) })
	free()
	b := startPeer(t, later, addr)
	a.send(id, "kept")
	b.expect(a.id, "kept")

	a.onLoop(func() {
		a.Drop(id)
		a.Send(id, vri.Control, []byte("afresh"))
	})
	b.expectBroken(a.id, "")
	b.expect(a.id, "afresh")
	b.send(a.id, "no Broken came first")
	a.expect(id, "no Broken came first")
}

func TestAFailedDialDoesNotBlockTheNext(t *testing.T) {
	c := newCluster(t)
	a, squatter, later := c.start(), c.start(), c.identity()
	id := listen(t, later, anyPort).Self().ID
	a.learn(vri.Peer{ID: id, Addrs: []string{squatter.Addr()}})
	a.send(id, "lost")
	a.expectBroken(id, "peer id mismatch")
	if err := squatter.Close(); err != nil {
		t.Fatal(err)
	}
	b := startPeer(t, later, squatter.Addr())
	a.send(id, "found")
	b.expect(a.id, "found")
}

func TestAKilledPeerIsReachableOnceItRestarts(t *testing.T) {
	setup := func(t *testing.T) (a *testPeer, dead child, credential string) {
		c := newCluster(t)
		a, credential = c.start(), c.enroll(trust.Host, 0)
		dead = startChild(t, credential, anyPort)
		a.learn(dead.Peer)
		a.send(dead.ID, "ping")
		a.expect(dead.ID, "ping")
		dead.kill()
		return a, dead, credential
	}
	t.Run("on the same port, and silent", func(t *testing.T) {
		a, b, credential := setup(t)
		startChild(t, credential, b.Addrs[0])
		a.send(b.ID, "") // the shortest packet there is
		a.expectBroken(b.ID, "")
		a.send(b.ID, "again")
		a.expect(b.ID, "again")
	})
	t.Run("on another port, and dials", func(t *testing.T) {
		a, b, credential := setup(t)
		startChild(t, credential, anyPort, a.Addr())
		a.expectBroken(b.ID, "restarted")
		a.expect(b.ID, "hello")
		a.send(b.ID, "again")
		a.expect(b.ID, "again")
	})
	t.Run("on another port, and silent", func(t *testing.T) {
		a, b, credential := setup(t)
		a.learn(startChild(t, credential, anyPort).Peer)
		a.expectBroken(b.ID, "moved")
		a.send(b.ID, "again")
		a.expect(b.ID, "again")
	})
	t.Run("on another port, while the old one is being dialled", func(t *testing.T) {
		a, b, credential := setup(t)
		a.onLoop(func() { a.Drop(b.ID) })
		a.send(b.ID, "waiting")
		a.learn(startChild(t, credential, anyPort).Peer)
		a.expect(b.ID, "waiting")
	})
}

func TestALaneInUseIsNotTrimmed(t *testing.T) {
	a, b := newCluster(t).pair()
	a.send(b.id, "x")
	b.expect(a.id, "x")
	for _, s := range a.host.Network().ConnsToPeer(peer.ID(b.id))[0].GetStreams() {
		if a.host.ConnManager().IsProtected(peer.ID(b.id), s.ID()) {
			return
		}
	}
	t.Error("the connection is not protected")
}

func TestAHugeLengthIsRefusedBeforeAnythingIsAllocated(t *testing.T) {
	_, err := readMessage(bufio.NewReader(bytes.NewReader(binary.AppendUvarint([]byte{0, 0}, 1<<60))))
	if err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}
