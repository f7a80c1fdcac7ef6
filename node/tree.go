package node

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec"
)

// tree is a peer's role in the tree that a stage's answers climb.
type tree struct{ n *Node }

// Answer implements dht.Gatherer.
func (t tree) Answer(r *dht.Request) { decodeRequest(r, t.n.onAsk) }

// Combine implements dht.Gatherer. What it leaves out is not lost: the proxy
// asks the hosts that no answer lists.
func (t tree) Combine(body []byte, parts [][]byte, done func([]byte)) {
	merged := &wire.Answer{Work: &wire.Work{}}
	var rows [][]byte
	for _, encoded := range parts {
		part, err := t.n.decodeAnswer(encoded)
		if err != nil {
			continue
		}
		merged.Hosts = append(merged.Hosts, part.Hosts...)
		merged.Exceptions = append(merged.Exceptions, part.Exceptions...)
		merged.Streamers = append(merged.Streamers, part.Streamers...)
		merged.Failure = cmp.Or(merged.Failure, part.Failure)
		addWork(merged.Work, part.Work)
		if len(part.Rows) > 0 {
			rows = append(rows, part.Rows)
		}
	}
	t.n.reduce(body, rows, func(rows [][]byte) {
		for _, r := range rows {
			merged.Rows = append(merged.Rows, r...)
		}
		if proto.Size(merged) > limits.TreeBytes {
			merged = &wire.Answer{Failure: merged.Failure}
		}
		done(wire.Marshal(merged))
	})
}

// decodeAnswer counts an answer's own bytes as sent, unless it is this peer's.
func (n *Node) decodeAnswer(encoded []byte) (*wire.Answer, error) {
	answer := &wire.Answer{}
	if err := proto.Unmarshal(encoded, answer); err != nil {
		return nil, err
	}
	if answer.Work != nil && (len(answer.Hosts) != 1 || answer.Hosts[0] != n.id) {
		answer.Work.BytesSent += int64(len(encoded))
	}
	return answer, nil
}

// reduce applies a tree's combining operator to the rows of several answers.
// Where it cannot, the rows travel on as they are, which is as correct.
func (n *Node) reduce(encodedAsk []byte, rows [][]byte, done func([][]byte)) {
	a, g, op := n.treeOf(encodedAsk)
	if len(rows) < 2 || op == nil || opgraph.Combiner(op) == nil {
		done(rows)
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	a.cleanup.add(cancel)
	env := a.env(g)
	env.Analyze = false
	var mu sync.Mutex
	var reduced []byte
	a.task(func() error {
		return exec.Combine(ctx, env, op, newReader(n.rt, op.Schema, &listedRows{rows: rows}), func(_ int, b *batch.Batch) error {
			mu.Lock()
			defer mu.Unlock()
			if reduced = b.Encode(reduced); len(reduced) > limits.TreeBytes {
				return errors.New("the rows do not reduce")
			}
			return nil
		})
	}, func(err error) {
		if err == nil {
			rows = [][]byte{reduced}
		}
		done(rows)
	})
}

// treeOf finds the Tree that an Ask names, if this peer has planned the query.
func (n *Node) treeOf(encodedAsk []byte) (*attempt, *opgraph.Graph, *opgraph.Op) {
	ask, spec := &wire.Ask{}, &wire.Query{}
	if proto.Unmarshal(encodedAsk, ask) != nil || proto.Unmarshal(ask.Query.GetQuery(), spec) != nil {
		return nil, nil, nil
	}
	q := n.queries[string(spec.Id)]
	if q == nil || q.attempt == nil {
		return nil, nil, nil
	}
	g, op := q.plan.sink(ask.GetSink())
	if op == nil || op.Spec.Keyword() != "tree" {
		return nil, nil, nil
	}
	return q.attempt, g, op
}

// treeWriter holds a Tree's rows to travel with the answer. If they are many, or
// cannot be merged and are slow to come, it streams them all to the proxy instead.
type treeWriter struct {
	s       *sink
	toProxy *stream

	mu        sync.Mutex
	held      []byte
	streaming bool
	flushed   bool
}

func newTreeWriter(s *sink, toProxy *stream) *treeWriter {
	w := &treeWriter{s: s, toProxy: toProxy}
	if opgraph.Combiner(s.op) == nil {
		w.trickle()
	}
	return w
}

// trickle sends the rows that are held, now and then, until the sink ends.
func (w *treeWriter) trickle() {
	w.s.a.n.rt.After(limits.StreamDelay, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.flushed || w.s.answer != nil {
			return
		}
		if len(w.held) > 0 && w.toProxy.hasCredit() {
			w.toProxy.launch(pack(w.held, false))
			w.held, w.streaming = nil, true
		}
		w.trickle()
	})
}

func (w *treeWriter) write(_ int, b *batch.Batch) error {
	return wire.Pieces(b, func(piece *batch.Batch) error {
		if full := w.hold(piece); full != nil {
			return w.toProxy.send(full)
		}
		return nil
	})
}

// hold adds rows, and returns all that are held once they are too many to keep.
func (w *treeWriter) hold(b *batch.Batch) (full []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held = b.Encode(w.held); len(w.held) > limits.TreeOwnBytes {
		full, w.held, w.streaming = w.held, nil, true
	}
	return full
}

func (w *treeWriter) flush() ([]byte, error) {
	w.mu.Lock()
	held, streaming := w.held, w.streaming
	w.held, w.flushed = nil, true
	w.mu.Unlock()
	if !streaming {
		return held, nil
	}
	if err := w.toProxy.send(held); err != nil {
		return nil, err
	}
	return nil, w.toProxy.drain()
}
