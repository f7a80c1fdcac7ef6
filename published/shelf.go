package published

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pierql/pier/vri"
)

// A pack is a blob of segments that arrived together, so that they share one fsync.
// Its name is its number and its format. It starts with a count and, for each
// segment, a digest and a size. The segments follow in that order. A damaged
// header needs no checksum: its entries fail to match their bytes.
const (
	packInfix  = ".pack"
	packFormat = "1"
	countBytes = 4
	entryBytes = len(digest{}) + 4
	// packEntries bounds a header.
	packEntries = 1 << 20
)

var errAbsent = errors.New("this peer does not have the segment")

// shelf is the segments on a peer's disk. It is safe for concurrent use, and the
// methods that return errors block.
type shelf struct {
	blobs vri.Blobs
	// damaged is called when a segment turns out to be unreadable.
	damaged func()

	mu       sync.RWMutex
	segments map[segmentKey]*shelved
	packs    map[string]*pack
	lastPack uint64
}

type pack struct {
	name       string
	keys       []segmentKey
	size, used int64
}

// shelved is a segment on a shelf. It stays readable while it is moved.
type shelved struct {
	shelf *shelf
	key   segmentKey
	place atomic.Pointer[place]
	// checked says that the bytes have been hashed since this process started.
	checked atomic.Bool
}

type place struct {
	pack   *pack
	offset int64
}

func openShelf(blobs vri.Blobs, damaged func()) (*shelf, error) {
	sh := &shelf{blobs: blobs, damaged: damaged, segments: map[segmentKey]*shelved{}, packs: map[string]*pack{}}
	names, err := blobs.List()
	if err != nil {
		return nil, err
	}
	// Oldest first: a later copy of a segment may be there because an earlier was bad.
	for _, name := range names {
		digits, format, _ := strings.Cut(name, packInfix)
		number, err := strconv.ParseUint(digits, 16, 63)
		if _, odd := strconv.Atoi(format); err != nil || odd != nil {
			continue
		}
		if format != packFormat {
			return nil, errNewerFormat(format, packFormat)
		}
		keys, err := readHeader(blobs, name)
		if err != nil && !isDamage(err) {
			return nil, err
		}
		sh.lastPack = max(sh.lastPack, number)
		sh.index(name, keys, func(segmentKey) bool { return true }, false)
	}
	return sh, nil
}

var errCorrupt = errors.New("the stored bytes are corrupt")

// isDamage tells what will never be readable from what may be on another try.
func isDamage(err error) bool {
	return errors.Is(err, errCorrupt) || errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist)
}

func readHeader(blobs vri.Blobs, name string) ([]segmentKey, error) {
	var count [countBytes]byte
	if _, err := blobs.ReadAt(name, count[:], 0); err != nil {
		return nil, err
	}
	n := binary.LittleEndian.Uint32(count[:])
	if n > packEntries {
		return nil, errCorrupt
	}
	entries := make([]byte, int(n)*entryBytes)
	if _, err := blobs.ReadAt(name, entries, countBytes); err != nil {
		return nil, err
	}
	keys := make([]segmentKey, 0, n)
	for entry := range slices.Chunk(entries, entryBytes) {
		keys = append(keys, segmentKey{digest(entry), binary.LittleEndian.Uint32(entry[len(digest{}):])})
	}
	return keys, nil
}

// index makes a pack the place of those of its segments that are wanted.
func (sh *shelf) index(name string, keys []segmentKey, wanted func(segmentKey) bool, checked bool) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	p := &pack{name: name, keys: keys}
	sh.packs[name] = p
	header := int64(countBytes + len(keys)*entryBytes)
	for _, key := range keys {
		if wanted(key) {
			seg := sh.segments[key]
			if seg == nil {
				seg = &shelved{shelf: sh, key: key}
				sh.segments[key] = seg
			}
			if old := seg.place.Swap(&place{p, header + p.size}); old != nil {
				old.pack.used -= int64(key.size)
			}
			seg.checked.Store(checked)
			p.used += int64(key.size)
		}
		p.size += int64(key.size)
	}
}

// find returns a segment, checked or not, or nil.
func (sh *shelf) find(key segmentKey) *shelved {
	sh.mu.RLock()
	defer sh.mu.RUnlock()
	return sh.segments[key]
}

// has reports whether a segment is here and known to be sound.
func (sh *shelf) has(key segmentKey) bool {
	seg := sh.find(key)
	return seg != nil && seg.checked.Load()
}

func (sh *shelf) empty() bool {
	sh.mu.RLock()
	defer sh.mu.RUnlock()
	return len(sh.segments) == 0
}

