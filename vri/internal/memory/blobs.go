// Package memory keeps blobs for the runtimes that have no real disk.
package memory

import (
	"bytes"
	"io/fs"
	"maps"
	"slices"
	"sync"
)

// Blobs is a vri.Blobs. The zero value is empty.
type Blobs struct {
	mu     sync.RWMutex
	byName map[string][]byte
}

// List implements vri.Blobs.
func (m *Blobs) List() ([]string, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Sorted(maps.Keys(m.byName)), nil
}

// Put implements vri.Blobs.
func (m *Blobs) Put(name string, parts ...[]byte) error {
	blob := bytes.Join(parts, nil)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName == nil {
		m.byName = map[string][]byte{}
	}
	m.byName[name] = blob
	return nil
}

// ReadAt implements vri.Blobs.
func (m *Blobs) ReadAt(name string, b []byte, offset int64) (int, error) {
	m.mu.RLock()
	blob, ok := m.byName[name]
	m.mu.RUnlock()
	if !ok {
		return 0, fs.ErrNotExist
	}
	return bytes.NewReader(blob).ReadAt(b, offset)
}

// Remove implements vri.Blobs.
func (m *Blobs) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byName, name)
	return nil
}
