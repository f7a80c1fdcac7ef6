package search

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/sim"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/vri"
)

// request is a query to make, and how its client and the hosts' files behave.
type request struct {
	*shape
	proxy   int
	timeout time.Duration
	set     map[string]string
	// picked, if not nil, is the hosts that pass the query's filter.
	picked []int
	// The client takes stall over each frame, and hangs up after patience, if that is set.
	stall, patience time.Duration
	// A batch takes up to pace to read, and a row has pad bytes of text.
	pace time.Duration
	pad  int
	// The quirk is that of the host odd.
	quirk quirk
	odd   int
}

type quirk string

const (
	denies quirk = "denies its file"
	breaks quirk = "fails halfway"
	hangs  quirk = "hangs"
)

// ample is a timeout that no schedule of faults should use up.
const ample = 2 * time.Minute

func (q *request) quirkOf(host int) quirk {
	if host != q.odd {
		return ""
	}
	return q.quirk
}

func (q *request) String() string {
	text := fmt.Sprintf("%s through %d, timeout %v, pace %v", q.name, q.proxy, q.timeout, q.pace)
	add := func(when bool, format string, args ...any) {
		if when {
			text += ", " + fmt.Sprintf(format, args...)
		}
	}
	add(q.picked != nil, "hosts %v", q.picked)
	add(len(q.set) > 0, "settings %v", q.set)
	add(q.stall > 0, "client stalls %v", q.stall)
	add(q.pad > 0, "rows of %d bytes", q.pad)
	add(q.quirk != "", "host %d %s", q.odd, q.quirk)
	return text
}

func (s *scenario) drawQuery(at time.Duration) moment {
	q := &request{shape: pick(s, hostShapes...), proxy: s.host(), timeout: ample, set: map[string]string{}}
	if s.config.Published && !s.oneIn(6) {
		q.shape = pick(s, publishedShapes...)
	}
	if q.has("PICKED") {
		q.picked = s.someHosts(s.config.Peers)
	}
	if q.onHosts() {
		q.pace = pick(s, 0, s.duration(time.Millisecond, time.Second), s.duration(200*time.Millisecond, 3*time.Second))
		if s.oneIn(6) {
			q.quirk, q.odd = pick(s, denies, breaks, hangs), s.host()
		}
	}
	if q.has("pad") && s.config.Peers <= 8 && s.oneIn(12) {
		q.pad = pick(s, 20<<10, 50<<10, 200<<10)
	}
	lasts := 4*q.pace + 20*s.latency
	if s.oneIn(8) {
		q.stall = s.duration(time.Millisecond, 2*time.Second)
	}
	if s.oneIn(10) || q.quirk == hangs && s.oneIn(2) {
		q.patience = s.duration(lasts/50, 2*lasts)
	}
	if s.oneIn(10) || q.quirk == hangs && q.patience == 0 {
		q.timeout = s.duration(100*time.Millisecond, 10*time.Second)
	}
	if s.oneIn(5) {
		q.set["batch_rows"] = strconv.Itoa(s.between(1, 4))
	}
	if q.has("JOIN") && s.oneIn(2) {
		q.set["join"] = pick(s, "symmetric", "broadcast")
	}
	s.at(at, func(r *run) { r.ask(q) })
	return moment{at, lasts, q.proxy}
}

// ask starts a query, unless its proxy takes no clients.
func (r *run) ask(req *request) *query {
	proxy, number := r.fleet.Peers[req.proxy], len(r.queries)
	if !proxy.Ready() {
		return nil
	}
	q := &query{request: req, span: r.open()}
	for _, m := range proxy.Members() {
		q.listed = append(q.listed, hostNumber(m.Name))
	}
	r.queries = append(r.queries, q)
	r.log("query %d: %v", number, req)

	var names []string
	for _, host := range req.picked {
		names = append(names, "'"+r.fleet.Peers[host].Name+"'")
	}
	text := strings.NewReplacer("EVENTS", fmt.Sprintf("events(%d)", number), "PICKED", strings.Join(names, ", ")).Replace(req.text)
	own := tableOf([]string{"w"}, wanted, func(w int64) tuple { return tuple{w} })
	user := r.fleet.Operator("reader", proxy)
	user.Stall = req.stall
	result := user.Start(text, client.Options{Timeout: req.timeout, Set: req.set, With: map[string]client.Table{"wanted": own}})
	r.await(result.Job, func() {
		q.to, q.rows, q.report, q.err = result.Ended, integersOf(result.Rows), result.Report, result.Err
		r.log("query %d ends: %s", number, q.ending())
		r.count("query: " + q.name)
		r.count("answer: " + q.verdict())
	})
	if req.patience > 0 {
		r.fleet.After(req.patience, func() {
			if !result.Done {
				r.log("query %d is cancelled", number)
				q.cancelled = true
				user.HangUp()
			}
		})
	}
	return q
}

