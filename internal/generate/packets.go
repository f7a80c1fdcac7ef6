package generate

import (
	"bufio"
	"encoding/binary"
	"io"
	"net/netip"
	"strings"
	"time"
)

// snapLength keeps the headers, a DNS question and the start of a ClientHello.
const snapLength = 192

const (
	tcpFIN = 0x01
	tcpSYN = 0x02
	tcpRST = 0x04
	tcpPSH = 0x08
	tcpACK = 0x10

	icmp = 1
	tcp  = 6
	udp  = 17
)

var (
	be = binary.BigEndian

	serverNames = strings.Fields(`api.example.com www.example.com cdn.example.net auth.example.com metrics.example.org
		registry.example.net mail.example.com updates.example.org payments.example.net status.example.com
		search.example.org telemetry.example.net old-backup.example.org x9k2.example.net`)
	servicePorts = [...]uint16{443, 443, 80, 5432, 443, 6379, 22, 8080}
)

// endpoint is one side of a conversation.
type endpoint struct {
	ip   netip.Addr
	port uint16
	seq  uint32
	ttl  byte
}

// conversation is an exchange that is under way.
type conversation struct {
	proto          byte
	client, server endpoint
	name           string
	sent, packets  int
}

type packetWriter struct {
	logWriter
	frame, payload []byte
}

