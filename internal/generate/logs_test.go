package generate

import (
	"io"
	"strings"
	"testing"
	"time"
)

func logText(t *testing.T, write func(io.Writer, Options) error, seed uint64, records int) string {
	var text strings.Builder
	if err := write(&text, Options{Seed: seed, Records: records, Start: time.Unix(1e9, 0).UTC(), Span: time.Hour}); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestLogsFollowFromTheirSeed(t *testing.T) {
	for _, write := range []func(io.Writer, Options) error{AccessLog, Syslog} {
		for _, records := range []int{0, 1, 2000} {
			if got := strings.Count(logText(t, write, 1, records), "\n"); got != records {
				t.Errorf("%d lines, want %d", got, records)
			}
		}
		if first := logText(t, write, 1, 100); first != logText(t, write, 1, 100) || first == logText(t, write, 2, 100) {
			t.Error("the seed does not decide the text")
		}
	}
}

func TestAccessLogIsSkewedAndSlightlyOutOfOrder(t *testing.T) {
	const records = 20_000
	clients := map[string]int{}
	var busiest, late int
	var previous string
	for line := range strings.Lines(logText(t, AccessLog, 1, records)) {
		words := strings.Fields(line)
		clients[words[0]]++
		busiest = max(busiest, clients[words[0]])
		if words[3] < previous {
			late++
		}
		previous = words[3]
	}
	if len(clients) < records/30 || len(clients) > records/15 || busiest < records/20 || late == 0 || late > records/5 {
		t.Errorf("%d clients, the busiest with %d requests; %d late lines", len(clients), busiest, late)
	}
}
