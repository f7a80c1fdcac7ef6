package published

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// The catalog on disk. A manifest is apart from its lease, so that a renewal does
// not write it again.
const (
	catalogTable     = "published"
	formatKey        = "format"
	catalogFormat    = "1"
	grantPrefix      = "grant/"
	withdrawalPrefix = "withdrawal/"
	manifestPrefix   = "manifest/"
)

// journal writes the catalog's changes to disk. What fails is tried again with the next.
type journal struct {
	disk    vri.Disk
	unsaved map[string][]byte // nil deletes
	waiting []func(error)
	writing bool
}

// note records that one lease has replaced another. Either may be nil.
func (j *journal) note(old, l *lease) {
	either, prefix := l, grantPrefix
	if l == nil {
		either = old
	}
	if either.withdrawal {
		prefix = withdrawalPrefix
	}
	name := either.table + "\x00" + either.publisher
	var signed, manifest []byte
	if l != nil {
		signed = wire.Marshal(l.signed)
		manifest = l.held(true)[0].Manifest
	}
	j.unsaved[prefix+name] = signed
	if !either.withdrawal && (old == nil || l == nil || old.id != l.id) {
		j.unsaved[manifestPrefix+name] = manifest
	}
}

// save calls done once everything noted so far is durable, which may be at once.
func (j *journal) save(done func(error)) {
	j.waiting = append(j.waiting, done)
	j.write()
}

func (j *journal) write() {
	if j.writing || len(j.waiting) == 0 {
		return
	}
	changes, waiting := j.unsaved, j.waiting
	j.unsaved, j.waiting, j.writing = map[string][]byte{}, nil, true
	finish := func(err error) {
		for key, value := range changes {
			if _, again := j.unsaved[key]; err != nil && !again {
				j.unsaved[key] = value
			}
		}
		for _, done := range waiting {
			done(err)
		}
		j.writing = false
		j.write()
	}
	if len(changes) == 0 {
		finish(nil)
		return
	}
	records := []vri.Record{{Key: formatKey, Value: []byte(catalogFormat)}}
	for _, key := range sortedKeys(changes) {
		records = append(records, vri.Record{Key: key, Value: changes[key]})
	}
	j.disk.Write(catalogTable, records, finish)
}

func ignore(error) {}

// load fills the catalog from the disk. What is damaged is left out, and comes
// back from other peers.
func (s *Store) load() error {
	records, err := s.rt.Disk().Load(catalogTable)
	if err != nil {
		return err
	}
	stored := map[string][]byte{}
	for _, r := range records {
		stored[r.Key] = r.Value
	}
	if format, ok := stored[formatKey]; ok && string(format) != catalogFormat {
		return errNewerFormat(string(format), catalogFormat)
	}
	for _, r := range records {
		held := &wire.HeldLease{Lease: new(wire.SignedLease)}
		if name, ok := strings.CutPrefix(r.Key, grantPrefix); ok {
			held.Manifest = stored[manifestPrefix+name]
		} else if !strings.HasPrefix(r.Key, withdrawalPrefix) {
			continue
		}
		if proto.Unmarshal(r.Value, held.Lease) != nil {
			continue
		}
		// As of its issue, so that one which is now forgotten is deleted in the usual way.
		if l, err := s.verify(held); err == nil && s.catalog.resolve(l) {
			s.catalog.adopt(l, l.issued)
		}
	}
	clear(s.journal.unsaved)
	return nil
}

func errNewerFormat(found, ours string) error {
	return fmt.Errorf("written by a newer release of Pier (format %.20q; this one reads %s); upgrade, or use another directory", found, ours)
}
