package node

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// inbox queues the rows of a Tree or a Put for the Receive that reads them. It
// stays small: first it withholds credit, then it has senders try again.
type inbox struct {
	rt     vri.Runtime
	queue  []delivery
	bytes  int
	turned []*dht.Request // senders to call back when there is room
	nudge  vri.Timer

	// runs says which run of each host has sent chunks here.
	runs map[hostID]uint64
	// settled reports the hosts that the proxy has accounted for.
	settled func(hostID) bool
	// parts holds the beginnings of rows too large for one chunk.
	parts     map[senderSlot][]byte
	partBytes int

	sealed, unwanted, ended bool
	changed                 signal
}

type delivery struct {
	packed []byte
	// credit, if set, is answered when the rows are read.
	credit *dht.Request
}

type senderSlot struct {
	host hostID
	slot uint32
}

// inboxName is a namespace and, for a recursion's, the round.
type inboxName struct {
	namespace string
	round     uint32
}

func inboxAt(place *wire.Place) inboxName { return inboxName{string(place.Namespace), place.Round} }

func (x inboxName) compare(y inboxName) int {
	return cmp.Or(cmp.Compare(x.namespace, y.namespace), cmp.Compare(x.round, y.round))
}

func (a *attempt) inbox(name inboxName) *inbox {
	in := a.inboxes[name]
	if in == nil {
		in = &inbox{rt: a.n.rt, runs: map[hostID]uint64{}, parts: map[senderSlot][]byte{}, ended: a.closed}
		a.inboxes[name] = in
	}
	return in
}

func (in *inbox) end() {
	in.ended = true
	in.discard(wire.Credit_SUPERSEDED)
}

// findInbox returns the inbox that another peer's message names.
func (n *Node) findInbox(place *wire.Place) (*inbox, error) {
	a, err := n.find(place)
	if err != nil {
		return nil, err
	}
	name := inboxAt(place)
	if !a.q.plan.inboxes[name.namespace] || len(a.inboxes) > limits.Operators {
		return nil, fmt.Errorf("the query takes no rows in namespace %q", name.namespace)
	}
	return a.inbox(name), nil
}

func grant(r *dht.Request, verdict wire.Credit_Verdict) {
	r.Reply(wire.Marshal(&wire.Credit{Verdict: verdict}))
}

func (n *Node) onChunk(r *dht.Request, chunk *wire.Chunk) {
	in, err := n.findInbox(chunk.Place)
	if err != nil {
		r.Fail(err)
		return
	}
	host := idOf(r.From)
	run, heard := in.runs[host]
	switch {
	case in.sealed, heard && run != chunk.Run, in.settled != nil && in.settled(host):
		grant(r, wire.Credit_SUPERSEDED)
	case in.unwanted:
		grant(r, wire.Credit_ENOUGH)
	case !in.hasRoom():
		in.turnAway(r)
	case chunk.Slot >= limits.ChunkSlots || in.partBytes > limits.AssemblyBytes:
		r.Fail(fmt.Errorf("%s has no room for more large rows", n.cfg.Host.Name))
	default:
		in.runs[host] = chunk.Run
		in.take(r, senderSlot{host, chunk.Slot}, chunk)
	}
}

func (in *inbox) hasRoom() bool { return in.bytes < limits.InboxBytes }

func (in *inbox) take(r *dht.Request, from senderSlot, chunk *wire.Chunk) {
	data := chunk.Data
	if part, ok := in.parts[from]; ok {
		delete(in.parts, from)
		in.partBytes -= len(part)
		part = append(part, data...)
		data = part
	}
	switch {
	case chunk.More:
		in.parts[from] = data
		in.partBytes += len(data)
		grant(r, wire.Credit_TAKEN)
	case in.bytes < limits.InboxCreditBytes:
		grant(r, wire.Credit_TAKEN)
		in.push(delivery{packed: data})
	default:
		r.Body = nil
		in.push(delivery{packed: data, credit: r})
	}
}

func (in *inbox) push(d delivery) {
	if in.unwanted {
		return
	}
	in.queue = append(in.queue, d)
	in.bytes += len(d.packed)
	in.changed.notify()
}

func (in *inbox) turnAway(r *dht.Request) {
	r.Body = nil
	in.turned = append(in.turned, r)
	in.inviteLater()
}

// inviteLater keeps invitations going when those who were invited have died.
func (in *inbox) inviteLater() {
	if in.nudge != nil || len(in.turned) == 0 {
		return
	}
	in.nudge = in.rt.After(100*time.Millisecond, func() {
		in.nudge = nil
		in.invite((limits.InboxBytes - in.bytes) / limits.ChunkBytes)
		in.inviteLater()
	})
}

func (in *inbox) invite(n int) {
	for ; n > 0 && len(in.turned) > 0; n-- {
		grant(in.turned[0], wire.Credit_SEND_AGAIN)
		in.turned = in.turned[1:]
	}
}

// seal ends the rows. Chunks that come later are refused.
func (in *inbox) seal() {
	in.sealed = true
	in.changed.notify()
}

// senders lists the hosts that have sent chunks here, in order.
func (in *inbox) senders() []hostID { return slices.Sorted(maps.Keys(in.runs)) }

func (n *Node) onSeal(r *dht.Request, seal *wire.Seal) {
	in, err := n.findInbox(seal.Place)
	if err != nil {
		r.Fail(err)
		return
	}
	r.Reply(wire.Marshal(&wire.Sealed{Senders: in.senders()}))
	in.seal()
}

// discard drops every row, now and from here on.
func (in *inbox) discard(verdict wire.Credit_Verdict) {
	for _, d := range in.queue {
		if d.credit != nil {
			grant(d.credit, verdict)
		}
	}
	for _, r := range in.turned {
		grant(r, verdict)
	}
	in.unwanted, in.queue, in.turned, in.parts, in.bytes = true, nil, nil, nil, 0
	in.changed.notify()
}

// next implements rowSource.
func (in *inbox) next(buf *[]byte) ([]byte, error) {
	var packed []byte
	found := false
	err := in.changed.await(in.rt, func() (bool, error) {
		switch {
		case in.ended:
			return true, errEnded
		case len(in.queue) == 0:
			return in.sealed || in.unwanted, nil
		}
		packed, found = in.pop(), true
		return true, nil
	})
	if err != nil || !found {
		return nil, err
	}
	return unpack(packed, buf)
}

func (in *inbox) pop() []byte {
	d := in.queue[0]
	in.queue[0] = delivery{}
	in.queue = in.queue[1:]
	wasFull := !in.hasRoom()
	in.bytes -= len(d.packed)
	if d.credit != nil {
		grant(d.credit, wire.Credit_TAKEN)
	}
	if in.bytes < limits.InboxBytes/2 {
		in.invite(1)
	}
	if wasFull {
		in.changed.notify()
	}
	return d.packed
}

// close implements rowSource.
func (in *inbox) close() { in.rt.Post(func() { in.discard(wire.Credit_ENOUGH) }) }
