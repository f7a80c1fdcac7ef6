// Package live is the runtime of a real host: the wall clock, goroutines and a
// data directory.
//
// One goroutine is the loop. A panic in a handler or a task is logged with its
// stack and ends only that handler or task.
package live

import (
	"cmp"
	cryptorand "crypto/rand"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/pierql/pier/vri"
)

// Options configures a Runtime.
type Options struct {
	// Dir is the data directory, which is made if need be. If it is empty,
	// nothing is durable and scratch files go in the system's temporary folder.
	Dir string
	// Cores bounds how many tasks compute at once. Zero means all.
	Cores int
}

// Runtime is a vri.Runtime.
type Runtime struct {
	cores  int
	random *rand.Rand
	disk   *disk
	events *queue[func()]
	// stopped is closed once the loop has run its last handler.
	stopped chan struct{}
}

var _ vri.Runtime = (*Runtime)(nil)

// New starts a loop.
func New(opts Options) (*Runtime, error) {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // It never fails.
	r := &Runtime{
		cores:   cmp.Or(max(opts.Cores, 0), runtime.GOMAXPROCS(0)),
		random:  rand.New(rand.NewChaCha8(seed)),
		events:  newQueue[func()](),
		stopped: make(chan struct{}),
	}
	var err error
	if r.disk, err = openDisk(opts.Dir, r.Post); err != nil {
		return nil, err
	}
	go r.loop()
	return r, nil
}

// Close runs the handlers already posted, stops the loop, releases every Await
// and finishes the disk's writes. It does not wait for tasks. Call it off the
// loop.
func (r *Runtime) Close() error {
	r.events.close()
	<-r.stopped
	return r.disk.close()
}

func (r *Runtime) loop() {
	defer close(r.stopped)
	r.events.drain(func(handlers []func()) {
		for _, f := range handlers {
			survive("an event handler", f)
		}
	})
}

func survive(what string, f func()) {
	if p := catch(f); p != nil {
		slog.Error("internal error in "+what, "panic", p)
	}
}

// Now is the wall clock.
func (r *Runtime) Now() time.Time { return time.Now() }

// Post queues f for the loop. After Close it does nothing.
func (r *Runtime) Post(f func()) { r.events.push(f) }

// Rand is seeded by the operating system.
func (r *Runtime) Rand() *rand.Rand { return r.random }

// Disk is the data directory, or memory if there is none.
func (r *Runtime) Disk() vri.Disk { return r.disk }

// After runs f on the loop once d has passed.
func (r *Runtime) After(d time.Duration, f func()) vri.Timer {
	t := &timer{call: f}
	t.clock = time.AfterFunc(d, func() { r.Post(t.fire) })
	return t
}

type timer struct {
	clock *time.Timer
	call  func() // nil once stopped, since fire may already be in the queue
}

func (t *timer) fire() {
	if t.call != nil {
		t.call()
	}
}

func (t *timer) Stop() {
	t.call = nil
	t.clock.Stop()
}
