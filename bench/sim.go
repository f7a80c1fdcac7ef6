package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// sim measures the simulator, and checks it against real peers.
func (b *bench) sim() error {
	t := newTable("Count by status on simulated peers: a star with 100 ms round trips and 10 Mbit/s FIFO links.",
		"Peers", "Dead", "Answered", "Simulated time", "Most messages into a peer", "Wall time", "CPU time", "Peak memory")
	for _, run := range []struct{ peers, dead int }{{100, 0}, {1000, 0}, {10_000, 0}, {10_000, 1000}} {
		row, err := b.simulate(run.peers, run.dead)
		if err != nil {
			return err
		}
		t.AppendRow(row)
	}
	t.RenderMarkdown()
	// Last, since a child's peak memory starts from this process's.
	return b.simAgainstReal()
}

func (b *bench) simulate(peers, dead int) ([]any, error) {
	path := filepath.Join(b.data, "sim-report.json")
	defer os.Remove(path)
	cmd := exec.Command(b.pier, "sim", "--nodes", strconv.Itoa(peers), "--dead", fmt.Sprint(float64(dead)/float64(peers)),
		"--seed", fmt.Sprint(b.seed), "--report", path, fmt.Sprintf(countByStatus, "access_log"))
	began := time.Now()
	said, err := cmd.CombinedOutput()
	took := time.Since(began)
	const incomplete = 3
	if err != nil && cmd.ProcessState.ExitCode() != incomplete {
		return nil, fmt.Errorf("%w: %s", err, said)
	}
	var report struct {
		Answered    int     `json:"answered"`
		SimulatedMS float64 `json:"simulated_ms"`
		Busiest     int     `json:"busiest_peer_messages"`
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &report); err != nil {
		return nil, err
	}
	if report.Answered != peers-dead {
		return nil, fmt.Errorf("%d of %d live peers answered", report.Answered, peers-dead)
	}
	state := cmd.ProcessState
	var peak int64
	if usage, ok := state.SysUsage().(*syscall.Rusage); ok {
		peak = usage.Maxrss << 10
	}
	return []any{
		peers, dead, report.Answered, fmt.Sprintf("%.0f ms", report.SimulatedMS), report.Busiest,
		took.Round(100 * time.Millisecond), (state.UserTime() + state.SystemTime()).Round(100 * time.Millisecond), megabytes(peak),
	}, nil
}
