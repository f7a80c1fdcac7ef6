// Package accesstest runs sources in tests, with no runtime or executor.
package accesstest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// Null is how a NULL appears in a Row.
const Null = "NULL"

// Workers is a vri.Workers with that many cores and no loop.
type Workers int

// Go implements vri.Workers.
func (Workers) Go(task func()) { go task() }

// Await implements vri.Workers. It reports that the runtime is closed.
func (Workers) Await(func(resume func())) bool { return false }

// Cores implements vri.Workers.
func (w Workers) Cores() int { return int(w) }

// Parallel implements vri.Workers.
func (Workers) Parallel(n int, task func(worker int)) {
	var all sync.WaitGroup
	for worker := range n {
		all.Go(func() { task(worker) })
	}
	all.Wait()
}

// Request is a one-core scan of the globs, on a host named "test" in UTC that
// allows everything in root.
func Request(t testing.TB, root string, globs ...string) *access.Request {
	t.Helper()
	files, err := access.NewFiles(root, nil)
	if err != nil {
		t.Fatal(err)
	}
	req := &access.Request{
		Host:      &access.Host{Name: "test", Files: files, Zone: time.UTC},
		Workers:   Workers(1),
		BatchRows: limits.BatchRows,
	}
	for _, glob := range globs {
		req.Args = append(req.Args, batch.TextValue(glob))
	}
	return req
}

// Columns picks columns of a source by name, or all of them.
func Columns(source access.Source, names ...string) batch.Schema {
	all := source.Info().Columns
	if len(names) == 0 {
		return all
	}
	picked := make(batch.Schema, len(names))
	for i, name := range names {
		picked[i] = all[all.Index(name)]
	}
	return picked
}

// Row is the text of each column, by name.
type Row map[string]string

// Scan returns the named columns, or all, of a source's rows. It fails the test
// if the scan ends with an error.
func Scan(t testing.TB, source access.Source, req *access.Request, columns ...string) ([]Row, access.Stats) {
	t.Helper()
	var mu sync.Mutex
	var rows []Row
	req.Columns = Columns(source, columns...)
	req.Emit = func(_ int, b *batch.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		if b.Rows > req.BatchRows {
			t.Errorf("a batch has %d rows, over the %d asked for", b.Rows, req.BatchRows)
		}
		for i := range b.Rows {
			row := Row{}
			for c, v := range b.Cols {
				text := Null
				if !v.IsNull(i) {
					text = string(v.AppendText(nil, i))
					if v.Type == batch.TimestampType {
						text = batch.TimeOf(v.Ints[i]).Format(time.RFC3339Nano)
					}
					if v.Type == batch.JSONType && !batch.ValidJSON(v.Strs[i]) {
						t.Errorf("not JSON: %q", v.Strs[i])
					}
				}
				row[req.Columns[c].Name] = text
			}
			rows = append(rows, row)
		}
		return nil
	}
	stats, err := source.Scan(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return rows, stats
}

// Column lists one column of the rows.
func Column(rows []Row, name string) []string {
	values := make([]string, len(rows))
	for i, row := range rows {
		values[i] = row[name]
	}
	return values
}

// Expect checks a row against the wanted texts. Each of the columns that want
// leaves out must be NULL.
func Expect(t testing.TB, got, want Row, columns ...string) {
	t.Helper()
	for _, name := range columns {
		text, given := want[name]
		if !given {
			text = Null
		}
		if got[name] != text {
			t.Errorf("%s is %q, want %q, in %q", name, got[name], text, cmp.Or(got["line"], "a row"))
		}
	}
}

// Steady checks that a source gives the same rows of a file in root, whichever
// columns are asked for, and however the file is cut into blocks and batches.
func Steady(t testing.TB, source access.Source, root, file string) {
	t.Helper()
	want, _ := Scan(t, source, Request(t, root, file))
	for i, column := range source.Info().Columns.Names() {
		req := Request(t, root, file)
		req.BlockBytes, req.BatchRows = 61+i*i*i, 1+i*3
		got, _ := Scan(t, source, req, column)
		if !slices.Equal(Column(got, column), Column(want, column)) {
			t.Errorf("%s differs when it is read alone in blocks of %d bytes", column, req.BlockBytes)
		}
	}
}

// Write makes a file in root, and the folders above it. It returns the full path.
func Write(t testing.TB, root, name, content string) string {
	t.Helper()
	full := filepath.Join(root, name)
	if err := os.MkdirAll(filepath.Dir(full), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(full, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return full
}

// Gzip compresses a text.
func Gzip(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(content)) // a Buffer does not fail
	_ = w.Close()
	return out.String()
}

// Mangle returns n lines, each one of the samples with up to three small changes
// made from the given pieces.
func Mangle(seed uint64, n int, samples, pieces []string) string {
	r := rand.New(rand.NewPCG(seed, 0))
	var out bytes.Buffer
	for range n {
		line := samples[r.IntN(len(samples))]
		for range r.IntN(4) {
			at := r.IntN(len(line) + 1)
			switch piece := pieces[r.IntN(len(pieces))]; r.IntN(8) {
			case 0:
				line = line[:at]
			case 1, 2:
				line = line[:at] + line[min(at+1+r.IntN(3), len(line)):]
			case 3, 4:
				line = line[:at] + piece + line[min(at+len(piece), len(line)):]
			default:
				line = line[:at] + piece + line[at:]
			}
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}

// Benchmark times scans of content for each list of columns, on one core.
func Benchmark(b *testing.B, source access.Source, content string, lists ...string) {
	root := b.TempDir()
	Write(b, root, "log", content)
	for _, list := range lists {
		b.Run(list, func(b *testing.B) {
			req := Request(b, root, "log")
			req.Columns = Columns(source, strings.Split(list, ",")...)
			req.Emit = func(int, *batch.Batch) error { return nil }
			b.SetBytes(int64(len(content)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := source.Scan(b.Context(), req); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
