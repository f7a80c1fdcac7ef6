package pcap

import (
	"encoding/binary"
	"strconv"

	"github.com/pierql/pier/opgraph/batch"
)

// column fills a vector, which has been reset to a row for each packet.
type column struct {
	name  string
	typ   batch.Type
	depth depth
	fill  func(*rows, *batch.Vector)
}

// TCP's flags.
const (
	flagFIN = 0x01
	flagSYN = 0x02
	flagRST = 0x04
	flagACK = 0x10
)

// layer picks one of a packet's datagrams.
type layer bool

const (
	outer layer = false
	inner layer = true
)

func (l layer) of(p *packet) *datagram {
	if l == inner {
		return &p.inner
	}
	return &p.outer
}

// side picks the source or the destination, which follows it in every IP and
// transport header.
type side int32

const (
	src side = iota
	dst
)

var columns = [...]column{
	{"ts", batch.TimestampType, atRecord, fillTime},
	{"length", batch.IntType, atRecord, fillLength},
	{"caplen", batch.IntType, atRecord, fillCaplen},
	{"iface", batch.TextType, atRecord, fillInterface},
	{"direction", batch.TextType, atRecord, fillDirection},
	{"vlan", batch.IntType, atLink, fillVLAN},
	{"src_mac", batch.TextType, atRecord, fillMAC(src)},
	{"dst_mac", batch.TextType, atRecord, fillMAC(dst)},
	{"src_ip", batch.InetType, atNetwork, fillAddress(outer, src)},
	{"dst_ip", batch.InetType, atNetwork, fillAddress(outer, dst)},
	{"proto", batch.TextType, atNetwork, fillProto(outer)},
	{"ttl", batch.IntType, atNetwork, fillTTL},
	{"src_port", batch.IntType, atTransport, fillPort(outer, src)},
	{"dst_port", batch.IntType, atTransport, fillPort(outer, dst)},
	{"tcp_flags", batch.IntType, atTransport, fillFlags},
	{"tcp_syn", batch.BoolType, atTransport, fillFlag(flagSYN)},
	{"tcp_ack", batch.BoolType, atTransport, fillFlag(flagACK)},
	{"tcp_fin", batch.BoolType, atTransport, fillFlag(flagFIN)},
	{"tcp_rst", batch.BoolType, atTransport, fillFlag(flagRST)},
	{"icmp_type", batch.IntType, atTransport, fillICMP(0)},
	{"icmp_code", batch.IntType, atTransport, fillICMP(1)},
	{"dns_qname", batch.TextType, atDNS, fillQuestion((*dnsMessage).appendName)},
	{"dns_qtype", batch.TextType, atDNS, fillQuestion((*dnsMessage).appendType)},
	{"dns_rcode", batch.TextType, atDNS, fillRcode},
	{"dns_is_response", batch.BoolType, atDNS, fillIsResponse},
	{"tls_sni", batch.TextType, atRecord, fillServerName}, // found when the block is cut
	{"tunnel", batch.TextType, atTunnel, fillTunnel},
	{"inner_src_ip", batch.InetType, atTunnel, fillAddress(inner, src)},
	{"inner_dst_ip", batch.InetType, atTunnel, fillAddress(inner, dst)},
	{"inner_proto", batch.TextType, atTunnel, fillProto(inner)},
	{"inner_src_port", batch.IntType, atTunnel, fillPort(inner, src)},
	{"inner_dst_port", batch.IntType, atTunnel, fillPort(inner, dst)},
}

// setText stores text, or NULL for none.
func setText(v *batch.Vector, i int, text string) {
	if v.Strs[i] = text; text == "" {
		v.UseNulls()[i] = true
	}
}

func fillTime(r *rows, v *batch.Vector) {
	for i := range r.frames {
		if v.Ints[i] = r.frames[i].nanos; v.Ints[i] <= badTime {
			v.SetNull(i)
		}
	}
}

func fillLength(r *rows, v *batch.Vector) {
	for i := range r.frames {
		v.Ints[i] = int64(r.frames[i].length)
	}
}

