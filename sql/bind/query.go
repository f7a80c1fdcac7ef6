package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/syntax"
	ufl "github.com/pierql/pier/ufl/syntax"
)

// tail is the clauses that end a query.
type tail struct {
	orderBy []ufl.SortKey
	// cut has no keys yet.
	cut      logical.Sort
	withTies bool
}

func (b *binder) query(q *syntax.Query, s *scope) (*relation, error) {
	s, err := b.with(q.With, s)
	if err != nil {
		return nil, err
	}
	end, err := b.tail(q)
	if err != nil {
		return nil, err
	}
	if q.First.Select != nil && q.Rest == nil {
		return b.selection(q.First, end, s)
	}
	rel, err := b.setOperations(q.First, q.Rest, s)
	if err != nil || end.orderBy == nil && !end.cut.Cuts() {
		return rel, err
	}
	k := b.newBlock(s, visible{cols: rel.cols}, rel.node)
	var list []output
	for _, c := range rel.cols {
		list = append(list, output{name: c.name, value: b.Ref(c.id)})
	}
	order, err := k.orderBy(end.orderBy, list)
	if err != nil {
		return nil, err
	}
	return k.finish(list, order, end)
}

func (b *binder) tail(q *syntax.Query) (end tail, err error) {
	end = tail{orderBy: q.OrderBy, cut: logical.Sort{Limit: -1}}
	seen := map[string]bool{}
	for _, limit := range q.Limits {
		clause := "LIMIT"
		switch {
		case limit.Offset != nil:
			clause = "OFFSET"
			end.cut.Offset, err = b.rowCount(clause, limit.Offset, 0)
		case limit.Fetch != nil:
			if end.cut.Limit, end.withTies = 1, limit.Fetch.WithTies; limit.Fetch.Count != nil {
				end.cut.Limit, err = b.rowCount("FETCH", limit.Fetch.Count, -1)
			}
		case limit.Count != nil:
			end.cut.Limit, err = b.rowCount(clause, limit.Count, -1)
		}
		switch {
		case err != nil:
			return end, err
		case seen[clause]:
			return end, expr.Errorf(posOf(limit.Pos), "a query can have only one %s", clause)
		case end.withTies && q.OrderBy == nil:
			return end, expr.Errorf(posOf(limit.Pos), "WITH TIES needs an ORDER BY")
		}
		seen[clause] = true
	}
	return end, nil
}

func (b *binder) rowCount(clause string, e ufl.Expr, ifNull int64) (int64, error) {
	notConstant := expr.Errorf(e.Position(), "%s must be a constant number", clause)
	count, err := (&ufl.Converter{
		Name:     func(*ufl.Name) (*expr.Expr, error) { return nil, notConstant },
		Subquery: func(*ufl.Subquery) (*expr.Expr, error) { return nil, notConstant },
	}).Convert(e)
	if err != nil {
		return 0, err
	}
	switch count, err = b.Bind(expr.Cast(count, batch.IntType)); {
	case err != nil:
		return 0, err
	case count.Op != expr.OpConst:
		return 0, notConstant
	case count.Value.Null:
		return ifNull, nil
	case count.Value.Int < 0:
		return 0, expr.Errorf(e.Position(), "%s cannot be negative", clause)
	}
	return count.Value.Int, nil
}

func (b *binder) term(t *syntax.Term, s *scope) (*relation, error) {
	switch {
	case t.Select != nil:
		return b.selection(t, tail{cut: logical.Sort{Limit: -1}}, s)
	case t.Nested != nil:
		return b.query(t.Nested, s)
	case t.Values != nil:
		return b.values(t.Values, s)
	}
	rel, err := b.table(t.Table, t.Table.Name.Name, s)
	if err == nil {
		rel.cols, rel.working = shown(rel.cols), false
	}
	return rel, err
}

// operand is a term of a chain of set operations, and the operation before it.
type operand struct {
	*relation
	op *syntax.SetOperation
}

