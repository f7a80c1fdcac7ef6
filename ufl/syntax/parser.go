package syntax

import (
	"strconv"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/expr"
)

// parser reads expressions by precedence climbing. It never backtracks. At the
// first error it panics with a bailout, which catch turns back into an error.
type parser struct {
	lex             *lexer.PeekingLexer
	subquery        func(*lexer.PeekingLexer) (any, error)
	depth, maxDepth int
}

type bailout struct{ err error }

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case bailout:
		*err = r.err
	default:
		panic(r)
	}
}

func failf(pos expr.Pos, format string, args ...any) {
	panic(bailout{expr.Errorf(pos, format, args...)})
}

// want fails at the next token, which is not what the grammar needs.
func (p *parser) want(what string) {
	panic(bailout{&participle.UnexpectedTokenError{Unexpected: *p.lex.Peek(), Expect: what}})
}

func (p *parser) pos() expr.Pos { return Pos(p.lex.Peek().Pos) }

// next is the value of the next token, and ahead the token n after that.
func (p *parser) next() string { return p.lex.Peek().Value }

func (p *parser) ahead(n int) *lexer.Token {
	lex := *p.lex
	for range n {
		lex.Next()
	}
	return lex.Peek()
}

// accept takes the next tokens if they are all the given ones.
func (p *parser) accept(values ...string) bool {
	start := p.lex.MakeCheckpoint()
	for _, value := range values {
		if p.next() != value {
			p.lex.LoadCheckpoint(start)
			return false
		}
		p.lex.Next()
	}
	return true
}

func (p *parser) expect(values ...string) {
	for _, value := range values {
		if !p.accept(value) {
			p.want(strconv.Quote(value))
		}
	}
}

// closeList takes the bracket that ends a list.
func (p *parser) closeList(bracket string) {
	if !p.accept(bracket) {
		p.want(`"," or ` + strconv.Quote(bracket))
	}
}

func isIdent(t *lexer.Token) bool { return t.Type == wordToken || t.Type == quotedToken }
func isLabel(t *lexer.Token) bool { return isIdent(t) || t.Type == keywordToken }

// label takes any word or quoted name.
func (p *parser) label() Ident {
	if !isLabel(p.lex.Peek()) {
		p.want("a name")
	}
	t := p.lex.Next()
	if t.Type == quotedToken {
		return Ident{t.Value[1:], Pos(t.Pos)}
	}
	return Ident{t.Value, Pos(t.Pos)}
}

// finish gives a new node its position and depth.
func (p *parser) finish(e Expr, pos expr.Pos) Expr {
	n := e.header()
	n.pos = pos
	for _, operand := range operands(e) {
		n.depth = max(n.depth, operand.header().depth+1)
	}
	p.checkDepth(n.depth, pos)
	return e
}

func (p *parser) checkDepth(depth int, pos expr.Pos) {
	if depth > p.maxDepth {
		failf(pos, "this expression is more than %d operators deep; split it into steps", p.maxDepth)
	}
}

// parsePart runs parse for one of the Parseable types, if it starts here.
func parsePart(lex *lexer.PeekingLexer, starts bool, parse func(*parser)) (err error) {
	if !starts {
		return participle.NextMatch
	}
	defer catch(&err)
	parse(&parser{lex: lex, maxDepth: limits.ExpressionDepth})
	return nil
}

// Parse implements participle.Parseable.
func (i *Ident) Parse(lex *lexer.PeekingLexer) error {
	return parsePart(lex, isIdent(lex.Peek()), func(p *parser) { *i = p.label() })
}

// Parse implements participle.Parseable.
func (l *Label) Parse(lex *lexer.PeekingLexer) error {
	return parsePart(lex, isLabel(lex.Peek()), func(p *parser) { *l = Label(p.label()) })
}

// Parse implements participle.Parseable.
func (t *Text) Parse(lex *lexer.PeekingLexer) error {
	return parsePart(lex, lex.Peek().Type == stringToken, func(p *parser) { t.Pos, t.Value = p.pos(), p.next()[1:]; lex.Next() })
}

// Parse implements participle.Parseable.
func (t *Type) Parse(lex *lexer.PeekingLexer) error {
	return parsePart(lex, isIdent(lex.Peek()), func(p *parser) { *t = p.typeName() })
}

// Parse implements participle.Parseable. It matches even if there is nothing to take.
func (o *Order) Parse(lex *lexer.PeekingLexer) error {
	return parsePart(lex, true, func(p *parser) { *o = p.order() })
}

// Parse implements participle.Parseable.
func (w *Window) Parse(lex *lexer.PeekingLexer) error {
	return parsePart(lex, lex.Peek().Value == "(", func(p *parser) { *w = *p.window() })
}

// Parse implements participle.Parseable.
func (a *Arguments) Parse(lex *lexer.PeekingLexer) error {
	return parsePart(lex, lex.Peek().Value == "(", func(p *parser) {
		if p.expect("("); p.next() != ")" {
			*a = p.arguments()
		}
		p.closeList(")")
	})
}
