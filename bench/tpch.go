package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/pierql/pier/bench/oracle/tpch"
	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/fleet"
)

// tpch times each TPC-H query over Parquet files.
func (b *bench) tpch() error {
	const scale, peers, scattered = 0.1, 5, "/var/log/tpch"
	data, err := tpch.Generate(scale)
	if err != nil {
		return err
	}
	defer data.Close()
	whole := filepath.Join(b.data, "tpch")
	if err := data.Write(whole, 0, 1); err != nil {
		return err
	}
	share := func(i int, p *fleet.Peer) error { return data.Write(filepath.Join(p.Root, scattered), i, peers) }
	return b.withFleet(peers, share, func(f *fleet.Fleet) error {
		c, err := f.Dial(context.Background(), f.Peers[0])
		if err != nil {
			return err
		}
		defer c.Close()
		t := newTable(fmt.Sprintf("TPC-H at scale %g, from Parquet. Pier is a whole process; DuckDB is already open. The fleet is %d peers that share this machine.", scale, peers),
			"Query", "Pier", "DuckDB", "Pier / DuckDB", "Fleet", "Sent between peers")
		for i, query := range data.Queries {
			there := tpch.Over(query, "parquet", scattered)
			duckDB := func() (answer, error) { return data.Answer(tpch.Over(query, "read_parquet", whole)) }
			times, err := race(b.runs, rounded(b.process(tpch.Over(query, "parquet", whole))), duckDB, rounded(b.remote(f, there)))
			if err != nil {
				return fmt.Errorf("query %d: %w", i+1, err)
			}
			sent, err := bytesSent(c, there)
			if err != nil {
				return err
			}
			t.AppendRow([]any{i + 1, times.median(0), times.median(1), times.ratio(0, 1), times.median(2), fmt.Sprintf("%d KB", sent/1000)})
		}
		t.RenderMarkdown()
		return nil
	})
}

func rounded(run contender) contender {
	return func() (answer, error) {
		rows, err := run()
		return tpch.Rounded(rows), err
	}
}

func bytesSent(c *client.Client, query string) (int64, error) {
	rows, err := c.Query(context.Background(), "EXPLAIN ANALYZE "+query, client.Options{})
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	return rows.Report().BytesSent, nil
}
