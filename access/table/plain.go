package table

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/pierql/pier/opgraph/batch"
)

// This file is the fast path for the usual spellings of numbers, dates, times and
// addresses, which it reads a word at a time. What it declines is left to Infer
// and Store.

// Span is a stretch of a block. Sixteen bytes from any place in it must lie within
// the block's capacity.
type Span struct{ Lo, Hi int32 }

// Text returns the stretch, without copying it.
func (s Span) Text(data []byte) string { return batch.View(data[s.Lo:s.Hi]) }

func (s Span) words(data []byte) (first, second uint64) {
	b := data[s.Lo : s.Lo+16]
	return binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:])
}

const ones = 0x0101010101010101

// notDigits has the top bit of each byte of w that is over 9.
func notDigits(w uint64) uint64 { return (w&(0x7f*ones) + 0x76*ones | w) & (0x80 * ones) }

// LeadingDigits counts the digits that eight bytes start with.
func LeadingDigits(b []byte) int {
	return bits.TrailingZeros64(notDigits(binary.LittleEndian.Uint64(b)^'0'*ones)) / 8
}

// shortNumber reads the first n bytes of w as digits, perhaps with a point among
// them. It returns the digits as bytes, in the high end of a word.
func shortNumber(w uint64, n int32) (digits uint64, scale int, ok bool) {
	w ^= '0' * ones
	if uint32(n-1) >= 8 || n > 1 && w&0xf0ff == 0 { // too long, or a leading zero
		return 0, 0, false
	}
	return dropPoint(w << (uint(64-8*n) & 63))
}

// dropPoint takes the point, if there is one, from among eight digits.
func dropPoint(w uint64) (digits uint64, scale int, ok bool) {
	others := notDigits(w)
	if others == 0 {
		return w, 0, true
	}
	point := uint(bits.TrailingZeros64(others)-7) & 63
	before := uint64(1)<<point - 1
	return w&before<<8 | w&(^before<<8), 7 - int(point/8), others&(others-1) == 0 && byte(w>>point) == '.'^'0' && point < 56
}

// valueOf adds up eight digits, of which the first is the lowest byte.
func valueOf(digits uint64) int64 {
	digits = (digits*10 + digits>>8) & 0x00ff00ff00ff00ff
	digits = (digits*100 + digits>>16) & 0x0000ffff0000ffff
	return int64(uint32(digits*10000 + digits>>32))
}

// longerNumber reads what shortNumber does not: a sign, or up to 15 characters, so
// that a float holds the coefficient.
func longerNumber(data []byte, at Span) (coefficient int64, scale int, ok bool) {
	sign := int64(1)
	if at.Lo < at.Hi && data[at.Lo] == '-' {
		sign, at.Lo = -1, at.Lo+1
	}
	first, n := binary.LittleEndian.Uint64(data[at.Lo:at.Lo+8]), at.Hi-at.Lo
	if n <= 8 {
		digits, scale, ok := shortNumber(first, n)
		return sign * valueOf(digits), scale, ok
	}
	head, headScale, headOK := shortNumber(first, n-8)
	tail, scale, ok := dropPoint(binary.LittleEndian.Uint64(data[at.Hi-8:]) ^ '0'*ones)
	unit := int64(1e8)
	if scale > 0 {
		unit = 1e7
	}
	return sign * (valueOf(head)*unit + valueOf(tail)), scale, ok && headOK && headScale == 0 && n <= 15 && byte(first) != '0'
}

// Days before each month of a year that starts in March, and days in each month.
var (
	daysBefore = [16]uint32{1: 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275}
	daysIn     = [16]uint32{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}
)

// shortDate reads a date, other than a leap day, that a timestamp can hold too.
func shortDate(first, second uint64, n int32) (days int64, ok bool) {
	const shape, dashes, daysTo1970 = 0x2d30302d30303030, 0xff0000ff00000000, 719468 // 0000-00-
	first, second = first^shape, (second^'0'*ones)&0xffff
	pairs := first*10 + first>>8
	year, month := uint32(pairs&0xff*100+pairs>>16&0xff), uint32(pairs>>40&0xff)
	day := uint32(second&0xff*10+second>>8) - 1
	if n != int32(dateBytes) || first&dashes|notDigits(first)|notDigits(second) != 0 || year-1700 > 500 || month > 12 || day >= daysIn[month&15] {
		return 0, false
	}
	year -= (month - 3) >> 31
	return int64(year*365+year/4-year/100+year/400+daysBefore[month&15]+day) - daysTo1970, true
}

