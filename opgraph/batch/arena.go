package batch

// Arena stores many strings in few allocations. The zero value is ready.
type Arena struct {
	block []byte // the newest block; the strings keep older ones alive
	older int    // bytes in older blocks
}

const (
	firstArenaBlock   = 256
	largestArenaBlock = 256 << 10
)

// Keep returns a copy of s that lasts until Reset.
func (a *Arena) Keep(s string) string {
	if len(s) == 0 {
		return ""
	}
	a.reserve(len(s))
	at := len(a.block)
	a.block = append(a.block, s...)
	return View(a.block[at:])
}

// KeepAll replaces each string with a kept copy.
func (a *Arena) KeepAll(strs []string) {
	for i, s := range strs {
		strs[i] = a.Keep(s)
	}
}

func (a *Arena) reserve(n int) {
	if n <= cap(a.block)-len(a.block) {
		return
	}
	a.older += cap(a.block)
	a.block = make([]byte, 0, max(n, firstArenaBlock, min(a.older, largestArenaBlock)))
}

// Reset gives up every string. Their bytes may be overwritten.
func (a *Arena) Reset() { a.block, a.older = a.block[:0], 0 }

// Footprint is the memory that the arena holds.
func (a *Arena) Footprint() int { return a.older + cap(a.block) }
