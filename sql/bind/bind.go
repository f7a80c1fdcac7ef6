// Package bind resolves a query's names and types, and gives its logical form.
//
// It follows PostgreSQL's rules of scope. A subquery becomes a join, which is
// dependent if the subquery is correlated. A right join becomes a left one. Every
// fault in the query is an *expr.Error at the place in the text that causes it.
package bind

import (
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/profile"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/syntax"
)

// Stats is a table's columns and estimates of its size.
type Stats struct {
	Columns     batch.Schema
	Rows, Bytes int64
	// Distinct counts the values of each column. It is nil, or holds zero, where
	// that is not known.
	Distinct []int64
	// Profiles has one for each column, or is nil.
	Profiles []profile.Profile
}

// Catalog is the tables that a query may name.
type Catalog struct {
	Tables []opgraph.Table
	Inputs map[string]Stats
	// Describe is called once for each reference to a table with no fixed columns.
	Describe func(opgraph.TableRef) (Stats, error)
	// Published gives nil if no published table has that name.
	Published      func(name string) (*Published, error)
	PublishedNames func() ([]string, error)
	Hosts          int
}

type binder struct {
	*logical.Query
	catalog   Catalog
	described map[string]Stats
	// subqueries holds, by the column that is to have its value, each subquery
	// that is not yet joined to its query.
	subqueries map[logical.ID]*subquery
	// sources counts the tables, subqueries and windows so far.
	sources int
	// recursing counts the recursive queries that are being bound.
	recursing int
}

// relation is a bound query or table.
type relation struct {
	node *logical.Node
	cols []column
	// order is what the rows are sorted by, if anything.
	order []opgraph.SortKey
	// constant marks one row whose columns are all literals. It may have no node.
	constant bool
	// working marks a recursive query's reading of itself.
	working bool
}

// column is a column under the name that a query knows it by.
type column struct {
	name string
	id   logical.ID
	// hidden keeps it out of *.
	hidden bool
	// literal is its value if it is a constant, whose type a set operation may settle.
	literal *expr.Expr
}

func idsOf(cols []column) []logical.ID {
	ids := make([]logical.ID, len(cols))
	for i, c := range cols {
		ids[i] = c.id
	}
	return ids
}

func newBinder(q *logical.Query, catalog Catalog) *binder {
	return &binder{Query: q, catalog: catalog, described: map[string]Stats{}, subqueries: map[logical.ID]*subquery{}}
}

// Query binds a query, adding its columns to q.
func Query(q *logical.Query, query *syntax.Query, catalog Catalog) (logical.Output, error) {
	b := newBinder(q, catalog)
	rel, err := b.query(query, &scope{})
	if err != nil {
		return logical.Output{}, err
	}
	if len(rel.cols) == 0 {
		return logical.Output{}, expr.Errorf(posOf(query.First.Pos), "the query selects no columns: it names none, or its files hold no readable record")
	}
	var texts []logical.Item
	for i, c := range rel.cols {
		if b.Column(c.id).Type == batch.NullType {
			texts = append(texts, b.Define(labelOf(c.name), logical.Null(batch.TextType)))
			rel.cols[i].id = texts[len(texts)-1].ID
		}
	}
	rel.node = rel.node.With(texts...)
	return rel.output(), nil
}

// Table binds a table alone, with even the columns that * leaves out.
func Table(q *logical.Query, table *syntax.Table, catalog Catalog) (logical.Output, error) {
	rel, err := newBinder(q, catalog).table(table, table.Name.Name, &scope{})
	if err != nil {
		return logical.Output{}, err
	}
	return rel.output(), nil
}

func (r *relation) output() logical.Output {
	return logical.Output{Node: r.node, Cols: idsOf(r.cols), Names: namesOf(r.cols)}
}

// countSource refuses a query that is sure to be too large, before time is spent on it.
func (b *binder) countSource(pos expr.Pos) error {
	if b.sources++; b.sources > limits.Operators {
		return expr.Errorf(pos, "the query has more than %d tables, subqueries and windows", limits.Operators)
	}
	return b.checkColumns(pos, 0)
}

func (b *binder) checkColumns(pos expr.Pos, width int) error {
	switch {
	case width > limits.Columns:
		return expr.Errorf(pos, "this gives more than %d columns", limits.Columns)
	case b.Size() > limits.QueryColumns:
		return expr.Errorf(pos, "the query's tables and expressions have more than %d columns in all", limits.QueryColumns)
	}
	return nil
}