func fillCaplen(r *rows, v *batch.Vector) {
	for i := range r.frames {
		v.Ints[i] = int64(r.frames[i].caplen)
	}
}

func (r *rows) bytesOf(f *frame) []byte { return r.data[f.at : f.at+f.caplen] }

func fillInterface(r *rows, v *batch.Vector) {
	for i := range r.frames {
		switch f := &r.frames[i]; {
		case f.iface != nil:
			v.Strs[i] = f.iface.name
		case f.link == linkSLL2 && f.caplen >= 8:
			var digits [10]byte
			v.Strs[i] = v.KeepBytes(strconv.AppendUint(digits[:0], uint64(binary.BigEndian.Uint32(r.data[f.at+4:])), 10))
		default:
			v.SetNull(i)
		}
	}
}

var directionNames = [...]string{inbound: "in", outbound: "out"}

// cookedDirections is by Linux's packet type: to us, broadcast, multicast, to
// another host, from us.
var cookedDirections = [256]direction{inbound, inbound, inbound, inbound, outbound}

func fillDirection(r *rows, v *batch.Vector) {
	for i := range r.frames {
		f := &r.frames[i]
		way := f.direction
		switch {
		case way != unknownDirection:
		case f.link == linkSLL && f.caplen >= 2:
			way = cookedDirections[r.data[f.at+1]]
		case f.link == linkSLL2 && f.caplen >= 11:
			way = cookedDirections[r.data[f.at+10]]
		}
		setText(v, i, directionNames[way])
	}
}

func fillVLAN(r *rows, v *batch.Vector) {
	nulls := v.UseNulls()
	for i := range r.packets {
		v.Ints[i], nulls[i] = int64(r.packets[i].vlan), r.packets[i].tag == noTag
	}
}

const macBytes = 6

// macIn is a frame's hardware address, or nil. Cooked frames have only the sender's.
func macIn(data []byte, link uint16, s side) []byte {
	switch {
	case link == linkEthernet && len(data) >= 12 && s == dst:
		return data[:macBytes]
	case s == dst:
		return nil
	case link == linkEthernet && len(data) >= 12, link == linkSLL && len(data) >= 12 && data[5] == macBytes:
		return data[6:][:macBytes]
	case link == linkSLL2 && len(data) >= 18 && data[11] == macBytes:
		return data[12:][:macBytes]
	default:
		return nil
	}
}

func fillMAC(s side) func(*rows, *batch.Vector) {
	return func(r *rows, v *batch.Vector) {
		const hex = "0123456789abcdef"
		var text [3 * macBytes]byte
		for i := range r.frames {
			mac := macIn(r.bytesOf(&r.frames[i]), r.frames[i].link, s)
			if mac == nil {
				v.SetNull(i)
				continue
			}
			for j, c := range mac {
				text[3*j], text[3*j+1], text[3*j+2] = hex[c>>4], hex[c&15], ':'
			}
			v.Strs[i] = v.KeepBytes(text[:len(text)-1])
		}
	}
}

func fillAddress(l layer, s side) func(*rows, *batch.Vector) {
	return func(r *rows, v *batch.Vector) {
		for i := range r.packets {
			// Field by field, since copying a struct that was just built stalls the processor.
			switch d, a := l.of(&r.packets[i]), &v.Addrs[i]; d.version {
			case 4:
				a.Hi, a.Lo, a.Bits, a.V6 = uint64(binary.BigEndian.Uint32(r.data[d.header+12+4*int32(s):]))<<32, 0, 32, false
			case 6:
				*a = batch.Addr6(r.data[d.header+8+16*int32(s):])
			default:
				v.SetNull(i)
			}
		}
	}
}

var protoNames = [256]string{
	protoICMP: "icmp", 2: "igmp", protoIPv4: "ipip", protoTCP: "tcp", protoUDP: "udp", protoDCCP: "dccp",
	protoIPv6: "ipv6", 46: "rsvp", protoGRE: "gre", 50: "esp", protoAH: "ah", protoICMPv6: "icmpv6", 88: "eigrp",
	89: "ospf", 103: "pim", 112: "vrrp", 115: "l2tp", protoSCTP: "sctp", protoUDPLite: "udplite",
}

