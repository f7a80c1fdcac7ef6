package dht

import (
	"cmp"
	"crypto/sha256"
	"math/bits"

	"github.com/pierql/pier/vri"
)

// KeyBits is the length of a Key.
const KeyBits = 8 * len(Key{})

// KeyOf returns a peer's place in the key space.
func KeyOf(id vri.PeerID) Key { return sha256.Sum256([]byte(id)) }

// SharedBits counts the leading bits that two keys have in common, which is the
// number of the bucket that each has for the other.
func (k Key) SharedBits(other Key) int {
	for i := range k {
		if x := k[i] ^ other[i]; x != 0 {
			return 8*i + bits.LeadingZeros8(x)
		}
	}
	return KeyBits
}

// CompareDistance is negative if a is nearer to k than b is, and positive if it
// is farther.
func (k Key) CompareDistance(a, b Key) int {
	for i := range k {
		if a[i] != b[i] {
			return cmp.Compare(a[i]^k[i], b[i]^k[i])
		}
	}
	return 0
}
