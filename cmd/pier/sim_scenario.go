package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pierql/pier/internal/output"
	"github.com/pierql/pier/internal/sim/scenario"
)

func scenarioNames() (names []string) {
	for _, s := range scenario.All() {
		names = append(names, s.Name)
	}
	return names
}

func scenarioHelp() string {
	var help strings.Builder
	for _, s := range scenario.All() {
		fmt.Fprintf(&help, "\n  %-12s %s (%d peers)", s.Name, s.Title, s.Peers)
	}
	return help.String()
}

func (f *simFlags) runScenario(ctx context.Context) error {
	at := slices.Index(scenarioNames(), f.scenario)
	if at < 0 {
		return usagef("--scenario must be one of %s, not %q", strings.Join(scenarioNames(), ", "), f.scenario)
	}
	if err := os.MkdirAll(f.out, 0o755); err != nil {
		return usagef("--out: %w", err)
	}
	s, cfg := scenario.All()[at], f.cfg
	cfg.Pulse = func(int, time.Duration) bool { return ctx.Err() == nil }
	return f.withReport(func(report io.Writer) error {
		result, err := s.Run(cfg, func(p scenario.Point) {
			fmt.Fprintf(os.Stderr, "  %s, %s %v: %s %v\n", p.Series, s.X.Name, p.X, s.Measures[0].Name, p.Values[0])
		})
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		table := result.Table()
		out, err := output.New(f.format, os.Stdout, table.Schema)
		if err != nil {
			return err
		}
		if err := errors.Join(out.Write(table.Batches[0]), out.Close(), result.WriteJSON(report)); err != nil {
			return err
		}
		paths, err := result.Save(f.out)
		for _, path := range paths {
			fmt.Fprintln(os.Stderr, "wrote", output.Printable(path))
		}
		return err
	})
}
