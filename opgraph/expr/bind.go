package expr

import (
	"context"
	"slices"
	"strings"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/scalar"
)

// Bind returns a copy of e with its types and column positions set, its casts
// written out and its constants folded. Binding the result again changes only
// the positions. A bare NULL keeps the type of NULL.
func Bind(e *Expr, scope Scope) (*Expr, error) {
	bound, err := (&binder{scope: scope}).bind(e)
	if err != nil || bound.Op != OpString {
		return bound, err
	}
	return coerce(bound, batch.TextType)
}

// BindAs is Bind for a place that needs one type. It converts only what needs no
// written cast.
func BindAs(e *Expr, scope Scope, want batch.Type) (*Expr, error) {
	bound, err := (&binder{scope: scope}).bind(e)
	if err != nil {
		return nil, err
	}
	return require(bound, want, "this")
}

func require(e *Expr, want batch.Type, what string) (*Expr, error) {
	if !scalar.Coercible(e.knownType(), want) {
		return nil, Errorf(e.Pos, "%s must be of type %s, not %s", what, want, e.Type)
	}
	return coerce(e, want)
}

type binder struct {
	scope        Scope
	depth, nodes int
}

// bind leaves a quoted literal for its parent to type.
func (b *binder) bind(e *Expr) (*Expr, error) {
	if b.nodes++; b.nodes > limits.ExprNodes {
		return nil, Errorf(e.Pos, "the expression has more than %d parts", limits.ExprNodes)
	}
	if e.Op == OpConst || e.Op == OpString {
		return e, nil
	}
	bound := *e
	if e.Op == OpColumn {
		if bound.Index = b.scope.Columns.Index(e.Name); bound.Index < 0 {
			return nil, Errorf(e.Pos, "unknown column %q%s", e.Name, Suggest(e.Name, b.scope.Columns.Names()))
		}
		bound.Type = b.scope.Columns[bound.Index].Type
		return &bound, nil
	}
	if b.depth++; b.depth > limits.ExprDepth {
		return nil, Errorf(e.Pos, "the expression is more than %d levels deep", limits.ExprDepth)
	}
	bound.Args = make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		var err error
		if bound.Args[i], err = b.bind(arg); err != nil {
			return nil, err
		}
	}
	b.depth--
	if e.Op == OpCast {
		return bindCast(&bound)
	}
	return b.bindCall(&bound)
}

func bindCast(e *Expr) (*Expr, error) {
	for _, modifier := range e.Args[1:] {
		if modifier.constant() == nil || modifier.Type != batch.IntType {
			return nil, Errorf(e.Pos, "the modifiers of a type must be whole numbers")
		}
	}
	arg, plain := e.Args[0], len(e.Args) == 1
	var err error
	switch {
	case arg.Op == OpString && (e.Name == "try" || e.Type == batch.TimestampType && isFarTime(arg.Value.Str)):
		// A comparison may yet make sense of a far timestamp.
		e.Args[0], err = coerce(arg, batch.TextType)
	case arg.knownType() == batch.NullType:
		e.Args[0], err = coerce(arg, e.Type)
	}
	if err != nil {
		return nil, err
	}
	if plain && e.Args[0].Type == e.Type {
		return e.Args[0], nil
	}
	if _, err := e.kernel(false); err != nil {
		return nil, Errorf(e.Pos, "%v", err)
	}
	return fold(e), nil
}

// bindCall takes a call that is the binder's own to change, with bound arguments.
func (b *binder) bindCall(e *Expr) (*Expr, error) {
	if form, ok := specialForms[e.Name]; ok {
		if len(e.Args) < form.least || form.exact && len(e.Args) > form.least {
			return nil, Errorf(e.Pos, "wrong number of arguments to %s", e.Name)
		}
		return form.bind(e)
	}
	switch n := len(e.Args); {
	case n == 0 && (e.Name == "now" || e.Name == "statement_timestamp" || e.Name == "transaction_timestamp"):
		return b.now(e.Pos), nil
	case n == 1 && e.Name == "age":
		e.Args = []*Expr{fold(Cast(b.now(e.Pos), batch.DateType)), e.Args[0]}
	case n == 1 && e.Name == "pg_typeof":
		return constAt(e.Pos, batch.TextValue(e.Args[0].knownType().String())), nil
	}
	return bindFunction(e)
}

