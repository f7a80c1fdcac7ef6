package kad

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/pierql/pier/internal/limits"
)

// On a lane, each message follows a varint: its length plus one. A zero byte
// between messages is padding.
const (
	// shortestWrite makes a packet long enough to draw a stateless reset from a
	// peer that has restarted. quic-go ignores packets of 42 bytes or fewer.
	shortestWrite = 24
	// messageOverhead is about what a waiting message costs beside its bytes.
	messageOverhead = 64
)

func cost(msg []byte) int { return len(msg) + messageOverhead }

func errTooLarge(size uint64) error {
	return fmt.Errorf("a message of %d bytes is over the limit of %d", size, limits.MessageBytes)
}

// writeMessages writes and flushes. A bufio.Writer keeps its first error for Flush.
func writeMessages(w *bufio.Writer, msgs [][]byte) error {
	written := 0
	for _, msg := range msgs {
		_, _ = w.Write(binary.AppendUvarint(w.AvailableBuffer(), uint64(len(msg))+1))
		_, _ = w.Write(msg)
		written += 1 + len(msg)
	}
	for range shortestWrite - written {
		_ = w.WriteByte(0)
	}
	return w.Flush()
}

func readMessage(r *bufio.Reader) ([]byte, error) {
	for {
		header, err := binary.ReadUvarint(r)
		switch {
		case err != nil:
			return nil, err
		case header == 0:
			continue
		case header-1 > limits.MessageBytes:
			return nil, errTooLarge(header - 1)
		}
		msg := make([]byte, header-1)
		_, err = io.ReadFull(r, msg)
		return msg, err
	}
}
