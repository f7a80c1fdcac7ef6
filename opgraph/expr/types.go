package expr

import (
	"strings"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/scalar"
)

// TypeByName finds a type by any of its names in PostgreSQL, in any case, with []
// after it for an array.
func TypeByName(name string) (batch.Type, bool) {
	name, isArray := strings.CutSuffix(strings.ToLower(name), "[]")
	t, ok := scalar.TypeByName(name)
	if ok && isArray {
		t = batch.ArrayOf(t)
	}
	return t, ok
}

// Unify is the type that all the expressions convert to, as for the branches of a
// CASE or the columns of a UNION. They are bound, or quoted literals. If none has
// a type yet, it is text.
func Unify(pos Pos, exprs ...*Expr) (batch.Type, error) {
	common := batch.NullType
	for _, e := range exprs {
		next, ok := scalar.Common(common, e.knownType())
		if !ok {
			return batch.Type{}, Errorf(pos, "types %s and %s cannot be matched; cast one to the other", common, e.Type)
		}
		common = next
	}
	return scalar.Settled(common), nil
}

// knownType is the type of NULL for what takes its type from where it stands.
func (e *Expr) knownType() batch.Type {
	if e.Op == OpString {
		return batch.NullType
	}
	return e.Type
}

func knownTypes(args []*Expr) []batch.Type {
	types := make([]batch.Type, len(args))
	for i, arg := range args {
		types[i] = arg.knownType()
	}
	return types
}

// coerce converts e to a type that it is coercible to, or that a cast was written for.
func coerce(e *Expr, t batch.Type) (*Expr, error) {
	switch {
	case e.Op == OpString:
		x, err := batch.Parse(t, e.Value.Str)
		if err != nil {
			return nil, Errorf(e.Pos, "%v", err)
		}
		return constAt(e.Pos, x), nil
	case e.Type == t:
		return e, nil
	case e.Type.Kind == batch.Null:
		return constAt(e.Pos, batch.NullValue(t)), nil
	default:
		return fold(Cast(e, t)), nil
	}
}

// unifyAll converts, in place, every expression to their common type.
func unifyAll(pos Pos, exprs []*Expr) (batch.Type, error) {
	t, err := Unify(pos, exprs...)
	for i := 0; i < len(exprs) && err == nil; i++ {
		exprs[i], err = coerce(exprs[i], t)
	}
	return t, err
}

func constAt(pos Pos, x batch.Value) *Expr {
	return &Expr{Op: OpConst, Value: x, Type: x.Type, Pos: pos}
}

func (e *Expr) isNull() bool { return e.Op == OpConst && e.Value.Null }

func (e *Expr) isCall(name string) bool { return e.Op == OpCall && e.Name == name }

// constant is e's value if it is a constant and not NULL.
func (e *Expr) constant() *batch.Value {
	if e.Op != OpConst || e.Value.Null {
		return nil
	}
	return &e.Value
}
