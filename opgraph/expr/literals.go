package expr

import "github.com/pierql/pier/opgraph/expr/scalar"

// Literal is a substring that a text must hold. With Fold it is ASCII in lower
// case, and the text may hold it in any case.
type Literal = scalar.Literal

// RequiredLiterals lists substrings that a text column must hold, all of them, for
// a bound filter to be true.
func RequiredLiterals(filter *Expr, column string) []Literal { return nil }
