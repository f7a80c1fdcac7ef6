package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/embedded"
	"github.com/pierql/pier/internal/fleet"
	"github.com/pierql/pier/internal/generate"
)

// withFleet starts n peers, lets prepare give each its files first, and calls use.
func (b *bench) withFleet(n int, prepare func(i int, p *fleet.Peer) error, use func(*fleet.Fleet) error) error {
	dir, err := os.MkdirTemp(b.data, "fleet-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	f, err := fleet.New(b.pier, dir, fleet.Names(n)...)
	if err != nil {
		return err
	}
	defer f.Close()
	for i, p := range f.Peers {
		if err := prepare(i, p); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	if err := fleet.Start(ctx, f.Peers...); err != nil {
		return err
	}
	return use(f)
}

// logsOf gives each peer its own access log of that many lines.
func (b *bench) logsOf(records int) func(int, *fleet.Peer) error {
	return func(i int, p *fleet.Peer) error {
		opts := b.options(records)
		opts.Seed += uint64(i)
		return p.Write("/var/log/nginx/access.log", func(w io.Writer) error { return generate.AccessLog(w, opts) })
	}
}

func (b *bench) remote(f *fleet.Fleet, query string) contender {
	return b.process("--peer", f.Peers[0].Addr, "--identity", f.Operator(), query)
}

// goClient is a query over a client that is already open.
func goClient(c *client.Client, query string) contender {
	return func() (answer, error) {
		rows, err := c.Query(context.Background(), query, client.Options{})
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		var got answer
		for {
			b, err := rows.Next()
			if b == nil {
				if err == nil && !rows.Report().Complete {
					err = fmt.Errorf("the answer is incomplete: %+v", rows.Report())
				}
				return got, err
			}
			for i := range b.Rows {
				row := make([]string, len(b.Cols))
				for c, v := range b.Cols {
					if !v.IsNull(i) {
						row[c] = string(v.AppendText(nil, i))
					}
				}
				got = append(got, row)
			}
		}
	}
}

func (b *bench) fleet() error {
	const peers, settle = 32, 10 * time.Second
	return b.withFleet(peers, b.logsOf(100), func(f *fleet.Fleet) error {
		c, err := f.Dial(context.Background(), f.Peers[0])
		if err != nil {
			return err
		}
		defer c.Close()
		// Peers that have just joined are still filling their routing tables.
		time.Sleep(settle)
		query := fmt.Sprintf(countByStatus, "access_log")
		times, err := race(5*b.runs, b.remote(f, query), goClient(c, query))
		if err != nil {
			return err
		}
		time.Sleep(settle)
		var resident, anonymous []int64
		for _, p := range f.Peers {
			resident = append(resident, memoryOf(p.Process().Pid, "VmRSS"))
			anonymous = append(anonymous, memoryOf(p.Process().Pid, "RssAnon"))
		}
		t := newTable(fmt.Sprintf("%d peers on this machine, each with a log of 100 lines.", peers), "Measure", "Median", "Worst")
		t.AppendRow([]any{"count by status, client start included", times.median(0), milliseconds(slices.Max(times[0]))})
		t.AppendRow([]any{"the same over an open Go client", times.median(1), milliseconds(slices.Max(times[1]))})
		t.AppendRow([]any{"an idle peer's resident memory", megabytes(median(resident)), megabytes(slices.Max(resident))})
		t.AppendRow([]any{"of which anonymous", megabytes(median(anonymous)), megabytes(slices.Max(anonymous))})
		t.RenderMarkdown()
		return nil
	})
}

// interfaces times the same queries over the same files through each way in.
func (b *bench) interfaces() error {
	const peers = 4
	t := newTable(fmt.Sprintf("The same lines through each interface. The fleet is %d peers that share this machine.", peers),
		"Query", "Lines", "Command, embedded", "Go, embedded", "Command, fleet", "Go, fleet", "Fleet / embedded, in Go")
	for _, records := range []int{1000, b.records} {
		err := b.withFleet(peers, b.logsOf(records/peers), func(f *fleet.Fleet) error {
			local, err := embedded.Open(embedded.Options{})
			if err != nil {
				return err
			}
			defer local.Close()
			remote, err := f.Dial(context.Background(), f.Peers[0])
			if err != nil {
				return err
			}
			defer remote.Close()
			for _, q := range logQueries {
				here := fmt.Sprintf(q.pier, "access_log("+quote(f.Dir+"/*/root/var/log/nginx/access.log")+")")
				there := fmt.Sprintf(q.pier, "access_log")
				times, err := race(b.runs, b.process(here), goClient(local, here), b.remote(f, there), goClient(remote, there))
				if err != nil {
					return fmt.Errorf("%s: %w", q.name, err)
				}
				t.AppendRow([]any{q.name, records, times.median(0), times.median(1), times.median(2), times.median(3), times.ratio(3, 1)})
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	t.RenderMarkdown()
	return nil
}
