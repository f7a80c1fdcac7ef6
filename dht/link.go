package dht

import (
	"maps"
	"slices"
	"time"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// link is all that this peer knows of another.
//
// Calls live in a session, within which each lane delivers every frame once and
// in order. Each side names its half of the session with a number that it never
// uses again. Either may end the session, by dying or by taking the other for
// dead; it then refuses that session's messages, and the other ends it too.
type link struct {
	d  *DHT
	id vri.PeerID

	local, remote uint64    // the session's halves; remote is 0 until it is heard
	ended         uint64    // the peer's half of the last session
	since         time.Time // when the last session ended, or this process began
	remoteSince   time.Time // the peer's since, on our clock, never too early

	lanes        [2]lane
	unackedBytes int
	owesAck      bool // a request has come since the last acknowledgement
	owedBytes    int  // and this much in all

	calls  map[uint64]*call
	served map[uint64]*Request
	pings  []*call

	liveness
}

// sessionSpan tells the sessions of one process from those of another. A process
// counts its sessions up from a random number, its incarnation.
const sessionSpan = 1 << 32

// notAfter reports whether session a is b, or an earlier one of b's process.
func notAfter(a, b uint64) bool { return b != 0 && b-a < sessionSpan }

func (d *DHT) link(id vri.PeerID) *link {
	l := d.links[id]
	if l == nil {
		l = &link{d: d, id: id, local: d.newSession(), since: d.born}
		l.made = d.rt.Now()
		d.links[id] = l
	}
	return l
}

func (d *DHT) newSession() uint64 {
	if d.lastSession == 0 {
		d.lastSession = d.rt.Rand().Uint64() >> 1
	}
	d.lastSession++
	return d.lastSession
}

// admit reports whether a message belongs to the current session, which it may
// first have to replace.
func (l *link) admit(e *wire.Envelope) bool {
	const longest = 1 << 40 // milliseconds that a Duration can hold
	since := l.heard.Add(-time.Duration(min(e.Age, longest)) * time.Millisecond)
	if e.Refused != 0 {
		if e.Refused == l.local {
			// A half that refuses ours was never joined to it, and has not ended. Were it
			// refused in turn, each side would end the other's next half for ever.
			if notAfter(e.From, l.remote) {
				l.remote = 0
			}
			l.resume(l.restart(since))
		}
		return false
	}
	if e.From != l.remote && l.remote != 0 && !notAfter(e.From, l.remote) && l.addressed(e) {
		// The peer has begun anew. Refused requests go out again below, once its
		// new half is known.
		defer l.resume(l.restart(since))
	}
	if !l.addressed(e) || l.remote != 0 && e.From != l.remote {
		l.transmit(vri.Control, &wire.Envelope{Refused: e.From}, nil)
		return false
	}
	if l.remote == 0 {
		l.remote, l.remoteSince = e.From, since
	}
	return true
}

// addressed reports whether a message is free of any session that has ended.
func (l *link) addressed(e *wire.Envelope) bool {
	return (e.To == 0 || e.To == l.local) && !notAfter(e.From, l.ended)
}

// restart ends a session that the peer forgot at the given time. Requests that
// were addressed to it after that were refused, so they are returned instead of
// failed: a peer that restarted while the link was idle costs no call.
func (l *link) restart(forgot time.Time) []*call {
	var again []*call
	for i := range l.lanes {
		for _, f := range l.lanes[i].unacked {
			if c := l.callOf(f); c != nil && !f.blind && c.started.After(forgot) {
				delete(l.calls, f.head.Call)
				again = append(again, c)
			}
		}
	}
	l.end(errRestarted)
	l.d.notify(l.id, Met)
	return again
}

func (l *link) resume(requests []*call) {
	for _, c := range requests {
		l.open(c)
	}
}

// callOf returns the open call that a frame is the request of, if any.
func (l *link) callOf(f frame) *call {
	if !f.isRequest() {
		return nil
	}
	return l.calls[f.head.Call]
}

// end closes the session. Its callers and handlers hear of it in later events,
// so that none finds the link half changed.
func (l *link) end(cause error) {
	for _, id := range slices.Sorted(maps.Keys(l.calls)) {
		l.d.settle(l.calls[id], cause)
	}
	for _, id := range slices.Sorted(maps.Keys(l.served)) {
		l.d.rt.Post(l.served[id].cancel)
	}
	if l.remote != 0 {
		l.ended = l.remote
	}
	l.local, l.remote, l.since = l.d.newSession(), 0, l.d.rt.Now()
	l.lanes, l.unackedBytes, l.owesAck, l.owedBytes = [2]lane{}, 0, false, 0
	l.calls, l.served = nil, nil
}
