// Bench measures Pier against DuckDB on generated logs, and a fleet of real
// peers. Contenders run in turn, and their answers must be equal.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

type bench struct {
	pier, data    string
	seed          uint64
	records, runs int
}

func main() {
	var b bench
	flag.StringVar(&b.pier, "pier", "../bin/pier", "the binary to measure")
	flag.StringVar(&b.data, "data", "data", "where generated files are kept")
	flag.Uint64Var(&b.seed, "seed", 1, "the generator's seed")
	flag.IntVar(&b.records, "records", 2_000_000, "records in each generated file")
	flag.IntVar(&b.runs, "runs", 9, "timed runs of each contender")
	only := flag.String("only", "", "run only these parts, such as logs,fleet")
	flag.Parse()
	if err := b.run(*only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(only string) (err error) {
	if b.pier, err = filepath.Abs(b.pier); err != nil {
		return err
	}
	if b.data, err = filepath.Abs(b.data); err != nil {
		return err
	}
	if err := os.MkdirAll(b.data, 0o755); err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d cores, seed %d, medians of %d runs in turn\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.seed, b.runs)
	parts := []struct {
		name string
		run  func() error
	}{{"logs", b.logs}, {"interfaces", b.interfaces}, {"fleet", b.fleet}, {"publish", b.publish}, {"joins", b.joins}, {"sim", b.sim}, {"limits", b.limits}, {"tpch", b.tpch}}
	for _, part := range parts {
		if only != "" && !slices.Contains(strings.Split(only, ","), part.name) {
			continue
		}
		if err := part.run(); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}
