package kad

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/vri"
)

const (
	// firstRetry is short because a fleet's peers often start together.
	firstRetry = 50 * time.Millisecond
	// stragglerWait is how long the first round goes on once a seed has been met.
	stragglerWait = 100 * time.Millisecond
)

// Join dials the seeds, each a HOST:PORT, and keeps in touch with them until
// Close, so that a partition heals. It returns at once.
//
// It calls tried on the loop after the first round, and again whenever a seed is
// newly met or, while none ever has been, an attempt fails. met lists the seeds in
// contact. others counts the seeds not known to be this peer itself. err is nil if
// a seed was met or others is 0, and otherwise says what went wrong with each.
func (n *Network) Join(seeds []string, tried func(met []vri.Peer, others int, err error)) {
	j := &join{net: n, tried: tried, attempts: make(chan attempt)}
	for i, seed := range seeds {
		j.latest = append(j.latest, attempt{index: i, seed: seed, err: errNoAnswer})
		n.background.Go(func() { j.redial(i, seed) })
	}
	n.background.Go(j.watch)
}

type join struct {
	net      *Network
	tried    func(met []vri.Peer, others int, err error)
	attempts chan attempt
	latest   []attempt // for each seed; belongs to watch
	everMet  bool      // belongs to watch
}

// attempt is the outcome of dialling a seed once.
type attempt struct {
	index int
	seed  string
	id    peer.ID // empty if err is set
	err   error
}

func (j *join) redial(index int, seed string) {
	a := attempt{index: index, seed: seed}
	for delay := firstRetry; ; delay = min(delay*3/2, limits.SeedRedial) {
		if a.id, a.err = j.net.meet(seed, a.id); a.err != nil {
			a.id = ""
		} else {
			delay = limits.SeedRedial
		}
		select {
		case j.attempts <- a:
		case <-j.net.ctx.Done():
			return
		}
		if !j.net.pause(delay) {
			return
		}
	}
}

func (j *join) watch() {
	j.firstRound()
	j.report()
	for {
		select {
		case a := <-j.attempts:
			if j.record(a) {
				j.report()
			}
		case <-j.net.ctx.Done():
			return
		}
	}
}

func (j *join) firstRound() {
	deadline := time.After(limits.FirstJoinRound)
	var stragglers <-chan time.Time
	for heard := map[int]bool{}; len(heard) < len(j.latest); {
		select {
		case a := <-j.attempts:
			heard[a.index] = true
			if j.record(a); j.everMet && stragglers == nil {
				stragglers = time.After(stragglerWait)
			}
		case <-stragglers:
			return
		case <-deadline:
			return
		case <-j.net.ctx.Done():
			return
		}
	}
}

// record notes an attempt and says whether it is worth a report.
func (j *join) record(a attempt) bool {
	changed := a.id != j.latest[a.index].id
	j.latest[a.index] = a
	if changed && a.err == nil && a.id != j.net.host.ID() {
		j.everMet = true
		j.net.newlyMet.raise()
		return true
	}
	return !j.everMet && (changed || a.err != nil)
}

func (j *join) report() {
	var (
		met    []vri.Peer
		others int
		err    error
	)
	for _, a := range j.latest {
		if a.id == j.net.host.ID() {
			continue
		}
		others++
		if id := vri.PeerID(a.id); a.err != nil {
			err = errors.Join(err, fmt.Errorf("cannot join %s: %w", a.seed, a.err))
		} else if !slices.ContainsFunc(met, func(p vri.Peer) bool { return p.ID == id }) {
			met = append(met, j.net.Lookup(id))
		}
	}
	if len(met) > 0 {
		err = nil
	}
	if j.net.ctx.Err() == nil {
		j.net.rt.Post(func() { j.tried(met, others, err) })
	}
}
