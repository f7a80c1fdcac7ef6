package expr

import (
	"math"
	"slices"

	"github.com/pierql/pier/opgraph/batch"
)

// Walk visits e and, wherever visit returns true, the arguments. A nil e has no nodes.
func (e *Expr) Walk(visit func(*Expr) bool) {
	if e != nil && visit(e) {
		for _, arg := range e.Args {
			arg.Walk(visit)
		}
	}
}

// Rewrite copies e from the leaves up. It hands change each copy, with its
// arguments already rewritten, to alter or replace; nil keeps it.
func (e *Expr) Rewrite(change func(*Expr) *Expr) *Expr {
	if e == nil {
		return nil
	}
	copied := *e
	copied.Args = slices.Clone(e.Args)
	for i, arg := range e.Args {
		copied.Args[i] = arg.Rewrite(change)
	}
	if changed := change(&copied); changed != nil {
		return changed
	}
	return &copied
}

// Columns lists the columns that e reads, once each, in order of appearance.
func (e *Expr) Columns() []string {
	var names []string
	seen := map[string]bool{}
	e.Walk(func(n *Expr) bool {
		if n.Op == OpColumn && !seen[n.Name] {
			seen[n.Name] = true
			names = append(names, n.Name)
		}
		return true
	})
	return names
}

// Equal reports whether two expressions are written alike. It ignores positions
// in the text and among the columns.
func Equal(a, b *Expr) bool {
	switch {
	case a == b:
		return true
	case a == nil || b == nil || a.Op != b.Op || a.Name != b.Name || a.Op == OpCast && a.Type != b.Type:
		return false
	default:
		return identical(a.Value, b.Value) && slices.EqualFunc(a.Args, b.Args, Equal)
	}
}

func identical(x, y batch.Value) bool {
	sameFloat := math.Float64bits(x.Float) == math.Float64bits(y.Float) || math.IsNaN(x.Float) && math.IsNaN(y.Float)
	x.Float, y.Float = 0, 0
	return sameFloat && x == y
}

// Conjuncts lists the terms that AND joins in e. A nil e has none.
func Conjuncts(e *Expr) []*Expr {
	var terms []*Expr
	e.Walk(func(n *Expr) bool {
		if !n.isCall("and") {
			terms = append(terms, n)
		}
		return n.isCall("and")
	})
	return terms
}

// And joins the terms that are not nil, and is nil if there are none. It is bound
// if they are.
func And(terms ...*Expr) *Expr {
	var flat []*Expr
	for _, term := range terms {
		flat = append(flat, Conjuncts(term)...)
	}
	switch len(flat) {
	case 0:
		return nil
	case 1:
		return flat[0]
	default:
		return &Expr{Op: OpCall, Name: "and", Args: flat, Type: batch.BoolType, Pos: flat[0].Pos}
	}
}

func (e *Expr) contains(match func(*Expr) bool) bool {
	found := false
	e.Walk(func(n *Expr) bool {
		found = found || match(n)
		return !found
	})
	return found
}

// CanFail reports whether some row could make a bound expression fail, other than
// by the limits on size. Such an expression must not be moved ahead of a filter.
func (e *Expr) CanFail() bool {
	return e.contains(func(n *Expr) bool {
		if _, special := specialForms[n.Name]; n.Op != OpCast && (n.Op != OpCall || special) {
			return false
		}
		k, err := n.kernel(false)
		return err != nil || !k.Total
	})
}

// Volatile reports whether e may give two answers for one row.
func (e *Expr) Volatile() bool {
	return e.contains(func(n *Expr) bool { return n.isCall("random") })
}

// isVolatileCall also counts a now() that has not been given its value.
func (e *Expr) isVolatileCall() bool { return e.isCall("random") || e.isCall("now") }
