package logical

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// Node is an operator and its inputs.
type Node struct {
	Op     Operator
	Inputs []*Node
	// Cols is the output.
	Cols Set
	// Outer is the columns that are read within the node and defined outside it.
	Outer Set
}

// Output is a query's rows, and the columns of them that the client sees.
type Output struct {
	Node  *Node
	Cols  []ID
	Names []string
}

// New makes a node.
func New(op Operator, inputs ...*Node) *Node {
	n := &Node{Op: op, Inputs: inputs}
	var given Set
	switch len(inputs) {
	case 1:
		given = inputs[0].Cols
	case 2:
		given = inputs[0].Cols.Union(inputs[1].Cols)
	default:
		for _, in := range inputs {
			given = append(given, in.Cols...)
		}
		slices.Sort(given)
	}
	n.Outer = Needs(op)
	for _, in := range inputs {
		n.Outer = n.Outer.Union(in.Outer)
	}
	n.Outer = n.Outer.Minus(given)

	switch op := op.(type) {
	case *Group:
		given = SetOf(op.Keys...)
	case *Union, *Recurse:
		given = nil
	case *Join:
		if !op.GivesRight() {
			given = inputs[0].Cols
		}
	}
	n.Cols = given.Union(Defines(op))
	return n
}

// Defines is the columns that an operator brings into being.
func Defines(op Operator) Set {
	var ids []ID
	var calls []Aggregate
	switch op := op.(type) {
	case *Scan:
		ids = op.Cols
	case *Values:
		ids = op.Cols
	case *Union:
		ids = op.Cols
	case *Reuse:
		ids = op.Cols
	case *Recurse:
		ids = op.Cols
	case *Working:
		ids = op.Cols
	case *Unnest:
		ids = []ID{op.Element}
	case *Map:
		for _, item := range op.Items {
			ids = append(ids, item.ID)
		}
	case *Join:
		if op.Mark != 0 {
			ids = []ID{op.Mark}
		}
	case *Group:
		calls = op.Aggregates
	case *Window:
		calls = op.Funcs
	}
	for _, call := range calls {
		ids = append(ids, call.ID)
	}
	return SetOf(ids...)
}

// OneRow has one row and no columns.
func OneRow() *Node { return New(&Values{Rows: [][]*expr.Expr{nil}}) }

// Where filters n.
func (n *Node) Where(conds ...*expr.Expr) *Node {
	if len(conds) == 0 {
		return n
	}
	return New(&Filter{conds}, n)
}

// With adds columns to n.
func (n *Node) With(items ...Item) *Node {
	if len(items) == 0 {
		return n
	}
	return New(&Map{items}, n)
}

// Join joins n to right.
func (n *Node) Join(kind opgraph.JoinKind, right *Node, on ...*expr.Expr) *Node {
	return New(&Join{Kind: kind, On: on}, n, right)
}

// Distinct gives each combination of some of n's columns once. There must be at
// least one.
func (n *Node) Distinct(cols []ID) *Node { return New(&Group{Keys: cols}, n) }

// Over is n's operator on other inputs.
func (n *Node) Over(inputs ...*Node) *Node {
	if slices.Equal(inputs, n.Inputs) {
		return n
	}
	return New(n.Op, inputs...)
}

// MapInputs is n with f applied to each input.
func (n *Node) MapInputs(f func(*Node) *Node) *Node {
	inputs := make([]*Node, len(n.Inputs))
	for i, in := range n.Inputs {
		inputs[i] = f(in)
	}
	return n.Over(inputs...)
}

// RewriteOuter applies f wherever n reads one of some outer columns.
func (n *Node) RewriteOuter(outer Set, f Rewriter) *Node {
	if !n.Outer.Meets(outer) {
		return n
	}
	inputs := make([]*Node, len(n.Inputs))
	for i, in := range n.Inputs {
		inputs[i] = in.RewriteOuter(outer, f)
	}
	return New(n.Op.Rewritten(f), inputs...)
}

// Contains reports whether is holds for n or a node below it, short of shared
// results.
func (n *Node) Contains(is func(*Node) bool) bool {
	return is(n) || slices.ContainsFunc(n.Inputs, func(in *Node) bool { return in.Contains(is) })
}

// EachReuse visits the readers of shared results in n, but not in those results.
func (n *Node) EachReuse(visit func(*Reuse)) {
	if reuse, ok := n.Op.(*Reuse); ok {
		visit(reuse)
	}
	for _, in := range n.Inputs {
		in.EachReuse(visit)
	}
}

