package simulated

import (
	"time"

	"github.com/pierql/pier/vri"
)

// Congestion is how messages share a Topology's links.
//
// Queues have no bound and lose nothing. So that a backlog of data does not silence
// a peer, which on a real network it would not, the control lane goes first.
type Congestion uint8

const (
	// NoCongestion gives each message the slowest link of its path to itself.
	NoCongestion Congestion = iota
	// Fair has each link take turns among the pairs of hosts that are using it.
	Fair
	// FIFO has each link send in order of arrival.
	FIFO
)

const (
	// A QUIC packet carries about packetBytes, under headerBytes of IP, UDP and QUIC.
	packetBytes, headerBytes = 1200, 60
	// burstBytes is the most of a message that a link sends in one turn.
	burstBytes = 4 * packetBytes
)

// timeFor is how long the link is busy with part of a message.
func (l *Link) timeFor(size int) time.Duration {
	packets := max(1, (size+packetBytes-1)/packetBytes)
	return time.Duration(float64(8*(size+packets*headerBytes)) / float64(l.BitsPerSecond) * float64(time.Second))
}

// message is a message on its way.
type message struct {
	way    *wire
	breaks int
	lane   vri.Lane
	size   int
	arrive func(after time.Duration)
}

func (m *message) lost() bool { return m.way.breaks != m.breaks }

// burst is part of a message, and the links that it has yet to cross.
type burst struct {
	*message
	path []*Link
	size int
	last bool
}

// carry calls m.arrive, unless the message is lost, once its time of arrival is known.
func (w *World) carry(from, to *Host, m *message) {
	if w.Topology == nil {
		m.arrive(w.Latency(from, to, m.lane, m.size))
		return
	}
	path := w.Topology(from, to)
	if w.Congestion == NoCongestion {
		var latency, slowest time.Duration
		for _, l := range path {
			latency, slowest = latency+l.Latency, max(slowest, l.timeFor(m.size))
		}
		m.arrive(latency + slowest)
		return
	}
	for left, last := m.size, false; !last; left -= burstBytes {
		last = left <= burstBytes
		w.enqueue(burst{m, path, min(left, burstBytes), last})
	}
}

func (w *World) enqueue(b burst) {
	l := b.path[0]
	var pair *wire
	if w.Congestion == Fair {
		pair = b.way
	}
	if l.lanes[b.lane].push(pair, b); !l.sending {
		w.transmit(l)
	}
}

// transmit sends a link's next burst, and then the one after.
func (w *World) transmit(l *Link) {
	b, ok := l.lanes[vri.Control].pop()
	if !ok {
		b, ok = l.lanes[vri.Data].pop()
	}
	if l.sending = ok; !ok {
		return
	}
	w.After(l.timeFor(b.size), func() {
		switch b.path = b.path[1:]; {
		case b.lost():
		case len(b.path) > 0:
			w.After(l.Latency, func() { w.enqueue(b) })
		case b.last:
			b.arrive(l.Latency)
		}
		w.transmit(l)
	})
}

// queue takes turns among flows, each of which keeps its own order.
type queue struct {
	turns []*wire
	flows map[*wire][]burst
}

func (q *queue) push(flow *wire, b burst) {
	if q.flows == nil {
		q.flows = map[*wire][]burst{}
	}
	if len(q.flows[flow]) == 0 {
		q.turns = append(q.turns, flow)
	}
	q.flows[flow] = append(q.flows[flow], b)
}

// pop passes over the bursts of connections that have broken.
func (q *queue) pop() (burst, bool) {
	for len(q.turns) > 0 {
		flow := q.turns[0]
		waiting := q.flows[flow]
		if q.turns = q.turns[1:]; len(waiting) > 1 {
			q.flows[flow], q.turns = waiting[1:], append(q.turns, flow)
		} else {
			delete(q.flows, flow)
		}
		if !waiting[0].lost() {
			return waiting[0], true
		}
	}
	return burst{}, false
}
