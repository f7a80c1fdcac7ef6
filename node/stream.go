package node

import (
	"errors"
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

var (
	errEnough     = errors.New("the receiver needs no more rows")
	errSuperseded = errors.New("it restarted, or was given up on, after it had begun to send rows")
	errRowTooBig  = fmt.Errorf("a row or an aggregate's state is over the limit of %d MB", limits.RowBytes>>20)
)

// lostPeerError says that a peer that this one depends on has stopped answering.
type lostPeerError struct {
	peer vri.PeerID
	err  error
}

func (e *lostPeerError) Error() string { return "it lost touch with another peer: " + e.err.Error() }

// outlet is the streams by which some rows leave this peer.
type outlet struct {
	a       *attempt
	streams []*stream
}

// stream carries rows to one receiver, a few chunks at a time. Each chunk is a
// call, and its reply is the credit for the next.
type stream struct {
	a     *attempt
	to    vri.Peer
	place *wire.Place

	// calls holds the way to cancel each slot's call, or nil if the slot is free.
	calls   [limits.ChunkSlots]func()
	err     error
	changed signal
	used    bool
}

func (o *outlet) newStream(to vri.Peer, place *wire.Place) *stream {
	st := &stream{a: o.a, to: to, place: place}
	o.streams = append(o.streams, st)
	return st
}

func (o *outlet) shut() {
	for _, st := range o.streams {
		st.fail(errEnded)
	}
}

func (st *stream) local() bool { return st.to.ID == st.a.n.self }

// send queues encoded batches, which it copies, once there is credit. It runs in
// a task.
func (st *stream) send(rows []byte) error {
	if len(rows) == 0 {
		return nil
	}
	if len(rows) > limits.RowBytes {
		return errRowTooBig
	}
	packed := pack(rows, !st.local())
	return st.changed.await(st.a.n.rt, func() (bool, error) {
		if st.hasCredit() {
			st.launch(packed)
			return true, nil
		}
		return st.err != nil, st.err
	})
}

// drain waits until the receiver holds every chunk. It runs in a task.
func (st *stream) drain() error {
	return st.changed.await(st.a.n.rt, func() (bool, error) {
		for _, call := range st.calls {
			if call != nil {
				return false, nil
			}
		}
		return true, st.err
	})
}

func (st *stream) freeSlot() int {
	for slot, call := range st.calls {
		if call == nil {
			return slot
		}
	}
	return -1
}

func (st *stream) hasCredit() bool { return st.err == nil && st.freeSlot() >= 0 }

func (st *stream) launch(packed []byte) {
	if !st.used && !st.local() {
		st.a.n.dht.Learn(st.to)
	}
	st.used = true
	st.transmit(st.freeSlot(), packed)
}

func (st *stream) transmit(slot int, packed []byte) {
	size := min(len(packed), 2*limits.ChunkBytes)
	chunk := &wire.Chunk{Place: st.place, Run: st.a.run, Slot: uint32(slot), Data: packed[:size], More: size < len(packed)}
	if !st.local() {
		st.a.work.BytesSent += int64(size)
	}
	st.calls[slot] = st.a.n.dht.Call(st.to.ID, chunkService, vri.Data, wire.Marshal(chunk), decodeReply(func(credit *wire.Credit, err error) {
		st.calls[slot] = nil
		switch {
		case err != nil:
			st.fail(&lostPeerError{st.to.ID, err})
		case credit.Verdict == wire.Credit_ENOUGH:
			st.fail(errEnough)
		case credit.Verdict == wire.Credit_SEND_AGAIN:
			st.transmit(slot, packed)
		case credit.Verdict != wire.Credit_TAKEN:
			st.fail(errSuperseded)
		case size < len(packed):
			st.transmit(slot, packed[size:])
		default:
			st.changed.notify()
		}
	}))
}

func (st *stream) fail(err error) {
	if st.err != nil {
		return
	}
	st.err = err
	for slot, cancel := range st.calls {
		if cancel != nil {
			cancel()
			st.calls[slot] = nil
		}
	}
	st.changed.notify()
}

// Packed rows are one of these bytes, then batches laid end to end.
const (
	packedPlain byte = iota
	packedS2
)

func pack(rows []byte, compress bool) []byte {
	const worthCompressing = 1 << 10
	if !compress || len(rows) < worthCompressing {
		return append(append(make([]byte, 0, 1+len(rows)), packedPlain), rows...)
	}
	packed := make([]byte, 1+s2.MaxEncodedLen(len(rows)))
	packed[0] = packedS2
	return packed[:1+len(s2.Encode(packed[1:], rows))]
}

// unpack returns the batches in packed, using *buf if they were compressed.
func unpack(packed []byte, buf *[]byte) ([]byte, error) {
	if len(packed) > 0 && packed[0] == packedPlain {
		return packed[1:], nil
	}
	if len(packed) == 0 || packed[0] != packedS2 {
		return nil, errors.New("a peer sent rows in an unknown form")
	}
	size, err := s2.DecodedLen(packed[1:])
	if err != nil {
		return nil, err
	}
	if size > limits.RowBytes {
		return nil, errRowTooBig
	}
	*buf, err = s2.Decode((*buf)[:cap(*buf)], packed[1:])
	return *buf, err
}
