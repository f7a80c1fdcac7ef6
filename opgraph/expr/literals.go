package expr

import (
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/pattern"
)

// Literal is a substring that a text must hold. With Fold it is in lower case, and
// the text may hold its ASCII letters in either case.
type Literal = pattern.Literal

// RequiredLiterals lists substrings that a text column must hold, all of them, for
// a bound filter to be true. None is empty.
func RequiredLiterals(filter *Expr, column string) []Literal {
	var all []Literal
	for _, term := range Conjuncts(filter) {
		subject, literals := literalsOf(term)
		recased := subject != nil && (subject.isCall("lower") || subject.isCall("upper"))
		if recased {
			subject = subject.Args[0]
		}
		if subject == nil || subject.Op != OpColumn || subject.Name != column || subject.Type != batch.TextType {
			continue
		}
		for _, l := range literals {
			if recased {
				l = Literal{Text: pattern.Lower(l.Text), Fold: true}
			}
			if l.Text != "" {
				all = append(all, l)
			}
		}
	}
	return all
}

// literalsOf gives what a term tests, and what that must hold.
func literalsOf(term *Expr) (subject *Expr, literals []Literal) {
	if term.Op != OpCall || len(term.Args) < 2 {
		return nil, nil
	}
	subject, rest := term.Args[0], term.Args[1:]
	if term.Name == "=" && subject.Op == OpConst {
		subject, rest = term.Args[1], term.Args[:1]
	}
	for _, arg := range rest {
		if arg.constant() == nil {
			return nil, nil
		}
	}
	text, option := rest[0].Value.Str, func(absent string) string {
		if len(rest) > 1 {
			return rest[1].Value.Str
		}
		return absent
	}
	flags := ""
	switch term.Name {
	case "=", "starts_with", "^@", "ends_with", "contains":
		return subject, []Literal{{Text: text}}
	case ">":
		if subject.isCall("strpos") && rest[0].Value.Int >= 0 {
			return literalsOf(Call("contains", subject.Args...))
		}
	case "like", "ilike":
		if like, err := pattern.CompileLike(text, option(`\`), term.Name == "ilike"); err == nil {
			return subject, like.Literals()
		}
	case "~*":
		flags = "i"
		fallthrough
	case "~", "regexp_like":
		if re, err := pattern.CompileRegexp(text, option(flags)); err == nil {
			return subject, re.Literals()
		}
	}
	return nil, nil
}
