package access

import (
	"bytes"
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
// other's, and whether f's is the longer.
func compareCopy(f, original *File) (same, longer bool) {
	if !f.Compressed() {
		shared := min(f.Size, original.Size)
		n := min(shared, sniffBytes)
		same = sameBytes(io.NewSectionReader(f, 0, n), original, 0) &&
			sameBytes(io.NewSectionReader(f, shared-n, n), original, shared-n)
		// A copy is longer only if the original has grown since its size was fixed.
		longer = f.Size > original.Size
		return same && (!longer || original.sizeNow() >= f.Size), longer
	}
	content, err := f.Reader()
	if err != nil {
		return f.Size < markBytes, false // not even its header is written yet
	}
	const compared = 64 << 10
	n := min(original.Size, compared)
	if !sameBytes(io.LimitReader(content, n), original, 0) {
		return false, false
	}
	// The file that is being written is the newer. If that is the plain one, it
	// may be a decompression under way.
	if n < original.Size && !original.ModTime.After(f.ModTime) {
		return true, false
	}
	more, _ := io.CopyN(io.Discard, content, original.Size-n+1)
	return true, n+more > original.Size
}

// sameBytes reports whether as much as r can give equals f's bytes at off.
func sameBytes(r io.Reader, f *File, off int64) bool {
	some, _ := io.ReadAll(r)
	theirs := make([]byte, len(some))
	_, err := f.ReadAt(theirs, off)
	return err == nil && bytes.Equal(some, theirs)
}

// sizeNow is the present size of a file that has just been read.
func (f *File) sizeNow() int64 {
	info, err := f.handle.Load().Stat()
	if err != nil {
		return 0
	}
	return info.Size() - f.start
}
