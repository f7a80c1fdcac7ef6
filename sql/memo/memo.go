// Package memo chooses the cheapest way to run a rewritten query.
//
// Build records the query's equivalent forms (join orders, build sides) with
// estimates of their sizes. None of that depends on where rows lie. Best then
// searches the memo under a Layout, which says where each table is, and adds the
// exchanges. It leaves the memo as it was, so one memo can be costed under many
// layouts.
package memo

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// Memo holds the equivalent forms of one query.
type Memo struct {
	query *logical.Query
	hosts float64
	root  *group
	// shared has the group that computes each shared result.
	shared map[*logical.Shared]*group
	// distinct has the estimates for computed columns.
	distinct map[logical.ID]float64
	// limited has the recursions that only a LIMIT may ever end.
	limited []*logical.Recursion
	// filterColumn and lanes are for the joins that need columns of their own.
	filterColumn logical.ID
	lanes        [2]logical.ID
	err          error
}

// group is a set of forms that give the same rows.
type group struct {
	forms []form
	// cols is the columns that are needed of it.
	cols logical.Set
	size
	// roster marks rows that come from the hosts table.
	roster bool
	// table is set if the rows are simply some of a published table's.
	table *table
	// working is set if the rows depend on that recursion's working table.
	working *logical.Recursion
}

// form is an operator over groups.
type form struct {
	op     logical.Operator
	inputs []*group
	// equal is the equalities of a join.
	equal []logical.Equality
}

// Build makes the memo of a rewritten query, of which the wanted columns are
// needed, for a fleet of some hosts.
func Build(q *logical.Query, root *logical.Node, wanted logical.Set, hosts int) (*Memo, error) {
	m := &Memo{query: q, hosts: float64(max(hosts, 1)), shared: map[*logical.Shared]*group{}, distinct: map[logical.ID]float64{}}
	m.filterColumn = q.Add(logical.Column{Name: "filter", Type: batch.TextType})
	m.lanes[0] = q.Add(logical.Column{Name: "lane", Type: batch.IntType})
	m.lanes[1] = q.Copy(m.lanes[0])
	m.addShared(root)
	m.root = m.add(root, wanted)
	return m, m.err
}

// addShared adds each shared result, with the columns that its readers need.
func (m *Memo) addShared(root *logical.Node) {
	needed := map[*logical.Shared]logical.Set{}
	note := func(reuse *logical.Reuse) {
		needed[reuse.Shared] = needed[reuse.Shared].Union(logical.SetOf(reuse.From...))
	}
	all := root.SharedResults()
	root.EachReuse(note)
	for _, shared := range all {
		shared.Input.EachReuse(note)
	}
	for _, shared := range all {
		m.shared[shared] = m.add(shared.Input, needed[shared])
	}
}

func (m *Memo) add(n *logical.Node, wanted logical.Set) *group {
	wanted = wanted.Intersect(n.Cols)
	if sort, ok := n.Op.(*logical.Sort); ok && sort.Limit >= 0 && len(sort.Keys) == 0 {
		m.noteLimit(n.Inputs[0])
	}
	below := wanted.Union(logical.Needs(n.Op))
	inputs := make([]*group, len(n.Inputs))
	for i, in := range n.Inputs {
		inputs[i] = m.add(in, below)
	}
	switch op := n.Op.(type) {
	case *logical.Product:
		return m.orderJoins(inputs, op.Conds, wanted)
	case *logical.Join:
		return m.addJoin(op, inputs[0], inputs[1], wanted)
	}
	return m.newGroup(form{op: n.Op, inputs: inputs}, wanted)
}

func (m *Memo) newGroup(f form, cols logical.Set) *group {
	g := &group{forms: []form{f}, cols: cols, size: m.estimate(f)}
	g.width = m.width(cols)
	for _, in := range f.inputs {
		m.dependOn(g, in.working)
	}
	switch op := f.op.(type) {
	case *logical.Scan:
		if g.roster = op.Source == logical.Roster; op.Source == logical.Published {
			g.table = &table{Scan: op}
		}
	case *logical.Filter:
		in := f.inputs[0]
		if g.roster = in.roster; in.table != nil && !slices.ContainsFunc(op.Conds, (*expr.Expr).Volatile) {
			g.table = &table{in.table.Scan, slices.Concat(in.table.conds, op.Conds)}
		}
	case *logical.Reuse:
		g.roster, g.working = m.shared[op.Shared].roster, m.shared[op.Shared].working
	case *logical.Working:
		g.working = op.Recursion
	case *logical.Recurse:
		g.working = nil
	case *logical.Join:
		g.roster = f.inputs[0].roster && (op.Kind != opgraph.Inner || f.inputs[1].bounded()) ||
			f.inputs[1].roster && op.GivesRight() && f.inputs[0].bounded()
	default:
		g.roster = len(f.inputs) > 0 && !slices.ContainsFunc(f.inputs, func(in *group) bool { return !in.roster })
	}
	return g
}

// addJoin adds a join that is not an inner one.
func (m *Memo) addJoin(op *logical.Join, left, right *group, wanted logical.Set) *group {
	f := joinForm(op, left, right)
	g := m.newGroup(f, wanted)
	switch {
	case op.Kind == opgraph.Left || op.Kind == opgraph.Full:
		g.forms = append(g.forms, f.commuted())
	case !op.GivesRight() && !slices.ContainsFunc(right.cols, m.hasSpellings):
		// Only whether a value is there matters, so the right can be reduced
		// before it is moved or held.
		var reduce logical.Operator = &logical.Group{Keys: right.cols}
		if len(right.cols) == 0 {
			reduce = &logical.Sort{Limit: 1}
		}
		f.inputs = []*group{left, m.newGroup(form{op: reduce, inputs: []*group{right}}, right.cols)}
		g.forms = append(g.forms, f)
	}
	return g
}

// hasSpellings reports whether a condition might tell a column's equal values apart.
func (m *Memo) hasSpellings(id logical.ID) bool {
	return !logical.EqualMeansSame(m.query.Column(id).Type)
}

func joinForm(op *logical.Join, left, right *group) form {
	f := form{op: op, inputs: []*group{left, right}}
	for _, cond := range op.On {
		if equal, ok := logical.AsEquality(cond, left.cols, right.cols); ok {
			f.equal = append(f.equal, equal)
		}
	}
	return f
}

// commuted is an inner, left or full join with its sides exchanged.
func (f form) commuted() form {
	join := *f.op.(*logical.Join)
	if join.Kind == opgraph.Left {
		join.Kind = opgraph.Right
	}
	other := form{op: &join, inputs: []*group{f.inputs[1], f.inputs[0]}}
	for _, equal := range f.equal {
		equal.Left, equal.Right = equal.Right, equal.Left
		other.equal = append(other.equal, equal)
	}
	return other
}

// keysOf lists the left sides of some equalities if i is 0, and otherwise the right.
func keysOf(equal []logical.Equality, i int) []*expr.Expr {
	keys := make([]*expr.Expr, len(equal))
	for k, e := range equal {
		keys[k] = [2]*expr.Expr{e.Left, e.Right}[i]
	}
	return keys
}
