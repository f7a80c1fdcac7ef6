package opgraph

import (
	"errors"
	"time"

	"github.com/pierql/pier/opgraph/expr"
)

// Checked is a plan that can run.
type Checked struct {
	Plan *Plan
	// Namespaces has senders before their readers. It leaves out those of Recurses.
	Namespaces []*Namespace
	// Ops is indexed by ID. An operator comes after all that feed it, even
	// through a namespace, unless that closes a recursion.
	Ops    []*Op
	Result *Op
}

// Check refuses a plan that cannot run, with an *expr.Error. Otherwise it
// completes the plan in place: it numbers the operators, binds each expression to
// its operator's input, and sets the schemas.
//
// Columns that nothing reads are left out, even across namespaces. A Project
// loses them from its Columns. The Schema of a Scan, Read, Select, Join, Fetch,
// Eddy, Sort, Top, Window or Unnest may be a subset, matched by name, of what it
// could give. That of any other operator is all that it makes of its input's.
func Check(plan *Plan, catalog Catalog, now time.Time) (*Checked, error) {
	c := &checker{Checked: Checked{Plan: plan}, catalog: catalog, now: now}
	if err := c.connect(); err != nil {
		return nil, err
	}
	for _, g := range plan.Graphs {
		if err := c.checkPlacement(g); err != nil {
			return nil, at(g.Pos, err)
		}
	}
	for _, op := range c.Ops {
		if err := c.bind(op); err != nil {
			return nil, err
		}
	}
	if err := c.checkPartitioning(); err != nil {
		return nil, err
	}
	if err := c.prune(); err != nil {
		return nil, err
	}
	return &c.Checked, nil
}

type checker struct {
	Checked
	catalog Catalog
	now     time.Time

	graphOf    map[*Op]*Graph
	namespaces map[string]*Namespace
	// cycles has the Recurse of each namespace that has one.
	cycles map[string]*Op
	// partial has, by ID, the Group whose states an operator gives, or nil.
	partial []*Group
}

// Walk visits every operator once, after its inputs.
func (p *Plan) Walk(visit func(*Graph, *Op)) {
	seen := map[*Op]bool{}
	var walk func(*Graph, *Op)
	walk = func(g *Graph, op *Op) {
		if seen[op] {
			return
		}
		seen[op] = true
		for _, input := range op.Inputs {
			walk(g, input)
		}
		visit(g, op)
	}
	for _, g := range p.Graphs {
		for _, sink := range g.Sinks {
			walk(g, sink)
		}
	}
}

// at gives a position to an error that has none.
func at(pos expr.Pos, err error) error {
	if err == nil {
		return nil
	}
	var e *expr.Error
	if !errors.As(err, &e) {
		return expr.Errorf(pos, "%v", err)
	}
	if e.Pos.Line == 0 {
		return expr.Errorf(pos, "%s", e.Message)
	}
	return e
}

// Combiner is the operator with which peers on the way may reduce the rows of a
// checked Tree, or nil. It reads and gives the Tree's Schema.
func Combiner(tree *Op) Spec {
	switch spec := tree.Inputs[0].Spec.(type) {
	case *Group:
		if spec.Partial {
			return &Merge{Partial: true, Of: spec}
		}
	case *Merge:
		if spec.Partial {
			return spec
		}
	case *Distinct:
		return spec
	case *Limit:
		if spec.Offset == 0 && spec.N >= 0 {
			return spec
		}
	case *Top:
		// The keys are bound to the Top's input, which may be wider.
		keys, err := bindKeys(spec.Keys, expr.Scope{Columns: tree.Schema})
		if err == nil {
			return &Top{N: spec.N, Keys: keys}
		}
	}
	return nil
}
