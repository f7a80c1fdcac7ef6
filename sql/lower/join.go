package lower

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/memo"
)

func (l *lowering) join(p *memo.Plan) *stream {
	taken := names{}
	left := l.keep(l.lower(p.Inputs[0]), p.Inputs[0].Cols, taken)
	join, right, out := l.joinTo(left, p, taken)
	out.op = left.then(join, right).op
	return out
}

// joinTo brings a join's right side into left's opgraph. The stream that it gives
// has the join's columns, and still left's operator.
func (l *lowering) joinTo(left *stream, p *memo.Plan, taken names) (*opgraph.Join, *opgraph.Op, *stream) {
	op, rightPlan := p.Op.(*logical.Join), p.Inputs[1]
	var right *stream
	if rightPlan.Step == memo.Broadcast {
		right = l.broadcast(l.keep(l.lower(rightPlan.Inputs[0]), rightPlan.Cols, taken), left.graph.on)
	} else {
		right = l.keep(l.lower(rightPlan), rightPlan.Cols, taken)
	}
	hosts := hostsOfJoin(op.Kind, left.graph.current().hosts, right.graph.current().hosts)
	left.graph.absorb(right.graph)

	join, out := &opgraph.Join{Kind: op.Kind, Symmetric: p.Symmetric}, *left
	out.cols, out.names = slices.Concat(left.cols, right.cols), slices.Concat(left.names, right.names)
	rewrite := out.rewriter()
	join.On, join.In = expr.And(rewrite.Each(op.On)...), rewrite(op.In)
	if out.graph.current().hosts = hosts; op.GivesRight() {
		out.subject = "joined"
	} else {
		out.cols, out.names = left.cols, left.names
	}
	if op.Kind == opgraph.Mark {
		join.Mark = l.adding(&out, taken, op.Mark)
	}
	return join, right.op, &out
}

// eddy runs a chain of filters and joins as one operator.
func (l *lowering) eddy(chain []*memo.Plan) *stream {
	input, taken := chain[0].Inputs[0], names{}
	s := l.keep(l.lower(input), input.Cols, taken)
	eddy := &opgraph.Eddy{}
	s = s.then(eddy)
	for _, p := range chain {
		if filter, ok := p.Op.(*logical.Filter); ok {
			for _, cond := range s.rewriter().Each(filter.Conds) {
				eddy.Steps = append(eddy.Steps, &opgraph.Select{Where: cond})
			}
			continue
		}
		join, right, out := l.joinTo(s, p, taken)
		eddy.Steps, s.op.Inputs, s = append(eddy.Steps, join), append(s.op.Inputs, right), out
	}
	return s
}
