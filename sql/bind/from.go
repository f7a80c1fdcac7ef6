package bind

import (
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/syntax"
	ufl "github.com/pierql/pier/ufl/syntax"
)

// joined is some of the tables of a FROM clause.
type joined struct {
	node *logical.Node
	visible
	// order is that of a sorted subquery that stands alone.
	order []opgraph.SortKey
	count int
	// working says that one of them is a recursive query's reading of itself.
	working bool
}

// from binds a FROM clause within the scope s.
func (b *binder) from(list []*syntax.From, s *scope) (*joined, error) {
	if len(list) == 0 {
		return &joined{node: logical.OneRow()}, nil
	}
	all, err := b.joins(list[0], s, s)
	for _, item := range list[1:] {
		if err != nil {
			return nil, err
		}
		var next *joined
		if next, err = b.joins(item, s, &scope{parent: s, visible: all.visible}); err == nil {
			all, err = cross(all, next, item.First)
		}
	}
	return all, err
}

func cross(left, right *joined, at *syntax.Source) (*joined, error) {
	both := &joined{node: left.node.Join(opgraph.Inner, right.node), count: left.count + right.count, working: left.working || right.working}
	if both.count > limits.JoinedTables {
		return nil, expr.Errorf(posOf(at.Pos), "a FROM clause can join at most %d tables", limits.JoinedTables)
	}
	var err error
	both.visible, err = left.beside(right.visible)
	return both, err
}

// joins binds one entry of FROM. lateral is s, and the tables to the left.
func (b *binder) joins(from *syntax.From, s, lateral *scope) (*joined, error) {
	left, err := b.source(from.First, s, lateral)
	for _, join := range from.Joins {
		if err != nil {
			return nil, err
		}
		var right *joined
		if right, err = b.source(join.Right, s, &scope{parent: lateral, visible: left.visible}); err == nil {
			left, err = b.join(join, left, right, s)
		}
	}
	return left, err
}

func (b *binder) source(source *syntax.Source, s, lateral *scope) (*joined, error) {
	var name ufl.Ident
	var names []string
	if source.Table != nil {
		name = source.Table.Name
	}
	if source.Alias != nil {
		name = source.Alias.Name
		for _, column := range source.Alias.Columns {
			names = append(names, column.Name)
		}
	}
	result := &joined{count: 1}
	var rel *relation
	var err error
	switch {
	case source.Table != nil:
		rel, err = b.table(source.Table, name.Name, lateral)
		// A function that gives one column lends it the table's alias.
		if function := source.Table.Name.Name; names == nil && source.Table.Arguments != nil && (function == unnest || function == generateSeries) {
			names = []string{name.Name}
		}
	case source.Query != nil && source.Lateral:
		rel, err = b.query(source.Query, lateral)
	case source.Query != nil:
		rel, err = b.query(source.Query, s)
	default:
		if result, err = b.joins(source.Nested, s, lateral); err != nil || source.Alias == nil {
			return result, err
		}
		rel, result.tables = &relation{node: result.node, cols: result.cols, working: result.working}, nil
	}
	if err != nil {
		return nil, err
	}
	result.node, result.order, result.working = rel.node, rel.order, rel.working
	if result.cols, err = renamed(rel.cols, name, names); name.Name != "" {
		result.tables = []namedTable{{name, result.cols, source.Alias == nil && source.Table.Arguments != nil}}
	}
	return result, err
}

var outerJoins = map[string]opgraph.JoinKind{"left": opgraph.Left, "right": opgraph.Right, "full": opgraph.Full}