// SharedResults lists what n reads, each after those that it reads in turn.
func (n *Node) SharedResults() []*Shared {
	var order []*Shared
	seen := map[*Shared]bool{}
	var visit func(*Reuse)
	visit = func(reuse *Reuse) {
		if !seen[reuse.Shared] {
			seen[reuse.Shared] = true
			reuse.Shared.Input.EachReuse(visit)
			order = append(order, reuse.Shared)
		}
	}
	n.EachReuse(visit)
	return order
}

// Safe reports whether all of the expressions of n's own operator are.
func (n *Node) Safe() bool {
	if join, ok := n.Op.(*Join); ok && join.Kind == opgraph.Single {
		return false
	}
	return !slices.ContainsFunc(Exprs(n.Op), func(e *expr.Expr) bool { return !Safe(e) })
}

// Volatile reports whether n's own operator may give other values each time.
func (n *Node) Volatile() bool { return slices.ContainsFunc(Exprs(n.Op), (*expr.Expr).Volatile) }

// ExactlyOneRow reports whether n surely gives one row.
func (n *Node) ExactlyOneRow() bool {
	switch op := n.Op.(type) {
	case *Values:
		return len(op.Rows) == 1
	case *Group:
		return len(op.Keys) == 0
	case *Map, *Window:
		return n.Inputs[0].ExactlyOneRow()
	case *Join:
		return (op.Kind == opgraph.Single || op.Kind == opgraph.Mark || op.Kind == opgraph.Left && n.Inputs[1].AtMostOneRow()) &&
			n.Inputs[0].ExactlyOneRow()
	}
	return false
}

// AtMostOneRow reports whether n surely gives no second row.
func (n *Node) AtMostOneRow() bool {
	switch op := n.Op.(type) {
	case *Sort:
		return op.Limit == 0 || op.Limit == 1 || n.Inputs[0].AtMostOneRow()
	case *Filter, *Map:
		return n.Inputs[0].AtMostOneRow()
	}
	return n.ExactlyOneRow()
}

// Reuse makes a reader of some columns of a shared result.
func (q *Query) Reuse(shared *Shared, from []ID) (*Node, []ID) {
	cols := make([]ID, len(from))
	for i, id := range from {
		cols[i] = q.Copy(id)
	}
	return New(&Reuse{Shared: shared, Cols: cols, From: from}), cols
}

// FirstOfEach keeps, of the rows of n that agree on partition, those that cut
// would keep if they were all the rows.
func (q *Query) FirstOfEach(n *Node, partition []*expr.Expr, cut *Sort) *Node {
	n, number := q.Numbered(n, partition, cut.Keys)
	var conds []*expr.Expr
	if cut.Offset > 0 {
		conds = append(conds, Test(">", q.Ref(number), Int(cut.Offset)))
	}
	if last := cut.Offset + cut.Limit; cut.Limit >= 0 && last >= 0 {
		conds = append(conds, Test("<=", q.Ref(number), Int(last)))
	}
	return n.Where(conds...)
}

// Numbered adds a row_number to n.
func (q *Query) Numbered(n *Node, partition []*expr.Expr, order []opgraph.SortKey) (*Node, ID) {
	number := q.Add(Column{Name: "row_number", Type: batch.IntType})
	return New(&Window{Partition: partition, Order: order, Funcs: []Aggregate{Calling(number, "row_number")}}, n), number
}

// Calling defines a column by a plain call of an aggregate or window function.
func Calling(id ID, name string, args ...*expr.Expr) Aggregate {
	call := Aggregate{ID: id}
	call.Func, call.Args = name, args
	return call
}

// WithEmptyGroups is for a Group that is about to be the nullable side of an
// outer join, where a missing group stands for an empty one. It returns the
// aggregates to compute, and the items that make the ones asked for from them.
func (q *Query) WithEmptyGroups(calls []Aggregate) ([]Aggregate, []Item) {
	calls = slices.Clone(calls)
	var items []Item
	for i, call := range calls {
		// Every other aggregate of no rows is NULL.
		if call.Func == "count" || call.Func == "approx_count_distinct" || call.Func == "regr_count" {
			calls[i].ID = q.Copy(call.ID)
			items = append(items, Item{call.ID, Call(batch.IntType, "coalesce", q.Ref(calls[i].ID), Int(0))})
		}
	}
	return calls, items
}
