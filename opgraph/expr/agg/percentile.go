package agg

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/pierql/pier/opgraph/batch"
)

// percentile picks values at fractions of the way through a group.
type percentile struct {
	fractions *batch.Vector
	// array is set if the fractions, and so the result, are an array.
	array                  bool
	continuous, descending bool
}

// fractionsOf reads a constant argument that is a fraction, or an array of them.
func (c Call) fractionsOf(arg int) (percentile, error) {
	t := c.Args[arg]
	if !isNumber(t) && (t.Kind != batch.Array || !isNumber(t.Element())) {
		return percentile{}, errTypes
	}
	if arg >= len(c.Consts) || c.Consts[arg] == nil {
		return percentile{}, fmt.Errorf("the fraction of %s must be a constant", c.Name)
	}
	p := percentile{fractions: &batch.Vector{Type: batch.FloatType}, array: t.Kind == batch.Array}
	given := c.Consts[arg].Vector()
	if p.array && given.IsNull(0) {
		return percentile{}, fmt.Errorf("the array of fractions of %s must not be NULL", c.Name)
	} else if p.array {
		given = batch.Elements(t, given.Strs[0])
	}
	for i := range given.Len() {
		x := given.Value(i)
		fraction := x.Float + float64(x.Int) + x.Dec.Float() // two of them are zero
		if !(fraction >= 0 && fraction <= 1) {
			return percentile{}, fmt.Errorf("percentile value %v is not between 0 and 1", fraction)
		}
		p.fractions.AppendValue(batch.Value{Type: batch.FloatType, Null: x.Null, Float: fraction})
	}
	return p, nil
}

// shaped is t, or an array of t if the fractions are an array.
func (p percentile) shaped(t batch.Type) batch.Type {
	if p.array {
		return batch.ArrayOf(t)
	}
	return t
}

// set sets row i of the result from the value that at gives for each fraction.
func (p percentile) set(result *batch.Vector, i int, at func(fraction float64) (batch.Value, error)) error {
	values, row := result, i
	if p.array {
		values, row = batch.NewVector(result.Type.Element(), p.fractions.Len()), 0
	}
	for n, fraction := range p.fractions.Floats {
		value, err := batch.NullValue(values.Type), error(nil)
		if !p.fractions.IsNull(n) {
			value, err = at(fraction)
		}
		if err != nil {
			return err
		}
		values.Set(row+n, value)
	}
	if p.array {
		result.Strs[i] = batch.View(batch.AppendArray(nil, values))
	}
	return nil
}

func bindPercentile(c Call) (*Func, error) {
	if !c.takes(1) {
		return nil, errTypes
	}
	p, err := c.fractionsOf(0)
	if err != nil {
		return nil, err
	}
	p.continuous, p.descending = c.Name == "percentile_cont", c.Order[0].Descending
	t := typed(c.Order[0].Type)
	if p.continuous && isNumber(c.Order[0].Type) {
		t = batch.FloatType
	} else if p.continuous && t != batch.IntervalType || p.array && t.Kind == batch.Array {
		return nil, errTypes
	}
	f := &Func{Args: types(p.shaped(batch.FloatType)), Order: types(t), Result: p.shaped(t)}
	return collecting{skip: 1, newFinisher: p.newFinisher}.complete(f), nil
}

// bindMedian interpolates where percentile_cont can.
func bindMedian(c Call) (*Func, error) {
	if !c.takes(1) {
		return nil, errTypes
	}
	t := c.Args[0]
	if isNumber(t) {
		t = batch.FloatType
	}
	p := percentile{fractions: batch.FloatValue(0.5).Vector(), continuous: t == batch.FloatType || t == batch.IntervalType}
	return collecting{newFinisher: p.newFinisher}.complete(&Func{Args: types(t), Result: t}), nil
}

func (p percentile) newFinisher() finisher {
	var r ranker
	return func(all *batch.Batch, rows []int32, result *batch.Vector, i int) error {
		r.load(all.Cols[0], rows, p.descending)
		return p.set(result, i, func(fraction float64) (batch.Value, error) {
			if !p.continuous {
				return r.at(max(int(math.Ceil(fraction*float64(len(rows))))-1, 0)), nil
			}
			rank, part := math.Modf(fraction * float64(len(rows)-1))
			if part == 0 {
				return r.at(int(rank)), nil
			}
			return interpolate(r.at(int(rank)), r.at(int(rank)+1), part)
		})
	}
}

