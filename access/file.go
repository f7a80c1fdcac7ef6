package access

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
)

// File is a file as it was when the scan began. What is appended later is not
// read. If it is rotated meanwhile, reads go on in the renamed file or the copy.
// It can be read only inside Scan.Each.
type File struct {
	// Path is the path as the query sees it.
	Path    string
	ModTime time.Time
	// Size counts the bytes as stored, less any leading NULs.
	Size int64

	scan     *Scan
	resolved string
	id       fileID
	start    int64 // past the leading NULs
	codec    *codec
	binary   bool   // judged from the stored bytes
	maybeCR  bool   // its first lines seem to end with CR alone
	head     uint64 // hashes of the first and last markBytes
	tail     uint64
	held     bool // open until the scan ends

	handle    atomic.Pointer[os.File]
	mu        sync.Mutex // guards opening and closing
	handles   []*os.File
	bytesRead atomic.Int64

	// Guarded by the scan's lock.
	reached bool
	problem *Problem
}

const (
	// sniffBytes is how much of a file's start decides what kind of file it is.
	sniffBytes = 4096
	// markBytes is how much of each end identifies a file's content.
	markBytes = 512
)

var errVanished = errors.New("the file was truncated or removed during the scan, and no whole copy of it lies beside it")

// snapshot opens a match and fixes its size and its marks. buf holds sniffBytes.
func (s *Scan) snapshot(m match, buf []byte) (*File, error) {
	handle, info, err := s.req.Host.Files.open(m.path)
	if err != nil {
		return nil, err
	}
	f := &File{Path: m.shown, ModTime: info.ModTime(), scan: s, resolved: m.path, id: idOf(info)}
	f.use(handle)
	err = errNotRegular
	if info.Mode().IsRegular() {
		err = f.measure(s.ctx, handle, info.Size(), buf)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *File) measure(ctx context.Context, handle *os.File, end int64, buf []byte) error {
	var head []byte
	for f.start < end && ctx.Err() == nil {
		head = buf[:min(sniffBytes, end-f.start)]
		if _, err := handle.ReadAt(head, f.start); err != nil {
			return readError(err)
		}
		nuls := len(head) - len(bytes.TrimLeft(head, "\x00"))
		if nuls == 0 {
			break
		}
		if f.start += int64(nuls); nuls == len(head) {
			f.start = skipHole(handle, f.start, end)
		}
	}
	if f.Size = end - f.start; f.Size == 0 && end > 0 {
		return errOnlyNULs
	}
	f.codec = codecOf(head)
	f.binary = f.codec == nil && IsBinary(head)
	f.maybeCR = onlyCRs(head)
	f.head = xxh3.Hash(head[:min(len(head), markBytes)])
	var err error
	f.tail, err = f.markBefore(handle, f.Size)
	return readError(err)
}

func readError(err error) error {
	if errors.Is(err, io.EOF) {
		return errVanished
	}
	return cause(err)
}

// markBefore hashes the bytes just before an offset.
func (f *File) markBefore(handle *os.File, end int64) (uint64, error) {
	var buf [markBytes]byte
	mark := buf[:min(markBytes, end)]
	_, err := handle.ReadAt(mark, f.start+end-int64(len(mark)))
	return xxh3.Hash(mark), err
}

func (f *File) hasHead(handle *os.File) bool {
	head, err := f.markBefore(handle, min(markBytes, f.Size))
	return err == nil && head == f.head
}

// Compressed reports whether Reader gives other bytes than ReadAt does.
func (f *File) Compressed() bool { return f.codec != nil }

// ReadAt reads the bytes as stored. It is safe for concurrent use.
func (f *File) ReadAt(p []byte, off int64) (int, error) {
	if err := f.scan.Err(); err != nil {
		return 0, err
	}
	if off < 0 {
		return 0, errors.New("an offset in the file points before its start")
	}
	if off >= f.Size {
		return 0, io.EOF
	}
	part := p[:min(int64(len(p)), f.Size-off)]
	for handle := f.handle.Load(); ; {
		if handle != nil {
			n, err := handle.ReadAt(part, f.start+off)
			if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrClosed) {
				return 0, cause(err)
			}
			// Checked after the read: if the start is still there, the file had not
			// been truncated, so these are not bytes of its next life.
			if f.hasHead(handle) {
				f.bytesRead.Add(int64(n))
				if err == nil && n < len(p) {
					return n, io.EOF
				}
				return n, readError(err)
			}
		}
		var err error
		if handle, err = f.reopen(handle); err != nil {
			return 0, err
		}
	}
}

// reopen finds the file's content again, when it is not open or stale no longer
// holds it: under its own name, or else under one that rotation would give it.
func (f *File) reopen(stale *os.File) (*os.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if handle := f.handle.Load(); handle != stale {
		return handle, nil
	}
	const mostMoves = 8
	if len(f.handles) > mostMoves {
		return nil, errVanished
	}
	if stale == nil && f.adopt(f.resolved, false) {
		return f.handle.Load(), nil
	}
	files := f.scan.req.Host.Files
	folder, name := path.Split(f.resolved)
	entries, _, _ := files.list(folder)
	stem := name[:1+strings.IndexByte(name[1:]+".", '.')]
	// A copy lacks what was written between the copying and the truncation, so
	// one that is short is better than none.
	for _, short := range []bool{false, true} {
		for _, entry := range entries {
			other := folder + entry.Name()
			if entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), stem) &&
				files.allowsPath(other) && !files.excludes(other) && f.adopt(other, short) {
				return f.handle.Load(), nil
			}
		}
		stem = name
	}
	return nil, errVanished
}

// adopt reads from another path from now on, if that holds the same content or,
// if short is set, the start of it.
func (f *File) adopt(resolved string, short bool) bool {
	handle, info, err := f.scan.req.Host.Files.open(resolved)
	if err != nil {
		return false
	}
	if info.Mode().IsRegular() && f.hasHead(handle) {
		if tail, err := f.markBefore(handle, f.Size); err == nil && tail == f.tail || short && errors.Is(err, io.EOF) {
			f.use(handle)
			return true
		}
	}
	handle.Close()
	return false
}

// use keeps earlier handles open, since other workers may be reading them.
func (f *File) use(handle *os.File) {
	f.handles = append(f.handles, handle)
	f.handle.Store(handle)
}

// release gives up the descriptor until the next read, unless the file is held.
func (f *File) release() {
	if !f.held {
		f.close()
	}
}

func (f *File) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, handle := range f.handles {
		handle.Close()
	}
	f.handles = nil
	f.handle.Store(nil)
}
