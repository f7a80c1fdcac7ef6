// Package bloom is a blocked Bloom filter over the stable hashes of values.
//
// A finished filter is printable text, with six bits in each character, so that it
// can travel and be shown like any other value and yet be probed where it lies.
// All of a value's bits are in one block, which is a cache line. The text depends
// only on the set of values and the expected count, not on how they were split.
package bloom

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

const (
	version    = "bloom1:"
	blockBytes = 64
	blockBits  = 6 * blockBytes
	probes     = 6
	// valuesPerBlock gives a value 10 bits, for about 1% of false positives.
	valuesPerBlock = 38
	// fullestBlock is the most bits that folding may leave set in the average block.
	fullestBlock = 180
	// zero is the character in which no bit is set.
	zero = '0'
)

// The first byte of a state says what follows.
const (
	listedState = 1 + iota
	blockState
)

// ErrState says that bytes are not the state of a filter of this size.
var ErrState = errors.New("the state of a Bloom filter is malformed")

// Blocks is the size of a filter for so many values. It can be halved many times.
func Blocks(values int) int {
	blocks := max(1, (values+valuesPerBlock-1)/valuesPerBlock)
	unit := 1 << max(0, bits.Len(uint(blocks))-4)
	return (blocks + unit - 1) / unit * unit
}

// blockOf puts a key in block i/2 of a filter of half the size, if in block i here.
func blockOf(key uint32, blocks int) int { return int(uint64(key) * uint64(blocks) >> 32) }

// spread makes of a key ten bits for each probe.
func spread(key uint32) uint64 {
	x := (uint64(key) + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

// place turns the lowest ten bits into a character of a block and one of its bits.
func place(spread uint64) (char uint64, bit byte) {
	return spread & (blockBytes - 1), 1 << (spread >> 6 & 15 * 6 >> 4)
}

// Builder collects values. It lists them for as long as that is smaller than the
// filter. Each of its methods must be given the same size, from Blocks.
type Builder struct {
	keys []uint32
	bits []byte
}

// Add adds the value with that batch.Hash.
func (b *Builder) Add(hash uint64, blocks int) { b.add(uint32(hash), blocks) }

func (b *Builder) add(key uint32, blocks int) {
	if b.bits != nil {
		set(b.bits, key)
	} else if b.keys = append(b.keys, key); 4*len(b.keys) > blocks*blockBytes {
		b.stopListing(blocks)
	}
}

func (b *Builder) stopListing(blocks int) {
	if b.bits == nil {
		b.bits, b.keys = filterOf(b.keys, blocks), nil
	}
}

func filterOf(keys []uint32, blocks int) []byte {
	filter := make([]byte, blocks*blockBytes)
	for _, key := range keys {
		set(filter, key)
	}
	return filter
}

func set(filter []byte, key uint32) {
	block := filter[blockOf(key, len(filter)/blockBytes)*blockBytes:][:blockBytes]
	for i, s := 0, spread(key); i < probes; i, s = i+1, s>>10 {
		char, bit := place(s)
		block[char] |= bit
	}
}

// Footprint is the memory that the builder holds.
func (b *Builder) Footprint() int { return 4*cap(b.keys) + cap(b.bits) }

// AppendState appends what Merge reads: the bits, or the gaps between the keys.
func (b *Builder) AppendState(dst []byte) []byte {
	if b.bits != nil {
		return append(append(dst, blockState), b.bits...)
	}
	slices.Sort(b.keys)
	b.keys, dst = slices.Compact(b.keys), append(dst, listedState)
	var last uint32
	for _, key := range b.keys {
		dst, last = binary.AppendUvarint(dst, uint64(key-last)), key
	}
	return dst
}

// Merge adds the values of another builder's state.
func (b *Builder) Merge(state []byte, blocks int) error {
	switch {
	case len(state) == 1+blocks*blockBytes && state[0] == blockState:
		b.stopListing(blocks)
		for i, char := range state[1:] {
			b.bits[i] |= char & 63
		}
		return nil
	case len(state) == 0 || state[0] != listedState:
		return ErrState
	}
	var key uint32
	for gaps := state[1:]; len(gaps) > 0; {
		gap, n := binary.Uvarint(gaps)
		if n <= 0 {
			return ErrState
		}
		key, gaps = key+uint32(gap), gaps[n:]
		b.add(key, blocks)
	}
	return nil
}

// AppendText appends the finished filter, for values of type t. A filter that got
// fewer values than expected is folded in half for as long as it stays accurate.
func (b *Builder) AppendText(dst []byte, t batch.Type, blocks int) []byte {
	filter := b.bits
	if filter == nil {
		// These folds would be made even if no two keys shared a bit.
		for blocks%2 == 0 && probes*len(b.keys) <= blocks/2*fullestBlock {
			blocks /= 2
		}
		filter = filterOf(b.keys, blocks)
	}
	for len(filter)%(2*blockBytes) == 0 {
		folded, ones := fold(filter)
		if ones > len(folded)/blockBytes*fullestBlock {
			break
		}
		filter = folded
	}
	dst = append(dst, header(t)...)
	for _, char := range filter {
		dst = append(dst, zero+char)
	}
	return dst
}

// fold merges each pair of blocks, and counts the bits that are then set.
func fold(filter []byte) (folded []byte, ones int) {
	folded = make([]byte, len(filter)/2)
	for i := range folded {
		at := i + i/blockBytes*blockBytes
		folded[i] = filter[at] | filter[at+blockBytes]
		ones += bits.OnesCount8(folded[i])
	}
	return folded, ones
}

func header(t batch.Type) string { return version + t.String() + ":" }

// Prober tests values of one type against finished filters.
type Prober struct{ header string }

// NewProber makes a prober for values of type t.
func NewProber(t batch.Type) Prober { return Prober{header(t)} }

// Contains reports whether the value with that batch.Hash may be in the filter. It
// takes no longer for a large filter than for a small one.
func (p Prober) Contains(filter string, hash uint64) (bool, error) {
	blocks, ok := strings.CutPrefix(filter, p.header)
	if !ok || blocks == "" || len(blocks)%blockBytes != 0 {
		return false, p.refuse(filter)
	}
	key, found := uint32(hash), true
	block := blocks[blockOf(key, len(blocks)/blockBytes)*blockBytes:][:blockBytes]
	for i, s := 0, spread(key); i < probes && found; i, s = i+1, s>>10 {
		char, bit := place(s)
		found = (block[char]-zero)&bit != 0
	}
	return found, nil
}

func (p Prober) refuse(filter string) error {
	rest, isFilter := strings.CutPrefix(filter, version)
	holds, _, typed := strings.Cut(rest, ":")
	if !isFilter || !typed || strings.HasPrefix(filter, p.header) {
		return fmt.Errorf("%.20q is not a filter that bloom_filter made", filter)
	}
	// Equal values of different types hash differently.
	return fmt.Errorf("the Bloom filter holds values of type %.40s, and cannot be asked about %s; cast one side",
		holds, strings.TrimSuffix(strings.TrimPrefix(p.header, version), ":"))
}
