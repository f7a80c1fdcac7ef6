package opgraph

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/expr"
)

// IsSink reports whether an operator ends its opgraph.
func IsSink(spec Spec) bool {
	switch spec.(type) {
	case *Tree, *Put, *Broadcast, *Result:
		return true
	}
	return false
}

// IsSource reports whether an operator takes no input.
func IsSource(spec Spec) bool {
	switch spec.(type) {
	case *Scan, *Read, *Describe, *Values, *Input, *Receive:
		return true
	}
	return false
}

// sendsTo is the namespace that an operator writes.
func sendsTo(spec Spec) (name string, ok bool) {
	switch spec := spec.(type) {
	case *Tree:
		return spec.Namespace, true
	case *Put:
		return spec.Namespace, true
	case *Broadcast:
		return spec.Namespace, true
	}
	return "", false
}

// connect checks the plan's shape, pairs sinks with Receives, and numbers the
// operators.
func (c *checker) connect() error {
	if len(c.Plan.Graphs) > limits.Opgraphs {
		return expr.Errorf(c.Plan.Graphs[limits.Opgraphs].Pos, "the plan has more than %d opgraphs", limits.Opgraphs)
	}
	var ops []*Op
	c.graphOf = map[*Op]*Graph{}
	c.Plan.Walk(func(g *Graph, op *Op) {
		c.graphOf[op] = g
		ops = append(ops, op)
	})
	if len(ops) > limits.Operators {
		return expr.Errorf(ops[limits.Operators].Pos, "the plan has more than %d operators", limits.Operators)
	}
	if err := c.checkEdges(ops); err != nil {
		return err
	}
	if err := c.pairNamespaces(ops); err != nil {
		return err
	}
	if err := c.number(ops); err != nil {
		return err
	}
	if err := c.checkCycles(); err != nil {
		return err
	}
	return c.checkGraphs(ops)
}

func (c *checker) checkEdges(ops []*Op) error {
	read := map[*Op]bool{}
	for _, op := range ops {
		if err := checkInputCount(op); err != nil {
			return at(op.Pos, err)
		}
		for _, input := range op.Inputs {
			_, isTee := input.Spec.(*Tee)
			switch {
			case IsSink(input.Spec):
				return expr.Errorf(op.Pos, "nothing can follow %s, which ends its pipeline", input.Spec.Keyword())
			case c.graphOf[input] != c.graphOf[op]:
				return expr.Errorf(op.Pos, "%s reads a stream of another opgraph; opgraphs meet only through namespaces", op.Spec.Keyword())
			case read[input] && !isTee:
				return expr.Errorf(input.Pos, "several operators read this %s; put a tee after it", input.Spec.Keyword())
			}
			read[input] = true
		}
	}
	return nil
}

func checkInputCount(op *Op) error {
	keyword, n, most := op.Spec.Keyword(), len(op.Inputs), 1
	switch spec := op.Spec.(type) {
	case *Recurse:
		if most = 2; n < most {
			return fmt.Errorf("recurse needs a stream of seeds and a step, as in: seeds | recurse ns using step")
		}
	case *Eddy:
		if most += spec.joins(); n < most {
			return fmt.Errorf("eddy needs an input, and a stream for each of its joins")
		}
	case *Join:
		if most = 2; n < most {
			return fmt.Errorf("join needs a stream on its left, as in: scan a | join b on …")
		}
	case *Union:
		most = n
	}
	switch source := IsSource(op.Spec); {
	case source && n > 0:
		return fmt.Errorf("%s takes no input, and must start its pipeline", keyword)
	case !source && n == 0:
		return fmt.Errorf("%s needs an input; start the pipeline with scan, read, receive, values, input or a stream's name", keyword)
	case n > most:
		return fmt.Errorf("%s cannot read %d streams", keyword, n)
	}
	return nil
}

func (c *checker) pairNamespaces(ops []*Op) error {
	c.namespaces, c.cycles = map[string]*Namespace{}, map[string]*Op{}
	for _, op := range ops {
		name, sends := sendsTo(op.Spec)
		if recurse, ok := op.Spec.(*Recurse); ok {
			name, sends = recurse.Namespace, true
			c.cycles[name] = op
		}
		if !sends {
			continue
		}
		if c.namespaces[name] != nil {
			return expr.Errorf(op.Pos, "two operators send to the namespace %q; give each its own, and unite them with union", name)
		}
		c.namespaces[name] = &Namespace{Name: name, From: c.graphOf[op], Sink: op}
	}
	for _, op := range ops {
		receive, ok := op.Spec.(*Receive)
		if !ok {
			continue
		}
		ns := c.namespaces[receive.Namespace]
		switch {
		case ns == nil:
			return expr.Errorf(op.Pos, "nothing sends to the namespace %q%s",
				receive.Namespace, expr.Suggest(receive.Namespace, slices.Sorted(maps.Keys(c.namespaces))))
		case ns.Source != nil:
			return expr.Errorf(op.Pos, "the namespace %q is received twice; receive it once, name the stream, and read that twice", ns.Name)
		}
		ns.Source, ns.To = op, c.graphOf[op]
	}
	for _, op := range ops {
		if name, sends := sendsTo(op.Spec); sends {
			if err := checkRoute(c.namespaces[name]); err != nil {
				return at(op.Pos, err)
			}
		}
	}
	return nil
}

