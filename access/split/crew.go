// Package split shares out files whose records are not simply lines.
//
// Where a record starts in such a file is known only from the records before
// it. So workers read blocks side by side, take turns in file order to find
// where the last whole record ends, and then parse side by side.
package split

import (
	"sync"
	"sync/atomic"

	"github.com/pierql/pier/access"
)

// Crew is the workers that read one file.
type Crew struct {
	Scan    *access.Scan
	Request *access.Request
	File    *access.File

	first, size int
	buffers     []buffer // by worker
}

// Each calls read once for each of a scan's files. A file that is much of the
// work gets every worker; the others get one each. Errors are treated as in
// access.Scan.Each.
func Each(scan *access.Scan, req *access.Request, read func(*Crew) error) error {
	cores := req.Workers.Cores()
	buffers := make([]buffer, cores)
	run := func(files []*access.File, size int) error {
		return scan.Each(files, func(worker int, f *access.File) error {
			return read(&Crew{Scan: scan, Request: req, File: f, first: worker, size: size, buffers: buffers})
		})
	}
	var total int64
	var compressed int
	for _, f := range scan.Files {
		if total += f.Size; f.Compressed() {
			compressed++
		}
	}
	var small []*access.File
	for _, f := range scan.Files {
		// Decompression cannot be shared, so it is better spread over files.
		if f.Size < 2*int64(blockBytes(req)) || f.Size < total/int64(4*cores) || f.Compressed() && compressed >= cores {
			small = append(small, f)
		} else if err := run([]*access.File{f}, cores); err != nil {
			return err
		}
	}
	return run(small, 1)
}

func blockBytes(req *access.Request) int {
	if req.BlockBytes > 0 {
		return req.BlockBytes
	}
	return access.BlockBytes
}

// Share calls do for the parts 0, 1, 2 and so on, each on one of the crew, until
// a call reports that there are no more or fails. It returns the error of the
// earliest part that failed.
func (c *Crew) Share(do func(worker, part int) (more bool, err error)) error {
	var (
		next     atomic.Int64
		over     atomic.Bool
		mu       sync.Mutex
		failure  error
		failedAt int
	)
	work := func(member int) {
		for !over.Load() {
			part := int(next.Add(1) - 1)
			more, err := do(c.first+member, part)
			if !more || err != nil {
				over.Store(true)
			}
			if err != nil {
				mu.Lock()
				if failure == nil || part < failedAt {
					failure, failedAt = err, part
				}
				mu.Unlock()
			}
		}
	}
	if c.size == 1 {
		work(0)
	} else {
		c.Request.Workers.Parallel(c.size, work)
	}
	return failure
}
