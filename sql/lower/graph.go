package lower

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// graph is an opgraph under construction. Each source starts one, and an operator
// with several inputs merges theirs.
type graph struct {
	name string
	on   opgraph.Placement
	// hosts are the conditions that pick the hosts to run it.
	hosts []*expr.Expr
	sinks []*opgraph.Op
	// next are the opgraphs that its sinks send to.
	next []*graph
	// into is set once it has been merged into another.
	into *graph
}

func (l *lowering) newGraph(name string, on opgraph.Placement) *graph {
	g := &graph{name: name, on: on}
	l.graphs = append(l.graphs, g)
	return g
}

func (g *graph) current() *graph {
	for g.into != nil {
		g = g.into
	}
	return g
}

// absorb makes one opgraph of g and other, where g runs.
func (g *graph) absorb(other *graph) {
	if g, other = g.current(), other.current(); g != other {
		g.sinks, g.next = append(g.sinks, other.sinks...), append(g.next, other.next...)
		other.into = g
	}
}

// send ends s with the sink that is made for a new namespace, and receives that
// in a new opgraph.
func (l *lowering) send(s *stream, name string, to opgraph.Placement, sink func(namespace string) opgraph.Spec) *stream {
	namespace := l.namespaces.claim(s.subject)
	from, received := s.graph.current(), *s
	received.graph = l.newGraph(name, to)
	received.op = &opgraph.Op{Spec: &opgraph.Receive{Namespace: namespace}}
	from.sinks, from.next = append(from.sinks, s.then(sink(namespace)).op), append(from.next, received.graph)
	return &received
}

func (l *lowering) gather(s *stream) *stream {
	return l.send(s, "gather", opgraph.OnProxy, func(namespace string) opgraph.Spec { return &opgraph.Tree{Namespace: namespace} })
}

func (l *lowering) rehash(s *stream, keys []*expr.Expr) *stream {
	return l.send(s, "rehashed", opgraph.OnOwners, func(namespace string) opgraph.Spec {
		return &opgraph.Put{Namespace: namespace, Keys: s.rewriter().Each(keys)}
	})
}

func (l *lowering) broadcast(s *stream, to opgraph.Placement) *stream {
	return l.send(s, s.subject, to, func(namespace string) opgraph.Spec { return &opgraph.Broadcast{Namespace: namespace} })
}

// hostsOfJoin picks the hosts on which a join of two local streams can give a row.
func hostsOfJoin(kind opgraph.JoinKind, left, right []*expr.Expr) []*expr.Expr {
	switch kind {
	case opgraph.Inner, opgraph.Semi:
		return slices.Concat(left, slices.DeleteFunc(slices.Clone(right), func(e *expr.Expr) bool { return logical.Holds(left, e) }))
	case opgraph.Right:
		return right
	case opgraph.Full:
		return eitherHosts(left, right)
	}
	return left
}

// eitherHosts picks the hosts that meet all of any one list of conditions.
func eitherHosts(lists ...[]*expr.Expr) []*expr.Expr {
	var branches []*expr.Expr
	for _, conds := range lists {
		if len(conds) == 0 {
			return nil
		}
		if branch := logical.All(conds); !logical.Holds(branches, branch) {
			branches = append(branches, branch)
		}
	}
	return []*expr.Expr{logical.Any(branches)}
}

// ordered lists the finished opgraphs, each after those that send to it, unless it
// sends to them too.
func (l *lowering) ordered() []*opgraph.Graph {
	senders := map[*graph][]*graph{}
	for _, g := range l.graphs {
		for _, to := range g.next {
			senders[to.current()] = append(senders[to.current()], g.current())
		}
	}
	var list []*opgraph.Graph
	taken, listed := names{}, map[*graph]bool{}
	var add func(*graph)
	add = func(g *graph) {
		if listed[g] {
			return
		}
		listed[g] = true
		for _, sender := range senders[g] {
			add(sender)
		}
		list = append(list, &opgraph.Graph{Name: taken.claim(g.name), On: g.on, Where: expr.And(g.hosts...), Sinks: g.sinks})
	}
	for _, g := range l.graphs {
		add(g.current())
	}
	return list
}
