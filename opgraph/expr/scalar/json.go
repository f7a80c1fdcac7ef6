package scalar

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

func addJSONOperators(r registry) {
	r.add("->(json, text) json", func(s *Site) (Kernel, error) { return extraction(jsonResult(s), byName)(s) })
	r.add("->(json, int) json", func(s *Site) (Kernel, error) { return extraction(jsonResult(s), byIndex)(s) })
	r.add("->>(json, text) text", extraction((*Call).jsonText, byName))
	r.add("->>(json, int) text", extraction((*Call).jsonText, byIndex))
	r.add("#>(json, text[]) json", extraction((*Call).normalJSON, byPath))
	r.add("#>>(json, text[]) text", extraction((*Call).jsonText, byPath))
	r.add("@>(json, json) bool", containingJSON(0, 1))
	r.add("<@(json, json) bool", containingJSON(1, 0))
	r.add("?(json, text) bool", pickByRow(func(c *Call, row int) (bool, error) { return c.hasKey(c.text(0, row), c.text(1, row)), nil }).total())
	r.add("?|(json, text[]) bool", hasKeys(true))
	r.add("?&(json, text[]) bool", hasKeys(false))
	r.add("||(json, json) json", try2(concatenateJSON).total())
	r.add("-(json, text) json", try2(deleteKey))
}

func addJSON(r registry) {
	both := func(name string) string { return "json_" + name + ", jsonb_" + name }
	r.add(both("extract_path")+"(json, text...) json", extraction((*Call).normalJSON, byArguments))
	r.add(both("extract_path_text")+"(json, text...) text", extraction((*Call).jsonText, byArguments))
	r.add(both("typeof")+"(json) text", map1(batch.JSONTypeOf))
	r.add(both("array_length")+"(json) int", try1(func(_ *Call, s string) (int64, error) {
		if kind := batch.JSONTypeOf(s); kind != "array" {
			return 0, fmt.Errorf("cannot get the array length of a JSON %s", kind)
		}
		return batch.CountItems(s), nil
	}))
	r.add("json_valid(text) bool", pick1(batch.ValidJSON))
	r.add("json_keys(json) text[]", try1(func(c *Call, s string) (string, error) {
		if batch.JSONTypeOf(s) != "object" {
			return "", errNull
		}
		keys := c.newArray()
		c.members = batch.AppendMembers(c.members, s)
		for _, m := range c.members {
			keys.Strs = append(keys.Strs, m.Name)
		}
		return c.keepArray(keys)
	}).total())
	r.add("json_elements(json) json[]", elementsOf((*Call).normalJSON))
	r.add("json_elements_text(json) text[]", elementsOf((*Call).jsonText))
	r.add("to_json, to_jsonb, array_to_json(any) json", byRow(func(c *Call, row int) (string, error) {
		v, i := c.arg(0, row)
		return c.keepJSON(v.AppendJSON(c.scratch[:0], i))
	}).total())
	r.add(both("build_array")+"(any?...) json", byRow(buildJSONArray).seeingNulls().total())
	r.add(both("build_object")+"(any?...) json", func(s *Site) (Kernel, error) {
		if len(s.Params)%2 != 0 {
			return Kernel{}, errors.New("a JSON object is built from pairs: give a value after each name")
		}
		return byRow(buildJSONObject).seeingNulls()(s)
	})
}

// extraction finds a part of argument 0, which is empty if there is none.
func extraction(result func(*Call, string) (string, error), find func(c *Call, row int) string) maker {
	return byRow(func(c *Call, row int) (string, error) {
		part := find(c, row)
		if part == "" {
			return "", errNull
		}
		return result(c, part)
	}).total()
}

func jsonResult(s *Site) func(*Call, string) (string, error) {
	if s.Intermediate {
		return func(_ *Call, part string) (string, error) { return part, nil }
	}
	return (*Call).normalJSON
}

// normalJSON makes equal values the same text, so that they group together.
func (c *Call) normalJSON(s string) (string, error) {
	if c.buf = batch.AppendNormalJSON(c.buf[:0], s); string(c.buf) == s {
		return s, nil
	}
	return c.keep(c.buf)
}

// keepJSON normalizes a result that was built in c.scratch.
func (c *Call) keepJSON(built []byte) (string, error) {
	if c.scratch = built; oversize(built) {
		return "", errValueSize
	}
	return c.keep(batch.AppendNormalJSON(c.buf[:0], batch.View(built)))
}

func (c *Call) jsonText(s string) (string, error) {
	switch s = strings.TrimSpace(s); {
	case s == "null":
		return "", errNull
	case len(s) < 2 || s[0] != '"':
		return c.normalJSON(s)
	case strings.IndexByte(s, '\\') < 0:
		return s[1 : len(s)-1], nil
	default:
		return c.keepString(batch.UnquoteJSON(s, &c.scratch))
	}
}

func byName(c *Call, row int) string {
	return batch.MemberOf(c.text(0, row), c.text(1, row), &c.scratch)
}
func byIndex(c *Call, row int) string { return element(c.text(0, row), c.int(1, row)) }

