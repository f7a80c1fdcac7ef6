package syntax

import (
	"strconv"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

func literal(pos expr.Pos, value *expr.Expr) *Literal {
	value.Pos = pos
	return &Literal{node: node{pos: pos}, Value: value}
}

func null(pos expr.Pos) Expr { return literal(pos, expr.Const(batch.NullValue(batch.NullType))) }

func number(pos expr.Pos, text string) Expr {
	value, ok := numberValue(strings.ReplaceAll(text, "_", ""))
	if !ok {
		failf(pos, "%.40s is not a number, or is out of range", text)
	}
	l := literal(pos, expr.Const(value))
	l.number = text
	return l
}

// numberValue takes the first of bigint, numeric and double precision that holds
// the number.
func numberValue(text string) (batch.Value, bool) {
	if hasBase(strings.TrimPrefix(text, "-")) {
		n, err := strconv.ParseInt(text, 0, 64)
		return batch.IntValue(n), err == nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return batch.IntValue(n), true
	}
	f, err := strconv.ParseFloat(text, 64)
	// A number too small for any scale would round to zero as a numeric.
	if d, ok := batch.ParseDec(text); ok && (f == 0 || d.Lo != 0 || d.Hi != 0) {
		return batch.Value{Type: batch.DecimalType, Dec: d}, true
	}
	return batch.FloatValue(f), err == nil
}

// typedLiteral reads a type's name and a text, as in date '2026-01-01', or
// returns nil.
func (p *parser) typedLiteral() Expr {
	pos, first, second := p.pos(), p.next(), p.ahead(1)
	switch {
	case first == "interval" && (second.Type == stringToken || second.Type == numberToken):
		return p.interval()
	case second.Type == stringToken:
		if _, known := typeByName(first); !known {
			return nil
		}
	case first == "double" && second.Value == "precision":
	case first == "timestamp" && (second.Value == "with" || second.Value == "without") && p.ahead(2).Value == "time":
	default:
		return nil
	}
	t := p.typeName()
	if p.lex.Peek().Type != stringToken {
		p.want("text in single quotes")
	}
	return p.finish(&Cast{Arg: p.primary(), Type: t}, pos)
}

// interval reads interval '1 day', interval '1' day or interval 1 day.
func (p *parser) interval() Expr {
	pos := p.pos()
	p.expect("interval")
	textPos := p.pos()
	text, quoted := strings.CutPrefix(p.lex.Next().Value, "'")
	_, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch unit := strings.TrimSuffix(p.next(), "s"); unit {
	case "year", "month", "week", "day", "hour", "minute", "second":
		if err != nil || p.ahead(1).Value == "to" {
			failf(p.pos(), "a unit may follow only a number, as in interval '2' day; or put the units in the text, as in interval '2 days 3 hours'")
		}
		p.lex.Next()
		p.modifiers()
		// The unit is also the interval's precision.
		if whole, _, cut := strings.Cut(text, "."); cut && quoted && unit != "second" {
			text = whole
		}
		text += " " + unit
	default:
		if !quoted {
			p.want(`a unit, such as "day"`)
		}
	}
	return p.finish(&Cast{Arg: literal(textPos, expr.String(text)), Type: Type{Type: batch.IntervalType, Name: "interval"}}, pos)
}

func typeByName(name string) (batch.Type, bool) {
	if t, ok := expr.TypeByName(name); ok {
		return t, true
	}
	return batch.ParseType(name)
}

func (p *parser) typeName() Type {
	if !isIdent(p.lex.Peek()) {
		p.want("a type")
	}
	p.accept("pg_catalog", ".")
	first := p.label()
	t := Type{Name: first.Name}
	switch {
	case t.Name == "double" && p.accept("precision"):
		t.Name = "double precision"
	case (t.Name == "character" || t.Name == "char") && p.accept("varying"):
		t.Name = "varchar"
	}
	t.Modifiers = p.modifiers()
	if t.Name == "timestamp" && !p.accept("with", "time", "zone") {
		p.accept("without", "time", "zone")
	}
	var known bool
	if t.Type, known = typeByName(t.Name); !known {
		names := []string{"integer", "float", "decimal", "varchar", "timestamptz"}
		for kind := batch.Bool; kind < batch.Array; kind++ {
			names = append(names, batch.Type{Kind: kind}.String())
		}
		failf(first.Pos, "there is no type %q%s", t.Name, expr.Suggest(t.Name, names))
	}
	if p.accept("[", "]") {
		t.Type = batch.ArrayOf(t.Type)
	}
	return t
}

func (p *parser) modifiers() []int64 {
	if !p.accept("(") {
		return nil
	}
	var list []int64
	for more := true; more; more = p.accept(",") {
		n, err := strconv.ParseInt(p.next(), 10, 32)
		if err != nil {
			p.want("a whole number")
		}
		p.lex.Next()
		list = append(list, n)
	}
	p.closeList(")")
	return list
}
