package agg

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"

	"github.com/pierql/pier/opgraph/batch"
)

const (
	relativeAccuracy = 0.01
	// binsVersion starts a state, which goes on with a value and a count for each
	// bin. The library's own encoding is not used, since its decoder allocates
	// for whatever bin it is told of.
	binsVersion = 1
	binBytes    = 16
	// About what a sketch holds when empty, and for each bin that it has used.
	emptySketchBytes = 400
	usedBinBytes     = 24
)

func bindApproxPercentile(c Call) (*Func, error) {
	if !c.takes(2) || !isNumber(c.Args[0]) {
		return nil, errTypes
	}
	p, err := c.fractionsOf(1)
	if err != nil {
		return nil, err
	}
	bins, err := mapping.NewLogarithmicMapping(relativeAccuracy)
	if err != nil {
		return nil, err
	}
	return &Func{
		Args: types(batch.FloatType, p.shaped(batch.FloatType)), Result: p.shaped(batch.FloatType),
		State: types(batch.TextType, batch.FloatType, batch.FloatType),
		New:   func() Accumulator { return &approxPercentile{percentile: p, bins: bins} },
	}, nil
}

// distribution is a sketch, and the exact range that bounds its answers.
type distribution struct {
	sketch    *ddsketch.DDSketch
	low, high float64
	// bytes is what the sketch held after so many additions as measured.
	bytes, measured, additions int
}

type approxPercentile struct {
	perGroup[distribution]
	percentile
	bins mapping.IndexMapping
}

// outermost is where the sketch counts the values that are beyond it: the
// infinities, and NaN, which is the greatest.
func (a *approxPercentile) outermost() float64 { return a.bins.Value(a.bins.Index(1e307)) }

func (a *approxPercentile) widen(d *distribution, low, high float64) {
	if d.sketch == nil {
		d.sketch, d.low, d.high = ddsketch.NewDDSketchFromStoreProvider(a.bins, store.DefaultProvider), low, high
	}
	if batch.CompareFloats(low, d.low) < 0 {
		d.low = low
	}
	if batch.CompareFloats(high, d.high) > 0 {
		d.high = high
	}
}

func (a *approxPercentile) add(d *distribution, x, count float64) error {
	if err := d.sketch.AddWithCount(x, count); err != nil {
		return errState
	}
	if d.additions++; d.additions > 2*d.measured {
		bytes := emptySketchBytes
		d.sketch.ForEach(func(_, _ float64) bool {
			bytes += usedBinBytes
			return false
		})
		a.beyond += bytes - d.bytes
		d.bytes, d.measured = bytes, d.additions
	}
	return nil
}

func (a *approxPercentile) Update(groups []int32, inputs []*batch.Vector) error {
	edge := a.outermost()
	for i, x := range inputs[0].Floats {
		if inputs[0].IsNull(i) {
			continue
		}
		d := &a.of[groups[i]]
		a.widen(d, x, x)
		if math.IsNaN(x) {
			x = edge
		}
		if err := a.add(d, min(max(x, -edge), edge), 1); err != nil {
			return err
		}
	}
	return nil
}

func (a *approxPercentile) Merge(groups []int32, state []*batch.Vector) error {
	for i, text := range state[0].Strs {
		if len(text)%binBytes != 1 || text[0] != binsVersion {
			return errState
		}
		d := &a.of[groups[i]]
		for bin := range slices.Chunk(batch.Bytes(text[1:]), binBytes) {
			x, count := math.Float64frombits(binary.LittleEndian.Uint64(bin)), binary.LittleEndian.Uint64(bin[8:])
			if count == 0 {
				return errState
			}
			a.widen(d, state[1].Floats[i], state[2].Floats[i])
			if err := a.add(d, x, float64(count)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *approxPercentile) State(groups []int32, state []*batch.Vector) {
	resetAll(state, len(groups))
	var data []byte
	for i, g := range groups {
		d := &a.of[g]
		data = append(data[:0], binsVersion)
		if d.sketch != nil {
			d.sketch.ForEach(func(x, count float64) bool {
				data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(data, math.Float64bits(x)), uint64(count))
				return false
			})
		}
		state[0].Strs[i], state[1].Floats[i], state[2].Floats[i] = state[0].KeepBytes(data), d.low, d.high
	}
}

func (a *approxPercentile) Result(groups []int32, result *batch.Vector) error {
	result.Reset(len(groups))
	edge := a.outermost()
	for i, g := range groups {
		d := &a.of[g]
		if d.sketch == nil {
			result.SetNull(i)
			continue
		}
		err := a.set(result, i, func(fraction float64) (batch.Value, error) {
			x, err := d.at(fraction)
			switch {
			case fraction == 1 || x >= edge || x > d.high:
				x = d.high
			case fraction == 0 || x <= -edge || x < d.low:
				x = d.low
			}
			return batch.FloatValue(x), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// at estimates what percentile_disc would pick. The library ranks by another
// rule, so it is asked for a fraction that gives the same rank.
func (d *distribution) at(fraction float64) (float64, error) {
	count := d.sketch.GetCount()
	rank := max(math.Ceil(fraction*count)-1, 0)
	// It rounds a rank down among the positive values and up among the negative.
	if rank < d.sketch.GetNegativeValueStore().TotalCount() {
		rank -= 0.5
	} else {
		rank += 0.5
	}
	return d.sketch.GetValueAtQuantile(min(max(rank/max(count-1, 1), 0), 1))
}
