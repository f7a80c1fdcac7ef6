package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/output"
	"github.com/pierql/pier/internal/present"
	"github.com/pierql/pier/internal/sim"
)

const defaultSimPeers = 100

type simFlags struct {
	queryFlags
	cfg           sim.Config
	dead          float64
	scenario, out string
}

func simCommand() *cobra.Command {
	var f simFlags
	cmd := &cobra.Command{
		Use:   "sim [TEXT]",
		Short: "Run a query, or a named scenario, on simulated peers",
		Long: `Run SQL or UFL on simulated peers, each running the daemon's own code. Every peer has generated
data in access_log, syslog and pcap('/var/log/capture/*.pcap'). One seed always gives the same output.

A scenario repeats one of PIER's experiments, and writes JSON and SVG plots:
` + scenarioHelp(),
		Example: `  pier sim --nodes 10000 "SELECT status, count(*) FROM access_log GROUP BY 1"
  pier sim --nodes 1000 --topology transit-stub --dead 0.1 --report report.json -f errors.sql
  pier sim --scenario joins --out plots`,
		Args: queryCommand().Args,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd.Flags(), args); err != nil {
				return err
			}
			f.cfg.Interrupted = cmd.Context().Err
			if f.scenario != "" {
				return f.runScenario(cmd.Context())
			}
			return f.runQuery(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&f.cfg.Peers, "nodes", 0, fmt.Sprintf("how many peers (default %d, or the scenario's own)", defaultSimPeers))
	flags.StringVar(&f.cfg.Network.Topology, "topology", "star", "the network: "+strings.Join(sim.Topologies, ", "))
	flags.StringVar(&f.cfg.Network.Congestion, "congestion", "fifo", "how links are shared: "+strings.Join(sim.Congestions, ", "))
	flags.Uint64Var(&f.cfg.Seed, "seed", 1, "decides the peers' ids, their data and every random choice")
	flags.IntVar(&f.cfg.Records, "records", 100, "the records in each of a peer's files")
	flags.Float64Var(&f.dead, "dead", 0, "the `FRACTION` of the peers that crash just before the query")
	flags.StringVar(&f.scenario, "scenario", "", "run the scenario of this `NAME` instead of a query")
	flags.StringVar(&f.out, "out", ".", "write a scenario's JSON and plots to `DIR`")
	flags.StringVarP(&f.file, "file", "f", "", "read the query from `FILE` (- for standard input)")
	flags.StringVar(&f.format, "format", "table", "the rows' format: "+strings.Join(output.Formats, ", "))
	flags.StringVar(&f.report, "report", "", "write the report, with the simulated time, to `FILE`, as JSON")
	ofClient := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.declare(ofClient)
	for _, name := range []string{"timeout", "with", "set"} {
		flags.AddFlag(ofClient.Lookup(name))
	}
	return cmd
}

func (f *simFlags) check(flags *pflag.FlagSet, args []string) error {
	if err := f.cfg.Network.Check(); err != nil {
		return usageError{err}
	}
	switch {
	case !slices.Contains(output.Formats, f.format):
		return usagef("--format must be one of %s, not %q", strings.Join(output.Formats, ", "), f.format)
	case flags.Changed("nodes") && (f.cfg.Peers < 1 || f.cfg.Peers > limits.SimulatedPeers):
		return usagef("--nodes must be from 1 to %d, not %d", limits.SimulatedPeers, f.cfg.Peers)
	case f.cfg.Records < 1 || f.cfg.Records > limits.SimulatedRecords:
		return usagef("--records must be from 1 to %d, not %d", limits.SimulatedRecords, f.cfg.Records)
	case !(f.dead >= 0 && f.dead < 1):
		return usagef("--dead must be a fraction of at least 0 and below 1, such as 0.1, not %v", f.dead)
	case (f.scenario == "") == (len(args) == 0 && f.file == ""):
		return usagef("give either a query, as an argument or with -f FILE, or --scenario %s", strings.Join(scenarioNames(), "|"))
	case f.scenario == "" && flags.Changed("out"):
		return usagef("--out is for --scenario; a query's JSON goes to --report FILE")
	case f.scenario != "" && slices.ContainsFunc([]string{"dead", "timeout", "with", "set"}, flags.Changed):
		return usagef("--dead, --timeout, --with and --set are for a query; a scenario has its own")
	}
	return nil
}

