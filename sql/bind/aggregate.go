package bind

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/opgraph/expr/agg"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/syntax"
	ufl "github.com/pierql/pier/ufl/syntax"
)

func exprsOf(call logical.Aggregate) []*expr.Expr {
	return logical.Exprs(&logical.Group{Aggregates: []logical.Aggregate{call}})
}

// bindAggregate binds a call's expressions, and gives the type of its result.
func (b *binder) bindAggregate(call *logical.Aggregate) (batch.Type, error) {
	scope, restore := b.Scope(exprsOf(*call)...)
	f, err := opgraph.BindAggregate(&call.Aggregate, scope)
	if err != nil {
		return batch.Type{}, err
	}
	*call = restore.Aggregate(*call)
	return f.Result, nil
}

// aggregate records the call of an aggregate, with the innermost query whose
// columns it reads.
func (k *block) aggregate(e *ufl.Call) (logical.ID, error) {
	pos := e.Position()
	switch ordered := agg.WithinGroup(e.Name); {
	case e.Name == "count" && !e.Star && len(e.Args) == 0, e.Name != "count" && e.Star:
		return 0, expr.Errorf(pos, "%s needs an argument; only count takes *", e.Name)
	case ordered && !e.WithinGroup:
		return 0, expr.Errorf(pos, "%s needs WITHIN GROUP (ORDER BY …)", e.Name)
	case !ordered && e.WithinGroup:
		return 0, expr.Errorf(pos, "%s takes no WITHIN GROUP", e.Name)
	}
	var call logical.Aggregate
	var err error
	if call.Aggregate, err = k.converter.Aggregate(e); err != nil {
		return 0, err
	}
	read := logical.Reads(exprsOf(call)...)
	owner := k.ownerOf(read)
	switch {
	case owner.clause == "WHERE":
		return 0, expr.Errorf(pos, "the aggregate %s cannot stand in WHERE; filter groups with HAVING", e.Name)
	case !owner.allowsAggregates():
		return 0, expr.Errorf(pos, "the aggregate %s cannot stand in %s", e.Name, owner.clause)
	case owner.afterGrouping(read) || k.afterGrouping(read):
		return 0, expr.Errorf(pos, "the aggregate %s cannot hold another aggregate, a window function or a function that gives rows; "+
			"compute that in a subquery", e.Name)
	}
	// An aggregate here has no order of its own, so it takes a sorted subquery's.
	if call.Order == nil && !call.Distinct && slices.Contains([]string{"array_agg", "string_agg", "json_agg", "jsonb_agg"}, e.Name) {
		call.Order = owner.inputOrder
	}
	t, err := k.bindAggregate(&call)
	if err != nil {
		return 0, err
	}
	for _, e := range exprsOf(call) {
		k.countUses(e)
	}
	if i := slices.IndexFunc(owner.aggregates, func(old logical.Aggregate) bool { return sameCall(old, call) }); i >= 0 {
		return owner.aggregates[i].ID, nil
	}
	call.ID = k.Add(logical.Column{Name: e.Name, Type: t})
	owner.aggregates = append(owner.aggregates, call)
	return call.ID, k.checkColumns(pos, len(owner.aggregates))
}

func (k *block) allowsAggregates() bool {
	return k.syntax != nil && (k.clause == selectList || k.clause == havingClause || k.clause == orderByClause)
}

func (k *block) ownerOf(read logical.Set) *block {
	if slices.ContainsFunc(read, func(id logical.ID) bool { return k.subqueries[id] != nil }) {
		return k
	}
	for s := k.scope; s != nil; s = s.parent {
		if s.block != nil && s.block.input.Meets(read) {
			return s.block
		}
	}
	return k
}

// afterGrouping reports whether any of some columns is one that the block
// computes by grouping or after it.
func (k *block) afterGrouping(read logical.Set) bool {
	return k.afterWindows(read) ||
		slices.ContainsFunc(k.aggregates, func(call logical.Aggregate) bool { return read.Has(call.ID) }) ||
		slices.ContainsFunc(k.groupings, func(call groupingCall) bool { return read.Has(call.id) })
}

func (k *block) afterWindows(read logical.Set) bool {
	return read.Meets(k.expansion.columns()) || slices.ContainsFunc(k.windows, func(w *logical.Window) bool {
		return slices.ContainsFunc(w.Funcs, func(call logical.Aggregate) bool { return read.Has(call.ID) })
	})
}

func sameCall(a, b logical.Aggregate) bool {
	return a.Func == b.Func && a.Distinct == b.Distinct && slices.EqualFunc(a.Args, b.Args, expr.Equal) &&
		expr.Equal(a.Filter, b.Filter) && sameOrder(a.Order, b.Order) && sameFrame(a.Frame, b.Frame)
}

