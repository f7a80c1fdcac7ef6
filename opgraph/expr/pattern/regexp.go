package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// Regexp is a regular expression and what its matches must hold. Goroutines may
// share it.
type Regexp struct {
	engine  *regexp.Regexp
	resumed func() *regexp.Regexp
	steps   int64
	// Global says that the flags had g.
	Global bool
	// needs lists sets of literals. A match holds one from each set.
	needs [][]Literal
	folds bool // some literal has Fold
	exact bool // holding the literals is also enough
}

// compiled spares the binder's passes and every worker from compiling again.
var compiled struct {
	sync.Mutex
	byText map[[2]string]*Regexp
}

const cachedPatterns, cachedPatternBytes = 64, 1 << 10

// CompileRegexp compiles a pattern with PostgreSQL's flags: i, c, g, n or m, p, w,
// s and q. As in PostgreSQL the longest alternative wins; with our own flag, f,
// the first does.
func CompileRegexp(pattern, flags string) (*Regexp, error) {
	if len(pattern)+len(flags) > cachedPatternBytes {
		return compileRegexp(strings.Clone(pattern), flags)
	}
	compiled.Lock()
	defer compiled.Unlock()
	if re := compiled.byText[[2]string{pattern, flags}]; re != nil {
		return re, nil
	}
	key := [2]string{strings.Clone(pattern), strings.Clone(flags)}
	re, err := compileRegexp(key[0], flags)
	if err != nil {
		return nil, err
	}
	if compiled.byText == nil || len(compiled.byText) == cachedPatterns {
		compiled.byText = map[[2]string]*Regexp{}
	}
	compiled.byText[key] = re
	return re, nil
}

func compileRegexp(pattern, flags string) (*Regexp, error) {
	if len(pattern) > limits.PatternBytes {
		return nil, fmt.Errorf("a regular expression is longer than the limit of %d KB", limits.PatternBytes>>10)
	}
	if strings.Contains(flags, "q") {
		pattern = regexp.QuoteMeta(pattern)
	}
	fold, lines := "", "(?s)"
	for _, flag := range flags {
		switch flag {
		case 'i':
			fold = "(?i)"
		case 'c':
			fold = ""
		case 's', 'n', 'm', 'p', 'w':
			lines = [...]string{"(?s)", "(?m)", "(?m)", "", "(?sm)"}[strings.IndexRune("snmpw", flag)]
		case 'g', 'q', 'f':
		default:
			return nil, fmt.Errorf("unknown regular expression flag %q; the usual ones are g, i and n", flag)
		}
	}
	text := fold + lines + translateEscapes(pattern)
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, explain(err, fold+lines)
	}
	re := &Regexp{Global: strings.Contains(flags, "g"), steps: steps(tree)}
	if re.steps > int64(limits.PatternRepeats+2*len(text)) {
		return nil, fmt.Errorf("a regular expression's counts, as in x{1000}, lengthen it by over the limit of %d characters; use + or *", limits.PatternRepeats)
	}
	if re.engine, err = regexp.Compile(text); err != nil {
		return nil, explain(err, fold+lines)
	}
	longest := strings.ContainsAny(pattern, "|?") && !strings.Contains(flags, "f") && !isLazy(tree)
	if longest {
		re.engine.Longest()
	}
	re.resumed = sync.OnceValue(func() *regexp.Regexp { return compileResumed(tree, longest) })
	re.needs, re.exact = required(tree)
	re.folds = slices.ContainsFunc(slices.Concat(re.needs...), func(l Literal) bool { return l.Fold })
	return re, nil
}

func explain(err error, prefix string) error {
	var fault *syntax.Error
	if !errors.As(err, &fault) {
		return err
	}
	part, hint := strings.TrimPrefix(fault.Expr, prefix), ""
	if strings.HasPrefix(part, "(?") || len(part) == 2 && part[0] == '\\' && part[1]-'1' < 9 {
		hint = "; look-around and back references are not supported"
	}
	return fmt.Errorf("invalid regular expression: %s: `%.80s`%s", fault.Code, part, hint)
}

