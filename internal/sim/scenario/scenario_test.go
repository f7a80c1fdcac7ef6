package scenario_test

import (
	"encoding/xml"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pierql/pier/internal/sim"
	"github.com/pierql/pier/internal/sim/scenario"
)

// run runs a scenario, and returns a way to read its points.
func run(t *testing.T, name string, peers int) func(series string, x float64) []float64 {
	t.Helper()
	all := scenario.All()
	s := all[slices.IndexFunc(all, func(s scenario.Scenario) bool { return s.Name == name })]
	cfg := sim.Config{Seed: 1, Peers: peers, Records: 50, Network: sim.Network{Topology: "star", Congestion: "fifo"}}
	r, err := s.Run(cfg, func(scenario.Point) {})
	if err != nil {
		t.Fatal(err)
	}
	paths, err := r.Save(t.TempDir())
	if err != nil || len(paths) != 1+len(s.Measures) {
		t.Fatalf("saved %v: %v", paths, err)
	}
	for _, path := range paths[1:] {
		svg, _ := os.ReadFile(path)
		if err := xml.Unmarshal(svg, new(struct{})); err != nil || !strings.Contains(string(svg), r.Points[0].Series) {
			t.Errorf("%s is not a plot of the series: %v", path, err)
		}
	}
	return func(series string, x float64) []float64 {
		return r.Points[slices.IndexFunc(r.Points, func(p scenario.Point) bool { return p.Series == series && p.X == x })].Values
	}
}

func TestTheDeadCostTime(t *testing.T) {
	at := run(t, "scale", 40)
	if alive, dead := at("all alive", 40)[0], at("10% just dead", 40)[0]; alive > 1 || dead < 2 || dead > 5 {
		t.Errorf("%v s with all alive and %v s with some dead", alive, dead)
	}
}

func TestMergingSparesTheProxy(t *testing.T) {
	at := run(t, "aggregation", 100)
	if flat, merged := at("flat", 100)[0], at("hierarchical", 100)[0]; merged > flat/2 {
		t.Errorf("%v KB merged and %v KB flat", merged, flat)
	}
}

func TestRewritesSaveTrafficWhenFewRowsMatch(t *testing.T) {
	at := run(t, "joins", 8)
	for _, join := range []string{"fetch", "semi", "bloom"} {
		if got, symmetric := at(join, 1)[1], at("symmetric", 1)[1]; got > symmetric/2 {
			t.Errorf("%s sent %v MB and symmetric %v MB", join, got, symmetric)
		}
	}
}

func TestRenewalsAndReplicasRaiseRecall(t *testing.T) {
	at := run(t, "churn", 16)
	calm, seldom := at("1 replica, renewed every 120 s", 0)[0], at("1 replica, renewed every 120 s", 20)[0]
	often, three := at("1 replica, renewed every 30 s", 20)[0], at("3 replicas, renewed every 120 s", 20)[0]
	if calm != 100 || seldom >= often || often >= three || three < 99 {
		t.Errorf("recall is %v without churn; with it %v, or %v renewed often, or %v with three replicas", calm, seldom, often, three)
	}
}
