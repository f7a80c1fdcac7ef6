// Package lower turns the optimizer's choice into opgraphs.
//
// It cuts the plan at its exchanges, and gives columns, namespaces and opgraphs
// names that a person can read. An opgraph may feed itself through others, but only
// after a tee, so no operator waits for its own output.
package lower

import (
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/memo"
)

type lowering struct {
	query      *logical.Query
	graphs     []*graph
	namespaces names
	// tees has the streams of the plans that several others read.
	tees map[*memo.Plan]*stream
	// workingTables has, for each recursion, the stream that its step starts from.
	workingTables map[*logical.Recursion]stream
}

// Plan lowers a plan that ends at the proxy, and gives the client out's columns.
func Plan(q *logical.Query, best *memo.Plan, out logical.Output) *opgraph.Plan {
	l := &lowering{query: q, namespaces: names{}, tees: map[*memo.Plan]*stream{}, workingTables: map[*logical.Recursion]stream{}}
	s := l.lower(best)
	result, rewrite := &opgraph.Result{Columns: []opgraph.Named{}}, s.rewriter()
	for i, id := range out.Cols {
		result.Columns = append(result.Columns, opgraph.Named{Name: out.Names[i], Expr: rewrite(q.Ref(id))})
	}
	last := s.graph.current()
	last.name, last.sinks = "report", append(last.sinks, s.then(result).op)
	return &opgraph.Plan{Graphs: l.ordered()}
}

// narrow lowers p, and drops the columns that are not needed of it.
func (l *lowering) narrow(p *memo.Plan) *stream { return l.keep(l.lower(p), p.Cols, names{}) }

func (l *lowering) lower(p *memo.Plan) *stream {
	switch p.Step {
	case memo.Gather:
		return l.gather(l.narrow(p.Inputs[0]))
	case memo.Rehash:
		return l.rehash(l.narrow(p.Inputs[0]), p.Keys)
	case memo.Tee:
		return l.tee(p.Inputs[0])
	case memo.Read:
		return l.read(p)
	case memo.Fetch:
		return l.fetch(p)
	}
	if chain := p.Eddy(); chain != nil {
		return l.eddy(chain)
	}
	switch op := p.Op.(type) {
	case *logical.Scan:
		return l.scan(op, p.Where.Place)
	case *logical.Values:
		return l.values(op)
	case *logical.Reuse:
		return l.reuse(op, p.Inputs[0])
	case *logical.Join:
		return l.join(p)
	case *logical.Recurse:
		return l.recurse(op, p)
	case *logical.Working:
		return l.working(op)
	case *logical.Union:
		return l.union(op, p.Inputs)
	case *logical.Group:
		return l.group(op, p.Step, l.lower(p.Inputs[0]))
	case *logical.Sort:
		return sort(op, l.narrow(p.Inputs[0]))
	}

	in := l.lower(p.Inputs[0])
	switch op := p.Op.Rewritten(in.rewriter()).(type) {
	case *logical.Map:
		return l.project(op, in, p.Cols)
	case *logical.Unnest:
		unnest := &opgraph.Unnest{Array: opgraph.Named{Expr: op.Array}}
		out := in.then(unnest)
		unnest.Array.Name = l.adding(out, namesOf(in.names), op.Element)
		return out
	case *logical.Window:
		window := &opgraph.Window{Partition: op.Partition, Order: op.Order}
		out, taken := in.then(window), namesOf(in.names)
		for _, call := range op.Funcs {
			call.Name = l.adding(out, taken, call.ID)
			window.Funcs = append(window.Funcs, call.WindowFunc)
		}
		return out
	default:
		return in.then(&opgraph.Select{Where: expr.And(op.(*logical.Filter).Conds...)})
	}
}

func (l *lowering) scan(op *logical.Scan, place memo.Place) *stream {
	s := &stream{cols: op.Cols, subject: op.Label, graph: l.newGraph("read_"+op.Label, opgraph.OnProxy)}
	for _, id := range op.Cols {
		s.names = append(s.names, l.query.Column(id).Name)
	}
	scan := op.Scan
	if s.op = (&opgraph.Op{Spec: &scan}); op.Source == logical.Client {
		s.op.Spec = &opgraph.Input{Name: op.Table}
	}
	if place == memo.OnHosts {
		s.graph.on, s.graph.hosts = opgraph.OnAll, op.Hosts
	}
	return s
}

