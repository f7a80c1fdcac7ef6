// Package search looks for faults in the protocols. A seed draws a fleet, a workload
// and a schedule of faults, runs them in the simulator, and holds what happened to a
// model.
//
// The checkers, in check_*.go, read only the history: what was done to the fleet,
// and what its clients and hosts saw. One seed always gives the same run.
package search

import (
	"fmt"
	"runtime/debug"
	"strings"
)

// Outcome is what one seed did.
type Outcome struct {
	Seed uint64
	// Log is the fleet, the schedule as it was carried out, and how each request ended.
	Log []string
	// Violations is empty if the seed passed.
	Violations []string
	// Tally counts what the run exercised, by name.
	Tally map[string]int
}

// Run runs a seed and checks it. Seeds may run side by side.
func Run(seed uint64) (out *Outcome) {
	out = &Outcome{Seed: seed, Tally: map[string]int{}}
	defer func() {
		if cause := recover(); cause != nil {
			out.Violations = append(out.Violations, fmt.Sprintf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	h, err := play(draw(seed), out)
	if err != nil {
		out.Violations = []string{err.Error()}
		return out
	}
	out.Violations = h.check()
	return out
}

// String gives the log, the violations and the command that replays the seed.
func (o *Outcome) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d: %s\n", o.Seed, strings.Join(o.Log, "\n"))
	for _, v := range o.Violations {
		fmt.Fprintf(&text, "VIOLATION: %s\n", v)
	}
	fmt.Fprintf(&text, "replay: go test ./internal/sim/search -run Search -v -first %d -seeds 1", o.Seed)
	return text.String()
}
