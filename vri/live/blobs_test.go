package live

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/pierql/pier/internal/limits"
)

func TestBlobsOnBothDisks(t *testing.T) {
	for _, dir := range []string{"", t.TempDir()} {
		blobs := start(t, dir).Disk().Blobs()
		if err := errors.Join(blobs.Put("b", []byte("hello, "), []byte("world")), blobs.Put("a"), blobs.Put("c", []byte("x"))); err != nil {
			t.Fatal(err)
		}
		got := make([]byte, 8)
		if n, err := blobs.ReadAt("b", got, 5); string(got[:n]) != ", world" || !errors.Is(err, io.EOF) {
			t.Errorf("read %q, %v", got[:n], err)
		}
		if err := errors.Join(blobs.Remove("b"), blobs.Remove("b")); err != nil {
			t.Error(err)
		}
		if _, err := blobs.ReadAt("b", got, 0); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("reading what was removed: %v", err)
		}
		if names, err := blobs.List(); !slices.Equal(names, []string{"a", "c"}) || err != nil {
			t.Errorf("listed %v, %v", names, err)
		}
	}
}

func TestOnlyWholeBlobsOutlastTheProcess(t *testing.T) {
	dir := t.TempDir()
	first := start(t, dir)
	partial := filepath.Join(dir, partialFolder, "cut")
	if err := errors.Join(first.Disk().Blobs().Put("whole", []byte("x")), os.WriteFile(partial, []byte("x"), 0o600), first.Close()); err != nil {
		t.Fatal(err)
	}
	blobs := start(t, dir).Disk().Blobs()
	if first.Disk().Blobs().Put("late") == nil || first.Disk().Blobs().Remove("whole") == nil {
		t.Error("a closed runtime changed the directory")
	}
	if names, err := blobs.List(); !slices.Equal(names, []string{"whole"}) || err != nil {
		t.Errorf("listed %v, %v", names, err)
	}
	if _, err := os.Stat(partial); err == nil {
		t.Error("a partial blob was left")
	}
}

func TestMoreBlobsAreReadThanAreKeptOpen(t *testing.T) {
	const n = limits.OpenBlobs + 50
	dir := t.TempDir()
	blobs := start(t, dir).Disk().Blobs()
	for i := range n {
		name := fmt.Sprint(1000 + i)
		if err := os.WriteFile(filepath.Join(dir, blobFolder, name), []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var readers sync.WaitGroup
	for reader := range 4 {
		readers.Go(func() {
			for i := range 2 * n {
				name, got := fmt.Sprint(1000+(i+70*reader)%n), make([]byte, 4)
				if _, err := blobs.ReadAt(name, got, 0); string(got) != name || err != nil {
					t.Errorf("read %q from %s: %v", got, name, err)
				}
			}
		})
	}
	readers.Wait()
	if open := len(blobs.(*blobFiles).open); open != limits.OpenBlobs {
		t.Errorf("%d files are open", open)
	}
}
