package expr

import (
	"slices"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

// specialForm is a call that does not evaluate all its arguments for every row,
// or that no signature describes.
type specialForm struct {
	least int  // arguments
	exact bool // and no more
	bind  func(*Expr) (*Expr, error)
}

var specialForms = map[string]specialForm{
	"and":      {1, false, bindJunction},
	"or":       {1, false, bindJunction},
	"not":      {1, true, bindBooleanTest},
	"is true":  {1, true, bindBooleanTest},
	"is false": {1, true, bindBooleanTest},
	"case":     {1, false, bindCase},
	"case of":  {3, false, bindCaseOf},
	"coalesce": {1, false, bindCoalesce},
	"in":       {1, false, bindMembership},
	"between":  {3, true, bindMembership},
}

func requireBooleans(e *Expr) (err error) {
	e.Type = batch.BoolType
	for i := 0; i < len(e.Args) && err == nil; i++ {
		e.Args[i], err = require(e.Args[i], batch.BoolType, "the argument of "+strings.ToUpper(e.Name))
	}
	return err
}

func bindJunction(e *Expr) (*Expr, error) {
	if err := requireBooleans(e); err != nil {
		return nil, err
	}
	neutral := batch.BoolValue(e.Name == "and")
	var terms []*Expr
	for _, arg := range e.Args {
		switch x := arg.constant(); {
		case x != nil && x.Int != neutral.Int:
			return arg, nil
		case arg.isCall(e.Name):
			terms = append(terms, arg.Args...)
		case x == nil:
			terms = append(terms, arg)
		}
	}
	switch e.Args = terms; len(terms) {
	case 0:
		return constAt(e.Pos, neutral), nil
	case 1:
		return terms[0], nil
	default:
		return fold(e), nil
	}
}

func bindBooleanTest(e *Expr) (*Expr, error) {
	if err := requireBooleans(e); err != nil {
		return nil, err
	}
	if e.Name == "not" && e.Args[0].isCall("not") {
		return e.Args[0].Args[0], nil
	}
	return fold(e), nil
}

// caseResults lists the ELSE and then the other results of a CASE.
func caseResults(e *Expr) []*Expr {
	results := []*Expr{e.Args[len(e.Args)-1]}
	for i := 1; i < len(e.Args); i += 2 {
		results = append(results, e.Args[i])
	}
	return results
}

func bindCase(e *Expr) (*Expr, error) {
	if len(e.Args)%2 == 0 {
		e.Args = append(e.Args, Const(batch.NullValue(batch.NullType)))
	}
	results := caseResults(e)
	var err error
	if e.Type, err = unifyAll(e.Pos, results); err != nil {
		return nil, err
	}
	var args []*Expr
	var settled *Expr // the result of the first condition that is always true
	for i, result := range results[1:] {
		condition, err := require(e.Args[2*i], batch.BoolType, "the condition of WHEN")
		switch {
		case err != nil:
			return nil, err
		case settled != nil:
		case condition.Op != OpConst:
			args = append(args, condition, result)
		case !condition.Value.Null && condition.Value.Int != 0:
			settled = result
		}
	}
	if settled == nil {
		settled = results[0]
	}
	if len(args) == 0 {
		return settled, nil
	}
	args = append(args, settled)
	e.Args = args
	return e, nil
}

// bindCaseOf binds CASE x WHEN …, whose values all take one type, as in IN.
func bindCaseOf(e *Expr) (*Expr, error) {
	if len(e.Args)%2 == 1 {
		e.Args = append(e.Args, Const(batch.NullValue(batch.NullType)))
	}
	last := len(e.Args) - 1
	values, results := []*Expr{e.Args[0]}, []*Expr{e.Args[last]}
	for i := 1; i < last; i += 2 {
		values, results = append(values, e.Args[i]), append(results, e.Args[i+1])
	}
	_, err := unifyAll(e.Pos, values)
	if err == nil {
		e.Type, err = unifyAll(e.Pos, results)
	}
	if err != nil {
		return nil, err
	}
	e.Args = []*Expr{values[0]}
	for i := 1; i < len(values); i++ {
		e.Args = append(e.Args, values[i], results[i])
	}
	e.Args = append(e.Args, results[0])
	return e, nil
}

func bindCoalesce(e *Expr) (*Expr, error) {
	var err error
	if e.Type, err = unifyAll(e.Pos, e.Args); err != nil {
		return nil, err
	}
	e.Args = slices.DeleteFunc(e.Args, (*Expr).isNull)
	if i := slices.IndexFunc(e.Args, func(arg *Expr) bool { return arg.Op == OpConst }); i >= 0 {
		e.Args = e.Args[:i+1]
	}
	switch len(e.Args) {
	case 0:
		return constAt(e.Pos, batch.NullValue(e.Type)), nil
	case 1:
		return e.Args[0], nil
	default:
		return e, nil
	}
}

// bindMembership binds IN and BETWEEN.
func bindMembership(e *Expr) (*Expr, error) {
	if len(e.Args) == 1 {
		return constAt(e.Pos, batch.BoolValue(false)), nil
	}
	alignTimes(e)
	if _, err := unifyAll(e.Pos, e.Args); err != nil {
		return nil, err
	}
	if e.Type = batch.BoolType; e.Args[0].isNull() {
		return constAt(e.Pos, batch.NullValue(e.Type)), nil
	}
	return fold(e), nil
}
