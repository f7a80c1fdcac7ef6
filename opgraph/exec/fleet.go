package exec

import (
	"context"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
)

// Tables gives the rows of published tables, in the versions that the query has
// pinned. Its methods run in tasks. Rows that are lost are not an error here: the
// node reports them.
type Tables interface {
	// Read emits this peer's share of a Read, as batches of those columns.
	Read(ctx context.Context, spec *opgraph.Read, columns batch.Schema, emit Emit) error
	// Lookup emits, one batch at a time, the rows of a table in which the column
	// has one of the keys, which are distinct and not NULL. It waits for other
	// peers, so it is best given thousands of keys. Workers may call at once.
	Lookup(ctx context.Context, table, column string, keys *batch.Vector, columns batch.Schema, emit func(*batch.Batch) error) error
}

// Rounds connects the owners that run a Recurse with keys.
type Rounds interface {
	// Round starts round n, from 0. Every owner must go through every round. It
	// runs in a task.
	Round(op *opgraph.Op, n int) Round
}

// Round moves one round's rows, of the Recurse's Schema, between owners.
type Round interface {
	// Reader gives the rows that the owners send to this one, and ends when all
	// have finished. It must be read while Write and Finish run, or they stall.
	Reader
	// Write sends rows to the owners of their keys. It is an Emit.
	Write(worker int, b *batch.Batch) error
	// Finish follows the last Write. It waits until every owner has finished, and
	// reports whether any of them wrote a row.
	Finish() (more bool, err error)
	// Abort, after an error, makes the other methods return.
	Abort()
}
