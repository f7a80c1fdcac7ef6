package batch

import (
	"cmp"
	"strings"
)

// Compare orders row i of a against row j of b, which has the same type. NULLs
// are equal to each other and come last.
func Compare(a *Vector, i int, b *Vector, j int) int {
	if aNull, bNull := a.IsNull(i), b.IsNull(j); aNull || bNull {
		return compareBools(aNull, bNull)
	}
	switch a.layout() {
	case inBools:
		return compareBools(a.Bools[i], b.Bools[j])
	case inInts:
		return cmp.Compare(a.Ints[i], b.Ints[j])
	case inFloats:
		return CompareFloats(a.Floats[i], b.Floats[j])
	case inDecs:
		return a.Decs[i].Compare(b.Decs[j])
	case inSpans:
		return a.Spans[i].Compare(b.Spans[j])
	case inAddrs:
		return a.Addrs[i].Compare(b.Addrs[j])
	default:
		if a.Type.Kind == Array && a.Strs[i] != b.Strs[j] {
			return compareElements(Elements(a.Type, a.Strs[i]), Elements(b.Type, b.Strs[j]))
		}
		if a.Type.Kind == JSON {
			return CompareJSON(a.Strs[i], b.Strs[j])
		}
		return strings.Compare(a.Strs[i], b.Strs[j])
	}
}

// CompareFloats orders floats as PostgreSQL does: NaN equals itself and is the
// greatest.
func CompareFloats(a, b float64) int { return cmp.Compare(-b, -a) }

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}

func compareElements(a, b *Vector) int {
	for i := range min(a.Len(), b.Len()) {
		if c := Compare(a, i, b, i); c != 0 {
			return c
		}
	}
	return cmp.Compare(a.Len(), b.Len())
}
