// Package batch holds Pier's data: types, column vectors, the stable hash, and
// the one encoding used on the wire, in spills and in checkpoints.
//
// A batch is lent, not given. Its vectors, and the bytes that its strings point
// to, belong to the producer and are reused once the call that passed the batch
// returns. The borrower does not write to them, and copies what it keeps with
// Append or Clone.
package batch

import "strings"

// Kind is a family of values. The numbers are part of the encoding.
type Kind uint8

// The kinds, each with the field of Vector that holds it.
const (
	Null      Kind = iota // the untyped NULL literal; Bools
	Bool                  // Bools
	Int                   // Ints
	Float                 // Floats
	Decimal               // Decs
	Text                  // Strs: any bytes, ordered bytewise
	Timestamp             // Ints: nanoseconds since 1970, UTC
	Date                  // Ints: days since 1970
	Interval              // Spans
	Inet                  // Addrs
	JSON                  // Strs: valid JSON text
	Array                 // Strs: the elements, packed by AppendArray
	numKinds
)

var kindNames = [numKinds]string{
	"unknown", "boolean", "bigint", "double precision", "numeric", "text",
	"timestamp", "date", "interval", "inet", "json", "array",
}

// Type is a column's type. Arrays have one dimension.
type Type struct {
	Kind Kind
	Elem Kind // of an Array
}

// The scalar types.
var (
	NullType      = Type{Kind: Null}
	BoolType      = Type{Kind: Bool}
	IntType       = Type{Kind: Int}
	FloatType     = Type{Kind: Float}
	DecimalType   = Type{Kind: Decimal}
	TextType      = Type{Kind: Text}
	TimestampType = Type{Kind: Timestamp}
	DateType      = Type{Kind: Date}
	IntervalType  = Type{Kind: Interval}
	InetType      = Type{Kind: Inet}
	JSONType      = Type{Kind: JSON}
)

// ArrayOf is the type of an array of a scalar type.
func ArrayOf(elem Type) Type { return Type{Kind: Array, Elem: elem.Kind} }

// Element is the type of an array's elements.
func (t Type) Element() Type { return Type{Kind: t.Elem} }

// String is the type's name in SQL and UFL.
func (t Type) String() string {
	if t.Kind == Array {
		return kindNames[t.Elem] + "[]"
	}
	return kindNames[t.Kind]
}

// ParseType is the inverse of Type.String.
func ParseType(name string) (Type, bool) {
	name, isArray := strings.CutSuffix(name, "[]")
	for k, n := range kindNames[:Array] {
		if n != name {
			continue
		}
		if isArray {
			return Type{Kind: Array, Elem: Kind(k)}, true
		}
		return Type{Kind: Kind(k)}, true
	}
	return Type{}, false
}

// Widen is the type of a column that holds a in some files and b in others.
// The order in which types are united does not matter.
func Widen(a, b Type) Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a == b || a.Kind == Null:
		return b
	case a.Kind == Int && (b.Kind == Float || b.Kind == Decimal):
		return b
	case a.Kind == Float && b.Kind == Decimal, a.Kind == Timestamp && b.Kind == Date:
		return a
	default:
		return TextType
	}
}

func (t Type) valid() bool {
	return t.Kind < numKinds && t.Elem < Array && (t.Kind == Array || t.Elem == Null)
}

// Column is a name and a type.
type Column struct {
	Name string
	Type Type
}

// Schema lists the columns of a stream of batches.
type Schema []Column

// Index is the position of the first column of that name, or -1.
func (s Schema) Index(name string) int {
	for i, c := range s {
		if c.Name == name {
			return i
		}
	}
	return -1
}

// Names lists the columns' names.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, c := range s {
		names[i] = c.Name
	}
	return names
}

// Dec is a decimal: a two's-complement 128-bit coefficient of at most MaxDigits
// digits, over ten to the power of Scale. As in PostgreSQL, the scale belongs to
// the value: 1.5 and 1.50 are equal but print differently.
type Dec struct {
	Lo    uint64
	Hi    int64
	Scale uint8
}

// MaxDigits bounds a decimal's digits and its scale.
const MaxDigits = 38

// Span is an interval. Months and days vary in length, so they are kept apart.
type Span struct {
	Months, Days int32
	Nanos        int64
}

// Addr is an IPv4 or IPv6 address with a prefix length. An IPv4 address lies in
// the top 32 bits of Hi, so both families mask and order alike.
type Addr struct {
	Hi, Lo uint64
	Bits   uint8 // 32 or 128 for a single host
	V6     bool
}

// Value is one value of any type, for constants and other work that is not done
// for each row. Only the field that Kind names is set; a Bool is Int 0 or 1.
type Value struct {
	Type  Type
	Null  bool
	Int   int64
	Float float64
	Str   string
	Dec   Dec
	Span  Span
	Addr  Addr
}

// NullValue is the NULL of a type.
func NullValue(t Type) Value { return Value{Type: t, Null: true} }

// IntValue is an integer.
func IntValue(n int64) Value { return Value{Type: IntType, Int: n} }

// FloatValue is a float.
func FloatValue(f float64) Value { return Value{Type: FloatType, Float: f} }

// TextValue is a text.
func TextValue(s string) Value { return Value{Type: TextType, Str: s} }

// BoolValue is a boolean.
func BoolValue(b bool) Value {
	if b {
		return Value{Type: BoolType, Int: 1}
	}
	return Value{Type: BoolType}
}
