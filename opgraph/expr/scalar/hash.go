package scalar

import (
	"slices"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/bloom"
)

func addHashes(r registry) {
	r.add("hash(any...) int", hashing(func(hash uint64) int64 { return int64(hash >> 1) }))
	r.add("partition_of(any...) int", hashing(func(hash uint64) int64 { return int64(batch.PartitionOf(hash)) }))
	r.add("bloom_contains(text, any) bool", bloomContains)
}

// hasher computes the batch.Hash of arguments.
type hasher struct {
	hashes   []uint64
	cols     []*batch.Vector
	repeated []batch.Vector
}

func (h *hasher) hash(args []*batch.Vector, rows int) []uint64 {
	if h.repeated == nil {
		h.repeated = make([]batch.Vector, len(args))
	}
	h.cols = append(h.cols[:0], args...)
	for i, arg := range args {
		if arg.Len() != rows {
			h.cols[i], h.repeated[i].Type = &h.repeated[i], arg.Type
			h.cols[i].Fill(arg.Value(0), rows)
		}
	}
	h.hashes = slices.Grow(h.hashes[:0], rows)[:rows]
	batch.Hash(h.hashes, h.cols...)
	return h.hashes
}

func hashing(result func(hash uint64) int64) maker {
	return func(*Site) (Kernel, error) {
		var h hasher
		return Kernel{SeesNulls: true, Total: true, Map: func(c *Call) error {
			for row, hash := range h.hash(c.Args, c.Out.Len()) {
				c.Out.Ints[row] = result(hash)
			}
			return nil
		}}, nil
	}
}

func bloomContains(s *Site) (Kernel, error) {
	var h hasher
	prober := bloom.NewProber(s.Params[1])
	return Kernel{SeesNulls: true, Map: func(c *Call) (err error) {
		for row, hash := range h.hash(c.Args[1:], c.Out.Len()) {
			switch c.Out.Bools[row] = false; {
			case c.isNull(1, row):
			case c.isNull(0, row):
				c.Out.SetNull(row)
			default:
				if c.Out.Bools[row], err = prober.Contains(c.text(0, row), hash); err != nil {
					return err
				}
			}
		}
		return nil
	}}, nil
}
