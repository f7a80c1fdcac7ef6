package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/vri"
)

var errTimedOut = errors.New("it had not finished when the query timed out")

// sink is one run of the operators below a sink. It runs once and keeps its
// answer, apart from any merged one, for whoever asks again.
type sink struct {
	outlet
	op  *opgraph.Op
	out writer

	answer   []byte
	answered signal
	cleanup  cleanup
}

// writer sends a sink's rows on. Its methods run in tasks.
type writer interface {
	write(worker int, b *batch.Batch) error
	// flush follows the last write. It returns when every row is with its
	// receiver, other than those that it returns to travel with the answer.
	flush() (rows []byte, err error)
}

func (a *attempt) startSink(g *opgraph.Graph, op *opgraph.Op, ask *wire.Ask) (*sink, error) {
	s := &sink{outlet: outlet{a: a}, op: op}
	proxy := vri.Peer{ID: a.q.proxyID(), Addrs: ask.ProxyAddrs}
	if proxy.ID != a.n.self {
		a.n.dht.Learn(proxy)
	}
	if err := a.learn(g, op, ask); err != nil {
		return nil, err
	}
	switch spec := op.Spec.(type) {
	case *opgraph.Tree:
		s.out = newTreeWriter(s, s.newStream(proxy, a.place(spec.Namespace)))
	case *opgraph.Put:
		s.out = s.newPutWriter(a.place(spec.Namespace), spec.Keys)
	case *opgraph.Broadcast:
		s.out = &broadcastWriter{to: a.broadcast(spec.Namespace)}
	default:
		s.out = newResultWriter(a)
	}

	ctx, cancel := context.WithCancel(context.Background())
	s.cleanup.add(cancel)
	s.cleanup.add(s.shut)
	// A read can hang for good, so the deadline does not wait for the task.
	s.cleanup.add(a.n.rt.After(time.Duration(ask.RemainingNanos), func() { s.finish(exec.Outcome{}, nil, errTimedOut) }).Stop)
	a.cleanup.add(func() { s.finish(exec.Outcome{}, nil, errEnded) })

	var outcome exec.Outcome
	var rows []byte
	run := a.graph(g)
	a.task(func() (err error) {
		if outcome, err = run.Sink(ctx, op, s.out.write); err == nil {
			rows, err = s.out.flush()
		}
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	}, func(err error) { s.finish(outcome, rows, err) })
	return s, nil
}

func (s *sink) whenAnswered(reply func([]byte)) {
	s.answered.when(func() bool {
		if s.answer != nil {
			reply(s.answer)
		}
		return s.answer != nil
	})
}

func (s *sink) finish(outcome exec.Outcome, rows []byte, err error) {
	if s.answer != nil {
		return
	}
	s.cleanup.run()
	n := s.a.n
	answer := &wire.Answer{Hosts: []hostID{n.id}, Rows: rows, Work: n.workOf(outcome)}
	addWork(answer.Work, s.a.work)
	s.a.work = &wire.Work{}
	if _, toProxy := s.op.Spec.(*opgraph.Tree); toProxy && s.streams[0].used {
		answer.Streamers = []*wire.Streamer{{Id: n.id, Run: s.a.run}}
	}
	if err != nil && !blamesHost(err) {
		answer.Failure = wire.Text(messageOf(err))
	} else if exception := n.exceptionOf(outcome, err); exception != nil {
		answer.Exceptions = []*wire.Exception{exception}
	}
	s.answer = wire.Marshal(answer)
	s.answered.notify()
}

// hostError is a failure of this peer, which leaves the rest of an answer good.
type hostError struct{ error }

func (e *hostError) Unwrap() error { return e.error }

// blamesHost tells a peer's own trouble from a fault in the query, such as a
// division by zero, which fails the query wherever it arises.
func blamesHost(err error) bool {
	return errors.Is(err, errTimedOut) || errors.Is(err, errEnded) || errors.Is(err, errSuperseded) ||
		errors.As(err, new(*hostError)) || errors.As(err, new(*lostPeerError)) || errors.As(err, new(*unreadError)) ||
		errors.As(err, new(*fs.PathError)) || errors.As(err, new(syscall.Errno))
}

// messageOf leaves out a place in the UFL, which the user may never have seen.
func messageOf(err error) string {
	if fault, ok := errors.AsType[*expr.Error](err); ok {
		return fault.Message
	}
	return err.Error()
}

func (n *Node) exception(state wire.MissingHost_State, reason string) *wire.Exception {
	return &wire.Exception{Id: n.id, Missing: &wire.MissingHost{Host: wire.Text(n.cfg.Host.Name), State: state, Reason: wire.Text(reason)}}
}

// refusal is the answer of a host that will not run a sink.
func (n *Node) refusal(state wire.MissingHost_State, err error) []byte {
	exception := n.exception(state, err.Error())
	exception.Stopped = true
	return wire.Marshal(&wire.Answer{Hosts: []hostID{n.id}, Exceptions: []*wire.Exception{exception}})
}

// exceptionOf says why this host's rows are not all there, or is nil if they are.
func (n *Node) exceptionOf(outcome exec.Outcome, err error) *wire.Exception {
	if err == nil {
		var total access.Stats
		for _, scan := range outcome.Scans {
			total.Files += scan.Files
			total.Problems = append(total.Problems, scan.Problems...)
		}
		if unread := unreadIn(total); unread != nil {
			return n.exception(unread.state, unread.reason)
		}
		return nil
	}
	e := n.exception(wire.MissingHost_FAILED, err.Error())
	e.Stopped = true
	var lost *lostPeerError
	var unread *unreadError
	switch {
	case errors.Is(err, errTimedOut):
		e.Missing.State = wire.MissingHost_TIMED_OUT
	case errors.Is(err, errSuperseded):
		e.Missing.State = wire.MissingHost_UNREACHABLE
	case errors.As(err, &lost):
		e.LostPeer = []byte(lost.peer)
	case errors.As(err, &unread):
		e.Missing.State = unread.state
	}
	return e
}

// unreadError says that a scan left files unread.
type unreadError struct {
	state  wire.MissingHost_State
	reason string
}

func (e *unreadError) Error() string { return e.reason }

func unreadIn(stats access.Stats) *unreadError {
	const named = 3
	state, count := wire.MissingHost_DENIED, 0
	var reasons []string
	for _, p := range stats.Problems {
		if p.Kind == access.Skipped {
			continue
		}
		if p.Kind == access.Failed {
			state = wire.MissingHost_FAILED
		}
		if count++; count <= named {
			reasons = append(reasons, p.Path+": "+p.Reason)
		}
	}
	if count == 0 {
		return nil
	}
	if count > named {
		reasons = append(reasons, fmt.Sprintf("and %d more", count-named))
	}
	if stats.Files > 0 {
		state = wire.MissingHost_PARTIAL
	}
	return &unreadError{state, strings.Join(reasons, "; ")}
}
