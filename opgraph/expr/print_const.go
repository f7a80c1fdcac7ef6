package expr

import (
	"math"
	"slices"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/scalar"
)

// bareType is the type that x would have if it were written with no cast. It is
// false if x cannot be written so, or is always written one way.
func bareType(x batch.Value) (batch.Type, bool) {
	if x.Null || x.Type == batch.TextType {
		return batch.NullType, true
	}
	if x.Type != batch.IntType && x.Type != batch.DecimalType && x.Type != batch.FloatType {
		return x.Type, false
	}
	text := x.String()
	if n, ok := batch.ParseInt(text); ok {
		// A parser reads the digits of the least integer, before their sign, as a decimal.
		return batch.IntType, n != math.MinInt64 && text != "-0"
	}
	return batch.DecimalType, strings.Contains(text, ".") && !strings.Contains(text, "e")
}

// constantsCanBeBare reports whether a call binds the same way when its constants
// are written with no casts, as in price * 2 for price * 2::numeric.
func constantsCanBeBare(e *Expr) bool {
	args := e.Args
	if e.Name == "case" && len(args)%2 == 1 {
		args = caseResults(e)
	}
	if e.Name == "||" && slices.ContainsFunc(args, (*Expr).isNull) {
		return false // a bare NULL would make it join texts
	}
	typed, bare := knownTypes(args), knownTypes(args)
	unbound, onlyText := false, true
	for i, arg := range args {
		if arg.Op != OpConst {
			unbound = unbound || arg.Op != OpString && arg.Type == batch.NullType
		} else if t, ok := bareType(arg.Value); ok && t != arg.Type {
			bare[i], onlyText = t, onlyText && arg.Type == batch.TextType
		}
	}
	if unbound || slices.Equal(typed, bare) {
		return onlyText
	}
	if _, special := specialForms[e.Name]; special {
		return commonType(typed) == commonType(bare)
	}
	before, err := scalar.Resolve(e.Name, typed)
	if err != nil {
		return onlyText
	}
	after, err := scalar.Resolve(e.Name, bare)
	return err == nil && slices.Equal(before.Params, after.Params)
}

func commonType(types []batch.Type) batch.Type {
	common := batch.NullType
	for _, t := range types {
		common, _ = scalar.Common(common, t)
	}
	return scalar.Settled(common)
}

func (p *printer) constant(x batch.Value, least precedence, bare bool) {
	plainType, canBeBare := bareType(x)
	bare = canBeBare && (bare || plainType == x.Type)
	switch kind, text := x.Type.Kind, ""; {
	case x.Null && bare:
		p.write("NULL")
	case x.Null:
		p.write("NULL::", x.Type.String())
	case kind == batch.Text:
		p.write(QuoteString(x.Str))
	case kind == batch.Bool:
		p.write(x.String())
	case kind == batch.Array:
		p.array(x)
	case kind == batch.Timestamp || kind == batch.Date || kind == batch.Interval:
		p.write(x.Type.String(), " '", string(x.Vector().AppendPostgres(nil, 0)), "'")
	default:
		switch text = x.String(); {
		case bare && text[0] == '-':
			closing := p.open(precSign, least)
			p.write(text, closing)
		case bare:
			p.write(text)
		case canBeBare && text[0] != '-':
			p.write(text, "::", x.Type.String())
		default:
			p.write(QuoteString(text), "::", x.Type.String())
		}
	}
}

func (p *printer) array(x batch.Value) {
	if elems := elementConstants(x); len(elems) > 0 {
		p.call(Call("array", elems...), precAtom)
	} else {
		p.write("'{}'::", x.Type.String())
	}
}
