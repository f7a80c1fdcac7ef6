package scalar

import (
	"cmp"
	"math"

	"github.com/pierql/pier/opgraph/batch"
)

// relation is the set of outcomes of a comparison for which an operator holds.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
)

var relations = [...]struct {
	symbol string
	relation
}{{"=", equal}, {"<>", less | greater}, {"<", less}, {"<=", less | equal}, {">", greater}, {">=", greater | equal}}

// holds takes -1, 0 or 1.
func (r relation) holds(order int) bool { return r>>uint(order+1)&1 != 0 }

// mirrored is the relation with its sides swapped.
func (r relation) mirrored() relation { return r&equal | r&less<<2 | r&greater>>2 }

func addComparisons(r registry) {
	for _, op := range relations {
		r.add(op.symbol+"(T, T) bool", op.comparison)
		r.add(op.symbol+" any(T, T[]) bool", quantified(op.relation, true))
		r.add(op.symbol+" all(T, T[]) bool", quantified(op.relation, false))
	}
	r.add("is null(any) bool", fixed(Kernel{Pick: pickNulls, SeesNulls: true, Total: true}))
	r.add("is distinct from(T, T) bool", pickByRow(func(c *Call, row int) (bool, error) {
		return c.compare(0, 1, row) != 0, nil
	}).seeingNulls().total())
	r.add("nullif(T, T) T", byValue(func(c *Call, row int) (batch.Value, error) {
		return c.value(0, row), unless(c.compare(0, 1, row) != 0, errNull)
	}).seeingNulls().total())
	r.add("greatest(T...) T", extreme(1))
	r.add("least(T...) T", extreme(-1))
}

func pickNulls(c *Call, rows, dst []int32) ([]int32, error) {
	n := 0
	if c.Args[0].HasNulls() {
		for _, row := range rows {
			dst[n] = row
			n += tally(at(c.Args[0].Nulls, int(row)))
		}
	}
	return dst[:n], nil
}

// compare orders two arguments in one row.
func (c *Call) compare(k, l, row int) int {
	a, i := c.arg(k, row)
	b, j := c.arg(l, row)
	return batch.Compare(a, i, b, j)
}

// extreme picks the greatest or least argument that is not NULL.
func extreme(sign int) maker {
	return byValue(func(c *Call, row int) (batch.Value, error) {
		best := 0
		for k := 1; k < len(c.Args); k++ {
			if !c.isNull(k, row) && (c.isNull(best, row) || c.compare(k, best, row) == sign) {
				best = k
			}
		}
		return c.value(best, row), nil
	}).seeingNulls().total()
}

func (r relation) comparison(s *Site) (Kernel, error) {
	side, constant, facing := 0, s.Consts[1], r
	if constant == nil {
		side, constant, facing = 1, s.Consts[0], r.mirrored()
	}
	switch s.Params[0].Kind {
	case batch.Int, batch.Timestamp, batch.Date:
		if constant != nil {
			return against(side, facing, constant.Int), nil
		}
		return pairwise[int64](r), nil
	case batch.Text:
		if constant != nil {
			return against(side, facing, constant.Str), nil
		}
		return pairwise[string](r), nil
	case batch.Float:
		if constant != nil && !math.IsNaN(constant.Float) {
			return against(side, facing, constant.Float), nil
		}
		return orderedBy(r, batch.CompareFloats), nil
	case batch.Decimal:
		if constant != nil {
			return againstDecimal(side, facing, constant.Dec), nil
		}
		return orderedBy(r, batch.Dec.Compare), nil
	case batch.Inet:
		return orderedBy(r, batch.Addr.Compare), nil
	default:
		return pickByRow(func(c *Call, row int) (bool, error) { return r.holds(c.compare(0, 1, row)), nil }).total()(s)
	}
}

// reduced is r as =, < or <=, and whether that is to be negated. Negating these
// three also puts NaN above every other float.
func (r relation) reduced() (base relation, negate bool) {
	if r&greater != 0 {
		return r ^ (less | equal | greater), true
	}
	return r, false
}

