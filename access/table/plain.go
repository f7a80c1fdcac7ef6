package table

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/pierql/pier/opgraph/batch"
)

// This file is the fast path for short unsigned numbers and dates, which it
// reads a word at a time. What it declines is left to Infer and Store.

// Span is a stretch of a block. Sixteen bytes from its start must lie within the
// block's capacity.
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
	w <<= uint(64-8*n) & 63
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

// StorePlain is Store, or else reports false.
func StorePlain(v *batch.Vector, i int, data []byte, at Span) (ok bool) {
	first, second := at.words(data)
	if v.Type.Kind == batch.Date {
		v.Ints[i], ok = shortDate(first, second, at.Hi-at.Lo)
		return ok
	}
	digits, scale, ok := shortNumber(first, at.Hi-at.Lo)
	switch v.Type.Kind {
	case batch.Int:
		v.Ints[i] = valueOf(digits)
		return ok && scale == 0
	case batch.Decimal:
		d := &v.Decs[i]
		d.Lo, d.Hi, d.Scale = uint64(valueOf(digits)), 0, uint8(scale)
		return ok
	case batch.Float:
		v.Floats[i] = float64(valueOf(digits)) / math.Pow10(scale)
		return ok
	default:
		return false
	}
}

// SeePlain is See for a value that plainly has the column's type, as anything has
// text. Otherwise it reports false.
func (c *Column) SeePlain(data []byte, at Span) bool {
	first, second := at.words(data)
	n := at.Hi - at.Lo
	switch c.typ.Kind {
	case batch.Int, batch.Decimal, batch.Float:
		if _, scale, ok := shortNumber(first, n); !ok || scale > 0 && c.typ.Kind == batch.Int {
			return false
		}
	case batch.Date:
		if _, ok := shortDate(first, second, n); !ok {
			return false
		}
	case batch.Text:
	default:
		return false
	}
	c.count(data, at, first, second)
	return true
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
