package scalar

import (
	"strings"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// containsJSON is @>. At the top, but not below, an array contains its scalars.
func containsJSON(outer, inner string) bool {
	outer, inner = strings.TrimSpace(outer), strings.TrimSpace(inner)
	if kind := batch.JSONTypeOf(inner); batch.JSONTypeOf(outer) == "array" && kind != "array" && kind != "object" {
		return someItemContains(outer, inner, 1)
	}
	return containsWithin(outer, inner, limits.JSONDepth)
}

func containsWithin(outer, inner string, depth int) bool {
	kind := batch.JSONTypeOf(inner)
	if kind != batch.JSONTypeOf(outer) {
		return false
	}
	if kind != "array" && kind != "object" || depth == 0 {
		return batch.CompareJSON(outer, inner) == 0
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
