package scenario

import (
	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/sim"
)

func scale() Scenario {
	return Scenario{
		Name: "scale", Title: "A fleet-wide aggregate against the fleet's size", Peers: 10_000, X: peersAxis,
		Measures: []Axis{timeAxis, {Name: "busiest_messages", Label: "Most messages into one peer"}},
		run: func(r *Result) error {
			return r.eachSize(func(f *sim.Fleet) error {
				if err := r.countByStatus(f, "all alive", 0); err != nil {
					return err
				}
				return r.countByStatus(f, "10% just dead", len(f.Peers)/10)
			})
		},
	}
}

func (r *Result) countByStatus(f *sim.Fleet, series string, dead int) error {
	settle(f)
	f.Kill(dead, f.Peers[0])
	took, err := measure(f, "SELECT status, count(*) FROM access_log GROUP BY 1", client.Options{}, (len(f.Peers)-dead)*r.cfg.Records)
	if err != nil {
		return err
	}
	_, busiest := f.Traffic()
	r.add(series, float64(len(f.Peers)), took.Seconds(), float64(busiest.Messages))
	return nil
}
