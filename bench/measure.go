package main

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"
)

// answer is a query's rows, as text.
type answer [][]string

// contender gives an answer. One that only sets a baseline gives nil.
type contender func() (answer, error)

// timings holds each contender's time in each round.
type timings [][]time.Duration

// race runs the contenders in turn, once to warm up and then runs times. Every
// answer must equal the first.
func race(runs int, contenders ...contender) (timings, error) {
	times := make(timings, len(contenders))
	var first answer
	for round := -1; round < runs; round++ {
		for i, run := range contenders {
			began := time.Now()
			got, err := run()
			took := time.Since(began)
			if err != nil {
				return nil, err
			}
			if first == nil {
				first = got
			}
			if got != nil && !slices.EqualFunc(got, first, slices.Equal) {
				return nil, fmt.Errorf("the answers differ:\n%.1000s\n%.1000s", fmt.Sprint(first), fmt.Sprint(got))
			}
			if round >= 0 {
				times[i] = append(times[i], took)
			}
		}
	}
	return times, nil
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (t timings) median(i int) string { return milliseconds(median(t[i])) }

// ratio is the median, over the rounds, of contender i's time over j's.
func (t timings) ratio(i, j int) string {
	ratios := make([]float64, len(t[i]))
	for round := range ratios {
		ratios[round] = t[i][round].Seconds() / t[j][round].Seconds()
	}
	return fmt.Sprintf("%.1fx", median(ratios))
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func megabytes(bytes int64) string { return fmt.Sprintf("%.0f MB", float64(bytes)/1e6) }

func (b *bench) command(args ...string) *exec.Cmd {
	return exec.Command(b.pier, append([]string{"query", "--format", "csv"}, args...)...)
}

// process is "pier query" as a whole process.
func (b *bench) process(args ...string) contender {
	return func() (answer, error) {
		var stderr bytes.Buffer
		cmd := b.command(args...)
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("%w: %s", err, &stderr)
		}
		rows, err := csv.NewReader(bytes.NewReader(out)).ReadAll()
		if err != nil {
			return nil, err
		}
		return rows[1:], nil
	}
}

// peakAnonymous runs "pier query" and samples its anonymous memory each
// millisecond. It returns the peak and what the query printed.
func (b *bench) peakAnonymous(args ...string) (peak int64, printed string, err error) {
	var out strings.Builder
	cmd := b.command(args...)
	cmd.Stdout = &out
	if err := cmd.Start(); err != nil {
		return 0, "", err
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			return peak, out.String(), err
		case <-time.After(time.Millisecond):
			peak = max(peak, memoryOf(cmd.Process.Pid, "RssAnon"))
		}
	}
}

// memoryOf reads a field of Linux's status file for a process, or gives 0.
func memoryOf(pid int, field string) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	kilobytes, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	n, _ := strconv.ParseInt(kilobytes, 10, 64)
	return n << 10
}

func newTable(title string, header ...any) table.Writer {
	fmt.Printf("\n%s\n\n", title)
	t := table.NewWriter()
	t.SetOutputMirror(os.Stdout)
	t.AppendHeader(header)
	return t
}
