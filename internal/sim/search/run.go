package search

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/sim"
	"github.com/pierql/pier/vri/simulated"
)

// run plays a scenario on a fleet, and writes its history.
type run struct {
	history
	plan  *scenario
	fleet *sim.Fleet
	out   *Outcome

	began time.Duration
	// calm is when the faults so far will have ended, other than crashes and skews.
	calm       time.Duration
	blocked    func(from, to *simulated.Host) bool
	publishers map[share]*publisher
	awaited    []awaited
}

type awaited struct {
	job  *sim.Job
	then func()
}

// mostPulses stops a run whose peers never come to rest.
const mostPulses = 5000

func play(s *scenario, out *Outcome) (_ *history, err error) {
	r := &run{plan: s, out: out, publishers: map[share]*publisher{}}
	r.rows, r.founders, r.lookups = s.rows, s.config.Peers, s.config.Roster
	out.Log = []string{s.String()}
	config, pulses := s.config, 0
	config.Sources = func(p *sim.Peer) []access.Source {
		serveCensus(p)
		return []access.Source{events{r, p.Index, p.Runtime}}
	}
	config.Pulse = func(int, time.Duration) bool {
		pulses++
		return pulses < mostPulses
	}
	if r.fleet, err = sim.New(config); err != nil {
		return nil, err
	}
	r.setLatency(s.latency)
	r.began = r.fleet.Elapsed()

	for _, step := range s.steps {
		r.pass(r.began + step.at - r.fleet.Elapsed())
		step.do(r)
	}
	r.stopFaults()
	r.converge()
	r.watchLeases()

	sent, _ := r.fleet.Traffic()
	r.log("the peers have sent %d messages, of %d bytes", sent.Messages, sent.Bytes)
	if r.fleet.Close(); pulses >= mostPulses {
		return nil, errors.New("the peers never came to rest")
	}
	return &r.history, nil
}

func (r *run) log(format string, args ...any) {
	r.out.Log = append(r.out.Log, fmt.Sprintf("%11.5fs  ", (r.fleet.Elapsed()-r.began).Seconds())+fmt.Sprintf(format, args...))
}

func (r *run) count(name string) { r.out.Tally[name]++ }

// open is a span from now on.
func (r *run) open() span { return span{r.fleet.Elapsed(), forever} }

// await has then called as soon as a job is done.
func (r *run) await(job *sim.Job, then func()) { r.awaited = append(r.awaited, awaited{job, then}) }

// until runs the world until done holds, or for limit.
func (r *run) until(limit time.Duration, done func() bool) {
	r.fleet.RunUntil(max(limit, 0), func() bool {
		r.awaited = slices.DeleteFunc(r.awaited, func(a awaited) bool {
			if a.job.Done {
				a.then()
			}
			return a.job.Done
		})
		return done()
	})
}

func (r *run) pass(d time.Duration) { r.until(d, func() bool { return false }) }

func (r *run) finishRequests() { r.until(2*ample, func() bool { return len(r.awaited) == 0 }) }

// poll gives the fleet up to limit to meet a condition that is costly to test.
func (r *run) poll(limit, period time.Duration, met func() bool) {
	for tries := limit / period; !met() && tries > 0; tries-- {
		r.pass(period)
	}
}

func (r *run) stopFaults() {
	r.finishRequests()
	r.pass(r.calm - r.fleet.Elapsed())
	// A peer that has lost its roster needs a seed, and a fleet needs a peer.
	revives := r.plan.revives || len(r.fleet.Live()) == 0 || r.lookups && r.any(span{0, forever}, wiped|started)
	for host, p := range r.fleet.Peers {
		if p.Skew != 0 {
			r.setClock(host, 0)
		}
		if revives {
			r.start(host)
		}
	}
	var mended time.Duration
	for _, t := range r.troubles {
		switch {
		case t.kind&network != 0, t.kind == started && r.lookups:
			mended = max(mended, t.to+r.mending())
		case t.to < forever && t.kind != broken:
			mended = max(mended, t.to+2*afterEffect)
		}
	}
	r.pass(mended - r.fleet.Elapsed())
	r.log("the faults are over")
}

// converge makes requests for which the checkers will find no excuse.
func (r *run) converge() {
	anyLive := func() int { return pick(r.plan, r.fleet.Live()...).Index }
	shapes := []*shape{pick(r.plan, hostShapes[:4]...)}
	if r.plan.config.Published {
		shapes = []*shape{readShape, replicaShape}
	}
	r.takeCensus(anyLive())
	for _, s := range shapes {
		r.ask(&request{shape: s, proxy: anyLive(), timeout: ample})
	}
	r.finishRequests()
	r.live = len(r.fleet.Live())
	if r.plan.config.Published {
		r.poll(2*limits.SegmentRepairInterval, 4*time.Second, func() bool {
			r.countCopies(r.fleet.Peers[anyLive()])
			return len(r.checkCopies()) == 0
		})
		r.log("the tables have copies %v", r.copies)
	}
}

func (r *run) countCopies(proxy *sim.Peer) {
	r.copies, r.counted = map[string]int{}, r.open()
	result := r.fleet.Query(proxy, "SELECT name, copies FROM published", client.Options{Timeout: limits.QueryLease})
	r.counted.to = result.Ended
	if result.Err != nil {
		r.log("counting copies: %v", result.Err)
		r.copies = map[string]int{spreadTable: 0, replicatedTable: 0}
		return
	}
	for i := range result.Rows.Rows {
		r.copies[result.Rows.Cols[0].Strs[i]] = int(result.Rows.Cols[1].Ints[i])
	}
}

// watchLeases waits for the hosts to let go of what has ended.
func (r *run) watchLeases() {
	hostsWhere := func(holds func(*sim.Peer) bool) (hosts []int) {
		for _, p := range r.fleet.Live() {
			if holds(p) {
				hosts = append(hosts, p.Index)
			}
		}
		return hosts
	}
	r.poll(r.stateLease(), time.Second/2, func() bool {
		r.holding = hostsWhere(func(p *sim.Peer) bool { return p.Node.Queries() > 0 })
		return r.holding == nil && !slices.ContainsFunc(r.scans, func(s *scan) bool { return s.to == forever })
	})
	for _, s := range r.scans {
		if s.to == forever {
			r.holding = append(r.holding, s.host)
		}
	}
	if !r.plan.drains {
		return
	}
	// Publishing afresh first supersedes any lease that only some peers know of.
	proxy := r.fleet.Live()[0].Index
	for _, s := range shares {
		r.publish(version{table: s.table, publisher: s.publisher, rows: 3, lifetime: 5 * time.Second}, proxy)
	}
	r.finishRequests()
	r.poll(segmentLease, 5*time.Second, func() bool {
		r.littered = hostsWhere(func(p *sim.Peer) bool {
			names, err := p.Blobs().List()
			return err != nil || len(names) > 0
		})
		return r.littered == nil
	})
	r.count("drained")
}
