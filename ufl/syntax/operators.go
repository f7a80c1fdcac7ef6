package syntax

import (
	"github.com/pierql/pier/opgraph/expr"
)

// precedence is how tightly an operator binds, as in PostgreSQL.
type precedence int

const (
	noOperator precedence = iota
	precOr
	precAnd
	precNot
	precIs
	precCompare
	precLike // and BETWEEN and IN
	precOther
	precAdd
	precMultiply
	precPower
	precZone
	precSign
	precPostfix
)

func (p *parser) expr() Expr { return p.above(noOperator) }

func (p *parser) list() []Expr {
	list := []Expr{p.expr()}
	for p.accept(",") {
		list = append(list, p.expr())
	}
	return list
}

// above reads an expression whose operators all bind more tightly than floor.
func (p *parser) above(floor precedence) Expr {
	p.depth++
	p.checkDepth(p.depth, p.pos())
	left := p.prefix()
	for prec := p.precedence(); prec > floor; prec = p.precedence() {
		left = p.infix(left, prec)
	}
	p.depth--
	return left
}

// precedence is that of the next token, as an operator after an operand.
func (p *parser) precedence() precedence {
	switch p.next() {
	case "or":
		return precOr
	case "and":
		return precAnd
	case "is", "isnull", "notnull":
		return precIs
	case "=", "<>", "!=", "<", "<=", ">", ">=":
		return precCompare
	case "between", "in", "like", "ilike", "similar", "not":
		return precLike
	case "+", "-":
		return precAdd
	case "*", "/", "%":
		return precMultiply
	case "^":
		return precPower
	case "collate":
		return precZone
	case "at":
		if p.ahead(1).Value == "time" {
			return precZone
		}
	case "::", "[":
		return precPostfix
	}
	if p.lex.Peek().Type == operatorToken {
		return precOther
	}
	return noOperator
}

func (p *parser) operation(pos expr.Pos, name string, args ...Expr) Expr {
	return p.finish(&Operation{Name: name, Args: args}, pos)
}

func (p *parser) negateIf(negate bool, e Expr) Expr {
	if negate {
		return p.operation(e.Position(), "not", e)
	}
	return e
}

func (p *parser) prefix() Expr {
	pos, op := p.pos(), p.next()
	switch op {
	case "not":
		p.lex.Next()
		return p.operation(pos, op, p.above(precNot))
	case "+", "-":
		p.lex.Next()
		operand := p.above(precSign)
		// The smallest integer has no positive form to negate.
		if l, ok := operand.(*Literal); ok && op == "-" && l.number != "" && l.number[0] != '-' {
			return number(pos, op+l.number)
		}
		return p.operation(pos, op, operand)
	case "~", "@", "|/", "||/":
		p.lex.Next()
		operand := p.above(precOther)
		if op == "~" {
			return p.operation(pos, op, operand)
		}
		return p.function(pos, map[string]string{"@": "abs", "|/": "sqrt", "||/": "cbrt"}[op], operand)
	}
	return p.primary()
}

func (p *parser) infix(left Expr, prec precedence) Expr {
	pos := p.pos()
	op := p.lex.Next().Value
	switch op {
	case "and", "or":
		args := []Expr{left, p.above(prec)}
		for p.accept(op) {
			args = append(args, p.above(prec))
		}
		return p.operation(pos, op, args...)
	case "is":
		negate := p.accept("not")
		return p.negateIf(negate, p.is(pos, left))
	case "isnull", "notnull":
		return p.negateIf(op == "notnull", p.operation(pos, "is null", left))
	case "not":
		if p.precedence() != precLike || p.next() == "not" {
			p.want(`"in", "like", "ilike" or "between" (for a NULL, write IS NOT NULL)`)
		}
		return p.predicate(pos, left, p.lex.Next().Value, true)
	case "between", "in", "like", "ilike", "similar":
		return p.predicate(pos, left, op, false)
	case "at":
		p.expect("time", "zone")
		return p.function(pos, "timezone", p.above(prec), left)
	case "collate":
		if name := p.label(); name.Name != "C" && name.Name != "POSIX" {
			failf(name.Pos, `the only collation is "C", which orders text by its bytes`)
		}
		return left
	case "::":
		return p.finish(&Cast{Arg: left, Type: p.typeName()}, pos)
	case "[":
		index := p.expr()
		if p.next() == ":" {
			failf(p.pos(), "array slices are not supported; take one element, as in a[1]")
		}
		p.expect("]")
		return p.operation(pos, "[]", left, index)
	}
	return p.binary(pos, left, op, prec)
}

