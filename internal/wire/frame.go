package wire

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"
)

// FrameKind says what a frame of the client protocol holds.
type FrameKind byte

// The kinds of frame.
const (
	HelloFrame FrameKind = 'H' // Hello
	QueryFrame FrameKind = 'Q' // SignedQuery
	BeginFrame FrameKind = 'B' // Begin
	RowsFrame  FrameKind = 'R' // batches, end to end
	EndFrame   FrameKind = 'E' // End
	AliveFrame FrameKind = 'A' // nothing

	PublishFrame FrameKind = 'P' // PublishRequest
	WantedFrame  FrameKind = 'W' // PublishWanted
	SegmentFrame FrameKind = 'S' // a segment
	TableFrame   FrameKind = 'T' // TableRequest, or PublishedTable
)

const frameHeader = 5

// Marshal encodes a message. Encoding fails only on a string field that is not
// UTF-8, so text from outside goes in a bytes field or through Text.
func Marshal(m proto.Message) []byte {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		panic(fmt.Sprintf("encoding %T: %v", m, err))
	}
	return data
}

// NewFrame starts a frame in buf's storage. The caller appends the payload and
// passes the whole to WriteFrame.
func NewFrame(buf []byte, kind FrameKind) []byte { return append(buf[:0], byte(kind), 0, 0, 0, 0) }

// Payload is what follows a frame's header.
func Payload(frame []byte) []byte { return frame[frameHeader:] }

// WriteFrame writes a frame that NewFrame started.
func WriteFrame(w io.Writer, frame []byte) error {
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-frameHeader))
	_, err := w.Write(frame)
	return err
}

// WriteMessage writes a frame that holds m.
func WriteMessage(w io.Writer, kind FrameKind, m proto.Message) error {
	return WriteFrame(w, append(NewFrame(nil, kind), Marshal(m)...))
}

// ReadFrame reads a frame of at most limit bytes into buf's storage. Memory is
// taken as the bytes arrive, not as the header promises them.
func ReadFrame(r io.Reader, buf []byte, limit int) (FrameKind, []byte, error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[1:]))
	if size > int64(limit) {
		return 0, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	}
	const firstRead = 1 << 20
	buf = buf[:0]
	for have := 0; have < int(size); have = len(buf) {
		step := min(int(size)-have, max(have, firstRead))
		buf = slices.Grow(buf, step)[:have+step]
		if _, err := io.ReadFull(r, buf[have:]); err != nil {
			return 0, nil, err
		}
	}
	return FrameKind(header[0]), buf, nil
}
