package live

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/internal/memory"
)

var errClosed = errors.New("the runtime is closed")

// store holds tables of records. One goroutine uses it at a time.
type store interface {
	load(table string) ([]vri.Record, error)
	// commit applies all the writes or none.
	commit(writes []write) error
	close() error
}

type write struct {
	table   string
	changes []vri.Record
	done    func(error) // called off the loop
}

// disk orders writes and commits them off the loop. Those that arrive during
// one commit share the next, and so share its fsync.
type disk struct {
	dir     string
	post    func(func())
	writes  *queue[write]
	drained chan struct{}
	blobs   blobStore

	mu    sync.Mutex
	store store
}

func openDisk(dir string, post func(func())) (*disk, error) {
	d := &disk{dir: dir, post: post, writes: newQueue[write](), drained: make(chan struct{}), store: memoryStore{}}
	d.blobs = memoryBlobs{new(memory.Blobs)}
	if dir != "" {
		var err error
		if d.store, err = openBolt(dir); err != nil {
			return nil, err
		}
		if d.blobs, err = openBlobFiles(dir); err != nil {
			return nil, errors.Join(err, d.store.close())
		}
	}
	go func() {
		defer close(d.drained)
		d.writes.drain(d.commit)
	}()
	return d, nil
}

func (d *disk) commit(writes []write) {
	d.mu.Lock()
	err := d.store.commit(writes)
	d.mu.Unlock()
	if err != nil && len(writes) > 1 {
		// One bad write must not fail those that happened to share its commit.
		for i := range writes {
			d.commit(writes[i : i+1])
		}
		return
	}
	for _, w := range writes {
		w.done(err)
	}
}

func (d *disk) close() error {
	d.writes.close()
	<-d.drained
	d.blobs.close()
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.store.close()
}

// Load sees every write made before it.
func (d *disk) Load(table string) ([]vri.Record, error) {
	settled := make(chan struct{})
	if !d.writes.push(write{done: func(error) { close(settled) }}) {
		return nil, errClosed
	}
	<-settled
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.store.load(table)
}

func (d *disk) Write(table string, changes []vri.Record, done func(error)) {
	d.writes.push(write{table: table, changes: cloneRecords(changes), done: func(err error) {
		if done != nil {
			d.post(func() { done(err) })
		}
	}})
}

func (d *disk) Scratch() (vri.File, error) {
	f, err := os.CreateTemp(d.dir, "pier-scratch-*")
	if err != nil {
		return nil, fmt.Errorf("cannot create a scratch file: %w", err)
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot unlink a scratch file: %w", err), f.Close())
	}
	return f, nil
}

func (d *disk) Blobs() vri.Blobs { return d.blobs }

func cloneRecords(records []vri.Record) []vri.Record {
	clones := make([]vri.Record, len(records))
	for i, r := range records {
		clones[i] = vri.Record{Key: r.Key, Value: bytes.Clone(r.Value)}
	}
	return clones
}
