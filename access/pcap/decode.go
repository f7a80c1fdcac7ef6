package pcap

import (
	"encoding/binary"

	"github.com/pierql/pier/internal/limits"
)

// depth says how far into a packet a column lies.
type depth uint8

const (
	atRecord depth = iota
	atLink
	atNetwork
	atTransport
	atTunnel
	atDNS
)

// The link types of tcpdump.org's list that can be decoded.
const (
	linkNull       = 0
	linkEthernet   = 1
	linkPPP        = 9
	linkRawBSD     = 12
	linkRawOpenBSD = 14
	linkPPPHDLC    = 50
	linkRaw        = 101
	linkCiscoHDLC  = 104
	linkLoop       = 108
	linkSLL        = 113
	linkIPv4       = 228
	linkIPv6       = 229
	linkSLL2       = 276
)

// EtherTypes. The last stands for IP of either version, and is on no wire.
const (
	etherIPv4          = 0x0800
	etherBridged       = 0x6558
	etherVLAN          = 0x8100
	etherIPv6          = 0x86dd
	etherPPP           = 0x880b
	etherMPLS          = 0x8847
	etherMPLSMulticast = 0x8848
	etherPPPoE         = 0x8864
	etherServiceVLAN   = 0x88a8
	etherERSPAN2       = 0x88be
	etherERSPAN3       = 0x22eb
	etherOldQinQ       = 0x9100
	etherAnyIP         = 0x10000

	// largestFrameLength is the last value that is an 802.3 length, not a type.
	largestFrameLength = 1500
)

// IP protocol numbers.
const (
	protoHopByHop = 0
	protoICMP     = 1
	protoIPv4     = 4
	protoTCP      = 6
	protoUDP      = 17
	protoDCCP     = 33
	protoIPv6     = 41
	protoRouting  = 43
	protoFragment = 44
	protoGRE      = 47
	protoAH       = 51
	protoICMPv6   = 58
	protoDestOpts = 60
	protoSCTP     = 132
	protoUDPLite  = 136
)

// UDP ports of tunnels. Linux used its own for VXLAN before one was assigned.
const (
	portVXLAN      = 4789
	portLinuxVXLAN = 8472
	portGeneve     = 6081
)

type tunnel uint8

const (
	noTunnel tunnel = iota
	tunnelVXLAN
	tunnelGeneve
	tunnelGRE
	tunnelIPIP
)

var tunnelNames = [...]string{"", "vxlan", "geneve", "gre", "ipip"}

// datagram locates an IP header and what it carries. Offsets are into the
// packet's block, and everything before end was captured.
type datagram struct {
	header, body, end int32
	// version is 4 or 6, or 0 if there is no datagram.
	version  uint8
	proto    uint8
	hasProto bool
	// first is set unless the body is missing or is a later fragment.
	first bool
	// short is set if the datagram goes on past end, in fragments or uncaptured.
	short bool
}

// holds reports whether the first n bytes of the transport header are there.
func (d *datagram) holds(n int32) bool { return d.first && d.end-d.body >= n }

func (d *datagram) usesPorts() bool {
	return d.proto == protoTCP || d.proto == protoUDP || d.proto == protoSCTP || d.proto == protoUDPLite || d.proto == protoDCCP
}

func (d *datagram) hasPorts() bool { return d.usesPorts() && d.holds(4) }

// payload is what a TCP or UDP header carries.
func (d *datagram) payload(data []byte) []byte {
	if d.proto == protoUDP && d.holds(8) {
		return data[d.body+8 : d.end]
	}
	if d.proto == protoTCP && d.holds(20) {
		if size := int32(data[d.body+12]>>4) * 4; size >= 20 && d.holds(size) {
			return data[d.body+size : d.end]
		}
	}
	return nil
}

type tagKind uint8

const (
	noTag tagKind = iota
	serviceTag
	customerTag
)

// packet is where the layers of a frame lie.
type packet struct {
	outer, inner datagram
	vlan         uint16
	tag          tagKind
	tunnel       tunnel
	// damaged is set if a header within the wanted depth is cut or malformed.
	damaged bool
}

// innermost is the datagram that carries the application's bytes.
func (p *packet) innermost() *datagram {
	if p.tunnel != noTunnel {
		return &p.inner
	}
	return &p.outer
}

func be16(data []byte, at int) int { return int(binary.BigEndian.Uint16(data[at:])) }

