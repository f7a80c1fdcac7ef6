// Package logical is the relational algebra that a query is bound to and
// rewritten in.
//
// Every column has one ID in the whole query, and one operator defines it.
// Operators that compute columns add them to their input's, so nothing is ever
// renamed and an expression means the same wherever its columns are to be had.
// Nodes are not changed once they are made.
package logical

import (
	"slices"
	"strconv"
	"time"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/profile"
	"github.com/pierql/pier/opgraph/expr"
)

// ID names a column. The zero ID is no column.
type ID int

// Column is what is known of a column.
type Column struct {
	// Name and Table are for people to read. Neither is unique.
	Name, Table string
	Type        batch.Type
	// Distinct estimates the number of values. It is zero if that is not known.
	Distinct float64
	// Rows is the size of the table that it comes from, if Distinct is known.
	Rows float64
	// Profile is nil if that is not known.
	Profile *profile.Profile
}

// Query holds a query's columns.
type Query struct {
	// Now is the value of now().
	Now     time.Time
	columns []Column
	refs    []*expr.Expr
}

// Add defines a column.
func (q *Query) Add(c Column) ID {
	q.columns = append(q.columns, c)
	q.refs = append(q.refs, nil)
	return ID(len(q.columns))
}

// Copy defines a column like another.
func (q *Query) Copy(id ID) ID { return q.Add(q.Column(id)) }

// Define makes a column to hold the value of e.
func (q *Query) Define(name string, e *expr.Expr) Item {
	return Item{ID: q.Add(Column{Name: name, Type: e.Type}), Expr: e}
}

// Rename gives a computed column a better name.
func (q *Query) Rename(id ID, name string) { q.columns[id-1].Name = name }

// Column looks a column up.
func (q *Query) Column(id ID) Column { return q.columns[id-1] }

// Size is the number of columns defined so far.
func (q *Query) Size() int { return len(q.columns) }

// Ref is the expression that reads a column. Its Index is the ID, and its Name
// is unique in the query.
func (q *Query) Ref(id ID) *expr.Expr {
	if q.refs[id-1] == nil {
		c := q.Column(id)
		q.refs[id-1] = &expr.Expr{Op: expr.OpColumn, Name: c.Name + "#" + strconv.Itoa(int(id)), Type: c.Type, Index: int(id)}
	}
	return q.refs[id-1]
}

// Refs is Ref for each of ids.
func (q *Query) Refs(ids []ID) []*expr.Expr {
	refs := make([]*expr.Expr, len(ids))
	for i, id := range ids {
		refs[i] = q.Ref(id)
	}
	return refs
}

// Set is a set of columns, in order. Its methods leave their operands alone.
type Set []ID

// SetOf makes a set.
func SetOf(ids ...ID) Set {
	s := slices.Clone(ids)
	slices.Sort(s)
	return slices.Compact(s)
}

// Has reports whether id is in s.
func (s Set) Has(id ID) bool {
	_, found := slices.BinarySearch(s, id)
	return found
}

// Union is the columns in s or t.
func (s Set) Union(t Set) Set {
	if len(s) == 0 {
		return t
	}
	if len(t) == 0 {
		return s
	}
	both := make(Set, 0, len(s)+len(t))
	for len(s) > 0 && len(t) > 0 {
		least := min(s[0], t[0])
		both = append(both, least)
		if s[0] == least {
			s = s[1:]
		}
		if t[0] == least {
			t = t[1:]
		}
	}
	return append(append(both, s...), t...)
}

// Intersect is the columns in both s and t.
func (s Set) Intersect(t Set) Set {
	if len(t) < len(s) {
		s, t = t, s
	}
	return s.where(t, true)
}

// Minus is the columns in s and not in t.
func (s Set) Minus(t Set) Set { return s.where(t, false) }

func (s Set) where(t Set, in bool) Set {
	var kept Set
	for _, id := range s {
		if t.Has(id) == in {
			kept = append(kept, id)
		}
	}
	return kept
}

// Within reports whether all of s is in t.
func (s Set) Within(t Set) bool {
	return !slices.ContainsFunc(s, func(id ID) bool { return !t.Has(id) })
}

// Meets reports whether s and t have a column in common.
func (s Set) Meets(t Set) bool {
	if len(t) < len(s) {
		s, t = t, s
	}
	return slices.ContainsFunc(s, t.Has)
}
