package scalar

import (
	"errors"
	"math/bits"
	"net/netip"

	"github.com/pierql/pier/opgraph/batch"
)

var (
	errAddressRange = errors.New("the address would be out of range")
	errFamilies     = errors.New("the addresses are of different families")
)

func addNetworkOperators(r registry) {
	r.add(">>=(inet, inet) bool", pick2(batch.Addr.Contains))
	r.add("<<=(inet, inet) bool", pick2(func(a, b batch.Addr) bool { return b.Contains(a) }))
	r.add(">>(inet, inet) bool", pick2(func(a, b batch.Addr) bool { return a.Bits < b.Bits && a.Contains(b) }))
	r.add("<<(inet, inet) bool", pick2(func(a, b batch.Addr) bool { return b.Bits < a.Bits && b.Contains(a) }))
	r.add("&&(inet, inet) bool", pick2(func(a, b batch.Addr) bool { return a.Contains(b) || b.Contains(a) }))
	for name, decisive := range map[string]bool{"<<= any": true, "<<= all": false} {
		r.add(name+"(inet, inet[]) bool", overElements(decisive, func(c *Call, row int, elems *batch.Vector, j int) (bool, error) {
			return elems.Addrs[j].Contains(at(c.Args[0].Addrs, row)), nil
		}).total())
	}
	r.add("&(inet, inet) inet", check2(func(a, b batch.Addr) (batch.Addr, bool) {
		return batch.Addr{Hi: a.Hi & b.Hi, Lo: a.Lo & b.Lo, Bits: max(a.Bits, b.Bits), V6: a.V6}, a.V6 == b.V6
	}, errFamilies))
	r.add("|(inet, inet) inet", check2(func(a, b batch.Addr) (batch.Addr, bool) {
		return batch.Addr{Hi: a.Hi | b.Hi, Lo: a.Lo | b.Lo, Bits: max(a.Bits, b.Bits), V6: a.V6}, a.V6 == b.V6
	}, errFamilies))
	r.add("+(inet, int) inet", check2(advance, errAddressRange))
	r.add("-(inet, int) inet", check2(func(a batch.Addr, n int64) (batch.Addr, bool) {
		a, ok := advance(a, -n)
		return a, ok && (n == 0 || n != -n)
	}, errAddressRange))
	r.add("-(inet, inet) int", try2(distance))
}

func addNetwork(r registry) {
	r.add("host(inet) text", appender(func(dst []byte, a batch.Addr) []byte { return a.IP().AppendTo(dst) }))
	r.add("abbrev(inet) text", appender(func(dst []byte, a batch.Addr) []byte { return a.AppendText(dst) }))
	r.add("masklen(inet) int", map1(func(a batch.Addr) int64 { return int64(a.Bits) }))
	r.add("family(inet) int", map1(func(a batch.Addr) int64 { return 4 + 2*int64(tally(a.V6)) }))
	r.add("network(inet) inet", map1(func(a batch.Addr) batch.Addr { return a.Masked(a.Bits) }))
	r.add("netmask(inet) inet", map1(netmask))
	r.add("hostmask(inet) inet", map1(hostmask))
	r.add("broadcast(inet) inet", map1(func(a batch.Addr) batch.Addr {
		mask := hostmask(a)
		a.Hi, a.Lo = a.Hi|mask.Hi, a.Lo|mask.Lo
		return a
	}))
	r.add("set_masklen(inet, int) inet", check2(func(a batch.Addr, n int64) (batch.Addr, bool) {
		if n == -1 {
			n = int64(a.MaxBits())
		}
		a.Bits = uint8(n)
		return a, n >= 0 && n <= int64(a.MaxBits())
	}, errors.New("a prefix length is 0 to 32 for IPv4, and 0 to 128 for IPv6")))
	r.add("inet_same_family(inet, inet) bool", pick2(func(a, b batch.Addr) bool { return a.V6 == b.V6 }))
	r.add("inet_merge(inet, inet) inet", check2(func(a, b batch.Addr) (batch.Addr, bool) {
		shared := bits.LeadingZeros64(a.Hi ^ b.Hi)
		if shared == 64 {
			shared += bits.LeadingZeros64(a.Lo ^ b.Lo)
		}
		return a.Masked(min(uint8(shared), a.Bits, b.Bits)), a.V6 == b.V6
	}, errFamilies))
	for name, is := range map[string]func(netip.Addr) bool{
		"is_loopback": netip.Addr.IsLoopback, "is_private": netip.Addr.IsPrivate, "is_multicast": netip.Addr.IsMulticast,
		"is_link_local": netip.Addr.IsLinkLocalUnicast, "is_unspecified": netip.Addr.IsUnspecified,
	} {
		r.add(name+"(inet) bool", pick1(func(a batch.Addr) bool { return is(a.IP().Unmap()) }))
	}
}

func allOnes(like batch.Addr) batch.Addr {
	return batch.Addr{Hi: ^uint64(0), Lo: ^uint64(0), V6: like.V6}.Masked(like.MaxBits())
}

func netmask(a batch.Addr) batch.Addr {
	mask := allOnes(a).Masked(a.Bits)
	mask.Bits = a.MaxBits()
	return mask
}

func hostmask(a batch.Addr) batch.Addr {
	mask, network := allOnes(a), netmask(a)
	mask.Hi, mask.Lo = mask.Hi^network.Hi, mask.Lo^network.Lo
	return mask
}

func advance(a batch.Addr, n int64) (batch.Addr, bool) {
	if !a.V6 {
		sum := int64(a.Hi>>32) + n
		a.Hi = uint64(sum) << 32
		return a, sum>>32 == 0
	}
	var carried uint64
	a.Lo, carried = bits.Add64(a.Lo, uint64(n), 0)
	a.Hi, carried = bits.Add64(a.Hi, uint64(n>>63), carried)
	return a, (carried == 1) == (n < 0)
}

func distance(_ *Call, a, b batch.Addr) (int64, error) {
	if a.V6 != b.V6 {
		return 0, errFamilies
	}
	if !a.V6 {
		return int64(a.Hi>>32) - int64(b.Hi>>32), nil
	}
	lo, borrow := bits.Sub64(a.Lo, b.Lo, 0)
	return int64(lo), unless(int64(a.Hi-b.Hi-borrow) == int64(lo)>>63, errIntRange)
}