// add stores the segments that are not here yet. The caller has checked their digests.
func (sh *shelf) add(keys []segmentKey, data [][]byte) error {
	var newKeys []segmentKey
	var newData [][]byte
	seen := map[segmentKey]bool{}
	for i, key := range keys {
		if !seen[key] && !sh.has(key) {
			seen[key] = true
			newKeys, newData = append(newKeys, key), append(newData, data[i])
		}
	}
	return sh.write(newKeys, newData, func(segmentKey) bool { return true })
}

// write makes a pack. wanted is called with the lock held.
func (sh *shelf) write(keys []segmentKey, data [][]byte, wanted func(segmentKey) bool) error {
	if len(keys) == 0 {
		return nil
	}
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(keys)))
	for _, key := range keys {
		header = binary.LittleEndian.AppendUint32(append(header, key.digest[:]...), key.size)
	}
	sh.mu.Lock()
	sh.lastPack++
	name := fmt.Sprintf("%016x%s%s", sh.lastPack, packInfix, packFormat)
	sh.mu.Unlock()
	if err := sh.blobs.Put(name, append([][]byte{header}, data...)...); err != nil {
		return err
	}
	sh.index(name, keys, wanted, true)
	return nil
}

// open returns a segment that has been checked.
func (sh *shelf) open(key segmentKey) (*shelved, error) {
	seg := sh.find(key)
	if seg == nil {
		return nil, errAbsent
	}
	if seg.checked.Load() {
		return seg, nil
	}
	_, err := sh.read(key)
	return seg, err
}

// read returns a whole segment, and checks it. One that is damaged leaves the shelf.
func (sh *shelf) read(key segmentKey) ([]byte, error) {
	seg := sh.find(key)
	if seg == nil {
		return nil, errAbsent
	}
	from, data := seg.place.Load(), make([]byte, key.size)
	_, err := seg.ReadAt(data, 0)
	if err == nil && !key.matches(data) {
		err = errCorrupt
	}
	seg.checked.Store(err == nil)
	if isDamage(err) {
		sh.mu.Lock()
		if sh.segments[key] == seg && seg.place.Load() == from {
			sh.remove(seg)
		}
		sh.mu.Unlock()
		sh.damaged()
	}
	return data, err
}

// ReadAt implements io.ReaderAt.
func (seg *shelved) ReadAt(b []byte, offset int64) (int, error) {
	left := int64(seg.key.size) - offset
	if offset < 0 || left <= 0 {
		return 0, io.EOF
	}
	within := b[:min(int64(len(b)), left)]
	for {
		at := seg.place.Load()
		n, err := seg.shelf.blobs.ReadAt(at.pack.name, within, at.offset+offset)
		switch {
		case n == len(b):
			return n, nil
		case n == len(within):
			return n, io.EOF
		case seg.place.Load() == at:
			if seg.checked.Swap(false) {
				seg.shelf.damaged()
			}
			return n, fmt.Errorf("cannot read a segment from %s: %w", at.pack.name, err)
		}
	}
}

func (sh *shelf) remove(seg *shelved) {
	seg.place.Load().pack.used -= int64(seg.key.size)
	delete(sh.segments, seg.key)
}

// retain takes every other segment off the shelf. Their space is freed by compact.
func (sh *shelf) retain(keep map[segmentKey]bool) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	for key, seg := range sh.segments {
		if !keep[key] {
			sh.remove(seg)
		}
	}
}

// wasteful returns the packs of which a quarter or more is unused, emptiest first.
func (sh *shelf) wasteful() (packs []*pack) {
	sh.mu.RLock()
	defer sh.mu.RUnlock()
	for _, p := range sh.packs {
		if 4*p.used <= 3*p.size {
			packs = append(packs, p)
		}
	}
	slices.SortFunc(packs, func(a, b *pack) int { return cmp.Or(cmp.Compare(a.used, b.used), strings.Compare(a.name, b.name)) })
	return packs
}

// compact moves what is in use out of a pack, and deletes it.
func (sh *shelf) compact(p *pack) error {
	var keys []segmentKey
	var data [][]byte
	for _, key := range p.keys {
		if seg := sh.find(key); seg == nil || seg.place.Load().pack != p {
			continue
		}
		if b, err := sh.read(key); err == nil {
			keys, data = append(keys, key), append(data, b)
		} else if !isDamage(err) && !errors.Is(err, errAbsent) {
			return err
		}
	}
	if err := sh.write(keys, data, func(key segmentKey) bool { return sh.segments[key] != nil }); err != nil {
		return err
	}
	if err := sh.blobs.Remove(p.name); err != nil {
		return err
	}
	sh.mu.Lock()
	defer sh.mu.Unlock()
	delete(sh.packs, p.name)
	return nil
}