// decode finds the layers of f, which lies in block, down to the given depth.
func (p *packet) decode(block []byte, f *frame, to depth) {
	*p = packet{}
	data, at := block[:f.at+f.caplen], int(f.at)
	kind := etherBridged
	if f.link != linkEthernet {
		kind, at = p.openLink(data, at, f.link)
	} else if len(data)-at >= 14 {
		kind, at = be16(data, at+12), at+14
	}
	if kind != etherIPv4 && kind != etherIPv6 {
		kind, at = p.unwrap(data, at, kind)
	}
	if to < atNetwork || kind == 0 {
		return
	}
	p.openIP(&p.outer, data, at, kind, to)
	if to >= atTunnel {
		p.openTunnels(data)
	}
}

// openLink steps over a link header other than Ethernet's. It returns the
// EtherType of what follows, or 0.
func (p *packet) openLink(data []byte, at int, link uint16) (kind, next int) {
	left := len(data) - at
	switch {
	case link == linkSLL && left >= 16:
		return be16(data, at+14), at + 16
	case link == linkSLL2 && left >= 20:
		return be16(data, at), at + 20
	case link == linkRaw, link == linkIPv4, link == linkIPv6, link == linkRawBSD, link == linkRawOpenBSD:
		return etherAnyIP, at
	case (link == linkNull || link == linkLoop) && left >= 4:
		// The address family is in the writer's byte order, and IPv6 has a
		// different number on each system.
		switch data[at] | data[at+3] {
		case 2, 10, 23, 24, 28, 30:
			return etherAnyIP, at + 4
		}
		return 0, at
	case link == linkPPP, link == linkPPPHDLC:
		return etherPPP, at
	case link == linkCiscoHDLC && left >= 4:
		return be16(data, at+2), at + 4
	}
	p.damaged = true
	return 0, at
}

// unwrap steps over the headers between a link and IP. It returns etherIPv4,
// etherIPv6 or etherAnyIP and where that header starts, or 0 if there is none.
func (p *packet) unwrap(data []byte, at, kind int) (ipKind, next int) {
	for {
		left := len(data) - at
		if left < leastBytes(kind) {
			p.damaged = true
			return 0, at
		}
		switch kind {
		case etherIPv4, etherIPv6, etherAnyIP:
			return kind, at
		case etherBridged:
			kind, at = be16(data, at+12), at+14
		case etherVLAN, etherOldQinQ, etherServiceVLAN:
			p.noteTag(kind, be16(data, at))
			kind, at = be16(data, at+2), at+4
		case etherMPLS, etherMPLSMulticast:
			kind, at = afterLabel(data, at)
		case etherPPPoE:
			kind, at = etherPPP, at+6
		case etherPPP:
			return afterPPP(data, at)
		default:
			if kind == 0 || kind > largestFrameLength || left < 8 || string(data[at:at+6]) != "\xaa\xaa\x03\x00\x00\x00" {
				return 0, at
			}
			kind, at = be16(data, at+6), at+8 // LLC with SNAP
		}
	}
}

// leastBytes is how much unwrap reads of a header.
func leastBytes(kind int) int {
	switch kind {
	case etherBridged:
		return 14
	case etherVLAN, etherOldQinQ, etherServiceVLAN, etherPPP:
		return 4
	case etherMPLS, etherMPLSMulticast:
		return 5
	case etherPPPoE:
		return 6
	default:
		return 0
	}
}

// noteTag keeps the outermost 802.1Q tag or, failing one, the outermost 802.1ad
// tag. Tags inside a tunnel are not the frame's own.
func (p *packet) noteTag(kind, control int) {
	tag := customerTag
	if kind == etherServiceVLAN {
		tag = serviceTag
	}
	if tag > p.tag && p.tunnel == noTunnel {
		p.tag, p.vlan = tag, uint16(control&0xfff)
	}
}

// afterLabel steps over an MPLS label. Nothing names what follows the last one,
// so its first four bits decide (RFC 4928).
func afterLabel(data []byte, at int) (kind, next int) {
	if data[at+2]&1 == 0 {
		return etherMPLS, at + 4
	}
	switch data[at+4] >> 4 {
	case 4, 6:
		return etherAnyIP, at + 4
	case 0:
		return etherBridged, at + 8 // a pseudowire's control word
	default:
		return 0, at
	}
}

func afterPPP(data []byte, at int) (kind, next int) {
	if data[at] == 0xff && data[at+1] == 0x03 {
		at += 2
	}
	if data[at] == 0 { // a protocol number that is not compressed
		at++
	}
	switch data[at] {
	case 0x21:
		return etherIPv4, at + 1
	case 0x57:
		return etherIPv6, at + 1
	default:
		return 0, at
	}
}

