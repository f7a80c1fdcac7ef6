package scalar

import (
	"strings"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/pattern"
)

func containingJSON(outer, inner int) maker {
	return pickByRow(func(c *Call, row int) (bool, error) {
		search := jsonSearch{stop: c.Stop}
		return search.contains(c.text(outer, row), c.text(inner, row)), nil
	}).total()
}

// jsonSearch may read one value again for each item of the other.
type jsonSearch struct {
	stop pattern.Stop
	owed int // bytes read since stop was asked
}

// stopped is told of bytes that are about to be read.
func (s *jsonSearch) stopped(bytes int) bool {
	for s.owed += bytes; s.owed >= pattern.StopSteps; s.owed -= pattern.StopSteps {
		if s.stop() {
			return true
		}
	}
	return false
}

// contains is @>. At the top, but not below, an array contains its scalars.
func (s *jsonSearch) contains(outer, inner string) bool {
	outer, inner = strings.TrimSpace(outer), strings.TrimSpace(inner)
	if kind := batch.JSONTypeOf(inner); batch.JSONTypeOf(outer) == "array" && kind != "array" && kind != "object" {
		return s.someItemContains(outer, inner, 1)
	}
	return s.containsWithin(outer, inner, limits.JSONDepth)
}

func (s *jsonSearch) containsWithin(outer, inner string, depth int) bool {
	kind := batch.JSONTypeOf(inner)
	if kind != batch.JSONTypeOf(outer) {
		return false
	}
	if kind != "array" && kind != "object" || depth == 0 {
		return batch.CompareJSON(outer, inner) == 0
	}
	var name, scratch []byte
	for it := batch.ItemsOf(inner); it.Next(); {
		if s.stopped(len(outer)) {
			return false
		}
		if kind == "array" {
			if !s.someItemContains(outer, it.Value, depth-1) {
				return false
			}
		} else if value := batch.MemberOf(outer, batch.UnquoteJSON(it.Key, &name), &scratch); value == "" || !s.containsWithin(value, it.Value, depth-1) {
			return false
		}
	}
	return true
}

func (s *jsonSearch) someItemContains(array, inner string, depth int) bool {
	for it := batch.ItemsOf(array); it.Next(); {
		if s.containsWithin(it.Value, inner, depth) {
			return true
		}
	}
	return false
}
