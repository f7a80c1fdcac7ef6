package scalar

import (
	"strconv"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/pattern"
)

// Logs hold broken URLs, which net/url refuses whole. These functions give whatever
// parts there are, and NULL for a part that is absent.

func addURL(r registry) {
	part := func(get func(url) string) maker {
		return try1(func(_ *Call, s string) (string, error) {
			text := get(splitURL(s))
			return text, unless(text != "", errNull)
		}).total()
	}
	lower := appender(pattern.AppendLower)
	r.add("url_scheme(text) text", part(func(u url) string { return u.scheme }).then(lower))
	r.add("url_host(text) text", part(func(u url) string { return u.host }).then(lower))
	r.add("url_path(text) text", part(func(u url) string { return u.path }))
	r.add("url_query(text) text", part(func(u url) string { return u.query }))
	r.add("url_fragment(text) text", part(func(u url) string { return u.fragment }))
	r.add("url_port(text) int", try1(func(_ *Call, s string) (int64, error) {
		port, ok := batch.ParseInt(splitURL(s).port)
		return port, unless(ok, errNull)
	}).total())
	r.add("url_param(text, text) text", try2(urlParam).total())
	r.add("url_decode(text) text", appender(func(dst []byte, s string) []byte { return appendDecoded(dst, s, '+') }))
	r.add("url_encode(text) text", appender(appendEncoded))
}

type url struct{ scheme, host, port, path, query, fragment string }

func splitURL(s string) (u url) {
	s, u.fragment, _ = strings.Cut(s, "#")
	s, u.query, _ = strings.Cut(s, "?")
	n := runLength(s, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '+' || c == '-' || c == '.' })
	if n == 0 || !strings.HasPrefix(s[n:], "://") {
		u.path = s
		return u
	}
	u.scheme, s = s[:n], s[n+len("://"):]
	authority, _, _ := strings.Cut(s, "/")
	u.path, u.host = s[len(authority):], authority[strings.LastIndexByte(authority, '@')+1:]
	if colon := strings.LastIndexByte(u.host, ':'); colon > strings.LastIndexByte(u.host, ']') {
		u.host, u.port = u.host[:colon], u.host[colon+1:]
	}
	u.host = strings.TrimSuffix(strings.TrimPrefix(u.host, "["), "]")
	return u
}

// urlParam takes a URL or a bare query, as access_log's query column is.
func urlParam(c *Call, s, name string) (string, error) {
	s, _, _ = strings.Cut(s, "#")
	if head, query, found := strings.Cut(s, "?"); found && (strings.HasPrefix(head, "/") || !strings.Contains(head, "=")) {
		s = query
	}
	for pair := range strings.SplitSeq(s, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if c.buf = appendDecoded(c.buf[:0], key, ' '); string(c.buf) == name {
			return c.keep(appendDecoded(c.buf[:0], value, ' '))
		}
	}
	return "", errNull
}

// appendDecoded leaves a malformed escape as it is.
func appendDecoded(dst []byte, s string, plus byte) []byte {
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '+':
			dst = append(dst, plus)
		case s[i] == '%' && hasShape(s[i+1:], "xx"):
			n, _ := strconv.ParseUint(s[i+1:i+3], 16, 8)
			dst = append(dst, byte(n))
			i += 2
		default:
			dst = append(dst, s[i])
		}
	}
	return dst
}

func appendEncoded(dst []byte, s string) []byte {
	const hex = "0123456789ABCDEF"
	for _, c := range batch.Bytes(s) {
		if isLetter(c) || isDigit(c) || c == '-' || c == '_' || c == '.' || c == '~' {
			dst = append(dst, c)
		} else {
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		}
	}
	return dst
}
