package layout

import (
	"encoding/binary"
	"math/big"

	"github.com/pierql/pier/opgraph/batch"
)

// codeBytes bounds a code.
const codeBytes = 160

// The first byte of a code.
const valueCode, nullCode = 1, 2

// appendCode appends bytes that order as row i does under batch.Compare. Equal
// values have equal codes, and a greater value never has a lesser one. Only long
// strings, JSON and arrays can share a code with a value that differs.
func appendCode(dst []byte, v *batch.Vector, i int) []byte {
	const signBit = 1 << 63
	be := binary.BigEndian
	x := v.Value(i)
	if x.Null {
		return append(dst, nullCode)
	}
	dst = append(dst, valueCode)
	switch x.Type.Kind {
	case batch.JSON:
		return append(dst, byte(batch.JSONRank(x.Str)))
	case batch.Text:
		return append(dst, x.Str[:min(len(x.Str), codeBytes-1)]...)
	case batch.Array:
		if elems := batch.Elements(x.Type, x.Str); elems.Len() > 0 {
			return appendCode(dst, elems, 0)
		}
		return dst
	case batch.Float:
		f := batch.FloatBits(x.Float)
		return be.AppendUint64(dst, f^(uint64(int64(f)>>63)|signBit))
	case batch.Decimal:
		return appendDecimalCode(dst, x.Dec)
	case batch.Interval:
		days, nanos := x.Span.Length()
		return be.AppendUint64(be.AppendUint64(dst, uint64(days)^signBit), uint64(nanos))
	case batch.Inet:
		a := x.Addr
		dst = append(append(dst, a.MaxBits()), a.Masked(a.Bits).IP().AsSlice()...)
		return append(append(dst, a.Bits), a.IP().AsSlice()...)
	default:
		return be.AppendUint64(dst, uint64(x.Int)^signBit)
	}
}

// appendDecimalCode brings every decimal to the greatest scale, where 256 bits
// hold it, and adds half their range to lose the sign.
func appendDecimalCode(dst []byte, d batch.Dec) []byte {
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(batch.MaxDigits-d.Scale)), nil)
	n.Mul(n, d.Big()).Add(n, new(big.Int).Lsh(big.NewInt(1), 255))
	return append(dst, n.FillBytes(make([]byte, 32))...)
}
