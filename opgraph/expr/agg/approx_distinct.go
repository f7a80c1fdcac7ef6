package agg

import (
	"encoding/binary"
	"slices"

	"github.com/axiomhq/hyperloglog"

	"github.com/pierql/pier/opgraph/batch"
)

func bindApproxDistinct(c Call) (*Func, error) {
	if !c.takes(1) {
		return nil, errTypes
	}
	return &Func{
		Args: types(typed(c.Args[0])), Result: batch.IntType, State: types(batch.TextType), ignoresRepeats: true,
		New: func() Accumulator { return new(approxDistinct) },
	}, nil
}

// cardinality lists hashes until they are many, and then sketches them. The
// library's own sparse form is not used, since the point at which it turns
// dense, and so its estimate, depends on the order of the values.
type cardinality struct {
	hashes []uint64 // in order
	sketch *hyperloglog.Sketch
}

const (
	mostListedHashes = 1024
	registerBytes    = 1 << 14
)

// The first byte of a state says what follows.
const (
	listedHashes = 1 + iota
	sketchedHashes
)

type approxDistinct struct {
	perGroup[cardinality]
	hashes []uint64
}

func (a *approxDistinct) add(c *cardinality, hash uint64) {
	if c.sketch != nil {
		c.sketch.InsertHash(hash)
		return
	}
	at, found := slices.BinarySearch(c.hashes, hash)
	if found {
		return
	}
	old := cap(c.hashes)
	c.hashes = slices.Insert(c.hashes, at, hash)
	a.beyond += 8 * (cap(c.hashes) - old)
	if len(c.hashes) > mostListedHashes {
		a.startSketch(c)
	}
}

func (a *approxDistinct) startSketch(c *cardinality) {
	if c.sketch != nil {
		return
	}
	c.sketch = hyperloglog.NewNoSparse()
	for _, hash := range c.hashes {
		c.sketch.InsertHash(hash)
	}
	a.beyond += registerBytes - 8*cap(c.hashes)
	c.hashes = nil
}

func (a *approxDistinct) Update(groups []int32, inputs []*batch.Vector) error {
	a.hashes = slices.Grow(a.hashes[:0], len(groups))[:len(groups)]
	batch.Hash(a.hashes, inputs[0])
	for i, hash := range a.hashes {
		if !inputs[0].IsNull(i) {
			a.add(&a.of[groups[i]], hash)
		}
	}
	return nil
}

func (a *approxDistinct) Merge(groups []int32, state []*batch.Vector) error {
	for i, text := range state[0].Strs {
		c, data := &a.of[groups[i]], batch.Bytes(text)
		switch {
		case len(data)%8 == 1 && data[0] == listedHashes:
			for hash := range slices.Chunk(data[1:], 8) {
				a.add(c, binary.LittleEndian.Uint64(hash))
			}
		case len(data) > registerBytes && data[0] == sketchedHashes:
			a.startSketch(c)
			var other hyperloglog.Sketch
			if other.UnmarshalBinary(data[1:]) != nil || c.sketch.Merge(&other) != nil {
				return errState
			}
		default:
			return errState
		}
	}
	return nil
}

func (a *approxDistinct) State(groups []int32, state []*batch.Vector) {
	state[0].Reset(len(groups))
	var data []byte
	for i, g := range groups {
		c := &a.of[g]
		data = append(data[:0], listedHashes)
		for _, hash := range c.hashes {
			data = binary.LittleEndian.AppendUint64(data, hash)
		}
		if c.sketch != nil {
			data[0] = sketchedHashes
			data, _ = c.sketch.AppendBinary(data) // fails only for a bad precision
		}
		state[0].Strs[i] = state[0].KeepBytes(data)
	}
}

func (a *approxDistinct) Result(groups []int32, result *batch.Vector) error {
	result.Reset(len(groups))
	for i, g := range groups {
		if c := &a.of[g]; c.sketch == nil {
			result.Ints[i] = int64(len(c.hashes))
		} else {
			result.Ints[i] = int64(c.sketch.Estimate())
		}
	}
	return nil
}
