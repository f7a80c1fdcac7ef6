package pcap

import (
	"encoding/binary"
	"slices"

	"github.com/pierql/pier/internal/limits"
)

const (
	tlsHandshakeRecord = 22
	tlsClientHello     = 1
	tlsRecordHeader    = 5
	tlsHandshakeHeader = 4
)

// flow is one direction of a connection.
type flow struct {
	addrs [32]byte
	ports uint32
	proto uint8
}

func flowOf(data []byte, d *datagram) flow {
	f := flow{ports: binary.BigEndian.Uint32(data[d.body:]), proto: d.proto}
	if d.version == 4 {
		copy(f.addrs[:], data[d.header+12:d.header+20])
	} else {
		copy(f.addrs[:], data[d.header+8:d.header+40])
	}
	return f
}

// assembly is the start of a stream, put together from pieces in any order.
type assembly struct {
	flow flow
	// origin tells the stream from an earlier one of the same flow: TCP's first
	// sequence number, or the start of QUIC's connection id.
	origin uint32
	bytes  []byte
	have   []bool
	whole  int // how many leading bytes are all there
}

func (a *assembly) add(at uint64, piece []byte) {
	if at >= limits.ClientHelloBytes {
		return
	}
	end := min(int(at)+len(piece), limits.ClientHelloBytes)
	if known := len(a.bytes); end > known {
		a.bytes, a.have = slices.Grow(a.bytes, end-known)[:end], slices.Grow(a.have, end-known)[:end]
		clear(a.have[known:])
	}
	copy(a.bytes[at:], piece)
	for i := int(at); i < end; i++ {
		a.have[i] = true
	}
	for a.whole < len(a.have) && a.have[a.whole] {
		a.whole++
	}
}

// hellos finds the server names in a capture's ClientHellos. It must be shown
// the packets in order, since a ClientHello may span several.
type hellos struct {
	pending map[flow]*assembly
	ring    []*assembly // in order of age from next on, finished ones included
	next    int
	scratch []byte
	quic    initialOpener
}

// serverName is the name in the ClientHello that d completes, if any. It lasts
// until the next call.
func (h *hellos) serverName(data []byte, d *datagram) []byte {
	payload := d.payload(data)
	switch {
	case len(payload) == 0:
		return nil
	case d.proto == protoUDP:
		return h.inQUIC(data, d, payload)
	}
	starts := len(payload) > tlsRecordHeader && payload[0] == tlsHandshakeRecord && payload[1] == 3 && payload[tlsRecordHeader] == tlsClientHello
	if starts {
		// What a short capture lacks will never come, so the name is taken now.
		if hello, whole := h.unframe(payload); whole || d.short {
			return nameInHello(hello)
		}
	} else if len(h.pending) == 0 {
		return nil
	}
	f, seq := flowOf(data, d), binary.BigEndian.Uint32(data[d.body+4:])
	a := h.pending[f]
	if starts && (a == nil || a.origin != seq) {
		a = h.begin(f, seq)
	}
	if a == nil {
		return nil
	}
	a.add(uint64(seq-a.origin), payload)
	hello, whole := h.unframe(a.bytes[:a.whole])
	if !whole && !d.short && a.whole < limits.ClientHelloBytes {
		return nil
	}
	delete(h.pending, f)
	return nameInHello(hello)
}

// begin starts an assembly, in the place of the oldest once there are enough.
func (h *hellos) begin(f flow, origin uint32) *assembly {
	if h.pending == nil {
		h.pending = map[flow]*assembly{}
	}
	if h.next == len(h.ring) {
		h.ring = append(h.ring, new(assembly))
	}
	a := h.ring[h.next]
	h.next = (h.next + 1) % limits.PendingClientHellos
	if h.pending[a.flow] == a {
		delete(h.pending, a.flow)
	}
	*a = assembly{flow: f, origin: origin, bytes: a.bytes[:0], have: a.have[:0]}
	h.pending[f] = a
	return a
}

// unframe joins the bodies of the handshake records that start a stream, and
// reports whether they hold a whole message.
func (h *hellos) unframe(stream []byte) (hello []byte, whole bool) {
	h.scratch = h.scratch[:0]
	for len(stream) > tlsRecordHeader && stream[0] == tlsHandshakeRecord && !isWholeMessage(h.scratch) {
		end := min(tlsRecordHeader+be16(stream, 3), len(stream))
		h.scratch, stream = append(h.scratch, stream[tlsRecordHeader:end]...), stream[end:]
	}
	return h.scratch, isWholeMessage(h.scratch)
}

func isWholeMessage(msg []byte) bool {
	return len(msg) >= tlsHandshakeHeader && len(msg)-tlsHandshakeHeader >= int(msg[1])<<16|be16(msg, 2)
}

// nameInHello reads the server_name extension of a ClientHello, which may be cut.
func nameInHello(hello []byte) []byte {
	const versionAndRandom, serverNameExtension, hostName = 34, 0, 0
	at := tlsHandshakeHeader + versionAndRandom
	if at >= len(hello) || hello[0] != tlsClientHello {
		return nil
	}
	if at += 1 + int(hello[at]); at+2 > len(hello) { // session id
		return nil
	}
	if at += 2 + be16(hello, at); at >= len(hello) { // cipher suites
		return nil
	}
	at += 1 + int(hello[at]) + 2 // compression methods, length of the extensions
	for ; at+9 <= len(hello); at += 4 + be16(hello, at+2) {
		if be16(hello, at) == serverNameExtension {
			if end := at + 9 + be16(hello, at+7); hello[at+6] == hostName && end <= len(hello) {
				return hello[at+9 : end]
			}
			return nil
		}
	}
	return nil
}
