// Package syntax is the grammar of SQL's statements. Tokens and expressions are
// those of UFL.
//
// One token, or a fixed lookahead, decides every choice, so parsing never
// backtracks. Chains of joins and set operations are lists, not nested nodes.
package syntax

import (
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/expr"
	ufl "github.com/pierql/pier/ufl/syntax"
)

var grammar = newGrammar()

func newGrammar() *ufl.Grammar[Statement] {
	dialect := &ufl.Dialect{Bytes: limits.QueryBytes, Nesting: limits.Nesting, Reserved: expr.Reserved}
	g := ufl.NewGrammar[Statement](dialect)
	dialect.Subquery = func(lex *lexer.PeekingLexer) (any, error) { return ufl.Production[Query](g, lex) }
	return g
}

// Parse reads one statement. The Query of each subquery in it is a *Query. Its
// errors are *expr.Error.
func Parse(text string) (*Statement, error) {
	s, err := grammar.Parse(text)
	switch {
	case err != nil:
		return nil, err
	case s.Other.err != nil:
		return nil, s.Other.err
	case s.End.err != nil:
		return nil, s.End.err
	}
	return s, nil
}

// atQuery matches, and takes nothing, before a query in parentheses.
type atQuery struct{}

// Parse implements participle.Parseable.
func (*atQuery) Parse(lex *lexer.PeekingLexer) error {
	if !ufl.StartsQuery(lex) {
		return participle.NextMatch
	}
	return nil
}

// refusal stands for a form that deserves a better answer than a syntax error.
type refusal struct{ err *expr.Error }

// refuse takes the rest of the text.
func (r *refusal) refuse(lex *lexer.PeekingLexer, reason string) error {
	r.err = expr.Errorf(ufl.Pos(lex.Peek().Pos), "%s", reason)
	for !lex.Peek().EOF() {
		lex.Next()
	}
	return nil
}

// otherStatement takes the whole of a statement that is not a query.
type otherStatement struct{ refusal }

// Parse implements participle.Parseable.
func (o *otherStatement) Parse(lex *lexer.PeekingLexer) error {
	switch word := lex.Peek().Value; word {
	case "insert", "update", "delete", "merge", "create", "drop", "alter", "truncate", "copy", "grant", "revoke",
		"begin", "commit", "rollback":
		return o.refuse(lex, strings.ToUpper(word)+" is not supported: Pier only reads, with SELECT")
	case "set":
		return o.refuse(lex, "SET is not supported; give a setting with --set NAME=VALUE")
	}
	return participle.NextMatch
}

// trailer takes what follows a query's end.
type trailer struct{ refusal }

// Parse implements participle.Parseable.
func (t *trailer) Parse(lex *lexer.PeekingLexer) error {
	switch lex.Peek().Value {
	case "emit":
		return t.refuse(lex, "continuous queries (EMIT) are not supported; leave the clause out to query what is there now")
	case "for":
		return t.refuse(lex, "FOR UPDATE and FOR SHARE are not supported: Pier only reads")
	case "into":
		return t.refuse(lex, "SELECT INTO is not supported: Pier only reads")
	case ";":
		for lex.Peek().Value == ";" {
			lex.Next()
		}
		if lex.Peek().EOF() {
			return nil
		}
		return t.refuse(lex, "a second statement starts here; run one at a time")
	}
	return participle.NextMatch
}
