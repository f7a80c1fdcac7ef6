package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/pierql/pier/internal/generate"
)

// limits measures the extremes that have no rival here: the smallest query, a
// packet capture, and a group-by far larger than its budget.
func (b *bench) limits() error {
	t := newTable("Whole processes, embedded.", "Work", "Time", "Note")
	small, err := b.file("access.log", 100, generate.AccessLog)
	if err != nil {
		return err
	}
	times, err := race(5*b.runs, b.process(fmt.Sprintf(countByStatus, "access_log("+quote(small)+")")))
	if err != nil {
		return err
	}
	t.AppendRow([]any{"count by status over 100 lines", times.median(0), ""})

	capture, err := b.file("packets.pcap", b.records, generate.Packets)
	if err != nil {
		return err
	}
	talkers := "SELECT src_ip, sum(length) FROM pcap(" + quote(capture) + ") GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"
	if times, err = race(b.runs, b.process(talkers), readAll(capture)); err != nil {
		return err
	}
	t.AppendRow([]any{fmt.Sprintf("top talkers in %d packets", b.records), times.median(0), times.ratio(0, 1) + " reading on one core"})

	// The multiplier scatters the keys, and is coprime to the modulus, so they stay distinct.
	keys := 10 * b.records
	groups := fmt.Sprintf(`SELECT count(*), sum(n) FROM (SELECT i * 2654435761 %% 1000000000039 AS k, count(*) AS n
		FROM generate_series(1, %d) AS s(i) GROUP BY 1) AS g`, keys)
	began := time.Now()
	peak, printed, err := b.peakAnonymous("--set", "memory=256MB", groups)
	if err != nil {
		return err
	}
	if !strings.HasSuffix(strings.TrimSpace(printed), fmt.Sprintf("\n%d,%d", keys, keys)) {
		return fmt.Errorf("grouping %d keys gave %q", keys, printed)
	}
	t.AppendRow([]any{
		fmt.Sprintf("group by %d distinct keys in a budget of 256 MB, once", keys), milliseconds(time.Since(began)),
		megabytes(peak) + " of anonymous memory",
	})
	t.RenderMarkdown()
	return nil
}
