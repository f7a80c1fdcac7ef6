package scalar

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/pattern"
)

func addLike(r registry) {
	for name, fold := range map[string]bool{"like": false, "ilike": true} {
		compile := func(text, escape string) (pattern.Matcher, error) {
			like, err := pattern.CompileLike(text, escape, fold)
			if err != nil {
				return nil, err
			}
			return like.Matcher(), nil
		}
		r.add(name+"(text, text, text?) bool", prepared(1, 2, `\`, compile, matchingLike))
		addQuantifiedMatch(r, name, func(text string) (pattern.Matcher, error) { return compile(text, `\`) })
	}
	for name, flags := range map[string]string{"~": "", "~*": "i"} {
		r.add(name+"(text, text) bool", prepared(1, 2, flags, pattern.CompileRegexp, matchingRegexp))
		addQuantifiedMatch(r, name, func(text string) (pattern.Matcher, error) {
			re, err := pattern.CompileRegexp(text, flags)
			var scratch []byte
			return func(s string, stop pattern.Stop) bool { return re.MayMatch(s, &scratch) && re.Match(s, stop) }, err
		})
	}
}

func addQuantifiedMatch(r registry, name string, compile func(string) (pattern.Matcher, error)) {
	for quantifier, decisive := range map[string]bool{" any": true, " all": false} {
		r.add(name+quantifier+"(text, text[]) bool", func(s *Site) (Kernel, error) {
			get := compileAsNeeded(0, noOption, "", func(text, _ string) (pattern.Matcher, error) { return compile(text) })
			patterns := &Call{Args: make([]*batch.Vector, 1)}
			return overElements(decisive, func(c *Call, row int, elems *batch.Vector, j int) (bool, error) {
				patterns.Args[0] = elems
				match, err := get(patterns, j)
				return err == nil && !c.Stop() && match(c.text(0, row), c.Stop), err
			})(s)
		})
	}
}

func matchingLike(get setting[pattern.Matcher]) maker {
	return func(s *Site) (Kernel, error) {
		if len(s.Consts) == 2 && s.Consts[1] != nil {
			match, _ := get(nil, 0)
			return Kernel{Total: true, Pick: func(c *Call, rows, dst []int32) ([]int32, error) {
				texts, n := c.Args[0].Strs, 0
				for _, row := range rows {
					dst[n] = row
					n += tally(match(at(texts, int(row)), c.Stop))
				}
				return dst[:n], nil
			}}, nil
		}
		return pickByRow(func(c *Call, row int) (bool, error) {
			match, err := get(c, row)
			return err == nil && match(c.text(0, row), c.Stop), err
		}).total()(s)
	}
}

func matchingRegexp(get setting[*pattern.Regexp]) maker {
	return func(site *Site) (Kernel, error) {
		seen := newRecall[bool](site)
		return pickByRow(func(c *Call, row int) (bool, error) {
			re, err := get(c, row)
			s := c.text(0, row)
			if err != nil || !re.MayMatch(s, &c.buf) {
				return false, err
			}
			if re.Exact() {
				return true, nil
			}
			matches, ok := seen.get(s)
			if !ok {
				if matches = re.Match(s, c.Stop); seen.wants(s, 0) {
					seen.put(s, matches)
				}
			}
			return matches, nil
		}).total()(site)
	}
}

func addRegex(r registry) {
	r.add("regexp_like(text, text, text?) bool", prepared(1, 2, "", pattern.CompileRegexp, matchingRegexp))
	r.add("regexp_replace(text, text, text, text?) text", withRegexp(3, "", regexpReplace).orUnchanged())
	r.add("regexp_extract(text, text, int?, text?) text", extracting(regexpExtract, func(*Call, int) (string, error) { return "", nil }))
	r.add("regexp_extract_all(text, text, int?, text?) text[]", extracting(regexpExtractAll, func(c *Call, _ int) (string, error) {
		return c.keepArray(c.newArray())
	}))
	r.add("regexp_match(text, text, text?) text[]", withRegexp(2, "", regexpMatch).orNull())
	r.add("regexp_substr(text, text) text", withRegexp(noOption, "", func(c *Call, _ int, re *pattern.Regexp, s string) (string, error) {
		return group(s, re.Find(s, c.Stop), 0)
	}).orNull())
	r.add("substring(text, text) text", withRegexp(noOption, "", func(c *Call, _ int, re *pattern.Regexp, s string) (string, error) {
		return group(s, re.Find(s, c.Stop), min(re.Groups(), 1))
	}).orNull())
	r.add("regexp_split_to_array(text, text, text?) text[]", withRegexp(2, "", regexpSplit).or(func(c *Call, row int) (string, error) {
		parts := c.newArray()
		parts.Strs = append(parts.Strs, c.text(0, row))
		return c.keepArray(parts)
	}))
	r.add("regexp_count(text, text) int", configured(1, func(text string) (*pattern.Regexp, error) { return pattern.CompileRegexp(text, "") },
		func(c *Call, row int, re *pattern.Regexp) (int64, error) {
			matches, err := c.allMatches(re, c.text(0, row))
			return int64(len(matches)), err
		}))
	r.add("similar_to_escape(text, text?) text", byRow(func(c *Call, row int) (string, error) {
		buf, err := pattern.FromSimilar(c.buf[:0], c.text(0, row), c.textOr(1, row, `\`))
		if err != nil {
			return "", err
		}
		return c.keep(buf)
	}))
}

// regexpFunction makes a text or an array from argument 0 and the pattern in argument 1.
type regexpFunction struct {
	flagsAt    int
	extraFlags string
	apply      func(c *Call, row int, re *pattern.Regexp, s string) (string, error)
}

func withRegexp(flagsAt int, extraFlags string, apply func(*Call, int, *pattern.Regexp, string) (string, error)) regexpFunction {
	return regexpFunction{flagsAt, extraFlags, apply}
}

func (f regexpFunction) orNull() maker {
	return f.or(func(*Call, int) (string, error) { return "", errNull })
}

func (f regexpFunction) orUnchanged() maker {
	return f.or(func(c *Call, row int) (string, error) { return c.text(0, row), nil })
}

// or completes the function with its result for a text that lacks the required literals.
func (f regexpFunction) or(unmatched func(*Call, int) (string, error)) maker {
	compile := func(text, flags string) (*pattern.Regexp, error) {
		return pattern.CompileRegexp(text, flags+f.extraFlags)
	}
	return prepared(1, f.flagsAt, "", compile, func(get setting[*pattern.Regexp]) maker {
		return func(site *Site) (Kernel, error) {
			seen := newRecall[string](site)
			return byRow(func(c *Call, row int) (string, error) {
				re, err := get(c, row)
				if err != nil {
					return "", err
				}
				s := c.text(0, row)
				if !re.MayMatch(s, &c.buf) {
					return unmatched(c, row)
				}
				if result, ok := seen.get(s); ok {
					return result, nil
				}
				result, err := f.apply(c, row, re, s)
				if err == nil && seen.wants(s, len(result)) {
					seen.put(s, strings.Clone(result))
				}
				return result, err
			}).total()(site)
		}
	})
}

// extracting is for the functions whose argument 2 is the number of a group.
func extracting(apply func(*Call, *pattern.Regexp, string, int) (string, error), unmatched func(*Call, int) (string, error)) maker {
	check := func(re *pattern.Regexp, n int64) error {
		if n < 0 || n > int64(re.Groups()) {
			return fmt.Errorf("the regular expression has no group %d; its groups are 0, the whole match, to %d", n, re.Groups())
		}
		return nil
	}
	m := withRegexp(3, "f", func(c *Call, row int, re *pattern.Regexp, s string) (string, error) {
		if err := check(re, c.intOr(2, row, 0)); err != nil {
			return "", err
		}
		return apply(c, re, s, int(c.intOr(2, row, 0)))
	}).or(unmatched)
	return func(s *Site) (Kernel, error) {
		k, err := m(s)
		if err != nil || len(s.Consts) < 3 {
			return k, err
		}
		if k.Total = k.Total && s.Consts[2] != nil; k.Total {
			if re, compileErr := pattern.CompileRegexp(s.Consts[1].Str, "f"); compileErr == nil {
				err = check(re, s.Consts[2].Int)
			}
		}
		return k, err
	}
}

// group is the text of a group, or NULL if it took no part in the match.
func group(s string, match []int, n int) (string, error) {
	if 2*n >= len(match) || match[2*n] < 0 {
		return "", errNull
	}
	return s[match[2*n]:match[2*n+1]], nil
}

// allMatches bounds the memory that the positions take.
func (c *Call) allMatches(re *pattern.Regexp, s string) ([][]int, error) {
	most := 1 << 21 / (re.Groups() + 2)
	matches := re.FindAll(s, most, c.Stop)
	return matches, unless(len(matches) < most, errManyMatches)
}

var errManyMatches = errors.New("a regular expression matches one value too many times")

func regexpExtract(c *Call, re *pattern.Regexp, s string, n int) (string, error) {
	text, _ := group(s, re.Find(s, c.Stop), n)
	return text, nil
}

func regexpExtractAll(c *Call, re *pattern.Regexp, s string, n int) (string, error) {
	matches, err := c.allMatches(re, s)
	if err != nil {
		return "", err
	}
	parts := c.newArray()
	for _, match := range matches {
		text, absent := group(s, match, n)
		push(parts, batch.Value{Str: text, Null: absent != nil})
	}
	return c.keepArray(parts)
}

func regexpMatch(c *Call, _ int, re *pattern.Regexp, s string) (string, error) {
	match := re.Find(s, c.Stop)
	if match == nil {
		return "", errNull
	}
	parts := c.newArray()
	for n := min(re.Groups(), 1); n <= re.Groups(); n++ {
		text, absent := group(s, match, n)
		push(parts, batch.Value{Str: text, Null: absent != nil})
	}
	return c.keepArray(parts)
}

func regexpSplit(c *Call, _ int, re *pattern.Regexp, s string) (string, error) {
	matches, err := c.allMatches(re, s)
	if err != nil {
		return "", err
	}
	parts, from := c.newArray(), 0
	for _, match := range matches {
		if match[1] > 0 && match[0] < len(s) {
			parts.Strs, from = append(parts.Strs, s[from:match[0]]), match[1]
		}
	}
	parts.Strs = append(parts.Strs, s[from:])
	return c.keepArray(parts)
}

func regexpReplace(c *Call, row int, re *pattern.Regexp, s string) (_ string, err error) {
	var matches [][]int
	if re.Global {
		matches, err = c.allMatches(re, s)
	} else if match := re.Find(s, c.Stop); match != nil {
		matches = [][]int{match}
	}
	if err != nil || matches == nil {
		return s, err
	}
	buf, from := c.buf[:0], 0
	for _, match := range matches {
		buf = appendReplacement(append(buf, s[from:match[0]]...), c.text(2, row), s, match)
		from = match[1]
	}
	return c.keep(append(buf, s[from:]...))
}

// appendReplacement expands \1 to \9, \& for the whole match, and \\.
func appendReplacement(dst []byte, template, s string, match []int) []byte {
	for i := 0; i < len(template) && !oversize(dst); i++ {
		if template[i] != '\\' || i+1 == len(template) {
			dst = append(dst, template[i])
			continue
		}
		i++
		switch n := strings.IndexByte("&123456789", template[i]); {
		case n >= 0:
			text, _ := group(s, match, n)
			dst = append(dst, text...)
		case template[i] == '\\':
			dst = append(dst, '\\')
		default:
			dst = append(dst, '\\', template[i])
		}
	}
	return dst
}
