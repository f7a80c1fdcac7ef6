package batch

import (
	"cmp"
	"encoding/binary"
	"math/big"
	"math/bits"
	"net/netip"
	"time"
)

// DecFromInt is n over ten to the power of scale.
func DecFromInt(n int64, scale uint8) Dec { return Dec{Lo: uint64(n), Hi: n >> 63, Scale: scale} }

// Small returns the coefficient if it fits 64 bits.
func (d Dec) Small() (int64, bool) { return int64(d.Lo), d.Hi == int64(d.Lo)>>63 }

// Neg is minus d.
func (d Dec) Neg() Dec {
	lo, borrow := bits.Sub64(0, d.Lo, 0)
	return Dec{Lo: lo, Hi: -d.Hi - int64(borrow), Scale: d.Scale}
}

// Big returns the coefficient.
func (d Dec) Big() *big.Int {
	n := big.NewInt(d.Hi)
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(d.Lo))
}

// Trim drops trailing zeros from the fraction. Equal decimals trim alike.
func (d Dec) Trim() Dec {
	if d.Hi < 0 {
		return d.Neg().trimMagnitude().Neg()
	}
	return d.trimMagnitude()
}

func (d Dec) trimMagnitude() Dec {
	for d.Scale > 0 && d.Hi != 0 {
		lo, rem := bits.Div64(uint64(d.Hi)%10, d.Lo, 10)
		if rem != 0 {
			return d
		}
		d = Dec{Lo: lo, Hi: int64(uint64(d.Hi) / 10), Scale: d.Scale - 1}
	}
	for d.Scale > 0 && d.Lo%10 == 0 {
		d.Lo, d.Scale = d.Lo/10, d.Scale-1
	}
	return d
}

// Compare orders decimals by value.
func (d Dec) Compare(e Dec) int {
	if d.Scale == e.Scale {
		if d.Hi != e.Hi {
			return cmp.Compare(d.Hi, e.Hi)
		}
		return cmp.Compare(d.Lo, e.Lo)
	}
	if d.Scale > e.Scale {
		return -e.Compare(d)
	}
	if (d.Hi < 0) != (e.Hi < 0) {
		return cmp.Compare(d.Hi, e.Hi)
	}
	sign := 1
	if d.Hi < 0 {
		d, e, sign = d.Neg(), e.Neg(), -1
	}
	for d.Scale < e.Scale {
		carry, lo := bits.Mul64(d.Lo, 10)
		over, hi := bits.Mul64(uint64(d.Hi), 10)
		hi, top := bits.Add64(hi, carry, 0)
		if over != 0 || top != 0 || int64(hi) < 0 {
			return sign
		}
		d = Dec{Lo: lo, Hi: int64(hi), Scale: d.Scale + 1}
	}
	return sign * d.Compare(e)
}

// NanosPerDay is the length of a day in UTC.
const NanosPerDay = int64(24 * time.Hour)

// Length reduces an interval to whole days and the nanoseconds left over, with
// a month as 30 days. PostgreSQL compares intervals this way.
func (s Span) Length() (days, nanos int64) {
	days, nanos = int64(s.Months)*30+int64(s.Days)+s.Nanos/NanosPerDay, s.Nanos%NanosPerDay
	if nanos < 0 {
		return days - 1, nanos + NanosPerDay
	}
	return days, nanos
}

// Compare orders intervals by Length.
func (s Span) Compare(t Span) int {
	sDays, sNanos := s.Length()
	tDays, tNanos := t.Length()
	return cmp.Or(cmp.Compare(sDays, tDays), cmp.Compare(sNanos, tNanos))
}

// Addr4 is the IPv4 host with that number.
func Addr4(ip uint32) Addr { return Addr{Hi: uint64(ip) << 32, Bits: 32} }

// Addr6 is the IPv6 host in the first 16 bytes of ip.
func Addr6(ip []byte) Addr {
	return Addr{Hi: binary.BigEndian.Uint64(ip), Lo: binary.BigEndian.Uint64(ip[8:]), Bits: 128, V6: true}
}

// AddrFrom is the host with that address.
func AddrFrom(ip netip.Addr) Addr {
	b := ip.As16()
	if ip.Is4() {
		return Addr4(binary.BigEndian.Uint32(b[12:]))
	}
	return Addr6(b[:])
}

// IP is the address without its prefix length.
func (a Addr) IP() netip.Addr {
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], a.Hi)
	binary.BigEndian.PutUint64(b[8:], a.Lo)
	if a.V6 {
		return netip.AddrFrom16(b)
	}
	return netip.AddrFrom4([4]byte(b[:4]))
}

// MaxBits is the prefix length of a single host of a's family.
func (a Addr) MaxBits() uint8 {
	if a.V6 {
		return 128
	}
	return 32
}

// Masked is the network of that prefix length around a.
func (a Addr) Masked(n uint8) Addr {
	a.Bits = n
	a.Hi &^= ^uint64(0) >> n
	a.Lo &^= ^uint64(0) >> (max(n, 64) - 64)
	return a
}

// Compare orders addresses as PostgreSQL does: by family, then the network bits
// that both have, then prefix length, then the whole address.
func (a Addr) Compare(b Addr) int {
	if a.V6 != b.V6 {
		return cmp.Compare(a.MaxBits(), b.MaxBits())
	}
	if a.Bits != b.Bits {
		shared := min(a.Bits, b.Bits)
		return cmp.Or(a.Masked(shared).Compare(b.Masked(shared)), cmp.Compare(a.Bits, b.Bits))
	}
	if a.Hi != b.Hi {
		return cmp.Compare(a.Hi, b.Hi)
	}
	return cmp.Compare(a.Lo, b.Lo)
}