// withReport opens the report's file first, so that a bad path wastes no run.
func (f *simFlags) withReport(run func(report io.Writer) error) error {
	if f.report == "" {
		return run(io.Discard)
	}
	file, err := os.Create(f.report)
	if err != nil {
		return usagef("--report: %w", err)
	}
	return errors.Join(run(file), file.Close())
}

// simReport is a query's report, and what only a simulation can tell. The counts
// include the peers' idle traffic while the query ran.
type simReport struct {
	client.Report
	SimulatedMS float64 `json:"simulated_ms"`
	Messages    int     `json:"messages"`
	// BusiestMessages is the most that one peer received.
	BusiestMessages int `json:"busiest_peer_messages"`
	ProxyBytes      int `json:"proxy_bytes_received"`
}

func (f *simFlags) runQuery(ctx context.Context, args []string) error {
	text, err := f.text(args)
	if err != nil {
		return err
	}
	opts, err := f.options(ctx)
	if err != nil {
		return err
	}
	return f.withReport(func(to io.Writer) error {
		var measured simReport
		report, err := f.simulate(ctx, text, opts, &measured)
		if present.Coverage(os.Stderr, report, err); err == nil {
			fmt.Fprintf(os.Stderr, "%.0f ms of simulated time, %s, at most %d into one peer\n",
				measured.SimulatedMS, english.Plural(measured.Messages, "message", ""), measured.BusiestMessages)
		}
		var plain bytes.Buffer
		enc := json.NewEncoder(to)
		enc.SetIndent("", "  ")
		err = errors.Join(err, present.ReportJSON(&plain, report, err), json.Unmarshal(plain.Bytes(), &measured.Report), enc.Encode(&measured))
		if err == nil && !report.Complete {
			return errIncomplete
		}
		return err
	})
}

func (f *simFlags) simulate(ctx context.Context, text string, opts client.Options, measured *simReport) (report *client.Report, err error) {
	cfg := f.cfg
	cfg.Peers = cmp.Or(cfg.Peers, defaultSimPeers)
	progress := &simProgress{peers: cfg.Peers}
	cfg.Pulse = func(started int, elapsed time.Duration) bool {
		progress.note(started, elapsed)
		return ctx.Err() == nil
	}
	fmt.Fprintf(os.Stderr, "simulating %s: %s, congestion %s, seed %d\n",
		english.Plural(cfg.Peers, "peer", ""), cfg.Network.Topology, cfg.Network.Congestion, cfg.Seed)
	fleet, err := sim.New(cfg)
	if err != nil {
		return nil, err
	}
	defer fleet.Close()
	proxy := fleet.Peers[0]
	fleet.Kill(int(math.Round(f.dead*float64(cfg.Peers))), proxy)
	fleet.ResetTraffic()
	operator := fleet.Operator("operator", proxy)
	progress.query = operator.Go(func(ctx context.Context) (err error) {
		report, err = present.Query(ctx, operator.Client, text, opts, f.format, os.Stdout)
		return err
	})
	err = fleet.Wait(progress.query)
	sent, busiest := fleet.Traffic()
	measured.SimulatedMS = float64((fleet.Elapsed() - progress.query.Began).Microseconds()) / 1000
	measured.Messages, measured.BusiestMessages, measured.ProxyBytes = sent.Messages, busiest.Messages, proxy.Received.Bytes
	return report, err
}

// simProgress speaks after so much work and not after so much time, so that it
// too is the same in every run.
type simProgress struct {
	peers, started, pulses int
	query                  *sim.Job
}

func (p *simProgress) note(started int, elapsed time.Duration) {
	const peersInLine, pulsesInLine = 2000, 25
	if started > p.started {
		if p.started = started; started%peersInLine == 0 {
			fmt.Fprintf(os.Stderr, "  started %s of %s peers\n", humanize.Comma(int64(started)), humanize.Comma(int64(p.peers)))
		}
	} else if p.pulses++; p.pulses%pulsesInLine == 0 && p.query != nil {
		fmt.Fprintf(os.Stderr, "  the query has run for %d ms\n", (elapsed - p.query.Began).Milliseconds())
	}
}
