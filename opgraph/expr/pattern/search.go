package pattern

import (
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// Stop is asked, about once in StopSteps steps of a long search, whether to give
// up. A search that gives up returns a result of no meaning.
type Stop func() bool

// StopSteps is a millisecond of work or less.
const StopSteps = 1 << 16

// blindSteps is the most that a search may cost, at worst, and not ask. The usual
// cost is far less, and asking rules out the library's quickest engines.
const blindSteps = 1 << 26

// steps bounds, roughly, the work that an expression does for each character.
func steps(re *syntax.Regexp) int64 {
	n := int64(1)
	if re.Op == syntax.OpLiteral {
		n = int64(len(re.Rune))
	}
	for _, sub := range re.Sub {
		n += steps(sub)
	}
	if re.Op == syntax.OpRepeat {
		n *= int64(max(re.Min, re.Max, 1))
	}
	return max(n, 1)
}

// stoppable is a text that ends early if its search is stopped.
type stoppable struct {
	strings.Reader
	stop       Stop
	each, owed int64 // steps for a character, and since stop was asked
	stopped    bool
}

func (re *Regexp) reader(s string, stop Stop) *stoppable {
	r := &stoppable{stop: stop, each: re.steps}
	r.Reset(s)
	return r
}

func (r *stoppable) ReadRune() (rune, int, error) {
	for r.owed += r.each; r.owed >= StopSteps && !r.stopped; r.owed -= StopSteps {
		r.stopped = r.stop()
	}
	if r.stopped {
		return 0, 0, io.EOF
	}
	return r.Reader.ReadRune()
}

func (re *Regexp) isQuick(s string) bool { return int64(len(s)) <= blindSteps/re.steps }

// Groups counts the parenthesized groups.
func (re *Regexp) Groups() int { return re.engine.NumSubexp() }

// Match reports whether s holds a match.
func (re *Regexp) Match(s string, stop Stop) bool {
	if re.isQuick(s) {
		return re.engine.MatchString(s)
	}
	return re.engine.MatchReader(re.reader(s, stop))
}

// Find gives the start and end of the first match, then of each group, or nil.
func (re *Regexp) Find(s string, stop Stop) []int {
	if re.isQuick(s) {
		return re.engine.FindStringSubmatchIndex(s)
	}
	return re.engine.FindReaderSubmatchIndex(re.reader(s, stop))
}

// FindAll is Find for up to so many successive matches.
func (re *Regexp) FindAll(s string, most int, stop Stop) [][]int {
	// The search for each match may run to the end of the text.
	if n := int64(len(s)); n*n/2 <= blindSteps/re.steps {
		return re.engine.FindAllStringSubmatchIndex(s, most)
	}
	return re.findEach(s, most, stop)
}

// findEach does what the library's FindAll does, which takes no reader.
func (re *Regexp) findEach(s string, most int, stop Stop) (matches [][]int) {
	resumed := re.resumed()
	if resumed == nil {
		return re.engine.FindAllStringSubmatchIndex(s, most)
	}
	r, lastEnd := re.reader(s, stop), -1
	for at, match := 0, re.engine.FindReaderSubmatchIndex(r); match != nil && !r.stopped; {
		if match[1] != lastEnd { // else it is empty, and touches the one before
			matches = append(matches, match)
		}
		if lastEnd = match[1]; lastEnd == len(s) || len(matches) == most {
			break
		}
		_, next := utf8.DecodeRuneInString(s[at:])
		at = max(lastEnd, at+next)
		_, previous := utf8.DecodeLastRuneInString(s[:at])
		r.Reset(s[at-previous:])
		if match = resumed.FindReaderSubmatchIndex(r); match != nil {
			match = match[2:]
		}
		for i, place := range match {
			if place >= 0 {
				match[i] += at - previous
			}
		}
	}
	return matches
}

// compileResumed makes the expression that passes one character first, so that
// ^ and \b see what lies before the place where a search resumes. It gives nil
// if that is past the library's limits.
func compileResumed(tree *syntax.Regexp, longest bool) *regexp.Regexp {
	re, err := regexp.Compile(`(?s:.)(` + tree.String() + `)`)
	if err != nil {
		return nil
	}
	if longest {
		re.Longest()
	}
	return re
}
