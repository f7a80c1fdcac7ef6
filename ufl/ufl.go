// Package ufl reads and writes UFL, the text of a plan and its only wire form.
//
// Print and Parse are inverses: what Print writes, Parse reads back as the same
// opgraphs, with their sinks in the same order, so that opgraph.Check numbers the
// operators alike on every peer. Parse checks only what the text alone can show.
package ufl

import (
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/ufl/syntax"
)

var grammar = syntax.NewGrammar[query](&syntax.Dialect{
	Bytes: limits.PlanBytes, Nesting: limits.PlanNesting, Reserved: reserved, Pipes: true,
})

// reserved holds only the words that give an expression its shape. An operator's
// keyword is known by its place, so a column may be called top or limit.
func reserved(word string) bool {
	switch word {
	case "and", "or", "not", "null", "true", "false", "case", "when", "then", "else", "as", "distinct",
		"current_date", "current_timestamp", "localtimestamp":
		return true
	}
	return false
}

// Is reports whether text is UFL rather than SQL, by its first word.
func Is(text string) bool {
	word := syntax.FirstWord(text)
	return word == "opgraph" || word == "timeout"
}

// Parse reads a plan. Its errors are *expr.Error.
func Parse(text string) (*opgraph.Plan, error) {
	q, err := grammar.Parse(text)
	if err != nil {
		return nil, err
	}
	return q.plan()
}