func checkRoute(ns *Namespace) error {
	if ns.Source == nil {
		return fmt.Errorf("nothing receives the namespace %q", ns.Name)
	}
	from, to := ns.From.On, ns.To.On
	var rule string
	var ok bool
	switch ns.Sink.Spec.(type) {
	case *Tree:
		rule, ok = "from all or owners to proxy", from != OnProxy && to == OnProxy
	case *Put:
		rule, ok = "to owners", to == OnOwners
	case *Broadcast:
		rule, ok = "from proxy to all or owners", from == OnProxy && to != OnProxy
	}
	if !ok {
		return fmt.Errorf("%s sends %s, but the namespace %q goes from %s to %s", ns.Sink.Spec.Keyword(), rule, ns.Name, from, to)
	}
	return nil
}

// feeders are an operator's inputs or, for a Receive, its namespace's sink, or
// the seeds of its recursion.
func (c *checker) feeders(op *Op) []*Op {
	if receive, ok := op.Spec.(*Receive); ok {
		if cycle := c.cycles[receive.Namespace]; cycle != nil {
			return cycle.Inputs[:1]
		}
		return []*Op{c.namespaces[receive.Namespace].Sink}
	}
	return op.Inputs
}

// number puts each operator after its feeders, which a cycle makes impossible.
func (c *checker) number(ops []*Op) error {
	finished := make(map[*Op]bool, len(ops))
	var visit func(*Op) error
	visit = func(op *Op) error {
		if done, seen := finished[op]; done {
			return nil
		} else if seen {
			return expr.Errorf(op.Pos, "this %s waits for its own output; a plan cannot have a cycle, except through recurse", op.Spec.Keyword())
		}
		finished[op] = false
		for _, feeder := range c.feeders(op) {
			if err := visit(feeder); err != nil {
				return err
			}
		}
		finished[op] = true
		op.ID = len(c.Ops)
		c.Ops = append(c.Ops, op)
		if name, sends := sendsTo(op.Spec); sends {
			c.Namespaces = append(c.Namespaces, c.namespaces[name])
		}
		return nil
	}
	for _, op := range ops {
		if err := visit(op); err != nil {
			return err
		}
	}
	c.partial = make([]*Group, len(c.Ops))
	return nil
}

func (c *checker) checkGraphs(ops []*Op) error {
	// An operator's piece is found by following part until it stands still.
	part := make([]int, len(ops))
	piece := func(id int) int {
		for part[id] != id {
			part[id] = part[part[id]]
			id = part[id]
		}
		return id
	}
	for id, op := range c.Ops {
		part[id] = id
		for _, input := range op.Inputs {
			part[piece(input.ID)] = id
		}
	}
	names := map[string]bool{}
	for _, g := range c.Plan.Graphs {
		if names[g.Name] {
			return expr.Errorf(g.Pos, "two opgraphs are named %q", g.Name)
		}
		names[g.Name] = true
		if len(g.Sinks) == 0 {
			return expr.Errorf(g.Pos, "the opgraph %q is empty", g.Name)
		}
		for _, sink := range g.Sinks {
			if err := c.checkSink(g, sink); err != nil {
				return at(sink.Pos, err)
			}
			if piece(sink.ID) != piece(g.Sinks[0].ID) {
				return expr.Errorf(sink.Pos, "this pipeline shares no stream with the rest of the opgraph %q; give it an opgraph of its own", g.Name)
			}
		}
	}
	if c.Result == nil {
		return expr.Errorf(expr.Pos{}, "the plan has no result; end a pipeline on the proxy with result")
	}
	return nil
}

func (c *checker) checkSink(g *Graph, sink *Op) error {
	if !IsSink(sink.Spec) {
		return fmt.Errorf("the rows of this %s go nowhere; end the pipeline with result, tree, put or broadcast", sink.Spec.Keyword())
	}
	if _, ok := sink.Spec.(*Result); !ok {
		return nil
	}
	if c.Result != nil {
		return fmt.Errorf("a plan has one result, and this is a second")
	}
	if g.On != OnProxy {
		return fmt.Errorf("result runs on the proxy, but the opgraph %q is on %s; send the rows there with tree", g.Name, g.On)
	}
	c.Result = sink
	return nil
}

func (c *checker) checkPlacement(g *Graph) (err error) {
	switch {
	case g.Where != nil && g.On != OnAll:
		return fmt.Errorf("only an opgraph on all can pick hosts with where")
	case g.Alone && g.On != OnProxy:
		return fmt.Errorf("only an opgraph on the proxy can be alone")
	}
	g.Where, err = bindCondition(g.Where, expr.Scope{Columns: HostSchema, Now: c.now})
	return err
}
