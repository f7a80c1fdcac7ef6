package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/pierql/pier/access"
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
	graphs map[*opgraph.Graph]*graphFacts
	// graphOf finds the opgraph of an operator by its id.
	graphOf map[uint32]*opgraph.Graph
	// inboxes and broadcasts mark the namespaces of each sort.
	inboxes, broadcasts map[string]bool
	// published names the published tables that are read, in order.
	published []string
}

type graphFacts struct {
	// readsHosts says that it scans a host's own data.
	readsHosts bool
	// picksSelf says that this host passes its filter on hosts.
	picksSelf bool
	// reads are its reads of partitions, and published all its published tables.
	reads     []*opgraph.Read
	published []string
	// takesPuts says that rows may come to it for any partition, and recurses that
	// it sends such rows itself.
	takesPuts, recurses bool
}

func (p *plan) needsOwners(g *opgraph.Graph, sink *opgraph.Op) bool {
	_, puts := sink.Spec.(*opgraph.Put)
	return puts || g.On == opgraph.OnOwners && (p.graphs[g].recurses || len(p.graphs[g].reads) > 0)
}

// sink returns the sink with that id and its opgraph, or nils.
func (p *plan) sink(id uint32) (*opgraph.Graph, *opgraph.Op) {
	if g := p.graphOf[id]; g != nil && slices.Contains(g.Sinks, p.Ops[id]) {
		return g, p.Ops[id]
	}
	return nil, nil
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
		Checked: checked, graphs: map[*opgraph.Graph]*graphFacts{}, graphOf: map[uint32]*opgraph.Graph{},
		inboxes: map[string]bool{}, broadcasts: map[string]bool{},
	}
	self := []roster.Member{{Name: n.cfg.Host.Name, Labels: n.cfg.Labels}}
	for _, g := range checked.Plan.Graphs {
		picked, err := pickHosts(g.Where, self)
		if err != nil {
			return nil, err
		}
		p.graphs[g] = &graphFacts{picksSelf: len(picked) > 0}
	}
	for _, ns := range checked.Namespaces {
		_, broadcast := ns.Sink.Spec.(*opgraph.Broadcast)
		p.broadcasts[ns.Name], p.inboxes[ns.Name] = broadcast, !broadcast
		if _, put := ns.Sink.Spec.(*opgraph.Put); put {
			p.graphs[ns.To].takesPuts = true
		}
	}
	checked.Plan.Walk(func(g *opgraph.Graph, op *opgraph.Op) { p.note(g, op, n.sources) })
	return p, nil
}

func (p *plan) note(g *opgraph.Graph, op *opgraph.Op, sources map[string]access.Source) {
	p.graphOf[uint32(op.ID)] = g
	facts := p.graphs[g]
	scans := func(table string) { facts.readsHosts = facts.readsHosts || !sources[table].Info().ProxyOnly }
	reads := func(table string) {
		facts.published, p.published = addName(facts.published, table), addName(p.published, table)
	}
	switch spec := op.Spec.(type) {
	case *opgraph.Scan:
		scans(spec.Table)
	case *opgraph.Describe:
		scans(spec.Table)
	case *opgraph.Fetch:
		reads(spec.Table)
	case *opgraph.Read:
		if reads(spec.Table); !spec.Replicated {
			facts.reads = append(facts.reads, spec)
		}
	case *opgraph.Recurse:
		if len(spec.Keys) > 0 {
			facts.takesPuts, facts.recurses, p.inboxes[spec.Namespace] = true, true, true
		}
	}
}

func addName(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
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
