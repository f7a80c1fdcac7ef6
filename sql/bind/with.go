package bind

import (
	"slices"

	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/syntax"
)

// commonTable is a table of a WITH clause.
type commonTable struct {
	*syntax.CTE
	// scope is where it was defined.
	scope *scope
	// first is its bound form, and read says that something has taken that.
	first *relation
	read  bool
	// shared is nil if each reader is to have a copy of its own.
	shared *logical.Shared
	// clause is set in a WITH RECURSIVE, and there self while the table is being bound.
	clause *recursiveClause
	self   *selfReference
}

// with binds a WITH clause, and gives the scope that has its tables.
func (b *binder) with(with *syntax.With, s *scope) (*scope, error) {
	if with == nil {
		return s, nil
	}
	tables, defined := make([]*commonTable, len(with.Tables)), map[string]bool{}
	for i, table := range with.Tables {
		if defined[table.Name.Name] {
			return nil, expr.Errorf(table.Name.Pos, "WITH defines %q twice", table.Name.Name)
		}
		defined[table.Name.Name] = true
		if err := b.countSource(table.Name.Pos); err != nil {
			return nil, err
		}
		tables[i] = &commonTable{CTE: table, scope: s}
		s = &scope{parent: s, cte: tables[i]}
	}
	if with.Recursive {
		clause := &recursiveClause{}
		for _, cte := range tables {
			cte.scope, cte.clause = s, clause
		}
	}
	for _, cte := range tables {
		if err := b.define(cte); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// define binds a table, unless one before it in a WITH RECURSIVE has needed it.
func (b *binder) define(cte *commonTable) error {
	if cte.first != nil {
		return nil
	}
	rel, err := b.bindCommonTable(cte)
	if err != nil {
		return err
	}
	if cte.first = rel; len(rel.node.Outer) == 0 && (cte.Materialized || !worthRepeating(rel.node, cte.Inline)) {
		cte.shared = &logical.Shared{Name: cte.Name.Name, Input: rel.node, Materialized: cte.Materialized}
	}
	return nil
}

// worthRepeating reports whether each reader had better compute a result itself.
// Reading a table twice where it lies costs less than moving it to share it.
func worthRepeating(n *logical.Node, asked bool) bool {
	return !n.Contains(func(n *logical.Node) bool {
		switch n.Op.(type) {
		case *logical.Scan, *logical.Filter, *logical.Map:
			return n.Volatile()
		case *logical.Working:
			return true
		}
		return !asked || n.Volatile()
	})
}

func (b *binder) bindCommonTable(cte *commonTable) (rel *relation, err error) {
	if cte.clause != nil {
		rel, err = b.bindMaybeRecursive(cte)
	} else {
		rel, err = b.query(cte.Query, cte.scope)
	}
	if err != nil {
		return nil, err
	}
	rel.cols, err = cte.named(rel.cols)
	return rel, err
}

// named gives its query's columns the names that the table lists.
func (cte *commonTable) named(cols []column) ([]column, error) {
	var names []string
	for _, name := range cte.Columns {
		names = append(names, name.Name)
	}
	return renamed(cols, cte.Name, names)
}

func (b *binder) readCommonTable(cte *commonTable, pos expr.Pos) (*relation, error) {
	if cte.self != nil {
		return b.readSelf(cte, pos)
	}
	if err := b.define(cte); err != nil {
		return nil, err
	}
	again := cte.read
	cte.read = true
	switch {
	case cte.shared == nil && again:
		return b.bindCommonTable(cte)
	case cte.shared == nil:
		return &relation{node: cte.first.node, cols: cte.first.cols, order: cte.first.order}, nil
	}
	from := logical.SetOf(idsOf(cte.first.cols)...)
	rel := &relation{cols: slices.Clone(cte.first.cols)}
	if !again {
		// The first reader, which is often the only one, needs no columns of its own.
		for _, key := range cte.first.order {
			from = from.Union(logical.Reads(key.Expr))
		}
		rel.node, rel.order = logical.New(&logical.Reuse{Shared: cte.shared, Cols: from, From: from}), cte.first.order
		return rel, nil
	}
	var ids []logical.ID
	rel.node, ids = b.Reuse(cte.shared, from)
	for i, c := range rel.cols {
		at, _ := slices.BinarySearch(from, c.id)
		rel.cols[i].id = ids[at]
	}
	return rel, nil
}
