// Package exec runs opgraphs: push-based, vectorized, on all the cores that the
// runtime lends, and within one memory budget. It never sees the network. Rows
// enter and leave an opgraph through an Exchange.
package exec

import (
	"context"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/vri"
)

// Env is what one query's opgraphs share on one peer.
type Env struct {
	Runtime vri.Runtime
	Host    *access.Host
	// Sources are the tables, by name.
	Sources  map[string]access.Source
	Exchange Exchange
	Tables   Tables
	Rounds   Rounds
	Budget   *Budget
	// Now is the query's now().
	Now time.Time
	// BatchRows is the most rows that an operator puts in a batch, at least 1.
	BatchRows int
	// Analyze turns on the counting of OpStats.
	Analyze bool
}

// Exchange brings rows from outside the opgraph. Its methods run in tasks.
type Exchange interface {
	// Open starts to read the rows of a Receive or an Input. It is called at most
	// once for each.
	Open(op *opgraph.Op) Reader
}

// Reader gives the rows of a Receive or an Input.
type Reader interface {
	// Next returns a batch of the operator's Schema, of any size, or nil at the
	// end. Workers may call at once. A batch is lent until its worker's next call.
	Next(ctx context.Context, worker int) (*batch.Batch, error)
	// Close says that no more rows are wanted.
	Close()
}

// Emit is lent a batch that has rows. Workers are numbered below
// Runtime.Cores(); different ones may call at once, but ordered rows all come
// from one. An error ends the run.
type Emit func(worker int, b *batch.Batch) error

// Outcome says what one sink's run read and did.
type Outcome struct {
	// Scans has an entry for each Scan and Describe that this run performed.
	Scans []ScanStats
	// Ops is filled, in order of ID, if Env.Analyze is set.
	Ops []OpStats
}

// ScanStats is what one Scan or Describe read.
type ScanStats struct {
	Op *opgraph.Op
	access.Stats
}

// OpStats is one operator's work. Rows and Bytes are its output; Time leaves out
// the operators downstream and is summed over workers.
type OpStats struct {
	ID                   int
	Rows, Bytes, Spilled int64
	Time                 time.Duration
	// Counts are particular to the kind of operator.
	Counts []Count
}

// RoundsCount names the Count that every owner of a Recurse has alike.
const RoundsCount = "rounds"

// Count is a figure such as a Fetch's "lookups". Those of one name add up over
// peers, other than RoundsCount.
type Count struct {
	Name string
	N    int64
}