// translateEscapes spells PostgreSQL's word and end anchors as Go does.
func translateEscapes(pattern string) string {
	text := []byte(pattern)
	for i := 0; i+1 < len(text); i++ {
		if text[i] == '\\' {
			i++
			if k := strings.IndexByte("ymMYZ", text[i]); k >= 0 {
				text[i] = "bbbBz"[k]
			}
		}
	}
	return string(text)
}

func isLazy(re *syntax.Regexp) bool {
	return re.Flags&syntax.NonGreedy != 0 || slices.ContainsFunc(re.Sub, isLazy)
}

// Past these counts, searching for literals would cost more than it saves.
const mostSets, mostAlternatives = 8, 16

// required lists sets of literals such that a match holds one from each, and says
// whether the converse is true.
func required(re *syntax.Regexp) (needs [][]Literal, exact bool) {
	switch re.Op {
	case syntax.OpLiteral:
		return literalRuns(re)
	case syntax.OpCapture, syntax.OpPlus:
		return required(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			needs, _ = required(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			more, _ := required(sub)
			needs = append(needs, more...)
		}
		slices.SortStableFunc(needs, func(a, b []Literal) int { return shortest(b) - shortest(a) })
		needs = needs[:min(len(needs), mostSets)]
	case syntax.OpAlternate:
		var set []Literal
		exact = true
		for _, sub := range re.Sub {
			branch, branchExact := required(sub)
			if len(branch) == 0 || len(set)+len(branch[0]) > mostAlternatives {
				return nil, false
			}
			set, exact = append(set, branch[0]...), exact && branchExact
		}
		needs = [][]Literal{set}
	}
	return needs, exact
}

func shortest(set []Literal) int {
	return len(slices.MinFunc(set, func(a, b Literal) int { return len(a.Text) - len(b.Text) }).Text)
}

// literalRuns breaks a literal at characters that match other bytes than their own.
func literalRuns(re *syntax.Regexp) (needs [][]Literal, exact bool) {
	fold, whole := re.Flags&syntax.FoldCase != 0, string(re.Rune)
	for run := range strings.FieldsFuncSeq(whole, func(r rune) bool { return r == utf8.RuneError || fold && r >= utf8.RuneSelf }) {
		exact = run == whole
		if fold {
			run = Lower(run)
		}
		needs = append(needs, []Literal{{Text: run, Fold: fold}})
	}
	return needs, exact
}

// Literals lists substrings of every text that passes MayMatch.
func (re *Regexp) Literals() []Literal {
	var literals []Literal
	for _, set := range re.needs {
		if len(set) == 1 {
			literals = append(literals, set[0])
		}
	}
	return literals
}

// MayMatch looks for the required literals. If it is false there is no match; if
// Exact is true too, there is one.
func (re *Regexp) MayMatch(s string, scratch *[]byte) bool {
	var lower string
	if re.folds {
		*scratch = AppendLower((*scratch)[:0], s)
		lower = batch.View(*scratch)
	}
	for _, set := range re.needs {
		if !holdsOne(s, lower, set) {
			return false
		}
	}
	return true
}

// Exact reports whether MayMatch is the whole answer.
func (re *Regexp) Exact() bool { return re.exact }

// FromSimilar translates a pattern of SIMILAR TO into a regular expression.
func FromSimilar(dst []byte, pattern, escape string) ([]byte, error) {
	if utf8.RuneCountInString(escape) > 1 {
		return nil, errEscapeLength
	}
	dst = append(dst, "^(?:"...)
	escaped, inClass := false, false
	for _, r := range pattern {
		switch {
		case escaped:
			dst, escaped = utf8.AppendRune(append(dst, '\\'), r), false
		case string(r) == escape:
			escaped = true
		case inClass || r == '[':
			dst, inClass = utf8.AppendRune(dst, r), r != ']'
		case r == '%':
			dst = append(dst, ".*"...)
		case r == '_':
			dst = append(dst, '.')
		case r == '(':
			dst = append(dst, "(?:"...)
		case strings.ContainsRune(`\.^$`, r):
			dst = append(dst, '\\', byte(r))
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, ")$"...), nil
}