func byPath(c *Call, row int) string {
	value, path := c.text(0, row), c.elements(1, row)
	for j, step := range path.Strs {
		if path.IsNull(j) {
			return ""
		}
		value = c.descend(value, step)
	}
	return value
}

func byArguments(c *Call, row int) string {
	value := c.text(0, row)
	for k := 1; k < len(c.Args); k++ {
		value = c.descend(value, c.text(k, row))
	}
	return value
}

func (c *Call) descend(value, step string) string {
	if n, ok := batch.ParseInt(step); ok && batch.JSONTypeOf(value) == "array" {
		return element(value, n)
	}
	return batch.MemberOf(value, step, &c.scratch)
}

// element counts from 0, or from -1 at the end.
func element(array string, n int64) string {
	if n < 0 {
		n += batch.CountItems(array)
	}
	for it := batch.ItemsOf(array); n >= 0 && it.Next() && it.Key == ""; n-- {
		if n == 0 {
			return it.Value
		}
	}
	return ""
}

func (c *Call) isString(value, text string) bool {
	return strings.HasPrefix(value, `"`) && batch.UnquoteJSON(value, &c.scratch) == text
}

// hasKey looks among an object's names, an array's strings, or at a lone string.
func (c *Call) hasKey(value, key string) bool {
	if batch.JSONTypeOf(value) != "array" {
		return batch.MemberOf(value, key, &c.scratch) != "" || c.isString(strings.TrimSpace(value), key)
	}
	for it := batch.ItemsOf(value); it.Next(); {
		if c.isString(it.Value, key) {
			return true
		}
	}
	return false
}

func hasKeys(decisive bool) maker {
	return pickByRow(func(c *Call, row int) (bool, error) {
		keys := c.elements(1, row)
		for j, key := range keys.Strs {
			if !keys.IsNull(j) && c.hasKey(c.text(0, row), key) == decisive {
				return decisive, nil
			}
		}
		return !decisive, nil
	}).total()
}

func elementsOf(result func(*Call, string) (string, error)) maker {
	return try1(func(c *Call, s string) (string, error) {
		if batch.JSONTypeOf(s) != "array" {
			return "", errNull
		}
		elems := c.newArray()
		for it := batch.ItemsOf(s); it.Next(); {
			text, err := result(c, it.Value)
			if err != nil && !errors.Is(err, errNull) {
				return "", err
			}
			push(elems, batch.Value{Str: text, Null: err != nil})
		}
		return c.keepArray(elems)
	}).total()
}

// appendItems appends a container's items that keep accepts, each with a comma after it.
func appendItems(dst []byte, container string, keep func(key, value string) bool) []byte {
	for it := batch.ItemsOf(container); it.Next(); {
		if !keep(it.Key, it.Value) {
			continue
		}
		if it.Key != "" {
			dst = append(append(dst, it.Key...), ':')
		}
		dst = append(append(dst, it.Value...), ',')
	}
	return dst
}

// opened starts a container in c.scratch.
func (c *Call) opened(bracket byte) []byte { return append(c.scratch[:0], bracket) }

// closed ends a container that starts with { or [ and has a comma after each item.
func closed(container []byte) []byte {
	if len(container) > 1 {
		container = slices.Delete(container, len(container)-1, len(container))
	}
	return append(container, container[0]+2) // } and ] are two past their openers
}

func concatenateJSON(c *Call, a, b string) (string, error) {
	merging := batch.JSONTypeOf(a) == "object" && batch.JSONTypeOf(b) == "object"
	buf := c.opened("[{"[tally(merging)])
	for _, side := range [...]string{a, b} {
		if merging || batch.JSONTypeOf(side) == "array" {
			buf = appendItems(buf, side, func(_, _ string) bool { return true })
		} else {
			buf = append(append(buf, side...), ',')
		}
	}
	return c.keepJSON(closed(buf))
}

func deleteKey(c *Call, value, name string) (string, error) {
	if kind := batch.JSONTypeOf(value); kind != "object" && kind != "array" {
		return "", fmt.Errorf("cannot delete from a JSON %s", kind)
	}
	c.buf = appendItems(append(c.buf[:0], strings.TrimSpace(value)[0]), value, func(key, item string) bool {
		return !c.isString(key, name) && (key != "" || !c.isString(item, name))
	})
	return c.keepJSON(closed(append(c.scratch[:0], c.buf...)))
}

func buildJSONArray(c *Call, row int) (string, error) {
	buf := c.opened('[')
	for k := 0; k < len(c.Args) && !oversize(buf); k++ {
		v, i := c.arg(k, row)
		buf = append(v.AppendJSON(buf, i), ',')
	}
	return c.keepJSON(closed(buf))
}

func buildJSONObject(c *Call, row int) (string, error) {
	buf := c.opened('{')
	for k := 0; k < len(c.Args) && !oversize(buf); k += 2 {
		if c.isNull(k, row) {
			return "", errors.New("the name of a JSON member cannot be NULL")
		}
		v, i := c.arg(k, row)
		c.buf = v.AppendText(c.buf[:0], i)
		v, i = c.arg(k+1, row)
		buf = append(v.AppendJSON(append(batch.AppendJSONString(buf, batch.View(c.buf)), ':'), i), ',')
	}
	return c.keepJSON(closed(buf))
}
