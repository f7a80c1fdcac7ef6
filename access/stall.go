package access

import (
	"slices"
	"sync"
	"time"

	"github.com/pierql/pier/internal/limits"
)

// watchDeleted closes the scan's deleted files whenever it has stopped reading,
// since their space is not freed while they are open. Other files stay open, to
// be read on wherever they are moved.
func (s *Scan) watchDeleted() (stop func()) {
	files := slices.Clone(s.Files)
	var (
		mu     sync.Mutex
		timer  *time.Timer // nil once stopped
		before int64
	)
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(limits.StalledFileTime, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer == nil {
			return
		}
		var read int64
		for _, f := range files {
			read += f.bytesRead.Load()
		}
		if read == before {
			for _, f := range files {
				f.closeIfDeleted()
			}
		}
		before = read
		timer.Reset(limits.StalledFileTime)
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}

func (f *File) closeIfDeleted() {
	if handle := f.handle.Load(); handle != nil {
		if info, err := handle.Stat(); err == nil && isDeleted(info) {
			f.close()
		}
	}
}
