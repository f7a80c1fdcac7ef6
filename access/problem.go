package access

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/pierql/pier/internal/limits"
)

// Skip is an error that says why a file holds no records. The file is named as
// Skipped, and the answer stays complete.
type Skip string

func (s Skip) Error() string { return string(s) }

const (
	errNotRegular = Skip("a FIFO, socket or device")
	errOnlyNULs   = Skip("holds only NUL bytes")
	errBinary     = Skip("a binary file")
)

func problemOf(shown string, err error) Problem {
	p := Problem{Kind: Failed, Path: shown, Reason: err.Error()}
	_, skipped := errors.AsType[Skip](err)
	switch {
	case skipped:
		p.Kind = Skipped
	case errors.Is(err, errOutside), errors.Is(err, errLinkOut), errors.Is(err, errExcluded), errors.Is(err, fs.ErrPermission):
		p.Kind = Denied
	}
	return p
}

// abridge keeps the first problems of each kind, and counts the rest.
func abridge(problems []Problem) []Problem {
	var kept []Problem
	var counts [Failed + 1]int
	for _, p := range problems {
		if counts[p.Kind]++; counts[p.Kind] <= limits.ScanProblems {
			kept = append(kept, p)
		}
	}
	for kind, n := range counts {
		if more := n - limits.ScanProblems; more > 0 {
			kept = append(kept, Problem{ProblemKind(kind), fmt.Sprintf("%d more files", more), "too many to name"})
		}
	}
	return kept
}

var (
	errCutShort = errors.New("the file is cut short or still being written")
	errPipe     = errors.New("a pipe or socket cannot be read as a table; save its content to a file first")
)

// codecError words a decompressor's failure.
func codecError(codec string, err error) error {
	switch {
	case errors.Is(err, errVanished):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		// Not wrapped: a reader of records would take it for a short last record.
		return fmt.Errorf("the %s data ends too soon; %w", codec, errCutShort)
	}
	return fmt.Errorf("cannot decode the %s data: %w", codec, err)
}
