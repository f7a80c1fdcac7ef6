package bind

import (
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pierql/pier/opgraph/expr"
	ufl "github.com/pierql/pier/ufl/syntax"
)

// scope is the names that can be used at some place in a query.
type scope struct {
	parent *scope
	visible
	// cte is the one common table that the scope adds, if any.
	cte *commonTable
	// block is the SELECT whose clauses see this scope, if they do.
	block *block
}

// visible is what some tables of a FROM clause offer.
type visible struct {
	tables []namedTable
	// cols is the columns that need no prefix, in the order of *.
	cols []column
}

type namedTable struct {
	name ufl.Ident
	cols []column
	// unaliased marks a table with arguments, whose name two may share unless it is used.
	unaliased bool
}

func posOf(p lexer.Position) expr.Pos { return ufl.Pos(p) }

func namesOf(cols []column) []string {
	names := make([]string, len(cols))
	for i, c := range cols {
		names[i] = c.name
	}
	return names
}

func (t namedTable) sameName(other namedTable) bool { return t.name.Name == other.name.Name }

func twoTables(pos expr.Pos, t namedTable) error {
	return expr.Errorf(pos, "two tables are named %q; give one an alias", t.name.Name)
}

// beside is what v and other offer together.
func (v visible) beside(other visible) (visible, error) {
	for _, t := range other.tables {
		if !t.unaliased && slices.ContainsFunc(v.tables, t.sameName) {
			return v, twoTables(t.name.Pos, t)
		}
	}
	return visible{tables: slices.Concat(v.tables, other.tables), cols: slices.Concat(v.cols, other.cols)}, nil
}

// find looks for the one column of a name. It gives -1 if there is none.
func find(cols []column, name string, pos expr.Pos) (int, error) {
	found := -1
	for i := range cols {
		if cols[i].name != name {
			continue
		}
		if found >= 0 {
			return 0, expr.Errorf(pos, "the column %q is ambiguous; put its table's name before it", name)
		}
		found = i
	}
	return found, nil
}

// column resolves a name, from the innermost query outwards.
func (s *scope) column(name *ufl.Name) (column, error) {
	last, pos := name.Parts[len(name.Parts)-1], name.Position()
	if len(name.Parts) > 1 {
		cols, err := s.table(name, name.Parts[:len(name.Parts)-1])
		if err != nil {
			return column{}, err
		}
		i, err := find(cols, last, pos)
		if i < 0 {
			return column{}, expr.Errorf(pos, "%s has no column %q%s", name.Parts[0], last, suggestColumn(last, cols))
		}
		return cols[i], err
	}
	for in := s; in != nil; in = in.parent {
		if i, err := find(in.cols, last, pos); i >= 0 {
			return in.cols[i], err
		}
	}
	if s.block != nil && s.block.hasAlias(last) {
		return column{}, expr.Errorf(pos, "there is no column %q; a name from the select list can stand only by itself in GROUP BY or ORDER BY, "+
			"so repeat its expression here", last)
	}
	hint := suggestColumn(last, s.allColumns())
	if hint == "" && expr.QuoteName(last) != last {
		hint = "; a text goes in single quotes, as in " + expr.QuoteString(last)
	}
	return column{}, expr.Errorf(pos, "there is no column %q%s", last, hint)
}

func (s *scope) allColumns() (all []column) {
	for in := s; in != nil; in = in.parent {
		all = append(all, in.cols...)
	}
	return all
}

func suggestColumn(name string, cols []column) string {
	names := namesOf(cols)
	if i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) }); i >= 0 && expr.QuoteName(names[i]) != names[i] {
		return "; did you mean " + expr.QuoteName(names[i]) + "? A name keeps its capitals only in double quotes"
	}
	return expr.Suggest(name, names)
}

// table finds the columns of the table that the prefix of a name stands for.
func (s *scope) table(name *ufl.Name, prefix []string) ([]column, error) {
	var known []string
	for in := s; in != nil; in = in.parent {
		for i, t := range in.tables {
			switch {
			case len(prefix) > 1 || t.name.Name != prefix[0]:
				known = append(known, t.name.Name)
			case slices.ContainsFunc(in.tables[i+1:], t.sameName):
				return nil, twoTables(name.Position(), t)
			default:
				return t.cols, nil
			}
		}
	}
	table, hint := strings.Join(prefix, "."), ""
	if whole := strings.Join(name.Parts, "."); slices.Contains(namesOf(s.allColumns()), whole) {
		hint = "; if the dot is part of the column's name, write " + expr.QuoteName(whole)
	} else if hint = expr.Suggest(table, known); hint == "" && len(known) > 0 {
		hint = "; the tables here are " + strings.Join(known[:min(len(known), 8)], ", ")
	}
	return nil, expr.Errorf(name.Position(), "there is no table %q in this part of the query%s", table, hint)
}

// star lists the columns that * or t.* stands for.
func (s *scope) star(name *ufl.Name) ([]column, error) {
	cols := s.cols
	if len(name.Parts) > 0 {
		var err error
		if cols, err = s.table(name, name.Parts); err != nil {
			return nil, err
		}
	} else if len(cols) == 0 {
		return nil, expr.Errorf(name.Position(), "* stands for no column: the query has no FROM clause, or its table is an empty file")
	}
	return shown(cols), nil
}

func shown(cols []column) []column {
	return slices.DeleteFunc(slices.Clone(cols), func(c column) bool { return c.hidden })
}

// renamed is cols with new names for the first of those that * shows.
func renamed(cols []column, table ufl.Ident, names []string) ([]column, error) {
	if have := len(shown(cols)); len(names) > have {
		return nil, expr.Errorf(table.Pos, "%s has %d columns, but %d names are given for them", table.Name, have, len(names))
	}
	cols = slices.Clone(cols)
	for i := range cols {
		if cols[i].literal = nil; len(names) > 0 && !cols[i].hidden {
			cols[i].name, names = names[0], names[1:]
		}
	}
	return cols, nil
}
