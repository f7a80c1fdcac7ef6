package scenario

import (
	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/sim"
)

// Peers on the way merge partial groups, and pass finished ones on as they are.
const (
	flatPlan = `
opgraph hosts on all { scan access_log | group by status: count(*) as n | tree counts; }
opgraph total on proxy { receive counts | group by status: sum(n) as n | project status, n::bigint as n | result; }`
	hierarchicalPlan = `
opgraph hosts on all { scan access_log | partial group by status: count(*) as n | tree counts; }
opgraph total on proxy { receive counts | merge | result; }`
)

func aggregation() Scenario {
	return Scenario{
		Name: "aggregation", Title: "Flat against hierarchical aggregation", Peers: 3000, X: peersAxis,
		Measures: []Axis{{Name: "proxy_kb", Label: "Bytes into the proxy (KB)", Log: true}, timeAxis},
		run:      func(r *Result) error { return r.eachSize(r.aggregateBothWays) },
	}
}

func (r *Result) aggregateBothWays(f *sim.Fleet) error {
	for _, plan := range []struct{ name, text string }{{"flat", flatPlan}, {"hierarchical", hierarchicalPlan}} {
		settle(f)
		took, err := measure(f, plan.text, client.Options{}, len(f.Peers)*r.cfg.Records)
		if err != nil {
			return err
		}
		r.add(plan.name, float64(len(f.Peers)), float64(f.Peers[0].Received.Bytes)/1e3, took.Seconds())
	}
	return nil
}
