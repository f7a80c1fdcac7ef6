package lower

import (
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/memo"
)

func (l *lowering) recurse(op *logical.Recurse, p *memo.Plan) *stream {
	out, taken := &stream{subject: op.Name}, names{}
	for _, id := range op.Cols {
		l.adding(out, taken, id)
	}
	seed := arrange(l.lower(p.Inputs[0]), op.From[0], out.names)
	spec := &opgraph.Recurse{Namespace: l.namespaces.claim(op.Name), Distinct: op.Distinct, Keys: out.rewriter().Each(p.Keys)}
	out.graph = seed.graph
	l.workingTables[op.Recursion] = stream{op: &opgraph.Op{Spec: &opgraph.Receive{Namespace: spec.Namespace}}, graph: seed.graph, names: out.names, subject: op.Name}
	step := arrange(l.lower(p.Inputs[1]), op.From[1], out.names)
	out.op = seed.then(spec, step.op).op
	return out
}

func (l *lowering) working(op *logical.Working) *stream {
	s := l.workingTables[op.Recursion]
	s.cols = op.Cols
	return &s
}
