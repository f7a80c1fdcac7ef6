package node

import (
	"fmt"
	"time"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/ufl"
)

// plan is a checked query, with what this peer needs to know of it.
type plan struct {
	*opgraph.Checked
	// graphOf finds a sink's opgraph by the sink's id.
	graphOf    map[uint32]*opgraph.Graph
	namespaces map[string]*opgraph.Namespace
	// readsHosts marks the opgraphs that scan a host's own data.
	readsHosts map[*opgraph.Graph]bool
	// scanOf finds the opgraph of such a scan by the scan's id.
	scanOf map[uint32]*opgraph.Graph
	// picksSelf marks the opgraphs whose filter on hosts this one passes.
	picksSelf map[*opgraph.Graph]bool
}

// makePlan parses and checks a query. It runs in a task.
func (n *Node) makePlan(spec *wire.Query) (p *plan, err error) {
	defer recoverTo(&err)
	catalog := opgraph.Catalog{Tables: n.tables, Inputs: map[string]batch.Schema{}}
	for _, input := range spec.Inputs {
		if catalog.Inputs[string(input.Name)], err = wire.ToSchema(input.Columns); err != nil {
			return nil, err
		}
	}
	parsed, err := ufl.Parse(string(spec.Text))
	if err != nil {
		return nil, err
	}
	checked, err := opgraph.Check(parsed, catalog, time.Unix(0, spec.Now).UTC())
	if err != nil {
		return nil, err
	}

	p = &plan{
		Checked: checked, graphOf: map[uint32]*opgraph.Graph{}, namespaces: map[string]*opgraph.Namespace{},
		readsHosts: map[*opgraph.Graph]bool{}, scanOf: map[uint32]*opgraph.Graph{}, picksSelf: map[*opgraph.Graph]bool{},
	}
	for _, ns := range checked.Namespaces {
		p.namespaces[ns.Name] = ns
	}
	checked.Plan.Walk(func(g *opgraph.Graph, op *opgraph.Op) {
		if table, ok := tableOf(op); ok && !n.sources[table].Info().ProxyOnly {
			p.readsHosts[g], p.scanOf[uint32(op.ID)] = true, g
		}
	})
	self := []roster.Member{{Name: n.cfg.Host.Name, Labels: n.cfg.Labels}}
	for _, g := range checked.Plan.Graphs {
		for _, sink := range g.Sinks {
			p.graphOf[uint32(sink.ID)] = g
		}
		picked, err := pickHosts(g.Where, self)
		if err != nil {
			return nil, err
		}
		p.picksSelf[g] = len(picked) > 0
	}
	return p, nil
}

func tableOf(op *opgraph.Op) (table string, ok bool) {
	switch spec := op.Spec.(type) {
	case *opgraph.Scan:
		return spec.Table, true
	case *opgraph.Describe:
		return spec.Table, true
	default:
		return "", false
	}
}

// pickHosts returns the members that pass an opgraph's filter, which may be nil.
// It runs in a task.
func pickHosts(where *expr.Expr, members []roster.Member) ([]roster.Member, error) {
	if where == nil {
		return members, nil
	}
	rows := batch.New(opgraph.HostSchema)
	for _, m := range members {
		rows.AppendRow(batch.TextValue(m.Name), labelsValue(m.Labels))
	}
	passed, err := expr.Compile(where).Filter(rows, nil)
	if err != nil {
		return nil, err
	}
	picked := make([]roster.Member, len(passed))
	for i, row := range passed {
		picked[i] = members[row]
	}
	return picked, nil
}

// recoverTo turns a task's panic into its error, so that one query fails and
// is answered for.
func recoverTo(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("internal error: %v", r)
	}
}