// plainOperator gives the name that package expr has for an operator.
func plainOperator(op string) (name string, negated bool) {
	switch op {
	case "!=":
		return "<>", false
	case "~~", "!~~":
		return "like", op[0] == '!'
	case "~~*", "!~~*":
		return "ilike", op[0] == '!'
	case "!~", "!~*":
		return op[1:], true
	}
	return op, false
}

func (p *parser) binary(pos expr.Pos, left Expr, op string, prec precedence) Expr {
	if op == "==" {
		failf(pos, `there is no operator ==; did you mean "="?`)
	}
	op, negate := plainOperator(op)
	if e := p.quantified(pos, left, op, negate); e != nil {
		return e
	}
	e := p.operation(pos, op, left, p.above(prec))
	if prec == precCompare && p.precedence() == precCompare {
		failf(p.pos(), "comparisons do not chain; join them with AND, or use parentheses")
	}
	return p.negateIf(negate, e)
}

func (p *parser) is(pos expr.Pos, left Expr) Expr {
	switch {
	case p.accept("null"):
		return p.operation(pos, "is null", left)
	case p.accept("unknown"):
		return p.operation(pos, "is null", p.operation(pos, "not", left))
	case p.next() == "true", p.next() == "false":
		return p.operation(pos, "is "+p.lex.Next().Value, left)
	case !p.accept("distinct"):
		p.want(`"null", "true", "false" or "distinct from"`)
	}
	p.expect("from")
	return p.operation(pos, "is distinct from", left, p.above(precIs))
}

// predicate reads what follows [NOT] BETWEEN, IN, LIKE, ILIKE or SIMILAR.
func (p *parser) predicate(pos expr.Pos, left Expr, op string, negate bool) Expr {
	switch op {
	case "between":
		if p.accept("symmetric") {
			op = betweenSymmetric
		} else {
			p.accept("asymmetric")
		}
		low := p.above(precIs)
		p.expect("and")
		return p.negateIf(negate, p.operation(pos, op, left, low, p.above(precLike)))
	case "in":
		if p.startsQuery() {
			return p.negateIf(negate, p.query(pos, &Subquery{Kind: Any, Left: items(left), Operator: "="}))
		}
		p.expect("(")
		args := append([]Expr{left}, p.list()...)
		p.closeList(")")
		return p.negateIf(negate, p.operation(pos, op, args...))
	case "similar":
		p.expect("to")
		pattern := p.function(pos, "similar_to_escape", p.pattern()...)
		return p.negateIf(negate, p.operation(pos, "~", left, pattern))
	}
	if e := p.quantified(pos, left, op, negate); e != nil {
		return e
	}
	return p.negateIf(negate, p.operation(pos, op, append([]Expr{left}, p.pattern()...)...))
}

func (p *parser) pattern() []Expr {
	pattern := p.above(precLike)
	if p.accept("escape") {
		return []Expr{pattern, p.above(precLike)}
	}
	return []Expr{pattern}
}

// quantified reads ANY (…) or ALL (…) after an operator, or returns nil.
func (p *parser) quantified(pos expr.Pos, left Expr, op string, negate bool) Expr {
	word := p.next()
	if word != "any" && word != "some" && word != "all" || p.ahead(1).Value != "(" {
		return nil
	}
	p.lex.Next()
	// x NOT LIKE ALL (…) is NOT (x LIKE ANY (…)).
	kind, quantifier := Any, "any"
	if (word == "all") != negate {
		kind, quantifier = All, "all"
	}
	if p.startsQuery() {
		return p.negateIf(negate, p.query(pos, &Subquery{Kind: kind, Left: items(left), Operator: op}))
	}
	p.expect("(")
	array := p.expr()
	p.expect(")")
	return p.negateIf(negate, p.operation(pos, op+" "+quantifier, left, array))
}

// items are the members of a row, or else e alone.
func items(e Expr) []Expr {
	if row, ok := e.(*Row); ok {
		return row.Items
	}
	return []Expr{e}
}
