package scenario

import (
	"fmt"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/sim"
	"github.com/pierql/pier/opgraph/batch"
)

const (
	// Each peer adds this many rows to s, and ten times as many to r.
	rowsForPeer = 30
	padBytes    = 1000
	// joinQuery keeps half of r, and a given percentage of s. The pad is in the
	// answer, so it has to travel.
	joinQuery = `SELECT r.pkey, r.pad, s.num3 FROM r JOIN s ON r.num1 = s.pkey WHERE r.num2 < 50 AND s.num2 < %d`
)

func joins() Scenario {
	return Scenario{
		Name: "joins", Title: "Four joins against selectivity", Peers: 64,
		X:        Axis{Name: "selectivity", Label: "Rows of s that pass its filter (%)"},
		Measures: []Axis{timeAxis, {Name: "traffic_mb", Label: "Traffic between all peers (MB)"}},
		run: func(r *Result) error {
			cfg := r.cfg
			cfg.Published = true
			return r.withFleet(cfg, r.joinEachWay)
		},
	}
}

func (r *Result) joinEachWay(f *sim.Fleet) error {
	big, small := joinTables(f)
	publisher, opts := f.Operator("operator", f.Peers[0]), client.PublishOptions{Key: "pkey", Lifetime: 24 * time.Hour}
	if _, err := publisher.Publish("r", big, opts); err != nil {
		return err
	}
	if _, err := publisher.Publish("s", small, opts); err != nil {
		return err
	}
	// A first query has the proxy and the holders learn of the tables.
	if _, err := measure(f, fmt.Sprintf(joinQuery, 0), client.Options{}, 0); err != nil {
		return err
	}
	for _, join := range []string{"symmetric", "fetch", "semi", "bloom"} {
		for _, percent := range []int64{1, 10, 25, 50, 75, 100} {
			settle(f)
			want := joinTotal(big.Batches[0], small.Batches[0], percent)
			took, err := measure(f, fmt.Sprintf(joinQuery, percent), client.Options{Set: map[string]string{"join": join}}, want)
			if err != nil {
				return fmt.Errorf("join=%s: %w", join, err)
			}
			sent, _ := f.Traffic()
			r.add(join, float64(percent), took.Seconds(), float64(sent.Bytes)/1e6)
		}
	}
	return nil
}

// The positions of the tables' columns.
const (
	rNum1, rNum2 = 1, 2
	sNum2, sNum3 = 1, 2
)

// joinTables makes r and s. Nine rows of r in ten have a match in s.
func joinTables(f *sim.Fleet) (r, s client.Table) {
	number := func(name string) batch.Column { return batch.Column{Name: name, Type: batch.IntType} }
	r.Schema = batch.Schema{number("pkey"), number("num1"), number("num2"), {Name: "pad", Type: batch.TextType}}
	s.Schema = batch.Schema{number("pkey"), number("num2"), number("num3")}
	r.Batches, s.Batches = []*batch.Batch{batch.New(r.Schema)}, []*batch.Batch{batch.New(s.Schema)}
	below := func(n int64) batch.Value { return batch.IntValue(f.Rand().Int64N(n)) }
	rows := int64(rowsForPeer * len(f.Peers))
	for key := range rows {
		s.Batches[0].AppendRow(batch.IntValue(key), below(100), below(1000))
	}
	pad := make([]byte, padBytes)
	for key := range 10 * rows {
		for i := range pad {
			pad[i] = byte('0' + f.Rand().IntN(64))
		}
		r.Batches[0].AppendRow(batch.IntValue(key), below(rows*10/9), below(100), batch.TextValue(string(pad)))
	}
	return r, s
}

// joinTotal is the sum of joinQuery's last column, worked out without Pier.
func joinTotal(r, s *batch.Batch, percent int64) (total int) {
	for i, key := range r.Cols[rNum1].Ints {
		if r.Cols[rNum2].Ints[i] < 50 && key < int64(s.Rows) && s.Cols[sNum2].Ints[key] < percent {
			total += int(s.Cols[sNum3].Ints[key])
		}
	}
	return total
}
