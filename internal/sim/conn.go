package sim

import (
	"bytes"
	"io"
	"net"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/session"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/node"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/vri/simulated"
)

// pipe is bytes on their way to a task.
type pipe struct {
	reader *simulated.Process
	data   bytes.Buffer
	closed bool
	resume func()
}

func (p *pipe) Read(b []byte) (int, error) {
	for p.data.Len() == 0 {
		if p.closed || !p.reader.Await(p.wait) {
			return 0, io.EOF
		}
	}
	return p.data.Read(b)
}

func (p *pipe) wait(resume func()) {
	if p.resume = resume; p.closed || p.data.Len() > 0 {
		p.wake()
	}
}

func (p *pipe) Write(b []byte) (int, error) {
	if p.closed {
		return 0, net.ErrClosed
	}
	defer p.wake()
	return p.data.Write(b)
}

func (p *pipe) close() {
	p.closed = true
	p.wake()
}

func (p *pipe) wake() {
	if resume := p.resume; resume != nil {
		p.resume = nil
		resume()
	}
}

// end is one side of a connection, as a net.Conn with no deadlines.
type end struct {
	io.Reader
	io.Writer
	io.Closer
	addr
}

type addr string

func (addr) Network() string                  { return "sim" }
func (a addr) String() string                 { return string(a) }
func (a addr) LocalAddr() net.Addr            { return a }
func (a addr) RemoteAddr() net.Addr           { return a }
func (addr) SetDeadline(time.Time) error      { return nil }
func (addr) SetReadDeadline(time.Time) error  { return nil }
func (addr) SetWriteDeadline(time.Time) error { return nil }

// conn joins a client to a proxy. The daemon's own session serves it, as a task,
// except that queries go straight to the node: a session runs them on goroutines.
type conn struct {
	operator *Operator
	rt       *simulated.Process
	node     *node.Node

	fromClient, toSession, toClient pipe
	cancel                          func()
}

func dial(o *Operator) net.Conn {
	rt, name := o.Via.Runtime, addr(o.Via.Name)
	c := &conn{operator: o, rt: rt, node: o.Via.Node, cancel: func() {}}
	c.fromClient.reader, c.toSession.reader, c.toClient.reader = o.fleet.Outside(), rt, o.fleet.Outside()
	o.conns = append(o.conns, c)
	o.fleet.Outside().Go(c.dispatch)
	rt.Go(func() { session.Serve(rt, c.node, end{&c.toSession, &c.toClient, c, name}) })
	rt.OnCrash(func() { c.Close() })
	return end{&c.toClient, &c.fromClient, c, name}
}

// Close ends the connection from either side.
func (c *conn) Close() error {
	c.fromClient.close()
	c.toSession.close()
	c.toClient.close()
	c.operator.conns = slices.DeleteFunc(c.operator.conns, func(other *conn) bool { return other == c })
	c.rt.Post(func() { c.cancel() })
	return nil
}

func (c *conn) dispatch() {
	defer c.Close()
	for {
		kind, payload, err := c.readFrame()
		switch {
		case err != nil:
		case kind == wire.QueryFrame:
			err = c.submit(payload)
		default:
			err = wire.WriteFrame(&c.toSession, append(wire.NewFrame(nil, kind), payload...))
		}
		if err != nil {
			return
		}
	}
}

func (c *conn) readFrame() (wire.FrameKind, []byte, error) {
	return wire.ReadFrame(&c.fromClient, nil, limits.InputBytes)
}

func (c *conn) submit(payload []byte) error {
	signed, query := &wire.SignedQuery{}, &wire.Query{}
	if err := proto.Unmarshal(payload, signed); err != nil {
		return err
	}
	if err := proto.Unmarshal(signed.Query, query); err != nil {
		return err
	}
	inputs := make([][][]byte, len(query.Inputs))
	for i, input := range query.Inputs {
		for range input.Frames {
			_, rows, err := c.readFrame()
			if err != nil {
				return err
			}
			inputs[i] = append(inputs[i], rows)
		}
	}
	c.rt.Post(func() {
		if r := (&reply{conn: c}); !c.toClient.closed {
			cancel := c.node.Submit(signed, inputs, r)
			c.cancel = func() {
				if !r.ended {
					r.ended = true
					cancel()
				}
			}
		}
	})
	return nil
}

// reply is a node.Client that writes frames.
type reply struct {
	*conn
	begin *wire.Begin // until it is written
	ended bool
}

func (r *reply) Begin(schema batch.Schema) { r.begin = &wire.Begin{Columns: wire.FromSchema(schema)} }

func (r *reply) Rows(frame []byte) error {
	if stall := r.operator.Stall; stall > 0 && !r.rt.Await(func(resume func()) { r.rt.After(stall, resume) }) || r.ended {
		return net.ErrClosed
	}
	r.writeBegin()
	return wire.WriteFrame(&r.toClient, frame)
}

func (r *reply) End(end *wire.End) {
	if r.ended = true; end.Status == wire.End_FINISHED {
		r.writeBegin()
	}
	_ = wire.WriteMessage(&r.toClient, wire.EndFrame, end) // The client may have left.
}

func (r *reply) writeBegin() {
	if r.begin != nil {
		_ = wire.WriteMessage(&r.toClient, wire.BeginFrame, r.begin)
		r.begin = nil
	}
}
