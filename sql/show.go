package sql

import (
	"maps"
	"slices"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/bind"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/syntax"
)

func showTables(q *logical.Query, catalog bind.Catalog) (logical.Output, error) {
	published, err := catalog.PublishedNames()
	if err != nil {
		return logical.Output{}, err
	}
	names := slices.AppendSeq(slices.Clone(published), maps.Keys(catalog.Inputs))
	for _, table := range catalog.Tables {
		names = append(names, table.Name)
	}
	slices.Sort(names)
	var rows [][]string
	for _, name := range slices.Compact(names) {
		rows = append(rows, []string{name})
	}
	return texts(q, []string{"name"}, rows), nil
}

func describe(q *logical.Query, what *syntax.Describe, catalog bind.Catalog) (out logical.Output, err error) {
	if what.Table != nil {
		out, err = bind.Table(q, what.Table, catalog)
	} else {
		out, err = bind.Query(q, what.Query, catalog)
	}
	if err != nil {
		return out, err
	}
	var rows [][]string
	for i, id := range out.Cols {
		rows = append(rows, []string{out.Names[i], q.Column(id).Type.String()})
	}
	return texts(q, []string{"name", "type"}, rows), nil
}

// texts is a query that gives some rows of text.
func texts(q *logical.Query, names []string, rows [][]string) logical.Output {
	values := &logical.Values{Rows: make([][]*expr.Expr, len(rows))}
	for _, name := range names {
		values.Cols = append(values.Cols, q.Add(logical.Column{Name: name, Type: batch.TextType}))
	}
	for i, row := range rows {
		for _, text := range row {
			values.Rows[i] = append(values.Rows[i], expr.Const(batch.TextValue(text)))
		}
	}
	return logical.Output{Node: logical.New(values), Cols: values.Cols, Names: names}
}
