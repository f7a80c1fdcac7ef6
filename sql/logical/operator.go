package logical

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
)

// Operator is a pointer to one of the types below.
type Operator interface {
	// Rewritten is a copy with f applied to each expression. f may be passed nil.
	Rewritten(f Rewriter) Operator
}

// Rewriter gives the expression to use in place of another.
type Rewriter func(*expr.Expr) *expr.Expr

// Source says where a table's rows come from.
type Source uint8

// The sources.
const (
	// Fleet is a table that each host has a part of.
	Fleet Source = iota
	// Client is one of the client's own tables.
	Client
	// Proxy is a table that only the proxy reads.
	Proxy
	// Roster is the hosts table, which only the proxy reads.
	Roster
	// Published is a published table.
	Published
)

// Scan reads a table.
type Scan struct {
	opgraph.Scan
	Source Source
	// Label says what the rows are, for people to read.
	Label string
	// Cols are the table's columns, under the names that it gives them.
	Cols []ID
	// Host is the column that names the host, if the table is Fleet or Roster.
	Host ID
	// Rows estimates the table's size: by a guess, unless Measured.
	Rows     float64
	Measured bool
	// Hosts are conditions over opgraph.HostSchema. The rows of a host that fails
	// one cannot affect the answer.
	Hosts []*expr.Expr

	// The rest is how a Published table is stored. Row is the address of each row,
	// which is not among Cols.
	Key, Row   ID
	Indexes    []ID
	Replicated bool
}

// Values is rows of constants.
type Values struct {
	Cols []ID
	Rows [][]*expr.Expr
}

// Filter keeps the rows that meet all its conditions, which it tests in order.
type Filter struct{ Conds []*expr.Expr }

// Item defines a column.
type Item struct {
	ID   ID
	Expr *expr.Expr
}

// Map adds columns computed from its input's.
type Map struct{ Items []Item }

// Unnest repeats each row for each element of an array.
type Unnest struct {
	Element ID
	Array   *expr.Expr
}

// Aggregate defines a column by an aggregate or window function.
type Aggregate struct {
	ID ID
	opgraph.WindowFunc
}

// Group gives its keys and aggregates. With no keys it gives exactly one row.
type Group struct {
	Keys       []ID
	Aggregates []Aggregate
}

// Window adds a column for each function.
type Window struct {
	Partition []*expr.Expr
	Order     []opgraph.SortKey
	Funcs     []Aggregate
}

// Sort orders rows if it has keys, skips Offset of them and gives the next
// Limit, or the rest if that is negative.
type Sort struct {
	Keys          []opgraph.SortKey
	Limit, Offset int64
}

// Cuts reports whether the Sort may leave rows out.
func (s *Sort) Cuts() bool { return s.Limit >= 0 || s.Offset > 0 }

// Join is opgraph.Join. It is dependent if its right input reads columns of its
// left, and is then taken afresh for each left row.
type Join struct {
	Kind opgraph.JoinKind
	On   []*expr.Expr
	In   *expr.Expr
	Mark ID
}

// GivesRight reports whether the output has the right input's columns.
func (j *Join) GivesRight() bool {
	return j.Kind != opgraph.Semi && j.Kind != opgraph.Anti && j.Kind != opgraph.Mark
}

// Product is the inner join of any number of inputs, in no order yet.
type Product struct{ Conds []*expr.Expr }

// Union gives the rows of all its inputs: From[i][c] of input i as Cols[c].
type Union struct {
	Cols []ID
	From [][]ID
}

// Shared is a result that is computed once for several readers. It reads no
// outer column. Rewriting replaces its Input in place.
type Shared struct {
	Name  string
	Input *Node
	// Materialized keeps the result apart even if it has only one reader.
	Materialized bool
}

// Reuse reads a shared result: its From[c] as Cols[c].
type Reuse struct {
	Shared     *Shared
	Cols, From []ID
}

// Rewritten implements Operator.
func (s *Scan) Rewritten(Rewriter) Operator { return s }

// Rewritten implements Operator.
func (v *Values) Rewritten(Rewriter) Operator { return v }

// Rewritten implements Operator.
func (u *Union) Rewritten(Rewriter) Operator { return u }

// Rewritten implements Operator.
func (r *Reuse) Rewritten(Rewriter) Operator { return r }

// Rewritten implements Operator.
func (l *Filter) Rewritten(f Rewriter) Operator { return &Filter{f.Each(l.Conds)} }

// Rewritten implements Operator.
func (p *Product) Rewritten(f Rewriter) Operator { return &Product{f.Each(p.Conds)} }

// Rewritten implements Operator.
func (u *Unnest) Rewritten(f Rewriter) Operator { return &Unnest{u.Element, f(u.Array)} }

// Rewritten implements Operator.
func (s *Sort) Rewritten(f Rewriter) Operator { return &Sort{f.Keys(s.Keys), s.Limit, s.Offset} }

// Rewritten implements Operator.
func (j *Join) Rewritten(f Rewriter) Operator { return &Join{j.Kind, f.Each(j.On), f(j.In), j.Mark} }

// Rewritten implements Operator.
func (g *Group) Rewritten(f Rewriter) Operator { return &Group{g.Keys, f.aggregates(g.Aggregates)} }

// Rewritten implements Operator.
func (w *Window) Rewritten(f Rewriter) Operator {
	return &Window{f.Each(w.Partition), f.Keys(w.Order), f.aggregates(w.Funcs)}
}

// Rewritten implements Operator.
func (m *Map) Rewritten(f Rewriter) Operator {
	items := make([]Item, len(m.Items))
	for i, item := range m.Items {
		items[i] = Item{item.ID, f(item.Expr)}
	}
	return &Map{items}
}

// Each rewrites a list of expressions.
func (f Rewriter) Each(exprs []*expr.Expr) []*expr.Expr {
	exprs = slices.Clone(exprs)
	for i, e := range exprs {
		exprs[i] = f(e)
	}
	return exprs
}

// Keys rewrites an ordering.
func (f Rewriter) Keys(keys []opgraph.SortKey) []opgraph.SortKey {
	keys = slices.Clone(keys)
	for i := range keys {
		keys[i].Expr = f(keys[i].Expr)
	}
	return keys
}

// Aggregate rewrites a call.
func (f Rewriter) Aggregate(a Aggregate) Aggregate {
	a.Args, a.Filter, a.Order = f.Each(a.Args), f(a.Filter), f.Keys(a.Order)
	return a
}

func (f Rewriter) aggregates(calls []Aggregate) []Aggregate {
	calls = slices.Clone(calls)
	for i, call := range calls {
		calls[i] = f.Aggregate(call)
	}
	return calls
}

// Exprs lists an operator's expressions.
func Exprs(op Operator) []*expr.Expr {
	var all []*expr.Expr
	op.Rewritten(func(e *expr.Expr) *expr.Expr {
		if e != nil {
			all = append(all, e)
		}
		return e
	})
	return all
}

// Needs is the columns that an operator reads.
func Needs(op Operator) Set {
	switch op := op.(type) {
	case *Group:
		return Reads(Exprs(op)...).Union(SetOf(op.Keys...))
	case *Union:
		return SetOf(slices.Concat(op.From...)...)
	case *Recurse:
		return Needs(&op.Union)
	}
	return Reads(Exprs(op)...)
}
