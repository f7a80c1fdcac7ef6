package json

import (
	"encoding/binary"
	"math/bits"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// span is a stretch of a block.
type span struct{ lo, hi int32 }

// member is a top-level key, with its quotes, and its value.
type member struct{ key, value span }

// scanner checks JSON and finds the members of an object, copying nothing. Its
// methods return where what they read ends, or -1 if it is not valid.
type scanner struct {
	data    []byte
	members []member
	// spaced is set if a nested value of the last object has white space.
	spaced bool
}

func (s *scanner) text(at span) string { return batch.View(s.data[at.lo:at.hi]) }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func skipSpace(data []byte, at int) int {
	for at < len(data) && isSpace(data[at]) {
		at++
	}
	return at
}

// token returns the next byte that is not white space and its place, or 0.
func (s *scanner) token(at, depth int) (c byte, place int) {
	for ; uint(at) < uint(len(s.data)); at++ {
		if c = s.data[at]; c > ' ' || !isSpace(c) {
			return c, at
		}
		s.spaced = s.spaced || depth > 0
	}
	return 0, at
}

// object reads a record, and lists its members.
func (s *scanner) object(at int) int {
	if s.members, s.spaced = s.members[:0], false; s.data[at] != '{' {
		return -1
	}
	return s.pairs(at, 0)
}

func (s *scanner) pairs(at, depth int) int {
	c, at := s.token(at+1, depth)
	if c == '}' {
		return at + 1
	}
	for c == '"' {
		key, keyEnd := at, stringEnd(s.data, at)
		if c, at = s.token(keyEnd, depth); c != ':' {
			break
		}
		var end int
		if c, at = s.token(at+1, depth); c == '"' {
			end = stringEnd(s.data, at)
		} else {
			end = s.value(at, depth)
		}
		if depth == 0 {
			s.members = append(s.members, member{span{int32(key), int32(keyEnd)}, span{int32(at), int32(end)}})
		}
		if c, at = s.token(end, depth); c == '}' {
			return at + 1
		} else if c != ',' {
			break
		}
		c, at = s.token(at+1, depth)
	}
	return -1
}

func (s *scanner) elements(at, depth int) int {
	c, at := s.token(at+1, depth)
	if c == ']' {
		return at + 1
	}
	for {
		if c, at = s.token(s.value(at, depth), depth); c == ']' {
			return at + 1
		} else if c != ',' {
			return -1
		}
		_, at = s.token(at+1, depth)
	}
}

// value reads a value that lies within depth others, besides the record.
func (s *scanner) value(at, depth int) int {
	if at >= len(s.data) || depth >= limits.RecordNesting {
		return -1
	}
	switch s.data[at] {
	case '"':
		return stringEnd(s.data, at)
	case '{':
		return s.pairs(at, depth+1)
	case '[':
		return s.elements(at, depth+1)
	case 't':
		return wordEnd(s.data, at, "true")
	case 'f':
		return wordEnd(s.data, at, "false")
	case 'n':
		return wordEnd(s.data, at, "null")
	default:
		return numberEnd(s.data, at)
	}
}

func wordEnd(data []byte, at int, word string) int {
	if end := at + len(word); end <= len(data) && string(data[at:end]) == word {
		return end
	}
	return -1
}

// digitsEnd reads one or more digits.
func digitsEnd(data []byte, at int) int {
	end := at
	for end < len(data) && data[end]-'0' < 10 {
		end++
	}
	if end == at {
		return -1
	}
	return end
}

func numberEnd(data []byte, at int) int {
	is := func(at int, c byte) bool { return uint(at) < uint(len(data)) && data[at] == c }
	if is(at, '-') {
		at++
	}
	if is(at, '0') {
		at++
	} else {
		at = digitsEnd(data, at)
	}
	if is(at, '.') {
		at = digitsEnd(data, at+1)
	}
	if is(at, 'e') || is(at, 'E') {
		if at++; is(at, '+') || is(at, '-') {
			at++
		}
		at = digitsEnd(data, at)
	}
	return at
}

func stringEnd(data []byte, at int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for at++; at < len(data); {
		if at+8 <= len(data) {
			// The first byte that borrows is a quote, a backslash or a control.
			w := binary.LittleEndian.Uint64(data[at:])
			stops := ((w - ' '*ones) | ((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) &^ w & tops
			if stops == 0 {
				at += 8
				continue
			}
			at += bits.TrailingZeros64(stops) / 8
		}
		switch c := data[at]; {
		case c == '"':
			return at + 1
		case c == '\\':
			if at = escapeEnd(data, at); at < 0 {
				return -1
			}
		case c < ' ':
			return -1
		default:
			at++
		}
	}
	return -1
}

func escapeEnd(data []byte, at int) int {
	if at+1 == len(data) {
		return -1
	}
	switch data[at+1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return at + 2
	case 'u':
		if at+6 > len(data) {
			return -1
		}
		for _, c := range data[at+2 : at+6] {
			if c-'0' > 9 && (c|0x20)-'a' > 5 {
				return -1
			}
		}
		return at + 6
	}
	return -1
}
