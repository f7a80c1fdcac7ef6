package syntax

import (
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pierql/pier/opgraph/expr"
)

// The types of token, which a grammar's tags may name. Participle matches a
// literal by value alone, so the values of Quoted and String keep their opening
// quote and never pass for a keyword.
const (
	wordToken     lexer.TokenType = iota + 1 // Word: in lower case
	keywordToken                             // Keyword: a word that the dialect reserves
	quotedToken                              // Quoted: " and the name
	stringToken                              // String: ' and the text
	numberToken                              // Number
	quantityToken                            // Quantity: a number and a unit, such as 30s
	operatorToken                            // Operator
	punctToken                               // Punct: ( ) [ ] { } , ; . : :: => and a pipe
)

const (
	byteOrderMark = "\ufeff"
	operatorChars = "+-*/<>=~!@#%^&|?"
)

// Symbols implements lexer.Definition.
func (*Dialect) Symbols() map[string]lexer.TokenType {
	return map[string]lexer.TokenType{
		"EOF": lexer.EOF, "Word": wordToken, "Keyword": keywordToken, "Quoted": quotedToken, "String": stringToken,
		"Number": numberToken, "Quantity": quantityToken, "Operator": operatorToken, "Punct": punctToken,
	}
}

// Lex implements lexer.Definition.
func (d *Dialect) Lex(_ string, r io.Reader) (lexer.Lexer, error) {
	text, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	return d.scan(string(text)), nil
}

// FirstWord is the word that text starts with, in lower case, or "".
func FirstWord(text string) string {
	t, err := (&Dialect{Reserved: expr.Reserved}).scan(text).Next()
	if err != nil || t.Type != wordToken {
		return ""
	}
	return t.Value
}

// scanner cuts text into tokens by PostgreSQL's rules.
type scanner struct {
	dialect *Dialect
	text    string
	at      int
	// pos is where the last token, or comment, began.
	pos lexer.Position
	// open counts the ( and [ that are not yet closed.
	open int
	// signsUntil ends a run of + and - that was cut from the end of an operator.
	signsUntil int
}

func (d *Dialect) scan(text string) *scanner {
	return &scanner{dialect: d, text: strings.TrimPrefix(text, byteOrderMark), pos: lexer.Position{Line: 1, Column: 1}}
}

// Next implements lexer.Lexer.
func (s *scanner) Next() (lexer.Token, error) {
	if err := s.skipSpace(); err != nil {
		return lexer.Token{}, err
	}
	s.mark()
	if s.at == len(s.text) {
		return lexer.EOFToken(s.pos), nil
	}
	kind, value, err := s.token()
	return lexer.Token{Type: kind, Value: value, Pos: s.pos}, err
}

// mark moves pos up to the next byte to be read.
func (s *scanner) mark() {
	for _, r := range s.text[s.pos.Offset:s.at] {
		s.pos.Column++
		if r == '\n' {
			s.pos.Line, s.pos.Column = s.pos.Line+1, 1
		}
	}
	s.pos.Offset = s.at
}

func (s *scanner) errorf(format string, args ...any) error {
	return expr.Errorf(Pos(s.pos), format, args...)
}

// peek is the byte that lies n ahead, or 0.
func (s *scanner) peek(n int) byte {
	if s.at+n < len(s.text) {
		return s.text[s.at+n]
	}
	return 0
}

func (s *scanner) skipWhile(accept func(rune) bool) {
	for i, r := range s.text[s.at:] {
		if !accept(r) {
			s.at += i
			return
		}
	}
	s.at = len(s.text)
}

func (s *scanner) skipSpace() error {
	for {
		s.skipWhile(unicode.IsSpace)
		switch {
		case s.peek(0) == '-' && s.peek(1) == '-':
			s.skipWhile(func(r rune) bool { return r != '\n' && r != '\r' })
		case s.peek(0) == '/' && s.peek(1) == '*':
			if err := s.skipComment(); err != nil {
				return err
			}
		default:
			return nil
		}
	}
}

func (s *scanner) skipComment() error {
	s.mark()
	for depth := 0; s.at+1 < len(s.text); {
		switch s.text[s.at : s.at+2] {
		case "/*":
			s.at, depth = s.at+2, depth+1
		case "*/":
			if s.at, depth = s.at+2, depth-1; depth == 0 {
				return nil
			}
		default:
			s.at++
		}
	}
	return s.errorf("this comment has no closing */ (if it is a path, put it in single quotes)")
}

