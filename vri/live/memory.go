package live

import (
	"bytes"
	"maps"
	"slices"

	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/internal/memory"
)

// memoryStore is the store of a runtime with no data directory.
type memoryStore map[string]map[string][]byte

func (s memoryStore) load(table string) ([]vri.Record, error) {
	var records []vri.Record
	for _, key := range slices.Sorted(maps.Keys(s[table])) {
		records = append(records, vri.Record{Key: key, Value: bytes.Clone(s[table][key])})
	}
	return records, nil
}

func (s memoryStore) commit(writes []write) error {
	for _, w := range writes {
		if s[w.table] == nil {
			s[w.table] = map[string][]byte{}
		}
		for _, change := range w.changes {
			if change.Value == nil {
				delete(s[w.table], change.Key)
			} else {
				s[w.table][change.Key] = change.Value
			}
		}
	}
	return nil
}

func (memoryStore) close() error { return nil }

// memoryBlobs is the blobStore of such a runtime.
type memoryBlobs struct{ *memory.Blobs }

func (memoryBlobs) close() {}
