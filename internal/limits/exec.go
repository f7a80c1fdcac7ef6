package limits

// Operators' memory and spill files.
const (
	// LeastOperatorMemory is what an operator may use on each worker even when
	// the query's budget is spent, so that it always makes progress.
	LeastOperatorMemory = 32 << 10
	// LeastGroupMemory is what the state of a single group, which cannot spill,
	// may grow to when the budget is smaller than this.
	LeastGroupMemory = 64 << 20
	// PartialGroupBytes is the size at which a partial group-by sends its table
	// on, whatever the budget, so that no group's state outgrows RowBytes.
	PartialGroupBytes = 64 << 20
	// TableGroups bounds the groups that one worker holds in memory at once.
	TableGroups = 1 << 28
	// AggregateBytes bounds one value of string_agg, array_agg or json_agg.
	AggregateBytes = 1 << 30
	// SpillBytes bounds what one query has in spill files on one peer at one time.
	SpillBytes = 20 << 30
	// SpillPartitions is how many ways an operator splits what it spills.
	SpillPartitions = 64
	// SpillLevels bounds how many times a partition is split again.
	SpillLevels = 8
	// SpillChunkBytes is the usual size of a write to a spill file.
	SpillChunkBytes = 64 << 10
	// MergeRuns bounds the sorted runs that are merged at once.
	MergeRuns = 64
)

// Fetches, recursions and Bloom filters.
const (
	// FetchKeys and FetchBytes are how many distinct keys, or how many bytes of
	// rows, a fetch gathers before it looks them up.
	FetchKeys  = 16 << 10
	FetchBytes = 16 << 20
	// RecursionRounds bounds the times that a recursion runs its step.
	RecursionRounds = 10_000_000
	// LeastRecursionMemory is what a recursion's set of distinct rows, which cannot
	// spill, may grow to when the budget has less left than this.
	LeastRecursionMemory = 64 << 20
	// BloomValues bounds the values that a Bloom filter is sized for. It takes
	// more, with more false positives.
	BloomValues = 8 << 20
)
