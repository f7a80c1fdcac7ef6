package bind

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/syntax"
	ufl "github.com/pierql/pier/ufl/syntax"
)

// selection binds a SELECT.
func (b *binder) selection(term *syntax.Term, end tail, s *scope) (*relation, error) {
	sel := term.Select
	from, err := b.from(sel.From, s)
	if err != nil {
		return nil, err
	}
	k := b.newBlock(s, from.visible, from.node)
	k.syntax, k.inputOrder = sel, from.order
	if sel.Where != nil {
		where, err := k.condition("WHERE", sel.Where)
		if err != nil {
			return nil, err
		}
		if err := k.filter(where); err != nil {
			return nil, err
		}
	}

	list, err := k.selectList(posOf(term.Pos))
	if err != nil {
		return nil, err
	}
	having := logical.Bool(true)
	if sel.Having != nil {
		if having, err = k.condition(havingClause, sel.Having); err != nil {
			return nil, err
		}
	}
	order, err := k.orderBy(end.orderBy, list)
	if err != nil {
		return nil, err
	}
	distinctOn, err := k.distinctOn(list, order)
	if err != nil {
		return nil, err
	}

	if from.working && k.aggregates != nil {
		return nil, expr.Errorf(k.aggregates[0].Pos, "a recursive term cannot have an aggregate; put it in the query that reads the recursion")
	}
	if err := k.groupBy(list); err != nil {
		return nil, err
	}
	if err := k.filter(having); err != nil {
		return nil, err
	}
	for _, window := range k.windows {
		if err := k.apply(window); err != nil {
			return nil, err
		}
	}
	if err := k.applyExpansion(); err != nil {
		return nil, err
	}
	if sel.Distinct {
		if err := k.distinct(list, order, distinctOn); err != nil {
			return nil, err
		}
	}
	constant := sel.From == nil && k.node == from.node && !end.cut.Cuts() && !slices.ContainsFunc(list, func(o output) bool { return o.literal == nil })
	rel, err := k.finish(list, order, end)
	if err == nil {
		rel.constant = constant
	}
	return rel, err
}

func aliasOf(item *syntax.Item) string {
	switch {
	case item.Label != nil:
		return item.Label.Name
	case item.Alias != nil:
		return item.Alias.Name
	}
	return ""
}

func (k *block) hasAlias(name string) bool {
	return k.syntax != nil && k.clause != selectList &&
		slices.ContainsFunc(k.syntax.Items, func(item *syntax.Item) bool { return aliasOf(item) == name })
}

