package simulated

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/internal/memory"
)

// Host is a machine: an identity and a disk, which outlast its processes.
type Host struct {
	ID vri.PeerID
	// Index is the host's position in the order of Add.
	Index int
	// Addr is where the next process will listen.
	Addr string
	// Skew is how far the host's clock is ahead.
	Skew time.Duration
	// DiskFull makes writes fail.
	DiskFull bool
	// Sent and Received count the host's traffic. They may be reset.
	Sent, Received Traffic

	world   *World
	process *Process
	tables  map[string]map[string][]byte
	blobs   memory.Blobs
}

// Traffic is a count of messages.
type Traffic struct{ Messages, Bytes int }

// Add makes a host, switched off.
func (w *World) Add(id vri.PeerID) *Host {
	h := &Host{ID: id, Index: len(w.hosts), Addr: fmt.Sprintf("sim:%d", len(w.hosts)), world: w}
	w.hosts = append(w.hosts, h)
	w.byID[id] = h
	return h
}

// Start begins a process on the host, after crashing any that is running.
func (h *Host) Start() *Process {
	h.Crash()
	seeds := h.world.rand
	h.process = &Process{host: h, addr: h.Addr, rand: rand.New(rand.NewPCG(seeds.Uint64(), seeds.Uint64()))}
	return h.process
}

// Up reports whether a process is running, even if it is paused.
func (h *Host) Up() bool { return h.process != nil }

// Crash ends the host's process without a word to anyone. Its messages in flight
// and its unfinished writes are lost.
func (h *Host) Crash() {
	if p := h.process; p != nil {
		h.process, p.dead, p.held = nil, true, nil
		h.world.After(0, p.unwind)
	}
}

// Pause stalls the host's process for d. What falls due meanwhile runs afterwards.
func (h *Host) Pause(d time.Duration) {
	p := h.process
	if p == nil {
		return
	}
	p.pauses++
	h.world.After(d, func() {
		p.pauses--
		held := p.held
		p.held = nil
		for _, e := range held {
			e.fire()
		}
	})
}

// Wipe empties the host's disk.
func (h *Host) Wipe() { h.tables, h.blobs = nil, memory.Blobs{} }

// Blobs is the blobs on the host's disk, for a test to inspect or damage.
func (h *Host) Blobs() vri.Blobs { return &h.blobs }

// Process is one life of a host. It is a vri.Runtime and a vri.Network.
type Process struct {
	host   *Host
	addr   string
	rand   *rand.Rand
	dead   bool
	pauses int
	held   []*event
	onEnd  []func()

	tasks    map[uint64]*task
	lastTask uint64

	receiver vri.Receiver
	learned  map[vri.PeerID][]string
}

// OnCrash has f run once the process has ended.
func (p *Process) OnCrash(f func()) { p.onEnd = append(p.onEnd, f) }

// Now implements vri.Runtime.
func (p *Process) Now() time.Time { return p.host.world.Now().Add(p.host.Skew) }

// After implements vri.Runtime.
func (p *Process) After(d time.Duration, f func()) vri.Timer { return p.host.world.schedule(p, d, f) }

// Post implements vri.Runtime.
func (p *Process) Post(f func()) { p.After(0, f) }

// Rand implements vri.Runtime.
func (p *Process) Rand() *rand.Rand { return p.rand }

// Disk implements vri.Runtime.
func (p *Process) Disk() vri.Disk { return disk{p} }
