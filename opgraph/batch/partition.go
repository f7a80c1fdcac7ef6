package batch

// Partitions is the number of hash partitions. It is part of the format: a
// published row and a rehashed row with equal keys must meet.
const Partitions = 256

// PartitionOf is the partition of the row with that Hash. It mixes the hash
// again, so that an owner's rows do not all agree in the bits that its own tables
// and spills go by.
func PartitionOf(hash uint64) int { return int((hash * 0x9e3779b97f4a7c15) >> 32 % Partitions) }
