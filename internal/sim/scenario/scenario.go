// Package scenario repeats PIER's experiments on the simulator, and plots them.
// Those that run queries check their answers, and fail rather than plot a wrong one.
package scenario

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/sim"
	"github.com/pierql/pier/opgraph/batch"
)

// Scenario is a named experiment.
type Scenario struct {
	Name, Title string
	// Peers is the size of its fleet, or of its largest, unless it is given another.
	Peers int
	// X is what it varies, and Measures what it records at each point.
	X        Axis
	Measures []Axis

	run func(*Result) error
}

// Axis is a quantity.
type Axis struct {
	Name  string `json:"name"`
	Label string `json:"label"`
	// A plot starts at zero, unless it is logarithmic or zooms in on the data.
	Log  bool `json:"-"`
	Zoom bool `json:"-"`
}

// All returns the scenarios.
func All() []Scenario { return []Scenario{scale(), joins(), aggregation(), churn()} }

// Result is what a scenario measured.
type Result struct {
	Scenario string `json:"scenario"`
	Title    string `json:"title"`
	Seed     uint64 `json:"seed"`
	Peers    int    `json:"nodes"`
	sim.Network
	X        Axis    `json:"x"`
	Measures []Axis  `json:"measures"`
	Points   []Point `json:"points"`
	// SimulatedMS is the time that passed in all its fleets together.
	SimulatedMS float64 `json:"simulated_ms"`

	cfg      sim.Config
	progress func(Point)
}

// Point is one run. Values are in the order of the measures.
type Point struct {
	Series string    `json:"series"`
	X      float64   `json:"x"`
	Values []float64 `json:"values"`
}

// Run runs the scenario on fleets like cfg, and tells progress of each point.
func (s Scenario) Run(cfg sim.Config, progress func(Point)) (*Result, error) {
	cfg.Peers = cmp.Or(cfg.Peers, s.Peers)
	r := &Result{
		Scenario: s.Name, Title: s.Title, Seed: cfg.Seed, Peers: cfg.Peers, Network: cfg.Network, X: s.X, Measures: s.Measures,
		cfg: cfg, progress: progress,
	}
	if err := s.run(r); err != nil {
		return nil, fmt.Errorf("scenario %s: %w", s.Name, err)
	}
	return r, nil
}

// Table has a row for each point.
func (r *Result) Table() client.Table {
	schema := batch.Schema{{Name: "series", Type: batch.TextType}, {Name: r.X.Name, Type: batch.FloatType}}
	for _, m := range r.Measures {
		schema = append(schema, batch.Column{Name: m.Name, Type: batch.FloatType})
	}
	rows := batch.New(schema)
	for _, p := range r.Points {
		row := []batch.Value{batch.TextValue(p.Series), batch.FloatValue(p.X)}
		for _, v := range p.Values {
			row = append(row, batch.FloatValue(v))
		}
		rows.AppendRow(row...)
	}
	return client.Table{Schema: schema, Batches: []*batch.Batch{rows}}
}

func (r *Result) add(series string, x float64, values ...float64) {
	for i, v := range values {
		values[i] = math.Round(v*1000) / 1000
	}
	p := Point{series, x, values}
	r.Points = append(r.Points, p)
	r.progress(p)
}

func (r *Result) withFleet(cfg sim.Config, use func(*sim.Fleet) error) error {
	f, err := sim.New(cfg)
	if err != nil {
		return err
	}
	defer f.Close()
	err = use(f)
	r.SimulatedMS += float64(f.Elapsed().Milliseconds())
	return err
}

// eachSize starts fleets of 10, 30, 100 and so on, up to the largest.
func (r *Result) eachSize(use func(*sim.Fleet) error) error {
	cfg := r.cfg
	for size := 10; ; {
		cfg.Peers = min(size, r.Peers)
		if err := r.withFleet(cfg, use); err != nil || cfg.Peers == r.Peers {
			return err
		}
		if size%3 == 0 {
			size = size / 3 * 10
		} else {
			size *= 3
		}
	}
}

// settle lets the last query's stop spread, so that it is not counted with the next.
func settle(f *sim.Fleet) {
	f.Run(3 * time.Second)
	f.ResetTraffic()
}

// measure times a query through the first peer. It wants every live host to answer,
// and the last column to add up to total.
func measure(f *sim.Fleet, text string, opts client.Options, total int) (time.Duration, error) {
	r := f.Query(f.Peers[0], text, opts)
	if r.Err != nil {
		return 0, r.Err
	}
	dead := len(f.Peers) - len(f.Live())
	if len(r.Report.Missing) != dead || r.Report.Complete != (dead == 0) {
		return 0, fmt.Errorf("%d hosts are dead, and the answer names %d as missing", dead, len(r.Report.Missing))
	}
	var sum int64
	for _, n := range r.Rows.Cols[len(r.Schema)-1].Ints {
		sum += n
	}
	if sum != int64(total) {
		return 0, fmt.Errorf("the answer adds up to %d, and the data to %d", sum, total)
	}
	return r.Took(), nil
}

var (
	peersAxis = Axis{Name: "nodes", Label: "Peers", Log: true}
	timeAxis  = Axis{Name: "seconds", Label: "Time to the last row (simulated s)"}
)