func (k *block) selectList(pos expr.Pos) ([]output, error) {
	k.clause = selectList
	var list []output
	for _, item := range k.syntax.Items {
		if star, ok := item.Expr.(*ufl.Name); ok && star.Star {
			if alias := aliasOf(item); alias != "" {
				return nil, expr.Errorf(star.Position(), "* cannot be named %q%s", alias, expr.Suggest(alias, []string{"from"}))
			}
			cols, err := k.scope.star(star)
			if err != nil {
				return nil, err
			}
			for _, c := range cols {
				list = append(list, output{name: c.name, value: k.refAt(c.id, star.Position())})
			}
		} else {
			o, err := k.item(item)
			if err != nil {
				return nil, err
			}
			list = append(list, o)
		}
		if err := k.checkColumns(pos, len(list)); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (k *block) item(item *syntax.Item) (output, error) {
	before := logical.ID(k.Size())
	o, err := k.output(aliasOf(item), item.Expr)
	if err != nil {
		return o, err
	}
	id := logical.ColumnOf(o.value)
	if _, isCall := item.Expr.(*ufl.Call); isCall && o.name != "" && id > before && k.subqueries[id] == nil && !k.expansion.columns().Has(id) {
		k.Rename(id, o.name)
	}
	if o.name == "" {
		o.name = ufl.ColumnName(item.Expr)
	}
	if sub := k.subqueries[id]; o.name == "" && sub != nil {
		o.name = sub.name
	}
	if o.name == "" {
		o.name = unnamed
	}
	return o, nil
}

// position reads a term of GROUP BY or ORDER BY that is a place in the select
// list. It gives -1 for any other.
func position(clause string, e ufl.Expr, list []output) (int, error) {
	literal, ok := e.(*ufl.Literal)
	if !ok {
		return -1, nil
	}
	value := literal.Value
	switch {
	case value.Op == expr.OpString:
		return 0, expr.Errorf(e.Position(), "%s %s would be by a constant; write a column's name bare or in double quotes", clause, value)
	case value.Type != batch.IntType:
		return -1, nil
	case value.Value.Int < 1 || value.Value.Int > int64(len(list)):
		return 0, expr.Errorf(e.Position(), "%s %d is not in the select list, which ends at %d", clause, value.Value.Int, len(list))
	}
	return int(value.Value.Int) - 1, nil
}

// listed resolves a term that may be a place or a name in the select list, or
// else is an expression.
func (k *block) listed(clause string, e ufl.Expr, list []output, byName bool) (output, error) {
	at, err := position(clause, e, list)
	if err != nil {
		return output{}, err
	}
	if name, ok := e.(*ufl.Name); ok && byName && !name.Star && len(name.Parts) == 1 {
		for i, o := range list {
			if o.name != name.Parts[0] {
				continue
			}
			if at >= 0 && !expr.Equal(o.value, list[at].value) {
				return output{}, expr.Errorf(e.Position(), "%s %q is ambiguous: the select list has two columns of that name", clause, o.name)
			}
			at = i
		}
		if at < 0 && !slices.Contains(namesOf(k.scope.allColumns()), name.Parts[0]) {
			var cols []column
			for _, o := range list {
				cols = append(cols, column{name: o.name})
			}
			return output{}, expr.Errorf(e.Position(), "there is no column %q%s", name.Parts[0], suggestColumn(name.Parts[0], append(cols, k.scope.allColumns()...)))
		}
	}
	if at >= 0 {
		return list[at], nil
	}
	o, err := k.output(ufl.ColumnName(e), e)
	if err != nil {
		return o, err
	}
	if at = indexOf(list, o.value); at >= 0 {
		return list[at], nil
	}
	return o, nil
}

func indexOf(list []output, value *expr.Expr) int {
	if at := slices.IndexFunc(list, func(o output) bool { return o.value == value }); at >= 0 {
		return at
	}
	return slices.IndexFunc(list, func(o output) bool { return expr.Equal(o.value, value) })
}

func (k *block) orderBy(keys []ufl.SortKey, list []output) ([]opgraph.SortKey, error) {
	k.clause = orderByClause
	var order []opgraph.SortKey
	for _, key := range keys {
		o, err := k.listed(orderByClause, key.Expr, list, true)
		if err != nil {
			return nil, err
		}
		if sel := k.syntax; sel != nil && sel.Distinct && sel.DistinctOn == nil && indexOf(list, o.value) < 0 {
			return nil, expr.Errorf(key.Expr.Position(), "with SELECT DISTINCT, what ORDER BY sorts by must be in the select list")
		}
		order = append(order, opgraph.SortKey{Expr: o.value, Descending: key.Order.Descending, NullsFirst: key.Order.NullsFirst})
		if err := k.checkColumns(key.Expr.Position(), len(order)); err != nil {
			return nil, err
		}
	}
	return order, nil
}

func (k *block) distinctOn(list []output, order []opgraph.SortKey) ([]output, error) {
	var on []output
	for _, e := range k.syntax.DistinctOn {
		o, err := k.listed("DISTINCT ON", e, list, true)
		if err != nil {
			return nil, err
		}
		if indexOf(on, o.value) < 0 {
			on = append(on, o)
		}
		if err := k.checkColumns(e.Position(), len(on)); err != nil {
			return nil, err
		}
	}
	for _, key := range order[:min(len(order), len(on))] {
		if indexOf(on, key.Expr) < 0 {
			return nil, expr.Errorf(k.syntax.DistinctOn[0].Position(), "ORDER BY must start with the terms of DISTINCT ON")
		}
	}
	return on, nil
}

// compute gives node the values of order, of on, and of those of list that are
// wanted now or are among those. It makes each of them read its column.
func (k *block) compute(list []output, now func(output) bool, order []opgraph.SortKey, on []output) error {
	var values []output
	var places []**expr.Expr
	for i, o := range list {
		if now(o) || slices.ContainsFunc(order, func(key opgraph.SortKey) bool { return key.Expr == o.value }) {
			values, places = append(values, o), append(places, &list[i].value)
		}
	}
	for i, o := range on {
		values, places = append(values, o), append(places, &on[i].value)
	}
	for i, key := range order {
		values, places = append(values, output{name: "sort_key", value: key.Expr}), append(places, &order[i].Expr)
	}
	ids, err := k.columns(values)
	for i, id := range ids {
		*places[i] = k.Ref(id)
	}
	return err
}

func always(output) bool { return true }

func (k *block) distinct(list []output, order []opgraph.SortKey, on []output) error {
	if err := k.compute(list, always, order, on); err != nil {
		return err
	}
	if on == nil {
		if keys := logical.Reads(valuesOf(list)...); len(keys) > 0 {
			k.node = k.node.Distinct(keys)
		}
	} else {
		k.node = k.FirstOfEach(k.node, valuesOf(on), &logical.Sort{Keys: order[min(len(order), len(on)):], Limit: 1})
	}
	k.grouped = nil
	return nil
}

func valuesOf(list []output) []*expr.Expr {
	values := make([]*expr.Expr, len(list))
	for i, o := range list {
		values[i] = o.value
	}
	return values
}

// finish sorts and cuts the rows, and computes the select list. What the sort
// does not need is computed only for the rows that a limit keeps.
func (k *block) finish(list []output, order []opgraph.SortKey, end tail) (*relation, error) {
	cut := end.cut
	if len(order) > 0 || cut.Cuts() {
		// A join after the sort would lose the order.
		early := func(o output) bool { return cut.Limit < 0 || k.hasSubquery(o.value) }
		if err := k.compute(list, early, order, nil); err != nil {
			return nil, err
		}
		if cut.Keys = order; end.withTies && cut.Limit >= 0 {
			k.keepTies(&cut)
		}
		k.node = logical.New(&cut, k.node)
	}
	ids, err := k.columns(list)
	if err != nil {
		return nil, err
	}
	rel := &relation{node: k.node, order: order, cols: make([]column, len(list))}
	for i, o := range list {
		rel.cols[i] = column{name: o.name, id: ids[i], literal: o.literal}
	}
	return rel, nil
}

// keepTies does the work of cut's limit, but keeps the rows that tie with the last.
func (k *block) keepTies(cut *logical.Sort) {
	if last := cut.Limit + cut.Offset; cut.Limit > 0 && last > 0 {
		rank := k.Add(logical.Column{Name: "rank", Type: batch.IntType})
		window := &logical.Window{Order: cut.Keys, Funcs: []logical.Aggregate{logical.Calling(rank, "rank")}}
		k.node, cut.Limit = logical.New(window, k.node).Where(logical.Test("<=", k.Ref(rank), logical.Int(last))), -1
	}
}
