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

const groupByClause = "GROUP BY"

// grouped is what a grouping leaves of its input.
type grouped struct {
	input logical.Set
	// keys are the terms of GROUP BY, and ids the columns that hold them after it.
	keys []output
	ids  []logical.ID
}

// lift makes an expression over a grouping's input into one over its keys. With
// no grouping there is nothing to do.
func (g *grouped) lift(b *binder, e *expr.Expr) (lifted *expr.Expr, err error) {
	if g == nil {
		return e, nil
	}
	lifted = logical.Replace(e, func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpConst {
			return e
		}
		if i := indexOf(g.keys, e); i >= 0 {
			return b.Ref(g.ids[i])
		}
		if id := logical.ColumnOf(e); g.input.Has(id) && err == nil {
			err = expr.Errorf(e.Pos, "the column %q must be in GROUP BY, or inside an aggregate such as any_value", b.Column(id).Name)
		}
		return nil
	})
	return lifted, err
}

// liftSubquery makes a subquery read each key from the column that holds it after
// the grouping, which for grouping sets is not the input's own.
func (g *grouped) liftSubquery(q *logical.Query, n *logical.Node) *logical.Node {
	after := map[logical.ID]*expr.Expr{}
	for i, key := range g.keys {
		if id := logical.ColumnOf(key.value); g.input.Has(id) {
			after[id] = q.Ref(g.ids[i])
		}
	}
	return n.RewriteOuter(g.input, func(e *expr.Expr) *expr.Expr { return logical.Substitute(e, after) })
}

// groupBy groups node, if the query has GROUP BY, HAVING or an aggregate.
func (k *block) groupBy(list []output) error {
	sel := k.syntax
	if sel.GroupBy == nil && !sel.GroupByAll && sel.Having == nil && k.aggregates == nil && k.groupings == nil {
		return nil
	}
	k.clause = groupByClause
	g := &grouped{input: k.input}
	sets, err := k.groupingSets(g, list)
	if err != nil {
		return err
	}
	if g.ids, err = k.columns(g.keys); err != nil {
		return err
	}
	var set logical.ID
	if len(sets) > 1 {
		set, err = k.groupBySets(g, sets)
	} else {
		keys := logical.SetOf(g.ids...)
		if len(keys) == len(g.ids) {
			keys = g.ids
		}
		err = k.apply(&logical.Group{Keys: keys, Aggregates: k.aggregates})
	}
	if err != nil {
		return err
	}
	k.grouped = g
	return k.computeGroupings(sets, set)
}

// groupingSets binds the terms of GROUP BY into g.keys, and gives each set of
// them to group by as indexes.
func (k *block) groupingSets(g *grouped, list []output) ([][]int, error) {
	sets := [][]int{nil}
	if k.syntax.GroupByAll {
		for _, o := range list {
			if read := logical.Reads(o.value); len(read) > 0 && !k.afterGrouping(read) && indexOf(g.keys, o.value) < 0 {
				sets[0], g.keys = append(sets[0], len(g.keys)), append(g.keys, o)
			}
		}
	}
	for _, entry := range k.syntax.GroupBy {
		choices, err := k.groupingEntry(g, entry, list)
		if err != nil {
			return nil, err
		}
		if len(sets)*len(choices) > limits.GroupingSets {
			return nil, tooManySets(entry)
		}
		var product [][]int
		for _, set := range sets {
			for _, choice := range choices {
				both := slices.Concat(set, choice)
				slices.Sort(both)
				product = append(product, slices.Compact(both))
			}
		}
		sets = product
	}
	return sets, nil
}

func tooManySets(entry *syntax.Grouping) error {
	return expr.Errorf(posOf(entry.Pos), "GROUP BY makes more than %d grouping sets", limits.GroupingSets)
}

func (k *block) groupingEntry(g *grouped, entry *syntax.Grouping, list []output) (sets [][]int, err error) {
	for _, nested := range entry.Sets {
		more, err := k.groupingEntry(g, nested, list)
		if err != nil {
			return nil, err
		}
		if sets = append(sets, more...); len(sets) > limits.GroupingSets {
			return nil, tooManySets(entry)
		}
	}
	if sets != nil {
		return sets, nil
	}
	call, ok := entry.Expr.(*ufl.Call)
	if !ok || call.Name != "rollup" && call.Name != "cube" {
		set, err := k.groupingKeys(g, entry.Expr, list)
		return [][]int{set}, err
	}
	sets = [][]int{nil}
	for _, arg := range call.Args {
		keys, err := k.groupingKeys(g, arg, list)
		if err != nil {
			return nil, err
		}
		extended := sets
		if call.Name == "rollup" {
			extended = sets[len(sets)-1:]
		}
		for _, set := range extended {
			sets = append(sets, slices.Concat(set, keys))
		}
		if len(sets) > limits.GroupingSets {
			return nil, tooManySets(entry)
		}
	}
	return sets, nil
}

