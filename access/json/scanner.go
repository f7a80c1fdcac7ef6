package json

import (
	"encoding/binary"
	"math/bits"

	"github.com/pierql/pier/access/table"
	"github.com/pierql/pier/internal/limits"
)

type span = table.Span

// member is a top-level key, with its quotes, and its value.
type member struct {
	key, value span
	// model is the value in the record that key lies in.
	model span
}

// scanner checks JSON and finds the members of an object, copying nothing. Its
// methods return where what they read ends, or -1 if it is not valid.
type scanner struct {
	data    []byte
	members []member
	// spaced is set if a nested value of the last object has white space.
	spaced bool
	// sameKeys is set if the last object has the keys of the one before. Then they
	// lie in an earlier record, the model, from first up to last.
	sameKeys    bool
	first, last int
}

func (s *scanner) text(at span) string { return at.Text(s.data) }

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
	if end := s.likeLast(at); end >= 0 {
		s.sameKeys = true
		return end
	}
	if s.members, s.spaced, s.sameKeys = s.members[:0], false, false; s.data[at] != '{' {
		return -1
	}
	s.first = at
	s.last = s.pairs(at, 0)
	return s.last
}

// likeLast reads a record that differs from the last one only in its values, as
// most do. The text around those needs only to be compared.
func (s *scanner) likeLast(at int) int {
	data, model := s.data, s.first
	if len(s.members) == 0 {
		return -1
	}
	s.spaced = false
	for i := range s.members {
		m := &s.members[i]
		if at = matchEnd(data, at, model, int(m.model.Lo)); at < 0 || at == len(data) {
			return -1
		}
		m.value.Lo, model = int32(at), int(m.model.Hi)
		if data[at] == '"' {
			at = stringEnd(data, at)
		} else {
			at = s.value(at, 0)
		}
		m.value.Hi = int32(at)
	}
	return matchEnd(data, at, model, s.last)
}

// matchEnd reads a copy of the one or more bytes from lo up to hi, earlier in data.
func matchEnd(data []byte, at, lo, hi int) int {
	end := at + hi - lo
	if at < 0 || end > len(data) {
		return -1
	}
	data = data[:cap(data)] // a block is padded
	for ; ; at, lo = at+8, lo+8 {
		differs := binary.LittleEndian.Uint64(data[at:]) ^ binary.LittleEndian.Uint64(data[lo:])
		if left := hi - lo; left <= 8 && differs<<(uint(64-8*left)&63) == 0 {
			return end
		} else if differs != 0 {
			return -1
		}
	}
}

func (s *scanner) pairs(at, depth int) int {
	c, at := s.token(at+1, depth)
	if c == '}' {
		return at + 1
	}
	for c == '"' {
		key := span{Lo: int32(at), Hi: int32(stringEnd(s.data, at))}
		if c, at = s.token(int(key.Hi), depth); c != ':' {
			break
		}
		_, at = s.token(at+1, depth)
		end := s.value(at, depth)
		if depth == 0 {
			value := span{Lo: int32(at), Hi: int32(end)}
			s.members = append(s.members, member{key, value, value})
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
	}
	end := numberEnd(s.data, at)
	if end < 0 && depth == 0 { // as Python writes them; a nested value must stay JSON
		return max(wordEnd(s.data, at, "NaN"), wordEnd(s.data, at, "Infinity"), wordEnd(s.data, at, "-Infinity"))
	}
	return end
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
	for run := 8; run == 8 && end < len(data); end += run {
		run = table.LeadingDigits(data[end : end+8])
	}
	if end = min(end, len(data)); end == at {
		return -1
	}
	return end
}

func numberEnd(data []byte, at int) int {
	is := func(at int, c, fold byte) bool { return uint(at) < uint(len(data)) && data[at]|fold == c }
	if data[at] == '-' {
		at++
	}
	end := digitsEnd(data, at)
	if end > at+1 && data[at] == '0' {
		return -1
	}
	if is(end, '.', 0) {
		end = digitsEnd(data, end+1)
	}
	if is(end, 'e', 0x20) {
		if end++; is(end, '+', 0) || is(end, '-', 0) {
			end++
		}
		end = digitsEnd(data, end)
	}
	return end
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
