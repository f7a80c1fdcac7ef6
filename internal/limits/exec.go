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
	// SpillPartitions is how many ways an operator splits what it spills.
	SpillPartitions = 64
	// SpillLevels bounds how many times a partition is split again.
	SpillLevels = 8
	// SpillChunkBytes is the usual size of a write to a spill file.
	SpillChunkBytes = 64 << 10
	// MergeRuns bounds the sorted runs that are merged at once.
	MergeRuns = 64
)
