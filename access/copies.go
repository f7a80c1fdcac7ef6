package access

import (
	"bytes"
	"errors"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
)

// dropCopies leaves out files that repeat another's records because a rotation
// is under way: x.1 copied from an x that is not yet truncated, or x.gz made
// from an x that is not yet removed. Both the name and the content must agree.
func (s *Scan) dropCopies() {
	byPath := make(map[string]*File, len(s.Files))
	for _, f := range s.Files {
		byPath[f.resolved] = f
	}
	dropped := map[*File]bool{}
	for _, f := range s.Files {
		original := byPath[originalName(f.resolved)]
		if original == nil || original.Compressed() || original.Size == 0 || f.Size == 0 {
			continue
		}
		same, longer := compareCopy(f, original)
		f.release()
		original.release()
		if !same {
			continue
		}
		lesser, greater := f, original
		if longer {
			lesser, greater = original, f
		}
		dropped[lesser] = true
		lesser.held = false
		lesser.close()
		s.problems = append(s.problems, Problem{Skipped, lesser.Path, "a copy of " + greater.Path})
	}
	s.Files = slices.DeleteFunc(s.Files, func(f *File) bool { return dropped[f] })
	for _, f := range s.Files {
		f.bytesRead.Store(0)
	}
}

// originalName is the path that rotation would have made a file from, or "".
func originalName(name string) string {
	switch ext := path.Ext(name); ext {
	case ".gz", ".zst", ".xz", ".bz2", ".0", ".1":
		return strings.TrimSuffix(name, ext)
	}
	const shortestDate = len("-20060102")
	undated := strings.TrimRight(name, "-0123456789")
	if date := name[len(undated):]; len(date) >= shortestDate && date[0] == '-' {
		return undated
	}
	return ""
}

// isRotated reports whether a name is one that rotation gives.
func isRotated(name string) bool {
	_, err := strconv.Atoi(strings.TrimPrefix(path.Ext(name), "."))
	return err == nil || originalName(name) != ""
}

// compareCopy reports whether the content of one file is the start of the
// other's, and whether f's is the longer. Unrelated files differ at once, so
// only real copies are read far.
func compareCopy(f, original *File) (same, longer bool) {
	content, err := f.Reader()
	if err != nil {
		return errors.Is(err, errCutShort), false // not even its header is written yet
	}
	theirs := make([]byte, content.Size())
	for off, step := int64(0), sniffBytes; off < original.Size; step = len(theirs) {
		ours, ended := content.Peek(int(min(int64(step), original.Size-off)))
		if _, err := original.ReadAt(theirs[:len(ours)], off); err != nil || !bytes.Equal(ours, theirs[:len(ours)]) {
			return false, false
		}
		if ended != nil {
			return errors.Is(ended, io.EOF) || errors.Is(ended, errCutShort), false
		}
		n, _ := content.Discard(len(ours))
		off += int64(n)
	}
	if _, err := content.Peek(1); err != nil {
		return true, false
	}
	// A plain copy is longer only if the original has grown since its size was
	// fixed. A compressed one may also be in the course of being decompressed.
	return f.Compressed() || original.sizeNow() >= f.Size, true
}

// sizeNow is the present size of a file that has just been read.
func (f *File) sizeNow() int64 {
	info, err := f.handle.Load().Stat()
	if err != nil {
		return 0
	}
	return info.Size() - f.start
}
