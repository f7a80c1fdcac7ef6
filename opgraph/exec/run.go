package exec

import (
	"context"
	"slices"
	"sync"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
)

// Run is one execution of an opgraph on one peer.
type Run struct {
	env *Env
	// sources lists, for each sink, the Receives, Inputs, Tees and Recurses between
	// owners below it, each after those that it reads.
	sources map[*opgraph.Op][]*source
	byOp    map[*opgraph.Op]*source

	// cyclic has the namespaces of Recurses, which the Exchange does not know.
	cyclic map[string]bool

	mu sync.Mutex // guards the sources' counts, and reading
	// reading has the Readers that are in use.
	reading []reading
}

type reading struct {
	ctx    context.Context
	reader *given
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
	r := &Run{env: env, sources: map[*opgraph.Op][]*source{}, byOp: map[*opgraph.Op]*source{}, cyclic: map[string]bool{}}
	for _, sink := range g.Sinks {
		r.findSources(sink, sink, map[*source]bool{})
		slices.SortFunc(r.sources[sink], func(a, b *source) int { return a.op.ID - b.op.ID })
	}
	return r
}

func (r *Run) findSources(sink, op *opgraph.Op, seen map[*source]bool) {
	var holds bool
	switch spec := op.Spec.(type) {
	case *opgraph.Input, *opgraph.Tee:
		holds = true
	case *opgraph.Receive:
		holds = !r.cyclic[spec.Namespace]
	case *opgraph.Recurse:
		holds, r.cyclic[spec.Namespace] = betweenOwners(op), true
	}
	if holds {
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
//
// The Recurses with keys run first, to their ends and in the same order on every
// owner, since the others need this one in each round whatever it wants of them.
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
	err := guard(func() error {
		for _, s := range r.sources[sink] {
			if !betweenOwners(s.op) {
				continue
			}
			if err := t.produce(ctx, &opgraph.Op{Spec: settle{s.op}}, nil); err != nil {
				return err
			}
		}
		return t.produce(ctx, sink, emit)
	})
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

// watch notes that a Reader is in use under ctx, until the function returned is called.
func (r *Run) watch(ctx context.Context, reader *given) (done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reading = append(r.reading, reading{ctx, reader})
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.reading = slices.DeleteFunc(r.reading, func(other reading) bool { return other.reader == reader })
	}
}

// wakeCancelled closes the Readers whose rows are no longer wanted, which wakes
// the workers that wait for them.
func (r *Run) wakeCancelled() {
	r.mu.Lock()
	open := slices.Clone(r.reading)
	r.mu.Unlock()
	for _, each := range open {
		if each.ctx.Err() != nil {
			each.reader.Close()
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
		return (&task{Env: env, run: &Run{}}).produce(ctx, op, emit)
	})
}

func typesOf(schema batch.Schema) []batch.Type {
	types := make([]batch.Type, len(schema))
	for i, c := range schema {
		types[i] = c.Type
	}
	return types
}
