package search

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pierql/pier/internal/sim"
)

// scenario is what a seed draws.
type scenario struct {
	random *rand.Rand
	config sim.Config
	// latency is the least time that a message takes. The most is twice that.
	latency time.Duration
	rows    []int
	steps   []step
	// revives says that hosts which are down when the faults stop start again, and
	// drains that the run goes on until every publication is gone from the disks.
	revives, drains bool
}

// step is something to do, at a time from the start of the workload.
type step struct {
	at time.Duration
	do func(*run)
}

// moment is the start of a request, which faults are aimed at.
type moment struct {
	at, lasts time.Duration
	proxy     int
}

const mostJoiners = 2

func draw(seed uint64) *scenario {
	s := &scenario{random: rand.New(rand.NewPCG(seed, 1)), config: sim.Config{Seed: seed}}
	s.drawFleet()
	var moments []moment
	var start time.Duration
	if s.config.Published {
		moments, start = s.drawChanges(), pick[time.Duration](s, 20, 50, 50, 50)*s.latency
	}
	for range s.between(2, 5) {
		if !s.oneIn(3) {
			start += s.duration(time.Millisecond, 6*time.Second)
		}
		moments = append(moments, s.drawQuery(start))
	}
	if s.oneIn(2) {
		moments = append(moments, s.drawCensus(s.duration(time.Millisecond, start+time.Second)))
	}
	s.drawFaults(moments)
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return s
}

func (s *scenario) drawFleet() {
	c := &s.config
	c.Published, c.Roster = s.oneIn(3), s.oneIn(5)
	switch {
	case s.oneIn(150):
		c.Peers = s.between(25, 100)
	case s.oneIn(30):
		c.Peers = s.between(1, 2)
	case s.oneIn(6):
		c.Peers = s.between(9, 24)
	default:
		c.Peers = s.between(3, 8)
	}
	c.Roster = c.Roster && c.Peers <= 24
	s.latency = pick(s, time.Millisecond, time.Millisecond, 10*time.Millisecond, 40*time.Millisecond)
	for range c.Peers + mostJoiners {
		s.rows = append(s.rows, s.between(0, 10))
	}
	s.revives, s.drains = !s.oneIn(3), c.Published && s.oneIn(12)
}

func (s *scenario) String() string {
	return fmt.Sprintf("%d peers, latency %v, roster %t, rows %v", s.config.Peers, s.latency, s.config.Roster, s.rows)
}

func (s *scenario) at(at time.Duration, do func(*run)) { s.steps = append(s.steps, step{at, do}) }

func (s *scenario) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *scenario) between(least, most int) int { return least + s.random.IntN(most-least+1) }

func (s *scenario) host() int { return s.random.IntN(s.config.Peers) }

// someHosts draws one founder or more.
func (s *scenario) someHosts(most int) []int {
	hosts := s.random.Perm(s.config.Peers)[:s.between(1, max(1, min(most, s.config.Peers)))]
	slices.Sort(hosts)
	return hosts
}

// duration is as likely to fall in one order of magnitude as in another.
func (s *scenario) duration(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), s.random.Float64())).Round(10 * time.Microsecond)
}

func pick[T any](s *scenario, choices ...T) T { return choices[s.random.IntN(len(choices))] }
