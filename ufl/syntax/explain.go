package syntax

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/expr"
)

// expressionWords are the keywords that may follow an operand.
const expressionWords = "and or not is in like ilike between escape null true false when then else end as " +
	"filter over within group partition order by asc desc nulls first last distinct from " +
	"rows range groups unbounded preceding following current row"

// mostExpected is the longest list of alternatives that a message gives.
const mostExpected = 40

// prober learns what the grammar would have taken in place of a token, by
// parsing again with others there. That holds for any grammar, and costs a
// correct query nothing.
type prober struct {
	parse   func(*lexer.PeekingLexer) error
	dialect *Dialect
	tokens  []lexer.Token
	// literals are the grammar's keywords and punctuation.
	literals []string
	budget   int
}

// explain puts a parser's error in plain words.
func (g *Grammar[G]) explain(err error, lex *lexer.PeekingLexer) error {
	var unexpected *participle.UnexpectedTokenError
	if !errors.As(err, &unexpected) {
		if other := participle.Error(nil); errors.As(err, &other) {
			return expr.Errorf(Pos(other.Position()), "%s", other.Message())
		}
		return err
	}
	p := prober{dialect: g.dialect, budget: limits.ProbedTokens, parse: func(lex *lexer.PeekingLexer) error {
		_, err := g.parser().ParseFromLexer(lex)
		return err
	}}
	for !lex.Peek().EOF() {
		lex.Next()
	}
	p.tokens = lex.Range(0, lex.RawCursor()+1)
	for _, quoted := range regexp.MustCompile(`"[^"\s]+"`).FindAllString(g.parser().String(), -1) {
		p.literals = append(p.literals, strings.Trim(quoted, `"`))
	}
	slices.Sort(p.literals)
	p.literals = slices.Compact(p.literals)
	return p.explain(slices.Index(p.tokens, unexpected.Unexpected), unexpected.Expect)
}

func (p *prober) explain(at int, expected string) error {
	found := &p.tokens[at]
	// A misspelt keyword often passes for a name, and the error shows after it.
	for i := at; i >= max(0, at-2); i-- {
		if hint := p.respell(i, at); hint != "" {
			return expr.Errorf(Pos(p.tokens[i].Pos), "unexpected %s%s", describe(&p.tokens[i]), hint)
		}
	}
	hint := ""
	if found.Type == keywordToken && p.fits(at, sampleName) {
		hint = fmt.Sprintf("; to use it as a name, write it in double quotes: %q", found.Value)
	}
	if expected == "" {
		expected = p.expected(at)
	}
	if expected == "" {
		return expr.Errorf(Pos(found.Pos), "unexpected %s%s", describe(found), hint)
	}
	return expr.Errorf(Pos(found.Pos), "expected %s, but found %s%s", expected, describe(found), hint)
}

// respell suggests a keyword, near the word at i, that gets the parser past the error.
func (p *prober) respell(i, failed int) string {
	t := p.tokens[i]
	// A keyword that the parser has got past is not misspelt.
	if t.Type != wordToken || i < failed && slices.Contains(p.literals, t.Value) {
		return ""
	}
	var better []string
	for _, word := range slices.Concat(p.literals, strings.Fields(expressionWords)) {
		if word != t.Value && isWordPart(rune(word[0])) && expr.Suggest(t.Value, []string{word}) != "" && p.passes(i, word, failed) {
			better = append(better, word)
		}
	}
	return expr.Suggest(t.Value, better)
}

const sampleName = "a_name"

// expected lists what may stand at a token's place, if that is a short list.
func (p *prober) expected(at int) string {
	if p.fits(at, "null") && p.fits(at, "1") {
		return "an expression"
	}
	var found []string
	for _, sample := range [][2]string{{sampleName, "a name"}, {"1", "a number"}, {"''", "text in single quotes"}} {
		if p.fits(at, sample[0]) {
			found = append(found, sample[1])
		}
	}
	anyName := slices.Contains(found, "a name")
	for _, literal := range p.literals {
		if (!anyName || !isWordPart(rune(literal[0]))) && p.fits(at, literal) {
			found = append(found, strconv.Quote(literal))
		}
	}
	if len(found) == 0 || len(found) > mostExpected || p.budget < 0 {
		return ""
	}
	last := len(found) - 1
	if last == 0 {
		return found[0]
	}
	return strings.Join(found[:last], ", ") + " or " + found[last]
}

func (p *prober) fits(at int, text string) bool { return p.passes(at, text, at) }

// passes reports whether, with text in place of token i, the parser gets beyond
// the token at failed.
func (p *prober) passes(i int, text string, failed int) bool {
	if p.budget -= failed + 1; p.budget < 0 {
		return false
	}
	substitute, err := p.dialect.scan(text).Next()
	if err != nil {
		return false
	}
	substitute.Pos = p.tokens[i].Pos
	// A few more tokens let a lookahead see what it needs.
	tokens := tokenList(slices.Clone(p.tokens[:min(failed+3, len(p.tokens))]))
	tokens[i] = substitute
	lex, err := lexer.Upgrade(&tokens)
	if err != nil {
		return false
	}
	var unexpected *participle.UnexpectedTokenError
	if err := p.parse(lex); !errors.As(err, &unexpected) {
		return true
	}
	stopped := unexpected.Position()
	return stopped.Line == 0 || stopped.Offset > p.tokens[failed].Pos.Offset
}

// tokenList is a lexer.Lexer over tokens already cut. Its end has no position.
type tokenList []lexer.Token

func (l *tokenList) Next() (lexer.Token, error) {
	if len(*l) == 0 {
		return lexer.EOFToken(lexer.Position{}), nil
	}
	t := (*l)[0]
	*l = (*l)[1:]
	return t, nil
}

func describe(t *lexer.Token) string {
	switch t.Type {
	case lexer.EOF:
		return "end of query"
	case stringToken:
		return fmt.Sprintf("text %.40q", t.Value[1:])
	case quotedToken:
		return fmt.Sprintf("name %.40q", t.Value[1:])
	}
	return fmt.Sprintf("%.40q", t.Value)
}
