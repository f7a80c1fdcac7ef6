package table

import (
	"container/list"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/internal/limits"
)

// profileKey names a file's content and the way it is read.
type profileKey struct {
	files          *access.Files
	path, reading  string
	size, modified int64
	ends           uint64
}

type cachedProfile struct {
	key     profileKey
	profile *Profile
	bytes   int
}

// profileCache holds the profiles that were used last.
type profileCache struct {
	mu      sync.Mutex
	entries map[profileKey]*list.Element
	order   list.List // of cachedProfile, newest first
	bytes   int
}

var profiles profileCache

// Profile says what the file holds, from memory if it was read before.
func (f *File) Profile() (*Profile, error) {
	// A file could change again within the tick of its clock, and look the same.
	const coarsestTick = 2 * time.Second
	if f.Request.Now.Sub(f.File.ModTime) < coarsestTick {
		return f.format.Profile(f)
	}
	key, err := f.key()
	if err != nil {
		return nil, err
	}
	if profile := profiles.get(key); profile != nil {
		return profile, nil
	}
	profile, err := f.format.Profile(f)
	if err == nil && profile != nil { // an empty file has none
		profiles.put(key, profile)
	}
	return profile, err
}

func (f *File) key() (profileKey, error) {
	key := profileKey{
		files: f.Request.Host.Files, path: f.File.Path, reading: f.source.Name,
		size: f.File.Size, modified: f.File.ModTime.UnixNano(),
	}
	for _, name := range slices.Sorted(maps.Keys(f.Request.Options)) {
		key.reading += fmt.Sprintf(" %s=%q", name, f.Request.Options[name])
	}
	// Its ends tell a file from another that took its place, size and time.
	const endBytes = 1 << 10
	end := make([]byte, min(endBytes, key.size))
	for _, at := range []int64{0, key.size - int64(len(end))} {
		if n, err := f.File.ReadAt(end, at); n < len(end) {
			return key, err
		}
		key.ends = xxh3.HashSeed(end, key.ends)
	}
	return key, nil
}

func (c *profileCache) get(key profileKey) *Profile {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.entries[key]
	if entry == nil {
		return nil
	}
	c.order.MoveToFront(entry)
	return entry.Value.(cachedProfile).profile
}

func (c *profileCache) put(key profileKey, profile *Profile) {
	const overhead = 256
	bytes := overhead + len(key.path) + len(key.reading)
	for _, column := range profile.Columns {
		if bytes += overhead + len(column.Name); column.sketch != nil {
			bytes += 1 << sketchPrecision
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[profileKey]*list.Element{}
	}
	if c.entries[key] != nil {
		return
	}
	c.entries[key] = c.order.PushFront(cachedProfile{key, profile, bytes})
	for c.bytes += bytes; c.bytes > limits.ProfileCacheBytes; {
		oldest := c.order.Remove(c.order.Back()).(cachedProfile)
		delete(c.entries, oldest.key)
		c.bytes -= oldest.bytes
	}
}
