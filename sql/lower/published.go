package lower

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/memo"
)

// stored is a column as its table has it.
func (l *lowering) stored(id logical.ID) batch.Column {
	c := l.query.Column(id)
	return batch.Column{Name: c.Name, Type: c.Type}
}

// read leaves a replicated table to be absorbed by the opgraph that it is joined in.
func (l *lowering) read(p *memo.Plan) *stream {
	access, wanted := p.Access, p.Cols
	read := &opgraph.Read{Table: access.Table.Table, Keys: access.Values, Low: access.Low, High: access.High, Columns: batch.Schema{}}
	switch {
	case access.By == 0:
		read.Replicated = true
	case access.Indexed:
		read.Index = l.stored(access.By).Name
	default:
		read.Key = l.stored(access.By).Name
	}
	if access.Indexed || access.Values != nil {
		wanted = wanted.Union(logical.Set{access.By})
	}
	s := &stream{op: &opgraph.Op{Spec: read}, cols: wanted, subject: access.Table.Label, graph: l.newGraph("read_"+access.Table.Label, opgraph.OnProxy)}
	for _, id := range wanted {
		read.Columns = append(read.Columns, l.stored(id))
	}
	if s.names = read.Columns.Names(); p.Where.Place == memo.OnOwners {
		s.graph.on = opgraph.OnOwners
	}
	return s
}

func (l *lowering) fetch(p *memo.Plan) *stream {
	access, join, taken := p.Access, p.Op.(*logical.Join), names{}
	in := l.keep(l.lower(p.Inputs[0]), p.Inputs[0].Cols, taken)
	fetch := &opgraph.Fetch{Table: access.Table.Table, Column: l.stored(access.By).Name, Kind: join.Kind, Value: in.rewriter()(access.Values[0])}
	out := in.then(fetch)
	wanted := p.Cols.Union(logical.Needs(join)).Intersect(logical.SetOf(access.Table.Cols...)).Minus(p.Inputs[0].Cols)
	for _, id := range wanted.Union(logical.Set{access.By}) {
		column := opgraph.Fetched{Column: l.stored(id), As: fetch.Value.Name}
		if !slices.Contains(in.cols, id) {
			column.As = l.adding(out, taken, id)
		}
		fetch.Columns = append(fetch.Columns, column)
	}
	if fetch.On = expr.And(out.rewriter().Each(join.On)...); !join.GivesRight() {
		out.cols, out.names = in.cols, in.names
	}
	return out
}
