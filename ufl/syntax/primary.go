package syntax

import (
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

func (p *parser) startsExpr() bool {
	switch t := p.lex.Peek(); t.Value {
	case "(", "*", "+", "-", "~", "@", "|/", "||/", "not", "null", "true", "false", "case", "cast", "array",
		"current_date", "current_timestamp", "localtimestamp":
		return true
	case "left", "right":
		return t.Type == wordToken || p.ahead(1).Value == "("
	default:
		return isIdent(t) || t.Type == stringToken || t.Type == numberToken || t.Type == quantityToken
	}
}

func (p *parser) primary() Expr {
	if !p.startsExpr() {
		p.want("an expression")
	}
	pos := p.pos()
	switch t := p.lex.Peek(); t.Type {
	case numberToken:
		return number(pos, p.lex.Next().Value)
	case stringToken:
		return literal(pos, expr.String(p.lex.Next().Value[1:]))
	case quantityToken:
		failf(pos, "%.40s is not a number; write an address or a time in single quotes, as in '10.0.0.1' or interval '30s', "+
			"and a name that starts with a digit in double quotes", t.Value)
	}
	switch word := p.next(); word {
	case "(":
		return p.parenthesized()
	case "*":
		p.lex.Next()
		return p.finish(&Name{Star: true}, pos)
	case "null":
		p.lex.Next()
		return null(pos)
	case "true", "false":
		p.lex.Next()
		return literal(pos, expr.Const(batch.BoolValue(word == "true")))
	case "case":
		return p.caseExpr()
	case "current_date":
		p.lex.Next()
		return p.finish(&Cast{Arg: p.function(pos, "now"), Type: Type{Type: batch.DateType, Name: "date"}}, pos)
	case "current_timestamp", "localtimestamp":
		p.lex.Next()
		return p.function(pos, "now")
	case "array":
		if p.ahead(1).Value == "[" {
			return p.array()
		}
	}
	if e := p.typedLiteral(); e != nil {
		return e
	}
	if p.ahead(1).Value == "(" {
		return p.call()
	}
	return p.name()
}

func (p *parser) name() Expr {
	first := p.label()
	name := &Name{Parts: []string{first.Name}}
	for !name.Star && p.accept(".") {
		if name.Star = p.accept("*"); name.Star {
			break
		}
		if first.Name == "pg_catalog" && p.ahead(1).Value == "(" {
			return p.call()
		}
		name.Parts = append(name.Parts, p.label().Name)
	}
	return p.finish(name, first.Pos)
}

func (p *parser) parenthesized() Expr {
	pos := p.pos()
	if p.startsQuery() {
		return p.query(pos, &Subquery{Kind: Scalar})
	}
	p.expect("(")
	list := p.list()
	p.expect(")")
	if len(list) == 1 {
		return list[0]
	}
	return p.finish(&Row{Items: list}, pos)
}

func (p *parser) array() Expr {
	pos := p.pos()
	p.expect("array", "[")
	var elements []Expr
	if p.next() != "]" {
		elements = p.list()
	}
	p.closeList("]")
	return p.operation(pos, "array", elements...)
}

func (p *parser) caseExpr() Expr {
	pos, name := p.pos(), "case"
	p.expect("case")
	var args []Expr
	if p.next() != "when" {
		name, args = caseOf, []Expr{p.expr()}
	}
	p.expect("when")
	for more := true; more; more = p.accept("when") {
		args = append(args, p.expr())
		p.expect("then")
		args = append(args, p.expr())
	}
	switch {
	case p.accept("else"):
		args = append(args, p.expr())
	case p.next() == "end":
		args = append(args, null(pos))
	default:
		p.want(`"when", "else" or "end"`)
	}
	p.expect("end")
	return p.operation(pos, name, args...)
}

// query reads a query in parentheses into s.
func (p *parser) query(pos expr.Pos, s *Subquery) Expr {
	if p.subquery == nil {
		failf(p.pos(), "a subquery cannot stand here; use a join")
	}
	p.expect("(")
	var err error
	if s.Query, err = p.subquery(p.lex); err != nil {
		panic(bailout{err})
	}
	p.expect(")")
	return p.finish(s, pos)
}

// startsQuery, where subqueries cannot stand, knows just enough to say so.
func (p *parser) startsQuery() bool {
	if p.subquery == nil {
		return p.next() == "(" && p.ahead(1).Value == "select"
	}
	return StartsQuery(p.lex)
}

// StartsQuery reports whether the next token is a parenthesis that holds a
// query, as in ((SELECT 1) UNION SELECT 2), and not an expression or a join that
// begins with one, as in ((SELECT 1) + 2). It takes no tokens.
func StartsQuery(from *lexer.PeekingLexer) bool {
	lex := *from
	leading := 0
	for ; lex.Peek().Value == "("; leading++ {
		lex.Next()
	}
	first := lex.Next()
	isQuery := first.Type == keywordToken && (first.Value == "select" || first.Value == "with" || first.Value == "table") ||
		first.Value == "values" && lex.Peek().Value == "("
	if leading == 0 || !isQuery {
		return false
	}
	for depth := leading; leading > 1 && !lex.Peek().EOF(); {
		switch lex.Next().Value {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth < leading {
			leading = depth
			switch lex.Peek().Value {
			case ")", "union", "intersect", "except", "order", "limit", "offset", "fetch":
			default:
				return false
			}
		}
	}
	return true
}
