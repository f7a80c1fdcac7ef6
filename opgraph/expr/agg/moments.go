package agg

import (
	"math"
	"slices"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

// bindSpread serves variance and standard deviation.
func bindSpread(c Call) (*Func, error) {
	if !c.takes(1, batch.Int, batch.Float, batch.Decimal) {
		return nil, errTypes
	}
	lost, root := c.degreesLost(), strings.HasPrefix(c.Name, "stddev")
	if c.Args[0].Kind == batch.Int || c.Args[0].Kind == batch.Decimal {
		return exactSpreadOf(c.Args[0], lost, root), nil
	}
	return momentsOf(1, lost, func(m *moments) (float64, bool) {
		variance := m.variation(0) / float64(m.n) / float64(m.n-lost)
		if root {
			return math.Sqrt(variance), true
		}
		return variance, true
	}), nil
}

func bindCorrelation(c Call) (*Func, error) {
	if !c.takes(2, batch.Int, batch.Float, batch.Decimal) {
		return nil, errTypes
	}
	if c.Name == "corr" {
		return momentsOf(2, 0, func(m *moments) (float64, bool) {
			x, y := m.variation(0), m.variation(1)
			scale := math.Sqrt(x * y)
			if scale == 0 || math.IsInf(scale, 0) {
				scale = math.Sqrt(x) * math.Sqrt(y)
			}
			return m.covariation() / scale, scale != 0
		}), nil
	}
	lost := c.degreesLost()
	return momentsOf(2, lost, func(m *moments) (float64, bool) {
		return m.covariation() / float64(m.n) / float64(m.n-lost), true
	}), nil
}

// degreesLost is 0 for a population and 1 for a sample.
func (c Call) degreesLost() int64 {
	if strings.HasSuffix(c.Name, "_pop") {
		return 0
	}
	return 1
}

// moments sums one or two variables, their squares and their product. Unlike a
// running mean, these do not depend on the order of the rows.
type moments struct {
	n       int64
	vars    [2]variable
	product wide
}

// variable keeps its range too, since only that shows for sure that it is constant.
type variable struct {
	sum, squares wide
	low, high    float64
}

// fields lists the floats of the state of so many variables.
func (m *moments) fields(list []*float64, vars int) []*float64 {
	for i := range vars {
		v := &m.vars[i]
		list = append(list, &v.sum.hi, &v.sum.lo, &v.squares.hi, &v.squares.lo, &v.low, &v.high)
	}
	if vars == 2 {
		list = append(list, &m.product.hi, &m.product.lo)
	}
	return list
}

func (m *moments) add(other *moments, vars int) {
	if m.n == 0 {
		*m = *other
		return
	}
	m.n += other.n
	for i := range vars {
		v, w := &m.vars[i], &other.vars[i]
		*v = variable{v.sum.plus(w.sum), v.squares.plus(w.squares), min(v.low, w.low), max(v.high, w.high)}
	}
	if vars == 2 {
		m.product = m.product.plus(other.product)
	}
}

// variation is n times the sum of a variable's squared deviations.
func (m *moments) variation(i int) float64 {
	return max(m.centred(&m.vars[i], &m.vars[i], m.vars[i].squares), 0)
}

func (m *moments) covariation() float64 { return m.centred(&m.vars[0], &m.vars[1], m.product) }

func (m *moments) centred(x, y *variable, products wide) float64 {
	if m.finite() && (x.low == x.high || y.low == y.high) {
		return 0
	}
	return products.times(wide{hi: float64(m.n)}).plus(x.sum.times(wide{-y.sum.hi, -y.sum.lo})).float()
}

// finite reports whether every value was.
func (m *moments) finite() bool {
	return finite(m.vars[0].low) && finite(m.vars[0].high) && finite(m.vars[1].low) && finite(m.vars[1].high)
}

// momentsOf makes a function that is NULL unless it has more than lost rows and
// finish gives a value.
func momentsOf(vars int, lost int64, finish func(*moments) (float64, bool)) *Func {
	floats := len(new(moments).fields(nil, vars))
	return &Func{
		Args: slices.Repeat(types(batch.FloatType), vars), Result: batch.FloatType,
		State: append(types(batch.IntType), slices.Repeat(types(batch.FloatType), floats)...),
		New:   func() Accumulator { return &floatMoments{vars: vars, lost: lost, finish: finish} },
	}
}

type floatMoments struct {
	perGroup[moments]
	vars   int
	lost   int64
	finish func(*moments) (float64, bool)
}

func (a *floatMoments) Update(groups []int32, inputs []*batch.Vector) error {
	xs, ys := inputs[0], inputs[a.vars-1]
	row := moments{n: 1}
	for i, g := range groups {
		if xs.IsNull(i) || ys.IsNull(i) {
			continue
		}
		for v := range a.vars {
			x := inputs[v].Floats[i]
			row.vars[v] = variable{wide{hi: x}, exactProduct(x, x), x, x}
		}
		row.product = exactProduct(xs.Floats[i], ys.Floats[i])
		a.of[g].add(&row, a.vars)
	}
	return nil
}

func (a *floatMoments) Merge(groups []int32, state []*batch.Vector) error {
	if err := checkCounts(state[0]); err != nil {
		return err
	}
	var row moments
	fields := row.fields(nil, a.vars)
	for i, g := range groups {
		for c, field := range fields {
			*field = state[1+c].Floats[i]
		}
		if row.n = state[0].Ints[i]; row.n > 0 {
			a.of[g].add(&row, a.vars)
		}
	}
	return nil
}

func (a *floatMoments) State(groups []int32, state []*batch.Vector) {
	resetAll(state, len(groups))
	var row moments
	fields := row.fields(nil, a.vars)
	for i, g := range groups {
		row = a.of[g]
		state[0].Ints[i] = row.n
		for c, field := range fields {
			state[1+c].Floats[i] = *field
		}
	}
}

func (a *floatMoments) Result(groups []int32, result *batch.Vector) error {
	result.Reset(len(groups))
	for i, g := range groups {
		m := &a.of[g]
		switch x, ok := a.finish(m); {
		case m.n <= a.lost || !ok:
			result.SetNull(i)
		case !finite(x) && m.finite():
			return errFloatRange
		default:
			result.Floats[i] = x
		}
	}
	return nil
}
