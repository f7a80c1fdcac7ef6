package ufl

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/ufl/syntax"
)

// builder turns the statements of an opgraph into operators.
type builder struct {
	syntax.Converter
	streams map[string]*stream
	// operators counts those of the whole plan.
	operators int
}

// stream is a statement with a name, which may be read before it is defined.
type stream struct {
	*statement
	readers  int
	building bool
	op       *opgraph.Op
}

func (q *query) plan() (*opgraph.Plan, error) {
	plan := &opgraph.Plan{}
	if text := q.Timeout.Value; text != "" {
		var err error
		if plan.Timeout, err = time.ParseDuration(strings.ToLower(text)); err != nil || plan.Timeout <= 0 {
			return nil, expr.Errorf(syntax.Pos(q.Timeout.Pos), "a timeout is a length of time above zero, such as 500ms, 30s or 1h30m")
		}
	}
	var b builder
	for _, g := range q.Graphs {
		built, err := b.graph(g)
		if err != nil {
			return nil, err
		}
		plan.Graphs = append(plan.Graphs, built)
	}
	return plan, nil
}

func (b *builder) graph(g *graph) (built *opgraph.Graph, err error) {
	built = &opgraph.Graph{Name: g.Name.Name, Alone: slices.Contains(g.On, "alone"), Pos: syntax.Pos(g.Pos)}
	switch {
	case slices.Contains(g.On, "proxy"):
		built.On = opgraph.OnProxy
	case slices.Contains(g.On, "owners"):
		built.On = opgraph.OnOwners
	}
	if built.Where, err = b.Convert(g.Where); err != nil {
		return nil, err
	}
	if len(g.Statements) > limits.Operators {
		return nil, expr.Errorf(built.Pos, "the opgraph has more than %d pipelines", limits.Operators)
	}
	if err := b.declare(g.Statements); err != nil {
		return nil, err
	}
	for _, s := range g.Statements {
		if s.Name != nil {
			if _, err := b.read(*s.Name); err != nil {
				return nil, err
			}
			continue
		}
		sink, err := b.pipeline(s)
		if err != nil {
			return nil, err
		}
		built.Sinks = append(built.Sinks, sink)
	}
	return built, nil
}

// declare finds the named streams and counts their readers.
func (b *builder) declare(statements []*statement) error {
	b.streams = map[string]*stream{}
	for _, s := range statements {
		if s.Name == nil {
			continue
		}
		if b.streams[s.Name.Name] != nil {
			return expr.Errorf(s.Name.Pos, "two streams are named %q", s.Name.Name)
		}
		b.streams[s.Name.Name] = &stream{statement: s}
	}
	for _, s := range statements {
		for _, name := range s.reads() {
			if b.streams[name.Name] == nil {
				return expr.Errorf(name.Pos, "this opgraph has no stream %q%s", name.Name, b.hint(name.Name))
			}
			b.streams[name.Name].readers++
		}
	}
	for _, s := range statements {
		if s.Name != nil && b.streams[s.Name.Name].readers == 0 {
			return expr.Errorf(s.Name.Pos, "nothing reads the stream %q", s.Name.Name)
		}
	}
	return nil
}

func (b *builder) hint(stream string) string {
	if hint := expr.Suggest(stream, slices.Sorted(maps.Keys(b.streams))); hint != "" {
		return hint
	}
	return "; a pipeline starts with scan, read, receive, values, input, or a stream named with: name = …;"
}

// reads lists the streams that a statement names.
func (s *statement) reads() []syntax.Ident {
	var names []syntax.Ident
	if s.Stream != nil {
		names = append(names, *s.Stream)
	}
	for _, st := range s.Stages {
		names = append(names, st.reads()...)
	}
	return names
}

func (s *stage) reads() []syntax.Ident {
	switch {
	case s.Join != nil:
		return []syntax.Ident{s.Join.Right}
	case s.Kinded != nil && s.Kinded.Join != nil:
		return []syntax.Ident{s.Kinded.Join.Right}
	case s.Recurse != nil:
		return []syntax.Ident{s.Recurse.Step}
	}
	names := s.Union
	for _, step := range s.Eddy {
		if step.Join != nil {
			names = append(names, step.Join.Right)
		}
	}
	return names
}

// read returns the last operator of a named stream: a Tee, if several read it.
func (b *builder) read(name syntax.Ident) (*opgraph.Op, error) {
	s := b.streams[name.Name]
	if s.op != nil {
		return s.op, nil
	}
	if s.building {
		return nil, expr.Errorf(name.Pos, "the stream %q is made from itself; a plan cannot have a cycle, except through recurse", name.Name)
	}
	s.building = true
	op, err := b.pipeline(s.statement)
	if err != nil {
		return nil, err
	}
	if _, isTee := op.Spec.(*opgraph.Tee); s.readers > 1 && !isTee {
		op = &opgraph.Op{Spec: &opgraph.Tee{}, Inputs: []*opgraph.Op{op}, Pos: s.Name.Pos}
	}
	s.op = op
	return op, nil
}

func (b *builder) pipeline(s *statement) (last *opgraph.Op, err error) {
	if s.Stream != nil {
		if last, err = b.read(*s.Stream); err != nil {
			return nil, err
		}
	}
	for _, st := range s.Stages {
		op := &opgraph.Op{Pos: syntax.Pos(st.Pos)}
		if b.operators++; b.operators > limits.Operators {
			return nil, expr.Errorf(op.Pos, "the plan has more than %d operators", limits.Operators)
		}
		if op.Spec, err = b.spec(st); err != nil {
			return nil, err
		}
		switch {
		case last != nil && opgraph.IsSource(op.Spec):
			return nil, expr.Errorf(op.Pos, "%s takes no input, and must start its pipeline", op.Spec.Keyword())
		case last != nil:
			op.Inputs = []*opgraph.Op{last}
		case !opgraph.IsSource(op.Spec) && st.Union == nil:
			return nil, expr.Errorf(op.Pos, "%s needs an input; start the pipeline with scan, read, receive, values, input or a stream's name", op.Spec.Keyword())
		}
		for _, name := range st.reads() {
			input, err := b.read(name)
			if err != nil {
				return nil, err
			}
			op.Inputs = append(op.Inputs, input)
		}
		last = op
	}
	return last, nil
}
