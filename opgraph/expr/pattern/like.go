package pattern

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/pierql/pier/opgraph/batch"
)

// Like is a compiled LIKE pattern, for one goroutine.
type Like struct {
	// segments are the parts between the % signs.
	segments []segment
	steps    int // the most that a try at one place costs
	fold     bool
	lower    []byte
}

// segment is literal texts with one character of any kind between each two.
type segment []string

var errEscapeLength = errors.New("the escape of a pattern must be one character, or empty")

// CompileLike compiles a pattern for LIKE or, with fold, ILIKE.
func CompileLike(pattern, escape string, fold bool) (*Like, error) {
	if utf8.RuneCountInString(escape) > 1 {
		return nil, errEscapeLength
	}
	l := &Like{fold: fold, steps: len(pattern)}
	var current segment
	var text []byte
	endText := func() {
		if fold {
			text = AppendLower(nil, batch.View(text))
		}
		current, text = append(current, batch.View(text)), nil
	}
	for i := 0; i < len(pattern); i++ {
		switch {
		case escape != "" && strings.HasPrefix(pattern[i:], escape):
			if i += len(escape); i == len(pattern) {
				return nil, errors.New("a LIKE pattern must not end with its escape character; double it")
			}
			text = append(text, pattern[i])
		case pattern[i] == '_':
			endText()
		case pattern[i] == '%':
			endText()
			l.segments, current = append(l.segments, current), nil
		default:
			text = append(text, pattern[i])
		}
	}
	endText()
	l.segments = append(l.segments, current)
	return l, nil
}

// Literals lists the substrings of every match.
func (l *Like) Literals() []Literal {
	var literals []Literal
	for _, seg := range l.segments {
		for _, text := range seg {
			if text != "" {
				literals = append(literals, Literal{Text: text, Fold: l.fold})
			}
		}
	}
	return literals
}

// Matcher tests a text.
type Matcher func(s string, stop Stop) bool

// Matcher is the quickest function that tests for a match.
func (l *Like) Matcher() Matcher {
	match := l.match
	if literals := l.Literals(); len(literals) == 1 {
		text := literals[0].Text
		var shape strings.Builder
		for _, seg := range l.segments {
			shape.WriteString(strings.Repeat("_", len(seg)-1) + "x"[:min(len(seg[0]), 1)] + "%")
		}
		switch strings.TrimSuffix(shape.String(), "%") {
		case "x%":
			match = func(s string, _ Stop) bool { return strings.HasPrefix(s, text) }
		case "%x":
			match = func(s string, _ Stop) bool { return strings.HasSuffix(s, text) }
		case "%x%":
			match = func(s string, _ Stop) bool { return strings.Contains(s, text) }
		}
	}
	if !l.fold {
		return match
	}
	return func(s string, stop Stop) bool {
		l.lower = AppendLower(l.lower[:0], s)
		return match(batch.View(l.lower), stop)
	}
}

// match takes each segment at its first place, so it never backtracks past a %.
func (l *Like) match(s string, stop Stop) bool {
	s, ok := l.segments[0].cutPrefix(s)
	last := len(l.segments) - 1
	if last == 0 {
		return ok && s == ""
	}
	for i := 1; i < last && ok; i++ {
		s, ok = l.segments[i].cutThrough(s, l.steps, stop)
	}
	return ok && l.segments[last].isSuffix(s)
}

func (seg segment) cutPrefix(s string) (rest string, ok bool) {
	s, ok = strings.CutPrefix(s, seg[0])
	for i := 1; i < len(seg) && ok; i++ {
		_, size := utf8.DecodeRuneInString(s)
		s, ok = strings.CutPrefix(s[size:], seg[i])
		ok = ok && size > 0
	}
	return s, ok
}

func (seg segment) cutThrough(s string, steps int, stop Stop) (rest string, ok bool) {
	for owed := 0; ; {
		at := strings.Index(s, seg[0])
		if at < 0 {
			return "", false
		}
		if rest, ok = seg.cutPrefix(s[at:]); ok || at == len(s) {
			return rest, ok
		}
		for owed += steps; owed >= StopSteps; owed -= StopSteps {
			if stop() {
				return "", false
			}
		}
		_, size := utf8.DecodeRuneInString(s[at:])
		s = s[at+size:]
	}
}

func (seg segment) isSuffix(s string) bool {
	s, ok := strings.CutSuffix(s, seg[len(seg)-1])
	for i := len(seg) - 2; i >= 0 && ok; i-- {
		_, size := utf8.DecodeLastRuneInString(s)
		s, ok = strings.CutSuffix(s[:len(s)-size], seg[i])
		ok = ok && size > 0
	}
	return ok
}
