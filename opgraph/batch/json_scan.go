package batch

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The functions here read JSON text in place. They trust that it is valid; on
// other text they give some answer, and end.

// ValidJSON reports whether s is one JSON value.
func ValidJSON(s string) bool { return json.Valid(Bytes(s)) }

// JSONItems steps through the members of an object or the elements of an array.
type JSONItems struct {
	// Key is the member's name as written, quotes included; empty in an array.
	Key string
	// Value is the item's JSON text.
	Value string

	rest   string
	object bool
}

// ItemsOf starts before the first item of a JSON value. A scalar has none.
func ItemsOf(value string) JSONItems {
	value = skipSpace(value)
	if value == "" || value[0] != '{' && value[0] != '[' {
		return JSONItems{}
	}
	return JSONItems{rest: value[1:], object: value[0] == '{'}
}

// Next moves to the next item, if there is one.
func (it *JSONItems) Next() bool {
	s := skipSpace(it.rest)
	if s == "" || s[0] == '}' || s[0] == ']' {
		return false
	}
	if it.object {
		n := jsonStringLength(s)
		it.Key, s = s[:n], skipSeparator(s[n:])
	}
	n := jsonValueLength(s)
	it.Value, it.rest = s[:n], skipSeparator(s[n:])
	return n > 0
}

func skipSpace(s string) string {
	for s != "" && s[0] <= ' ' {
		s = s[1:]
	}
	return s
}

func skipSeparator(s string) string {
	if s = skipSpace(s); s != "" && (s[0] == ',' || s[0] == ':') {
		return skipSpace(s[1:])
	}
	return s
}

// jsonStringLength measures the string that s starts with.
func jsonStringLength(s string) int {
	// Most strings end sooner than a call to IndexByte would pay off.
	at := 1
	for end := min(len(s), 16); at < end && s[at] != '\\'; at++ {
		if s[at] == '"' {
			return at + 1
		}
	}
	for at < len(s) {
		n := strings.IndexByte(s[at:], '"')
		if n < 0 {
			break
		}
		at += n + 1
		slashes := 0
		for at-2-slashes > 0 && s[at-2-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return at
		}
	}
	return len(s)
}

func jsonValueLength(s string) int {
	if s != "" && s[0] == '"' {
		return jsonStringLength(s)
	}
	depth := 0
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '"':
			i += jsonStringLength(s[i:]) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth <= 0 {
				return i + 1 + depth
			}
		case ',', ' ', '\t', '\n', '\r':
			if depth == 0 {
				return i
			}
		}
	}
	return len(s)
}

// UnquoteJSON is the text of a JSON string. It is part of quoted if that has no
// escapes, and otherwise lies in *scratch, which it overwrites.
func UnquoteJSON(quoted string, scratch *[]byte) string {
	if len(quoted) < 2 {
		return ""
	}
	s := quoted[1 : len(quoted)-1]
	if strings.IndexByte(s, '\\') < 0 {
		return s
	}
	dst := (*scratch)[:0]
	for {
		plain, rest, _ := strings.Cut(s, `\`)
		if dst = append(dst, plain...); rest == "" {
			*scratch = dst
			return View(dst)
		}
		s = rest[1:]
		if i := strings.IndexByte(escapeLetters, rest[0]); i >= 0 {
			dst = append(dst, escapedBytes[i])
			continue
		}
		if rest[0] != 'u' || len(s) < 4 {
			dst = append(dst, rest[0])
			continue
		}
		r := hexRune(s[:4])
		if s = s[4:]; utf16.IsSurrogate(r) && len(s) >= 6 && s[:2] == `\u` {
			if pair := utf16.DecodeRune(r, hexRune(s[2:6])); pair != utf8.RuneError {
				r, s = pair, s[6:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

func hexRune(digits string) rune {
	n, _ := strconv.ParseUint(digits, 16, 16)
	return rune(n)
}

// MemberOf is the JSON text of an object's last member of that name, or empty if
// there is none. It may overwrite *scratch.
func MemberOf(object, name string, scratch *[]byte) (value string) {
	if strings.IndexByte(object, '\\') < 0 {
		if value, sure := searchMember(object, name); sure {
			return value
		}
	}
	for it := ItemsOf(object); it.Next() && it.Key != ""; {
		if UnquoteJSON(it.Key, scratch) == name {
			value = it.Value
		}
	}
	return value
}

// searchMember looks for a name in text that has no escapes, where it must stand as
// it is. It is sure if the name is absent, or occurs once, ahead of any inner object.
func searchMember(object, name string) (value string, sure bool) {
	before, after, found := strings.Cut(object, name)
	if !found || strings.IndexByte(name, '"') >= 0 {
		return "", true
	}
	if len(before) < 2 || before[0] != '{' || !strings.HasSuffix(before, `"`) || !strings.HasPrefix(after, `":`) ||
		strings.IndexByte(before[1:], '{') >= 0 || strings.Count(before, `"`)%2 == 0 {
		return "", false
	}
	after = skipSpace(after[len(`":`):])
	n := jsonValueLength(after)
	return after[:n], !strings.Contains(after[n:], name)
}
