package node

import (
	"errors"
	"sync/atomic"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec"
	"github.com/pierql/pier/vri"
)

// rounds is the executor's way between the owners that run a recursion.
//
// An owner tells the proxy that it has finished a round only once its rows are
// all in their inboxes. So when every owner has, nothing is in flight, and if
// none of them wrote a row the recursion has ended.
type rounds struct{ a *attempt }

// lap is one round of a recursion on one owner.
type lap struct {
	outlet
	*reader
	place *wire.Place
	in    *inbox
	put   *putWriter
	wrote atomic.Bool

	// Once met is notified, more or err says how the round ended.
	met         signal
	ended, more bool
	err         error
	cancel      func()
}

// Round implements exec.Rounds.
func (x rounds) Round(op *opgraph.Op, n int) exec.Round {
	a, spec := x.a, op.Spec.(*opgraph.Recurse)
	l := &lap{outlet: outlet{a: a}, place: a.place(spec.Namespace), cancel: func() {}}
	l.place.Round = uint32(n)
	l.put = l.newPutWriter(l.place, spec.Keys)
	var source rowSource = &listedRows{err: errEnded}
	vri.OnLoop(a.n.rt, func() {
		l.in = a.inbox(inboxAt(l.place))
		if source = l.in; a.closed {
			l.end(false, errEnded)
		}
		a.laps[spec.Namespace] = l
	})
	l.reader = newReader(a.n.rt, op.Schema, source)
	return l
}

// Write implements exec.Round.
func (l *lap) Write(worker int, b *batch.Batch) error {
	l.wrote.Store(true)
	return l.put.write(worker, b)
}

// Finish implements exec.Round.
func (l *lap) Finish() (bool, error) {
	if _, err := l.put.flush(); err != nil {
		return false, err
	}
	a := l.a
	arrived := false
	err := l.met.await(a.n.rt, func() (bool, error) {
		if !arrived && !l.ended {
			arrived = true
			arrive := wire.Marshal(&wire.Arrive{Place: l.place, Wrote: l.wrote.Load()})
			l.cancel = a.n.dht.Call(a.q.proxyID(), arriveService, vri.Control, arrive,
				decodeReply(func(all *wire.Arrive, err error) {
					if err != nil {
						err = &lostPeerError{a.q.proxyID(), err}
					}
					l.end(all.Wrote, err)
				}))
		}
		return l.ended, l.err
	})
	return err == nil && l.more, err
}

// Abort implements exec.Round.
func (l *lap) Abort() { l.a.n.rt.Post(func() { l.end(false, errEnded) }) }

func (l *lap) end(more bool, err error) {
	if l.ended {
		return
	}
	l.ended, l.more, l.err = true, more, err
	if err == nil {
		l.in.seal()
		delete(l.a.inboxes, inboxAt(l.place))
	} else {
		l.cancel()
		l.shut()
		// Senders are not refused, or they would answer for a failure that is this owner's.
		l.in.ended = true
		l.in.discard(wire.Credit_ENOUGH)
	}
	l.met.notify()
}

// barrier collects the owners that have finished one round.
type barrier struct {
	arrived []*dht.Request
	wrote   bool
}

func (n *Node) onArrive(r *dht.Request, arrive *wire.Arrive) {
	a, err := n.find(arrive.Place)
	if err == nil && a.q.proxy == nil {
		err = errors.New("this peer is not the query's proxy")
	}
	if err != nil {
		r.Fail(err)
		return
	}
	round, name := a.q.proxy.round, inboxAt(arrive.Place)
	b := round.barriers[name]
	if b == nil {
		b = &barrier{}
		round.barriers[name] = b
	}
	b.arrived, b.wrote = append(b.arrived, r), b.wrote || arrive.Wrote
	if len(b.arrived) == len(round.owners) {
		delete(round.barriers, name)
		all := wire.Marshal(&wire.Arrive{Wrote: b.wrote})
		for _, r := range b.arrived {
			r.Reply(all)
		}
	}
}
