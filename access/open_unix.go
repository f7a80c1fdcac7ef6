//go:build unix

package access

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// fileID tells files apart whatever their names.
type fileID struct{ device, inode uint64 }

func idOf(info fs.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on some systems
}

func isDeleted(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink == 0 }

// openBeneath opens root/names one name at a time, and fails at a link.
func openBeneath(root string, names []string) (*os.File, error) {
	names = append([]string{root}, names...)
	at := unix.AT_FDCWD
	for i, name := range names {
		flags := searchOnly | unix.O_DIRECTORY
		if i == len(names)-1 {
			// Without O_NONBLOCK, a FIFO swapped in for the file would hang the open.
			flags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
		}
		fd, err := -1, error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			fd, err = unix.Openat(at, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		}
		if i > 0 {
			unix.Close(at)
		}
		if err != nil {
			return nil, err
		}
		at = fd
	}
	return os.NewFile(uintptr(at), filepath.Join(names...)), nil
}

// skipHole returns the first offset from off on that may hold data, or size.
func skipHole(file *os.File, off, size int64) int64 {
	next, err := file.Seek(off, unix.SEEK_DATA)
	switch {
	case errors.Is(err, unix.ENXIO):
		return size
	case err != nil:
		return off
	}
	return min(next, size)
}
