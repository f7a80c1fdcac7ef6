package memo_test

import (
	"testing"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/memo"
)

func moves(p *memo.Plan) int {
	count := 0
	if p.Step == memo.Rehash || p.Step == memo.Broadcast {
		count++
	}
	for _, in := range p.Inputs {
		count += moves(in)
	}
	return count
}

func TestOneMemoUnderManyLayouts(t *testing.T) {
	q := &logical.Query{}
	var scans []*logical.Node
	var keys []*expr.Expr
	for _, name := range []string{"left", "right"} {
		key := q.Add(logical.Column{Name: "key", Type: batch.IntType, Distinct: 1e8})
		host := q.Add(logical.Column{Name: "host", Type: batch.TextType})
		scan := &logical.Scan{Label: name, Cols: []logical.ID{key, host}, Host: host, Rows: 1e8, Measured: true}
		scans, keys = append(scans, logical.New(scan)), append(keys, q.Ref(key))
	}
	count := q.Add(logical.Column{Name: "count", Type: batch.IntType})
	join := logical.New(&logical.Product{Conds: []*expr.Expr{logical.Test("=", keys...)}}, scans...)
	root := logical.New(&logical.Group{Aggregates: []logical.Aggregate{logical.Calling(count, "count")}}, join)
	m, err := memo.Build(q, root, logical.Set{count}, 10)
	if err != nil {
		t.Fatal(err)
	}

	layout := func(left, right memo.Place) memo.Layout {
		return func(scan *logical.Scan) memo.Distribution {
			switch place := map[string]memo.Place{"left": left, "right": right}[scan.Label]; place {
			case memo.OnOwners:
				return memo.Distribution{Place: place, Keys: []logical.Set{{scan.Cols[0]}}}
			case memo.Replicated:
				return memo.Distribution{Place: place}
			}
			return memo.InPlace(scan)
		}
	}
	var costs []float64
	for _, c := range []struct {
		left, right memo.Place
		moves       int
	}{
		{memo.OnHosts, memo.OnHosts, 2},
		{memo.OnOwners, memo.OnHosts, 1},
		{memo.OnOwners, memo.OnOwners, 0},
		{memo.OnHosts, memo.OnHosts, 2},
	} {
		best := m.Best(layout(c.left, c.right), memo.Cheapest)
		if costs = append(costs, best.Cost); moves(best) != c.moves {
			t.Errorf("%+v: the plan moves rows %d times", c, moves(best))
		}
	}
	if costs[0] <= costs[1] || costs[1] <= costs[2] || costs[3] != costs[0] {
		t.Errorf("the costs are %v; want them to fall with each move spared, and to repeat", costs)
	}
	if best := m.Best(layout(memo.Replicated, memo.OnHosts), memo.Broadcasting); moves(best) != 0 {
		t.Errorf("with a replicated table, the plan moves rows %d times", moves(best))
	}
}
