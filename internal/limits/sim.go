package limits

// The simulator.
const (
	// SimulatedPeers bounds a simulated fleet, whose peers take about 200 KB each.
	SimulatedPeers = 50_000
	// SimulatedRecords bounds the length of each of a simulated host's files.
	SimulatedRecords = 1_000_000
)
