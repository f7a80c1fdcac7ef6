package access

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// Scan is the part of a scan that all file sources share. It finds the files,
// hands them to workers and keeps the Stats.
type Scan struct {
	// Files are the files to read, each once, in the order of their globs and names.
	Files []*File

	ctx        context.Context
	req        *Request
	outputs    []*Output
	stopped    atomic.Pointer[error]
	unreadable atomic.Int64
	emitted    atomic.Bool
	absent     string

	mu       sync.Mutex
	problems []Problem
}

// Read finds the files that req names or, if it names none, those in the usual
// places. It passes them to read, and closes them after.
func Read(ctx context.Context, req *Request, usual []string, read func(*Scan) error) (Stats, error) {
	globs, err := globsOf(req.Args)
	if err != nil {
		return Stats{}, err
	}
	if len(globs)+len(usual) == 0 {
		return Stats{}, errors.New("this table has no usual place; give it a path or a glob, as in ('/data/*')")
	}
	s := &Scan{ctx: ctx, req: req, outputs: make([]*Output, req.Workers.Cores())}
	defer s.closeFiles()
	if err := s.open(globs, usual); err != nil {
		return Stats{}, err
	}
	if err = s.Err(); err == nil {
		defer s.watchDeleted()()
		err = read(s)
	}
	return s.stats(), err
}

// open fixes the scan's files. A list made during a rotation may miss a file, so
// it is then made again.
func (s *Scan) open(globs, usual []string) error {
	const attempts = 5
	found, err := find(s.ctx, s.req.Host.Files, globs, usual)
	for attempt := 1; err == nil; attempt++ {
		steady := s.take(found)
		if steady && !found.disturbed() {
			break
		}
		before := found
		found, err = find(s.ctx, s.req.Host.Files, globs, usual)
		rotated := found.rotatedSince(before)
		if rotated != "" && attempt == attempts {
			s.problems = append(s.problems, Problem{Failed, rotated, "the files were rotated each time they were listed, so some may be missing"})
		}
		if steady && rotated == "" || attempt == attempts {
			break
		}
	}
	return err
}

func globsOf(args []batch.Value) ([]string, error) {
	globs := make([]string, len(args))
	for i, arg := range args {
		switch {
		case arg.Null || arg.Type.Kind != batch.Text || arg.Str == "" || strings.ContainsRune(arg.Str, 0):
			return nil, fmt.Errorf("argument %d must be a path or a glob, such as '/var/log/*.log'", i+1)
		case len(arg.Str) > limits.PathBytes:
			return nil, fmt.Errorf("argument %d is longer than the %d bytes that a path may have", i+1, limits.PathBytes)
		}
		globs[i] = arg.Str
	}
	return globs, nil
}

// take makes a search's matches the scan's files, and reports whether all of
// them were still as they had been found.
func (s *Scan) take(found *search) (steady bool) {
	s.closeFiles()
	s.Files, s.problems, s.absent, steady = nil, found.problems, "", true
	if len(found.matches)+len(found.problems) == 0 {
		s.absent = found.whereLooked()
		return steady
	}
	if !found.usual {
		s.problems = append(s.problems, found.absent...)
	}
	seen := map[fileID]bool{}
	buf := make([]byte, sniffBytes)
	for _, m := range found.matches {
		if s.Err() != nil {
			return true
		}
		f, err := s.snapshot(m, buf)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errVanished) {
			err, steady = errVanished, false
		}
		switch {
		case err != nil:
			s.problems = append(s.problems, problemOf(m.shown, err))
		case seen[f.id]:
			f.close()
		default:
			seen[f.id] = true
			f.held = len(s.Files) < limits.HeldFiles
			f.release()
			s.Files = append(s.Files, f)
		}
	}
	s.dropCopies()
	return steady
}

func (s *Scan) closeFiles() {
	for _, f := range s.Files {
		f.close()
	}
}

func (s *Scan) stats() Stats {
	stats := Stats{Absent: s.absent, Unreadable: s.unreadable.Load()}
	gaveSome := s.emitted.Load() || s.req.Emit == nil
	for _, f := range s.Files {
		if f.problem != nil {
			s.problems = append(s.problems, *f.problem)
		}
		if f.reached && (f.problem == nil || f.problem.Kind == Failed) {
			if f.problem == nil || gaveSome {
				stats.Files++
			}
			// Neighbouring blocks overlap a little.
			stats.BytesRead += min(f.bytesRead.Load(), f.Size)
		}
	}
	stats.Problems = abridge(s.problems)
	return stats
}

// Err is what has ended the scan early, if anything has: the context, Emit or Stop.
func (s *Scan) Err() error {
	if err := s.stopped.Load(); err != nil {
		return *err
	}
	return s.ctx.Err()
}

// Stop ends the whole scan with an error, and returns it.
func (s *Scan) Stop(err error) error {
	s.stopped.CompareAndSwap(nil, &err)
	return err
}

// Unreadable counts records that were cut, or had a wanted field that could not be read.
func (s *Scan) Unreadable(records int) { s.unreadable.Add(int64(records)) }

// Each calls read once for each of the files, on as many workers as their size
// deserves. An error from read is that file's problem, Skipped if it is a Skip
// and otherwise Failed, and the scan goes on without the file. Each itself
// returns only what ends the scan.
func (s *Scan) Each(files []*File, read func(worker int, f *File) error) error {
	var next atomic.Int64
	s.parallel(min(len(files), s.workersFor(files)), func(worker int) {
		for i := next.Add(1) - 1; i < int64(len(files)) && s.Err() == nil; i = next.Add(1) - 1 {
			if f := files[i]; s.reach(f) {
				s.report(f, read(worker, f))
				f.release()
			}
		}
	})
	return s.Err()
}

// reach notes that a file is being read, and reports whether it still can be.
func (s *Scan) reach(f *File) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.reached = true
	return f.problem == nil
}

// report keeps a file's first error.
func (s *Scan) report(f *File, err error) {
	if err == nil || s.Err() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.problem == nil {
		f.problem = new(problemOf(f.Path, err))
	}
}

// contentSize guesses how many bytes Reader gives.
func (f *File) contentSize() int64 {
	const usualRatio = 10
	if f.Compressed() {
		return f.Size * usualRatio
	}
	return f.Size
}

func (s *Scan) workersFor(files []*File) int {
	const worthAWorker, costOfAFile = 512 << 10, 8 << 10
	var work int64
	for _, f := range files {
		work += f.contentSize() + costOfAFile
	}
	return int(min(1+work/worthAWorker, int64(len(s.outputs))))
}

func (s *Scan) parallel(workers int, task func(worker int)) {
	if workers <= 1 {
		task(0)
		return
	}
	s.req.Workers.Parallel(workers, task)
}
