// Package order sorts and merges rows in memory. It agrees with batch.Compare,
// but does most of its work on 64-bit words that order as the values do.
package order

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

// Key is a column to order by.
type Key struct {
	Column                 int
	Descending, NullsFirst bool
}

// Compare orders row i of a against row j of b.
func Compare(keys []Key, a *batch.Batch, i int, b *batch.Batch, j int) int {
	for _, key := range keys {
		v, w := a.Cols[key.Column], b.Cols[key.Column]
		c := batch.Compare(v, i, w, j)
		if c == 0 {
			continue
		}
		if null := v.IsNull(i) || w.IsNull(j); null && key.NullsFirst || !null && key.Descending {
			return -c
		}
		return c
	}
	return 0
}

// Before appends to sel[:0] the rows of b that come before a row of bound.
func Before(keys []Key, b, bound *batch.Batch, row int, sel []int32) []int32 {
	sel = sel[:0]
	if len(keys) == 0 {
		return sel
	}
	key := keys[0]
	v, limit := b.Cols[key.Column], key.prefix(bound.Cols[key.Column], row)
	plainInts := len(v.Ints) > 0 && !v.HasNulls()
	for i := range b.Rows {
		if plainInts && uint64(v.Ints[i])^signBit^key.flip() > limit {
			continue // the usual case, without a call
		}
		if word := key.prefix(v, i); word < limit || word == limit && Compare(keys, b, i, bound, row) < 0 {
			sel = append(sel, int32(i))
		}
	}
	return sel
}

// prefix is a word that never decreases along the key's order.
func (k Key) prefix(v *batch.Vector, i int) uint64 {
	switch {
	case !v.IsNull(i):
		return word(v, i, 0) ^ k.flip()
	case k.NullsFirst:
		return 0
	default:
		return math.MaxUint64
	}
}

func (k Key) flip() uint64 {
	if k.Descending {
		return math.MaxUint64
	}
	return 0
}

const signBit = 1 << 63

// word never decreases as the value grows. For a string, it stands for what
// follows the first skip bytes.
func word(v *batch.Vector, i, skip int) uint64 {
	switch v.Type.Kind {
	case batch.Int, batch.Timestamp, batch.Date:
		return uint64(v.Ints[i]) ^ signBit
	case batch.JSON:
		return jsonWord(v.Strs[i])
	case batch.Text:
		return textWord(v.Strs[i][skip:])
	case batch.Float:
		return floatWord(v.Floats[i])
	case batch.Bool:
		return uint64(batch.BoolValue(v.Bools[i]).Int)
	case batch.Decimal:
		return decimalWord(v.Decs[i])
	case batch.Inet:
		a := v.Addrs[i]
		if a.V6 {
			return a.Masked(a.Bits).Hi>>1 | signBit
		}
		return a.Masked(a.Bits).Hi >> 1
	case batch.Interval:
		// Days take 38 bits at most, which leaves room for steps of 4 ms.
		days, nanos := v.Spans[i].Length()
		return uint64(days<<25|nanos>>22) ^ signBit
	default:
		return 0
	}
}

func floatWord(f float64) uint64 {
	w := batch.FloatBits(f)
	return w ^ (uint64(int64(w)>>63) | signBit)
}

// jsonWord is the value's rank and then, for a number or a string, its start.
func jsonWord(s string) uint64 {
	const rankBits = 3
	var start uint64
	switch s = strings.TrimSpace(s); batch.JSONTypeOf(s) {
	case "number":
		f, _ := batch.ParseFloat(s)
		start = floatWord(f)
	case "string":
		var scratch []byte
		start = textWord(batch.UnquoteJSON(s, &scratch))
	}
	return uint64(batch.JSONRank(s))<<(64-rankBits) | start>>rankBits
}

// wordBytes is how much of a string a word holds. Its last byte is the length,
// or wordBytes+1 if the string goes on.
const wordBytes = 7

func textWord(s string) uint64 {
	if len(s) > wordBytes {
		return binary.BigEndian.Uint64(batch.Bytes(s))&^0xff | (wordBytes + 1)
	}
	w := uint64(len(s))
	for i := range len(s) {
		w |= uint64(s[i]) << (56 - 8*i)
	}
	return w
}

// decimalWord counts whole millionths, as far as they fit.
func decimalWord(d batch.Dec) uint64 {
	const scale, most = 6, signBit - 1
	negative := d.Hi < 0
	if negative {
		d = d.Neg()
	}
	hi, lo := uint64(d.Hi), d.Lo
	for s := int(d.Scale); s > scale; s -= len(powersOfTen) - 1 {
		by := powersOfTen[min(s-scale, len(powersOfTen)-1)]
		lo, _ = bits.Div64(hi%by, lo, by)
		hi /= by
	}
	if d.Scale < scale && hi == 0 {
		hi, lo = bits.Mul64(lo, powersOfTen[scale-d.Scale])
	}
	if hi != 0 || lo > most {
		lo = most
	}
	if negative {
		return signBit - lo
	}
	return signBit + lo
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16}
