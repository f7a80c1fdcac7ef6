// Package profile sums up how a column's values are spread, for the optimizer.
//
// A profile is an estimate, and no answer may depend on one.
package profile

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/klauspost/compress/s2"

	"github.com/pierql/pier/opgraph/batch"
)

// Steps is how many equal shares of the values lie between the quantiles.
const Steps = 32

// leastRepeats is how often a sample must hold a value for it to count as common.
const leastRepeats = 8

// Profile describes a column. The zero Profile says nothing.
type Profile struct {
	// Width is the bytes that a value takes when it is sent, compressed.
	Width float64
	// Nulls is the share of the rows that are NULL.
	Nulls float64
	// Quantiles are Steps+1 Positions, from the least value's to the greatest's, or
	// nil if the values have none.
	Quantiles []float64
	// Hot is the share of the rows that have the commonest value, or zero if no value
	// is common. HotHash is that value's batch.Hash.
	Hot     float64
	HotHash uint64
}

// Position places a number, a date or a time on the real line.
func Position(v batch.Value) (at float64, ok bool) {
	switch v.Type.Kind {
	case batch.Int, batch.Date, batch.Timestamp:
		at = float64(v.Int)
	case batch.Float:
		at = v.Float
	case batch.Decimal:
		at = v.Dec.Float()
	default:
		return 0, false
	}
	// Differences between positions must be finite too.
	return at, !v.Null && math.Abs(at) < math.MaxFloat64/2
}

// Of profiles a column by a sample of it.
func Of(sample *batch.Vector) Profile {
	n := sample.Len()
	if n == 0 {
		return Profile{}
	}
	encoded := (&batch.Batch{Rows: n, Cols: []*batch.Vector{sample}}).Encode(nil)
	p := Profile{Width: float64(len(s2.Encode(nil, encoded))) / float64(n)}

	all := make([]uint64, n)
	batch.Hash(all, sample)
	var positions []float64
	hashes := all[:0]
	for i, hash := range all {
		if sample.IsNull(i) {
			continue
		}
		hashes = append(hashes, hash)
		if at, ok := Position(sample.Value(i)); ok {
			positions = append(positions, at)
		}
	}
	p.Nulls = float64(n-len(hashes)) / float64(n)
	if hash, repeats := commonest(hashes); repeats >= leastRepeats {
		p.Hot, p.HotHash = float64(repeats)/float64(n), hash
	}
	slices.Sort(positions)
	for step := 0; step <= Steps && positions != nil; step++ {
		p.Quantiles = append(p.Quantiles, positions[step*(len(positions)-1)/Steps])
	}
	return p
}

func commonest(hashes []uint64) (hash uint64, repeats int) {
	slices.Sort(hashes)
	first := 0
	for i, h := range hashes {
		if h != hashes[first] {
			first = i
		}
		if i-first >= repeats {
			hash, repeats = h, i-first+1
		}
	}
	return hash, repeats
}

// Valid reports whether a profile from elsewhere is one that Of could give.
func (p Profile) Valid() bool {
	within := func(x, low, high float64) bool { return x >= low && x <= high }
	const far = math.MaxFloat64 / 2
	return within(p.Width, 0, math.MaxUint32) && within(p.Nulls, 0, 1) && within(p.Hot, 0, 1) && (p.Quantiles == nil ||
		len(p.Quantiles) == Steps+1 && slices.IsSorted(p.Quantiles) && within(p.Quantiles[0], -far, far) && within(p.Quantiles[Steps], -far, far))
}

// Between estimates the share of the rows whose positions are from low to high
// inclusive. There must be Quantiles.
func (p Profile) Between(low, high float64) float64 {
	below := p.rank(low, sort.SearchFloat64s(p.Quantiles, low))
	upTo := p.rank(high, sort.Search(len(p.Quantiles), func(i int) bool { return p.Quantiles[i] > high }))
	return max(upTo-below, 0) * (1 - p.Nulls)
}

// rank is the share of the values that come before x, as so many quantiles do.
func (p Profile) rank(x float64, before int) float64 {
	switch before {
	case 0:
		return 0
	case Steps + 1:
		return 1
	}
	low, high := p.Quantiles[before-1], p.Quantiles[before]
	return (float64(before-1) + (x-low)/(high-low)) / Steps
}

// Part is the profile of some of a column's rows.
type Part struct {
	Profile
	Rows int64
}

// Unite profiles the whole of a column.
func Unite(parts []Part) Profile {
	if len(parts) == 1 {
		return parts[0].Profile
	}
	type point struct{ at, weight float64 }
	var (
		whole        Profile
		points       []point
		rows, weight float64
		hot          = map[uint64]float64{}
	)
	for _, part := range parts {
		rows += float64(part.Rows)
	}
	for _, part := range parts {
		share := float64(part.Rows) / max(rows, 1)
		whole.Width, whole.Nulls = whole.Width+share*part.Width, min(whole.Nulls+share*part.Nulls, 1)
		if hot[part.HotHash] += share * part.Hot; hot[part.HotHash] > whole.Hot {
			whole.Hot, whole.HotHash = min(hot[part.HotHash], 1), part.HotHash
		}
		for _, at := range part.Quantiles {
			points, weight = append(points, point{at, share * (1 - part.Nulls)}), weight+share*(1-part.Nulls)
		}
	}
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.at, b.at) })
	passed := 0.0
	for _, p := range points {
		passed += p.weight
		for len(whole.Quantiles) < Steps && passed*Steps >= weight*float64(len(whole.Quantiles)) {
			whole.Quantiles = append(whole.Quantiles, p.at)
		}
	}
	if points != nil {
		whole.Quantiles = append(whole.Quantiles, points[len(points)-1].at)
	}
	return whole
}
