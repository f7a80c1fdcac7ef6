package search

import (
	"slices"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/vri"
	"github.com/pierql/pier/vri/simulated"
)

// A fault draws its details, and returns the step that applies it to a host.
type fault func(s *scenario, host int) func(*run)

var faults = []fault{crash, crash, restart, restart, restart, pause, addPeer, partition, cutOneLink, delay, breakStreams, skewClock, fillDisk}

// drawFaults aims faults at the moments when something is under way. A seed uses
// only a few kinds, so that one kind does not always excuse what another causes.
func (s *scenario) drawFaults(moments []moment) {
	var kinds []fault
	for range s.between(1, 3) {
		kinds = append(kinds, pick(s, faults...))
	}
	for range pick(s, 0, 1, 1, 2, 2, 3, 3, 4, 6, 9) {
		m, host := pick(s, moments...), s.host()
		if s.oneIn(8) {
			host = m.proxy
		}
		at := m.at + time.Duration(s.random.Int64N(int64(m.lasts)))
		switch s.between(0, 5) {
		case 0:
			at = max(m.at-s.duration(time.Millisecond, 3*time.Second), 0)
		case 1:
			at = m.at + s.duration(s.latency/2, m.lasts+3*time.Second)
		}
		s.at(at, pick(s, kinds...)(s, host))
	}
}

// lasting draws how long a fault lasts. The longest outlast a query's lease.
func (s *scenario) lasting() time.Duration {
	return pick(s, s.duration(5*time.Millisecond, 3*time.Second), s.duration(time.Second, 8*time.Second), s.duration(2*time.Second, 25*time.Second))
}

func (r *run) suffer(kind troubleKind, lasts time.Duration, hosts ...int) *trouble {
	now := r.fleet.Elapsed()
	t := &trouble{kind: kind, span: span{now, min(now+lasts, forever)}, hosts: hosts}
	r.troubles = append(r.troubles, t)
	if lasts < forever {
		r.calm = max(r.calm, t.to)
	}
	return t
}

// relieve ends a host's troubles of a kind that lasts until further notice.
func (r *run) relieve(kind troubleKind, host int) {
	for _, t := range r.during(r.open(), kind) {
		if t.hosts[0] == host {
			t.to = r.fleet.Elapsed()
		}
	}
}

func (r *run) crash(host int) {
	if p := r.fleet.Peers[host]; p.Up() {
		r.log("%d crashes", host)
		r.count("fault: crash")
		p.Crash()
		r.suffer(down, forever, host)
	}
}

func (r *run) start(host int) {
	if p := r.fleet.Peers[host]; !p.Up() {
		r.log("%d starts", host)
		if p.Restart(); p.Up() {
			r.relieve(down, host)
			r.suffer(started, 0, host)
		}
	}
}

func crash(_ *scenario, host int) func(*run) { return func(r *run) { r.crash(host) } }

func restart(s *scenario, host int) func(*run) {
	away, wipe := pick(s, 0, s.duration(time.Millisecond, time.Second), s.lasting()), s.oneIn(3)
	return func(r *run) {
		r.crash(host)
		r.count("fault: restart")
		if wipe {
			r.log("%d loses its disk", host)
			r.count("fault: lost disk")
			r.fleet.Peers[host].Wipe()
			r.suffer(wiped, 0, host)
		}
		r.calm = max(r.calm, r.fleet.Elapsed()+away)
		r.fleet.After(away, func() { r.start(host) })
	}
}

func pause(s *scenario, host int) func(*run) {
	lasts := s.lasting()
	return func(r *run) {
		r.log("%d pauses for %v", host, lasts)
		r.count("fault: pause")
		r.fleet.Peers[host].Pause(lasts)
		r.suffer(paused, lasts, host)
	}
}

func addPeer(*scenario, int) func(*run) {
	return func(r *run) {
		if host := len(r.fleet.Peers); host < len(r.rows) {
			r.log("%d joins", host)
			r.count("fault: join")
			r.fleet.Join()
			r.suffer(started, 0, host)
		}
	}
}

