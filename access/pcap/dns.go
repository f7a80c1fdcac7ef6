package pcap

import "strconv"

const (
	portDNS   = 53
	portMDNS  = 5353
	portLLMNR = 5355

	dnsHeaderBytes = 12
	dnsNameBytes   = 255
	dnsLabelBytes  = 63
)

// dnsMessage is the header and first question of a DNS message.
type dnsMessage struct {
	// labels is the question's name as it is on the wire, without the root.
	labels      []byte
	qtype       uint16
	rcode       uint8
	found       bool
	hasQuestion bool
	response    bool
}

func isDNSPort(port int) bool { return port == portDNS || port == portMDNS || port == portLLMNR }

// decode reads the message that starts in d, if one does. It reports false if
// there should be one and it cannot be read.
func (m *dnsMessage) decode(data []byte, d *datagram) bool {
	*m = dnsMessage{}
	if !d.hasPorts() || !isDNSPort(be16(data, int(d.body))) && !isDNSPort(be16(data, int(d.body)+2)) {
		return true
	}
	msg := d.payload(data)
	switch d.proto {
	case protoUDP:
		return m.parse(msg)
	case protoTCP:
		// A segment may as well go on with an earlier message, so it counts only
		// if it looks in every way like the start of one.
		if len(msg) < 2+dnsHeaderBytes || be16(msg, 6) != 1 || !m.parse(msg[2:]) || be16(msg, 0) < dnsHeaderBytes+len(m.labels)+5 {
			*m = dnsMessage{}
		}
	}
	return true
}

func (m *dnsMessage) parse(msg []byte) bool {
	if len(msg) < dnsHeaderBytes {
		return false
	}
	m.found, m.response, m.rcode = true, msg[2]&0x80 != 0, msg[3]&15
	if be16(msg, 4) == 0 {
		return true
	}
	// The first name has nothing before it to point back to, so it is not compressed.
	name, at := msg[dnsHeaderBytes:], 0
	for at < len(name) && at < dnsNameBytes && name[at] != 0 && name[at] <= dnsLabelBytes {
		at += 1 + int(name[at])
	}
	if at+3 > len(name) || at >= dnsNameBytes || name[at] != 0 {
		return false
	}
	m.labels, m.qtype, m.hasQuestion = name[:at], uint16(be16(name, at+1)), true
	return true
}

// appendName appends the question's name with no final dot, unless it is the root.
func (m *dnsMessage) appendName(dst []byte) []byte {
	if len(m.labels) == 0 {
		return append(dst, '.')
	}
	start := len(dst)
	dst = append(dst, m.labels[1:]...)
	for at := 1 + int(m.labels[0]); at < len(m.labels); at += 1 + int(m.labels[at]) {
		dst[start+at-1] = '.'
	}
	return dst
}

var dnsTypeNames = [...]string{
	1: "A", 2: "NS", 5: "CNAME", 6: "SOA", 10: "NULL", 12: "PTR", 13: "HINFO", 15: "MX", 16: "TXT", 17: "RP",
	28: "AAAA", 29: "LOC", 33: "SRV", 35: "NAPTR", 37: "CERT", 39: "DNAME", 41: "OPT", 43: "DS", 44: "SSHFP",
	46: "RRSIG", 47: "NSEC", 48: "DNSKEY", 50: "NSEC3", 51: "NSEC3PARAM", 52: "TLSA", 59: "CDS", 60: "CDNSKEY",
	64: "SVCB", 65: "HTTPS", 99: "SPF", 249: "TKEY", 250: "TSIG", 251: "IXFR", 252: "AXFR", 255: "ANY",
	256: "URI", 257: "CAA",
}

// appendType appends the question's type as a zone file spells it (RFC 3597).
func (m *dnsMessage) appendType(dst []byte) []byte {
	if int(m.qtype) < len(dnsTypeNames) && dnsTypeNames[m.qtype] != "" {
		return append(dst, dnsTypeNames[m.qtype]...)
	}
	return strconv.AppendUint(append(dst, "TYPE"...), uint64(m.qtype), 10)
}

var dnsRcodeNames = [16]string{
	"NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED", "YXDOMAIN", "YXRRSET",
	"NXRRSET", "NOTAUTH", "NOTZONE", "DSOTYPENI", "RCODE12", "RCODE13", "RCODE14", "RCODE15",
}