func (s *scanner) token() (lexer.TokenType, string, error) {
	r, _ := utf8.DecodeRuneInString(s.text[s.at:])
	switch {
	case r == '\'':
		return s.plainString()
	case (r == 'e' || r == 'E') && s.peek(1) == '\'':
		value, err := s.escaped("text")
		return stringToken, value, err
	case r == 'E' && s.peek(1) == '"':
		value, err := s.escaped("name")
		return quotedToken, value, err
	case r == '"':
		value, err := s.quoted("name")
		return quotedToken, value, err
	case r == '$':
		return s.dollarString()
	case r == '_' || unicode.IsLetter(r):
		return s.word()
	case isDigit(r) || r == '.' && isDigit(rune(s.peek(1))):
		return s.number()
	case strings.ContainsRune("()[]{},;.:", r):
		return s.punctuation()
	case strings.ContainsRune(operatorChars, r):
		return s.operator()
	case strings.ContainsRune("‘’‚‛", r):
		return 0, "", s.errorf("%c is a curly quote, as word processors make; write text in straight quotes, like 'this'", r)
	case strings.ContainsRune("“”„‟", r):
		return 0, "", s.errorf(`%c is a curly quote, as word processors make; write "a name" or 'some text' in straight quotes`, r)
	case r == '`':
		return 0, "", s.errorf(`backticks do not quote; write a name in double quotes, like "this"`)
	case r == utf8.RuneError || r == 0:
		return 0, "", s.errorf("the byte 0x%02x is not text; save the query as UTF-8", s.peek(0))
	}
	return 0, "", s.errorf("the character %q (%U) has no meaning outside quotes", r, r)
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isWordPart(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r)
}

// foldASCII is the case folding of PostgreSQL, which leaves other letters alone.
func foldASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

func (s *scanner) word() (lexer.TokenType, string, error) {
	s.skipWhile(isWordPart)
	word := strings.Map(foldASCII, s.text[s.pos.Offset:s.at])
	if s.dialect.Reserved(word) {
		return keywordToken, word, nil
	}
	return wordToken, word, nil
}

func (s *scanner) number() (lexer.TokenType, string, error) {
	digits := func() {
		for isDigit(rune(s.peek(0))) || s.peek(0) == '_' && isDigit(rune(s.peek(1))) {
			s.at++
		}
	}
	digits()
	if s.peek(0) == '.' {
		s.at++
		digits()
	}
	if e := s.peek(0); e == 'e' || e == 'E' {
		mark := 1
		if sign := s.peek(1); sign == '+' || sign == '-' {
			mark = 2
		}
		if isDigit(rune(s.peek(mark))) {
			s.at += mark
			digits()
		}
	}
	end := s.at
	s.skipWhile(func(r rune) bool { return r == '.' || isWordPart(r) })
	value := s.text[s.pos.Offset:s.at]
	if s.at == end || hasBase(value) {
		return numberToken, value, nil
	}
	return quantityToken, value, nil
}

// hasBase reports whether a number starts with 0x, 0o or 0b.
func hasBase(number string) bool {
	return len(number) > 2 && number[0] == '0' && strings.IndexByte("xXoObB", number[1]) >= 0
}

func (s *scanner) punctuation() (lexer.TokenType, string, error) {
	switch s.peek(0) {
	case '(', '[':
		if s.open++; s.open > s.dialect.Nesting {
			return 0, "", s.errorf("parentheses are nested more than %d deep", s.dialect.Nesting)
		}
	case ')', ']':
		s.open = max(s.open-1, 0)
	case ':':
		if s.peek(1) == ':' {
			s.at++
		}
	}
	s.at++
	return punctToken, s.text[s.pos.Offset:s.at], nil
}

func (s *scanner) operator() (lexer.TokenType, string, error) {
	start := s.at
	s.at++
	if start < s.signsUntil {
		return operatorToken, s.text[start:s.at], nil
	}
	for strings.IndexByte(operatorChars, s.peek(0)) >= 0 {
		if rest := s.text[s.at:]; strings.HasPrefix(rest, "--") || strings.HasPrefix(rest, "/*") {
			break
		}
		s.at++
	}
	op := s.text[start:s.at]
	// So that a<-1 compares with a negative number, an operator ends in a sign
	// only if it has a character that SQL's own operators lack.
	if !strings.ContainsAny(op, "~!@#%^&|?") {
		op = op[:max(1, len(strings.TrimRight(op, "+-")))]
		s.signsUntil, s.at = s.at, start+len(op)
	}
	if op == "=>" || op == "|" && s.dialect.Pipes && s.open == 0 {
		return punctToken, op, nil
	}
	return operatorToken, op, nil
}