// groupingKeys binds a term, a list of them in parentheses, or nil for none.
func (k *block) groupingKeys(g *grouped, e ufl.Expr, list []output) (set []int, err error) {
	terms := []ufl.Expr{e}
	if row, ok := e.(*ufl.Row); ok {
		terms = row.Items
	} else if e == nil {
		return nil, nil
	}
	for _, term := range terms {
		// Here a column of the input wins over a name in the select list.
		name, isName := term.(*ufl.Name)
		byName := isName && !name.Star && !slices.ContainsFunc(k.scope.cols, func(c column) bool { return c.name == name.Parts[0] })
		key, err := k.listed(groupByClause, term, list, byName)
		if err != nil {
			return nil, err
		}
		read := logical.Reads(key.value)
		if read.Meets(k.expansion.columns()) {
			if err := k.applyExpansion(); err != nil {
				return nil, err
			}
		}
		if k.afterGrouping(read) {
			return nil, expr.Errorf(term.Position(), "GROUP BY cannot use %s, which holds an aggregate or a window function", labelOf(key.name))
		}
		at := indexOf(g.keys, key.value)
		if at < 0 {
			at, g.keys = len(g.keys), append(g.keys, key)
		}
		if err := k.checkColumns(term.Position(), len(g.keys)); err != nil {
			return nil, err
		}
		set = append(set, at)
	}
	return set, nil
}

// groupBySets groups by several sets in one pass: each row is repeated for each
// set, with NULL for the keys that the set lacks. It returns the column that
// numbers a group's set.
func (k *block) groupBySets(g *grouped, sets [][]int) (logical.ID, error) {
	numbers := make([]*expr.Expr, len(sets))
	empty := &logical.Values{}
	for i, set := range sets {
		if numbers[i] = logical.Int(int64(i)); len(set) == 0 {
			empty.Rows = append(empty.Rows, []*expr.Expr{numbers[i]})
		}
	}
	set := k.Add(logical.Column{Name: "grouping_set", Type: batch.IntType, Distinct: float64(len(sets))})
	k.node = logical.New(&logical.Unnest{Element: set, Array: k.Fold(logical.Call(batch.ArrayOf(batch.IntType), "array", numbers...))}, k.node)
	var masked []logical.Item
	for key, id := range g.ids {
		having := []*expr.Expr{k.Ref(set)}
		for i := range sets {
			if slices.Contains(sets[i], key) {
				having = append(having, numbers[i])
			}
		}
		masked = append(masked, logical.Item{ID: k.Copy(id), Expr: logical.When(logical.Test("in", having...), k.Ref(id))})
		g.ids[key] = masked[key].ID
	}
	k.node = k.node.With(masked...)
	group := &logical.Group{Keys: append([]logical.ID{set}, g.ids...), Aggregates: k.aggregates}
	if empty.Rows == nil {
		return set, k.apply(group)
	}

	// The empty set has its row even if there is no input.
	var counts []logical.Item
	group.Aggregates, counts = k.WithEmptyGroups(k.aggregates)
	if err := k.apply(group); err != nil {
		return 0, err
	}
	empty.Cols = []logical.ID{k.Copy(set)}
	either := k.Define("grouping_set", logical.Call(batch.IntType, "coalesce", k.Ref(set), k.Ref(empty.Cols[0])))
	k.node = k.node.Join(opgraph.Full, logical.New(empty), logical.Test("=", k.Ref(set), k.Ref(empty.Cols[0]))).With(append(counts, either)...)
	return either.ID, nil
}

// groupingCall is GROUPING(a, b, …).
type groupingCall struct {
	id   logical.ID
	args []*expr.Expr
	pos  expr.Pos
}

func (k *block) groupingFunc(e *ufl.Call) (logical.ID, error) {
	const mostBits = 31
	if !k.allowsAggregates() {
		return 0, expr.Errorf(e.Position(), "GROUPING cannot stand in %s", k.clause)
	}
	if len(e.Args) == 0 || len(e.Args) > mostBits {
		return 0, expr.Errorf(e.Position(), "GROUPING takes from 1 to %d terms of GROUP BY", mostBits)
	}
	call := groupingCall{id: k.Add(logical.Column{Name: "grouping", Type: batch.IntType}), pos: e.Position()}
	for _, arg := range e.Args {
		value, err := k.value(arg)
		if err != nil {
			return 0, err
		}
		call.args = append(call.args, value)
	}
	k.groupings = append(k.groupings, call)
	return call.id, k.checkColumns(e.Position(), len(k.groupings))
}

// computeGroupings gives each GROUPING call a bit for each argument, set where the
// row's grouping set lacks it.
func (k *block) computeGroupings(sets [][]int, set logical.ID) error {
	var items []logical.Item
	for _, call := range k.groupings {
		masks := make([]*expr.Expr, len(sets))
		for i := range sets {
			var mask int64
			for _, arg := range call.args {
				key := indexOf(k.grouped.keys, arg)
				if key < 0 {
					return expr.Errorf(call.pos, "the arguments of GROUPING must be terms of GROUP BY")
				}
				if mask <<= 1; !slices.Contains(sets[i], key) {
					mask |= 1
				}
			}
			masks[i] = logical.Int(mask)
		}
		value := masks[0]
		if len(sets) > 1 {
			var arms []*expr.Expr
			for i := 1; i < len(sets); i++ {
				arms = append(arms, logical.Test("=", k.Ref(set), logical.Int(int64(i))), masks[i])
			}
			value = logical.Call(batch.IntType, "case", append(arms, value)...)
		}
		items = append(items, logical.Item{ID: call.id, Expr: value})
	}
	k.node = k.node.With(items...)
	return nil
}
