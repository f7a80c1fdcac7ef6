package scalar

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// compareJSON orders values as PostgreSQL's jsonb does.
func compareJSON(a, b string) int {
	return compareJSONWithin(strings.TrimSpace(a), strings.TrimSpace(b), limits.JSONDepth)
}

func compareJSONWithin(a, b string, depth int) int {
	if a == b || depth == 0 {
		return strings.Compare(a, b)
	}
	ranks := []string{"null", "string", "number", "boolean", "array", "object"}
	kind := jsonTypeOf(a)
	if other := jsonTypeOf(b); kind != other {
		return cmp.Compare(slices.Index(ranks, kind), slices.Index(ranks, other))
	}
	switch kind {
	case "string":
		var aText, bText []byte
		return strings.Compare(batch.UnquoteJSON(a, &aText), batch.UnquoteJSON(b, &bText))
	case "number":
		return compareJSONNumbers(a, b)
	case "array":
		order := cmp.Compare(countItems(a), countItems(b))
		for i, j := batch.ItemsOf(a), batch.ItemsOf(b); order == 0 && i.Next() && j.Next(); {
			order = compareJSONWithin(i.Value, j.Value, depth-1)
		}
		return order
	case "object":
		var aRoom, bRoom [8]batch.JSONMember
		as, bs := batch.AppendMembers(aRoom[:0], a), batch.AppendMembers(bRoom[:0], b)
		order := cmp.Compare(len(as), len(bs))
		for i := 0; order == 0 && i < len(as); i++ {
			if order = strings.Compare(as[i].Name, bs[i].Name); order == 0 {
				order = compareJSONWithin(as[i].Value, bs[i].Value, depth-1)
			}
		}
		return order
	default:
		return strings.Compare(a, b)
	}
}

func compareJSONNumbers(a, b string) int {
	d, aFits := batch.ParseDec(a)
	e, bFits := batch.ParseDec(b)
	if aFits && bFits {
		return d.Compare(e)
	}
	f, _ := batch.ParseFloat(a)
	g, _ := batch.ParseFloat(b)
	return cmp.Or(cmp.Compare(f, g), strings.Compare(a, b))
}

// containsJSON is @>. At the top, but not below, an array contains its scalars.
func containsJSON(outer, inner string) bool {
	outer, inner = strings.TrimSpace(outer), strings.TrimSpace(inner)
	if kind := jsonTypeOf(inner); jsonTypeOf(outer) == "array" && kind != "array" && kind != "object" {
		return someItemContains(outer, inner, 1)
	}
	return containsWithin(outer, inner, limits.JSONDepth)
}

func containsWithin(outer, inner string, depth int) bool {
	kind := jsonTypeOf(inner)
	if kind != jsonTypeOf(outer) {
		return false
	}
	if kind != "array" && kind != "object" || depth == 0 {
		return compareJSONWithin(outer, inner, 1) == 0
	}
	var name, scratch []byte
	for it := batch.ItemsOf(inner); it.Next(); {
		if kind == "array" {
			if !someItemContains(outer, it.Value, depth-1) {
				return false
			}
		} else if value := batch.MemberOf(outer, batch.UnquoteJSON(it.Key, &name), &scratch); value == "" || !containsWithin(value, it.Value, depth-1) {
			return false
		}
	}
	return true
}

func someItemContains(array, inner string, depth int) bool {
	for it := batch.ItemsOf(array); it.Next(); {
		if containsWithin(it.Value, inner, depth) {
			return true
		}
	}
	return false
}
