package exec

import (
	"context"
	"errors"

	"github.com/pierql/pier/opgraph"
)

// Run is one execution of an opgraph on one peer.
type Run struct{}

// Start prepares to run an opgraph of a checked plan. It does not block.
func Start(env *Env, g *opgraph.Graph) *Run { return &Run{} }

// Sink runs the operators below one of the opgraph's sinks.
func (r *Run) Sink(ctx context.Context, sink *opgraph.Op, emit Emit) (Outcome, error) {
	return Outcome{}, errors.ErrUnsupported
}

// Close frees what the run holds. Call it once every Sink has returned.
func (r *Run) Close() {}

// Combine applies opgraph.Combiner(tree) to rows that came from other peers.
func Combine(ctx context.Context, env *Env, tree *opgraph.Op, in Reader, emit Emit) error {
	return errors.ErrUnsupported
}