// Packets writes a pcap file of a server's traffic, a packet for each record:
// TCP connections with handshakes and ClientHellos, DNS lookups, pings and probes
// of closed ports. A few clients send most of it, some over IPv6.
func Packets(to io.Writer, o Options) error {
	const micros, version, ethernet = 0xa1b2c3d4, 4<<16 | 2, 1
	w := &packetWriter{logWriter: newLogWriter(o)}
	out := bufio.NewWriterSize(to, 64<<10)
	writeWords := func(words ...uint32) {
		buf := out.AvailableBuffer()
		for _, word := range words {
			buf = binary.LittleEndian.AppendUint32(buf, word)
		}
		_, _ = out.Write(buf) // an error lasts until Flush
	}
	writeWords(micros, version, 0, 0, snapLength, ethernet)
	var open [64]conversation
	for i := range o.Records {
		c := &open[w.IntN(len(open))]
		if c.sent == c.packets {
			*c = w.begin()
		}
		length := w.next(c)
		captured := min(length, snapLength)
		w.frame = append(w.frame, make([]byte, snapLength)...)[:captured]
		at := o.Start.Add(time.Duration(float64(o.Span) * float64(i) / float64(o.Records)))
		writeWords(uint32(at.Unix()), uint32(at.Nanosecond()/1000), uint32(captured), uint32(length))
		if _, err := out.Write(w.frame); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (w *packetWriter) begin() conversation {
	const clients, firstEphemeral = 50_000, 32768
	c := conversation{
		proto: tcp, packets: 8 + w.skewed(120), name: w.oneOf(serverNames),
		client: endpoint{netip.MustParseAddr(string(appendClient(nil, w.skewed(clients)))), uint16(firstEphemeral + w.IntN(28000)), w.Uint32(), byte(44 + w.IntN(16))},
		server: endpoint{netip.AddrFrom4([4]byte{10, 0, 1, byte(10 + w.skewed(4))}), servicePorts[w.skewed(len(servicePorts))], w.Uint32(), 64},
	}
	if c.client.ip.Is6() {
		c.server.ip = netip.AddrFrom16([16]byte{0: 0xfd, 15: 0x10})
	}
	switch kind := w.IntN(100); {
	case kind < 35:
		c.client.ip, c.client.ttl = netip.AddrFrom4([4]byte{10, 0, 1, 10}), 64
		c.proto, c.packets, c.server.ip, c.server.port = udp, 2, netip.AddrFrom4([4]byte{10, 0, 0, 2}), 53
	case kind < 40 && c.client.ip.Is4():
		c.proto, c.packets = icmp, 2
	case kind < 48:
		c.packets, c.server.port = 2, uint16(1+w.IntN(10_000))
	}
	return c
}

// next builds the start of a conversation's next frame, and returns its whole length.
func (w *packetWriter) next(c *conversation) int {
	from, to := &c.client, &c.server
	if c.sent++; c.sent == 2 || c.sent > 4 && w.IntN(3) > 0 {
		from, to = to, from
	}
	var size int
	switch c.proto {
	case udp:
		w.payload = be.AppendUint32(be.AppendUint16(be.AppendUint16(w.payload[:0], from.port), to.port), 0)
		w.payload = appendDNS(w.payload, c)
		size = len(w.payload)
		be.PutUint16(w.payload[4:], uint16(size))
	case icmp:
		const echoRequest, pingBytes = 8, 64
		w.payload, size = append(w.payload[:0], echoRequest*byte(2-c.sent)), pingBytes
	default:
		size = w.segment(c, from, to)
	}
	w.frame = appendMAC(appendMAC(w.frame[:0], to), from)
	if from.ip.Is4() {
		const dontFragment = 0x40
		w.frame = be.AppendUint16(append(w.frame, 0x08, 0x00, 0x45, 0), uint16(20+size))
		w.frame = append(w.frame, 0, byte(c.sent), dontFragment, 0, from.ttl, c.proto, 0, 0)
	} else {
		w.frame = append(be.AppendUint16(append(w.frame, 0x86, 0xdd, 0x60, 0, 0, 0), uint16(size)), c.proto, from.ttl)
	}
	w.frame, _ = from.ip.AppendBinary(w.frame) // it never fails
	w.frame, _ = to.ip.AppendBinary(w.frame)
	length := len(w.frame) + size
	w.frame = append(w.frame, w.payload...)
	return length
}

// appendMAC gives hosts of the network their own address, and others the router's.
func appendMAC(dst []byte, e *endpoint) []byte {
	last := byte(1)
	if e.ip.IsPrivate() {
		last = e.ip.As16()[15]
	}
	return append(dst, 0x02, 0x42, 0x0a, 0, 1, last)
}

// segment builds a TCP header and the start of its data, and returns their size.
func (w *packetWriter) segment(c *conversation, from, to *endpoint) int {
	const header, helloBytes, fullSegment = 20, 517, 1440
	flags, data, hello := byte(tcpACK), 0, false
	switch {
	case c.sent == 1:
		flags = tcpSYN
	case c.sent == 2 && c.packets == 2:
		flags |= tcpRST
	case c.sent == 2:
		flags |= tcpSYN
	case c.sent == c.packets:
		flags |= tcpFIN
	case c.sent == 4 && c.server.port == 443:
		flags, data, hello = flags|tcpPSH, helloBytes, true
	case from == &c.server:
		data = min(fullSegment, 40+w.IntN(3*fullSegment))
	case c.sent > 3 && w.IntN(4) == 0:
		flags, data = flags|tcpPSH, 30+w.IntN(500)
	}
	p := be.AppendUint16(be.AppendUint16(w.payload[:0], from.port), to.port)
	p = be.AppendUint32(be.AppendUint32(p, from.seq), to.seq*uint32(flags/tcpACK))
	p = append(p, header/4<<4, flags, 0xfa, 0xf0, 0, 0, 0, 0)
	if w.payload = p; hello {
		w.payload = w.appendHello(w.payload, c.name, helloBytes)
	}
	if from.seq += uint32(data); flags&(tcpSYN|tcpFIN) != 0 {
		from.seq++
	}
	return header + data
}

// appendHello appends a ClientHello of that size, up to the zeros that pad it.
func (w *packetWriter) appendHello(dst []byte, name string, size int) []byte {
	const paddingExtension = 21
	end := len(dst) + size
	appendRest := func() { dst = be.AppendUint16(dst, uint16(end-len(dst)-2)) }
	dst = append(dst, 22, 3, 1)
	appendRest()
	dst = append(dst, 1, 0)
	appendRest()
	dst = append(dst, 3, 3)
	for range 4 {
		dst = be.AppendUint64(dst, w.Uint64())
	}
	dst = append(dst, 0, 0, 4, 0x13, 0x01, 0xc0, 0x2f, 1, 0) // no session, two ciphers, no compression
	appendRest()
	n := byte(len(name))
	dst = append(append(dst, 0, 0, 0, n+5, 0, n+3, 0, 0, n), name...)
	dst = append(dst, 0, paddingExtension)
	appendRest()
	return dst
}

// appendDNS appends a lookup's question, or its answer. The rarest name does not exist.
func appendDNS(dst []byte, c *conversation) []byte {
	const query, answer, noSuchName, typeA, typeAAAA = 0x0100, 0x8180, 0x8183, 1, 28
	flags, answers, qtype := uint16(query), byte(0), byte(typeA)
	if c.client.seq%4 == 0 {
		qtype = typeAAAA
	}
	switch {
	case c.sent == 1:
	case c.name == serverNames[len(serverNames)-1]:
		flags = noSuchName
	case qtype == typeA:
		flags, answers = answer, 1
	default:
		flags = answer
	}
	dst = append(be.AppendUint16(be.AppendUint16(dst, uint16(c.client.seq>>16)), flags), 0, 1, 0, answers, 0, 0, 0, 0)
	for label := range strings.SplitSeq(c.name, ".") {
		dst = append(append(dst, byte(len(label))), label...)
	}
	if dst = append(dst, 0, 0, qtype, 0, 1); answers > 0 {
		dst = append(dst, 0xc0, 12, 0, typeA, 0, 1, 0, 0, 1, 44, 0, 4, 203, 0, 113, byte(len(c.name)))
	}
	return dst
}
