package keytable

import (
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/pierql/pier/opgraph/batch"
)

// Odd constants with well-spread bits.
const (
	spreadA = 0x9e3779b97f4a7c15
	spreadB = 0xd6e8feb86659fd93
)

// Hash sets hashes[i] to a hash of row i whose top bits are the best mixed.
// Equal keys hash alike, and different seeds give unrelated hashes. It is
// quicker than batch.Hash but may change, so it must not leave the process.
func Hash(hashes []uint64, seed uint64, cols []*batch.Vector) {
	seed = fold(seed^spreadA, spreadB)
	for i := range hashes {
		hashes[i] = seed
	}
	for _, v := range cols {
		hashColumn(hashes, v, seed*spreadA)
	}
}

func fold(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

// mix adds a word to a hash. Without the second product, keys that are evenly
// spaced can crowd together.
func mix(hash, word uint64) uint64 { return fold(hash^word, spreadA) * spreadB }

// narrow marks the hash of a value that fits 32 bits. The top half of such a
// hash is a permutation of the value, so equal tags mean equal keys.
const narrow = idMask + 1

// hashNarrow hashes a key that is one integer or one address.
func hashNarrow(hashes []uint64, v *batch.Vector) {
	seed := secretSeed
	permute := func(x uint32) uint64 {
		x = (x ^ uint32(seed)) * (spreadA >> 32)
		return uint64((x^x>>15^uint32(seed>>32))*(spreadB&(1<<32-1)))<<32 | narrow
	}
	for i, n := range v.Ints {
		if n == int64(int32(n)) {
			hashes[i] = permute(uint32(n))
		} else {
			hashes[i] = mix(seed, uint64(n)) &^ narrow
		}
	}
	for i := range v.Addrs {
		if a := &v.Addrs[i]; !a.V6 && a.Bits == 32 {
			hashes[i] = permute(uint32(a.Hi >> 32))
		} else {
			hashes[i] = mix(seed, addrWord(a, seed)) &^ narrow
		}
	}
}

func addrWord(a *batch.Addr, salt uint64) uint64 {
	return fold(a.Hi^salt, a.Lo^salt^spreadB) + uint64(a.Bits)
}

func hashColumn(hashes []uint64, v *batch.Vector, salt uint64) {
	nulls := v.Nulls
	set := func(i int, word uint64) {
		if i < len(nulls) && nulls[i] {
			word = salt
		}
		hashes[i] = mix(hashes[i], word)
	}
	for i, n := range v.Ints {
		set(i, uint64(n))
	}
	for i := range v.Addrs {
		set(i, addrWord(&v.Addrs[i], salt))
	}
	for i, f := range v.Floats {
		set(i, batch.FloatBits(f))
	}
	for i, b := range v.Bools {
		set(i, uint64(batch.BoolValue(b).Int))
	}
	for i, d := range v.Decs {
		d = d.Trim()
		set(i, fold(d.Lo^salt, uint64(d.Hi)^salt^spreadB)+uint64(d.Scale))
	}
	for i, s := range v.Spans {
		days, nanos := s.Length()
		set(i, fold(uint64(days)^salt, uint64(nanos)^salt^spreadB))
	}
	if v.Type.Kind == batch.Array || v.Type.Kind == batch.JSON {
		whole := make([]uint64, len(hashes))
		batch.Hash(whole, v)
		for i, word := range whole {
			set(i, word)
		}
		return
	}
	for i, s := range v.Strs {
		var lo, hi uint64
		if len(s) <= shortBytes {
			lo, hi = words(batch.Bytes(s))
		} else {
			lo = xxh3.HashStringSeed(s, salt)
		}
		set(i, fold(lo^salt, hi^salt^spreadB)+uint64(len(s)))
	}
}
