package main

import (
	"os"
	"runtime/debug"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/limits"
)

// tuneCollector suits Go's collector to a process that runs one query: it works
// seldom while there is room, and keeps garbage from doubling the query's budget.
func tuneCollector(opts client.Options) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	budget, err := client.ParseSize(opts.Set["memory"])
	if err != nil {
		budget = limits.QueryMemory
	}
	for _, table := range opts.With {
		for _, b := range table.Batches {
			// The table, its encoding, and the peer's copy of that.
			budget += 3 * int64(b.Footprint())
		}
	}
	debug.SetGCPercent(200)
	debug.SetMemoryLimit(budget + limits.UnbudgetedMemory)
}
