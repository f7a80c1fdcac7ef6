package sqltest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/opgraph/batch"
)

// pairs is a table of two integers.
func pairs(first, second string, rows int, row func(i int64) (a, b int64)) client.Table {
	schema := batch.Schema{{Name: first, Type: batch.IntType}, {Name: second, Type: batch.IntType}}
	all := batch.New(schema)
	for i := range int64(rows) {
		a, b := row(i)
		all.AppendRow(batch.IntValue(a), batch.IntValue(b))
	}
	return client.Table{Schema: schema, Batches: []*batch.Batch{all}}
}

// numbers gives the first column of a complete answer, in order, and its report.
func numbers(t *testing.T, c *client.Client, query, strategy string) ([]int64, *client.Report) {
	t.Helper()
	rows, err := c.Query(t.Context(), query, joining(strategy))
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	var all []int64
	for {
		b, err := rows.Next()
		if err != nil || b == nil && !rows.Report().Complete {
			t.Fatalf("%s: %v, %+v", query, err, rows.Report())
		}
		if b == nil {
			slices.Sort(all)
			return all, rows.Report()
		}
		all = append(all, b.Cols[0].Ints...)
	}
}

func TestPublishedOnSixteenPeers(t *testing.T) {
	const size, rows = 16, 100_000
	c := emptyFleet(t, size)
	// Each slot from 0 to rows is taken once, in an order unlike that of id.
	slotOf := func(id int64) int64 { return id * 7919 % rows }
	publish(t, c, "seats", pairs("id", "slot", rows, func(id int64) (int64, int64) { return id, slotOf(id) }), client.PublishOptions{Key: "id", Indexes: []string{"slot"}})

	t.Run("equality", func(t *testing.T) {
		for id := int64(0); id < rows; id += rows / 10 {
			got, report := numbers(t, c, fmt.Sprint("SELECT slot FROM seats WHERE id = ", id), "")
			if !slices.Equal(got, []int64{slotOf(id)}) || report.PeersRun > 2 {
				t.Errorf("id %d gave %v on %d peers", id, got, report.PeersRun)
			}
		}
	})
	t.Run("range", func(t *testing.T) {
		for low := int64(0); low < rows; low += rows / 10 {
			var want []int64
			for id := range int64(rows) {
				if slotOf(id) > low && slotOf(id) <= low+100 {
					want = append(want, id)
				}
			}
			got, report := numbers(t, c, fmt.Sprintf("SELECT id FROM seats WHERE slot > %d AND slot <= %d", low, low+100), "")
			if !slices.Equal(got, want) || report.PeersRun > 3 {
				t.Errorf("the slots after %d gave %d rows of %d, on %d peers", low, len(got), len(want), report.PeersRun)
			}
		}
	})
	t.Run("no movement", func(t *testing.T) {
		publish(t, c, "tickets", pairs("seat", "price", rows, func(i int64) (int64, int64) { return i / 2, i % 5 }), client.PublishOptions{Key: "seat"})
		publish(t, c, "slots", pairs("slot", "fee", rows/2, func(i int64) (int64, int64) { return i, 3 }), client.PublishOptions{Key: "slot", Replicated: true})
		_, alone := numbers(t, c, "SELECT sum(slot) FROM seats", "")
		for query, want := range map[string]int64{
			"SELECT sum(price) FROM seats JOIN tickets ON seat = id":                 rows * 2,
			"SELECT sum(fee) FROM seats LEFT JOIN slots USING (slot)":                rows / 2 * 3,
			"SELECT sum(n) FROM (SELECT count(*) AS n FROM tickets GROUP BY seat) x": rows,
		} {
			got, report := numbers(t, c, query, "")
			if !slices.Equal(got, []int64{want}) || report.BytesSent > 2*alone.BytesSent {
				t.Errorf("%s gave %v, not %d, and sent %d bytes where a sum of one table sends %d", query, got, want, report.BytesSent, alone.BytesSent)
			}
		}
	})
	t.Run("hot key", func(t *testing.T) { testHotKey(t, c) })
	t.Run("reachability", func(t *testing.T) { testReachability(t, c) })
}

// testHotKey counts the pairs that each owner makes, by leaving out of a count's
// plan the step that adds them up. The owners of a key's lanes are as chance has it,
// so it takes the mean over several keys.
func testHotKey(t *testing.T, c *client.Client) {
	const keys, rowsOfKey = 6, 500
	publish(t, c, "hits", pairs("id", "k", keys*rowsOfKey, func(i int64) (int64, int64) { return i, i % keys }), client.PublishOptions{Key: "id"})
	busiest := map[string]float64{}
	for _, strategy := range []string{"symmetric", "hierarchical"} {
		for key := range keys {
			plan := explain(t, c, "SELECT count(*) FROM hits a JOIN hits b USING (k) WHERE k = "+strconv.Itoa(key), strategy)
			made, _ := numbers(t, c, strings.NewReplacer("partial group", "group", "| merge", "").Replace(plan), "")
			var total int64
			for _, n := range made {
				total += n
			}
			if total != rowsOfKey*rowsOfKey {
				t.Fatalf("%s made %v pairs", strategy, made)
			}
			busiest[strategy] += float64(slices.Max(made)) / float64(total) / keys
		}
	}
	if t.Log(busiest); busiest["symmetric"] < 0.99 || busiest["hierarchical"] > 0.75 {
		t.Errorf("the busiest owner's shares of the pairs are %v", busiest)
	}
}

func testReachability(t *testing.T, c *client.Client) {
	const nodes, edges = 50_000, 100_000
	random, next := rand.New(rand.NewPCG(5, 6)), make([][]int64, nodes)
	publish(t, c, "edges", pairs("src", "dst", edges, func(i int64) (src, dst int64) {
		// The first edges make a cycle through the start.
		if src, dst = random.Int64N(nodes), random.Int64N(nodes); i < 10 {
			src, dst = i, (i+1)%10
		}
		next[src] = append(next[src], dst)
		return src, dst
	}), client.PublishOptions{Key: "src"})
	want, seen := []int64{0}, map[int64]bool{0: true}
	for i := 0; i < len(want); i++ {
		for _, node := range next[want[i]] {
			if !seen[node] {
				seen[node], want = true, append(want, node)
			}
		}
	}
	slices.Sort(want)

	const query = "WITH RECURSIVE reached(node) AS (SELECT 0 UNION SELECT dst FROM reached JOIN edges ON src = node) TABLE reached"
	if plan := explain(t, c, query, ""); !strings.Contains(plan, "recurse reached by node") || strings.Contains(plan, "put edges") {
		t.Errorf("the recursion does not meet the edges where they are:\n%s", plan)
	}
	if got, _ := numbers(t, c, query, ""); !slices.Equal(got, want) || len(want) < nodes/2 || len(want) == nodes {
		t.Errorf("reached %d nodes, want %d", len(got), len(want))
	}
}
