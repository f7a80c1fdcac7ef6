package softstate

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

const (
	diskTable  = "softstate"
	diskFormat = 1
)

func diskKey(name Name) string {
	return string(protowire.AppendString(protowire.AppendString(nil, name.Namespace), name.Key)) + name.Suffix
}

func (s *Store) load() error {
	records, err := s.rt.Disk().Load(diskTable)
	if err != nil {
		return err
	}
	for _, record := range records {
		stored := new(wire.SoftStored)
		if proto.Unmarshal(record.Value, stored) != nil || stored.Format == diskFormat && stored.Object == nil {
			return errors.New("an object is damaged; empty the data directory, and the peer will refill it from the fleet")
		}
		if stored.Format != diskFormat {
			return fmt.Errorf("it has format %d and this version of Pier reads %d; upgrade, or empty the data directory", stored.Format, diskFormat)
		}
		stored.Object.Lifetime = int64(time.Unix(0, stored.Expires).Sub(s.rt.Now()))
		s.insert(s.decode(stored.Object))
	}
	return nil
}

// keep holds the objects that fit, and calls done once they and all earlier ones
// are on disk. Those that could not be written are not held.
func (s *Store) keep(objects []*held, done func(error)) {
	var changes []vri.Record
	var kept, fresh []*held
	var refusal error
	for _, h := range objects {
		if !s.fits(h) {
			refusal = ErrFull
			continue
		}
		if old := s.find(h.Name); old == nil || old.version != h.version {
			fresh = append(fresh, h)
		}
		s.insert(h)
		stored := &wire.SoftStored{Format: diskFormat, Object: s.encode(h)[0], Expires: h.Expires.UnixNano()}
		changes, kept = append(changes, vri.Record{Key: diskKey(h.Name), Value: wire.Marshal(stored)}), append(kept, h)
	}
	s.repairWithin(routineRepair)
	s.write(changes, func(err error) {
		if err != nil {
			s.forget(kept)
			done(fmt.Errorf("writing soft state: %w", err))
			return
		}
		for _, h := range fresh {
			for _, f := range s.newData[h.Namespace] {
				f(h.Object)
			}
		}
		done(refusal)
	})
}

// write spares the disk a write of nothing, unless there is one to wait for.
func (s *Store) write(changes []vri.Record, done func(error)) {
	if len(changes) == 0 && s.writes == 0 {
		done(nil)
		return
	}
	s.writes++
	s.rt.Disk().Write(diskTable, changes, func(err error) {
		s.writes--
		done(err)
	})
}

// forget takes copies out of memory, unless they have been replaced, and returns
// their deletions.
func (s *Store) forget(objects []*held) []vri.Record {
	var deletions []vri.Record
	for _, h := range objects {
		if s.group(h.Name).objects[h.Suffix] == h {
			s.remove(h.Name)
			deletions = append(deletions, vri.Record{Key: diskKey(h.Name)})
		}
	}
	return deletions
}

// discard deletes copies. One that stays on disk is discarded again after a restart.
func (s *Store) discard(objects []*held) { s.write(s.forget(objects), func(error) {}) }
