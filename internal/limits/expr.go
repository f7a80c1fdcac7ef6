package limits

// Expressions.
const (
	// ExprDepth bounds the depth of a bound expression. It is above Nesting
	// because a chain such as a + b + c deepens the tree with no parentheses.
	ExprDepth = 4000
	// ExprNodes bounds the nodes of one expression.
	ExprNodes = 1 << 20
	// ValueBytes bounds one text, JSON value or array that a function makes.
	ValueBytes = 16 << 20
	// BatchValueBytes bounds all that one expression makes for one batch.
	BatchValueBytes = 256 << 20
	// CoreValueBytes, for each core, bounds what all of a query's expressions make
	// for their batches on one peer, unless BatchValueBytes is more.
	CoreValueBytes = 128 << 20
	// RepeatedBatchBytes is the size past which an operator that repeats values,
	// as a join does, divides a batch.
	RepeatedBatchBytes = 4 << 20
	// PatternBytes bounds a regular expression.
	PatternBytes = 256 << 10
	// PatternRepeats bounds what its counts, as in x{1000}, add to its compiled form.
	PatternRepeats = 20_000
	// JSONDepth bounds the nesting that is looked into when JSON values are
	// normalized or compared.
	JSONDepth = 200
)
