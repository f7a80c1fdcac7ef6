package opgraph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/opgraph/expr/agg"
)

// windowSignature describes a function that exists only over a window.
type windowSignature struct {
	name        string
	least, most int
	params      string
	// result is NullType where it is that of the first argument.
	result batch.Type
}

var windowSignatures = []windowSignature{
	{"row_number", 0, 0, "()", batch.IntType},
	{"rank", 0, 0, "()", batch.IntType},
	{"dense_rank", 0, 0, "()", batch.IntType},
	{"percent_rank", 0, 0, "()", batch.FloatType},
	{"cume_dist", 0, 0, "()", batch.FloatType},
	{"ntile", 1, 1, "(buckets)", batch.IntType},
	{"lag", 1, 3, "(value [, offset [, default]])", batch.NullType},
	{"lead", 1, 3, "(value [, offset [, default]])", batch.NullType},
	{"first_value", 1, 1, "(value)", batch.NullType},
	{"last_value", 1, 1, "(value)", batch.NullType},
	{"nth_value", 2, 2, "(value, n)", batch.NullType},
}

func findWindowFunc(name string) int {
	return slices.IndexFunc(windowSignatures, func(s windowSignature) bool { return s.name == name })
}

// IsWindowFunc reports whether name is a function that exists only over a window.
func IsWindowFunc(name string) bool { return findWindowFunc(name) >= 0 }

func bindWindow(w *Window, scope expr.Scope) (schema batch.Schema, err error) {
	if w.Partition, err = bindList(w.Partition, scope); err != nil {
		return nil, err
	}
	if w.Order, err = bindKeys(w.Order, scope); err != nil {
		return nil, err
	}
	schema, w.Funcs = slices.Clone(scope.Columns), slices.Clone(w.Funcs)
	for i := range w.Funcs {
		t, err := BindWindowFunc(&w.Funcs[i], w.Order, scope)
		if err != nil {
			return nil, err
		}
		schema = append(schema, batch.Column{Name: w.Funcs[i].Name, Type: t})
	}
	return uniqueNames(schema)
}

// BindWindowFunc binds a function and its frame within a window of the given
// ordering, and returns the type of its result.
func BindWindowFunc(f *WindowFunc, order []SortKey, scope expr.Scope) (t batch.Type, err error) {
	if f.Frame != nil {
		frame := *f.Frame
		if err := bindFrame(&frame, order, scope); err != nil {
			return t, at(f.Pos, err)
		}
		f.Frame = &frame
	}
	if i := findWindowFunc(f.Func); i >= 0 {
		t, err = windowSignatures[i].bind(f, scope)
		return t, at(f.Pos, err)
	}
	if !agg.Is(f.Func) {
		names := slices.Clone(agg.Names())
		for _, s := range windowSignatures {
			names = append(names, s.name)
		}
		return t, expr.Errorf(f.Pos, "there is no window function or aggregate %q%s", f.Func, expr.Suggest(f.Func, names))
	}
	bound, err := BindAggregate(&f.Aggregate, scope)
	if err != nil {
		return t, err
	}
	return bound.Result, nil
}

func (s windowSignature) bind(f *WindowFunc, scope expr.Scope) (t batch.Type, err error) {
	if len(f.Args) < s.least || len(f.Args) > s.most {
		return t, fmt.Errorf("%s is called as %s%s", s.name, s.name, s.params)
	}
	if f.Distinct || f.Filter != nil || f.Order != nil {
		return t, fmt.Errorf("%s is not an aggregate, so it takes no DISTINCT, ORDER BY or FILTER", s.name)
	}
	t, want := s.result, []batch.Type{batch.IntType}
	if t == batch.NullType {
		// The first and third arguments are values, of one type.
		var values []*expr.Expr
		for i := 0; i < len(f.Args); i += 2 {
			value := f.Args[i]
			if value.Op != expr.OpString {
				if value, err = expr.Bind(value, scope); err != nil {
					return t, err
				}
			}
			values = append(values, value)
		}
		if t, err = expr.Unify(f.Pos, values...); err != nil {
			return t, err
		}
		want = []batch.Type{t, batch.IntType, t}
	}
	args := make([]*expr.Expr, len(f.Args))
	for i, arg := range f.Args {
		if args[i], err = expr.BindAs(arg, scope, want[i]); err != nil {
			return t, err
		}
	}
	f.Args = args
	return t, nil
}

func bindFrame(f *Frame, order []SortKey, scope expr.Scope) error {
	switch {
	case f.Start.Kind == UnboundedFollowing || f.End.Kind == UnboundedPreceding || f.Start.Kind > f.End.Kind:
		return fmt.Errorf("a frame cannot run from %s to %s", f.Start.Kind, f.End.Kind)
	case f.Unit == Groups && len(order) == 0:
		return errors.New("a frame of GROUPS needs an ORDER BY")
	}
	for _, b := range []*Bound{&f.Start, &f.End} {
		if b.Kind != Preceding && b.Kind != Following {
			continue
		}
		want, err := offsetType(f.Unit, order, scope)
		if err != nil {
			return err
		}
		if b.Offset, err = bindConstantAs(b.Offset, scope, want, "a frame's offset"); err != nil {
			return err
		}
		negative, err := expr.Bind(expr.Call("<", b.Offset, expr.String("0")), scope)
		if err != nil {
			return err
		}
		if negative.Value != batch.BoolValue(false) {
			return expr.Errorf(b.Offset.Pos, "a frame's offset cannot be negative or NULL")
		}
	}
	return nil
}

// offsetType is the type of the n in n PRECEDING.
func offsetType(unit FrameUnit, order []SortKey, scope expr.Scope) (t batch.Type, err error) {
	if unit != Range {
		return batch.IntType, nil
	}
	if len(order) != 1 {
		return t, errors.New("a RANGE with an offset needs exactly one ORDER BY term")
	}
	key, err := expr.Bind(order[0].Expr, scope)
	if err != nil {
		return t, err
	}
	switch key.Type.Kind {
	case batch.Int, batch.Float, batch.Decimal:
		return key.Type, nil
	case batch.Timestamp, batch.Date, batch.Interval:
		return batch.IntervalType, nil
	}
	return t, fmt.Errorf("a RANGE with an offset needs an ordering by a number or a time, not by %s", key.Type)
}