func (b *binder) join(join *syntax.Join, left, right *joined, s *scope) (*joined, error) {
	pos, kind := posOf(join.Pos), outerJoins[join.Kind]
	switch stated := join.On != nil || join.Using != nil; {
	case stated && (join.Natural || join.Kind == "cross"):
		return nil, expr.Errorf(pos, "a CROSS or NATURAL join takes no ON or USING")
	case !stated && !join.Natural && join.Kind != "cross":
		return nil, expr.Errorf(pos, "this join needs ON or USING; to pair every row with every other, write CROSS JOIN")
	case (kind == opgraph.Right || kind == opgraph.Full) && right.node.Outer.Meets(left.node.Cols):
		return nil, expr.Errorf(pos, "the right side of a RIGHT or FULL join cannot read the left's columns")
	}
	both, err := cross(left, right, join.Right)
	if err != nil {
		return nil, err
	}
	k := b.newBlock(s, both.visible, both.node)
	cond := logical.Bool(true)
	var merged []logical.Item
	if join.On != nil {
		cond, err = k.condition("a join's condition", join.On)
	} else if join.Kind != "cross" {
		cond, merged, err = b.using(join, kind, left, right, both)
	}
	if err != nil {
		return nil, err
	}
	if kind == opgraph.Inner {
		err = k.filter(cond)
		both.node = k.node.With(merged...)
		return both, err
	}

	if kind == opgraph.Right {
		kind, left, right = opgraph.Left, right, left
	}
	k.node = right.node
	if err := k.attach(cond); err != nil {
		return nil, err
	}
	if kind == opgraph.Full && k.node.Outer.Meets(left.node.Cols) {
		return nil, expr.Errorf(pos, "a subquery in the condition of a FULL join cannot depend on the left side")
	}
	both.node = left.node.Join(kind, k.node, cond).With(merged...)
	return both, nil
}

// using gives the condition of a USING or NATURAL join, and puts one column in
// both in place of each pair. The items compute those that are neither side's own.
func (b *binder) using(join *syntax.Join, kind opgraph.JoinKind, left, right, both *joined) (*expr.Expr, []logical.Item, error) {
	names := join.Using
	if join.Natural {
		others := namesOf(shown(right.cols))
		for _, c := range shown(left.cols) {
			if slices.Contains(others, c.name) {
				names = append(names, ufl.Ident{Name: c.name, Pos: posOf(join.Pos)})
			}
		}
	}
	var conds []*expr.Expr
	var items []logical.Item
	var cols []column
	for _, name := range names {
		if slices.Contains(namesOf(cols), name.Name) {
			return nil, nil, expr.Errorf(name.Pos, "the join is on %q twice", name.Name)
		}
		cond, value, err := b.usingPair(name, kind, left.cols, right.cols)
		if err != nil {
			return nil, nil, err
		}
		id := logical.ColumnOf(value)
		if id == 0 {
			items = append(items, b.Define(name.Name, value))
			id = items[len(items)-1].ID
		}
		conds, cols = append(conds, cond), append(cols, column{name: name.Name, id: id})
	}
	paired := namesOf(cols)
	both.cols = slices.Concat(cols, slices.DeleteFunc(both.cols, func(c column) bool { return slices.Contains(paired, c.name) }))
	return logical.All(conds), items, nil
}

func (b *binder) usingPair(name ufl.Ident, kind opgraph.JoinKind, left, right []column) (cond, value *expr.Expr, err error) {
	var pair []*expr.Expr
	for side, cols := range [][]column{left, right} {
		i, err := find(cols, name.Name, name.Pos)
		if err != nil {
			return nil, nil, err
		}
		if i < 0 {
			return nil, nil, expr.Errorf(name.Pos, "the %s side of the join has no column %q%s",
				[]string{"left", "right"}[side], name.Name, suggestColumn(name.Name, cols))
		}
		pair = append(pair, b.Ref(cols[i].id))
	}
	t, err := expr.Unify(name.Pos, pair...)
	if err != nil {
		return nil, nil, err
	}
	switch value = pair[0]; kind {
	case opgraph.Right:
		value = pair[1]
	case opgraph.Full:
		value = expr.Call("coalesce", pair...)
	}
	if value, err = b.BindAs(value, t); err != nil {
		return nil, nil, err
	}
	cond, err = b.BindAs(&expr.Expr{Op: expr.OpCall, Name: "=", Args: pair, Pos: name.Pos}, batch.BoolType)
	return cond, value, err
}
