package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/fleet"
	"github.com/pierql/pier/internal/testenv"
)

// The tests of this package run the built binary, as a user would.
var binary string

func TestMain(m *testing.M) { testenv.WithBinary(m, &binary) }

// patience bounds each wait, so that a hang fails. It is no claim about speed.
const patience = 2 * time.Minute

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type outcome struct {
	stdout, stderr string
	status         int
	report         client.Report
}

func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(bounded(t), binary, args...)
	cmd.Env = append(os.Environ(), "PIER_PEER=", "PIER_IDENTITY=")
	return cmd
}

func pier(t *testing.T, args ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := command(t, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return outcome{stdout: stdout.String(), stderr: stderr.String(), status: cmd.ProcessState.ExitCode()}
}

// query runs "pier query" with CSV output and reads its report.
func query(t *testing.T, args ...string) outcome {
	t.Helper()
	report := filepath.Join(t.TempDir(), "report.json")
	got := pier(t, append([]string{"query", "--format", "csv", "--report", report}, args...)...)
	if text, err := os.ReadFile(report); err == nil {
		if err := json.Unmarshal(text, &got.report); err != nil {
			t.Fatalf("the report is not JSON: %v\n%s", err, text)
		}
	}
	return got
}

func ask(t *testing.T, f *fleet.Fleet, proxy *fleet.Peer, args ...string) outcome {
	t.Helper()
	return query(t, append([]string{"--peer", proxy.Addr, "--identity", f.Operator()}, args...)...)
}

func (o outcome) want(t *testing.T, status int, stdout string) {
	t.Helper()
	if o.status != status || o.stdout != stdout {
		t.Fatalf("got status %d and\n%s%s\nwant status %d and\n%s", o.status, o.stdout, o.stderr, status, stdout)
	}
}

// wantError checks that no row was printed and that the error holds the phrases.
func (o outcome) wantError(t *testing.T, status int, phrases ...string) {
	t.Helper()
	o.want(t, status, "")
	o.wantSaid(t, phrases...)
}

func (o outcome) wantSaid(t *testing.T, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(o.stderr, phrase) {
			t.Fatalf("standard error lacks %q:\n%s", phrase, o.stderr)
		}
	}
}

// wantCoverage checks the report. Each of missing is "host state".
func (o outcome) wantCoverage(t *testing.T, answered, expected int, missing ...string) {
	t.Helper()
	var named []string
	for _, m := range o.report.Missing {
		named = append(named, m.Host+" "+m.State)
		o.wantSaid(t, m.Host)
	}
	r := o.report
	if r.Answered != answered || r.Expected != expected || r.Complete != (len(missing) == 0) ||
		strings.Join(named, ", ") != strings.Join(missing, ", ") {
		t.Fatalf("got the report %+v\nwant %d of %d, missing %q", r, answered, expected, missing)
	}
}

func newFleet(t *testing.T, n int) *fleet.Fleet {
	f := must(fleet.New(binary, t.TempDir(), fleet.Names(n)...))
	t.Cleanup(func() {
		f.Close()
		for _, p := range f.Peers {
			if log, _ := os.ReadFile(p.Log); bytes.Contains(log, []byte("panic")) || t.Failed() && len(log) > 0 {
				t.Errorf("%s logged:\n%s", p.Name, log)
			}
		}
	})
	return f
}

func start(t *testing.T, peers ...*fleet.Peer) {
	t.Helper()
	if err := fleet.Start(bounded(t), peers...); err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, p *fleet.Peer, path, content string) {
	t.Helper()
	err := p.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func tempFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const (
	accessLogPath = "/var/log/nginx/access.log"
	oneRequest    = `192.0.2.1 - - [14/Mar/2026:10:00:00 +0000] "GET /a HTTP/1.1" 404 10 "-" "curl"` + "\n"

	errorsByStatus = `-- Errors by status, across the fleet.
timeout 30s;

opgraph count on all {
  scan access_log
  | select status >= 400
  | partial group by status: count(*) as n, sum(bytes) as bytes
  | tree totals;
}

opgraph report on proxy {
  receive totals | merge | sort n desc, status | limit 10 | result;
}
`
)