func (b *binder) now(pos Pos) *Expr {
	if b.scope.Now.IsZero() {
		return &Expr{Op: OpCall, Name: "now", Type: batch.TimestampType, Pos: pos}
	}
	return constAt(pos, batch.Value{Type: batch.TimestampType, Int: b.scope.Now.UnixNano()})
}

func bindFunction(e *Expr) (*Expr, error) {
	if !scalar.Exists(e.Name) {
		if scalar.IsOperator(e.Name) {
			return nil, Errorf(e.Pos, "unknown operator %s", strings.ToUpper(e.Name))
		}
		return nil, Errorf(e.Pos, "unknown function %q%s", e.Name, Suggest(e.Name, FunctionNames()))
	}
	alignTimes(e)
	concatenateAsText(e)
	match, err := scalar.Resolve(e.Name, knownTypes(e.Args))
	if err != nil {
		return nil, Errorf(e.Pos, "%v", err)
	}
	for i, arg := range e.Args {
		if e.Args[i], err = coerce(arg, match.Params[i]); err != nil {
			return nil, err
		}
	}
	e.Type = match.Result
	k, err := match.Kernel(e.site(false))
	if err != nil {
		return nil, Errorf(e.Pos, "%v", err)
	}
	if !k.SeesNulls && slices.ContainsFunc(e.Args, (*Expr).isNull) || e.Name == "nullif" && e.Args[0].isNull() {
		return constAt(e.Pos, batch.NullValue(e.Type)), nil
	}
	return fold(e), nil
}

// FunctionNames lists the scalar functions.
func FunctionNames() []string { return append(scalar.Names(), "coalesce", "pg_typeof") }

// concatenateAsText casts the other side of text || x, unless it is an array.
func concatenateAsText(e *Expr) {
	if e.Name != "||" || len(e.Args) != 2 {
		return
	}
	for i, arg := range e.Args {
		this, other := arg.knownType().Kind, e.Args[1-i].knownType().Kind
		if this != batch.Null && this != batch.Array && (other == batch.Text || other == batch.Null && this != batch.JSON) {
			e.Args[i], _ = coerce(arg, batch.TextType)
		}
	}
}

func (e *Expr) site(intermediate bool) *scalar.Site {
	site := &scalar.Site{Params: knownTypes(e.Args), Consts: make([]*batch.Value, len(e.Args)), Intermediate: intermediate}
	for i, arg := range e.Args {
		site.Consts[i] = arg.constant()
	}
	return site
}

// kernel makes the kernel of a bound cast, or of a call that is no special form.
func (e *Expr) kernel(intermediate bool) (scalar.Kernel, error) {
	if e.Op == OpCast {
		var modifiers []int64
		for _, modifier := range e.Args[1:] {
			modifiers = append(modifiers, modifier.Value.Int)
		}
		return scalar.Cast(e.Args[0].Type, e.Type, modifiers, e.Name == "try")
	}
	site := e.site(intermediate)
	match, err := scalar.Resolve(e.Name, site.Params)
	if err != nil {
		return scalar.Kernel{}, err
	}
	return match.Kernel(site)
}

// fold evaluates a bound node whose arguments are constants. It leaves one that
// fails, since no row may reach it, one that would swell the plan's text, and one
// that is slow, since binding cannot be cancelled.
func fold(e *Expr) *Expr {
	room := 4 << 10
	for _, arg := range e.Args {
		if arg.Op != OpConst {
			return e
		}
		room += len(arg.Value.Str) + 32
	}
	if e.isVolatileCall() {
		return e
	}
	patience := 64
	v, err := Compile(e).Until(func() error {
		if patience--; patience < 0 {
			return context.DeadlineExceeded
		}
		return nil
	}).Eval(&batch.Batch{Rows: 1})
	if err != nil {
		return e
	}
	x := v.Value(0)
	if len(x.Str) > room {
		return e
	}
	return constAt(e.Pos, x)
}
