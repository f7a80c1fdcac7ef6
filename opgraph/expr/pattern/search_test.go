package pattern

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func TestStoppableSearchAgreesWithTheLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	some := func(most int, parts ...string) (text string) {
		for range r.IntN(most + 1) {
			text += parts[r.IntN(len(parts))]
		}
		return text
	}
	for range 8000 {
		text := some(6, "a", "ab", "é", "|", "(a)", "(b*)", "*", "+", "?", ".", "^", "$", `\b`, `\B`, `\Q`)
		re, err := CompileRegexp(text, some(1, "f", "n", "i"))
		if err != nil {
			continue
		}
		for range 5 {
			s, most := some(8, "a", "a", "b", "é", " ", "\n", "\xff"), 1+r.IntN(12)
			got, want := re.findEach(s, most, func() bool { return false }), re.engine.FindAllStringSubmatchIndex(s, most)
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("%s in %q: got %v, want %v", re.engine, s, got, want)
			}
		}
	}
}

func TestLongSearchesStop(t *testing.T) {
	s := strings.Repeat("a", 1<<20)
	wide, _ := CompileRegexp("(a{1,30}){1,30}[bc]", "")
	restless, _ := CompileRegexp("a*b|a", "")
	like, _ := CompileLike("%"+strings.Repeat("a_", 1<<17)+"b%", "", false)
	for name, search := range map[string]func(Stop){
		"Match":   func(stop Stop) { wide.Match(s, stop) },
		"Find":    func(stop Stop) { wide.Find(s, stop) },
		"FindAll": func(stop Stop) { restless.FindAll(s, len(s), stop) },
		"LIKE":    func(stop Stop) { like.Matcher()(s, stop) },
	} {
		asked := 0
		if search(func() bool { asked++; return asked >= 3 }); asked != 3 {
			t.Errorf("%s asked %d times whether to stop, and was told to at the third", name, asked)
		}
	}
}

func TestCountsCannotSwellAPattern(t *testing.T) {
	if _, err := CompileRegexp("("+strings.Repeat("ab", 400)+"){1000}", ""); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
	for _, text := range []string{`^.{1000}x.{1,1000}(\d{1,3}\.){3}`, strings.Repeat("(a.)*|", 10_000)} {
		if _, err := CompileRegexp(text, ""); err != nil {
			t.Error(err)
		}
	}
}