func (q *query) verdict() string {
	switch {
	case q.cancelled:
		return "cancelled"
	case q.err != nil:
		return "error"
	case q.report.Reason != "":
		return "cut short"
	case !q.report.Complete:
		return "incomplete"
	case q.report.Recoveries > 0:
		return "recovered"
	}
	return "complete"
}

func (q *query) ending() string {
	text := fmt.Sprintf("%s, %d rows", q.verdict(), len(q.rows))
	if q.err != nil {
		text += ": " + q.err.Error()
	}
	if r := q.report; r != nil {
		text += fmt.Sprintf("; %d of %d hosts, %d recoveries", r.Answered, r.Expected, r.Recoveries)
		if !r.Complete {
			text += fmt.Sprintf(", reason %q, missing %v, lost %v", r.Reason, r.Missing, r.Lost)
		}
	}
	return text
}

// hostNumber is -1 for a name that no host could have.
func hostNumber(name string) int {
	number, err := strconv.Atoi(strings.TrimPrefix(name, "h"))
	if err != nil {
		return -1
	}
	return number
}

func tableOf[Row any](names []string, rows []Row, project func(Row) tuple) client.Table {
	var schema batch.Schema
	for _, name := range names {
		schema = append(schema, batch.Column{Name: name, Type: batch.IntType})
	}
	b := batch.New(schema)
	b.Reset(len(rows))
	for i, row := range rows {
		for c, v := range b.Cols {
			v.Set(i, batch.IntValue(project(row)[c]))
		}
	}
	return client.Table{Schema: schema, Batches: []*batch.Batch{b}}
}

func integersOf(b *batch.Batch) [][]int64 {
	if b == nil {
		return nil
	}
	rows := make([][]int64, b.Rows)
	for _, v := range b.Cols {
		for i := 0; v.Type == batch.IntType && i < b.Rows; i++ {
			rows[i] = append(rows[i], v.Ints[i])
		}
	}
	return rows
}

// A proxy asks directly whomever the tree misses, so answers do not show how good
// the tree is. A census does.
const censusService dht.Service = "search/census"

type censusTaker struct {
	host int
	rt   vri.Runtime
}

func serveCensus(p *sim.Peer) { p.DHT.ServeGather(censusService, censusTaker{p.Index, p.Runtime}) }

const censusPace = 20 * time.Millisecond

func (c censusTaker) Answer(r *dht.Request) {
	c.rt.After(time.Duration(c.host%4)*censusPace, func() { r.Reply(binary.BigEndian.AppendUint16(nil, uint16(c.host))) })
}

func (censusTaker) Combine(_ []byte, parts [][]byte, done func([]byte)) {
	done(slices.Concat(parts...))
}

func (s *scenario) drawCensus(at time.Duration) moment {
	root := s.host()
	s.at(at, func(r *run) { r.takeCensus(root) })
	return moment{at, 4*censusPace + 6*s.latency, root}
}

func (r *run) takeCensus(root int) {
	p, job := r.fleet.Peers[root], new(sim.Job)
	if !p.Ready() {
		return
	}
	c := &census{span: r.open(), root: root, hosts: len(r.fleet.Peers)}
	r.censuses = append(r.censuses, c)
	r.log("census from %d", root)
	finish := func() { job.Done = true }
	p.Runtime.OnCrash(finish)
	p.Runtime.Post(func() {
		p.DHT.Gather(censusService, nil, func(part []byte) {
			for host := range slices.Chunk(part, 2) {
				c.reached = append(c.reached, int(binary.BigEndian.Uint16(host)))
			}
		}, finish)
	})
	r.await(job, func() {
		c.to = r.fleet.Elapsed()
		slices.Sort(c.reached)
		r.log("census from %d reaches %v", root, c.reached)
		r.count("census")
	})
}
