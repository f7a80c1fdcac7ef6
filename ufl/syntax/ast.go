package syntax

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// Expr is an expression as it was written: a *Literal, *Name, *Operation, *Cast,
// *Call, *Row or *Subquery. Parentheses leave no node.
type Expr interface {
	// Position is where the expression, or its operator, stands.
	Position() expr.Pos
	header() *node
}

type node struct {
	pos   expr.Pos
	depth int
}

func (n *node) Position() expr.Pos { return n.pos }
func (n *node) header() *node      { return n }

// Literal is a number, a quoted text, true, false or null.
type Literal struct {
	node
	// Value is an OpConst or an OpString.
	Value *expr.Expr
	// number is a number's text, from which its negation is read.
	number string
}

// Name is a column, a.b, or with Star, * or a.*.
type Name struct {
	node
	Parts []string
	Star  bool
}

// Operation is an operator or a form with keywords, by its name in expr.OpCall.
type Operation struct {
	node
	Name string
	Args []Expr
}

// Operations that Convert spells out.
const (
	// caseOf is CASE x WHEN …: x, then the arguments of "case".
	caseOf           = "case of"
	betweenSymmetric = "between symmetric"
)

// Cast is x::t, CAST(x AS t), try_cast(x AS t) or t 'text'.
type Cast struct {
	node
	Arg  Expr
	Type Type
	Try  bool
}

// Type is a type's name, resolved.
type Type struct {
	Type batch.Type
	// Modifiers are the 15 and 2 of numeric(15,2).
	Modifiers []int64
	// Name is the type as it was written, without modifiers.
	Name string
}

// Call is a call of a function, an aggregate or a window function.
type Call struct {
	node
	Name string
	Arguments
	// Star marks count(*).
	Star, Distinct bool
	// Order is the ORDER BY within the parentheses, or after WITHIN GROUP.
	Order       []SortKey
	WithinGroup bool
	Filter      Expr
	Over        *Window
}

// Arguments is (a, b, name => c).
type Arguments struct {
	Args  []Expr
	Named []NamedArg
}

// NamedArg is name => value.
type NamedArg struct {
	Name  Ident
	Value Expr
}

// Row is (a, b) or ROW(a, b).
type Row struct {
	node
	Items []Expr
}

// SubqueryKind says how a subquery's rows become a value.
type SubqueryKind uint8

// The kinds of subquery. x IN (…) is x = ANY (…), and NOT IN is "not" around that.
const (
	Scalar SubqueryKind = iota
	Exists
	Any
	All
	Array
)

// Subquery is a query within an expression.
type Subquery struct {
	node
	Kind SubqueryKind
	// Query is what Dialect.Subquery returned.
	Query any
	// Left Operator ANY (Query), for Any and All. Left has an item for each column.
	Left     []Expr
	Operator string
}

// SortKey is one term of an ORDER BY.
type SortKey struct {
	Expr  Expr  `parser:"@@"`
	Order Order `parser:"@@"`
}

// Order is [ASC | DESC] [NULLS FIRST | NULLS LAST], with the defaults filled in.
type Order struct{ Descending, NullsFirst bool }

// Window is what follows OVER: a name, or a definition in parentheses.
type Window struct {
	Pos expr.Pos
	// Base is the named window that this one is, or adds to.
	Base      string
	Partition []Expr
	Order     []SortKey
	Frame     *Frame
}

// Frame is a window's ROWS, RANGE or GROUPS clause.
type Frame struct {
	Unit       opgraph.FrameUnit
	Start, End Bound
}

// Bound is one end of a Frame.
type Bound struct {
	Kind   opgraph.BoundKind
	Offset Expr
}

// Ident is a name: a word that is not reserved, or anything in double quotes.
type Ident struct {
	Name string
	Pos  expr.Pos
}

// Label is an Ident where even a reserved word is a name, as after AS.
type Label Ident

// Text is a quoted text.
type Text struct {
	Value string
	Pos   expr.Pos
}

func operands(e Expr) []Expr {
	switch e := e.(type) {
	case *Operation:
		return e.Args
	case *Cast:
		return []Expr{e.Arg}
	case *Row:
		return e.Items
	case *Subquery:
		return e.Left
	case *Call:
		return e.operands()
	}
	return nil
}

func (c *Call) operands() []Expr {
	all := slices.Clone(c.Args)
	for _, arg := range c.Named {
		all = append(all, arg.Value)
	}
	all = append(all, c.Filter)
	keys := c.Order
	if w := c.Over; w != nil {
		all, keys = append(all, w.Partition...), slices.Concat(keys, w.Order)
		if w.Frame != nil {
			all = append(all, w.Frame.Start.Offset, w.Frame.End.Offset)
		}
	}
	for _, key := range keys {
		all = append(all, key.Expr)
	}
	return slices.DeleteFunc(all, func(e Expr) bool { return e == nil })
}

// ColumnName is the name that PostgreSQL gives to e's result, or "" where it
// would say ?column?.
func ColumnName(e Expr) string {
	switch e := e.(type) {
	case *Name:
		if !e.Star {
			return e.Parts[len(e.Parts)-1]
		}
	case *Call:
		return e.Name
	case *Cast:
		if name := ColumnName(e.Arg); name != "" {
			return name
		}
		return e.Type.Name
	case *Subquery:
		return [...]string{Exists: "exists", Array: "array"}[e.Kind]
	case *Operation:
		switch e.Name {
		case "case", caseOf:
			return "case"
		case "array", "extract":
			return e.Name
		case "[]":
			return ColumnName(e.Args[0])
		}
	}
	return ""
}
