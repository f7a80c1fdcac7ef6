package expr

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Error is a fault in a query's text. Parsers, binders and checks all return it.
type Error struct {
	Pos     Pos
	Message string
}

// Errorf makes an Error.
func Errorf(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Pos.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d, column %d: %s", e.Pos.Line, e.Pos.Column, e.Message)
}

// Show gives the message, the line of text at fault and a caret under the place.
// It cuts a long line down to the part around the place, and spells out whatever
// a terminal would act on.
func (e *Error) Show(text string) string {
	const before, after = 60, 40
	message := escapeUnprintable(abridge(e.Error(), 1000))
	line, found := nthLine(text, e.Pos.Line)
	if !found {
		return message
	}
	at := charOffset(line, e.Pos.Column-1)
	head, tail := line[:at], abridge(line[at:], after)
	if extra := utf8.RuneCountInString(head) - before; extra > 0 {
		head = "…" + head[charOffset(head, extra):]
	}
	show := func(s string) string { return escapeUnprintable(strings.ReplaceAll(s, "\t", " ")) }
	head = show(head)
	return message + "\n  " + head + show(tail) + "\n  " + strings.Repeat(" ", utf8.RuneCountInString(head)) + "^"
}

func nthLine(text string, n int) (string, bool) {
	for line := range strings.SplitSeq(text, "\n") {
		if n--; n == 0 {
			return strings.TrimSuffix(line, "\r"), true
		}
	}
	return "", false
}

// charOffset is where the first n characters of s end.
func charOffset(s string, n int) int {
	for at := range s {
		if n--; n < 0 {
			return at
		}
	}
	return len(s)
}

func abridge(s string, chars int) string {
	if end := charOffset(s, chars); end < len(s) {
		return s[:end] + "…"
	}
	return s
}
