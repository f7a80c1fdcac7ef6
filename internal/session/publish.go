package session

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/published"
	"github.com/pierql/pier/published/layout"
	"github.com/pierql/pier/vri"
)

var errStopped = errors.New("the peer is stopping")

// publishing is one publication, renewal or withdrawal.
type publishing struct {
	rt    vri.Runtime
	store *published.Store
	conn  net.Conn
	in    *bufio.Reader
}

// publish conducts a request, and reports whether the connection can take another.
func publish(rt vri.Runtime, store *published.Store, conn net.Conn, in *bufio.Reader, payload []byte) bool {
	p := &publishing{rt: rt, store: store, conn: conn, in: in}
	end := &wire.End{}
	err := p.run(payload)
	if err != nil {
		end.Status, end.Reason = wire.End_FAILED, wire.Text(err.Error())
		if errors.Is(err, published.ErrSuperseded) {
			end.Status = wire.End_BAD_QUERY
		}
	}
	return p.write(wire.EndFrame, end) == nil && err == nil
}

func (p *publishing) write(kind wire.FrameKind, m proto.Message) error {
	_ = p.conn.SetWriteDeadline(time.Now().Add(limits.PublishWait))
	return wire.WriteMessage(p.conn, kind, m)
}

// await starts something on the loop and waits for its outcome.
func (p *publishing) await(start func(done func(error))) error {
	var outcome error
	if !p.rt.Await(func(resume func()) {
		start(func(err error) {
			outcome = err
			resume()
		})
	}) {
		return errStopped
	}
	return outcome
}

func (p *publishing) run(payload []byte) error {
	if p.store == nil {
		return errors.New("publishing needs a fleet to hold the rows")
	}
	request := &wire.PublishRequest{}
	if err := proto.Unmarshal(payload, request); err != nil {
		return fmt.Errorf("the request is malformed: %w", err)
	}
	if len(request.Manifest) == 0 {
		return p.await(func(done func(error)) { p.store.Withdraw(request.Lease, done) })
	}
	if err := checkManifest(request.Manifest); err != nil {
		return err
	}
	var upload *published.Upload
	var wanted []int
	err := p.await(func(done func(error)) {
		p.store.Offer(request.Lease, request.Manifest, func(u *published.Upload, w []int, err error) {
			upload, wanted = u, w
			done(err)
		})
	})
	if err != nil {
		return err
	}
	defer p.rt.Post(upload.Abort)
	for some := range slices.Chunk(wanted, limits.WantedSegments) {
		if err := p.receive(upload, some); err != nil {
			return err
		}
	}
	return p.await(upload.Commit)
}

// checkManifest keeps out what would fail every query of the table, since holders
// check only what they need themselves.
func checkManifest(encoded []byte) error {
	manifest := &wire.Manifest{}
	if err := proto.Unmarshal(encoded, manifest); err != nil {
		return fmt.Errorf("the manifest is malformed: %w", err)
	}
	_, err := layout.Open([]layout.Part{{Publisher: "the client", Manifest: manifest}}, nil)
	return err
}

// receive asks for segments and passes each on before it reads the next, so a
// client goes no faster than the holders.
func (p *publishing) receive(upload *published.Upload, wanted []int) error {
	ask := &wire.PublishWanted{}
	for _, segment := range wanted {
		ask.Segments = append(ask.Segments, uint32(segment))
	}
	if err := p.write(wire.WantedFrame, ask); err != nil {
		return err
	}
	// After a failure the rest is read and dropped, or the client would not hear why.
	var failure error
	for _, segment := range wanted {
		_ = p.conn.SetReadDeadline(time.Now().Add(limits.PublishWait))
		data, err := readFrame(p.in, wire.SegmentFrame, limits.HeldSegmentBytes)
		if err != nil {
			return err
		}
		if failure == nil {
			failure = p.await(func(done func(error)) { upload.Put(segment, data, done) })
		}
	}
	return failure
}
