// Package limits states every bound on size, nesting, rate and time.
package limits

// A query's text.
const (
	// QueryBytes bounds the SQL or UFL that a user writes.
	QueryBytes = 1 << 20
	// PlanBytes bounds the UFL that is signed and sent, which SQL compiles to.
	PlanBytes = 4 << 20
	// Nesting bounds the depth of parentheses, subqueries and expressions.
	Nesting = 200
	// Operators bounds the operators of a plan.
	Operators = 4096
	// Opgraphs bounds the opgraphs of a plan.
	Opgraphs = 256
	// EddySteps bounds the filters and joins of one eddy.
	EddySteps = 64
	// Columns bounds the columns of a stream.
	Columns = 4096
)

// Execution.
const (
	// BatchRows is the usual size of a batch.
	BatchRows = 2048
	// MaxBatchRows bounds the batch_rows setting.
	MaxBatchRows = 1 << 16
	// QueryMemory is a query's budget on each peer, unless it is set otherwise.
	QueryMemory = 512 << 20
)