func (b *binder) setOperations(first *syntax.Term, rest []*syntax.SetOperation, s *scope) (*relation, error) {
	rel, err := b.term(first, s)
	if err != nil {
		return nil, err
	}
	// INTERSECT binds the most tightly.
	chain := []operand{{relation: rel}}
	for _, op := range rest {
		if rel, err = b.term(op.Term, s); err != nil {
			return nil, err
		}
		last := &chain[len(chain)-1]
		if len(rel.cols) != len(last.cols) || len(rel.cols) == 0 {
			return nil, expr.Errorf(posOf(op.Pos), "the two sides of %s have %d and %d columns", strings.ToUpper(op.Operator), len(last.cols), len(rel.cols))
		}
		if op.Operator != "intersect" {
			chain = append(chain, operand{rel, op})
		} else if last.relation, err = b.compare(last.relation, rel, op); err != nil {
			return nil, err
		}
	}

	rel, chain = chain[0].relation, chain[1:]
	for len(chain) > 0 && err == nil {
		if chain[0].op.Operator == "except" {
			rel, err = b.compare(rel, chain[0].relation, chain[0].op)
			chain = chain[1:]
			continue
		}
		// One union serves up to the last that drops repeats, and another for the rest.
		unions, distinct := 0, 0
		for ; unions < len(chain) && chain[unions].op.Operator == "union"; unions++ {
			if !chain[unions].op.All {
				distinct = unions + 1
			}
		}
		if distinct > 0 {
			unions = distinct
		}
		branches := []*relation{rel}
		for _, next := range chain[:unions] {
			branches = append(branches, next.relation)
		}
		if rel, err = b.union(posOf(chain[0].op.Pos), branches); err == nil && distinct > 0 {
			rel.node = rel.node.Distinct(idsOf(rel.cols))
		}
		chain = chain[unions:]
	}
	return rel, err
}

// valueOf is a column as an operand of a set operation.
func (b *binder) valueOf(c column) *expr.Expr {
	if c.literal != nil {
		return c.literal
	}
	return b.Ref(c.id)
}

// commonTypes gives the type that each column has in all of some relations.
func (b *binder) commonTypes(pos expr.Pos, rels ...*relation) ([]batch.Type, error) {
	types, values := make([]batch.Type, len(rels[0].cols)), make([]*expr.Expr, len(rels))
	for c := range types {
		for i, rel := range rels {
			values[i] = b.valueOf(rel.cols[c])
		}
		var err error
		if types[c], err = expr.Unify(pos, values...); err != nil {
			return nil, err
		}
	}
	return types, nil
}

