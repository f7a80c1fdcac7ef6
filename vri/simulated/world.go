// Package simulated runs many nodes in one goroutine, on a virtual clock.
//
// Every event has a time and a number, and runs in that order. Tasks are
// coroutines that run one at a time and take no simulated time. All randomness
// comes from the seed, so a seed replays a run.
//
// The code that drives a World counts as being on every node's loop: between
// calls of Run it may call anything that is meant for the loop.
package simulated

import (
	"container/heap"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pierql/pier/vri"
)

// World is a clock, a network and the hosts on it.
type World struct {
	// Latency is how long a message takes. Order within a lane is kept whatever
	// it returns. It starts as one to two milliseconds.
	Latency func(from, to *Host, lane vri.Lane, size int) time.Duration
	// Topology, if set, replaces Latency, and Congestion says how its links are shared.
	Topology   Topology
	Congestion Congestion
	// Delay, if set, is added to each message's latency.
	Delay func(from, to *Host) time.Duration
	// Lose, if set, picks messages to lose without telling anyone.
	Lose func(from, to *Host, lane vri.Lane) bool
	// Pulse, if set, is called every so many events. Once it has returned false, no
	// more time passes.
	Pulse func() bool

	rand    *rand.Rand
	elapsed atomic.Int64
	hosts   []*Host
	byID    map[vri.PeerID]*Host
	wires   map[[2]int]*wire
	blocked func(from, to *Host) bool
	running *task
	outside *Host
	fired   int
	halted  bool

	mu        sync.Mutex // Post may be called from any goroutine
	events    eventHeap
	lastEvent uint64
}

// New returns an empty world.
func New(seed uint64) *World {
	w := &World{
		rand:  rand.New(rand.NewPCG(seed, 0)),
		byID:  map[vri.PeerID]*Host{},
		wires: map[[2]int]*wire{},
	}
	w.Latency = func(_, _ *Host, _ vri.Lane, _ int) time.Duration {
		return time.Millisecond + time.Duration(w.rand.Int64N(int64(time.Millisecond)))
	}
	return w
}

// Epoch is when every world begins: the start of 2026.
func Epoch() time.Time { return time.Unix(1767225600, 0).UTC() }

// Now is the true time.
func (w *World) Now() time.Time { return Epoch().Add(w.Elapsed()) }

// Elapsed is the time since the world began.
func (w *World) Elapsed() time.Duration { return time.Duration(w.elapsed.Load()) }

// Rand is randomness for the code that drives the world.
func (w *World) Rand() *rand.Rand { return w.rand }

// After runs f once d has passed, whatever happens to any host.
func (w *World) After(d time.Duration, f func()) { w.schedule(nil, d, f) }

// Run lets d pass.
func (w *World) Run(d time.Duration) { w.RunUntil(d, func() bool { return false }) }

const pulseEvents = 1 << 12

// RunUntil runs events until done holds, or until limit has passed, and reports
// whether it holds.
func (w *World) RunUntil(limit time.Duration, done func() bool) bool {
	end := w.Elapsed() + limit
	for !done() {
		if w.halted && limit > 0 {
			return false
		}
		e := w.next(end)
		if e == nil {
			w.elapsed.Store(int64(end))
			return done()
		}
		w.elapsed.Store(int64(e.at))
		e.fire()
		if w.fired++; w.fired%pulseEvents == 0 && w.Pulse != nil && !w.Pulse() {
			w.halted = true
		}
	}
	return true
}

// Close crashes every host, so that no task is left suspended.
func (w *World) Close() {
	for _, h := range w.hosts {
		h.Crash()
	}
	if w.outside != nil {
		w.outside.Crash()
	}
	w.Run(0)
}

// Outside is a process on no network, for tasks that drive the world.
func (w *World) Outside() *Process {
	if w.outside == nil {
		w.outside = &Host{Index: -1, world: w}
		w.outside.Start()
	}
	return w.outside.process
}

func (w *World) schedule(p *Process, d time.Duration, f func()) *event {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastEvent++
	e := &event{at: w.Elapsed() + max(d, 0), number: w.lastEvent, process: p, run: f}
	heap.Push(&w.events, e)
	return e
}

func (w *World) next(end time.Duration) *event {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.events) == 0 || w.events[0].at > end {
		return nil
	}
	return heap.Pop(&w.events).(*event)
}

type event struct {
	at      time.Duration
	number  uint64
	process *Process // nil for the world's own
	run     func()
}

// Stop implements vri.Timer.
func (e *event) Stop() { e.run = nil }

func (e *event) fire() {
	switch p := e.process; {
	case e.run == nil, p != nil && p.dead:
	case p != nil && p.pauses > 0:
		p.held = append(p.held, e)
	default:
		e.run()
	}
}

type eventHeap []*event

func (h eventHeap) Len() int      { return len(h) }
func (h eventHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *eventHeap) Push(e any)   { *h = append(*h, e.(*event)) }

func (h eventHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].number < h[j].number
}

func (h *eventHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}
