package batch

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/pierql/pier/internal/limits"
)

// hashSeed is part of the format: every peer must send a key to the same owner.
const hashSeed = 0x70696572

// Hash sets hashes[i] to the stable hash of row i of the columns. Rows that
// Compare equal in every column hash alike, on every peer and in every release.
func Hash(hashes []uint64, cols ...*Vector) {
	for i := range hashes {
		hashes[i] = hashSeed
	}
	for _, v := range cols {
		v.hashInto(hashes)
	}
}

func (v *Vector) hashInto(hashes []uint64) {
	switch {
	case !v.HasNulls() && v.layout() == inInts:
		var word [8]byte
		for i, n := range v.Ints[:len(hashes)] {
			binary.LittleEndian.PutUint64(word[:], uint64(n))
			hashes[i] = xxh3.HashSeed(word[:], hashes[i])
		}
	case !v.HasNulls() && v.Type.Kind == Text:
		for i, s := range v.Strs[:len(hashes)] {
			hashes[i] = xxh3.HashStringSeed(s, hashes[i])
		}
	default:
		for i, seed := range hashes {
			hashes[i] = v.hashRow(i, seed)
		}
	}
}

func (v *Vector) hashRow(i int, seed uint64) uint64 {
	if v.IsNull(i) || v.Type.Kind == Null {
		return xxh3.HashSeed(nil, ^seed)
	}
	switch v.layout() {
	case inBools:
		return hashWords(seed, uint64(BoolValue(v.Bools[i]).Int))
	case inInts:
		return hashWords(seed, uint64(v.Ints[i]))
	case inFloats:
		return hashWords(seed, FloatBits(v.Floats[i]))
	case inDecs:
		return v.Decs[i].hash(seed)
	case inSpans:
		days, nanos := v.Spans[i].Length()
		return hashWords(seed, uint64(days), uint64(nanos))
	case inAddrs:
		a := v.Addrs[i]
		return hashWords(seed, a.Hi, a.Lo, uint64(a.Bits)<<8|uint64(a.MaxBits()))
	default:
		if v.Type.Kind == JSON {
			return hashJSON(strings.TrimSpace(v.Strs[i]), seed, limits.JSONDepth)
		}
		if v.Type.Kind != Array {
			return xxh3.HashStringSeed(v.Strs[i], seed)
		}
		elems := Elements(v.Type, v.Strs[i])
		for j := range elems.Len() {
			seed = elems.hashRow(j, seed)
		}
		return hashWords(seed, uint64(elems.Len()))
	}
}

func (d Dec) hash(seed uint64) uint64 {
	d = d.Trim()
	return hashWords(seed, d.Lo, uint64(d.Hi), uint64(d.Scale))
}

func hashWords(seed uint64, words ...uint64) uint64 {
	var buf [24]byte
	for i, w := range words {
		binary.LittleEndian.PutUint64(buf[8*i:], w)
	}
	return xxh3.HashSeed(buf[:8*len(words)], seed)
}

// FloatBits is f's bits, with one pattern for both zeros and one for every NaN.
func FloatBits(f float64) uint64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return 0x7ff8 << 48
	default:
		return math.Float64bits(f)
	}
}
