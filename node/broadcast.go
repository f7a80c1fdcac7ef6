package node

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/vri"
)

// broadcast is a peer's copy of a Broadcast's rows: packed batches, each after
// its length. A peer pulls them from its next hop towards the proxy, so they
// spread along a tree, and from the proxy itself if that hop fails.
type broadcast struct {
	a       *attempt
	place   *wire.Place
	data    []byte
	whole   bool
	err     error
	changed signal
	cancel  func()
	// retried says that a pull from the proxy has already failed once.
	retried bool
}

func (a *attempt) broadcast(namespace string) *broadcast {
	b := a.broadcasts[namespace]
	if b != nil {
		return b
	}
	b = &broadcast{a: a, place: a.place(namespace), cancel: func() {}}
	a.broadcasts[namespace] = b
	a.cleanup.add(b.drop)
	if proxy := a.q.proxyID(); a.q.proxy == nil {
		hop, ok := a.n.dht.NextHop(dht.KeyOf(proxy))
		if !ok {
			hop = proxy
		}
		b.pull(hop)
	}
	return b
}

func (a *attempt) dropBroadcasts() {
	for _, ns := range a.q.plan.Namespaces {
		if b := a.broadcasts[ns.Name]; b != nil {
			b.drop()
			delete(a.broadcasts, ns.Name)
		}
	}
}

func (b *broadcast) drop() {
	b.cancel()
	b.data, b.err = nil, errEnded
	b.changed.notify()
}

func (b *broadcast) pull(from vri.PeerID) {
	request := wire.Marshal(&wire.Pull{Place: b.place, Offset: uint64(len(b.data))})
	b.cancel = b.a.n.dht.Call(from, pullService, vri.Data, request, decodeReply(func(got *wire.Pulled, err error) {
		have := uint64(len(b.data) + len(got.Data))
		if err == nil && (have > limits.BroadcastBytes || len(got.Data) == 0 && !got.Last) {
			err = errors.New("the reply is malformed")
		}
		switch proxy := b.a.q.proxyID(); {
		case err == nil:
			if b.data, b.whole = append(b.data, got.Data...), got.Last; !b.whole {
				b.pull(from)
			}
		case from != proxy:
			b.pull(proxy)
		case !b.retried:
			// The first call after two peers have lost touch can fail though both are up.
			b.retried = true
			b.pull(proxy)
		default:
			b.err = &hostError{fmt.Errorf("fetching %s from the proxy: %w", b.place.Namespace, err)}
		}
		b.changed.notify()
	}))
}

func (n *Node) onPull(r *dht.Request, pull *wire.Pull) {
	a, err := n.find(pull.Place)
	if err == nil && !a.q.plan.broadcasts[string(pull.Place.Namespace)] {
		err = fmt.Errorf("namespace %q is not a broadcast", pull.Place.Namespace)
	}
	if err != nil {
		r.Fail(err)
		return
	}
	release := a.q.hold()
	r.OnCancel(release)
	b := a.broadcast(string(pull.Place.Namespace))
	b.changed.when(func() bool {
		have := uint64(len(b.data))
		switch {
		case b.err != nil:
			r.Fail(b.err)
		case pull.Offset < have || b.whole:
			start := min(pull.Offset, have)
			end := min(start+limits.ChunkBytes, have)
			r.Reply(wire.Marshal(&wire.Pulled{Data: b.data[start:end], Last: b.whole && end == have}))
		default:
			return false
		}
		release()
		return true
	})
}

// broadcastWriter collects a Broadcast's rows on the proxy.
type broadcastWriter struct {
	to   *broadcast
	mu   sync.Mutex
	held []byte // batches not yet packed
	data []byte
}

func (w *broadcastWriter) write(_ int, b *batch.Batch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return wire.Pieces(b, func(piece *batch.Batch) error {
		if w.held = piece.Encode(w.held); len(w.held) < limits.ChunkBytes {
			return nil
		}
		return w.pack()
	})
}

func (w *broadcastWriter) pack() error {
	packed := pack(w.held, true)
	w.held = w.held[:0]
	w.data = append(binary.AppendUvarint(w.data, uint64(len(packed))), packed...)
	if len(w.data) > limits.BroadcastBytes {
		return &expr.Error{Message: fmt.Sprintf("the rows broadcast as %s are over the limit of %d MB; "+
			"filter them, or rehash both sides of the join with --set join=symmetric", w.to.place.Namespace, limits.BroadcastBytes>>20)}
	}
	return nil
}

func (w *broadcastWriter) flush() ([]byte, error) {
	if err := w.pack(); err != nil {
		return nil, err
	}
	b := w.to
	b.a.n.rt.Post(func() {
		if b.err == nil {
			b.data, b.whole = w.data, true
			b.changed.notify()
		}
	})
	return nil, nil
}

// broadcastReader is a rowSource over a broadcast, once all of it is here.
type broadcastReader struct {
	from   *broadcast
	offset int
}

func (r *broadcastReader) next(buf *[]byte) ([]byte, error) {
	var packed []byte
	b := r.from
	err := b.changed.await(b.a.n.rt, func() (bool, error) {
		if b.err != nil || !b.whole || r.offset == len(b.data) {
			return b.err != nil || b.whole, b.err
		}
		rest := b.data[r.offset:]
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return true, errors.New("a broadcast is malformed")
		}
		packed = rest[n:][:size]
		r.offset += n + len(packed)
		if b.a.q.proxy == nil {
			b.a.work.BytesSent += int64(len(packed))
		}
		return true, nil
	})
	if err != nil || packed == nil {
		return nil, err
	}
	return unpack(packed, buf)
}

func (*broadcastReader) close() {}
