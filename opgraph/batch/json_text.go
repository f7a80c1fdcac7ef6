package batch

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pierql/pier/internal/limits"
)

// JSON's two-character escapes, and the bytes that they stand for.
const (
	escapeLetters = `"\bfnrt`
	escapedBytes  = "\"\\\b\f\n\r\t"
)

const replacementChar = string(utf8.RuneError)

// plainLength counts the leading bytes that a JSON string holds as they are.
func plainLength(s string) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(s); i += 8 {
		b := s[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// A byte borrows, and so sets its top bit, if it is a control, a quote or a backslash.
		if (w|(w-' '*ones)|((w^'"'*ones)-ones)|((w^'\\'*ones)-ones))&tops != 0 {
			break
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] < utf8.RuneSelf && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// AppendJSONString appends s as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendJSONString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for {
		n := plainLength(s)
		if dst = append(dst, s[:n]...); n == len(s) {
			return append(dst, '"')
		}
		r, size := utf8.DecodeRuneInString(s[n:])
		s = s[n+size:]
		if r >= utf8.RuneSelf {
			dst = utf8.AppendRune(dst, r)
		} else if i := strings.IndexByte(escapedBytes, byte(r)); i >= 0 {
			dst = append(dst, '\\', escapeLetters[i])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		}
	}
}

// appendCompactJSON appends a JSON value without its white space. The value may
// come from another peer, so text that is no JSON becomes a string.
func appendCompactJSON(dst []byte, s string) []byte {
	if !ValidJSON(s) {
		return AppendJSONString(dst, s)
	}
	s = strings.ToValidUTF8(s, replacementChar)
	for i := 0; i < len(s); i++ {
		if s[i] == '"' {
			n := jsonStringLength(s[i:])
			dst = append(dst, s[i:i+n]...)
			i += n - 1
		} else if s[i] > ' ' {
			dst = append(dst, s[i])
		}
	}
	return dst
}

// AppendNormalJSON appends a JSON value as PostgreSQL's jsonb prints it: members
// ordered by the length and then the bytes of their names, the last of any
// duplicates, no needless escapes or exponents, and one space after , and :.
func AppendNormalJSON(dst []byte, value string) []byte {
	return appendNormalJSON(dst, strings.TrimSpace(value), limits.JSONDepth)
}

func appendNormalJSON(dst []byte, s string, depth int) []byte {
	if s == "" || depth == 0 {
		return append(dst, s...)
	}
	switch s[0] {
	case '"':
		var scratch []byte
		return AppendJSONString(dst, UnquoteJSON(s, &scratch))
	case '[':
		dst = append(dst, '[')
		separator := ""
		for it := ItemsOf(s); it.Next(); separator = ", " {
			dst = appendNormalJSON(append(dst, separator...), it.Value, depth-1)
		}
		return append(dst, ']')
	case '{':
		var room [16]JSONMember
		dst = append(dst, '{')
		for i, m := range AppendMembers(room[:0], s) {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = appendNormalJSON(append(AppendJSONString(dst, m.Name), ": "...), m.Value, depth-1)
		}
		return append(dst, '}')
	}
	if _, rest := cutDigits(s); rest == "" {
		return append(dst, s...)
	}
	// A number too long for a Dec is kept as written, so that no digit is lost.
	if d, ok := ParseDec(s); ok && d.Scale < MaxDigits && d.Digits() < MaxDigits {
		return d.AppendText(dst)
	}
	return append(dst, s...)
}

// JSONMember is a name, unquoted, and its JSON value.
type JSONMember struct{ Name, Value string }

// AppendMembers lists an object's members in dst[:0] as AppendNormalJSON orders them.
func AppendMembers(dst []JSONMember, object string) []JSONMember {
	dst = dst[:0]
	for it := ItemsOf(object); it.Next(); {
		var scratch []byte
		dst = append(dst, JSONMember{UnquoteJSON(it.Key, &scratch), it.Value})
	}
	slices.Reverse(dst)
	slices.SortStableFunc(dst, func(a, b JSONMember) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), strings.Compare(a.Name, b.Name))
	})
	return slices.CompactFunc(dst, func(a, b JSONMember) bool { return a.Name == b.Name })
}
