package search

import (
	"fmt"
	"slices"
	"time"

	"github.com/pierql/pier/internal/limits"
)

// afterEffect is how long a fault that has ended may still fail a call.
const afterEffect = time.Second

// mending is how long peers may take to find each other again after a partition.
func (h *history) mending() time.Duration {
	return limits.SuspectBackoff + limits.CallerPatience + time.Duration(len(h.rows))*time.Second/limits.SuspectProbes
}

// check returns the violations.
func (h *history) check() (violations []string) {
	for number, q := range h.queries {
		for _, check := range []func(*query) error{h.checkEnding, h.checkReport, h.checkRows} {
			if err := check(q); err != nil {
				violations = append(violations, fmt.Sprintf("query %d: %v", number, err))
				break
			}
		}
	}
	return slices.Concat(violations, h.checkChanges(), h.checkCopies(), h.checkCensuses(), h.checkLeases())
}
