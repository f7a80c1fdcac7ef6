package output

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable makes a message safe to show. It escapes terminal controls,
// characters that reorder text, and bytes that are not UTF-8. Newlines and tabs,
// which lay a message out, stay.
func Printable(message string) string {
	return string(appendPrintable(nil, message, "\n\t"))
}

// actsOnDisplay reports whether a terminal would obey r rather than show it.
func actsOnDisplay(r rune) bool {
	return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r)
}

// plainPrefix counts the leading bytes of s that are printable ASCII.
func plainPrefix(s string) int {
	i := 0
	for i < len(s) && s[i]-' ' <= '~'-' ' {
		i++
	}
	return i
}

// appendPrintable appends s with Go's escapes for all that cannot be shown,
// except the controls in keep.
func appendPrintable(dst []byte, s, keep string) []byte {
	for {
		n := plainPrefix(s)
		if dst = append(dst, s[:n]...); n == len(s) {
			return dst
		}
		r, size := utf8.DecodeRuneInString(s[n:])
		char := s[n : n+size]
		s = s[n+size:]
		switch named := strings.IndexRune("\n\r\t", r); {
		case size > 1 && actsOnDisplay(r):
			dst = appendEscape(dst, 'u', r, 4)
		case size > 1 || strings.Contains(keep, char):
			dst = append(dst, char...)
		case named >= 0:
			dst = append(dst, '\\', "nrt"[named])
		default:
			dst = appendEscape(dst, 'x', rune(char[0]), 2)
		}
	}
}

func appendEscape(dst []byte, letter byte, r rune, digits int) []byte {
	dst = append(dst, '\\', letter)
	for digit := digits - 1; digit >= 0; digit-- {
		dst = append(dst, "0123456789abcdef"[r>>(4*digit)&15])
	}
	return dst
}