func interpolate(from, to batch.Value, part float64) (batch.Value, error) {
	if from.Type == batch.FloatType {
		return batch.FloatValue(from.Float + float64(part*(to.Float-from.Float))), nil
	}
	back, ok1 := from.Span.Neg()
	gap, ok2 := to.Span.Add(back)
	step, ok3 := gap.Mul(part)
	span, ok4 := from.Span.Add(step)
	if !ok1 || !ok2 || !ok3 || !ok4 {
		return from, errIntervalRange
	}
	return batch.Value{Type: batch.IntervalType, Span: span}, nil
}

// ranker finds values by their rank among some rows. Integers and floats are
// selected as words that order alike; other values are sorted.
type ranker struct {
	values     *batch.Vector
	rows       []int32
	words      []int64
	descending bool
}

func (r *ranker) load(values *batch.Vector, rows []int32, descending bool) {
	r.values, r.rows, r.words, r.descending = values, rows, r.words[:0], descending
	switch {
	case len(values.Ints) > 0:
		for _, row := range rows {
			r.words = append(r.words, values.Ints[row])
		}
	case len(values.Floats) > 0:
		for _, row := range rows {
			r.words = append(r.words, flipNegative(int64(batch.FloatBits(values.Floats[row]))))
		}
	default:
		sortByValue(values, rows)
	}
}

// flipNegative makes a float's bits order as an integer's, and back.
func flipNegative(word int64) int64 { return word ^ int64(uint64(word>>63)>>1) }

func sortByValue(values *batch.Vector, rows []int32) {
	slices.SortFunc(rows, func(i, j int32) int { return compareForms(values, int(i), values, int(j)) })
}

func (r *ranker) at(rank int) batch.Value {
	if r.descending {
		rank = len(r.rows) - 1 - rank
	}
	switch {
	case len(r.values.Ints) > 0:
		return batch.Value{Type: r.values.Type, Int: selectWord(r.words, rank)}
	case len(r.values.Floats) > 0:
		return batch.FloatValue(math.Float64frombits(uint64(flipNegative(selectWord(r.words, rank)))))
	default:
		return r.values.Value(int(r.rows[rank]))
	}
}

// selectWord is quickselect. It sorts what is left once that is small, or once
// the pivots have been bad for too long.
func selectWord(words []int64, rank int) int64 {
	for tries := 2 * bits.Len(uint(len(words))); len(words) > 16 && tries > 0; tries-- {
		a, b, c := words[0], words[len(words)/2], words[len(words)-1]
		pivot := max(min(a, b), min(max(a, b), c))
		i, j := 0, len(words)-1
		for i <= j {
			for words[i] < pivot {
				i++
			}
			for words[j] > pivot {
				j--
			}
			if i <= j {
				words[i], words[j] = words[j], words[i]
				i, j = i+1, j-1
			}
		}
		switch {
		case rank <= j:
			words = words[:j+1]
		case rank >= i:
			words, rank = words[i:], rank-i
		default:
			return pivot
		}
	}
	slices.Sort(words)
	return words[rank]
}

// bindMode picks, of the commonest values, the first in the ordering.
func bindMode(c Call) (*Func, error) {
	if !c.takes(0) {
		return nil, errTypes
	}
	finish := func(all *batch.Batch, rows []int32, result *batch.Vector, i int) error {
		values := all.Cols[0]
		sortByValue(values, rows)
		for start, end, most := 0, 0, 0; start < len(rows); start = end {
			for end < len(rows) && batch.Compare(values, int(rows[start]), values, int(rows[end])) == 0 {
				end++
			}
			if n := end - start; n > most || n == most && c.Order[0].Descending {
				most = n
				result.Set(i, values.Value(int(rows[start])))
			}
		}
		return nil
	}
	f := &Func{Order: c.orderTypes(), Result: typed(c.Order[0].Type)}
	return collecting{newFinisher: func() finisher { return finish }}.complete(f), nil
}
