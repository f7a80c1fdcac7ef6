// Package session speaks the proxy's side of the client protocol over one
// connection: a hello, then queries and publications one after another. Closing
// the connection cancels the one in progress.
package session

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/node"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/vri"
)

// Serve answers an authenticated client until it leaves, and closes conn.
func Serve(rt vri.Runtime, n *node.Node, conn net.Conn) {
	defer conn.Close()
	var hello *wire.Hello
	if !vri.OnLoop(rt, func() { hello = n.Hello() }) || wire.WriteMessage(conn, wire.HelloFrame, hello) != nil {
		return
	}
	in := bufio.NewReader(conn)
	for {
		_ = conn.SetDeadline(time.Now().Add(limits.ClientIdle))
		kind, payload, err := wire.ReadFrame(in, nil, max(limits.QueryFrameBytes, limits.PublishFrameBytes))
		if err == nil && kind == wire.PublishFrame {
			if !publish(rt, n.Published(), conn, in, payload) {
				return
			}
			continue
		}
		if err == nil && kind == wire.TableFrame {
			if err = describeTable(rt, n, conn, payload); err == nil {
				continue
			}
		}
		if err == nil && kind != wire.QueryFrame {
			err = fmt.Errorf("a frame of kind %q cannot start a request", kind)
		}
		if err != nil {
			Refuse(conn, err)
			return
		}
		signed, inputs, err := readQuery(in, payload)
		if err != nil {
			Refuse(conn, err)
			return
		}
		_ = conn.SetDeadline(time.Time{})
		if !run(rt, n, conn, in, signed, inputs) {
			return
		}
	}
}

// Refuse tells a client why it will not be served.
func Refuse(conn net.Conn, why error) {
	if errors.Is(why, io.EOF) {
		return
	}
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_ = wire.WriteMessage(conn, wire.EndFrame, &wire.End{Status: wire.End_REFUSED, Reason: wire.Text(why.Error())})
}

func readFrame(in io.Reader, want wire.FrameKind, limit int) ([]byte, error) {
	kind, payload, err := wire.ReadFrame(in, nil, limit)
	if err == nil && kind != want {
		err = fmt.Errorf("expected a frame of kind %q, not %q", want, kind)
	}
	return payload, err
}

func readQuery(in io.Reader, payload []byte) (*wire.SignedQuery, [][][]byte, error) {
	if len(payload) > limits.QueryFrameBytes {
		return nil, nil, fmt.Errorf("a query of %d bytes is over the limit of %d", len(payload), limits.QueryFrameBytes)
	}
	signed, query := &wire.SignedQuery{}, &wire.Query{}
	if err := errors.Join(proto.Unmarshal(payload, signed), proto.Unmarshal(signed.Query, query)); err != nil {
		return nil, nil, fmt.Errorf("the query is malformed or was altered: %w", err)
	}
	const frameCost = 64 // so that empty frames are bounded too
	inputs, total := make([][][]byte, len(query.Inputs)), 0
	for i, input := range query.Inputs {
		for range input.Frames {
			rows, err := readFrame(in, wire.RowsFrame, limits.FrameBytes)
			if err != nil {
				return nil, nil, err
			}
			if total += len(rows) + frameCost; total > limits.InputBytes {
				return nil, nil, fmt.Errorf("the client's tables are over the limit of %d MB", limits.InputBytes>>20)
			}
			inputs[i] = append(inputs[i], rows)
		}
	}
	return signed, inputs, nil
}

// run conducts one query, and reports whether the client has begun another.
func run(rt vri.Runtime, n *node.Node, conn net.Conn, in *bufio.Reader, signed *wire.SignedQuery, inputs [][][]byte) bool {
	out := &reply{conn: conn, ended: make(chan *wire.End, 1)}
	var cancel func()
	if !vri.OnLoop(rt, func() { cancel = n.Submit(signed, inputs, out) }) {
		return false
	}
	over := make(chan struct{})
	defer close(over)
	go out.pulse(rt, over)
	// A client sends nothing while its query runs, so this read notices it leave.
	next := make(chan bool, 1)
	go func() {
		_, err := in.Peek(1)
		next <- err == nil
	}()
	select {
	case <-next:
		rt.Post(cancel)
		return false
	case end := <-out.ended:
		_ = conn.SetDeadline(time.Now().Add(limits.ClientIdle))
		return out.finish(end) == nil && <-next
	}
}

// reply is a node.Client that writes frames.
type reply struct {
	conn  net.Conn
	begin atomic.Pointer[wire.Begin] // until it is written
	ended chan *wire.End

	mu       sync.Mutex
	finished bool
}

func (r *reply) Begin(schema batch.Schema) {
	r.begin.Store(&wire.Begin{Columns: wire.FromSchema(schema)})
}

func (r *reply) End(end *wire.End) { r.ended <- end }

func (r *reply) Rows(frame []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished {
		return net.ErrClosed
	}
	if err := r.writeBegin(); err != nil {
		return err
	}
	return wire.WriteFrame(r.conn, frame)
}

// pulse shows the client that the loop still runs, so that it can tell a slow
// query from a frozen proxy.
func (r *reply) pulse(rt vri.Runtime, over <-chan struct{}) {
	for alive := true; alive; {
		select {
		case <-over:
			return
		case <-time.After(limits.ProxyPulse):
		}
		alive = vri.OnLoop(rt, func() {})
		r.mu.Lock()
		alive = alive && !r.finished && wire.WriteFrame(r.conn, wire.NewFrame(nil, wire.AliveFrame)) == nil
		r.mu.Unlock()
	}
}

func (r *reply) finish(end *wire.End) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = true
	if end.Status == wire.End_FINISHED {
		if err := r.writeBegin(); err != nil {
			return err
		}
	}
	return wire.WriteMessage(r.conn, wire.EndFrame, end)
}

func (r *reply) writeBegin() error {
	if begin := r.begin.Swap(nil); begin != nil {
		return wire.WriteMessage(r.conn, wire.BeginFrame, begin)
	}
	return nil
}
