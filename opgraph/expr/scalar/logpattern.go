package scalar

import (
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

// appendLogPattern appends a message with its changing parts masked, so that
// messages from one line of a program come out alike.
func appendLogPattern(dst []byte, s string) []byte {
	for s != "" {
		n := runLength(s, isWordByte)
		if n == 0 && !strings.HasPrefix(s, "::") {
			dst, s = append(dst, s[0]), s[1:]
			continue
		}
		if mask, size := maskCompound(s, n); size > 0 {
			dst, s = append(dst, mask...), s[size:]
			continue
		}
		if n == 0 {
			dst, s = append(dst, "::"...), s[2:]
			continue
		}
		dst, s = appendMaskedWord(dst, s[:n]), s[n:]
	}
	return dst
}

func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) || c >= 0x80 }
func isHex(c byte) bool      { return isDigit(c) || c|0x20-'a' < 6 }

func runLength(s string, in func(byte) bool) int {
	n := 0
	for n < len(s) && in(s[n]) {
		n++
	}
	return n
}

// maskCompound recognizes what is written with punctuation inside. The first word
// of s is wordLength long.
func maskCompound(s string, wordLength int) (mask string, size int) {
	const longest = len("ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255") + 1
	if wordLength == len(s) || strings.IndexByte("-:.", s[wordLength]) < 0 || runLength(s[:wordLength], isHex) < wordLength {
		return "", 0
	}
	s = s[:min(len(s), longest)]
	for _, form := range [...]struct{ shape, mask string }{
		{"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", "<id>"}, {"xx:xx:xx:xx:xx:xx", "<mac>"},
	} {
		if n := len(form.shape); hasShape(s, form.shape) && (n == len(s) || !isWordByte(s[n]) && (s[n] != ':' || !hasShape(s[n:], ":x"))) {
			return form.mask, n
		}
	}
	if n := addressLength(s); n > 0 {
		return "<ip>", n
	}
	if n := timeLength(s); n > 0 {
		return "<time>", n
	}
	if digits := runLength(s, isDigit); digits > 0 && hasShape(s[digits:], ".9") {
		return "<n>", digits + 1 + runLength(s[digits+1:], isDigit)
	}
	return "", 0
}

// hasShape matches the start of s, with x for a hex digit and 9 for a digit.
func hasShape(s, shape string) bool {
	if len(s) < len(shape) {
		return false
	}
	for i := range len(shape) {
		if want := shape[i]; want == 'x' && !isHex(s[i]) || want == '9' && !isDigit(s[i]) || want != 'x' && want != '9' && s[i] != want {
			return false
		}
	}
	return true
}

func addressLength(s string) int {
	n := runLength(s, func(c byte) bool { return isDigit(c) || c == '.' })
	if strings.Count(s[:n], ".") < 3 {
		n = runLength(s, func(c byte) bool { return isHex(c) || c == ':' || c == '.' })
		// Not the a::b of C++ or Rust, nor a time of day.
		if text := s[:n]; !strings.ContainsAny(text, "0123456789") || !strings.Contains(text, "::") && strings.Count(text, ":") < 6 {
			return 0
		}
	}
	if n < len(s) && isWordByte(s[n]) {
		return 0
	}
	text := strings.TrimRight(s[:n], ".")
	if !strings.HasSuffix(text, "::") {
		text = strings.TrimSuffix(text, ":")
	}
	if _, ok := batch.ParseAddr(text); !ok {
		return 0
	}
	return len(text)
}

func timeLength(s string) int {
	n := 0
	if hasShape(s, "9999-99-99") {
		if n = len("9999-99-99"); !hasShape(s[n:], "T99:99:99") && !hasShape(s[n:], " 99:99:99") {
			return n
		}
		n++
	}
	if !hasShape(s[n:], "99:99:99") {
		return 0
	}
	if n += len("99:99:99"); hasShape(s[n:], ".9") || hasShape(s[n:], ",9") {
		n += 1 + runLength(s[n+1:], isDigit)
	}
	for _, zone := range [...]string{"Z", "+99:99", "-99:99", "+9999", "-9999"} {
		if hasShape(s[n:], zone) {
			return n + len(zone)
		}
	}
	return n
}

func appendMaskedWord(dst []byte, word string) []byte {
	leading := runLength(word, isDigit)
	digits, changes := 0, 0
	for i := range len(word) {
		digits += tally(isDigit(word[i]))
		changes += tally(i > 0 && isDigit(word[i]) != isDigit(word[i-1]))
	}
	hex := runLength(word, isHex) == len(word)
	switch {
	case leading == len(word):
		return append(dst, "<n>"...)
	case hex && (digits > 0 && len(word) >= 6 || len(word) >= 8), changes >= 2 && len(word) >= 5,
		strings.HasPrefix(word, "0x"):
		return append(dst, "<id>"...)
	}
	for word != "" {
		letters := runLength(word, func(c byte) bool { return !isDigit(c) })
		if dst, word = append(dst, word[:letters]...), word[letters:]; word != "" {
			dst, word = append(dst, "<n>"...), word[runLength(word, isDigit):]
		}
	}
	return dst
}