// converted gives a relation's columns as values of some types.
func (b *binder) converted(rel *relation, types []batch.Type) ([]*expr.Expr, error) {
	values := make([]*expr.Expr, len(types))
	for i, c := range rel.cols {
		var err error
		if values[i], err = b.BindAs(b.valueOf(c), types[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// convert is a relation whose columns have some types.
func (b *binder) convert(rel *relation, types []batch.Type) (*logical.Node, []logical.ID, error) {
	values, err := b.converted(rel, types)
	if err != nil {
		return nil, nil, err
	}
	ids := idsOf(rel.cols)
	var items []logical.Item
	for i, id := range ids {
		if b.Column(id).Type != types[i] {
			items = append(items, b.Define(labelOf(rel.cols[i].name), values[i]))
			ids[i] = items[len(items)-1].ID
		}
	}
	return rel.node.With(items...), ids, nil
}

func (b *binder) newColumns(like []column, types []batch.Type) []column {
	cols := make([]column, len(like))
	for i, c := range like {
		cols[i] = column{name: c.name, id: b.Add(logical.Column{Name: labelOf(c.name), Type: types[i]})}
	}
	return cols
}

// union gives all the rows of some relations. Constant rows that follow each
// other become one Values.
func (b *binder) union(pos expr.Pos, branches []*relation) (*relation, error) {
	types, err := b.commonTypes(pos, branches...)
	if err != nil {
		return nil, err
	}
	like := branches[0].cols
	var inputs []*logical.Node
	var from [][]logical.ID
	for len(branches) > 0 {
		if err := b.checkColumns(pos, len(types)); err != nil {
			return nil, err
		}
		if !branches[0].constant {
			node, ids, err := b.convert(branches[0], types)
			if err != nil {
				return nil, err
			}
			inputs, from, branches = append(inputs, node), append(from, ids), branches[1:]
			continue
		}
		cols := b.newColumns(like, types)
		values := &logical.Values{Cols: idsOf(cols)}
		for ; len(branches) > 0 && branches[0].constant; branches = branches[1:] {
			row, err := b.converted(branches[0], types)
			if err != nil {
				return nil, err
			}
			values.Rows = append(values.Rows, row)
		}
		if inputs, from = append(inputs, logical.New(values)), append(from, values.Cols); len(inputs) == 1 && len(branches) == 0 {
			return &relation{node: inputs[0], cols: cols}, nil
		}
	}
	cols := b.newColumns(like, types)
	return &relation{node: logical.New(&logical.Union{Cols: idsOf(cols), From: from}, inputs...), cols: cols}, nil
}

// compare is INTERSECT or EXCEPT, as a semi or anti join. With ALL, the copies of
// a row are numbered, so that each matches at most one on the other side.
func (b *binder) compare(left, right *relation, op *syntax.SetOperation) (*relation, error) {
	pos := posOf(op.Pos)
	types, err := b.commonTypes(pos, left, right)
	if err != nil {
		return nil, err
	}
	var nodes [2]*logical.Node
	var ids [2][]logical.ID
	for i, rel := range []*relation{left, right} {
		if nodes[i], ids[i], err = b.convert(rel, types); err != nil {
			return nil, err
		}
		if op.All {
			var number logical.ID
			nodes[i], number = b.Numbered(nodes[i], b.Refs(ids[i]), nil)
			ids[i] = append(ids[i], number)
		}
	}
	var on []*expr.Expr
	for i := range ids[0] {
		on = append(on, logical.Same(b.Ref(ids[0][i]), b.Ref(ids[1][i])))
	}
	kind := opgraph.Semi
	if op.Operator == "except" {
		kind = opgraph.Anti
	}
	if !op.All {
		nodes[0] = nodes[0].Distinct(logical.SetOf(ids[0]...))
	}
	rel := &relation{node: nodes[0].Join(kind, nodes[1], on...)}
	for i, c := range left.cols {
		rel.cols = append(rel.cols, column{name: c.name, id: ids[0][i]})
	}
	return rel, b.countSource(pos)
}

func (b *binder) values(rows []*syntax.Row, s *scope) (*relation, error) {
	one := logical.OneRow()
	names := make([]string, len(rows[0].Items))
	for i := range names {
		names[i] = "column" + strconv.Itoa(i+1)
	}
	branches := make([]*relation, len(rows))
	for r, row := range rows {
		if len(row.Items) != len(names) {
			return nil, expr.Errorf(posOf(row.Pos), "this row has %d values, but the first has %d", len(row.Items), len(names))
		}
		k, list := b.newBlock(s, visible{}, one), make([]output, len(names))
		k.clause = "VALUES"
		var err error
		for i, item := range row.Items {
			if list[i], err = k.output(names[i], item); err != nil {
				return nil, err
			}
		}
		if slices.ContainsFunc(list, func(o output) bool { return o.literal == nil }) {
			if branches[r], err = k.finish(list, nil, tail{cut: logical.Sort{Limit: -1}}); err != nil {
				return nil, err
			}
			continue
		}
		branches[r] = &relation{constant: true, cols: make([]column, len(list))}
		for i, o := range list {
			branches[r].cols[i] = column{name: o.name, literal: o.literal}
		}
	}
	return b.union(posOf(rows[0].Pos), branches)
}
