package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pierql/pier/vri/simulated"
)

// The simulated networks' figures.
const (
	// LinkBitsPerSecond is the speed of a host's link, each way.
	LinkBitsPerSecond = 10_000_000
	// StarRoundTrip is the time between any two hosts of a star, and back.
	StarRoundTrip = 100 * time.Millisecond
)

// Network names a topology and a model of congestion.
type Network struct {
	Topology   string `json:"topology"`
	Congestion string `json:"congestion"`
}

// The names that a Network takes. Congestions is in the order of simulated.Congestion.
var (
	Topologies  = []string{"star", "transit-stub"}
	Congestions = []string{"none", "fair", "fifo"}
)

// Check says which name is unknown, if either is.
func (n Network) Check() error {
	if !slices.Contains(Topologies, n.Topology) {
		return fmt.Errorf("the topology must be one of %s, not %q", strings.Join(Topologies, ", "), n.Topology)
	}
	if !slices.Contains(Congestions, n.Congestion) {
		return fmt.Errorf("the congestion must be one of %s, not %q", strings.Join(Congestions, ", "), n.Congestion)
	}
	return nil
}

func (n Network) build(w *simulated.World) error {
	if n == (Network{}) {
		return nil
	}
	if err := n.Check(); err != nil {
		return err
	}
	w.Congestion = simulated.Congestion(slices.Index(Congestions, n.Congestion))
	if w.Topology = simulated.TransitStub(LinkBitsPerSecond); n.Topology == "star" {
		w.Topology = simulated.Star(StarRoundTrip, LinkBitsPerSecond)
	}
	return nil
}