// against compares one argument with a constant.
func against[T cmp.Ordered](k int, r relation, constant T) Kernel {
	base, negate := r.reduced()
	return Kernel{Total: true, Pick: func(c *Call, rows, dst []int32) ([]int32, error) {
		a, sa := operand[T](c, k)
		n := 0
		switch base {
		case equal:
			for _, row := range rows {
				dst[n] = row
				n += tally((a[int(row)&sa] == constant) != negate)
			}
		case less:
			for _, row := range rows {
				dst[n] = row
				n += tally((a[int(row)&sa] < constant) != negate)
			}
		default:
			for _, row := range rows {
				dst[n] = row
				n += tally((a[int(row)&sa] <= constant) != negate)
			}
		}
		return dst[:n], nil
	}}
}

// againstDecimal gives the constant the scale of the first row, which is usually
// that of them all. Then comparing is a subtraction.
func againstDecimal(k int, r relation, constant batch.Dec) Kernel {
	return Kernel{Total: true, Pick: func(c *Call, rows, dst []int32) ([]int32, error) {
		a, sa := operand[batch.Dec](c, k)
		aligned := constant
		if len(rows) > 0 {
			aligned, _ = constant.Round(int(max(constant.Scale, a[int(rows[0])&sa].Scale)))
		}
		n := 0
		for _, row := range rows {
			dst[n] = row
			if d := &a[int(row)&sa]; d.Scale == aligned.Scale && d.Hi == aligned.Hi {
				n += tally(r.holds(tally(d.Lo > aligned.Lo) - tally(d.Lo < aligned.Lo)))
			} else {
				n += tally(r.holds(d.Compare(aligned)))
			}
		}
		return dst[:n], nil
	}}
}

func pairwise[T int64 | string](r relation) Kernel {
	base, negate := r.reduced()
	left := 0
	if base == less|equal {
		left, negate = 1, !negate
	}
	return Kernel{Total: true, Pick: func(c *Call, rows, dst []int32) ([]int32, error) {
		a, sa := operand[T](c, left)
		b, sb := operand[T](c, 1-left)
		n := 0
		if base == equal {
			for _, row := range rows {
				dst[n] = row
				n += tally((a[int(row)&sa] == b[int(row)&sb]) != negate)
			}
			return dst[:n], nil
		}
		for _, row := range rows {
			dst[n] = row
			n += tally((a[int(row)&sa] < b[int(row)&sb]) != negate)
		}
		return dst[:n], nil
	}}
}

func orderedBy[T any](r relation, compare func(a, b T) int) Kernel {
	return Kernel{Total: true, Pick: func(c *Call, rows, dst []int32) ([]int32, error) {
		a, sa := operand[T](c, 0)
		b, sb := operand[T](c, 1)
		n := 0
		for _, row := range rows {
			dst[n] = row
			n += tally(r.holds(compare(a[int(row)&sa], b[int(row)&sb])))
		}
		return dst[:n], nil
	}}
}

// quantified is ANY, which one true comparison decides, or ALL, which one false does.
func quantified(r relation, decisive bool) maker {
	return overElements(decisive, func(c *Call, row int, elems *batch.Vector, j int) (bool, error) {
		v, i := c.arg(0, row)
		return r.holds(batch.Compare(v, i, elems, j)), nil
	}).total()
}

func overElements(decisive bool, holds func(c *Call, row int, elems *batch.Vector, j int) (bool, error)) maker {
	return byRow(func(c *Call, row int) (bool, error) {
		if c.isNull(1, row) {
			return false, errNull
		}
		elems, known := c.elements(1, row), true
		for j := range elems.Len() {
			if c.isNull(0, row) || elems.IsNull(j) {
				known = false
			} else if ok, err := holds(c, row, elems, j); ok == decisive || err != nil {
				return decisive, err
			}
		}
		return !decisive, unless(known, errNull)
	}).seeingNulls()
}

// elements unpacks an array argument, which is one of the first two.
func (c *Call) elements(k, row int) *batch.Vector {
	elems := &c.elems[k]
	elems.Type = c.Args[k].Type.Element()
	elems.Unpack(c.text(k, row))
	return elems
}
