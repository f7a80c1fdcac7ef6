package scalar

import (
	"slices"
	"strings"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

func addArrayOperators(r registry) {
	r.add("array(T?...) T[]", byRow(func(c *Call, row int) (string, error) {
		elems := c.newArray()
		for k := range c.Args {
			push(elems, c.value(k, row))
		}
		return c.keepArray(elems)
	}).seeingNulls().total())
	r.add("[](T[], int) T", byValue(func(c *Call, row int) (batch.Value, error) {
		elems, n := c.elements(0, row), c.int(1, row)
		if n < 1 || n > int64(elems.Len()) {
			return batch.Value{}, errNull
		}
		return elems.Value(int(n - 1)), nil
	}).total())
	r.add("||(text, text) text", try2(func(c *Call, a, b string) (string, error) {
		return c.keep(append(append(c.buf[:0], a...), b...))
	}).total())
	r.add("||, array_cat(T[], T[]) T[]", joining())
	r.add("||, array_append(T[], T) T[]", joining())
	r.add("||, array_prepend(T, T[]) T[]", joining())
	r.add("@>(T[], T[]) bool", comparingArrays(0, 1, false))
	r.add("<@(T[], T[]) bool", comparingArrays(1, 0, false))
	r.add("&&(T[], T[]) bool", comparingArrays(0, 1, true))
}

func addArrays(r registry) {
	r.add("cardinality(T[]) int", byRow(func(c *Call, row int) (int64, error) { return int64(c.elements(0, row).Len()), nil }).total())
	r.add("array_length, array_upper(T[], int?) int", byRow(arrayLength).total())
	r.add("array_lower(T[], int) int", byRow(func(c *Call, row int) (int64, error) {
		_, err := arrayLength(c, row)
		return 1, err
	}).total())
	r.add("array_position(T[], T) int", byRow(func(c *Call, row int) (int64, error) {
		elems := c.elements(0, row)
		v, i := c.arg(1, row)
		for j := range elems.Len() {
			if batch.Compare(elems, j, v, i) == 0 {
				return int64(j + 1), nil
			}
		}
		return 0, errNull
	}).seeingNulls().total())
	r.add("array_remove(T[], T) T[]", byRow(replaceElements).seeingNulls().total())
	r.add("array_replace(T[], T, T) T[]", byRow(replaceElements).seeingNulls().total())
	r.add("array_sort(T[]) T[]", byRow(func(c *Call, row int) (string, error) {
		elems, sorted := c.elements(0, row), c.newArray()
		sorted.Gather(elems, c.sortedRows(elems))
		return c.keepArray(sorted)
	}).total())
	r.add("array_to_string(T[], text, text?) text", byRow(arrayToString).seeingNulls().total())
	r.add("string_to_array(text, text, text?) text[]", byRow(stringToArray).seeingNulls().total())
}

// newArray is an empty vector for the elements of a result.
func (c *Call) newArray() *batch.Vector {
	c.built.Type = c.Out.Type.Element()
	c.built.Reset(0)
	return &c.built
}

// push adds an element without copying its string.
func push(elems *batch.Vector, x batch.Value) {
	n := elems.Len()
	elems.Resize(n + 1)
	elems.Set(n, x)
}

func (c *Call) keepArray(elems *batch.Vector) (string, error) {
	if elems.Size() > 2*limits.ValueBytes {
		return "", errValueSize
	}
	return c.keep(batch.AppendArray(c.buf[:0], elems))
}

// joining concatenates arrays and elements. A NULL array adds nothing.
func joining() maker {
	return byRow(func(c *Call, row int) (string, error) {
		joined, known := c.newArray(), false
		for k, arg := range c.Args {
			switch {
			case arg.Type.Kind != batch.Array:
				push(joined, c.value(k, row))
			case c.isNull(k, row):
				continue
			default:
				joined.Append(c.elements(k, row))
			}
			known = true
		}
		if !known {
			return "", errNull
		}
		return c.keepArray(joined)
	}).seeingNulls().total()
}

func (c *Call) sortedRows(elems *batch.Vector) []int32 {
	c.order = c.order[:0]
	for i := range elems.Len() {
		c.order = append(c.order, int32(i))
	}
	slices.SortStableFunc(c.order, func(i, j int32) int { return batch.Compare(elems, int(i), elems, int(j)) })
	return c.order
}

// comparingArrays asks whether one argument has all, or with overlap any, of the
// other's elements. NULL is in no array.
func comparingArrays(outer, inner int, overlap bool) maker {
	return pickByRow(func(c *Call, row int) (bool, error) {
		have, wanted := c.elements(outer, row), c.elements(inner, row)
		order := c.sortedRows(have)
		for j := range wanted.Len() {
			_, found := slices.BinarySearchFunc(order, j, func(i int32, j int) int { return batch.Compare(have, int(i), wanted, j) })
			if (found && !wanted.IsNull(j)) == overlap {
				return overlap, nil
			}
		}
		return !overlap, nil
	}).total()
}

func arrayLength(c *Call, row int) (int64, error) {
	n := c.elements(0, row).Len()
	return int64(n), unless(n > 0 && c.intOr(1, row, 1) == 1, errNull)
}

// replaceElements drops the elements equal to argument 1, or puts argument 2 in their place.
func replaceElements(c *Call, row int) (string, error) {
	if c.isNull(0, row) {
		return "", errNull
	}
	elems, kept := c.elements(0, row), c.newArray()
	v, i := c.arg(1, row)
	for j := range elems.Len() {
		if batch.Compare(elems, j, v, i) != 0 {
			push(kept, elems.Value(j))
		} else if len(c.Args) > 2 {
			push(kept, c.value(2, row))
		}
	}
	return c.keepArray(kept)
}

func arrayToString(c *Call, row int) (string, error) {
	if c.isNull(0, row) || c.isNull(1, row) {
		return "", errNull
	}
	elems, buf, separator := c.elements(0, row), c.buf[:0], ""
	for j := 0; j < elems.Len() && !oversize(buf); j++ {
		switch {
		case !elems.IsNull(j):
			buf = elems.AppendPostgres(append(buf, separator...), j)
		case len(c.Args) > 2 && !c.isNull(2, row):
			buf = append(append(buf, separator...), c.text(2, row)...)
		default:
			continue
		}
		separator = c.text(1, row)
	}
	return c.keep(buf)
}

func stringToArray(c *Call, row int) (string, error) {
	if c.isNull(0, row) {
		return "", errNull
	}
	s, separator, parts := c.text(0, row), c.text(1, row), c.newArray()
	for more := s != ""; more; {
		var part string
		switch {
		case c.isNull(1, row):
			part = firstChar(s)
			s, more = s[len(part):], len(part) < len(s)
		case separator == "":
			part, more = s, false
		default:
			part, s, more = strings.Cut(s, separator)
		}
		if parts.Len() > limits.ValueBytes/8 {
			return "", errValueSize
		}
		push(parts, batch.Value{Str: part, Null: len(c.Args) > 2 && !c.isNull(2, row) && part == c.text(2, row)})
	}
	return c.keepArray(parts)
}
