// Package agg holds the aggregate functions, with PostgreSQL's types and NULL
// rules.
//
// Every aggregate is mergeable. Its state leaves and enters an Accumulator as
// ordinary columns, and the result of a Shuffled function does not depend on
// how the rows were split or ordered. States may come from other peers, so
// Merge checks them.
package agg

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/pierql/pier/opgraph/batch"
)

// Call describes a call of an aggregate function.
type Call struct {
	Name string
	// Args are the arguments' types. count(*) has none.
	Args []batch.Type
	// Consts has, for each argument, its value if it is a constant, else nil.
	// It may be shorter than Args.
	Consts   []*batch.Value
	Distinct bool
	// Order is the ORDER BY within the call, or its WITHIN GROUP clause.
	Order []Order

	shuffled bool
}

// Order is one term of a call's ordering.
type Order struct {
	Type                   batch.Type
	Descending, NullsFirst bool
}

// Func is an aggregate function with its types resolved.
type Func struct {
	// Args and Order are the types to which the caller must cast the arguments
	// and the terms of the ordering. Binding again with them gives the same Func.
	Args, Order []batch.Type
	Result      batch.Type
	// State lists the types of the columns that hold the state.
	State []batch.Type
	// New makes an Accumulator with no groups.
	New func() Accumulator

	call           Call
	ignoresRepeats bool
}

// Shuffled is f for rows whose order of arrival means nothing, as in a group-by:
// string_agg, array_agg and json_agg order by value where the call's ordering
// leaves a choice. f itself keeps the order of arrival, as a window must.
func (f *Func) Shuffled() *Func {
	c := f.call
	c.shuffled = true
	shuffled, _ := Bind(c) // it has been bound before
	return shuffled
}

// Accumulator holds one function's state for groups numbered from 0. State and
// Result change nothing that can be seen, but like every other method they must
// not be called concurrently.
type Accumulator interface {
	// Resize sets the number of groups. New groups have seen no rows. It only
	// grows, except that Resize(0) forgets everything and keeps some memory.
	Resize(groups int)
	// Update adds row i to group groups[i]. The inputs are the arguments and
	// then the terms of the ordering. What is kept of them is copied.
	Update(groups []int32, inputs []*batch.Vector) error
	// Merge adds the state in row i to group groups[i].
	Merge(groups []int32, state []*batch.Vector) error
	// State fills the vectors with a row for each of the groups. Their strings
	// last until the accumulator or the vectors next change.
	State(groups []int32, state []*batch.Vector)
	// Result is like State, for the finished values.
	Result(groups []int32, result *batch.Vector) error
	// Footprint is the memory that the accumulator holds. It is quick.
	Footprint() int
}

// binder resolves a call, or returns errTypes if no form of it fits.
type binder func(Call) (*Func, error)

var (
	errTypes = errors.New("no form of the function takes these types")
	errState = errors.New("the state of an aggregate is malformed")
)

// Is reports whether name is an aggregate function.
func Is(name string) bool { return binders()[name] != nil }

// WithinGroup reports whether the function's ordering is written as a WITHIN
// GROUP clause.
func WithinGroup(name string) bool {
	return name == "percentile_cont" || name == "percentile_disc" || name == "mode"
}

// Names lists the aggregate functions in order.
func Names() []string { return slices.Sorted(maps.Keys(binders())) }

// Bind resolves a call. Its errors have no position.
func Bind(c Call) (*Func, error) {
	bind := binders()[c.Name]
	if bind == nil {
		return nil, fmt.Errorf("there is no aggregate function %s", c.Name)
	}
	if WithinGroup(c.Name) && (len(c.Order) != 1 || c.Distinct) {
		return nil, fmt.Errorf("%s needs WITHIN GROUP (ORDER BY one value), and takes no DISTINCT", c.Name)
	}
	f, err := bind(c)
	if errors.Is(err, errTypes) {
		hint := ""
		if slices.Contains(c.Args, batch.TextType) && c.Name != "string_agg" {
			hint = "; text needs a cast, and try_cast(… AS numeric) gives NULL for what is not a number"
		}
		return nil, fmt.Errorf("function %s does not exist%s", c.signature(), hint)
	} else if err != nil {
		return nil, err
	}
	kept := slices.Concat(f.Args, f.Order)
	if f.Order == nil {
		f.Order = c.orderTypes() // evaluated, but with no effect
	}
	if c.Distinct && len(c.Args) == 0 {
		return nil, fmt.Errorf("%s(DISTINCT) needs an argument", c.Name)
	}
	if c.Distinct && !f.ignoresRepeats {
		f = distinctOf(f, kept)
	}
	f.call = c
	return f, nil
}

