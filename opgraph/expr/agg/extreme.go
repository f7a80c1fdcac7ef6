package agg

import (
	"cmp"
	"math"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

// bindExtreme serves min and max, and what they can stand for: any_value is the
// least, so that it is the same however the rows were split.
func bindExtreme(c Call) (*Func, error) {
	logical := c.Name == "every" || strings.HasPrefix(c.Name, "bool_")
	if !c.takes(1) || logical && !c.takes(1, batch.Bool) {
		return nil, errTypes
	}
	arg := typed(c.Args[0])
	if logical {
		arg = batch.BoolType
	}
	return extremeOf(types(arg), c.Name == "max" || c.Name == "bool_or"), nil
}

func bindArgExtreme(c Call) (*Func, error) {
	if !c.takes(2) {
		return nil, errTypes
	}
	return extremeOf(types(typed(c.Args[0]), typed(c.Args[1])), c.Name == "arg_max"), nil
}

func extremeOf(args []batch.Type, greatest bool) *Func {
	return &Func{Args: args, Result: args[0], State: args, ignoresRepeats: true, New: func() Accumulator {
		a := &extreme{greatest: greatest, cols: make([]cells, len(args))}
		for i, t := range args {
			a.cols[i].Type = t
		}
		return a
	}}
}

// extreme keeps, of the rows with no NULL, the one whose last column is least
// or greatest; of those, the one whose first is least. That row is its state.
type extreme struct {
	greatest bool
	cols     []cells
}

// cells is a vector whose strings can be overwritten without leaving garbage.
// It is NULL for the groups that have no row.
type cells struct {
	batch.Vector
	texts perGroup[[]byte]
}

func (c *cells) set(g int, from *batch.Vector, i int) {
	value := from.Value(i)
	if len(c.Strs) > 0 {
		old := c.texts.of[g]
		c.texts.of[g] = append(old[:0], value.Str...)
		c.texts.beyond += cap(c.texts.of[g]) - cap(old)
		value.Str = batch.View(c.texts.of[g])
	}
	c.Set(g, value)
}

func (a *extreme) Resize(groups int) {
	for i := range a.cols {
		c := &a.cols[i]
		old := c.Len()
		if groups == 0 {
			clear(c.Strs)
		} else if groups <= old {
			return
		}
		c.Resize(groups)
		c.texts.Resize(len(c.Strs))
		for g := old; g < groups; g++ {
			c.SetNull(g)
		}
	}
}

func (a *extreme) Footprint() int {
	total := 0
	for i := range a.cols {
		total += a.cols[i].Footprint() + a.cols[i].texts.Footprint()
	}
	return total
}

func (a *extreme) Update(groups []int32, inputs []*batch.Vector) error {
	last := len(a.cols) - 1
	by, best := inputs[last], &a.cols[last].Vector
	if last == 0 && len(by.Ints) > 0 {
		a.updateInts(groups, by, best)
		return nil
	}
	for i, g := range groups {
		if by.IsNull(i) || inputs[0].IsNull(i) {
			continue
		}
		if !best.Nulls[g] {
			c := compareForms(by, i, best, int(g))
			if a.greatest {
				c = -c
			}
			if c > 0 || c == 0 && (last == 0 || compareForms(inputs[0], i, &a.cols[0].Vector, int(g)) >= 0) {
				continue
			}
		}
		for c := range a.cols {
			a.cols[c].set(int(g), inputs[c], i)
		}
	}
	return nil
}

func (a *extreme) updateInts(groups []int32, values, best *batch.Vector) {
	var flip int64 // reverses the order
	if a.greatest {
		flip = -1
	}
	nulls, empty, kept := values.Nulls, best.Nulls, best.Ints
	for i, x := range values.Ints[:len(groups)] {
		if g := groups[i]; (x^flip < kept[g]^flip || empty[g]) && (i >= len(nulls) || !nulls[i]) {
			kept[g], empty[g] = x, false
		}
	}
}

func (a *extreme) Merge(groups []int32, state []*batch.Vector) error { return a.Update(groups, state) }

func (a *extreme) State(groups []int32, state []*batch.Vector) {
	for i, v := range state {
		v.Gather(&a.cols[i].Vector, groups)
	}
}

func (a *extreme) Result(groups []int32, result *batch.Vector) error {
	result.Gather(&a.cols[0].Vector, groups)
	return nil
}

// compareForms is batch.Compare, but also orders equal values that print
// differently, such as 1.0 and 1.00, so that which one is picked is not luck.
func compareForms(a *batch.Vector, i int, b *batch.Vector, j int) int {
	if c := batch.Compare(a, i, b, j); c != 0 || a.IsNull(i) {
		return c
	}
	switch a.Type.Kind {
	case batch.Float:
		return cmp.Compare(int64(math.Float64bits(a.Floats[i])), int64(math.Float64bits(b.Floats[j])))
	case batch.Decimal:
		return cmp.Compare(a.Decs[i].Scale, b.Decs[j].Scale)
	case batch.Interval:
		return cmp.Or(cmp.Compare(a.Spans[i].Months, b.Spans[j].Months), cmp.Compare(a.Spans[i].Days, b.Spans[j].Days))
	case batch.Array, batch.JSON:
		return strings.Compare(a.Strs[i], b.Strs[j])
	default:
		return 0
	}
}
