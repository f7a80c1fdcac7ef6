package live

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/vri"
)

const (
	blobFolder = "blobs"
	// partialFolder has the blobs that are being written.
	partialFolder = "blobs.partial"
	writeBuffer   = 64 << 10
)

type blobStore interface {
	vri.Blobs
	close()
}

// blobFiles keeps each blob in a file, and some of the files open for reading.
type blobFiles struct {
	dir, partial string

	// mu is held for reading while a file is, so that none is closed under a reader.
	mu     sync.RWMutex
	open   map[string]*os.File
	closed bool
}

// openBlobFiles must be called with the data directory locked.
func openBlobFiles(dataDir string) (*blobFiles, error) {
	b := &blobFiles{
		dir: filepath.Join(dataDir, blobFolder), partial: filepath.Join(dataDir, partialFolder),
		open: map[string]*os.File{},
	}
	err := errors.Join(os.RemoveAll(b.partial), os.Mkdir(b.partial, 0o700))
	if _, missing := os.Stat(b.dir); missing != nil {
		err = errors.Join(err, os.Mkdir(b.dir, 0o700), syncFolder(dataDir))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot prepare the data directory: %w", err)
	}
	return b, nil
}

func (b *blobFiles) List() ([]string, error) {
	entries, err := os.ReadDir(b.dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

func (b *blobFiles) Put(name string, parts ...[]byte) error {
	partial := filepath.Join(b.partial, name)
	err := writeDurably(partial, parts)
	if err == nil {
		err = b.whileOpen(func() error { return os.Rename(partial, filepath.Join(b.dir, name)) })
	}
	if err != nil {
		_ = os.Remove(partial) // The next start clears what this leaves.
		return err
	}
	return syncFolder(b.dir)
}

// whileOpen keeps a task that outlives the runtime from changing a directory that
// another may have taken over.
func (b *blobFiles) whileOpen(change func() error) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if b.closed {
		return errClosed
	}
	return change()
}

func writeDurably(path string, parts [][]byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, writeBuffer)
	for _, part := range parts {
		_, _ = w.Write(part) // Flush reports the error.
	}
	if err = w.Flush(); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func syncFolder(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func (b *blobFiles) ReadAt(name string, p []byte, offset int64) (int, error) {
	for {
		b.mu.RLock()
		if f := b.open[name]; f != nil {
			defer b.mu.RUnlock()
			return f.ReadAt(p, offset)
		}
		b.mu.RUnlock()
		if err := b.admit(name); err != nil {
			return 0, err
		}
	}
}

// admit opens a file, in place of any other if too many are open.
func (b *blobFiles) admit(name string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return errClosed
	}
	if b.open[name] != nil {
		return nil
	}
	f, err := os.Open(filepath.Join(b.dir, name))
	if err != nil {
		return err
	}
	for other := range b.open {
		if len(b.open) < limits.OpenBlobs {
			break
		}
		b.evict(other)
	}
	b.open[name] = f
	return nil
}

func (b *blobFiles) evict(name string) {
	if f := b.open[name]; f != nil {
		f.Close()
		delete(b.open, name)
	}
}

func (b *blobFiles) Remove(name string) error {
	err := b.whileOpen(func() error { return os.Remove(filepath.Join(b.dir, name)) })
	b.mu.Lock()
	defer b.mu.Unlock()
	b.evict(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (b *blobFiles) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for name := range b.open {
		b.evict(name)
	}
}
