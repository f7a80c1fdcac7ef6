// Package expr holds typed expressions, their functions, and their evaluation
// over batches. Semantics are PostgreSQL's, with the C collation and UTC.
//
// An Expr is immutable plain data. Bind gives it types and column positions,
// and a Program evaluates it. String prints text that parses and binds back to
// an expression with the same type and the same values.
package expr

import (
	"time"

	"github.com/pierql/pier/opgraph/batch"
)

// Op says what a node of an expression is.
type Op uint8

// The kinds of node.
const (
	// OpColumn reads the column Name.
	OpColumn Op = iota
	// OpConst is Value.
	OpConst
	// OpString is a quoted literal, in Value, that takes its type from where it
	// stands, as in ts > '2026-01-01'. Bind leaves none.
	OpString
	// OpCast converts Args[0] to Type. With Name "try", a failure gives NULL.
	// Further Args are constant modifiers: the 15 and 2 of numeric(15,2).
	OpCast
	// OpCall applies the function or operator Name to Args. Operators go by
	// their symbols ("+", "-" with one or two arguments, "<>", "||", "->>",
	// "<<=", "~*") or by these names:
	//
	//	"and", "or"           two or more arguments
	//	"not", "is null", "is true", "is false", "is distinct from"
	//	"like", "ilike"       text, pattern and perhaps an escape character
	//	"in"                  a value, then the list
	//	"between"             a value, low, high
	//	"case"                condition, result, condition, result, …, else
	//	"case of"             x, which is computed once, then value, result, …, else
	//	"array"               ARRAY[…]
	//	"[]"                  an array and a subscript
	//	"= any", "<> all", …  a value and an array
	//	"extract"             the field's name as text, and a value
	//
	// A negated form, such as IS NOT NULL, is "not" around the plain one.
	OpCall
)

// Expr is a node of an expression.
type Expr struct {
	Op    Op
	Name  string
	Args  []*Expr
	Value batch.Value
	// Type is the result's type: set by Bind, or from the start in a cast or a
	// constant.
	Type batch.Type
	// Index is the column's position, set by Bind.
	Index int
	Pos   Pos
}

// Pos is a place in a query's text. The zero Pos is no place.
type Pos struct {
	Line, Column int // from 1; Column counts characters
}

// Scope is what an expression is bound against.
type Scope struct {
	Columns batch.Schema
	// Now is the value of now(). If it is zero, now() is typed but stays a call.
	Now time.Time
}

// Column reads the column of that name.
func Column(name string) *Expr { return &Expr{Op: OpColumn, Name: name} }

// Const is a constant.
func Const(v batch.Value) *Expr { return &Expr{Op: OpConst, Value: v, Type: v.Type} }

// String is a quoted literal whose type is not yet known.
func String(s string) *Expr {
	return &Expr{Op: OpString, Value: batch.TextValue(s), Type: batch.TextType}
}

// Cast converts e to t.
func Cast(e *Expr, t batch.Type) *Expr {
	return &Expr{Op: OpCast, Args: []*Expr{e}, Type: t, Pos: e.Pos}
}

// Call applies a function or operator.
func Call(name string, args ...*Expr) *Expr { return &Expr{Op: OpCall, Name: name, Args: args} }
