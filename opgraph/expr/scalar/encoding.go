package scalar

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

func addEncodings(r registry) {
	r.add("md5(text) text", appender(func(dst []byte, s string) []byte {
		sum := md5.Sum(batch.Bytes(s))
		return hex.AppendEncode(dst, sum[:])
	}))
	r.add("sha256(text) text", appender(func(dst []byte, s string) []byte {
		sum := sha256.Sum256(batch.Bytes(s))
		return hex.AppendEncode(dst, sum[:])
	}))
	r.add("to_hex(int) text", appender(func(dst []byte, n int64) []byte { return strconv.AppendUint(dst, uint64(n), 16) }))
	r.add("quote_literal(text) text", appender(appendLiteral))
	r.add("format(text, any?...) text", byRow(format).seeingNulls())
	r.add("pg_size_pretty(int) text", appender(appendSize))
	r.add("pg_size_pretty(numeric) text", try1(func(c *Call, d batch.Dec) (string, error) {
		n, ok := d.Int()
		if !ok {
			return "", errIntRange
		}
		return c.keep(appendSize(c.buf[:0], n))
	}))
}

func appendLiteral(dst []byte, s string) []byte {
	if strings.Contains(s, `\`) {
		dst = append(dst, 'E')
	}
	dst = append(dst, '\'')
	for i := range len(s) {
		if s[i] == '\'' || s[i] == '\\' {
			dst = append(dst, s[i])
		}
		dst = append(dst, s[i])
	}
	return append(dst, '\'')
}

func appendSize(dst []byte, n int64) []byte {
	const limit = 10 << 10
	if -limit < n && n < limit {
		return append(strconv.AppendInt(dst, n, 10), " bytes"...)
	}
	units, halves := "kMGTP", n/512
	for ; len(units) > 1 && max(halves, -halves) >= 2*limit-1; units = units[1:] {
		halves /= 1024
	}
	return append(strconv.AppendInt(dst, halves/2+halves%2, 10), ' ', units[0], 'B')
}

// format expands %[position$][-][width]s or L, and %%.
func format(c *Call, row int) (string, error) {
	if c.isNull(0, row) {
		return "", errNull
	}
	buf, template, next := c.buf[:0], c.text(0, row), 1
	for !oversize(buf) {
		plain, spec, found := strings.Cut(template, "%")
		if buf = append(buf, plain...); !found {
			break
		}
		if template, found = strings.CutPrefix(spec, "%"); found {
			buf = append(buf, '%')
			continue
		}
		if n := runLength(spec, isDigit); n > 0 && strings.HasPrefix(spec[n:], "$") {
			next, _ = strconv.Atoi(spec[:n])
			spec = spec[n+1:]
		}
		spec, alignLeft := strings.CutPrefix(spec, "-")
		n := runLength(spec, isDigit)
		width, _ := batch.ParseInt(spec[:n])
		switch {
		case n == len(spec) || spec[n] != 's' && spec[n] != 'L':
			return "", fmt.Errorf("format knows %%s, %%L and %%%%, not %q", "%"+left(spec, int64(n+1)))
		case next < 1 || next >= len(c.Args):
			return "", errors.New("too few arguments for format")
		}
		text := c.formatted(next, row, spec[n] == 'L')
		missing := int(min(width, limits.ValueBytes+1) - length(text))
		if alignLeft {
			buf = appendRepeated(append(buf, text...), ' ', missing)
		} else {
			buf = append(appendRepeated(buf, ' ', missing), text...)
		}
		template, next = spec[n+1:], next+1
	}
	return c.keep(buf)
}

func (c *Call) formatted(k, row int, quote bool) string {
	v, i := c.arg(k, row)
	c.scratch = v.AppendPostgres(c.scratch[:0], i)
	n := len(c.scratch)
	switch {
	case !quote:
		return batch.View(c.scratch)
	case v.IsNull(i):
		return "NULL"
	default:
		c.scratch = appendLiteral(c.scratch, batch.View(c.scratch))
		return batch.View(c.scratch[n:])
	}
}

func appendRepeated(dst []byte, c byte, n int) []byte {
	for range n {
		dst = append(dst, c)
	}
	return dst
}
