package bind

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/syntax"
)

// Published describes a published table, without its hidden columns.
type Published struct {
	Stats
	// Key and Indexes name columns.
	Key        string
	Indexes    []string
	Replicated bool
}

// published binds a table that nothing else has the name of.
func (b *binder) published(t *syntax.Table, alias string, s *scope) (*relation, error) {
	table, err := b.catalog.Published(t.Name.Name)
	switch {
	case err != nil:
		return nil, err
	case table == nil:
		return nil, b.unknownTable(t, s)
	case t.Arguments != nil:
		return nil, expr.Errorf(t.Name.Pos, "%s takes no arguments", t.Name.Name)
	}
	scan := &logical.Scan{Source: logical.Published, Label: t.Name.Name, Rows: float64(table.Rows), Measured: true, Replicated: table.Replicated}
	scan.Table = t.Name.Name
	stats := table.Stats
	stats.Columns = append(slices.Clip(stats.Columns), batch.Column{Name: opgraph.PublisherColumn, Type: batch.TextType})
	rel := b.scan(scan, stats, 1, alias)
	for _, c := range rel.cols {
		if c.name == table.Key {
			scan.Key = c.id
		}
		if slices.Contains(table.Indexes, c.name) {
			scan.Indexes = append(scan.Indexes, c.id)
		}
	}
	scan.Row = b.Add(logical.Column{Name: opgraph.RowColumn, Table: alias, Type: batch.IntType, Distinct: scan.Rows, Rows: scan.Rows})
	return rel, nil
}
