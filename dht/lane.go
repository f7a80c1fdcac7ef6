package dht

import (
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// lane makes one of the network's lanes reliable for the length of a session.
//
// The network keeps order, so a message that counts more frames than have come
// proves a loss. Nothing is sent again without that proof, however slow the lane.
type lane struct {
	acked   uint64    // frames that the peer has taken
	unacked []frame   // those after them
	flying  int       // how many of those have been sent
	window  int       // and their size
	rewinds uint64    // how often they were sent again
	stirred time.Time // when the lane last advanced, or was marked

	taken    uint64   // frames from the peer
	reported uint64   // the peer's round in which a gap was last reported
	pieces   [][]byte // of a body whose frame is yet to come
}

// sent is the number of the last frame that was sent.
func (ln *lane) sent() uint64 { return ln.acked + uint64(ln.flying) }

type frame struct {
	head  *wire.Frame
	body  []byte
	blind bool // it was sent before the peer's half of the session was known
}

func (f frame) isRequest() bool { return f.head.Kind < wire.Frame_CANCEL }

// size is about the memory that keeping the frame takes.
func (f frame) size() int { return len(f.body) + 160 }

// push sends a frame, and keeps it until it is acknowledged.
func (l *link) push(on vri.Lane, head *wire.Frame, body []byte) {
	ln := &l.lanes[on]
	if len(ln.unacked) == 0 {
		ln.stirred = l.d.rt.Now()
	}
	keep := func(f frame) {
		ln.unacked = append(ln.unacked, f)
		l.unackedBytes += f.size()
	}
	for ; len(body) > limits.PieceBytes; body = body[limits.PieceBytes:] {
		keep(frame{head: &wire.Frame{Kind: wire.Frame_PIECE}, body: body[:limits.PieceBytes]})
	}
	keep(frame{head: head, body: body})
	// New calls are refused at the limit, so only replies can come this far.
	if l.unackedBytes > 2*limits.UnackedBytes {
		l.end(errBacklog)
		l.d.net.Drop(l.id)
		return
	}
	l.flush(on)
	if l.busy() {
		l.watch()
	}
}

// flush sends the frames that the lane's window has room for.
func (l *link) flush(on vri.Lane) {
	for ln := &l.lanes[on]; ln.flying < len(ln.unacked) && ln.window < limits.WindowBytes; {
		f := &ln.unacked[ln.flying]
		f.blind = f.blind || l.remote == 0
		ln.flying++
		ln.window += f.size()
		l.transmit(on, &wire.Envelope{Sequence: ln.sent(), Frame: f.head}, f.body)
	}
}

// mark sends a message with no frame. It acknowledges what has come, and shows
// the peer whether it has missed anything on that lane.
func (l *link) mark(on vri.Lane, e *wire.Envelope) {
	e.Sequence = l.lanes[on].sent()
	l.transmit(on, e, nil)
}

// transmit fills in the state of the session and sends the message. This is the
// only copy that the sender makes of a body.
func (l *link) transmit(on vri.Lane, e *wire.Envelope, body []byte) {
	e.Version, e.From, e.To = wire.Version, l.local, l.remote
	e.Age = uint64(max(0, l.d.rt.Now().Sub(l.since).Milliseconds()))
	e.DataLane, e.Round = on == vri.Data, l.lanes[on].rewinds+1
	e.ControlTaken, e.DataTaken = l.lanes[vri.Control].taken, l.lanes[vri.Data].taken
	if e.Refused == 0 && len(body) <= limits.CallControlBytes {
		l.owesAck, l.owedBytes = false, 0
	}
	size := proto.Size(e)
	msg := make([]byte, 0, protowire.SizeBytes(size)+len(body))
	msg = protowire.AppendVarint(msg, uint64(size))
	msg, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(msg, e)
	if err == nil {
		l.d.net.Send(l.id, on, append(msg, body...))
	}
}

// receiver takes the network's events.
type receiver struct{ d *DHT }

func (r receiver) Receive(from vri.PeerID, msg []byte) {
	head, n := protowire.ConsumeBytes(msg)
	e := new(wire.Envelope)
	if n < 0 || proto.Unmarshal(head, e) != nil || e.Version != wire.Version || e.From == 0 || from == r.d.self.ID {
		return
	}
	l := r.d.link(from)
	l.hear()
	if l.admit(e) {
		l.receive(e, msg[n:])
	}
}

func (r receiver) Broken(peer vri.PeerID, _ error) {
	if l := r.d.links[peer]; l != nil && l.busy() {
		l.broken = true
	}
}

func (l *link) receive(e *wire.Envelope, body []byte) {
	l.acknowledge(vri.Control, e.ControlTaken, e.ControlGap)
	l.acknowledge(vri.Data, e.DataTaken, e.DataGap)

	on := vri.Control
	if e.DataLane {
		on = vri.Data
	}
	ln := &l.lanes[on]
	switch {
	case e.Frame != nil && e.Sequence == ln.taken+1:
		ln.taken++
		if l.owedBytes += len(body); l.owedBytes >= limits.PieceBytes {
			l.mark(vri.Control, &wire.Envelope{}) // to keep the peer's window open
		}
		l.assemble(on, e.Frame, body)
	case e.Sequence > ln.taken && (e.Frame == nil || e.Round != ln.reported):
		// Frames behind a gap are reported once. A mark always is, in case the
		// report was lost.
		ln.reported = e.Round
		if on == vri.Data {
			l.mark(vri.Control, &wire.Envelope{DataGap: e.Round})
		} else {
			l.mark(vri.Control, &wire.Envelope{ControlGap: e.Round})
		}
	case e.Probe:
		l.mark(vri.Control, &wire.Envelope{})
	}
}

// assemble puts a large body back together.
func (l *link) assemble(on vri.Lane, head *wire.Frame, body []byte) {
	ln := &l.lanes[on]
	switch {
	case head.Kind != wire.Frame_PIECE:
		if ln.pieces != nil {
			body, ln.pieces = slices.Concat(append(ln.pieces, body)...), nil
		}
		l.take(on, head, body)
	case len(body) == limits.PieceBytes && len(ln.pieces) < limits.CallBytes/limits.PieceBytes:
		ln.pieces = append(ln.pieces, body)
		l.watch()
	default:
		l.end(errMalformed)
	}
}

// acknowledge acts on what the peer says of one of our lanes: how many frames it
// has taken, and the round in which it found a gap.
func (l *link) acknowledge(on vri.Lane, taken, gap uint64) {
	ln := &l.lanes[on]
	for ; ln.acked < taken && len(ln.unacked) > 0; ln.acked++ {
		size := ln.unacked[0].size()
		l.unackedBytes -= size
		if ln.flying > 0 {
			ln.flying, ln.window = ln.flying-1, ln.window-size
		}
		ln.unacked[0] = frame{}
		ln.unacked, ln.stirred = ln.unacked[1:], l.heard
	}
	switch {
	case len(ln.unacked) == 0:
		ln.unacked = nil
	case gap == ln.rewinds+1:
		l.rewind(on)
	case l.heard.Sub(ln.stirred) >= limits.ProbeInterval:
		// The last frames may have been lost with nothing behind them to show it.
		ln.stirred = l.heard
		l.mark(on, &wire.Envelope{})
	}
	l.flush(on)
}

// rewind has a lane's unacknowledged frames sent again. A request that an earlier
// life of the peer could have taken is not repeated: its call fails.
func (l *link) rewind(on vri.Lane) {
	ln := &l.lanes[on]
	for i, f := range ln.unacked[:ln.flying] {
		c := l.callOf(f)
		if !f.blind || !f.isRequest() || c != nil && c.started.After(l.remoteSince) {
			continue
		}
		if c != nil {
			delete(l.calls, f.head.Call)
			l.d.settle(c, errRestarted)
		}
		l.unackedBytes -= len(f.body)
		ln.unacked[i] = frame{head: &wire.Frame{Kind: wire.Frame_CANCEL, Call: f.head.Call}}
	}
	ln.rewinds++
	ln.flying, ln.window, ln.stirred = 0, 0, l.heard
}