var binders = sync.OnceValue(func() map[string]binder {
	return map[string]binder{
		"count": bindCount, "sum": bindSum, "avg": bindSum,
		"min": bindExtreme, "max": bindExtreme, "any_value": bindExtreme,
		"bool_and": bindExtreme, "bool_or": bindExtreme, "every": bindExtreme,
		"arg_min": bindArgExtreme, "arg_max": bindArgExtreme,
		"bit_and": bindBits, "bit_or": bindBits, "bit_xor": bindBits,
		"variance": bindSpread, "var_samp": bindSpread, "var_pop": bindSpread,
		"stddev": bindSpread, "stddev_samp": bindSpread, "stddev_pop": bindSpread,
		"corr": bindCorrelation, "covar_samp": bindCorrelation, "covar_pop": bindCorrelation,
		"string_agg": bindStringAgg, "array_agg": bindArrayAgg, "json_agg": bindJSONAgg, "jsonb_agg": bindJSONAgg,
		"percentile_cont": bindPercentile, "percentile_disc": bindPercentile, "median": bindMedian, "mode": bindMode,
		"approx_count_distinct": bindApproxDistinct, "approx_percentile": bindApproxPercentile, "bloom_filter": bindBloom,
	}
})

func (c Call) signature() string {
	names := make([]string, len(c.Args))
	for i, t := range c.Args {
		names[i] = t.String()
	}
	text := c.Name + "(" + strings.Join(names, ", ") + ")"
	if WithinGroup(c.Name) {
		text += " WITHIN GROUP (ORDER BY " + c.Order[0].Type.String() + ")"
	}
	return text
}

// takes reports whether the call has n arguments, each an untyped NULL or, if
// any kinds are listed, of one of them.
func (c Call) takes(n int, kinds ...batch.Kind) bool {
	return len(c.Args) == n && !slices.ContainsFunc(c.Args, func(t batch.Type) bool {
		return len(kinds) > 0 && t.Kind != batch.Null && !slices.Contains(kinds, t.Kind)
	})
}

func (c Call) orderTypes() []batch.Type {
	types := make([]batch.Type, len(c.Order))
	for i, term := range c.Order {
		types[i] = typed(term.Type)
	}
	return types
}

// typed makes an untyped NULL text, as PostgreSQL does.
func typed(t batch.Type) batch.Type {
	if t.Kind == batch.Null {
		return batch.TextType
	}
	return t
}

func isNumber(t batch.Type) bool {
	return t.Kind == batch.Int || t.Kind == batch.Float || t.Kind == batch.Decimal || t.Kind == batch.Null
}

func types(list ...batch.Type) []batch.Type { return list }

// perGroup is a value for each group, at first the zero value. Embedding it
// gives an Accumulator its Resize and Footprint.
type perGroup[T any] struct {
	of []T
	// beyond counts the bytes that the values point to.
	beyond int
}

func (p *perGroup[T]) Resize(groups int) {
	switch {
	case groups == 0:
		clear(p.of)
		p.of, p.beyond = p.of[:0], 0
	case groups > cap(p.of):
		p.of = append(make([]T, 0, max(groups, 2*len(p.of))), p.of...)[:groups]
	case groups > len(p.of):
		p.of = p.of[:groups]
	}
}

func (p *perGroup[T]) Footprint() int {
	var one T
	return cap(p.of)*int(unsafe.Sizeof(one)) + p.beyond
}

func resetAll(vectors []*batch.Vector, rows int) {
	for _, v := range vectors {
		v.Reset(rows)
	}
}

// checkCounts refuses counts in a state that no rows could have given. The
// bound keeps sums of counts far from overflow.
func checkCounts(counts *batch.Vector) error {
	for i, n := range counts.Ints {
		if n < 0 || n > 1<<53 || counts.IsNull(i) {
			return errState
		}
	}
	return nil
}
