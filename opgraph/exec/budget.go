package exec

import (
	"sync/atomic"

	"github.com/pierql/pier/internal/limits"
)

// Budget is the memory and the scratch space that one query may use on one peer.
// It is safe for concurrent use.
type Budget struct {
	// Disk bounds the bytes in spill files at one time. Change it only before use.
	Disk int64

	limit        int64
	used, onDisk atomic.Int64
	values       atomic.Int64 // what valueMeters have counted
}

// NewBudget makes a budget of so many bytes of memory.
func NewBudget(bytes int64) *Budget { return &Budget{Disk: limits.SpillBytes, limit: bytes} }

// Reserve takes n bytes, if that many are left.
func (b *Budget) Reserve(n int64) bool {
	for {
		used := b.used.Load()
		if n > b.limit-used {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

// Release gives back n reserved bytes.
func (b *Budget) Release(n int64) { b.used.Add(-n) }

// Limit is the size of the budget.
func (b *Budget) Limit() int64 { return b.limit }

// Used is how much is reserved.
func (b *Budget) Used() int64 { return b.used.Load() }
