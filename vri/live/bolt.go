package live

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/pierql/pier/vri"
)

const (
	stateFile     = "state.db"
	formatVersion = 1
	metaBucket    = "meta"
	versionKey    = "version"
	// namePrefix goes before every table's name and key. It keeps tables apart
	// from metaBucket, and allows the empty key, which bbolt does not.
	namePrefix = "."
	// lockWait lets a process that was just killed release the file.
	lockWait = 500 * time.Millisecond
)

// boltStore keeps each table in a bucket of one file, which it holds locked.
type boltStore struct{ db *bbolt.DB }

func openBolt(dir string) (store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data directory: %w", err)
	}
	path := filepath.Join(dir, stateFile)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("data directory %s is in use by another process; give each peer its own", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	if err := db.Update(checkVersion); err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", dir, err), db.Close())
	}
	return boltStore{db}, nil
}

func checkVersion(tx *bbolt.Tx) error {
	meta, err := tx.CreateBucketIfNotExists([]byte(metaBucket))
	if err != nil {
		return err
	}
	ours := strconv.Itoa(formatVersion)
	switch found := string(meta.Get([]byte(versionKey))); found {
	case "":
		return meta.Put([]byte(versionKey), []byte(ours))
	case ours:
		return nil
	default:
		return fmt.Errorf("written by a newer release of Pier (format %s; this one reads %s); upgrade, or use another directory", found, ours)
	}
}

func (s boltStore) load(table string) (records []vri.Record, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket([]byte(namePrefix + table))
		if bucket == nil {
			return nil
		}
		return bucket.ForEach(func(key, value []byte) error {
			records = append(records, vri.Record{Key: string(key[len(namePrefix):]), Value: append([]byte{}, value...)})
			return nil
		})
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read %s from the data directory: %w", table, err)
	}
	return records, nil
}

func (s boltStore) commit(writes []write) error {
	if !slices.ContainsFunc(writes, func(w write) bool { return len(w.changes) > 0 }) {
		return nil
	}
	return s.db.Update(func(tx *bbolt.Tx) error {
		for _, w := range writes {
			if err := apply(tx, w); err != nil {
				return fmt.Errorf("cannot write %s to the data directory: %w", w.table, err)
			}
		}
		return nil
	})
}

func apply(tx *bbolt.Tx, w write) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(namePrefix + w.table))
	if err != nil {
		return err
	}
	for _, change := range w.changes {
		key := []byte(namePrefix + change.Key)
		if change.Value == nil {
			err = bucket.Delete(key)
		} else {
			err = bucket.Put(key, change.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s boltStore) close() error { return s.db.Close() }
