package dht

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// liveness is the failure detector's view of a peer.
//
// Silence is counted in the detector's ticks and not read from the clock, so the
// time for which this process is stalled is held against nobody.
type liveness struct {
	made     time.Time
	heard    time.Time
	offered  time.Time // when the table was last told of the peer
	silence  time.Duration
	unprobed time.Duration // the part of silence since the last probe
	watched  bool
	broken   bool // the network has reported a loss since the last probe

	suspected bool
	backoff   time.Duration
	probeAt   time.Time
}

// Ping calls done with nil on the next sign of life from a peer, or with
// ErrUnreachable, on the same terms as Call.
func (d *DHT) Ping(to vri.PeerID, done func(error)) (cancel func()) {
	c := &call{started: d.rt.Now(), done: func(_ []byte, err error) {
		if done != nil {
			done(err)
		}
	}}
	if to == d.self.ID {
		return d.settle(c, nil)
	}
	if d.net == nil {
		return d.settle(c, errSilent)
	}
	l := d.link(to)
	if len(l.pings) >= limits.OpenCalls {
		return d.settle(c, errBusy)
	}
	l.expect()
	// A cancelled ping stays listed, so that the detector reaches its verdict.
	l.pings = append(l.pings, c)
	if len(l.pings) == 1 {
		l.probe()
	}
	l.watch()
	return func() { c.done = nil }
}

// waiting reports whether anyone here waits for the peer.
func (l *link) waiting() bool { return len(l.calls) > 0 || len(l.pings) > 0 }

// busy reports whether anything here would have to be undone if the peer died.
func (l *link) busy() bool {
	return l.waiting() || len(l.served) > 0 || l.unackedBytes > limits.IdleUnackedBytes ||
		l.lanes[vri.Control].pieces != nil || l.lanes[vri.Data].pieces != nil
}

// expect gives the peer its full time, if nobody was waiting for it yet.
func (l *link) expect() {
	if !l.waiting() {
		l.silence, l.unprobed = 0, 0
	}
}

func (l *link) patience() time.Duration {
	switch {
	case l.d.backlog > 0:
		return limits.BacklogPatience
	case l.suspected:
		return limits.SuspectPatience + 2*l.d.roundTrip
	case l.waiting():
		return limits.CalleePatience
	}
	return limits.CallerPatience
}

// watch has the detector visit the link until it is no longer busy.
func (l *link) watch() {
	if d := l.d; !l.watched {
		l.watched = true
		d.watched = append(d.watched, l)
		if !d.ticking {
			d.ticking = true
			d.rt.After(limits.DetectorTick, d.tick)
		}
	}
}

func (d *DHT) tick() {
	links := d.watched
	d.watched, d.ticking = nil, false
	d.backlog = max(0, d.backlog-limits.DetectorTick)
	for _, l := range links {
		l.tick()
		l.watched = false
		if l.busy() {
			l.watch()
		}
	}
}

func (l *link) tick() {
	if !l.busy() {
		return
	}
	l.silence += limits.DetectorTick
	l.unprobed += limits.DetectorTick
	switch {
	case l.silence > l.patience():
		l.suspect()
	case l.unprobed >= limits.ProbeInterval, l.broken && l.unprobed >= 2*limits.DetectorTick:
		if l.broken && len(l.lanes[vri.Data].unacked) > 0 {
			l.mark(vri.Data, &wire.Envelope{})
		}
		l.probe()
	case l.owesAck:
		l.mark(vri.Control, &wire.Envelope{})
	}
}

func (l *link) probe() {
	l.unprobed, l.broken = 0, false
	l.mark(vri.Control, &wire.Envelope{Probe: true})
}

// hear notes a sign of life.
func (l *link) hear() {
	d, now := l.d, l.d.rt.Now()
	if l.suspected || now.Sub(l.offered) >= limits.TableProbeInterval {
		l.offered = now
		d.table.Add(l.id)
	}
	if l.suspected {
		l.suspected = false
		d.suspects = slices.DeleteFunc(d.suspects, func(s *link) bool { return s == l })
		d.notify(l.id, Regained)
	} else if l.heard.IsZero() {
		d.notify(l.id, Met)
	}
	if l.waiting() && l.silence > 2*limits.ProbeInterval {
		d.backlog = limits.ProbeInterval
	}
	l.heard, l.silence, l.unprobed = now, 0, 0
	if len(l.pings) > 0 {
		// A longer wait was for a lost probe or a stall, not for the network.
		if took := now.Sub(l.pings[0].started); took < limits.ProbeInterval {
			d.roundTrip = cmp.Or(d.roundTrip, took)
			d.roundTrip += (took - d.roundTrip) / 4
		}
		l.endPings(nil)
	}
}

func (l *link) endPings(err error) {
	for _, c := range l.pings {
		l.d.settle(c, err)
	}
	l.pings = nil
}

// suspect takes the peer for dead.
func (l *link) suspect() {
	d := l.d
	d.table.Remove(l.id)
	if !l.suspected {
		// Only once: a dial may well take longer than a suspect is waited for.
		d.net.Drop(l.id)
		l.suspected, l.backoff, l.probeAt = true, time.Second, d.rt.Now()
		d.suspects = append(d.suspects, l)
		d.notify(l.id, Lost)
	}
	l.end(errSilent)
	l.endPings(errSilent)
}

// startUpkeep begins the slow work that goes on when no call is open.
func (d *DHT) startUpkeep() {
	d.every(time.Second, d.probeSuspects)
	d.every(limits.TableProbeInterval, d.probeTable)
	d.every(limits.PeerMemory/24, d.forgetSilent)
}

func (d *DHT) every(period time.Duration, f func()) {
	d.rt.After(d.Jitter(period), func() {
		f()
		d.every(period, f)
	})
}

// probeSuspects looks for the peers that have come back, such as those beyond a
// partition that has healed.
func (d *DHT) probeSuspects() {
	now := d.rt.Now()
	for range limits.SuspectProbes {
		i := slices.IndexFunc(d.suspects, func(l *link) bool { return !l.probeAt.After(now) })
		if i < 0 {
			return
		}
		l := d.suspects[i]
		d.suspects = append(slices.Delete(d.suspects, i, i+1), l)
		l.probeAt, l.backoff = now.Add(l.backoff), min(2*l.backoff, limits.SuspectBackoff)
		l.probe()
	}
}

// probeTable pings the idle peer in the table that has been silent longest.
func (d *DHT) probeTable() {
	peers := slices.DeleteFunc(d.table.Peers(), func(id vri.PeerID) bool {
		l := d.links[id]
		return l != nil && (l.suspected || l.watched)
	})
	if len(peers) == 0 {
		return
	}
	// Tables are alike, so a fixed order would send everyone to the same peer.
	start := d.rt.Rand().IntN(len(peers))
	d.Ping(slices.MinFunc(slices.Concat(peers[start:], peers[:start]), func(a, b vri.PeerID) int {
		return d.LastHeard(a).Compare(d.LastHeard(b))
	}), nil)
}

// forgetSilent keeps the links from growing with every peer there ever was.
func (d *DHT) forgetSilent() {
	horizon := d.rt.Now().Add(-limits.PeerMemory)
	stale := func(l *link) bool { return !l.watched && l.heard.Before(horizon) && l.made.Before(horizon) }
	d.suspects = slices.DeleteFunc(d.suspects, stale)
	maps.DeleteFunc(d.links, func(_ vri.PeerID, l *link) bool { return stale(l) })
}
