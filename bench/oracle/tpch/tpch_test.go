package tpch

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pierql/pier/internal/fleet"
	"github.com/pierql/pier/internal/testenv"
)

var binary string

func TestMain(m *testing.M) { testenv.WithBinary(m, &binary) }

// A mode puts the tables somewhere, and gives the arguments of "pier query" that
// run a query over them.
type mode func(*testing.T, *Data) (arguments func(query string) []string)

func embedded(t *testing.T, d *Data) func(string) []string {
	dir := t.TempDir()
	must(t, d.Write(dir, 0, 1))
	return func(query string) []string { return []string{Over(query, "parquet", dir)} }
}

func scattered(t *testing.T, d *Data) func(string) []string {
	const dir = "/var/log/tpch"
	f, connect := startFleet(t)
	for i, p := range f.Peers {
		must(t, d.Write(filepath.Join(p.Root, dir), i, len(f.Peers)))
	}
	return func(query string) []string { return append(connect, Over(query, "parquet", dir)) }
}

// cramped is scattered, with every join rehashed and too little memory to hold it.
func cramped(t *testing.T, d *Data) func(string) []string {
	arguments := scattered(t, d)
	return func(query string) []string {
		return append([]string{"--set", "memory=1MB", "--set", "join=symmetric"}, arguments(query)...)
	}
}

// published places each table by its first column.
func published(t *testing.T, d *Data) func(string) []string {
	dir := t.TempDir()
	must(t, d.Write(dir, 0, 1))
	_, connect := startFleet(t)
	for _, table := range Tables {
		columns, err := d.Answer("DESCRIBE " + table)
		must(t, err)
		pier(t, append([]string{"publish", table, File(dir, table), "--key", columns[0][0], "--lifetime", "1h"}, connect...))
	}
	return func(query string) []string { return append(connect, query) }
}

// startFleet starts five peers, and gives the flags that reach them.
func startFleet(t *testing.T) (*fleet.Fleet, []string) {
	f, err := fleet.New(binary, t.TempDir(), fleet.Names(5)...)
	must(t, err)
	t.Cleanup(f.Close)
	must(t, fleet.Start(t.Context(), f.Peers...))
	return f, []string{"--peer", f.Peers[0].Addr, "--identity", f.Operator()}
}

func TestQueriesMatchDuckDB(t *testing.T) {
	d, err := Generate(0.1)
	must(t, err)
	defer d.Close()
	want := make([][][]string, len(d.Queries))
	for i, query := range d.Queries {
		if want[i], err = d.Answer(query); len(want[i]) == 0 {
			t.Fatalf("DuckDB gives no rows for query %d: %v", i+1, err)
		}
	}
	for name, prepare := range map[string]mode{"embedded": embedded, "scattered": scattered, "cramped": cramped, "published": published} {
		t.Run(name, func(t *testing.T) {
			arguments := prepare(t, d)
			for i, query := range d.Queries {
				t.Run(fmt.Sprint("Q", i+1), func(t *testing.T) { expect(t, arguments(query), want[i]) })
			}
		})
	}
}

// pier runs the command, and gives what it prints.
func pier(t *testing.T, arguments []string) []byte {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), binary, arguments...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	return out
}

func expect(t *testing.T, arguments []string, want [][]string) {
	out := pier(t, append([]string{"query", "--format", "csv"}, arguments...))
	got, err := csv.NewReader(bytes.NewReader(out)).ReadAll()
	must(t, err)
	if got = Rounded(got[1:]); len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	for i := range want {
		if !slices.Equal(got[i], want[i]) {
			t.Fatalf("row %d is %q, want %q", i+1, got[i], want[i])
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
