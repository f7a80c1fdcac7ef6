package simulated

import (
	"errors"
	"slices"
	"time"

	"github.com/pierql/pier/vri"
)

var errBroken = errors.New("the simulated connection broke")

// wire is the way from one host to another.
type wire struct {
	breaks  int              // a message is lost if this changes while it travels
	arrival [2]time.Duration // of each lane's last message
}

func (w *World) wire(from, to *Host) *wire {
	key := [2]int{from.Index, to.Index}
	if w.wires[key] == nil {
		w.wires[key] = new(wire)
	}
	return w.wires[key]
}

// Block silently loses the messages for which blocked holds, which may be in one
// direction only. It replaces any earlier Block or Partition.
func (w *World) Block(blocked func(from, to *Host) bool) { w.blocked = blocked }

// Partition cuts the given hosts off from the rest.
func (w *World) Partition(side ...*Host) {
	inside := map[*Host]bool{}
	for _, h := range side {
		inside[h] = true
	}
	w.Block(func(from, to *Host) bool { return inside[from] != inside[to] })
}

// Heal ends a Block or Partition.
func (w *World) Heal() { w.blocked = nil }

func (w *World) isBlocked(from, to *Host) bool { return w.blocked != nil && w.blocked(from, to) }

// Break loses what is in flight between two hosts, and tells both.
func (w *World) Break(a, b *Host) {
	w.hangUp(a, b)
	w.hangUp(b, a)
}

// hangUp loses what is on its way from one host to another, and tells the sender.
func (w *World) hangUp(from, to *Host) {
	way := w.wire(from, to)
	*way = wire{breaks: way.breaks + 1}
	if p := from.process; p != nil && p.receiver != nil {
		p.Post(func() { p.receiver.Broken(to.ID, errBroken) })
	}
}

// Self implements vri.Network.
func (p *Process) Self() vri.Peer { return vri.Peer{ID: p.host.ID, Addrs: []string{p.addr}} }

// Listen implements vri.Network.
func (p *Process) Listen(r vri.Receiver) { p.receiver = r }

// Learn implements vri.Network. A process can reach any host that it has learned
// nothing of, as if by discovery, but not one that has moved since.
func (p *Process) Learn(peer vri.Peer) {
	if p.learned == nil {
		p.learned = map[vri.PeerID][]string{}
	}
	p.learned[peer.ID] = peer.Addrs
}

// Lookup implements vri.Network.
func (p *Process) Lookup(id vri.PeerID) vri.Peer {
	if h := p.host.world.byID[id]; h != nil && len(p.learned[id]) == 0 {
		return vri.Peer{ID: id, Addrs: []string{h.Addr}}
	}
	return vri.Peer{ID: id, Addrs: p.learned[id]}
}

// Drop implements vri.Network.
func (p *Process) Drop(id vri.PeerID) {
	if other := p.host.world.byID[id]; other != nil && !p.dead {
		p.host.world.Break(p.host, other)
	}
}

// Send implements vri.Network.
func (p *Process) Send(id vri.PeerID, lane vri.Lane, msg []byte) {
	if p.dead {
		return
	}
	w, from := p.host.world, p.host
	from.Sent.Messages++
	from.Sent.Bytes += len(msg)
	to := w.byID[id]
	if to == nil || to.process == nil || w.isBlocked(from, to) || w.Lose != nil && w.Lose(from, to, lane) {
		return
	}
	target := to.process
	if addrs := p.learned[id]; len(addrs) > 0 && !slices.Contains(addrs, target.addr) {
		return
	}
	way := w.wire(from, to)
	m := &message{way: way, breaks: way.breaks, lane: lane, size: len(msg)}
	m.arrive = func(after time.Duration) {
		if w.Delay != nil {
			after += w.Delay(from, to)
		}
		way.arrival[lane] = max(way.arrival[lane], w.Elapsed()+after)
		target.After(way.arrival[lane]-w.Elapsed(), func() {
			if !p.dead && !m.lost() && !w.isBlocked(from, to) {
				target.receive(from, msg)
			}
		})
	}
	w.carry(from, to, m)
}

func (p *Process) receive(from *Host, msg []byte) {
	if p.receiver == nil {
		return
	}
	p.host.Received.Messages++
	p.host.Received.Bytes += len(msg)
	delete(p.learned, from.ID) // it can answer on the sender's connection
	p.receiver.Receive(from.ID, msg)
}
