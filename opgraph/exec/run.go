package exec

import (
	"context"
	"sync"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
)

// Run is one execution of an opgraph on one peer.
type Run struct {
	env *Env
	// sources lists, for each sink, the Receives, Inputs and Tees below it.
	sources map[*opgraph.Op][]*source
	byOp    map[*opgraph.Op]*source

	mu sync.Mutex // guards the sources' counts
}

// source is an operator that holds something until every sink above it ends.
type source struct {
	op *opgraph.Op
	// sinks counts those that have not returned.
	sinks int
	// opened is set once a Receive or an Input has had its Reader.
	opened bool
	tee    *tee
}

// Start prepares to run an opgraph of a checked plan. It does not block.
func Start(env *Env, g *opgraph.Graph) *Run {
	r := &Run{env: env, sources: map[*opgraph.Op][]*source{}, byOp: map[*opgraph.Op]*source{}}
	for _, sink := range g.Sinks {
		r.findSources(sink, sink, map[*source]bool{})
	}
	return r
}

func (r *Run) findSources(sink, op *opgraph.Op, seen map[*source]bool) {
	switch op.Spec.(type) {
	case *opgraph.Receive, *opgraph.Input, *opgraph.Tee:
		s := r.byOp[op]
		if s == nil {
			s = &source{op: op}
			if len(op.Inputs) > 0 {
				s.tee = newTee(r.env, op)
			}
			r.byOp[op] = s
		}
		if seen[s] {
			return
		}
		seen[s] = true
		r.sources[sink] = append(r.sources[sink], s)
		s.sinks++
		if s.tee != nil {
			s.tee.wanted.Add(1)
		}
	}
	for _, input := range op.Inputs {
		r.findSources(sink, input, seen)
	}
}

// Sink runs the operators below one of the opgraph's sinks, and lends emit the
// rows of sink.Schema. Call it from a task, once for each sink. Sinks may run
// at once, and none waits for another's emit.
//
// A Tee is filled by the first sink to need it, whose Outcome has the scans
// below it. The filling goes on while any sink above the Tee is neither
// cancelled nor done, and until then it holds up those that wait for it.
func (r *Run) Sink(ctx context.Context, sink *opgraph.Op, emit Emit) (Outcome, error) {
	t := &task{Env: r.env, run: r}
	leave := sync.OnceFunc(func() {
		for _, s := range r.sources[sink] {
			if s.tee != nil {
				s.tee.leave()
			}
		}
	})
	stop := context.AfterFunc(ctx, leave)
	err := guard(func() error { return t.produce(ctx, sink, emit) })
	stop()
	leave()
	closeErr := guard(func() error {
		r.closeSources(sink)
		return nil
	})
	if err == nil {
		err = closeErr
	}
	return t.outcome, err
}

// closeSources ends the sources that no other sink still needs.
func (r *Run) closeSources(sink *opgraph.Op) {
	for _, s := range r.sources[sink] {
		r.mu.Lock()
		s.sinks--
		last := s.sinks == 0
		r.mu.Unlock()
		switch {
		case !last:
		case s.tee != nil:
			s.tee.close()
		case !s.opened:
			r.env.Exchange.Open(s.op).Close()
		}
	}
}

// Close frees what is still held for sinks that were never run. It does not
// block, and may be called while cancelled sinks are still returning.
func (r *Run) Close() {
	for _, s := range r.byOp {
		if s.tee != nil {
			s.tee.close()
		}
	}
}

// runSink gives the rows that a sink sends.
func runSink(o *operator, emit Emit) error {
	result, ok := o.op.Spec.(*opgraph.Result)
	if !ok || result.Columns == nil {
		return o.input(0, o.narrow(o.inputSchema(0), emit))
	}
	return o.input(0, o.evaluate(exprsOf(result.Columns), emit))
}

// Combine applies opgraph.Combiner(tree) to rows of tree.Schema that came from
// other peers, and closes the Reader. Call it from a task.
func Combine(ctx context.Context, env *Env, tree *opgraph.Op, in Reader, emit Emit) error {
	rows := &given{Reader: in}
	op := &opgraph.Op{Spec: rows, Schema: tree.Schema}
	if spec := opgraph.Combiner(tree); spec != nil {
		op = &opgraph.Op{Spec: spec, Inputs: []*opgraph.Op{op}, Schema: tree.Schema}
	}
	return guard(func() error {
		defer rows.Close()
		return (&task{Env: env}).produce(ctx, op, emit)
	})
}

func typesOf(schema batch.Schema) []batch.Type {
	types := make([]batch.Type, len(schema))
	for i, c := range schema {
		types[i] = c.Type
	}
	return types
}
