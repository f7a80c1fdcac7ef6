package syntax

import (
	"slices"
	"strings"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/opgraph/expr/agg"
)

// Converter turns syntax into unbound expressions. The zero Converter takes
// plain column names and scalar functions. Its hooks may call its methods.
type Converter struct {
	// Name resolves a column. It is not called for a star.
	Name func(*Name) (*expr.Expr, error)
	// Call sees each call first. It handles aggregates and window functions, and
	// returns nil for a scalar function.
	Call func(*Call) (*expr.Expr, error)
	// Subquery gives a subquery's value.
	Subquery func(*Subquery) (*expr.Expr, error)

	repeated int
}

// Convert converts an expression. Nil gives nil.
func (c *Converter) Convert(e Expr) (*expr.Expr, error) {
	switch e := e.(type) {
	case *Literal:
		return e.Value, nil
	case *Name:
		return c.name(e)
	case *Operation:
		return c.operation(e)
	case *Cast:
		return c.cast(e)
	case *Call:
		return c.call(e)
	case *Subquery:
		if c.Subquery == nil {
			return nil, expr.Errorf(e.pos, "a subquery cannot stand here")
		}
		return c.Subquery(e)
	case *Row:
		return nil, expr.Errorf(e.pos, "a list in parentheses is not a value; it can only be compared with another, as in (a, b) = (1, 2)")
	}
	return nil, nil
}

// List converts several expressions.
func (c *Converter) List(list []Expr) ([]*expr.Expr, error) {
	converted := slices.Grow([]*expr.Expr(nil), len(list))
	for _, e := range list {
		one, err := c.Convert(e)
		if err != nil {
			return nil, err
		}
		converted = append(converted, one)
	}
	return converted, nil
}

func callAt(pos expr.Pos, name string, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCall, Name: name, Args: args, Pos: pos}
}

func (c *Converter) name(n *Name) (*expr.Expr, error) {
	switch {
	case n.Star:
		return nil, expr.Errorf(n.pos, "* cannot stand here; name a column")
	case c.Name != nil:
		return c.Name(n)
	case len(n.Parts) > 1:
		return nil, expr.Errorf(n.pos, "a column takes no prefix here; if the dot is part of its name, write %s",
			expr.QuoteName(strings.Join(n.Parts, ".")))
	}
	return &expr.Expr{Op: expr.OpColumn, Name: n.Parts[0], Pos: n.pos}, nil
}

func (c *Converter) cast(e *Cast) (*expr.Expr, error) {
	arg, err := c.Convert(e.Arg)
	if err != nil {
		return nil, err
	}
	cast := expr.Cast(arg, e.Type.Type)
	cast.Pos = e.pos
	if e.Try {
		cast.Name = "try"
	}
	for _, n := range e.Type.Modifiers {
		cast.Args = append(cast.Args, expr.Const(batch.IntValue(n)))
	}
	return cast, nil
}

func (c *Converter) call(e *Call) (*expr.Expr, error) {
	if c.Call != nil {
		if handled, err := c.Call(e); handled != nil || err != nil {
			return handled, err
		}
	}
	switch {
	case e.Over != nil:
		return nil, expr.Errorf(e.pos, "the window function %s cannot stand here", e.Name)
	case agg.Is(e.Name):
		return nil, expr.Errorf(e.pos, "the aggregate %s cannot stand here; compute it by grouping, and use its result afterwards", e.Name)
	case opgraph.IsWindowFunc(e.Name):
		return nil, expr.Errorf(e.pos, "%s is a window function, and needs a window", e.Name)
	case e.Star || e.Distinct || e.Order != nil || e.Filter != nil:
		return nil, expr.Errorf(e.pos, "there is no aggregate %q%s", e.Name, expr.Suggest(e.Name, agg.Names()))
	case e.Named != nil:
		return nil, noNamedArguments(e)
	}
	args, err := c.List(e.Args)
	return callAt(e.pos, e.Name, args...), err
}

func noNamedArguments(e *Call) error {
	return expr.Errorf(e.Named[0].Name.Pos, "%s takes no named arguments; give them in order", e.Name)
}

// Aggregate converts the call of an aggregate or window function, but for its
// OVER clause. The result has no Name.
func (c *Converter) Aggregate(e *Call) (a opgraph.Aggregate, err error) {
	a = opgraph.Aggregate{Func: e.Name, Distinct: e.Distinct, Pos: e.pos}
	if e.Named != nil {
		return a, noNamedArguments(e)
	}
	if a.Args, err = c.List(e.Args); err != nil {
		return a, err
	}
	if a.Filter, err = c.Convert(e.Filter); err != nil {
		return a, err
	}
	a.Order, err = c.SortKeys(e.Order)
	return a, err
}

// SortKeys converts an ordering.
func (c *Converter) SortKeys(keys []SortKey) ([]opgraph.SortKey, error) {
	var converted []opgraph.SortKey
	for _, key := range keys {
		e, err := c.Convert(key.Expr)
		if err != nil {
			return nil, err
		}
		converted = append(converted, opgraph.SortKey{Expr: e, Descending: key.Order.Descending, NullsFirst: key.Order.NullsFirst})
	}
	return converted, nil
}

// Frame converts a window's frame. Nil gives nil.
func (c *Converter) Frame(f *Frame) (*opgraph.Frame, error) {
	if f == nil {
		return nil, nil
	}
	offsets, err := c.List([]Expr{f.Start.Offset, f.End.Offset})
	if err != nil {
		return nil, err
	}
	return &opgraph.Frame{
		Unit:  f.Unit,
		Start: opgraph.Bound{Kind: f.Start.Kind, Offset: offsets[0]},
		End:   opgraph.Bound{Kind: f.End.Kind, Offset: offsets[1]},
	}, nil
}

// TableRef converts a table's arguments, which may be nil.
func (c *Converter) TableRef(table string, a *Arguments) (ref opgraph.TableRef, err error) {
	ref.Table = table
	if a == nil {
		return ref, nil
	}
	if ref.Args, err = c.List(a.Args); err != nil {
		return ref, err
	}
	for _, option := range a.Named {
		value, err := c.Convert(option.Value)
		if err != nil {
			return ref, err
		}
		ref.Options = append(ref.Options, opgraph.Named{Name: option.Name.Name, Expr: value})
	}
	return ref, nil
}
