package syntax

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"
)

// quoted reads up to the closing quote, where a doubled quote stands for one.
// The result keeps the opening quote.
func (s *scanner) quoted(what string) (string, error) {
	start := s.at
	quote := s.text[start : start+1]
	for s.at++; ; s.at++ {
		n := strings.Index(s.text[s.at:], quote)
		if n < 0 {
			return "", s.errorf("this quoted %s has no closing %s", what, quote)
		}
		if s.at += n + 1; s.peek(0) != quote[0] {
			return quote + strings.ReplaceAll(s.text[start+1:s.at-1], quote+quote, quote), nil
		}
	}
}

// continues moves to the next string if only a line break and spaces lie before
// it, which makes the two one string.
func (s *scanner) continues() bool {
	rest := s.text[s.at:]
	n := len(rest) - len(strings.TrimLeft(rest, " \t\r\n"))
	if s.peek(n) != '\'' || !strings.ContainsAny(rest[:n], "\r\n") {
		return false
	}
	s.at += n
	return true
}

func (s *scanner) plainString() (lexer.TokenType, string, error) {
	first, err := s.quoted("text")
	parts := []string{first}
	for err == nil && s.continues() {
		var part string
		part, err = s.quoted("text")
		parts = append(parts, strings.TrimPrefix(part, "'"))
	}
	return stringToken, strings.Join(parts, ""), err
}

// escaped is quoted for E'…' and E"…", which may have backslash escapes.
func (s *scanner) escaped(what string) (string, error) {
	quote := s.peek(1)
	text := []byte{quote}
	for s.at += 2; s.at < len(s.text); {
		c := s.text[s.at]
		s.at++
		switch {
		case c == '\\' && s.at < len(s.text):
			var err error
			if text, err = s.appendEscape(text); err != nil {
				return "", err
			}
		case c != quote:
			text = append(text, c)
		case s.peek(0) == quote:
			text = append(text, c)
			s.at++
		case quote == '\'' && s.continues():
			s.at++
		default:
			return string(text), nil
		}
	}
	return "", s.errorf("this quoted %s has no closing %c", what, quote)
}

// appendEscape reads what follows a backslash.
func (s *scanner) appendEscape(text []byte) ([]byte, error) {
	if code, n := s.digits(8, 3); n > 0 {
		return append(text, byte(code)), nil
	}
	c := s.text[s.at]
	if c == 'u' || c == 'U' {
		r := s.codePoint()
		if utf16.IsSurrogate(r) && s.peek(0) == '\\' {
			s.at++
			if pair := utf16.DecodeRune(r, s.codePoint()); pair != utf8.RuneError {
				r = pair
			}
		}
		if !utf8.ValidRune(r) {
			return nil, s.errorf(`this text has a bad Unicode escape; write \uXXXX or \UXXXXXXXX`)
		}
		return utf8.AppendRune(text, r), nil
	}
	s.at++
	if i := strings.IndexByte("bfnrtv", c); i >= 0 {
		return append(text, "\b\f\n\r\t\v"[i]), nil
	}
	if c == 'x' {
		if code, n := s.digits(16, 2); n > 0 {
			c = byte(code)
		}
	}
	return append(text, c), nil
}

// codePoint reads uXXXX or UXXXXXXXX, or returns -1.
func (s *scanner) codePoint() rune {
	var want int
	switch s.peek(0) {
	case 'u':
		want = 4
	case 'U':
		want = 8
	default:
		return -1
	}
	s.at++
	if code, n := s.digits(16, want); n == want {
		return rune(code)
	}
	return -1
}

// digits reads the longest number of up to most digits.
func (s *scanner) digits(base, most int) (code uint64, n int) {
	for n = min(most, len(s.text)-s.at); n > 0; n-- {
		if code, err := strconv.ParseUint(s.text[s.at:s.at+n], base, 32); err == nil {
			s.at += n
			return code, n
		}
	}
	return 0, 0
}

func (s *scanner) dollarString() (lexer.TokenType, string, error) {
	s.at++
	if isDigit(rune(s.peek(0))) {
		return 0, "", s.errorf("parameters such as $1 are not supported; write the value in the query")
	}
	s.skipWhile(func(r rune) bool { return r != '$' && isWordPart(r) })
	if s.peek(0) != '$' {
		return 0, "", s.errorf("a $ outside quotes must start a quoted text, like $$this$$")
	}
	s.at++
	tag := s.text[s.pos.Offset:s.at]
	text, _, closed := strings.Cut(s.text[s.at:], tag)
	if !closed {
		return 0, "", s.errorf("this quoted text has no closing %s", tag)
	}
	s.at += len(text) + len(tag)
	return stringToken, "'" + text, nil
}
