package pattern_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/pierql/pier/opgraph/expr/pattern"
)

func randomText(r *rand.Rand, most int, parts ...string) string {
	var text strings.Builder
	for range r.IntN(most + 1) {
		text.WriteString(parts[r.IntN(len(parts))])
	}
	return text.String()
}

func holdsAll(s string, literals []pattern.Literal) bool {
	for _, l := range literals {
		if !strings.Contains(s, l.Text) && (!l.Fold || !strings.Contains(strings.ToLower(s), l.Text)) {
			return false
		}
	}
	return true
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 4000 {
		text, fold := randomText(r, 6, "a", "B", "é", "%", "%", "_", `\_`), r.IntN(2) == 0
		source := "^" + strings.NewReplacer(`\_`, "_", "_", ".", "%", ".*").Replace(text) + "$"
		if fold {
			source = "(?i)" + source
		}
		like, err := pattern.CompileLike(text, `\`, fold)
		if err != nil {
			t.Fatal(err)
		}
		model, match := regexp.MustCompile(source), like.Matcher()
		for range 20 {
			s := randomText(r, 6, "a", "a", "b", "B", "é", "_")
			if want := model.MatchString(s); match(s, never) != want || want && !holdsAll(s, like.Literals()) {
				t.Fatalf("%q LIKE %q (fold %v) should be %v", s, text, fold, want)
			}
		}
	}
}

func never() bool { return false }

func TestRequiredLiteralsRejectNoMatch(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 8000 {
		text := randomText(r, 7, "a", "ab", "B", "é", "|", "|", "(", ")", "(?i:", "*", "+", "?", "{2}", "{0,1}", ".", "^", "[ab]")
		re, err := pattern.CompileRegexp(text, randomText(r, 1, "i"))
		if err != nil {
			continue
		}
		var scratch []byte
		for range 20 {
			s := randomText(r, 6, "a", "A", "b", "B", "é", "É")
			want, may := re.Match(s, never), re.MayMatch(s, &scratch)
			if want && (!may || !holdsAll(s, re.Literals())) || re.Exact() && may != want {
				t.Fatalf("%q ~ %s is %v, but MayMatch is %v", s, text, want, may)
			}
		}
	}
}

func TestCaseChangesOnlyASCIILetters(t *testing.T) {
	for c := range 256 {
		lower, upper := byte(c), byte(c)
		if 'A' <= c && c <= 'Z' || 'a' <= c && c <= 'z' {
			lower, upper = lower|0x20, upper&^0x20
		}
		eleven := func(c byte) string { return strings.Repeat(string([]byte{c}), 11) }
		if s := eleven(byte(c)); pattern.Lower(s) != eleven(lower) || string(pattern.AppendUpper(nil, s)) != eleven(upper) {
			t.Errorf("byte %#x", c)
		}
	}
}
