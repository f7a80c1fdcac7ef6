// Package generate writes realistic, skewed logs and packets for the demo, the
// tests and the benchmarks. The same Options always give the same bytes.
package generate

import "time"

// Options says what to generate.
type Options struct {
	Seed    uint64
	Records int
	// The records' times run from Start to Start plus Span.
	Start time.Time
	Span  time.Duration
	// Host names the machine that wrote the records.
	Host string
}
