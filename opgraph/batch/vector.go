package batch

import (
	"slices"
	"unsafe"
)

// Vector is a column of values. Exactly one of the value slices is in use, the
// one that Type.Kind names. The value under a NULL means nothing, but a string
// there is empty.
type Vector struct {
	Type Type
	// Nulls marks the NULL rows. It is empty, or as long as the vector.
	Nulls []bool

	Bools  []bool
	Ints   []int64
	Floats []float64
	Strs   []string
	Decs   []Dec
	Spans  []Span
	Addrs  []Addr

	arena Arena
}

// layout says which slice of a Vector holds a kind.
type layout uint8

const (
	inBools layout = iota
	inInts
	inFloats
	inStrs
	inDecs
	inSpans
	inAddrs
)

var layouts = [numKinds]layout{
	Null: inBools, Bool: inBools, Int: inInts, Timestamp: inInts, Date: inInts, Float: inFloats,
	Text: inStrs, JSON: inStrs, Array: inStrs, Decimal: inDecs, Interval: inSpans, Inet: inAddrs,
}

var slotBytes = [...]int{inBools: 1, inInts: 8, inFloats: 8, inStrs: 16, inDecs: 24, inSpans: 16, inAddrs: 24}

func (v *Vector) layout() layout { return layouts[v.Type.Kind] }

// NewVector makes a vector of n zero values.
func NewVector(t Type, n int) *Vector {
	v := &Vector{Type: t}
	v.Resize(n)
	return v
}

// Len is the number of rows.
func (v *Vector) Len() int {
	return len(v.Bools) + len(v.Ints) + len(v.Floats) + len(v.Strs) + len(v.Decs) + len(v.Spans) + len(v.Addrs)
}

func resize[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	// Doubling, since append's gentler growth copies a large vector five times over.
	grown := make([]T, n, max(n, 2*len(s)))
	copy(grown, s)
	return grown
}

// Resize sets the length and keeps the rows that remain. New rows are not NULL
// and hold anything until they are set.
func (v *Vector) Resize(n int) {
	switch v.layout() {
	case inBools:
		v.Bools = resize(v.Bools, n)
	case inInts:
		v.Ints = resize(v.Ints, n)
	case inFloats:
		v.Floats = resize(v.Floats, n)
	case inStrs:
		v.Strs = resize(v.Strs, n)
	case inDecs:
		v.Decs = resize(v.Decs, n)
	case inSpans:
		v.Spans = resize(v.Spans, n)
	case inAddrs:
		v.Addrs = resize(v.Addrs, n)
	}
	if old := len(v.Nulls); old > 0 {
		v.Nulls = resize(v.Nulls, n)
		clear(v.Nulls[min(old, n):])
	}
}

// Reset readies the vector to be filled again with n rows, none NULL. Strings
// that it kept are overwritten from here on.
func (v *Vector) Reset(n int) {
	v.Nulls = v.Nulls[:0]
	v.arena.Reset()
	v.Resize(n)
}

// HasNulls reports whether Nulls is in use. It may be in use with no row NULL.
func (v *Vector) HasNulls() bool { return len(v.Nulls) > 0 }

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool { return len(v.Nulls) > 0 && v.Nulls[i] }

// UseNulls returns Nulls, first putting it in use if it is not.
func (v *Vector) UseNulls() []bool {
	if len(v.Nulls) == 0 {
		v.Nulls = resize(v.Nulls, v.Len())
		clear(v.Nulls)
	}
	return v.Nulls
}

// SetNull makes row i NULL.
func (v *Vector) SetNull(i int) {
	v.UseNulls()[i] = true
	if len(v.Strs) > 0 {
		v.Strs[i] = ""
	}
}

// Keep copies s into storage that lasts until the vector's next Reset.
func (v *Vector) Keep(s string) string { return v.arena.Keep(s) }

// KeepBytes is Keep for bytes.
func (v *Vector) KeepBytes(b []byte) string { return v.arena.Keep(View(b)) }

// Value returns row i. Its string is as short-lived as the vector's.
func (v *Vector) Value(i int) Value {
	x := Value{Type: v.Type}
	if v.IsNull(i) || v.Type.Kind == Null {
		x.Null = true
		return x
	}
	switch v.layout() {
	case inBools:
		return BoolValue(v.Bools[i])
	case inInts:
		x.Int = v.Ints[i]
	case inFloats:
		x.Float = v.Floats[i]
	case inStrs:
		x.Str = v.Strs[i]
	case inDecs:
		x.Dec = v.Decs[i]
	case inSpans:
		x.Span = v.Spans[i]
	case inAddrs:
		x.Addr = v.Addrs[i]
	}
	return x
}

