package logical

import (
	"slices"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// Scope holds the columns that some expressions read, to bind them against. What
// is bound against it must then pass through restore, which gives each column
// its ID back.
func (q *Query) Scope(exprs ...*expr.Expr) (scope expr.Scope, restore Rewriter) {
	ids := Reads(exprs...)
	scope = expr.Scope{Columns: make(batch.Schema, len(ids)), Now: q.Now}
	for i, id := range ids {
		ref := q.Ref(id)
		scope.Columns[i] = batch.Column{Name: ref.Name, Type: ref.Type}
	}
	return scope, func(bound *expr.Expr) *expr.Expr {
		return Replace(bound, func(e *expr.Expr) *expr.Expr {
			if e.Op != expr.OpColumn {
				return nil
			}
			column := *e
			column.Index = int(ids[e.Index])
			return &column
		})
	}
}

// Bind types an expression over Refs, and folds its constants.
func (q *Query) Bind(e *expr.Expr) (*expr.Expr, error) {
	if e.Op == expr.OpColumn || e.Op == expr.OpConst {
		return e, nil
	}
	scope, restore := q.Scope(e)
	bound, err := expr.Bind(e, scope)
	return restore(bound), err
}

// BindAs is Bind, with the implicit conversion to a type.
func (q *Query) BindAs(e *expr.Expr, want batch.Type) (*expr.Expr, error) {
	scope, restore := q.Scope(e)
	bound, err := expr.BindAs(e, scope, want)
	return restore(bound), err
}

// Fold evaluates what has become constant in a bound expression. What fails is
// left to fail if a row ever reaches it.
func (q *Query) Fold(e *expr.Expr) *expr.Expr {
	if folded, err := q.BindAs(e, e.Type); err == nil {
		return folded
	}
	return e
}

// Replace puts with's answer in place of each outermost node that it has one
// for. It shares all that it leaves as it was.
func Replace(e *expr.Expr, with func(*expr.Expr) *expr.Expr) *expr.Expr {
	if e == nil {
		return nil
	}
	if other := with(e); other != nil {
		return other
	}
	changed := e
	for i, arg := range e.Args {
		other := Replace(arg, with)
		if other == arg {
			continue
		}
		if changed == e {
			node := *e
			node.Args = slices.Clone(e.Args)
			changed = &node
		}
		changed.Args[i] = other
	}
	return changed
}

// Substitute puts expressions in place of columns.
func Substitute(e *expr.Expr, with map[ID]*expr.Expr) *expr.Expr {
	return Replace(e, func(e *expr.Expr) *expr.Expr { return with[ColumnOf(e)] })
}

// ColumnOf is the column that e is, or zero if it is anything more.
func ColumnOf(e *expr.Expr) ID {
	if e.Op != expr.OpColumn {
		return 0
	}
	return ID(e.Index)
}

// Reads is the columns that some expressions read. Any of them may be nil.
func Reads(exprs ...*expr.Expr) Set {
	var ids []ID
	for _, e := range exprs {
		ids = appendReads(ids, e)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func appendReads(ids []ID, e *expr.Expr) []ID {
	if e == nil {
		return ids
	}
	if e.Op == expr.OpColumn {
		return append(ids, ID(e.Index))
	}
	for _, arg := range e.Args {
		ids = appendReads(ids, arg)
	}
	return ids
}

// Call is a call whose arguments need no conversion, and so no binding.
func Call(result batch.Type, name string, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCall, Name: name, Args: args, Type: result}
}

// Test is a Call that gives a boolean.
func Test(name string, args ...*expr.Expr) *expr.Expr { return Call(batch.BoolType, name, args...) }

// Same is a IS NOT DISTINCT FROM b.
func Same(a, b *expr.Expr) *expr.Expr { return Test("not", Test("is distinct from", a, b)) }

// IsSame reports whether e is an IS NOT DISTINCT FROM.
func IsSame(e *expr.Expr) bool { return IsCall(e, "not") && IsCall(e.Args[0], "is distinct from") }

// Bool is a boolean constant.
func Bool(b bool) *expr.Expr { return expr.Const(batch.BoolValue(b)) }

// Int is an integer constant.
func Int(n int64) *expr.Expr { return expr.Const(batch.IntValue(n)) }

// Null is the NULL of a type.
func Null(t batch.Type) *expr.Expr { return expr.Const(batch.NullValue(t)) }

// When is e where cond is true, and NULL elsewhere.
func When(cond, e *expr.Expr) *expr.Expr { return Call(e.Type, "case", cond, e, Null(e.Type)) }

// All is the conjunction of conds.
func All(conds []*expr.Expr) *expr.Expr { return connect("and", conds, true) }

// Any is the disjunction of conds.
func Any(conds []*expr.Expr) *expr.Expr { return connect("or", conds, false) }

func connect(name string, conds []*expr.Expr, ifNone bool) *expr.Expr {
	switch len(conds) {
	case 0:
		return Bool(ifNone)
	case 1:
		return conds[0]
	}
	return Test(name, conds...)
}

// IsCall reports whether e calls the function or operator of that name.
func IsCall(e *expr.Expr, name string) bool { return e.Op == expr.OpCall && e.Name == name }

// IsTrue reports whether a condition is the constant true.
func IsTrue(e *expr.Expr) bool { return e.Op == expr.OpConst && !e.Value.Null && e.Value.Int != 0 }

// Holds reports whether e is in a list.
func Holds(list []*expr.Expr, e *expr.Expr) bool {
	return slices.ContainsFunc(list, func(other *expr.Expr) bool { return expr.Equal(other, e) })
}

// Safe reports whether e may be evaluated for more rows, or more often, than
// the query asks.
func Safe(e *expr.Expr) bool { return !e.CanFail() && !e.Volatile() }

// Equality is a condition that equates a value from each side of a join.
type Equality struct {
	Cond, Left, Right *expr.Expr
	// MatchesNulls marks an IS NOT DISTINCT FROM.
	MatchesNulls bool
}

// AsEquality takes cond apart if it is = or IS NOT DISTINCT FROM between
// expressions of one type, one over left and the other over right.
func AsEquality(cond *expr.Expr, left, right Set) (Equality, bool) {
	compared, same := cond, IsSame(cond)
	if same {
		compared = cond.Args[0]
	} else if !IsCall(cond, "=") {
		return Equality{}, false
	}
	a, b := compared.Args[0], compared.Args[1]
	fromA, fromB := Reads(a), Reads(b)
	switch {
	case a.Type != b.Type || len(fromA) == 0 || len(fromB) == 0 || cond.Volatile():
		return Equality{}, false
	case fromA.Within(left) && fromB.Within(right):
		return Equality{cond, a, b, same}, true
	case fromB.Within(left) && fromA.Within(right):
		return Equality{cond, b, a, same}, true
	}
	return Equality{}, false
}

// EqualColumns takes cond apart if it is one column = another of its type.
func EqualColumns(cond *expr.Expr) (a, b ID, ok bool) {
	if !IsCall(cond, "=") || cond.Args[0].Type != cond.Args[1].Type {
		return 0, 0, false
	}
	a, b = ColumnOf(cond.Args[0]), ColumnOf(cond.Args[1])
	return a, b, a != 0 && b != 0 && a != b
}

// Classes sorts the columns that conds equate into sets of equal ones, and
// returns the other conditions.
func Classes(conds []*expr.Expr) (classes []Set, others []*expr.Expr) {
	for _, cond := range conds {
		a, b, ok := EqualColumns(cond)
		if !ok {
			others = append(others, cond)
			continue
		}
		class := SetOf(a, b)
		classes = slices.DeleteFunc(classes, func(old Set) bool {
			joins := old.Has(a) || old.Has(b)
			if joins {
				class = class.Union(old)
			}
			return joins
		})
		classes = append(classes, class)
	}
	return classes, others
}

// EqualMeansSame reports whether no function can tell equal values of a type
// apart, as a cast to text does 1.5 and 1.50.
func EqualMeansSame(t batch.Type) bool {
	switch t.Kind {
	case batch.Bool, batch.Int, batch.Text, batch.Timestamp, batch.Date, batch.Inet:
		return true
	}
	return false
}
