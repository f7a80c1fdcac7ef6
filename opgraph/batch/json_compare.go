package batch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/pierql/pier/internal/limits"
)

// JSONTypeOf names a value's type as PostgreSQL does.
func JSONTypeOf(s string) string {
	if s = strings.TrimSpace(s); s == "" {
		return "null"
	}
	switch s[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	default:
		return "number"
	}
}

// CountItems counts an object's members or an array's elements.
func CountItems(s string) (n int64) {
	for it := ItemsOf(s); it.Next(); {
		n++
	}
	return n
}

// jsonOrder lists the types from the least.
var jsonOrder = []string{"null", "string", "number", "boolean", "array", "object"}

// JSONRank is from 0 to 6, and orders values of different types. As in PostgreSQL,
// an empty array that is within nothing comes first of all.
func JSONRank(s string) int {
	kind := JSONTypeOf(s)
	if kind == "array" && strings.HasPrefix(skipSpace(skipSpace(s)[1:]), "]") {
		return 0
	}
	return 1 + slices.Index(jsonOrder, kind)
}

// CompareJSON orders values as PostgreSQL's jsonb does.
func CompareJSON(a, b string) int {
	if order := cmp.Compare(JSONRank(a), JSONRank(b)); order != 0 {
		return order
	}
	return compareJSON(strings.TrimSpace(a), strings.TrimSpace(b), limits.JSONDepth)
}

func compareJSON(a, b string, depth int) int {
	if a == b || depth == 0 {
		return strings.Compare(a, b)
	}
	kind := JSONTypeOf(a)
	if other := JSONTypeOf(b); kind != other {
		return cmp.Compare(slices.Index(jsonOrder, kind), slices.Index(jsonOrder, other))
	}
	switch kind {
	case "string":
		var aText, bText []byte
		return strings.Compare(UnquoteJSON(a, &aText), UnquoteJSON(b, &bText))
	case "number":
		return compareJSONNumbers(a, b)
	case "array":
		order := cmp.Compare(CountItems(a), CountItems(b))
		for i, j := ItemsOf(a), ItemsOf(b); order == 0 && i.Next() && j.Next(); {
			order = compareJSON(i.Value, j.Value, depth-1)
		}
		return order
	case "object":
		var aRoom, bRoom [8]JSONMember
		as, bs := AppendMembers(aRoom[:0], a), AppendMembers(bRoom[:0], b)
		order := cmp.Compare(len(as), len(bs))
		for i := 0; order == 0 && i < len(as); i++ {
			if order = strings.Compare(as[i].Name, bs[i].Name); order == 0 {
				order = compareJSON(as[i].Value, bs[i].Value, depth-1)
			}
		}
		return order
	default:
		return strings.Compare(a, b)
	}
}

func compareJSONNumbers(a, b string) int {
	d, aFits := ParseDec(a)
	e, bFits := ParseDec(b)
	if aFits && bFits {
		return d.Compare(e)
	}
	f, _ := ParseFloat(a)
	g, _ := ParseFloat(b)
	return cmp.Or(cmp.Compare(f, g), strings.Compare(a, b))
}

// hashJSON is the same for values that compareJSON finds equal.
func hashJSON(s string, seed uint64, depth int) uint64 {
	if depth == 0 {
		return xxh3.HashStringSeed(s, seed)
	}
	switch JSONTypeOf(s) {
	case "string":
		var scratch []byte
		return xxh3.HashStringSeed(UnquoteJSON(s, &scratch), seed+'"')
	case "number":
		if d, fits := ParseDec(s); fits {
			return d.hash(seed)
		}
	case "array":
		seed = hashWords(seed, '[')
		for it := ItemsOf(s); it.Next(); {
			seed = hashJSON(it.Value, seed, depth-1)
		}
		return hashWords(seed, ']')
	case "object":
		var room [8]JSONMember
		seed = hashWords(seed, '{')
		for _, member := range AppendMembers(room[:0], s) {
			seed = hashJSON(member.Value, xxh3.HashStringSeed(member.Name, seed), depth-1)
		}
		return hashWords(seed, '}')
	}
	return xxh3.HashStringSeed(s, seed)
}