func (l *lowering) values(op *logical.Values) *stream {
	values := &opgraph.Values{Rows: op.Rows}
	s := &stream{op: &opgraph.Op{Spec: values}, subject: "constants", graph: l.newGraph("constants", opgraph.OnProxy)}
	taken := names{}
	for _, id := range op.Cols {
		values.Columns = append(values.Columns, batch.Column{Name: l.adding(s, taken, id), Type: l.query.Column(id).Type})
	}
	return s
}

func (l *lowering) tee(p *memo.Plan) *stream {
	if l.tees[p] == nil {
		l.tees[p] = l.narrow(p).then(&opgraph.Tee{})
	}
	return l.tees[p]
}

func (l *lowering) reuse(op *logical.Reuse, shared *memo.Plan) *stream {
	tee := l.tee(shared)
	tee.subject = op.Shared.Name
	var as []string
	taken := names{}
	for _, id := range op.Cols {
		as = append(as, l.claim(taken, id))
	}
	s := *arrange(tee, op.From, as)
	s.cols = op.Cols
	return &s
}

func (l *lowering) project(op *logical.Map, in *stream, wanted logical.Set) *stream {
	project, taken := &opgraph.Project{}, names{}
	out := in.then(project)
	out.cols, out.names = nil, nil
	for i, id := range in.cols {
		if name := in.names[i]; wanted.Has(id) {
			project.Columns = append(project.Columns, opgraph.Named{Name: taken.claim(name), Expr: expr.Column(name)})
			out.cols, out.names = append(out.cols, id), append(out.names, name)
		}
	}
	for _, item := range op.Items {
		project.Columns = append(project.Columns, opgraph.Named{Name: l.adding(out, taken, item.ID), Expr: item.Expr})
	}
	return out
}

func (l *lowering) group(op *logical.Group, step memo.Step, in *stream) *stream {
	if len(op.Aggregates) == 0 {
		return l.keep(in, logical.SetOf(op.Keys...), names{}).then(&opgraph.Distinct{})
	}
	if step == memo.Merge {
		return in.then(&opgraph.Merge{})
	}
	group, taken, rewrite := &opgraph.Group{Partial: step == memo.Partial}, names{}, in.rewriter()
	out := in.then(group)
	out.cols, out.names, out.subject = nil, nil, "groups"
	if op.Aggregates[0].Func == "bloom_filter" {
		out.subject = "filter"
	}
	for _, id := range op.Keys {
		key := rewrite(l.query.Ref(id))
		group.Keys = append(group.Keys, opgraph.Named{Name: taken.claim(key.Name), Expr: key})
		out.cols, out.names = append(out.cols, id), append(out.names, key.Name)
	}
	for _, call := range op.Rewritten(rewrite).(*logical.Group).Aggregates {
		call.Name = l.adding(out, taken, call.ID)
		group.Aggregates = append(group.Aggregates, call.Aggregate)
	}
	return out
}

func sort(op *logical.Sort, s *stream) *stream {
	keys, limit := s.rewriter().Keys(op.Keys), op.Limit
	switch first := op.Limit + op.Offset; {
	case len(keys) == 0:
	case op.Limit >= 0 && first >= 0:
		s, limit = s.then(&opgraph.Top{N: first, Keys: keys}), -1
	default:
		s = s.then(&opgraph.Sort{Keys: keys})
	}
	if limit >= 0 || op.Offset > 0 {
		s = s.then(&opgraph.Limit{N: limit, Offset: op.Offset})
	}
	return s
}

func (l *lowering) union(op *logical.Union, inputs []*memo.Plan) *stream {
	out, taken := &stream{op: &opgraph.Op{Spec: &opgraph.Union{}}, subject: "united"}, names{}
	for _, id := range op.Cols {
		l.adding(out, taken, id)
	}
	var hosts [][]*expr.Expr
	for i, p := range inputs {
		in := *arrange(l.lower(p), op.From[i], out.names)
		in.cols = op.Cols
		if len(inputs) == 1 {
			return &in
		}
		if hosts = append(hosts, in.graph.current().hosts); i == 0 {
			out.op.Inputs, out.graph = []*opgraph.Op{in.op}, in.graph
			continue
		}
		out.graph.absorb(in.graph)
		out.op.Inputs = append(out.op.Inputs, in.op)
	}
	out.graph.current().hosts = eitherHosts(hosts...)
	return out
}