// Set stores x, which is NULL or of the vector's type, in row i. It does not
// copy x's string.
func (v *Vector) Set(i int, x Value) {
	if x.Null {
		v.SetNull(i)
		return
	}
	if len(v.Nulls) > 0 {
		v.Nulls[i] = false
	}
	switch v.layout() {
	case inBools:
		v.Bools[i] = x.Int != 0
	case inInts:
		v.Ints[i] = x.Int
	case inFloats:
		v.Floats[i] = x.Float
	case inStrs:
		v.Strs[i] = x.Str
	case inDecs:
		v.Decs[i] = x.Dec
	case inSpans:
		v.Spans[i] = x.Span
	case inAddrs:
		v.Addrs[i] = x.Addr
	}
}

// Fill makes the vector n copies of x. It does not copy x's string.
func (v *Vector) Fill(x Value, n int) {
	v.Reset(n)
	for i := range n {
		v.Set(i, x)
	}
}

// AppendValue adds a row, with a copy of x's string.
func (v *Vector) AppendValue(x Value) {
	n := v.Len()
	v.Resize(n + 1)
	x.Str = v.Keep(x.Str)
	v.Set(n, x)
}

// Gather makes the vector the rows of src that sel lists, where -1 gives NULL.
// Strings still point into src's storage.
func (v *Vector) Gather(src *Vector, sel []int32) {
	v.Reset(len(sel))
	if len(sel) > 0 {
		v.copyRows(0, src, sel)
	}
}

// Append adds the rows of src, with copies of their strings.
func (v *Vector) Append(src *Vector) { v.appendRows(src, nil, src.Len()) }

// AppendSelected is Append for the rows that sel lists, where -1 gives NULL.
func (v *Vector) AppendSelected(src *Vector, sel []int32) { v.appendRows(src, sel, len(sel)) }

func (v *Vector) appendRows(src *Vector, sel []int32, n int) {
	if n == 0 {
		return
	}
	at := v.Len()
	v.Resize(at + n)
	v.copyRows(at, src, sel)
	if v.layout() == inStrs {
		v.arena.KeepAll(v.Strs[at:])
	}
}

func (v *Vector) copyRows(at int, src *Vector, sel []int32) {
	var padded bool
	switch v.layout() {
	case inBools:
		padded = pick(v.Bools[at:], src.Bools, sel)
	case inInts:
		padded = pick(v.Ints[at:], src.Ints, sel)
	case inFloats:
		padded = pick(v.Floats[at:], src.Floats, sel)
	case inStrs:
		padded = pick(v.Strs[at:], src.Strs, sel)
	case inDecs:
		padded = pick(v.Decs[at:], src.Decs, sel)
	case inSpans:
		padded = pick(v.Spans[at:], src.Spans, sel)
	case inAddrs:
		padded = pick(v.Addrs[at:], src.Addrs, sel)
	}
	if src.HasNulls() {
		pick(v.UseNulls()[at:], src.Nulls, sel)
	}
	if padded {
		nulls := v.UseNulls()[at:]
		for i, row := range sel {
			nulls[i] = nulls[i] || row < 0
		}
	}
}

// pick copies the selected values, or all if sel is nil, and reports whether sel held a -1.
func pick[T any](dst, src []T, sel []int32) (padded bool) {
	if sel == nil {
		copy(dst, src)
		return false
	}
	dst = dst[:len(sel)]
	var zero T
	for i, row := range sel {
		if uint(row) < uint(len(src)) {
			dst[i] = src[row]
		} else {
			dst[i], padded = zero, true
		}
	}
	return padded
}

// Slice returns a read-only view of rows lo up to hi.
func (v *Vector) Slice(lo, hi int) *Vector {
	return &Vector{
		Type: v.Type, Nulls: cut(v.Nulls, lo, hi),
		Bools: cut(v.Bools, lo, hi), Ints: cut(v.Ints, lo, hi), Floats: cut(v.Floats, lo, hi), Strs: cut(v.Strs, lo, hi),
		Decs: cut(v.Decs, lo, hi), Spans: cut(v.Spans, lo, hi), Addrs: cut(v.Addrs, lo, hi),
	}
}

func cut[T any](s []T, lo, hi int) []T {
	if len(s) == 0 {
		return nil
	}
	return slices.Clip(s[lo:hi])
}

// Footprint is the memory that the vector holds, kept strings included.
func (v *Vector) Footprint() int {
	slots := cap(v.Bools) + cap(v.Ints) + cap(v.Floats) + cap(v.Strs) + cap(v.Decs) + cap(v.Spans) + cap(v.Addrs)
	return slots*slotBytes[v.layout()] + cap(v.Nulls) + v.arena.Footprint()
}

// Size is about the memory that a copy of the rows would need.
func (v *Vector) Size() int {
	size := v.Len()*slotBytes[v.layout()] + len(v.Nulls)
	for _, s := range v.Strs {
		size += len(s)
	}
	return size
}

// View returns b as a string without copying. The string changes if b does.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns s as bytes without copying. They must not be written to.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
