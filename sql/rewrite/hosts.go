package rewrite

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// narrowHosts tells each scan which hosts need not run it: those that a filter
// on its host column rules out, or a filter on the hosts table that it is joined
// to. The filters and joins stay.
func (r rules) narrowHosts(n *logical.Node) *logical.Node {
	n = n.MapInputs(r.narrowHosts)
	var conds []*expr.Expr
	sources, targets := n.Inputs, n.Inputs
	switch op := n.Op.(type) {
	case *logical.Filter:
		if scan, ok := n.Inputs[0].Op.(*logical.Scan); ok && scan.Source == logical.Fleet {
			return n.Over(r.restrict(n.Inputs[0], scan.Host, r.hostFacts(n, scan.Host)))
		}
	case *logical.Product:
		conds = op.Conds
	case *logical.Join:
		if op.Kind != opgraph.Full {
			conds = op.On
		}
		if op.Kind != opgraph.Semi {
			sources, targets = n.Inputs[:1], n.Inputs[1:]
		}
	}
	classes, _ := logical.Classes(conds)
	inputs := slices.Clone(n.Inputs)
	for _, class := range classes {
		var facts []*expr.Expr
		for _, source := range sources {
			for _, id := range class.Intersect(source.Cols) {
				facts = append(facts, r.hostFacts(source, id)...)
			}
		}
		for i := len(inputs) - len(targets); i < len(inputs) && len(facts) > 0; i++ {
			for _, id := range class.Intersect(inputs[i].Cols) {
				inputs[i] = r.restrict(inputs[i], id, facts)
			}
		}
	}
	return n.Over(inputs...)
}

// hostFacts gives conditions over opgraph.HostSchema that hold of every host
// named in a column of n.
func (r rules) hostFacts(n *logical.Node, host logical.ID) []*expr.Expr {
	if filter, ok := n.Op.(*logical.Filter); ok {
		if scan, ok := n.Inputs[0].Op.(*logical.Scan); ok && scan.Host == host {
			names := map[logical.ID]*expr.Expr{host: expr.Column("host")}
			for _, id := range scan.Cols {
				if scan.Source == logical.Roster && r.Column(id).Name == "labels" {
					names[id] = expr.Column("labels")
				}
			}
			var facts []*expr.Expr
			for _, cond := range filter.Conds {
				if logical.Safe(cond) && every(logical.Reads(cond), func(id logical.ID) bool { return names[id] != nil }) {
					facts = append(facts, logical.Substitute(cond, names))
				}
			}
			return facts
		}
	}
	for _, in := range n.Inputs {
		if in.Cols.Has(host) {
			return r.hostFacts(in, host)
		}
	}
	return nil
}

// restrict passes facts to the scans that a column of n comes from, given that
// the rows of n that fail them do not matter.
func (r rules) restrict(n *logical.Node, host logical.ID, facts []*expr.Expr) *logical.Node {
	inputs := slices.Clone(n.Inputs)
	switch op := n.Op.(type) {
	case *logical.Scan:
		if op.Source != logical.Fleet || op.Host != host {
			return n
		}
		scan := *op
		_, facts = split(facts, func(fact *expr.Expr) bool { return logical.Holds(op.Hosts, fact) })
		scan.Hosts = slices.Concat(op.Hosts, facts)
		return logical.New(&scan)
	case *logical.Union:
		column := slices.Index(op.Cols, host)
		for i, in := range inputs {
			inputs[i] = r.restrict(in, op.From[i][column], facts)
		}
	case *logical.Filter, *logical.Map, *logical.Unnest, *logical.Group, *logical.Product, *logical.Join:
		for i, in := range inputs {
			if in.Cols.Has(host) {
				inputs[i] = r.restrict(in, host, facts)
			}
		}
	}
	return n.Over(inputs...)
}
