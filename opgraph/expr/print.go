package expr

import (
	"strings"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/scalar"
)

// precedence is how tightly a form binds, as in PostgreSQL.
type precedence int

const (
	precOr precedence = iota
	precAnd
	precNot
	precIs
	precComparison
	precLike // also IN and BETWEEN
	precOperator
	precSum
	precProduct
	precPower
	precSign
	precCast
	precAtom
)

// String is the expression as SQL and UFL write it.
func (e *Expr) String() string {
	var p printer
	p.expr(e, precOr, false)
	return p.String()
}

type printer struct{ strings.Builder }

func (p *printer) write(parts ...string) {
	for _, part := range parts {
		p.WriteString(part)
	}
}

// open starts a form and returns what ends it.
func (p *printer) open(form, least precedence) (closing string) {
	if form >= least {
		return ""
	}
	p.write("(")
	return ")"
}

// expr prints e in a place that needs the given precedence. Bare says that the
// place gives a constant its type.
func (p *printer) expr(e *Expr, least precedence, bare bool) {
	switch e.Op {
	case OpColumn:
		p.write(QuoteName(e.Name))
	case OpString:
		p.write(QuoteString(e.Value.Str))
	case OpConst:
		p.constant(e.Value, least, bare)
	case OpCast:
		p.cast(e, least)
	default:
		p.call(e, least)
	}
}

// operand prints an argument. Unless it is bare, even a text gets its type.
func (p *printer) operand(e *Expr, least precedence, bare bool) {
	if x := e.constant(); x != nil && x.Type == batch.TextType && !bare {
		p.write(QuoteString(x.Str), "::text")
		return
	}
	p.expr(e, least, bare)
}

func (p *printer) list(args []*Expr, bare bool) {
	for i, arg := range args {
		if i > 0 {
			p.write(", ")
		}
		p.operand(arg, precOr, bare)
	}
}

func (p *printer) cast(e *Expr, least precedence) {
	typeName := e.Type.String()
	if len(e.Args) > 1 {
		switch e.Type {
		case batch.TextType:
			typeName = "varchar"
		case batch.FloatType:
			typeName = "float"
		}
		var modifiers printer
		modifiers.list(e.Args[1:], true)
		typeName += "(" + modifiers.String() + ")"
	}
	if e.Name == "try" {
		p.write("try_cast(")
		p.expr(e.Args[0], precOr, false)
		p.write(" AS ", typeName, ")")
		return
	}
	closing := p.open(precCast, least)
	p.operand(e.Args[0], precCast, false)
	p.write("::", typeName, closing)
}

func (p *printer) call(e *Expr, least precedence) {
	if e.isCall("not") && len(e.Args) == 1 && e.Args[0].Op == OpCall && p.keywordForm(e.Args[0], least, "NOT ") {
		return
	}
	if p.keywordForm(e, least, "") {
		return
	}
	args, bare := e.Args, constantsCanBeBare(e)
	switch name, n := e.Name, len(args); {
	case (name == "and" || name == "or") && n > 0:
		p.junction(e, least)
	case name == "not" && n == 1:
		closing := p.open(precNot, least)
		p.write("NOT ")
		p.expr(args[0], precNot, true)
		p.write(closing)
	case name == "case" && n >= 2:
		p.write("CASE")
		p.choice(args, bare)
	case name == "case of" && n >= 3:
		p.write("CASE ")
		p.expr(args[0], precOr, false)
		p.choice(args[1:], false)
	case name == "array":
		p.write("ARRAY[")
		p.list(args, bare)
		p.write("]")
	case name == "[]" && n == 2:
		p.subscript(args, bare)
	case name == "extract" && n == 2 && isPlainName(args[0].Value.Str) && !Reserved(args[0].Value.Str):
		p.write("extract(", args[0].Value.Str, " FROM ")
		p.operand(args[1], precOr, bare)
		p.write(")")
	case isQuantified(name) && n == 2:
		p.quantified(name, args, least, bare)
	case scalar.IsOperator(name) && (n == 1 || n == 2):
		p.operator(name, args, least, bare)
	default:
		p.function(e, bare)
	}
}

