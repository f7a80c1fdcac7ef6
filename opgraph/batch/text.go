package batch

import (
	"math"
	"strconv"
	"strings"
)

// AppendText appends row i as CSV and tables show it: nothing for NULL, true or
// false, timestamps in RFC 3339, and all else as PostgreSQL prints it.
func (v *Vector) AppendText(dst []byte, i int) []byte {
	if v.IsNull(i) {
		return dst
	}
	switch v.Type.Kind {
	case Bool:
		return strconv.AppendBool(dst, v.Bools[i])
	case Int:
		return strconv.AppendInt(dst, v.Ints[i], 10)
	case Float:
		return AppendFloat(dst, v.Floats[i])
	case Decimal:
		return v.Decs[i].AppendText(dst)
	case Text, JSON:
		return append(dst, v.Strs[i]...)
	case Timestamp:
		return appendTimestamp(dst, v.Ints[i], 'T', "Z")
	case Date:
		return appendDate(dst, Midnight(v.Ints[i]))
	case Interval:
		return v.Spans[i].AppendText(dst)
	case Inet:
		return v.Addrs[i].AppendText(dst)
	case Array:
		return appendArrayText(dst, Elements(v.Type, v.Strs[i]), (*Vector).AppendText)
	default:
		return dst
	}
}

// AppendPostgres appends row i exactly as PostgreSQL prints it, or nothing for NULL.
func (v *Vector) AppendPostgres(dst []byte, i int) []byte {
	switch kind := v.Type.Kind; {
	case v.IsNull(i):
		return dst
	case kind == Bool && v.Bools[i]:
		return append(dst, 't')
	case kind == Bool:
		return append(dst, 'f')
	case kind == Timestamp:
		return appendTimestamp(dst, v.Ints[i], ' ', "")
	case kind == JSON:
		return AppendNormalJSON(dst, v.Strs[i])
	case kind == Array:
		return appendArrayText(dst, Elements(v.Type, v.Strs[i]), (*Vector).AppendPostgres)
	default:
		return v.AppendText(dst, i)
	}
}

func appendArrayText(dst []byte, elems *Vector, appendElem func(*Vector, []byte, int) []byte) []byte {
	dst = append(dst, '{')
	var buf []byte
	for i := range elems.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		buf = appendElem(elems, buf[:0], i)
		switch s := View(buf); {
		case elems.IsNull(i):
			dst = append(dst, "NULL"...)
		case s != "" && !strings.ContainsAny(s, `{},"\`+spaces) && !strings.EqualFold(s, "null"):
			dst = append(dst, s...)
		default:
			dst = append(dst, '"')
			for _, c := range buf {
				if c == '"' || c == '\\' {
					dst = append(dst, '\\')
				}
				dst = append(dst, c)
			}
			dst = append(dst, '"')
		}
	}
	return append(dst, '}')
}

// AppendJSON appends row i as valid JSON on one line. What JSON has no form for,
// NaN included, becomes a string.
func (v *Vector) AppendJSON(dst []byte, i int) []byte {
	if v.IsNull(i) {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case Null:
		return append(dst, "null"...)
	case Bool, Int, Decimal:
		return v.AppendText(dst, i)
	case Float:
		if math.Abs(v.Floats[i]) <= math.MaxFloat64 {
			return AppendFloat(dst, v.Floats[i])
		}
	case Text:
		return AppendJSONString(dst, v.Strs[i])
	case JSON:
		return appendCompactJSON(dst, v.Strs[i])
	case Array:
		elems := Elements(v.Type, v.Strs[i])
		dst = append(dst, '[')
		for j := range elems.Len() {
			if j > 0 {
				dst = append(dst, ',')
			}
			dst = elems.AppendJSON(dst, j)
		}
		return append(dst, ']')
	}
	return append(v.AppendText(append(dst, '"'), i), '"')
}

// Vector is a vector whose one row is x.
func (x Value) Vector() *Vector {
	v := NewVector(x.Type, 1)
	v.Set(0, x)
	return v
}

// String is x as AppendText shows it, or NULL.
func (x Value) String() string {
	if x.Null {
		return "NULL"
	}
	return string(x.Vector().AppendText(nil, 0))
}
