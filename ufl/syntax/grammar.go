// Package syntax is what UFL and SQL share: PostgreSQL's tokens, its
// expressions, and their conversion to expr.Expr.
//
// A language is a participle grammar, given to NewGrammar. Its fields may be of
// the types Expr, Ident, Label, Text, Type, SortKey, Window and Arguments, each
// captured with @@. Keywords are written in lower case. The grammar commits to
// an alternative at its first token, so it never backtracks and reports an error
// where it is; where one token does not decide, it looks ahead with (?= …).
//
// Size and nesting are capped before any recursion. Every error is an *expr.Error.
package syntax

import (
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/expr"
)

// Dialect is what differs between the languages. It is their lexer.Definition.
type Dialect struct {
	// Bytes and Nesting cap the text's length and the depth of its parentheses.
	Bytes, Nesting int
	// Reserved reports whether a word, in lower case, needs quotes to be a name.
	// For SQL it is expr.Reserved.
	Reserved func(word string) bool
	// Pipes makes a | outside parentheses punctuation, which ends an expression.
	Pipes bool
	// Subquery, if set, parses a query within an expression, from after its
	// opening parenthesis to before its closing one. See Production.
	Subquery func(*lexer.PeekingLexer) (any, error)
}

// Grammar parses a language whose root production is G.
type Grammar[G any] struct {
	dialect *Dialect
	parser  func() *participle.Parser[G]
}

// NewGrammar returns a grammar that is built when it is first used.
func NewGrammar[G any](d *Dialect, options ...participle.Option) *Grammar[G] {
	return &Grammar[G]{dialect: d, parser: sync.OnceValue(func() *participle.Parser[G] {
		return participle.MustBuild[G](append([]participle.Option{
			participle.Lexer(d), participle.UseLookahead(0), participle.ParseTypeWith(d.parseExpr),
		}, options...)...)
	})}
}

// Parse parses the whole of text.
func (g *Grammar[G]) Parse(text string) (*G, error) {
	if len(text) > g.dialect.Bytes {
		return nil, expr.Errorf(expr.Pos{}, "the query is %d bytes long, and the limit is %d; pass long lists as a table, with --with",
			len(text), g.dialect.Bytes)
	}
	lex, err := lexer.Upgrade(g.dialect.scan(text))
	if err != nil {
		return nil, err
	}
	start := *lex
	root, err := g.parser().ParseFromLexer(lex)
	if err != nil {
		return nil, g.explain(err, &start)
	}
	return root, nil
}

// Production parses one P, a struct within the grammar, and leaves what follows.
func Production[P, G any](g *Grammar[G], lex *lexer.PeekingLexer) (*P, error) {
	parser, err := participle.ParserForProduction[P](g.parser())
	if err != nil {
		return nil, err
	}
	return parser.ParseFromLexer(lex, participle.AllowTrailing(true))
}

// Pos converts the position that participle puts in a field named Pos.
func Pos(p lexer.Position) expr.Pos { return expr.Pos{Line: p.Line, Column: p.Column} }

func (d *Dialect) parseExpr(lex *lexer.PeekingLexer) (e Expr, err error) {
	p := parser{lex: lex, subquery: d.Subquery, maxDepth: max(d.Nesting, limits.ExpressionDepth)}
	if !p.startsExpr() {
		return nil, participle.NextMatch
	}
	defer catch(&err)
	return p.expr(), nil
}