// keywordForm prints a form that can hold a NOT, and reports whether e is one.
func (p *printer) keywordForm(e *Expr, least precedence, not string) bool {
	form, n := precLike, len(e.Args)
	switch name := e.Name; {
	case (name == "is null" || name == "is true" || name == "is false") && n == 1, name == "is distinct from" && n == 2:
		form = precIs
	case name == "in" && n > 1, name == "between" && n == 3, (name == "like" || name == "ilike") && (n == 2 || n == 3):
	case (name == "~" || name == "~*") && n == 2 && not != "":
		p.operator("!"+name, e.Args, least, constantsCanBeBare(e))
		return true
	default:
		return false
	}
	closing, bare, keyword := p.open(form, least), constantsCanBeBare(e), strings.ToUpper(e.Name)
	p.operand(e.Args[0], precOperator, bare)
	if form == precIs {
		p.write(" IS ", not, keyword[len("IS "):])
	} else {
		p.write(" ", not, keyword)
	}
	if e.Name == "in" {
		p.write(" (")
		p.list(e.Args[1:], bare)
		p.write(")", closing)
		return true
	}
	for i, arg := range e.Args[1:] {
		switch {
		case i == 0:
			p.write(" ")
		case e.Name == "between":
			p.write(" AND ")
		default:
			p.write(" ESCAPE ")
		}
		p.operand(arg, precOperator, bare)
	}
	p.write(closing)
	return true
}

func (p *printer) junction(e *Expr, least precedence) {
	form, keyword := precAnd, " AND "
	if e.Name == "or" {
		form, keyword = precOr, " OR "
	}
	closing := p.open(form, least)
	for i, arg := range e.Args {
		if i > 0 {
			p.write(keyword)
		}
		p.expr(arg, form, true)
	}
	p.write(closing)
}

func (p *printer) choice(args []*Expr, bare bool) {
	for ; len(args) >= 2; args = args[2:] {
		p.write(" WHEN ")
		p.expr(args[0], precOr, bare || args[0].Type == batch.BoolType)
		p.write(" THEN ")
		p.operand(args[1], precOr, bare)
	}
	if len(args) == 1 && (!bare || !args[0].isNull()) {
		p.write(" ELSE ")
		p.operand(args[0], precOr, bare)
	}
	p.write(" END")
}

func (p *printer) subscript(args []*Expr, bare bool) {
	if args[0].Op == OpColumn {
		p.expr(args[0], precAtom, false)
	} else {
		p.write("(")
		p.expr(args[0], precOr, false)
		p.write(")")
	}
	p.write("[")
	p.operand(args[1], precOr, bare)
	p.write("]")
}

func isQuantified(name string) bool {
	return strings.HasSuffix(name, " any") || strings.HasSuffix(name, " all")
}

func (p *printer) quantified(name string, args []*Expr, least precedence, bare bool) {
	closing := p.open(precComparison, least)
	p.operand(args[0], precSum, bare)
	p.write(" ", strings.ToUpper(name), " (")
	p.operand(args[1], precOr, bare)
	p.write(")", closing)
}

func (p *printer) operator(symbol string, args []*Expr, least precedence, bare bool) {
	if len(args) == 1 {
		form := precSign
		if symbol != "-" && symbol != "+" {
			// Other prefix operators bind as loosely as ||, to everything on their right.
			form = precLike
		}
		closing := p.open(form, least)
		p.write(symbol)
		p.operand(args[0], precCast, bare)
		p.write(closing)
		return
	}
	form, left, right, space := precOperator, precOperator, precSum, " "
	switch symbol {
	case "=", "<>", "<", "<=", ">", ">=":
		form, left, right = precComparison, precOperator, precOperator
	case "+", "-":
		form, left, right = precSum, precSum, precProduct
	case "*", "/", "%":
		form, left, right = precProduct, precProduct, precPower
	case "^":
		form, left, right = precPower, precCast, precCast
	case "->", "->>":
		if args[1].Type == batch.TextType && args[1].Op != OpCall {
			space = ""
		}
	}
	closing := p.open(form, least)
	p.operand(args[0], left, bare)
	p.write(space, symbol, space)
	p.operand(args[1], right, bare)
	p.write(closing)
}

func (p *printer) function(e *Expr, bare bool) {
	if isPlainName(e.Name) && e.Name != "extract" {
		p.write(e.Name)
	} else {
		p.write(`"`, strings.ReplaceAll(e.Name, `"`, `""`), `"`)
	}
	p.write("(")
	p.list(e.Args, bare)
	p.write(")")
}
