package access_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/accesstest"
	"github.com/pierql/pier/internal/limits"
)

func TestEachRecordOnce(t *testing.T) {
	content, other := numbered("a", 5000), numbered("b", 5000)
	packed, half := accesstest.Gzip(content), content[:len(content)/2]
	altered := strings.Replace(content, "a record 4000", "b record 4000", 1)
	for _, c := range []struct {
		name, stored, want, skipped string
	}{
		{"x.log.gz", "", content, ""},
		{"x.log.gz", packed[:5], content, "x.log.gz"},
		{"x.log.gz", packed[:len(packed)/2], content, "x.log.gz"},
		{"x.log.gz", packed, content, "x.log.gz"},
		{"x.log.gz", accesstest.Gzip(content + other), content + other, "x.log"},
		{"x.log.gz", accesstest.Gzip(other), content + other, ""},
		{"x.log.1", half, content, "x.log.1"},
		{"x.log-20260314", content, content, "x.log-20260314"},
		{"x.log.1", other, content + other, ""},
		{"x.log.1", content + other, content + content + other, ""},
		{"x.log.1", altered, content + altered, ""},
		{"x.log.gz", accesstest.Gzip(altered), content + altered, ""},
		{"y.log", content, content + content, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := t.TempDir()
			must(t, os.Chtimes(write(t, root, c.name, c.stored), time.Time{}, time.Unix(1e9, 0)))
			write(t, root, "x.log", content)
			var problems []string
			if c.skipped != "" {
				problems = []string{"skipped " + c.skipped}
			}
			read(t, root, "*").expect(t, c.want, problems...)
		})
	}
}

func TestADamagedArchiveIsNoCopy(t *testing.T) {
	root := t.TempDir()
	write(t, root, "x.log", "new\n")
	write(t, root, "x.log.gz", accesstest.Gzip("old\n")[:10]+strings.Repeat("\xff", 20))
	read(t, root, "*").expect(t, "new", "failed x.log.gz")
}

func TestLinksToOneFileCountOnce(t *testing.T) {
	root := tree(t, "a")
	link(t, root, "soft", "a")
	must(t, os.Link(filepath.Join(root, "a"), filepath.Join(root, "hard")))
	read(t, root, "*", "a").expect(t, "a")
}

func TestRotationDuringAScan(t *testing.T) {
	live, old, next := numbered("live", 2000), numbered("old", 2000), numbered("next", 4000)
	rotations := map[string]func(t *testing.T, root string){
		"append": func(t *testing.T, root string) { writeAt(t, filepath.Join(root, "x.log"), int64(len(live)), next) },
		"rename": func(t *testing.T, root string) {
			rename(t, root, "x.log.1", "x.log.2")
			rename(t, root, "x.log", "x.log.1")
			write(t, root, "x.log", next)
		},
	}
	for name, regrown := range map[string]string{"empty": "", "regrown": next, "NULs": strings.Repeat("\x00", len(live)) + next} {
		rotations["copytruncate "+name] = func(t *testing.T, root string) {
			rename(t, root, "x.log.1", "x.log.2")
			write(t, root, "x.log.1", live+"written after the scan began\n")
			write(t, root, "x.log", regrown)
		}
	}
	for name, rotate := range rotations {
		// With enough files before them, the logs are not kept open.
		for _, before := range []int{0, limits.HeldFiles} {
			t.Run(fmt.Sprint(name, before), func(t *testing.T) {
				root := t.TempDir()
				for i := range before {
					write(t, root, fmt.Sprint("empty", i), "")
				}
				write(t, root, "x.log", live)
				write(t, root, "x.log.1", old)
				req := accesstest.Request(t, root, "*")
				req.BlockBytes = 1000
				scan(t, req, nil, func() { rotate(t, root) }).expect(t, live+old)
			})
		}
	}
}

func TestTruncationWithNoCopyFails(t *testing.T) {
	root, live := t.TempDir(), numbered("live", 2000)
	write(t, root, "x.log", live)
	req := accesstest.Request(t, root, "x.log")
	req.BlockBytes = 1000
	o := scan(t, req, nil, func() { write(t, root, "x.log", numbered("next", 4000)) })
	o.expect(t, live[:1000+strings.IndexByte(live[999:], '\n')], "failed x.log")
}

