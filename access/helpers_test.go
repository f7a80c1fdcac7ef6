package access_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/accesstest"
)

var write = accesstest.Write

// outcome is what a scan of lines gave.
type outcome struct {
	access.Stats
	lines []string // sorted
}

// scan reads lines. It calls during, if there is one, once the first block is in.
func scan(t *testing.T, req *access.Request, usual []string, during func()) outcome {
	t.Helper()
	var o outcome
	var mu sync.Mutex
	var err error
	o.Stats, err = access.Read(context.Background(), req, usual, func(s *access.Scan) error {
		return s.Lines(s.Files, func(_ int, b access.Block) error {
			mu.Lock()
			defer mu.Unlock()
			if cap(b.Data)-len(b.Data) < access.Padding {
				t.Error("a block lacks its padding")
			}
			o.lines = append(o.lines, strings.Split(string(b.Data[:len(b.Data)-1]), "\n")...)
			if during != nil {
				during()
				during = nil
			}
			return nil
		})
	})
	must(t, err)
	slices.Sort(o.lines)
	return o
}

func read(t *testing.T, root string, globs ...string) outcome {
	t.Helper()
	return scan(t, accesstest.Request(t, root, globs...), nil, nil)
}

var kinds = map[access.ProblemKind]string{access.Skipped: "skipped", access.Denied: "denied", access.Failed: "failed"}

// expect checks the lines, in any order, and each problem's kind and path.
func (o outcome) expect(t *testing.T, content string, problems ...string) {
	t.Helper()
	var want []string
	for line := range strings.Lines(content) {
		want = append(want, strings.TrimSuffix(line, "\n"))
	}
	if slices.Sort(want); !slices.Equal(o.lines, want) {
		t.Errorf("got %d lines, want %d:\n%.200s\n%.200s", len(o.lines), len(want), strings.Join(o.lines, "|"), strings.Join(want, "|"))
	}
	var got []string
	for _, p := range o.Problems {
		got = append(got, kinds[p.Kind]+" "+p.Path)
	}
	slices.Sort(got)
	if slices.Sort(problems); !slices.Equal(got, problems) {
		t.Errorf("problems %v, want %v", o.Problems, problems)
	}
}

// numbered makes n distinct lines.
func numbered(label string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%s record %d%s\n", label, i, strings.Repeat(".", i*7%40))
	}
	return text.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func link(t *testing.T, root, name, target string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
	must(t, os.Symlink(target, filepath.Join(root, name)))
}

func rename(t *testing.T, root, from, to string) {
	t.Helper()
	must(t, os.Rename(filepath.Join(root, from), filepath.Join(root, to)))
}