func (p *packet) openIP(d *datagram, data []byte, at, kind int, to depth) {
	left := len(data) - at
	switch {
	case left >= 20 && data[at]>>4 == 4 && kind != etherIPv6:
		p.openIPv4(d, data, at)
	case left >= 40 && data[at]>>4 == 6:
		p.openIPv6(d, data, at)
	default:
		p.damaged = true
	}
	if to >= atTransport && d.first && d.end-d.body < 14 && (d.proto == protoTCP || d.usesPorts() && !d.holds(4)) {
		p.damaged = true
	}
}

func (p *packet) openIPv4(d *datagram, data []byte, at int) {
	h := data[at : at+20]
	size, total, fragment := int(h[0]&15)*4, be16(h, 2), be16(h, 6)
	if total == 0 { // left for the network card to fill in
		total = len(data) - at
	}
	end := min(at+total, len(data))
	d.header, d.body, d.end, d.version, d.proto, d.hasProto = int32(at), int32(at+size), int32(end), 4, h[9], true
	d.first, d.short = fragment&0x1fff == 0, fragment&0x2000 != 0 || end < at+total
	if size < 20 || at+size > end {
		d.first, p.damaged = false, true
	}
}

func (p *packet) openIPv6(d *datagram, data []byte, at int) {
	*d = datagram{header: int32(at), version: 6, first: true}
	end := len(data)
	if length := be16(data, at+4); length != 0 { // else a jumbogram, or left for the card
		d.short = at+40+length > end
		end = min(end, at+40+length)
	}
	next, body := data[at+6], at+40
	for d.first && isExtension(next) {
		if end-body < 8 {
			d.first, p.damaged = false, true
			return
		}
		size := 8
		switch next {
		case protoFragment:
			fragment := be16(data, body+2)
			d.first, d.short = fragment>>3 == 0, d.short || fragment&1 != 0
		case protoAH:
			size += int(data[body+1]) * 4
		default:
			size += int(data[body+1]) * 8
		}
		next, body = data[body], body+size
	}
	d.proto, d.hasProto, d.body, d.end = next, true, int32(min(body, end)), int32(end)
}

func isExtension(proto uint8) bool {
	return proto == protoHopByHop || proto == protoRouting || proto == protoFragment || proto == protoDestOpts || proto == protoAH
}

// openTunnels names the outermost tunnel and finds the innermost datagram.
func (p *packet) openTunnels(data []byte) {
	d := &p.outer
	for range limits.TunnelDepth {
		if !d.first {
			return
		}
		data = data[:d.end]
		found, kind, at := tunnelIn(data, d)
		if found == noTunnel {
			return
		}
		if p.tunnel == noTunnel {
			p.tunnel = found
		}
		if kind, at = p.unwrap(data, at, kind); kind == 0 {
			return
		}
		d = &p.inner
		*d = datagram{}
		p.openIP(d, data, at, kind, atTunnel)
	}
}

// tunnelIn returns the tunnel that d carries, and the EtherType and start of
// what is inside it.
func tunnelIn(data []byte, d *datagram) (found tunnel, kind, at int) {
	at = int(d.body)
	switch {
	case d.proto == protoIPv4, d.proto == protoIPv6:
		return tunnelIPIP, etherAnyIP, at
	case d.proto == protoGRE && d.holds(4):
		kind, at = afterGRE(data, at)
		return tunnelGRE, kind, at
	case d.proto == protoUDP && d.holds(16):
		const hasNetworkID = 0x08
		port, first := be16(data, at+2), data[at+8]
		if (port == portVXLAN || port == portLinuxVXLAN) && first&hasNetworkID != 0 {
			return tunnelVXLAN, etherBridged, at + 16
		}
		if port == portGeneve && first>>6 == 0 {
			return tunnelGeneve, be16(data, at+10), at + 16 + int(first&0x3f)*4
		}
	}
	return noTunnel, 0, 0
}

func afterGRE(data []byte, at int) (kind, next int) {
	const checksum, routing, key, sequence, acknowledgement, version = 0x8000, 0x4000, 0x2000, 0x1000, 0x80, 7
	flags, kind := be16(data, at), be16(data, at+2)
	next = at + 4
	for _, field := range [...]int{checksum, key, sequence} {
		if flags&field != 0 {
			next += 4
		}
	}
	if flags&version == 1 && flags&acknowledgement != 0 {
		next += 4
	}
	switch {
	case flags&routing != 0, next == len(data): // the second is a bare acknowledgement
		return 0, next
	case kind == etherERSPAN2 && flags&sequence == 0: // type I has no header of its own
		return etherBridged, next
	case kind == etherERSPAN2:
		return etherBridged, next + 8
	case kind == etherERSPAN3 && next+12 <= len(data):
		return etherBridged, next + 12 + int(data[next+11]&1)*8
	default:
		return kind, next
	}
}
