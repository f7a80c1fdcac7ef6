package search

import (
	"flag"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	first    = flag.Uint64("first", 1, "the first seed")
	seeds    = flag.Uint64("seeds", 300, "how many seeds to run")
	failures = flag.Int("failures", 5, "how many failed seeds end the search")
)

func TestSearch(t *testing.T) {
	// Runs are small and short-lived, so the default would collect all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	outcomes := make(chan *Outcome)
	var taken atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= *seeds; n = taken.Add(1) {
				outcomes <- Run(*first + n - 1)
			}
		})
	}
	go func() {
		workers.Wait()
		close(outcomes)
	}()

	ran, failed, tally := 0, 0, map[string]int{}
	for out := range outcomes {
		if len(out.Violations) > 0 {
			t.Error(out)
			if failed++; failed == *failures {
				taken.Store(*seeds)
			}
		} else if *seeds == 1 {
			t.Log(out)
		}
		for name, n := range out.Tally {
			tally[name] += n
		}
		if ran++; ran%500 == 0 {
			t.Logf("%d of %d seeds, %d failed", ran, *seeds, failed)
		}
	}
	summary := fmt.Sprintf("%d seeds, %d failed", ran, failed)
	for _, name := range slices.Sorted(maps.Keys(tally)) {
		summary += fmt.Sprintf("\n%8d  %s", tally[name], name)
	}
	t.Log(summary)
}

// In these an owner is lost once the client has rows, some from a host that then fails.
func TestAnswersThatAreCutShort(t *testing.T) {
	for _, seed := range []uint64{711, 872} {
		if out := Run(seed); len(out.Violations) > 0 || out.Tally["answer: cut short"] == 0 {
			t.Error(out)
		}
	}
}

// In these a peer that has just lost its disk is asked for rows before it has a roster.
func TestAPeerThatHasNotJoinedCallsNothingLost(t *testing.T) {
	for _, seed := range []uint64{16687, 21573} {
		if out := Run(seed); len(out.Violations) > 0 || out.Tally["fault: lost disk"] == 0 {
			t.Error(out)
		}
	}
}

func TestASeedGivesTheSameRunTwice(t *testing.T) {
	for n := range *seeds / 10 {
		if a, b := Run(*first+n), Run(*first+n); !reflect.DeepEqual(a, b) {
			t.Fatalf("first:\n%v\nthen:\n%v", a, b)
		}
	}
}
