package limits

// The SQL compiler.
const (
	// QueryColumns bounds the columns that a query's tables, expressions and
	// subqueries have in all.
	QueryColumns = 200_000
	// JoinedTables bounds the tables of one FROM clause.
	JoinedTables = 500
	// ExhaustiveJoin is the most tables whose every join order is weighed. More
	// than that are ordered greedily.
	ExhaustiveJoin = 8
	// GroupingSets bounds what ROLLUP, CUBE and GROUPING SETS expand to.
	GroupingSets = 256
	// SureBroadcastBytes is the largest input that the optimizer broadcasts of
	// its own accord, well short of what a broadcast may carry.
	SureBroadcastBytes = 32 << 20
	// SymmetricJoinBytes is the most of each side, on each peer, that the optimizer
	// has a symmetric join hold of its own accord.
	SymmetricJoinBytes = 4 << 20
)
