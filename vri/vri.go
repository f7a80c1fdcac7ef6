// Package vri is the virtual runtime interface: everything that protocol code
// may ask of the world.
//
// Each node has one event loop. Handlers on it never block, start no goroutine,
// and take time, randomness, messages and disk from this package alone, so the
// same code runs on a real host (vri/live) and, replayable from a seed, in a
// simulation (vri/simulated). Scans and operators run off the loop as tasks.
package vri

import (
	"io"
	"math/rand/v2"
	"time"
)

// Runtime is one node's view of the world.
type Runtime interface {
	Workers

	// Now is the wall clock. It may be read on or off the loop.
	Now() time.Time
	// After runs f on the loop once d has passed. Call it on the loop.
	After(d time.Duration, f func()) Timer
	// Post runs f on the loop, after everything posted before it. It never
	// blocks and may be called from anywhere.
	Post(f func())
	// Rand is the node's randomness. Use it on the loop.
	Rand() *rand.Rand
	// Disk is the node's own storage.
	Disk() Disk
}

// Timer is a pending call of After.
type Timer interface {
	// Stop guarantees that the call does not run. Call it on the loop.
	Stop()
}

// Workers lends threads for work that may block or take long.
//
// A task waits for the loop, or for another task, only through Await and
// Parallel, and holds no lock while it does. A simulation can then run tasks
// one at a time in a fixed order.
type Workers interface {
	// Go starts a task.
	Go(task func())
	// Await runs f on the loop and suspends the calling task until resume is
	// called, on the loop, exactly once. If the runtime is closed first, Await
	// returns false and f may not have run.
	Await(f func(resume func())) bool
	// Cores is how many tasks can usefully compute at once.
	Cores() int
	// Parallel runs task(0) to task(n-1), side by side where it can, and
	// returns when all have. Call it from a task.
	Parallel(n int, task func(worker int))
}

// OnLoop runs f on the loop and waits for it, from a task. It reports whether f ran.
func OnLoop(w Workers, f func()) bool {
	return w.Await(func(resume func()) {
		defer resume()
		f()
	})
}

// Disk is durable storage for small records and large blobs, and scratch space.
type Disk interface {
	// Load returns a table's records in key order. It blocks, so it is for
	// start-up and for tasks.
	Load(table string) ([]Record, error)
	// Write applies the changes atomically, after all earlier writes, and calls
	// done on the loop once they are durable. A nil Value deletes its key.
	// done may be nil.
	Write(table string, changes []Record, done func(error))
	// Scratch creates a private file that vanishes when it is closed or the
	// process ends. Call it from a task.
	Scratch() (File, error)
	// Blobs is the storage for what is too large for a record.
	Blobs() Blobs
}

// Blobs is durable storage for files that never change. A name is made of
// letters, digits, dashes and dots, and is not used twice. The methods block, so
// they are for start-up and for tasks, and are safe for concurrent use.
type Blobs interface {
	// List returns the names in order.
	List() ([]string, error)
	// Put stores the parts, end to end, and returns once they are durable. A
	// crash leaves the whole blob or none of it.
	Put(name string, parts ...[]byte) error
	// ReadAt reads as io.ReaderAt does. A missing blob gives fs.ErrNotExist.
	ReadAt(name string, b []byte, offset int64) (int, error)
	// Remove deletes a blob, if there is one. A crash may bring it back.
	Remove(name string) error
}

// Record is a key and its value in a table of a Disk.
type Record struct {
	Key   string
	Value []byte
}

// File is a scratch file. It is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}
