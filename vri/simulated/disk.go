package simulated

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/pierql/pier/vri"
)

// writeTime is how long a write takes to become durable.
const writeTime = time.Millisecond

var (
	errDiskFull = errors.New("no space left on the simulated disk")
	errCrashed  = errors.New("the simulated process has crashed")
)

type disk struct{ p *Process }

func (d disk) Load(table string) ([]vri.Record, error) {
	values := d.p.host.tables[table]
	var records []vri.Record
	for _, key := range slices.Sorted(maps.Keys(values)) {
		records = append(records, vri.Record{Key: key, Value: bytes.Clone(values[key])})
	}
	return records, nil
}

func (d disk) Write(table string, changes []vri.Record, done func(error)) {
	d.p.After(writeTime, func() {
		err := d.p.host.apply(table, changes)
		if done != nil {
			done(err)
		}
	})
}

func (h *Host) apply(table string, changes []vri.Record) error {
	if h.DiskFull {
		return errDiskFull
	}
	if h.tables == nil {
		h.tables = map[string]map[string][]byte{}
	}
	if h.tables[table] == nil {
		h.tables[table] = map[string][]byte{}
	}
	for _, c := range changes {
		if c.Value == nil {
			delete(h.tables[table], c.Key)
		} else {
			h.tables[table][c.Key] = bytes.Clone(c.Value)
		}
	}
	return nil
}

func (d disk) Blobs() vri.Blobs { return blobs{d.p.host.Blobs(), d.p} }

// blobs is a host's blobs as a process sees them: a write takes time, and the
// tasks of a crashed process change nothing.
type blobs struct {
	vri.Blobs
	p *Process
}

func (b blobs) Put(name string, parts ...[]byte) error {
	if !b.p.Await(func(resume func()) { b.p.After(writeTime, resume) }) {
		return errCrashed
	}
	if b.p.host.DiskFull {
		return errDiskFull
	}
	return b.Blobs.Put(name, parts...)
}

func (b blobs) Remove(name string) error {
	if b.p.dead {
		return errCrashed
	}
	return b.Blobs.Remove(name)
}

func (d disk) Scratch() (vri.File, error) { return &scratch{host: d.p.host}, nil }

type scratch struct {
	host *Host
	data []byte
}

func (s *scratch) ReadAt(b []byte, offset int64) (int, error) {
	return bytes.NewReader(s.data).ReadAt(b, offset)
}

func (s *scratch) WriteAt(b []byte, offset int64) (int, error) {
	if s.host.DiskFull {
		return 0, errDiskFull
	}
	if short := int(offset) + len(b) - len(s.data); short > 0 {
		s.data = append(s.data, make([]byte, short)...)
	}
	return copy(s.data[offset:], b), nil
}

func (s *scratch) Close() error {
	s.data = nil
	return nil
}
