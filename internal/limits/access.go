package limits

import "time"

// Reading files.
const (
	// LineBytes bounds a line of a log. A longer one is cut and counted.
	LineBytes = 1 << 20
	// PathBytes bounds a path or a glob.
	PathBytes = 4096
	// PathLinks bounds the symbolic links that one path passes through.
	PathLinks = 40
	// ScanFiles bounds the files of one scan on one host.
	ScanFiles = 200_000
	// HeldFiles is how many files a scan keeps open from start to end. It opens
	// the rest as it reaches them.
	HeldFiles = 64
	// StalledFileTime is how often a scan that reads nothing, as when its client
	// waits in a pager, closes the files that have been deleted.
	StalledFileTime = time.Minute
	// ScanProblems bounds the problems of each kind that a scan names. It counts
	// the rest.
	ScanProblems = 100
	// DecompressWindow bounds the history that a compressed file may ask for.
	DecompressWindow = 128 << 20
)
