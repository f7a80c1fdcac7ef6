package ufl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
)

// Print writes a plan, checked or not, with one operator on each line.
func Print(plan *opgraph.Plan) string { return PrintWith(plan, nil) }

// PrintWith is Print with a comment after each operator for which note gives one.
func PrintWith(plan *opgraph.Plan, note func(*opgraph.Op) string) string {
	p := printer{note: note, readers: map[*opgraph.Op]int{}}
	plan.Walk(func(_ *opgraph.Graph, op *opgraph.Op) {
		for _, input := range op.Inputs {
			p.readers[input]++
		}
	})
	if plan.Timeout > 0 {
		fmt.Fprintf(&p.out, "timeout %s;\n", plan.Timeout)
	}
	for _, g := range plan.Graphs {
		p.graph(g)
	}
	return p.out.String()
}

type printer struct {
	out     strings.Builder
	note    func(*opgraph.Op) string
	readers map[*opgraph.Op]int
	// streams has the names of the opgraph's streams that are already written.
	streams map[*opgraph.Op]string
	names   namer
}

func (p *printer) graph(g *opgraph.Graph) {
	if p.out.Len() > 0 {
		p.out.WriteByte('\n')
	}
	fmt.Fprintf(&p.out, "opgraph %s on %s%s", expr.QuoteName(g.Name), g.On, clause(" where ", exprText(g.Where)))
	if g.Alone {
		p.out.WriteString(" alone")
	}
	p.out.WriteString(" {\n")
	p.streams, p.names = map[*opgraph.Op]string{}, namer{}
	for _, sink := range g.Sinks {
		p.statement(sink, false)
	}
	p.out.WriteString("}\n")
}

// stream returns the name of an operator's output, having written its statement.
func (p *printer) stream(op *opgraph.Op) string {
	if _, written := p.streams[op]; !written {
		p.statement(op, true)
	}
	return expr.QuoteName(p.streams[op])
}

// statement writes the pipeline that ends in last, after the streams that it reads.
func (p *printer) statement(last *opgraph.Op, named bool) {
	chain := []*opgraph.Op{last}
	for op := last; piped(op) && p.readers[op.Inputs[0]] == 1; op = op.Inputs[0] {
		chain = append(chain, op.Inputs[0])
	}
	slices.Reverse(chain)

	var stages []string
	if piped(chain[0]) {
		stages = append(stages, p.stream(chain[0].Inputs[0]))
	}
	for _, op := range chain {
		inputs := op.Inputs
		if piped(op) {
			inputs = inputs[1:]
		}
		streams := make([]string, len(inputs))
		for i, input := range inputs {
			streams[i] = p.stream(input)
		}
		stage := operatorText(op.Spec, streams)
		if op == last {
			stage += ";"
		}
		if p.note != nil {
			stage += clause("  -- ", strings.Join(strings.Fields(p.note(op)), " "))
		}
		stages = append(stages, stage)
	}

	p.out.WriteString("  ")
	indent := "\n  "
	if named {
		p.streams[last] = p.names.fresh(origin(chain[0]))
		p.out.WriteString(expr.QuoteName(p.streams[last]) + " = ")
		indent += "  "
	}
	p.out.WriteString(strings.Join(stages, indent+"| ") + "\n")
}

// piped reports whether an operator's first input comes before it, through a |.
func piped(op *opgraph.Op) bool {
	_, isUnion := op.Spec.(*opgraph.Union)
	return !isUnion && len(op.Inputs) > 0
}

// origin is what to call a stream that starts with op.
func origin(op *opgraph.Op) string {
	switch spec := op.Spec.(type) {
	case *opgraph.Scan:
		return spec.Table
	case *opgraph.Read:
		return spec.Table
	case *opgraph.Receive:
		return spec.Namespace
	case *opgraph.Input:
		return spec.Name
	}
	return "stream"
}
