package roster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pierql/pier/vri"
)

// The table holds a record for each host, and the format. The format's value ends
// in joinedMark once the peer has been part of a fleet: until then the list is
// only what others happened to tell it.
const (
	diskTable  = "roster"
	hostPrefix = "host/"
	formatKey  = "format"
	diskFormat = "1"
	joinedMark = " joined"
)

// disk writes the list's changes, one batch at a time.
type disk struct {
	joined  bool
	dirty   map[string][]byte // by key; nil deletes
	writing bool
	waiters []func(error) // for the next batch
	err     error
}

func (d *disk) note(name string, encoded []byte) {
	if d.dirty == nil {
		d.dirty = map[string][]byte{}
	}
	d.dirty[hostPrefix+name] = encoded
}

// Err returns why the roster could not be written to disk, if the last attempt
// failed. A joining peer keeps trying, and is not ready until one succeeds.
func (r *Roster) Err() error { return r.disk.err }

func (r *Roster) load() ([]*record, error) {
	stored, err := r.rt.Disk().Load(diskTable)
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	format, joined := strings.CutSuffix(string(stored[0].Value), joinedMark)
	if stored[0].Key != formatKey || format != diskFormat {
		return nil, fmt.Errorf("it has format %.16q and this version of Pier reads %s; upgrade, or empty the data directory", format, diskFormat)
	}
	r.disk.joined = joined
	var records []*record
	for _, entry := range stored[1:] {
		rec, err := decodeRecord(entry.Value)
		if err != nil {
			return nil, fmt.Errorf("%w; empty the data directory, and the peer will refill it from the fleet", err)
		}
		records = append(records, rec)
	}
	return records, nil
}

// save calls done once the list as it is now is on disk.
func (r *Roster) save(done func(error)) {
	d := &r.disk
	d.waiters = append(d.waiters, done)
	if !d.writing {
		r.write()
	}
}

func (r *Roster) write() {
	d := &r.disk
	batch, waiters := d.dirty, d.waiters
	d.dirty, d.waiters, d.writing = nil, nil, true
	finish := func(err error) {
		if d.err = err; err != nil {
			maps.Copy(batch, d.dirty)
			d.dirty = batch
		}
		for _, f := range waiters {
			f(err)
		}
		if d.writing = false; len(d.waiters) > 0 {
			r.write()
		}
	}
	if len(batch) == 0 {
		finish(nil)
		return
	}
	format := diskFormat
	if d.joined {
		format += joinedMark
	}
	changes := []vri.Record{{Key: formatKey, Value: []byte(format)}}
	for _, key := range slices.Sorted(maps.Keys(batch)) {
		changes = append(changes, vri.Record{Key: key, Value: batch[key]})
	}
	r.rt.Disk().Write(diskTable, changes, finish)
}

// saveLater is save for changes that nobody waits for. What fails to be written
// goes with the next batch.
func (r *Roster) saveLater() { r.save(func(error) {}) }
