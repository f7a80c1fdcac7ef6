package scalar

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/expr/pattern"
)

// Lengths and positions count characters. A byte that is not UTF-8 counts as one.

func addText(r registry) {
	r.add("length, char_length, character_length(text) int", map1(length))
	r.add("octet_length(text) int", map1(func(s string) int64 { return int64(len(s)) }))
	r.add("bit_length(text) int", map1(func(s string) int64 { return 8 * int64(len(s)) }))
	r.add("lower(text) text", appender(pattern.AppendLower))
	r.add("upper(text) text", appender(pattern.AppendUpper))
	r.add("initcap(text) text", appender(appendInitcap))
	r.add("substring, substr(text, int, int?) text", substringKernel)
	r.add("overlay(text, text, int, int?) text", byRow(overlay))
	r.add("left(text, int) text", map2(left))
	r.add("right(text, int) text", map2(right))
	r.add("strpos(text, text) int", map2(func(s, part string) int64 {
		at := strings.Index(s, part)
		return int64(tally(at >= 0)) + length(s[:max(at, 0)])
	}))
	r.add("starts_with, ^@(text, text) bool", pick2(strings.HasPrefix))
	r.add("ends_with(text, text) bool", pick2(strings.HasSuffix))
	r.add("contains(text, text) bool", pick2(strings.Contains))
	r.add("btrim, trim(text, text?) text", trimming(strings.Trim, strings.TrimFunc))
	r.add("ltrim(text, text?) text", trimming(strings.TrimLeft, strings.TrimLeftFunc))
	r.add("rtrim(text, text?) text", trimming(strings.TrimRight, strings.TrimRightFunc))
	r.add("lpad(text, int, text?) text", padding(true))
	r.add("rpad(text, int, text?) text", padding(false))
	r.add("replace(text, text, text) text", byRow(replace).total())
	r.add("translate(text, text, text) text", prepared(1, 2, "", compileTranslation, translating))
	r.add("split_part(text, text, int) text", totalIf(2, func(n int64) bool { return n != 0 }, byRow(splitPart)))
	r.add("repeat(text, int) text", try2(repeat))
	r.add("reverse(text) text", appender(appendReversed))
	r.add("ascii(text) int", map1(func(s string) int64 {
		r, size := utf8.DecodeRuneInString(s)
		return int64(r) * int64(min(size, 1))
	}))
	r.add("chr(int) text", try1(func(c *Call, n int64) (string, error) {
		if n <= 0 || n > utf8.MaxRune || !utf8.ValidRune(rune(n)) {
			return "", errors.New("the argument of chr is not the number of a character")
		}
		return c.keep(utf8.AppendRune(c.buf[:0], rune(n)))
	}))
	r.add("concat(any...) text", byRow(func(c *Call, row int) (string, error) { return c.join(0, row, "") }).seeingNulls().total())
	r.add("concat_ws(text, any...) text", byRow(func(c *Call, row int) (string, error) {
		if c.isNull(0, row) {
			return "", errNull
		}
		return c.join(1, row, c.text(0, row))
	}).seeingNulls().total())
	r.add("log_pattern(text) text", appender(appendLogPattern))
}

// totalIf is for a function that only some values of one integer argument make fail.
func totalIf(k int, safe func(int64) bool, m maker) maker {
	return func(s *Site) (Kernel, error) {
		kernel, err := m(s)
		kernel.Total = k >= len(s.Consts) || s.Consts[k] != nil && safe(s.Consts[k].Int)
		return kernel, err
	}
}

func length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// offset is where the first n characters of s end.
func offset(s string, n int64) int {
	if n >= int64(len(s)) {
		return len(s)
	}
	for at := range s {
		if n--; n < 0 {
			return at
		}
	}
	return len(s)
}

func left(s string, n int64) string {
	if n < 0 {
		n += length(s)
	}
	return s[:offset(s, n)]
}

func right(s string, n int64) string {
	if n < 0 {
		return s[offset(s, -max(n, -int64(len(s)))):]
	}
	return s[offset(s, length(s)-n):]
}

var errNegativeLength = errors.New("negative substring length not allowed")

func substringKernel(site *Site) (Kernel, error) {
	return totalIf(2, func(n int64) bool { return n >= 0 }, byRow(func(c *Call, row int) (string, error) {
		s, start := c.text(0, row), c.int(1, row)
		if s = s[offset(s, max(start, 1)-1):]; len(c.Args) == 2 {
			return s, nil
		}
		count := c.int(2, row)
		if count < 0 {
			return "", errNegativeLength
		}
		if start < 1 {
			count = max(count+start, 1) - 1
		}
		return s[:offset(s, count)], nil
	}))(site)
}

func overlay(c *Call, row int) (string, error) {
	s, insert, start := c.text(0, row), c.text(1, row), c.int(2, row)
	if start < 1 {
		return "", errNegativeLength
	}
	end, ok := addInts(start-1, c.intOr(3, row, length(insert)))
	if !ok {
		return "", errIntRange
	}
	return c.keep(append(append(append(c.buf[:0], s[:offset(s, start-1)]...), insert...), s[offset(s, max(end, 0)):]...))
}

