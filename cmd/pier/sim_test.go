package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSimReplaysAQueryAndNamesTheDead(t *testing.T) {
	run := func() (outcome, string) {
		path := filepath.Join(t.TempDir(), "report.json")
		got := pier(t, "sim", "--nodes", "50", "--dead", "0.1", "--records", "7", "--topology", "transit-stub", "--congestion", "fair",
			"--seed", "3", "--format", "csv", "--report", path, "SELECT count(*) AS n, count(DISTINCT host) AS hosts FROM syslog")
		return got, string(must(os.ReadFile(path)))
	}
	got, text := run()
	var report simReport
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		t.Fatal(err)
	}
	if got.status != exitIncomplete || got.stdout != "n,hosts\n315,45\n" || len(report.Missing) != 5 || report.SimulatedMS <= 0 {
		t.Fatalf("got %+v\n%s", got, text)
	}
	if again, textAgain := run(); again.stdout != got.stdout || again.stderr != got.stderr || textAgain != text {
		t.Errorf("a second run differs: %+v\n%s", again, textAgain)
	}
}

func TestSimReplaysAScenario(t *testing.T) {
	run := func() (written string) {
		dir := t.TempDir()
		got := pier(t, "sim", "--scenario", "joins", "--nodes", "5", "--out", dir)
		if got.status != 0 {
			t.Fatal(got.stderr)
		}
		for _, name := range []string{"joins.json", "joins-seconds.svg", "joins-traffic_mb.svg"} {
			written += string(must(os.ReadFile(filepath.Join(dir, name))))
		}
		return got.stdout + written
	}
	if first := run(); first != run() {
		t.Error("a second run differs")
	}
}

func TestSimExplainsBadUsage(t *testing.T) {
	for args, want := range map[string]string{
		"":                            "give either a query",
		"--scenario scale x":          "give either a query",
		"--scenario scales":           "must be one of scale, joins",
		"--scenario scale --dead 0.1": "are for a query",
		"--nodes 0 x":                 "--nodes must be from 1",
		"--dead 10 x":                 "--dead must be a fraction",
		"--topology ring x":           "one of star, transit-stub",
		"--congestion red x":          "one of none, fair, fifo",
		"--nodes 2 SELEC":             "SELEC",
	} {
		if got := pier(t, strings.Fields("sim "+args)...); got.status != exitUsage || !strings.Contains(got.stderr, want) {
			t.Errorf("pier sim %s: status %d, %s", args, got.status, got.stderr)
		}
	}
}
