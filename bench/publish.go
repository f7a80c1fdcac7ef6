package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"slices"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/embedded"
	"github.com/pierql/pier/internal/fleet"
	"github.com/pierql/pier/internal/generate"
)

// orders writes a CSV file of five columns, whose first counts from 0.
func orders(w io.Writer, opts generate.Options) error {
	r, out := rand.New(rand.NewPCG(opts.Seed, 0)), bufio.NewWriter(w)
	fmt.Fprintln(out, "id,customer,price,placed,quantity")
	for id := range opts.Records {
		placed := opts.Start.Add(time.Duration(r.Int64N(int64(opts.Span))))
		fmt.Fprintf(out, "%d,customer-%06d,%d.%02d,%s,%d\n", id, r.IntN(100_000), r.IntN(10_000), r.IntN(100), placed.Format(time.DateTime), r.IntN(50))
	}
	return out.Flush()
}

// publish times publishing into four peers, and then looks up keys.
func (b *bench) publish() error {
	const peers = 4
	file, err := b.file("orders.csv", b.records, orders)
	if err != nil {
		return err
	}
	ctx := context.Background()
	table, err := embedded.ReadTable(ctx, file)
	if err != nil {
		return err
	}
	t := newTable(fmt.Sprintf("Publishing %d rows of five columns, with three replicas, into %d peers on this machine.", b.records, peers),
		"Measure", "Median", "Worst")
	ways := []struct {
		name    string
		publish func(*fleet.Fleet, *client.Client) error
	}{
		{"pier publish, from CSV", func(f *fleet.Fleet, _ *client.Client) error { return b.publishFile(f, file) }},
		{"the same with a range index", func(f *fleet.Fleet, _ *client.Client) error { return b.publishFile(f, file, "--index", "placed") }},
		{"the Go client, from batches", func(_ *fleet.Fleet, c *client.Client) error {
			_, err := c.Publish(ctx, "orders", table, client.PublishOptions{Key: "id", Lifetime: time.Hour})
			return err
		}},
	}
	times, lookups := make(timings, len(ways)), make(timings, len(keyQueries))
	for range b.runs {
		for i, way := range ways {
			// A new fleet each time, since holders are not sent segments that they have.
			err := b.withFleet(peers, func(int, *fleet.Peer) error { return nil }, func(f *fleet.Fleet) error {
				c, err := f.Dial(ctx, f.Peers[0])
				if err != nil {
					return err
				}
				defer c.Close()
				began := time.Now()
				if err := way.publish(f, c); err != nil {
					return err
				}
				times[i] = append(times[i], time.Since(began))
				return b.lookUp(c, table, lookups)
			})
			if err != nil {
				return fmt.Errorf("%s: %w", way.name, err)
			}
		}
	}
	rate := func(d time.Duration) string { return fmt.Sprintf("%.2fM rows/s", float64(b.records)/d.Seconds()/1e6) }
	for i, way := range ways {
		t.AppendRow([]any{way.name, rate(median(times[i])), rate(slices.Max(times[i]))})
	}
	for i, q := range keyQueries {
		t.AppendRow([]any{"a key lookup over an open client, in " + q.name, fmt.Sprintf("%.2f ms", median(lookups[i]).Seconds()*1000), milliseconds(slices.Max(lookups[i]))})
	}
	t.RenderMarkdown()
	return nil
}

func (b *bench) publishFile(f *fleet.Fleet, file string, flags ...string) error {
	args := []string{"publish", "orders", file, "--key", "id", "--lifetime", "1h", "--peer", f.Peers[0].Addr, "--identity", f.Operator()}
	if out, err := exec.Command(b.pier, append(args, flags...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

var keyQueries = []struct{ name, text string }{
	{"SQL", "SELECT * FROM orders WHERE id = %s"},
	{"UFL", "opgraph find on owners { read orders by id in (%s) | tree found; } opgraph show on proxy { receive found | result id, customer, price, placed, quantity; }"},
}

// lookUp times queries for random keys, and checks each answer against the table.
func (b *bench) lookUp(c *client.Client, table client.Table, times timings) error {
	const lookups = 100
	r := rand.New(rand.NewPCG(b.seed, uint64(len(times[0]))))
	for range lookups {
		for i, q := range keyQueries {
			rows := table.Batches[r.IntN(len(table.Batches))]
			row := r.IntN(rows.Rows)
			var want []string
			for _, v := range rows.Cols {
				want = append(want, string(v.AppendText(nil, row)))
			}
			query := goClient(c, fmt.Sprintf(q.text, want[0]))
			began := time.Now()
			got, err := query()
			times[i] = append(times[i], time.Since(began))
			if err != nil {
				return err
			}
			if len(got) != 1 || !slices.Equal(got[0], want) {
				return fmt.Errorf("the lookup of %v gave %v", want, got)
			}
		}
	}
	return nil
}
