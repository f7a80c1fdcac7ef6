package batch

import (
	"net/netip"
	"strconv"
	"strings"
)

// ParseAddr reads an IPv4 or IPv6 address with an optional prefix length. An
// IPv6 zone, as in fe80::1%eth0, is dropped.
func ParseAddr(s string) (Addr, bool) {
	a, rest, ok := cutAddr4(s)
	if !ok {
		host, _, _ := strings.Cut(s, "/")
		if strings.Count(host, ":") < 2 {
			return Addr{}, false
		}
		ip, err := netip.ParseAddr(host)
		if err != nil {
			return Addr{}, false
		}
		a, rest = AddrFrom(ip), s[len(host):]
	}
	if rest == "" {
		return a, true
	}
	n, tail, ok := cutNumber(rest[1:], 1, 3)
	if rest[0] != '/' || !ok || tail != "" || n > int64(a.Bits) {
		return Addr{}, false
	}
	a.Bits = uint8(n)
	return a, true
}

func cutAddr4(s string) (a Addr, rest string, ok bool) {
	var ip uint32
	for i := range 4 {
		if i > 0 {
			if s == "" || s[0] != '.' {
				return Addr{}, "", false
			}
			s = s[1:]
		}
		var n int64
		if n, s, ok = cutNumber(s, 1, 3); !ok || n > 255 {
			return Addr{}, "", false
		}
		ip = ip<<8 | uint32(n)
	}
	return Addr4(ip), s, true
}

// AppendText appends the address, and its prefix length unless it is one host.
func (a Addr) AppendText(dst []byte) []byte {
	dst = a.IP().AppendTo(dst)
	if a.Bits == a.MaxBits() {
		return dst
	}
	return strconv.AppendUint(append(dst, '/'), uint64(a.Bits), 10)
}

func (a Addr) String() string { return string(a.AppendText(nil)) }

// Contains reports whether b is the network a or lies within it.
func (a Addr) Contains(b Addr) bool {
	return a.V6 == b.V6 && a.Bits <= b.Bits && a.Masked(a.Bits) == b.Masked(a.Bits)
}
