package search

import (
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/client"
)

// sound is the history of three hosts that answer a query for their rows, and one
// for a table that was published and then replaced.
func sound() *history {
	at := func(seconds time.Duration) span {
		return span{seconds * time.Second, seconds*time.Second + time.Millisecond}
	}
	h := &history{rows: []int{2, 2, 2}, founders: 3}
	for tag := range int64(2) {
		v := &version{table: spreadTable, publisher: "ann", tag: tag + 1, rows: 2, lifetime: time.Hour}
		h.changes = append(h.changes, &change{version: v, span: at(time.Duration(tag))})
	}
	h.queries = []*query{
		{
			request: &request{shape: &shape{text: "EVENTS", model: eachEvent(byID)}, timeout: ample}, span: at(10),
			rows:   [][]int64{{0}, {1000}, {1}, {1001}, {2}, {1002}},
			report: &client.Report{Complete: true, Expected: 3, Answered: 3},
		},
		{request: &request{shape: readShape, timeout: ample}, span: at(10), rows: rowsOf(h.changes[1]), report: &client.Report{Complete: true}},
	}
	return h
}

func rowsOf(c *change) (rows [][]int64) {
	for _, l := range c.links() {
		rows = append(rows, []int64{l.src, l.dst, l.tag})
	}
	return rows
}

func TestCheckersFindPlantedFaults(t *testing.T) {
	miss := func(h *history, rows int) {
		q := h.queries[0]
		q.rows = q.rows[:rows]
		q.report = &client.Report{Expected: 3, Answered: 2, Missing: []client.Missing{{Host: "h00002", State: "unreachable"}}}
	}
	crash := func(h *history) {
		h.troubles = []*trouble{{kind: down, span: span{5 * time.Second, forever}, hosts: []int{2}}}
	}
	for _, c := range []struct {
		name, says string
		plant      func(*history)
	}{
		{"nothing", "", func(*history) {}},
		{"a dead host that is named", "", func(h *history) { crash(h); miss(h, 4) }},
		{"a row twice", "counts 2 times", func(h *history) { h.queries[0].rows[1] = []int64{0} }},
		{"a dead host that is not named", "counts 0 times", func(h *history) { crash(h); h.queries[0].rows = h.queries[0].rows[:4] }},
		{"a live host that is named", "was not unreachable", func(h *history) { miss(h, 4) }},
		{"rows of an unreachable host", "at most 0", func(h *history) { crash(h); miss(h, 5) }},
		{"a replaced version", "at most 0", func(h *history) { h.queries[1].rows = rowsOf(h.changes[0]) }},
		{"expired rows", "at most 0", func(h *history) { h.changes[1].lifetime = time.Second }},
		{"half of two versions", "query 1", func(h *history) {
			h.changes[1].span = h.queries[1].span
			h.queries[1].rows[0] = rowsOf(h.changes[0])[0]
		}},
		{"a scan that goes on", "went on", func(h *history) { h.scans = []*scan{{span: span{10 * time.Second, time.Minute}}} }},
		{"a tree that misses a peer", "did not reach 1", func(h *history) { h.censuses = []*census{{hosts: 3, reached: []int{0, 2}}} }},
		{"no repair", "with 2 copies", func(h *history) { h.live, h.copies = 3, map[string]int{spreadTable: 2} }},
	} {
		h := sound()
		c.plant(h)
		if got := strings.Join(h.check(), "; "); !strings.Contains(got, c.says) || (got == "") != (c.says == "") {
			t.Errorf("%s: got %q, want %q", c.name, got, c.says)
		}
	}
}