func trimming(trim func(s, cutset string) string, trimFunc func(string, func(rune) bool) string) maker {
	const searchedBytes = 256 // trim may search the cutset for each character
	return byRow(func(c *Call, row int) (string, error) {
		s, cutset := c.text(0, row), c.textOr(1, row, " ")
		if min(len(s), len(cutset)) <= searchedBytes {
			return trim(s, cutset), nil
		}
		cut := map[rune]bool{}
		for _, r := range cutset {
			cut[r] = true
		}
		return trimFunc(s, func(r rune) bool { return cut[r] }), nil
	}).total()
}

func padding(before bool) maker {
	return byRow(func(c *Call, row int) (string, error) {
		s, width, fill := c.text(0, row), max(c.int(1, row), 0), c.textOr(2, row, " ")
		missing := width - length(s)
		if missing <= 0 || fill == "" {
			return left(s, width), nil
		}
		if missing > limits.ValueBytes {
			return "", errValueSize
		}
		buf := c.buf[:0]
		if !before {
			buf = append(buf, s...)
		}
		for step := length(fill); missing > 0 && !oversize(buf); missing -= step {
			buf = append(buf, left(fill, missing)...)
		}
		if before {
			buf = append(buf, s...)
		}
		return c.keep(buf)
	})
}

func replace(c *Call, row int) (string, error) {
	s, old, replacement := c.text(0, row), c.text(1, row), c.text(2, row)
	at := strings.Index(s, old)
	if old == "" || at < 0 {
		return s, nil
	}
	buf := c.buf[:0]
	for ; at >= 0 && !oversize(buf); at = strings.Index(s, old) {
		buf, s = append(append(buf, s[:at]...), replacement...), s[at+len(old):]
	}
	return c.keep(append(buf, s...))
}

func firstChar(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return s[:size]
}

// translation maps characters to what replaces them.
type translation struct {
	to     map[string]string
	starts [256]bool // the first bytes of its keys
}

func compileTranslation(from, to string) (*translation, error) {
	t := &translation{to: map[string]string{}}
	for from != "" {
		char, replacement := firstChar(from), firstChar(to)
		if _, seen := t.to[char]; !seen {
			t.to[char], t.starts[char[0]] = replacement, true
		}
		from, to = from[len(char):], to[len(replacement):]
	}
	return t, nil
}

func translating(get setting[*translation]) maker {
	return byRow(func(c *Call, row int) (string, error) {
		t, _ := get(c, row)
		buf := c.buf[:0]
		for s := c.text(0, row); s != ""; {
			char := firstChar(s)
			if s = s[len(char):]; t.starts[char[0]] {
				if replacement, ok := t.to[char]; ok {
					char = replacement
				}
			}
			buf = append(buf, char...)
		}
		return c.keep(buf)
	}).total()
}

func splitPart(c *Call, row int) (string, error) {
	s, separator, n := c.text(0, row), c.text(1, row), c.int(2, row)
	switch {
	case n == 0:
		return "", errors.New("the field of split_part counts from 1, or from -1 for the last")
	case separator == "":
		return s[:len(s)*tally(n == 1 || n == -1)], nil
	case n < 0:
		n += int64(strings.Count(s, separator)) + 2
	}
	for found := true; found && n > 0; n-- {
		var part string
		if part, s, found = strings.Cut(s, separator); n == 1 {
			return part, nil
		}
	}
	return "", nil
}

func repeat(c *Call, s string, n int64) (string, error) {
	if s == "" || n <= 0 {
		return "", nil
	}
	if n > int64(limits.ValueBytes/len(s)) {
		return "", errValueSize
	}
	size := len(s) * int(n)
	buf := append(slices.Grow(c.buf[:0], size), s...)
	for len(buf) < size {
		buf = append(buf, buf[:min(len(buf), size-len(buf))]...)
	}
	return c.keep(buf)
}

func appendReversed(dst []byte, s string) []byte {
	for s != "" {
		_, size := utf8.DecodeLastRuneInString(s)
		dst, s = append(dst, s[len(s)-size:]...), s[:len(s)-size]
	}
	return dst
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }

func appendInitcap(dst []byte, s string) []byte {
	dst = pattern.AppendLower(dst, s)
	text := dst[len(dst)-len(s):]
	for i, c := range text {
		if isLetter(c) && (i == 0 || !isLetter(s[i-1]) && !isDigit(s[i-1])) {
			text[i] = c &^ 0x20
		}
	}
	return dst
}

// join is the text of the arguments from first on, without the NULLs.
func (c *Call) join(first, row int, separator string) (string, error) {
	buf, before := c.buf[:0], ""
	for k := first; k < len(c.Args) && !oversize(buf); k++ {
		if v, i := c.arg(k, row); !v.IsNull(i) {
			buf, before = v.AppendPostgres(append(buf, before...), i), separator
		}
	}
	return c.keep(buf)
}
