package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/internal/fleet"
	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/internal/trust"
)

var binary string

func TestMain(m *testing.M) { testenv.WithBinary(m, &binary) }

func TestFindingSharedFiles(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	f, err := fleet.New(binary, dir, fleet.Names(5)...)
	check(err)
	defer f.Close()
	check(fleet.Start(ctx, f.Peers...))

	for sharer, names := range map[string][]string{
		"ann": {"Annual Report 2026.pdf", "old/report-report_2025.pdf", "holiday 2026.jpg"},
		"bob": {"2026.report.txt", "reporter.pdf", "Öl's \x1b.txt"},
	} {
		home := filepath.Join(dir, sharer)
		check(os.MkdirAll(filepath.Join(home, "old"), 0o755))
		for _, name := range names {
			check(os.WriteFile(filepath.Join(home, name), nil, 0o600))
		}
		check(trust.Enroll(filepath.Dir(f.Operator()), sharer, trust.Operator, home+".pem"))
		said, out := io.Pipe()
		go func() { out.CloseWithError(run(ctx, f.Peers[0].Addr, home+".pem", []string{"share", home}, out)) }()
		_, err := bufio.NewReader(said).ReadString('\n')
		check(err)
	}

	for words, files := range map[string][]string{
		"report 2026":   {"ann/Annual Report 2026.pdf", "bob/2026.report.txt"},
		"PDF report":    {"ann/Annual Report 2026.pdf", "ann/old/report-report_2025.pdf"},
		"jpg jpg":       {"ann/holiday 2026.jpg"},
		"öl's":          {"bob/Öl's \x1b.txt"},
		"report absent": nil,
	} {
		var got, want strings.Builder
		for _, file := range files {
			fmt.Fprintf(&want, "operator/%s\t%q\n", file[:3], filepath.Join(dir, file))
		}
		check(run(ctx, f.Peers[4].Addr, f.Operator(), []string{"find", words}, &got))
		if got.String() != want.String() {
			t.Errorf("%s: got\n%swant\n%s", words, &got, &want)
		}
	}
	if err := run(ctx, f.Peers[0].Addr, f.Operator(), []string{"lose", "it"}, io.Discard); !errors.Is(err, errUsage) {
		t.Errorf("an unknown command gave %v", err)
	}

	c, err := f.Dial(ctx, f.Peers[1])
	check(err)
	defer c.Close()
	report, err := search(ctx, c, []string{"report", "2026"}, func(_, _ string) {})
	check(err)
	if report.PeersRun > 3 {
		t.Errorf("two keywords ran on %d peers, and not only on their owners and the proxy", report.PeersRun)
	}
}
