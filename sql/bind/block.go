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

// block binds the clauses of one SELECT.
//
// It works in two passes. The first binds expressions, in which each aggregate,
// window function and subquery is a column that nothing computes yet. The second
// builds node, one clause after another, and computes those columns as it goes.
type block struct {
	*binder
	scope     *scope
	converter ufl.Converter
	// syntax is nil for expressions that are not in a SELECT, such as a join's.
	syntax *syntax.Select
	// clause names the clause being bound.
	clause string

	node *logical.Node
	// input is the columns of FROM, and inputOrder their order.
	input      logical.Set
	inputOrder []opgraph.SortKey

	aggregates []logical.Aggregate
	groupings  []groupingCall
	windows    []*logical.Window
	// expansion is a function in the select list that gives several rows.
	expansion *expansion
	// grouped is set once node is grouped.
	grouped *grouped
}

// The clauses that allow more than scalar functions.
const (
	selectList    = "the select list"
	havingClause  = "HAVING"
	orderByClause = "ORDER BY"
)

func (b *binder) newBlock(parent *scope, from visible, node *logical.Node) *block {
	k := &block{binder: b, node: node, input: node.Cols, clause: "FROM"}
	k.scope = &scope{parent: parent, visible: from, block: k}
	k.converter = ufl.Converter{Name: k.name, Call: k.call, Subquery: k.subquery}
	return k
}

func (k *block) name(name *ufl.Name) (*expr.Expr, error) {
	c, err := k.scope.column(name)
	if err != nil {
		return nil, err
	}
	return k.refAt(c.id, name.Position()), nil
}

func (b *binder) refAt(id logical.ID, pos expr.Pos) *expr.Expr {
	ref := *b.Ref(id)
	ref.Pos = pos
	return &ref
}

// call takes the calls that are not of scalar functions.
func (k *block) call(call *ufl.Call) (*expr.Expr, error) {
	var id logical.ID
	var err error
	switch {
	case call.Over != nil:
		id, err = k.windowFunc(call)
	case agg.Is(call.Name):
		id, err = k.aggregate(call)
	case call.Name == "grouping":
		id, err = k.groupingFunc(call)
	case call.Name == unnest || call.Name == generateSeries:
		id, err = k.expand(call)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return k.refAt(id, call.Position()), nil
}

// value binds an expression.
func (k *block) value(e ufl.Expr) (*expr.Expr, error) {
	o, err := k.output("", e)
	return o.value, err
}

// output is an entry of a select list.
type output struct {
	name  string
	value *expr.Expr
	// literal is the value if it is a constant: as it was written, if in quotes.
	literal *expr.Expr
}

func (k *block) output(name string, e ufl.Expr) (output, error) {
	written, err := k.converter.Convert(e)
	if err != nil {
		return output{}, err
	}
	o := output{name: name}
	if o.value, err = k.Bind(written); err != nil {
		return o, err
	}
	if k.countUses(o.value); written.Op == expr.OpString {
		o.literal = written
	} else if o.value.Op == expr.OpConst {
		o.literal = o.value
	}
	return o, nil
}

// condition binds the boolean expression of a clause.
func (k *block) condition(clause string, e ufl.Expr) (*expr.Expr, error) {
	k.clause = clause
	o, err := k.output("", e)
	switch {
	case err != nil || o.value.Type == batch.BoolType:
		return o.value, err
	case o.literal != nil && (o.literal.Op == expr.OpString || o.literal.Value.Null):
		return k.BindAs(o.literal, batch.BoolType)
	case o.value.Type == batch.NullType:
		return logical.Null(batch.BoolType), nil
	}
	return nil, expr.Errorf(e.Position(), "%s must be true or false, but this is %s", clause, o.value.Type)
}

// ready makes expressions computable from node's columns: it reads group keys in
// place of what they stand for, and joins the subqueries.
func (k *block) ready(exprs ...*expr.Expr) ([]*expr.Expr, error) {
	exprs = slices.Clone(exprs)
	for i := range exprs {
		var err error
		if exprs[i], err = k.grouped.lift(k.binder, exprs[i]); err != nil {
			return nil, err
		}
		if err := k.attach(exprs[i]); err != nil {
			return nil, err
		}
	}
	return exprs, nil
}

// apply puts an operator on node, once its expressions are ready.
func (k *block) apply(op logical.Operator) error {
	exprs, err := k.ready(logical.Exprs(op)...)
	if err != nil {
		return err
	}
	k.node = logical.New(op.Rewritten(func(e *expr.Expr) *expr.Expr {
		if e != nil {
			e, exprs = exprs[0], exprs[1:]
		}
		return e
	}), k.node)
	return nil
}

// columns gives node a column for each value, computing equal ones once.
func (k *block) columns(list []output) ([]logical.ID, error) {
	values, err := k.ready(valuesOf(list)...)
	if err != nil {
		return nil, err
	}
	ids := make([]logical.ID, len(list))
	var items []logical.Item
	sources := map[logical.ID]*expr.Expr{}
	for i, value := range values {
		if ids[i] = logical.ColumnOf(value); k.node.Cols.Has(ids[i]) {
			continue
		}
		at := slices.IndexFunc(items, func(item logical.Item) bool {
			return expr.Equal(item.Expr, value) && (list[i].value == sources[item.ID] || !value.Volatile())
		})
		if at < 0 {
			at, items = len(items), append(items, k.Define(labelOf(list[i].name), value))
			sources[items[at].ID] = list[i].value
		}
		ids[i] = items[at].ID
	}
	k.node = k.node.With(items...)
	return ids, nil
}

// unnamed is PostgreSQL's name for a column that has none.
const unnamed = "?column?"

// labelOf is the name for a column within a plan.
func labelOf(name string) string {
	if name == "" || name == unnamed {
		return "value"
	}
	return name
}

// expansion is unnest or generate_series in a select list.
type expansion struct {
	unnest *logical.Unnest
	series *logical.Node
}

func (k *block) expand(call *ufl.Call) (logical.ID, error) {
	if k.clause != selectList {
		return 0, expr.Errorf(call.Position(), "%s gives several rows, so it cannot stand in %s; put it in FROM", call.Name, k.clause)
	}
	found, id := &expansion{}, logical.ID(0)
	if call.Name == unnest {
		var err error
		if found.unnest, err = k.unnest(call.Position(), &call.Arguments); err != nil {
			return 0, err
		}
		id = found.unnest.Element
	} else {
		rel, err := k.table(&syntax.Table{Name: ufl.Ident{Name: call.Name, Pos: call.Position()}, Arguments: &call.Arguments}, "", k.scope)
		if err != nil {
			return 0, err
		}
		found.series, id = rel.node, rel.cols[0].id
	}
	if k.expansion != nil {
		return 0, expr.Errorf(call.Position(), "a select list can have only one function that gives several rows; put the others in FROM")
	}
	k.expansion = found
	return id, nil
}

// applyExpansion repeats each row for those that the select list's function gives.
func (k *block) applyExpansion() error {
	found := k.expansion
	k.expansion = nil
	switch {
	case found == nil:
		return nil
	case found.unnest != nil:
		return k.apply(found.unnest)
	}
	k.node = k.node.Join(opgraph.Inner, found.series)
	return nil
}

func (x *expansion) columns() logical.Set {
	switch {
	case x == nil:
		return nil
	case x.unnest != nil:
		return logical.Set{x.unnest.Element}
	}
	return x.series.Cols
}