func partition(s *scenario, host int) func(*run) {
	side := []int{host}
	if s.oneIn(2) {
		side = s.someHosts(s.config.Peers / 2)
	}
	var rest []int
	for other := range s.rows {
		if !slices.Contains(side, other) {
			rest = append(rest, other)
		}
	}
	if s.oneIn(2) {
		side, rest = rest, side
	}
	return sever(s, side, rest)
}

func cutOneLink(s *scenario, host int) func(*run) {
	return sever(s, []int{host}, []int{(host + s.between(1, max(1, s.config.Peers-1))) % len(s.rows)})
}

func sever(s *scenario, from, to []int) func(*run) {
	lasts, ways := s.lasting(), pick(s, "one-way", "two-way")
	return func(r *run) {
		r.log("%s partition from %v to %v for %v", ways, from, to, lasts)
		r.count("fault: " + ways + " partition")
		t := r.suffer(cut, lasts, from...)
		t.others = to
		earlier := r.blocked
		r.blocked = func(a, b *simulated.Host) bool {
			lost := r.fleet.Elapsed() < t.to && t.separates(a.Index, b.Index) && (ways == "two-way" || slices.Contains(from, a.Index))
			return lost || earlier != nil && earlier(a, b)
		}
		r.fleet.Block(r.blocked)
	}
}

func delay(s *scenario, host int) func(*run) {
	lasts, by := s.lasting(), s.duration(20*time.Millisecond, 3*time.Second)
	return func(r *run) {
		r.log("%d's messages are up to %v late for %v", host, by, lasts)
		r.count("fault: delay")
		until, earlier := r.fleet.Elapsed()+lasts, r.fleet.Delay
		r.suffer(delayed, lasts+by, host)
		r.fleet.Delay = func(from, to *simulated.Host) (late time.Duration) {
			if earlier != nil {
				late = earlier(from, to)
			}
			if r.fleet.Elapsed() < until && (from.Index == host || to.Index == host) {
				late = max(late, time.Duration(r.fleet.Rand().Int64N(int64(by))))
			}
			return late
		}
	}
}

// breakStreams excuses nothing in an answer, since calls outlive their connections.
func breakStreams(s *scenario, host int) func(*run) {
	others := s.someHosts(s.config.Peers)
	return func(r *run) {
		r.log("%d's streams to %v break", host, others)
		r.count("fault: broken streams")
		r.suffer(broken, 0, host)
		for _, other := range others {
			if other != host {
				r.fleet.Break(r.fleet.Peers[host].Host, r.fleet.Peers[other].Host)
			}
		}
	}
}

func skewClock(s *scenario, host int) func(*run) {
	skew := pick[time.Duration](s, -1, 1) * pick(s, s.duration(time.Millisecond, 10*time.Second), s.duration(time.Minute, 4*limits.ClockSkew))
	return func(r *run) {
		r.count("fault: clock skew")
		r.setClock(host, skew)
	}
}

// setClock restarts the host, since a real process measures time by a clock that
// never jumps.
func (r *run) setClock(host int, skew time.Duration) {
	r.crash(host)
	r.log("%d's clock is ahead by %v", host, skew)
	r.fleet.Peers[host].Skew = skew
	if r.relieve(skewed, host); skew != 0 {
		r.suffer(skewed, forever, host).skew = skew
	}
	r.start(host)
}

func fillDisk(s *scenario, host int) func(*run) {
	lasts := s.lasting()
	return func(r *run) {
		if p := r.fleet.Peers[host]; !p.DiskFull {
			r.log("%d's disk is full for %v", host, lasts)
			r.count("fault: full disk")
			p.DiskFull = true
			r.suffer(diskFull, lasts, host)
			r.fleet.After(lasts, func() { p.DiskFull = false })
		}
	}
}

func (r *run) setLatency(least time.Duration) {
	r.fleet.Latency = func(_, _ *simulated.Host, _ vri.Lane, _ int) time.Duration {
		return least + time.Duration(r.fleet.Rand().Int64N(int64(least)))
	}
}
