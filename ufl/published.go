package ufl

import (
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/ufl/syntax"
)

// read may leave out the layout and the columns, for the client to look up.
type read struct {
	Table      syntax.Label      `parser:"@@"`
	Key        *syntax.Label     `parser:"( 'by' @@"`
	Keys       *syntax.Arguments `parser:"  ('in' @@)?"`
	Index      *syntax.Label     `parser:"| 'index' @@"`
	Low        syntax.Expr       `parser:"  ('from' @@)?"`
	High       syntax.Expr       `parser:"  ('to' @@)?"`
	Replicated bool              `parser:"| @'replicated' )?"`
	Schema     *schema           `parser:"@@?"`
}

type fetch struct {
	Table   syntax.Label `parser:"@@"`
	Column  syntax.Label `parser:"'by' @@"`
	Value   syntax.Expr  `parser:"'=' @@"`
	On      syntax.Expr  `parser:"('on' @@)?"`
	Listed  bool         `parser:"( @'as' '('"`
	Columns []*fetched   `parser:"  (@@ (',' @@)*)? ')' )?"`
}

type fetched struct {
	Name syntax.Label  `parser:"@@"`
	Type syntax.Type   `parser:"@@"`
	As   *syntax.Label `parser:"('as' @@)?"`
}

func (b *builder) readTable(r *read) (_ opgraph.Spec, err error) {
	spec := &opgraph.Read{Table: r.Table.Name, Replicated: r.Replicated}
	if r.Key != nil {
		spec.Key = r.Key.Name
	}
	if r.Index != nil {
		spec.Index = r.Index.Name
	}
	if r.Keys != nil {
		if r.Keys.Named != nil {
			return nil, expr.Errorf(r.Keys.Named[0].Name.Pos, "keys have no names; write: in (1, 2)")
		}
		keys, err := b.List(r.Keys.Args)
		if err != nil {
			return nil, err
		}
		spec.Keys = append([]*expr.Expr{}, keys...)
	}
	if spec.Low, err = b.Convert(r.Low); err != nil {
		return nil, err
	}
	if spec.High, err = b.Convert(r.High); err != nil {
		return nil, err
	}
	spec.Columns, err = r.Schema.typed()
	return spec, err
}

func (b *builder) fetch(kind opgraph.JoinKind, f *fetch) (_ opgraph.Spec, err error) {
	spec := &opgraph.Fetch{Table: f.Table.Name, Column: f.Column.Name, Kind: kind}
	if f.Listed {
		spec.Columns = make([]opgraph.Fetched, len(f.Columns))
	}
	for i, c := range f.Columns {
		spec.Columns[i] = opgraph.Fetched{Column: batch.Column{Name: c.Name.Name, Type: c.Type.Type}, As: c.Name.Name}
		if c.As != nil {
			spec.Columns[i].As = c.As.Name
		}
	}
	if spec.Value, err = b.Convert(f.Value); err != nil {
		return nil, err
	}
	spec.On, err = b.Convert(f.On)
	return spec, err
}

func readText(r *opgraph.Read) string {
	text := "read " + expr.QuoteName(r.Table)
	switch {
	case r.Keys != nil:
		text += " by " + expr.QuoteName(r.Key) + " in (" + commas(r.Keys, exprText) + ")"
	case r.Key != "":
		text += " by " + expr.QuoteName(r.Key)
	case r.Index != "":
		text += " index " + expr.QuoteName(r.Index) + clause(" from ", exprText(r.Low)) + clause(" to ", exprText(r.High))
	case r.Replicated:
		text += " replicated"
	}
	if r.Columns != nil {
		text += schemaText(r.Columns)
	}
	return text
}

func fetchText(f *opgraph.Fetch) string {
	text := kindText(f.Kind) + "fetch " + expr.QuoteName(f.Table) + " by " + expr.QuoteName(f.Column) + " = " + exprText(f.Value) +
		clause(" on ", exprText(f.On))
	if f.Columns == nil {
		return text
	}
	return text + " as (" + commas(f.Columns, func(c opgraph.Fetched) string {
		if c.As == c.Name {
			return columnText(c.Column)
		}
		return columnText(c.Column) + alias(c.As)
	}) + ")"
}
