package layout

import (
	"bytes"
	"encoding/binary"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// leaf is a leaf of a prefix hash tree: a binary trie over the codes of a column's
// values, taken as followed by zeros without end. A leaf holds the entries whose
// codes start with its prefix, and lives in the partition that the prefix hashes
// to. NULLs are not indexed.
//
// The manifest lists the leaves with their bounds, so a reader goes straight to
// those that it needs and never probes inner nodes.
type leaf struct {
	// prefix has so many bits, and zeros to fill its last byte.
	prefix  []byte
	bits    int
	entries []int32
}

// leafSchema is what the leaves of a column's index store.
func leafSchema(indexed batch.Column) batch.Schema {
	return batch.Schema{indexed, {Name: RowColumn, Type: batch.IntType}}
}

func (l leaf) partition(column string) int {
	label := binary.AppendUvarint(nil, uint64(l.bits))
	return batch.PartitionOf(xxh3.Hash(append(append(label, l.prefix...), column...)))
}

// growTree appends the leaves under a node at a depth, in order. Its entries are
// rows of values, sorted. A node splits if it has too many, unless their codes are
// all the same; such a leaf is stored as several segments.
func growTree(leaves []leaf, values *batch.Vector, entries []int32, depth int) []leaf {
	if len(entries) == 0 {
		return leaves
	}
	code := func(i int) []byte { return appendCode(nil, values, int(entries[i])) }
	first, last := code(0), code(len(entries)-1)
	if len(entries) <= limits.IndexLeafEntries || bytes.Equal(bytes.TrimRight(first, "\x00"), bytes.TrimRight(last, "\x00")) {
		prefix := make([]byte, (depth+7)/8)
		for i := range depth {
			prefix[i/8] |= bit(first, i) << (7 - i%8)
		}
		return append(leaves, leaf{prefix, depth, entries})
	}
	// A node whose entries would all go to one side needs no search.
	for bit(first, depth) == bit(last, depth) {
		depth++
	}
	split := sort.Search(len(entries), func(i int) bool { return bit(code(i), depth) == 1 })
	return growTree(growTree(leaves, values, entries[:split], depth+1), values, entries[split:], depth+1)
}

func bit(code []byte, i int) byte {
	if i/8 >= len(code) {
		return 0
	}
	return code[i/8] >> (7 - i%8) & 1
}