func sameOrder(a, b []opgraph.SortKey) bool {
	return slices.EqualFunc(a, b, func(x, y opgraph.SortKey) bool {
		return x.Descending == y.Descending && x.NullsFirst == y.NullsFirst && expr.Equal(x.Expr, y.Expr)
	})
}

func sameFrame(a, b *opgraph.Frame) bool {
	if a == nil || b == nil {
		return a == b
	}
	same := func(x, y opgraph.Bound) bool { return x.Kind == y.Kind && expr.Equal(x.Offset, y.Offset) }
	return a.Unit == b.Unit && same(a.Start, b.Start) && same(a.End, b.End)
}

// windowFunc records the call of a function over a window. Calls over the same
// partitions and order share one operator.
func (k *block) windowFunc(e *ufl.Call) (logical.ID, error) {
	pos := e.Position()
	if k.syntax == nil || k.clause != selectList && k.clause != orderByClause {
		return 0, expr.Errorf(pos, "a window function cannot stand in %s; compute it in a subquery, and use its column", k.clause)
	}
	over, err := resolveWindow(*e.Over, k.syntax.Windows)
	if err != nil {
		return 0, err
	}
	window, err := k.window(over)
	if err != nil {
		return 0, err
	}
	var call logical.Aggregate
	if call.Aggregate, err = k.converter.Aggregate(e); err != nil {
		return 0, err
	}
	if call.Frame, err = (&ufl.Converter{}).Frame(over.Frame); err != nil {
		return 0, err
	}
	exprs := append(exprsOf(call), logical.Exprs(window)...)
	if k.afterWindows(logical.Reads(exprs...)) {
		return 0, expr.Errorf(pos, "a window function cannot hold another, or a function that gives rows; compute that in a subquery")
	}
	scope, restore := k.Scope(exprs...)
	t, err := opgraph.BindWindowFunc(&call.WindowFunc, window.Order, scope)
	if err != nil {
		return 0, err
	}
	call = restore.Aggregate(call)

	if i := slices.IndexFunc(k.windows, func(old *logical.Window) bool {
		return slices.EqualFunc(old.Partition, window.Partition, expr.Equal) && sameOrder(old.Order, window.Order)
	}); i >= 0 {
		window = k.windows[i]
	} else {
		if err := k.countSource(pos); err != nil {
			return 0, err
		}
		k.windows = append(k.windows, window)
	}
	if i := slices.IndexFunc(window.Funcs, func(old logical.Aggregate) bool { return sameCall(old, call) }); i >= 0 {
		return window.Funcs[i].ID, nil
	}
	call.ID = k.Add(logical.Column{Name: e.Name, Type: t})
	window.Funcs = append(window.Funcs, call)
	return call.ID, k.checkColumns(pos, len(window.Funcs))
}

func (k *block) window(over ufl.Window) (*logical.Window, error) {
	window := &logical.Window{}
	for _, e := range over.Partition {
		value, err := k.value(e)
		if err != nil {
			return nil, err
		}
		window.Partition = append(window.Partition, value)
	}
	for _, key := range over.Order {
		value, err := k.value(key.Expr)
		if err != nil {
			return nil, err
		}
		window.Order = append(window.Order, opgraph.SortKey{Expr: value, Descending: key.Order.Descending, NullsFirst: key.Order.NullsFirst})
	}
	return window, nil
}

// resolveWindow fills in what a window takes from a named one, which may in turn
// build on one defined before it.
func resolveWindow(w ufl.Window, named []*syntax.NamedWindow) (ufl.Window, error) {
	if w.Base == "" {
		return w, nil
	}
	i := slices.IndexFunc(named, func(n *syntax.NamedWindow) bool { return n.Name.Name == w.Base })
	if i < 0 {
		var names []string
		for _, n := range named {
			names = append(names, n.Name.Name)
		}
		return w, expr.Errorf(w.Pos, "there is no window %q%s", w.Base, expr.Suggest(w.Base, names))
	}
	base, err := resolveWindow(named[i].Window, named[:i])
	switch {
	case err != nil:
		return w, err
	case w.Partition != nil, w.Order != nil && base.Order != nil, (w.Order != nil || w.Frame != nil) && base.Frame != nil:
		return w, expr.Errorf(w.Pos, "a window that builds on %q can only add an ORDER BY or a frame that it lacks", w.Base)
	}
	if w.Order != nil {
		base.Order = w.Order
	}
	if w.Frame != nil {
		base.Frame = w.Frame
	}
	return base, nil
}
