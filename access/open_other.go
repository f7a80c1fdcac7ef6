//go:build unix && !linux

package access

import "golang.org/x/sys/unix"

const searchOnly = unix.O_RDONLY
