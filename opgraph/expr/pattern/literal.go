// Package pattern matches text against LIKE patterns and regular expressions, and
// finds the substrings that a match requires, which are far quicker to look for.
//
// Case is folded for ASCII letters, as in PostgreSQL's C collation.
package pattern

import (
	"encoding/binary"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

// Literal is a substring that a text must hold. With Fold it is in lower case, and
// the text may hold its ASCII letters in either case.
type Literal struct {
	Text string
	Fold bool
}

// AppendLower appends s with its ASCII letters in lower case.
func AppendLower(dst []byte, s string) []byte { return appendFlipped(dst, s, 'A') }

// AppendUpper appends s with its ASCII letters in upper case.
func AppendUpper(dst []byte, s string) []byte { return appendFlipped(dst, s, 'a') }

// appendFlipped changes the case of the 26 letters from first, eight bytes at a time.
func appendFlipped(dst []byte, s string, first uint64) []byte {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	dst = append(dst, s...)
	rest := dst[len(dst)-len(s):]
	for ; len(rest) >= 8; rest = rest[8:] {
		w := binary.LittleEndian.Uint64(rest)
		low := w &^ tops
		letters := (low + (0x80-first)*ones) &^ (low + (0x80-first-26)*ones) &^ w & tops
		binary.LittleEndian.PutUint64(rest, w^letters>>2)
	}
	for i, c := range rest {
		if c-byte(first) < 26 {
			rest[i] = c ^ 0x20
		}
	}
	return dst
}

// Lower is s with its ASCII letters in lower case.
func Lower(s string) string { return batch.View(AppendLower(nil, s)) }

// holdsOne reports whether s, or its lower case, holds any of the literals.
func holdsOne(s, lower string, literals []Literal) bool {
	for _, l := range literals {
		if l.Fold && strings.Contains(lower, l.Text) || !l.Fold && strings.Contains(s, l.Text) {
			return true
		}
	}
	return false
}
