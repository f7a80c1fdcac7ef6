// Package demo is a short tour of Pier on a fleet of real peers.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/fleet"
	"github.com/pierql/pier/internal/generate"
	"github.com/pierql/pier/internal/present"
)

const requestsPerHost = 100_000

const errorsByStatus = `opgraph count on all {
  scan access_log
  | select status >= 400
  | partial group by status: count(*) as n, sum(bytes) as bytes
  | tree totals;
}
opgraph report on proxy {
  receive totals | merge | sort n desc, status | limit 10 | result;
}`

const requestsByHost = `SELECT host, count(*) AS requests, count(DISTINCT client_ip) AS clients,
       round(100.0 * count(*) FILTER (WHERE status >= 500) / count(*), 2) AS error_pct
FROM access_log GROUP BY host ORDER BY host`

const topTalkers = `SELECT src_ip, dst_port, sum(length) AS bytes, count(*) AS packets
FROM pcap('/var/log/capture/*.pcap') GROUP BY ALL ORDER BY bytes DESC LIMIT 5`

type tour struct {
	w      io.Writer
	fleet  *fleet.Fleet
	client *client.Client
}

// Run gives the tour with peers run by binary, and cleans up. With keep, it
// cleans up only once ctx is done.
func Run(ctx context.Context, binary string, keep bool, w io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "pier-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	t := &tour{w: w}
	if t.fleet, err = fleet.New(binary, dir, "web-1", "web-2", "web-3", "api-1", "api-2"); err != nil {
		return err
	}
	defer t.fleet.Close()
	if err := t.start(ctx); err != nil {
		return err
	}
	defer t.client.Close()

	victim := t.fleet.Peers[2]
	steps := []func() error{
		func() error {
			return t.show(ctx, "Errors by status, in UFL. Counts merge on their way to the proxy.", errorsByStatus)
		},
		func() error { return t.show(ctx, "SQL compiles to the same thing.", requestsByHost) },
		func() error { return t.show(ctx, "Top talkers, from every host's packet captures.", topTalkers) },
		func() error { return t.killDuringQuery(ctx, victim) },
		func() error {
			return t.show(ctx, "The survivors' answer is exact, and says who is missing.", requestsByHost)
		},
		func() error { return fleet.Start(ctx, victim) },
		func() error {
			return t.show(ctx, "Restarted, "+victim.Name+" is back.", "SELECT count(*) AS requests, count(DISTINCT host) AS hosts FROM access_log")
		},
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	if keep {
		fmt.Fprintf(w, "\nThe fleet is up until you press Ctrl-C. In another terminal:\n\n"+
			"  export PIER_PEER=%s PIER_IDENTITY=%s\n  %s query 'SELECT * FROM hosts'\n",
			t.fleet.Peers[0].Addr, shellQuote(t.fleet.Operator()), shellQuote(binary))
		<-ctx.Done()
	}
	fmt.Fprintln(w, "\nStopping the peers and removing their files.")
	return nil
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

func (t *tour) start(ctx context.Context) (err error) {
	peers := t.fleet.Peers
	fmt.Fprintf(t.w, "Starting %d peers on loopback, each with its own logs and packets.\n", len(peers))
	files := []struct {
		path    string
		records int
		write   func(io.Writer, generate.Options) error
	}{
		{"/var/log/nginx/access.log", requestsPerHost, generate.AccessLog},
		{"/var/log/syslog", 10_000, generate.Syslog},
		{"/var/log/capture/eth0.pcap", 20_000, generate.Packets},
	}
	for i, p := range peers {
		role, _, _ := strings.Cut(p.Name, "-")
		p.Args = append(p.Args, "--label", "role="+role)
		for _, file := range files {
			opts := generate.Options{Seed: uint64(i + 1), Records: file.records, Start: time.Now().Add(-time.Hour), Span: time.Hour, Host: p.Name}
			if err := p.Write(file.path, func(w io.Writer) error { return file.write(w, opts) }); err != nil {
				return err
			}
		}
	}
	starting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := fleet.Start(starting, peers...); err != nil {
		return err
	}
	t.client, err = t.fleet.Dial(ctx, peers[0])
	return err
}

func (t *tour) announce(title, query string) {
	fmt.Fprintf(t.w, "\n== %s\n\n    %s\n\n", title, strings.ReplaceAll(query, "\n", "\n    "))
}

func (t *tour) show(ctx context.Context, title, query string) error {
	t.announce(title, query)
	began := time.Now()
	report, err := present.Query(ctx, t.client, query, client.Options{}, "table", t.w)
	present.Coverage(t.w, report, err)
	if err == nil {
		fmt.Fprintf(t.w, "(%d ms)\n", time.Since(began).Milliseconds())
	}
	return err
}

// killDuringQuery asks for more rows than buffers hold, so that the victim is
// still sending when the first of its rows arrive.
func (t *tour) killDuringQuery(ctx context.Context, victim *fleet.Peer) error {
	const query = "SELECT host, line FROM access_log"
	t.announce("Now every line of every log, while we kill "+victim.Name+".", query)
	rows, err := t.client.Query(ctx, query, client.Options{})
	if err != nil {
		return err
	}
	defer rows.Close()
	total := 0
	for {
		b, err := rows.Next()
		if err != nil {
			return err
		}
		if b == nil {
			break
		}
		total += b.Rows
		if victim.Process() != nil && b.Cols[0].Strs[0] == victim.Name {
			victim.Kill()
			fmt.Fprintf(t.w, "SIGKILL to %s after %d rows\n", victim.Name, total)
		}
	}
	fmt.Fprintf(t.w, "%d of the %d rows arrived\n", total, requestsPerHost*len(t.fleet.Peers))
	present.Coverage(t.w, rows.Report(), nil)
	return nil
}
