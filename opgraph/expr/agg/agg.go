// Package agg holds the aggregate functions, with PostgreSQL's types and NULL
// rules.
//
// Every aggregate is mergeable. Its state leaves and enters an Accumulator as
// ordinary columns, and its result does not depend on how the rows were split
// or ordered. States may come from other peers, so Merge checks them.
package agg

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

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
func Is(name string) bool { return binders[name] != nil }

// WithinGroup reports whether the function's ordering is written as a WITHIN
// GROUP clause.
func WithinGroup(name string) bool {
	return name == "percentile_cont" || name == "percentile_disc" || name == "mode"
}

// Names lists the aggregate functions in order.
func Names() []string { return slices.Sorted(maps.Keys(binders)) }

// Bind resolves a call. Its errors have no position.
func Bind(c Call) (*Func, error) {
	bind := binders[c.Name]
	if bind == nil {
		return nil, fmt.Errorf("there is no aggregate function %s", c.Name)
	}
	f, err := bind(c)
	if errors.Is(err, errTypes) {
		names := make([]string, len(c.Args))
		for i, t := range c.Args {
			names[i] = t.String()
		}
		return nil, fmt.Errorf("function %s(%s) does not exist", c.Name, strings.Join(names, ", "))
	}
	return f, err
}

var binders = map[string]binder{}
