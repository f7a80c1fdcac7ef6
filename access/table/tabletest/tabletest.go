// Package tabletest reads files that bring their own columns, in tests.
package tabletest

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/accesstest"
	"github.com/pierql/pier/opgraph/batch"
)

// Table is what a source made of some files.
type Table struct {
	access.Description
	// Lines has each row's values, joined by |.
	Lines []string
	Stats access.Stats
}

// String is the columns and their types on a line, and then a line for each row
// and each problem.
func (t Table) String() string {
	header := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		header[i] = c.Name + ":" + c.Type.String()
	}
	lines := append([]string{strings.Join(header, "|")}, t.Lines...)
	for _, p := range t.Stats.Problems {
		lines = append(lines, "! "+p.Path+": "+p.Reason)
	}
	return strings.Join(lines, "\n")
}

// Request reads the content as the file /data. Options are NAME=VALUE.
func Request(t testing.TB, content string, options ...string) *access.Request {
	t.Helper()
	root := t.TempDir()
	accesstest.Write(t, root, "data", content)
	req := accesstest.Request(t, root, "/data")
	req.Options = map[string]batch.Value{}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		req.Options[name] = batch.TextValue(value)
	}
	return req
}

// Read describes the files and then scans every column, as a query does. A
// failure to describe them is given as a problem.
func Read(t testing.TB, source access.Source, req *access.Request) Table {
	t.Helper()
	described, _, err := source.(access.Describer).Describe(t.Context(), req)
	if err != nil {
		return Table{Stats: access.Stats{Problems: []access.Problem{{Kind: access.Failed, Path: "describing", Reason: err.Error()}}}}
	}
	for i, c := range described.Columns {
		if c.Type == batch.NullType {
			described.Columns[i].Type = batch.TextType
		}
	}
	table := Scan(t, source, req, described.Columns)
	table.Description = described
	return table
}

// Scan reads the given columns.
func Scan(t testing.TB, source access.Source, req *access.Request, columns batch.Schema) Table {
	t.Helper()
	var mu sync.Mutex
	table := Table{Description: access.Description{Columns: columns}}
	req.Columns = columns
	req.Emit = func(_ int, b *batch.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		if b.Rows > req.BatchRows {
			t.Errorf("a batch has %d rows, over the %d asked for", b.Rows, req.BatchRows)
		}
		values := make([]string, len(b.Cols))
		for row := range b.Rows {
			for i, v := range b.Cols {
				if values[i] = v.Value(row).String(); v.Type == batch.JSONType && !v.IsNull(row) && !batch.ValidJSON(v.Strs[row]) {
					t.Errorf("not JSON: %q", v.Strs[row])
				}
			}
			table.Lines = append(table.Lines, strings.Clone(strings.Join(values, "|")))
		}
		return nil
	}
	var err error
	if table.Stats, err = source.Scan(t.Context(), req); err != nil {
		t.Fatal(err)
	}
	return table
}

// Steady reads as Read does, and checks that files with no problem give the same
// table on several cores, in small blocks and batches.
func Steady(t testing.TB, source access.Source, req *access.Request, blockBytes ...int) Table {
	t.Helper()
	want := Read(t, source, req)
	sorted := slices.Sorted(slices.Values(want.Lines))
	for i, size := range blockBytes {
		other := *req
		other.Workers, other.BlockBytes, other.BatchRows = accesstest.Workers(3), size, 1+6*i
		got := Read(t, source, &other)
		slices.Sort(got.Lines)
		if len(got.Stats.Problems) != len(want.Stats.Problems) ||
			len(want.Stats.Problems) == 0 && (!slices.Equal(got.Columns, want.Columns) || !slices.Equal(got.Lines, sorted) ||
				got.Rows != want.Rows || got.Stats.Unreadable != want.Stats.Unreadable) {
			t.Fatalf("in blocks of %d bytes:\n%.2000s\nwant:\n%.2000s", size, got, want)
		}
	}
	return want
}
