package dht

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// errNobody ends an errand whose candidates are all dead.
var errNobody = errors.New("no live peer is left to ask")

// firstWave is how many stand-ins are probed before all of them are.
const firstWave = 3

// errand is a request that any one of several peers could serve: a key range, or
// the next hop of a route. It is with one peer at a time, and only that peer's
// reply is accepted.
//
// If the peer gives no sign of life, its stand-ins are probed while the detector
// makes up its mind, and the first to answer takes over. So dead peers are waited
// for side by side, and only when no live one is left.
type errand struct {
	d    *DHT
	head *wire.Frame
	body []byte
	// candidates returns the peers that could serve it now, best first.
	candidates func() []vri.PeerID
	done       func(reply []byte, err error)
	// expendable ends the errand once all its peers have stayed silent for a short
	// while, without waiting to learn that they are dead.
	expendable bool

	handovers int
	refusers  []vri.PeerID
	undo      []func() // cancels the current call, and its timers and probes
}

// start gives the errand to its first peer.
func (e *errand) start(to vri.PeerID) (cancel func()) {
	e.give(to)
	return e.stop
}

func (e *errand) stop() {
	undo := e.undo
	e.undo = nil
	for _, f := range undo {
		f()
	}
}

func (e *errand) give(to vri.PeerID) {
	e.stop()
	e.handovers++
	d, asked := e.d, e.d.rt.Now()
	e.undo = append(e.undo, d.call(to, proto.CloneOf(e.head), vri.Control, e.body, func(reply []byte, err error) {
		e.finish(to, reply, err)
	}))
	if laneFor(vri.Control, e.body) == vri.Data {
		d.Ping(to, nil) // a long transfer is not silence
	}
	silent := func() bool { return d.LastHeard(to).Before(asked) }
	if e.handovers < limits.Handovers {
		e.hedge(to, silent, firstWave)
	}
}

// hedge probes up to n stand-ins, unless the peer shows life first.
func (e *errand) hedge(to vri.PeerID, silent func() bool, n int) {
	d := e.d
	e.ifSilent(silent, func() {
		others := slices.DeleteFunc(e.eligible(), func(id vri.PeerID) bool { return id == to })
		for _, other := range others[:min(n, len(others))] {
			e.undo = append(e.undo, d.Ping(other, func(err error) {
				if err == nil && silent() {
					d.Ping(to, nil) // so that the next errand knows
					e.give(other)
				}
			}))
		}
		if len(others) > n {
			e.hedge(to, silent, len(others))
		} else if e.expendable {
			e.abandon(to, silent)
		}
	})
}

func (e *errand) abandon(to vri.PeerID, silent func() bool) {
	e.ifSilent(silent, func() {
		e.d.Ping(to, nil) // so that the next errand knows
		e.stop()
		e.done(nil, errNobody)
	})
}

// ifSilent calls f after the time in which a live peer shows life, unless it has.
func (e *errand) ifSilent(silent func() bool, f func()) {
	e.undo = append(e.undo, e.d.rt.After(limits.HandoverDelay+2*e.d.roundTrip, func() {
		if silent() {
			f()
		}
	}).Stop)
}

func (e *errand) eligible() []vri.PeerID {
	return slices.DeleteFunc(e.candidates(), func(id vri.PeerID) bool { return slices.Contains(e.refusers, id) })
}

func (e *errand) finish(from vri.PeerID, reply []byte, err error) {
	e.stop()
	lost := errors.Is(err, ErrUnreachable)
	// The error of a route is its owner's answer. That of a key range is only
	// one peer's inability, which must not cost the others in the range.
	refused := err != nil && !lost && !errors.Is(err, errNothing) && e.head.Kind != wire.Frame_ROUTE
	if refused {
		e.refusers = append(e.refusers, from)
	}
	if !lost && !refused {
		e.done(reply, err)
		return
	}
	switch next := e.eligible(); {
	case len(next) == 0:
		e.done(nil, errNobody)
	case e.d.Suspected(from) && e.d.awaited(next[0]):
		// Its verdict is due already, so trying it costs no fresh wait.
		e.handovers--
		e.give(next[0])
	case e.handovers < limits.Handovers:
		e.give(next[0])
	default:
		e.done(nil, err)
	}
}

// awaited reports whether a ping to the peer is unanswered.
func (d *DHT) awaited(id vri.PeerID) bool {
	l := d.links[id]
	return l != nil && len(l.pings) > 0
}
