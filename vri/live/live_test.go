package live

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/pierql/pier/vri"
)

func start(t *testing.T, dir string) *Runtime {
	t.Helper()
	r, err := New(Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func TestPostsRunInOrderAndNeverBlock(t *testing.T) {
	r := start(t, "")
	release := make(chan struct{})
	r.Post(func() { <-release })
	var posters sync.WaitGroup
	var ran [4]int
	for poster := range ran {
		posters.Go(func() {
			for i := range 10000 {
				r.Post(func() {
					if ran[poster] == i {
						ran[poster]++
					}
				})
			}
		})
	}
	posters.Wait()
	close(release)
	r.Close()
	if ran != [4]int{10000, 10000, 10000, 10000} {
		t.Errorf("ran in order: %v", ran)
	}
}

func TestAStoppedTimerDoesNotRunEvenIfItIsDue(t *testing.T) {
	r := start(t, "")
	r.Await(func(resume func()) {
		due := r.After(0, func() { t.Error("the stopped timer ran") })
		for queued := 0; queued == 0; {
			r.events.mu.Lock()
			queued = len(r.events.items)
			r.events.mu.Unlock()
		}
		due.Stop()
		r.After(time.Nanosecond, resume)
	})
}

func explode() { panic("boom") }

func TestPanicsAreLoggedWithTheirStacks(t *testing.T) {
	var logged strings.Builder
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	r := start(t, "")
	r.Post(explode)
	if p := catch(func() { r.Await(func(func()) { explode() }) }); p == nil {
		t.Error("Await hid its handler's panic")
	}
	r.Close()
	var finished atomic.Int32
	survive("a task", func() {
		r.Parallel(4, func(worker int) {
			if worker == 2 {
				explode()
			}
			finished.Add(1)
		})
		t.Error("Parallel hid its worker's panic")
	})
	if finished.Load() != 3 || strings.Count(logged.String(), "live.explode") != 3 {
		t.Errorf("%d workers finished, and the log is:\n%s", finished.Load(), &logged)
	}
}

func TestCloseReleasesAwaitsAndIgnoresHungTasks(t *testing.T) {
	r := start(t, "")
	r.Go(func() { <-t.Context().Done() })
	waiting, result := make(chan struct{}), make(chan bool)
	r.Go(func() { result <- r.Await(func(func()) { close(waiting) }) })
	<-waiting
	r.Close()
	if <-result || r.Await(func(resume func()) { resume() }) {
		t.Error("Await succeeded on a closed runtime")
	}
}

func TestBothDisksAgreeWithAMap(t *testing.T) {
	tables, keys := []string{"", "meta", "t"}, []string{"", "a", "b", "\xff"}
	for _, dir := range []string{"", filepath.Join(t.TempDir(), "new")} {
		r, random := start(t, dir), rand.New(rand.NewPCG(1, 2))
		model := map[[2]string][]byte{}
		for i := range 500 {
			table, key := tables[random.IntN(len(tables))], keys[random.IntN(len(keys))]
			value := [][]byte{nil, {}, fmt.Append(nil, i)}[random.IntN(3)]
			model[[2]string{table, key}] = value
			r.Disk().Write(table, []vri.Record{{Key: key, Value: value}}, nil)
		}
		if dir != "" {
			r.Close()
			r = start(t, dir)
		}
		for _, table := range tables {
			var want []vri.Record
			for _, key := range keys {
				if value := model[[2]string{table, key}]; value != nil {
					want = append(want, vri.Record{Key: key, Value: value})
				}
			}
			if got, err := r.Disk().Load(table); err != nil || fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
				t.Errorf("dir %q, table %q: got %q, %v; want %q", dir, table, got, err, want)
			}
		}
	}
}

func TestABadWriteFailsWholeAndAlone(t *testing.T) {
	r := start(t, t.TempDir())
	var bad, good error
	r.Await(func(resume func()) {
		r.Disk().Write("t", []vri.Record{{Key: "a", Value: []byte("1")}, {Key: strings.Repeat("k", 1<<16), Value: []byte("2")}},
			func(err error) { bad = err })
		r.Disk().Write("t", []vri.Record{{Key: "b", Value: []byte("3")}}, func(err error) {
			good = err
			resume()
		})
	})
	if got, _ := r.Disk().Load("t"); bad == nil || good != nil || len(got) != 1 || got[0].Key != "b" {
		t.Errorf("errors %v and %v left %q", bad, good, got)
	}
}

func TestADirectoryInUseOrFromANewerReleaseIsRefused(t *testing.T) {
	dir := t.TempDir()
	r := start(t, dir)
	if _, err := New(Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("in use: %v", err)
	}
	err := r.disk.store.(boltStore).db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte(metaBucket)).Put([]byte(versionKey), []byte("2"))
	})
	if err = errors.Join(err, r.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := New(Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("newer: %v", err)
	}
}

func TestScratchFilesHaveNoName(t *testing.T) {
	dir := t.TempDir()
	disk := start(t, dir).Disk()
	before, _ := os.ReadDir(dir)
	f, err := disk.Scratch()
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	got := make([]byte, 2)
	_, writeErr := f.WriteAt([]byte("abc"), 10)
	_, readErr := f.ReadAt(got, 11)
	if names, _ := os.ReadDir(dir); errors.Join(writeErr, readErr) != nil || string(got) != "bc" || len(names) != len(before) {
		t.Errorf("read %q (%v, %v) in a directory of %v", got, writeErr, readErr, names)
	}
}

func BenchmarkNewAndClose(b *testing.B) {
	for b.Loop() {
		r, _ := New(Options{})
		r.Close()
	}
}