func TestDeletedFileIsReadToItsEnd(t *testing.T) {
	root, live := t.TempDir(), numbered("live", 2000)
	path := write(t, root, "x.log", live)
	req := accesstest.Request(t, root, "x.log")
	req.BlockBytes = 1000
	scan(t, req, nil, func() { must(t, os.Remove(path)) }).expect(t, live)
}

func TestAStalledScanLetsGoOfDeletedFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, live, kept := t.TempDir(), numbered("live", 2000), numbered("kept", 2000)
		path := write(t, root, "x.log", live)
		write(t, root, "y.log", kept)
		req := accesstest.Request(t, root, "*")
		req.BlockBytes, req.Workers = 1000, accesstest.Workers(1)
		o := scan(t, req, nil, func() {
			must(t, os.Remove(path))
			rename(t, root, "y.log", "elsewhere")
			time.Sleep(2*limits.StalledFileTime + time.Second)
		})
		o.expect(t, live[:1000+strings.IndexByte(live[999:], '\n')]+kept, "failed x.log")
	})
}

func TestManyFilesNeedFewDescriptors(t *testing.T) {
	open := func() int {
		entries, err := os.ReadDir("/dev/fd")
		must(t, err)
		return len(entries)
	}
	root := t.TempDir()
	var all strings.Builder
	for i := range 3000 {
		write(t, root, fmt.Sprint("f", i), fmt.Sprintln(i))
		fmt.Fprintln(&all, i)
	}
	req := accesstest.Request(t, root, "*")
	req.Workers = accesstest.Workers(3)
	before := open()
	scan(t, req, nil, func() {
		if held := open() - before; held > limits.HeldFiles+8 {
			t.Errorf("%d descriptors are held", held)
		}
	}).expect(t, all.String())
	if leaked := open() - before; leaked > 0 {
		t.Errorf("%d descriptors were left open", leaked)
	}
}

func TestShortCopyGivesWhatItHolds(t *testing.T) {
	live := numbered("live", 2000)
	for copied := 5000; copied < 6000; copied += 37 {
		root := t.TempDir()
		write(t, root, "x.log", live)
		write(t, root, "x.log.1", live[:copied])
		req := accesstest.Request(t, root, "*")
		req.BlockBytes = 30 + copied%500
		o := scan(t, req, nil, func() { write(t, root, "x.log", "") })
		o.expect(t, live[:strings.LastIndexByte(live[:copied], '\n')], "skipped x.log.1", "failed x.log")
	}
}

// A writer rotates as fast as it can while scans run. Each must give a run of
// records with no repeat and no gap, or report a failure.
func TestScansRaceWithRotation(t *testing.T) {
	for _, copying := range []bool{false, true} {
		root := t.TempDir()
		live := write(t, root, "x.log", "")
		done := make(chan struct{})
		go func() {
			defer close(done)
			for round := range 150 {
				var content strings.Builder
				for i := range 100 {
					fmt.Fprintf(&content, "record %06d\n", round*100+i)
				}
				err := os.WriteFile(live, []byte(content.String()), 0o644)
				rotated := fmt.Sprint(live, "-", 20260000+round)
				if copying {
					err = errors.Join(err, os.WriteFile(rotated, []byte(content.String()), 0o644), os.Truncate(live, 0))
				} else {
					err = errors.Join(err, os.Rename(live, rotated))
				}
				if err != nil {
					t.Error(err)
				}
			}
		}()
		for writing := true; writing; {
			select {
			case <-done:
				writing = false
			default:
			}
			o := read(t, root, "*")
			failed := slices.ContainsFunc(o.Problems, func(p access.Problem) bool { return p.Kind == access.Failed })
			for i, line := range o.lines {
				if i > 0 && line == o.lines[i-1] || !failed && line != fmt.Sprintf("record %06d", i) {
					t.Errorf("copying %v: line %d is %q; %v", copying, i, line, o.Problems)
					break
				}
			}
		}
	}
}