// plainTimestamp reads a time such as 2026-01-31T23:59:00.5Z, with no offset.
func plainTimestamp(data []byte, at Span) (nanos int64, ok bool) {
	const shape, colons, clockEnd = 0x30303a30303a3030, 0x0000ff0000ff0000, dateBytes + len("T15:04:05") // 00:00:00
	text := data[at.Lo:at.Hi]
	if len(text) < clockEnd || text[dateBytes] != 'T' && text[dateBytes] != ' ' {
		return 0, false
	}
	first, second := at.words(data)
	days, ok := shortDate(first, second, int32(dateBytes))
	clock := binary.LittleEndian.Uint64(text[dateBytes+1:]) ^ shape
	pairs := clock*10 + clock>>8
	hours, minutes, seconds := int64(pairs&0xff), int64(pairs>>24&0xff), int64(pairs>>48&0xff)
	if !ok || clock&colons|notDigits(clock) != 0 || hours > 23 || minutes > 59 || seconds > 59 {
		return 0, false
	}
	nanos = days*batch.NanosPerDay + (hours*3600+minutes*60+seconds)*1e9
	if text[len(text)-1] == 'Z' {
		text = text[:len(text)-1]
	}
	fraction := text[clockEnd:]
	if len(fraction) == 0 {
		return nanos, true
	}
	ok = fraction[0] == '.' && len(fraction) > 1 && len(fraction) <= len(nanosByPlace)+1
	for place := 0; ok && place+1 < len(fraction); place++ {
		digit := fraction[place+1] - '0'
		nanos, ok = nanos+int64(digit)*nanosByPlace[place], digit < 10
	}
	return nanos, ok
}

var nanosByPlace = [...]int64{1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// plainAddress reads an IPv4 address with no prefix length.
func plainAddress(data []byte, at Span) (ip uint32, ok bool) {
	for part := range 4 {
		if at.Lo >= at.Hi {
			return 0, false
		}
		w := uint64(binary.LittleEndian.Uint32(data[at.Lo:at.Lo+4])) ^ '0'*ones
		n := min(int32(bits.TrailingZeros64(notDigits(w))/8), at.Hi-at.Lo)
		digits := w << (uint(24-8*n) & 63)
		value := uint32(digits&0xff*100 + digits>>8&0xff*10 + digits>>16&0xff)
		if uint32(n-1) > 2 || n > 1 && byte(w) == 0 || value > 255 || part < 3 && byte(w>>(8*uint(n))) != '.'^'0' {
			return 0, false
		}
		ip, at.Lo = ip<<8|value, at.Lo+n+1
	}
	return ip, at.Lo == at.Hi+1
}

// StorePlain is Store, or else reports false.
func StorePlain(v *batch.Vector, i int, data []byte, at Span) (ok bool) {
	first, second := at.words(data)
	switch v.Type.Kind {
	case batch.Int, batch.Decimal, batch.Float:
	case batch.Date:
		v.Ints[i], ok = shortDate(first, second, at.Hi-at.Lo)
		return ok
	case batch.Timestamp:
		v.Ints[i], ok = plainTimestamp(data, at)
		return ok
	case batch.Inet:
		ip, ok := plainAddress(data, at)
		v.Addrs[i] = batch.Addr4(ip)
		return ok
	default:
		return false
	}
	digits, scale, ok := shortNumber(first, at.Hi-at.Lo)
	n := valueOf(digits)
	if !ok {
		n, scale, ok = longerNumber(data, at)
	}
	switch v.Type.Kind {
	case batch.Int:
		v.Ints[i] = n
		return ok && scale == 0
	case batch.Decimal:
		d := &v.Decs[i]
		d.Lo, d.Hi, d.Scale = uint64(n), n>>63, uint8(scale)
	default:
		v.Floats[i] = float64(n) / math.Pow10(scale)
	}
	return ok
}

// SeePlain is See for a value that plainly has the column's type, as anything has
// text. Otherwise it reports false.
func (c *Column) SeePlain(data []byte, at Span) bool {
	first, second := at.words(data)
	n, ok := at.Hi-at.Lo, c.typ.Kind == batch.Text
	switch c.typ.Kind {
	case batch.Int, batch.Decimal, batch.Float:
		var scale int
		if _, scale, ok = shortNumber(first, n); !ok {
			_, scale, ok = longerNumber(data, at)
		}
		ok = ok && (scale == 0 || c.typ.Kind != batch.Int)
	case batch.Date:
		_, ok = shortDate(first, second, n)
	case batch.Timestamp:
		_, ok = plainTimestamp(data, at)
	case batch.Inet:
		_, ok = plainAddress(data, at)
	}
	if ok {
		c.count(data, at, first, second)
	}
	return ok
}

// keepBytes has, by length, the bytes of two words that a short value takes.
var keepBytes = func() (masks [17][2]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{1<<(8*n) - 1, 1<<max(8*n-64, 0) - 1}
	}
	return masks
}()

// count adds a value, which starts with those words, to the distinct ones.
func (c *Column) count(data []byte, at Span, first, second uint64) {
	const odd, otherOdd = 0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9
	if n := uint(at.Hi - at.Lo); n < uint(len(keepBytes)) {
		high, low := bits.Mul64(first&keepBytes[n][0]^odd, second&keepBytes[n][1]^otherOdd)
		high, low = bits.Mul64(high^low, odd)
		c.sketch.InsertHash(high ^ low)
	} else {
		c.sketch.InsertHash(xxh3.Hash(data[at.Lo:at.Hi]))
	}
}
