package opgraph

import (
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/opgraph/expr/agg"
)

// BindAggregate binds a call's arguments, filter and ordering, casts them to the
// types that the function wants, and sets a.Bound, which it also returns.
func BindAggregate(a *Aggregate, scope expr.Scope) (*agg.Func, error) {
	if !agg.Is(a.Func) {
		return nil, expr.Errorf(a.Pos, "there is no aggregate %q%s", a.Func, expr.Suggest(a.Func, agg.Names()))
	}
	args, err := bindList(a.Args, scope)
	if err != nil {
		return nil, err
	}
	order, err := bindKeys(a.Order, scope)
	if err != nil {
		return nil, err
	}
	filter, err := bindCondition(a.Filter, scope)
	if err != nil {
		return nil, err
	}
	call := agg.Call{Name: a.Func, Args: typesOf(args), Consts: make([]*batch.Value, len(args)), Distinct: a.Distinct}
	for i, arg := range args {
		if arg.Op == expr.OpConst {
			call.Consts[i] = &arg.Value
		}
	}
	for _, key := range order {
		call.Order = append(call.Order, agg.Order{Type: key.Expr.Type, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	f, err := agg.Bind(call)
	if err != nil {
		return nil, at(a.Pos, err)
	}
	for i, want := range f.Args {
		if args[i], err = castTo(args[i], want, scope); err != nil {
			return nil, err
		}
	}
	for i, want := range f.Order {
		if order[i].Expr, err = castTo(order[i].Expr, want, scope); err != nil {
			return nil, err
		}
	}
	a.Args, a.Order, a.Filter, a.Bound = args, order, filter, f
	return f, nil
}

func castTo(bound *expr.Expr, want batch.Type, scope expr.Scope) (*expr.Expr, error) {
	if bound.Type == want {
		return bound, nil
	}
	return expr.Bind(expr.Cast(bound, want), scope)
}