func fillProto(l layer) func(*rows, *batch.Vector) {
	return func(r *rows, v *batch.Vector) {
		for i := range r.packets {
			switch d := l.of(&r.packets[i]); {
			case !d.hasProto:
				v.SetNull(i)
			case protoNames[d.proto] != "":
				v.Strs[i] = protoNames[d.proto]
			default:
				var digits [3]byte
				v.Strs[i] = v.KeepBytes(strconv.AppendUint(digits[:0], uint64(d.proto), 10))
			}
		}
	}
}

func fillTTL(r *rows, v *batch.Vector) {
	for i := range r.packets {
		switch d := &r.packets[i].outer; d.version {
		case 4:
			v.Ints[i] = int64(r.data[d.header+8])
		case 6:
			v.Ints[i] = int64(r.data[d.header+7])
		default:
			v.SetNull(i)
		}
	}
}

func fillPort(l layer, s side) func(*rows, *batch.Vector) {
	return func(r *rows, v *batch.Vector) {
		for i := range r.packets {
			if d := l.of(&r.packets[i]); d.hasPorts() {
				v.Ints[i] = int64(be16(r.data, int(d.body)+2*int(s)))
			} else {
				v.SetNull(i)
			}
		}
	}
}

func (r *rows) tcpFlags(i int) (flags int, ok bool) {
	d := &r.packets[i].outer
	if d.proto != protoTCP || !d.holds(14) {
		return 0, false
	}
	return be16(r.data, int(d.body)+12) & 0xfff, true
}

func fillFlags(r *rows, v *batch.Vector) {
	nulls := v.UseNulls()
	for i := range r.packets {
		flags, ok := r.tcpFlags(i)
		v.Ints[i], nulls[i] = int64(flags), !ok
	}
}

func fillFlag(flag int) func(*rows, *batch.Vector) {
	return func(r *rows, v *batch.Vector) {
		nulls := v.UseNulls()
		for i := range r.packets {
			flags, ok := r.tcpFlags(i)
			v.Bools[i], nulls[i] = flags&flag != 0, !ok
		}
	}
}

func fillICMP(at int32) func(*rows, *batch.Vector) {
	return func(r *rows, v *batch.Vector) {
		for i := range r.packets {
			if d := &r.packets[i].outer; (d.proto == protoICMP || d.proto == protoICMPv6) && d.holds(at+1) {
				v.Ints[i] = int64(r.data[d.body+at])
			} else {
				v.SetNull(i)
			}
		}
	}
}

func fillQuestion(appendPart func(*dnsMessage, []byte) []byte) func(*rows, *batch.Vector) {
	return func(r *rows, v *batch.Vector) {
		for i := range r.dns {
			if m := &r.dns[i]; m.hasQuestion {
				r.text = appendPart(m, r.text[:0])
				v.Strs[i] = v.KeepBytes(r.text)
			} else {
				v.SetNull(i)
			}
		}
	}
}

func fillRcode(r *rows, v *batch.Vector) {
	for i := range r.dns {
		if m := &r.dns[i]; m.response {
			v.Strs[i] = dnsRcodeNames[m.rcode]
		} else {
			v.SetNull(i)
		}
	}
}

func fillIsResponse(r *rows, v *batch.Vector) {
	nulls := v.UseNulls()
	for i := range r.dns {
		v.Bools[i], nulls[i] = r.dns[i].response, !r.dns[i].found
	}
}

func fillServerName(r *rows, v *batch.Vector) {
	clear(v.Strs)
	nulls := v.UseNulls()
	for i := range nulls {
		nulls[i] = true
	}
	for _, n := range r.names {
		v.Strs[n.frame-r.first], nulls[n.frame-r.first] = n.name, false
	}
}

func fillTunnel(r *rows, v *batch.Vector) {
	for i := range r.packets {
		setText(v, i, tunnelNames[r.packets[i].tunnel])
	}
}
