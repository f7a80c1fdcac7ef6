package exec

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/vri"
)

// heapFactor is what a live byte costs the budget. Go's collector lets the
// heap reach twice the live data, and the same room holds an array's old copy
// while it doubles.
const heapFactor = 2

var errClosed = errors.New("the query has ended")

// store is what one operator holds: its part of the budget, and one scratch
// file for all that it spills. It is safe for concurrent use.
type store struct {
	env      *Env
	reserved atomic.Int64
	spooled  atomic.Int64 // bytes of spools in memory
	spilled  atomic.Int64 // the length of the file
	onDisk   atomic.Int64 // what the budget is charged for the file
	values   atomic.Int64 // what its valueMeters have counted

	mu   sync.Mutex
	file vri.File
}

func newStore(env *Env) *store { return &store{env: env} }

// close gives back the memory and the file.
func (s *store) close() {
	s.env.Budget.Release(s.reserved.Swap(0))
	s.env.Budget.onDisk.Add(-s.onDisk.Swap(0))
	s.env.Budget.values.Add(-s.values.Swap(0))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		s.file.Close()
		s.file = nil
	}
}

// charge changes the bytes held, whether or not the budget has room.
func (s *store) charge(bytes int) {
	s.env.Budget.used.Add(heapFactor * int64(bytes))
	s.reserved.Add(heapFactor * int64(bytes))
}

// floor is what each worker may hold even when the budget is spent.
func (s *store) floor() int {
	return max(limits.LeastOperatorMemory, int(s.env.Budget.limit/64)/s.env.Runtime.Cores())
}

// chunkBytes is how much to gather for one write, or to read back at once. A
// worker can hold one for each partition, or for each run of a merge, within
// about its floor.
func (s *store) chunkBytes() int {
	return min(max(s.floor()/limits.SpillPartitions, 4<<10), limits.SpillChunkBytes)
}

// grant is the memory of one growing structure. It is for one worker at a time.
type grant struct {
	store *store
	bytes int
}

func (s *store) newGrant() grant { return grant{store: s} }

// fit sets the grant to so many live bytes if the budget has room for them,
// as it always has for the store's floor. If not, the holder should spill.
func (g *grant) fit(bytes int) bool {
	if bytes <= g.store.floor() {
		g.force(bytes)
		return true
	}
	more := heapFactor * int64(bytes-g.bytes)
	if !g.store.env.Budget.Reserve(more) {
		return false
	}
	g.store.reserved.Add(more)
	g.bytes = bytes
	return true
}

// force sets the grant whether or not there is room. force(0) releases it.
func (g *grant) force(bytes int) {
	if bytes != g.bytes {
		g.store.charge(bytes - g.bytes)
		g.bytes = bytes
	}
}

// keepSpooled reports whether a spool may keep so many more bytes in memory,
// and if so charges for them. Spools stay out of the budget's second half,
// since they lose the least by spilling.
func (s *store) keepSpooled(bytes int) bool {
	budget, n := s.env.Budget, int64(bytes)
	if s.spooled.Load()+n > limits.LeastOperatorMemory && budget.Used()+heapFactor*n > budget.limit/2 {
		return false
	}
	s.spooled.Add(n)
	s.charge(bytes)
	return true
}

func (s *store) dropSpooled(bytes int) {
	s.spooled.Add(-int64(bytes))
	s.charge(-bytes)
}

func (s *store) scratch() (file vri.File, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		if file, err = s.env.Runtime.Disk().Scratch(); err != nil {
			return nil, err
		}
		s.file = file
	}
	return s.file, nil
}

// write adds data to the scratch file and says where.
func (s *store) write(data []byte) (offset int64, err error) {
	s.onDisk.Add(int64(len(data)))
	if budget := s.env.Budget; budget.onDisk.Add(int64(len(data))) > budget.Disk {
		return 0, fmt.Errorf("the query would spill more than %d MB to one peer's disk, which is the limit; "+
			"have it hold fewer rows or columns, or raise its memory with --set memory=…", budget.Disk>>20)
	}
	file, err := s.scratch()
	if err == nil {
		offset = s.spilled.Add(int64(len(data))) - int64(len(data))
		_, err = file.WriteAt(data, offset)
	}
	if err != nil {
		return 0, fmt.Errorf("the query needs more than its memory and cannot spill to disk: %w", err)
	}
	return offset, nil
}

func (s *store) read(data []byte, offset int64) error {
	file, err := s.scratch()
	if err == nil {
		var n int
		if n, err = file.ReadAt(data, offset); n == len(data) {
			return nil
		}
	}
	return fmt.Errorf("reading rows that were spilled to disk: %w", err)
}
