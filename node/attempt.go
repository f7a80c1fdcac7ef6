package node

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec"
	"github.com/pierql/pier/vri"
)

// attempt is this peer's part in one try at a query. A later attempt replaces
// it, and shares nothing with it.
type attempt struct {
	n      *Node
	q      *query
	number uint32
	// run tells this peer's rows from those that it sent before a restart.
	run uint64

	budget     *exec.Budget
	graphs     map[*opgraph.Graph]*exec.Run
	sinks      map[uint32]*sink
	inboxes    map[inboxName]*inbox
	broadcasts map[string]*broadcast
	// laps holds the latest round of each recursion.
	laps map[string]*lap
	// Partition p belongs to owners[ownerOf[p]].
	owners  []vri.Peer
	ownerOf []byte
	tables  map[string]*openTable
	// work is what no answer has reported yet.
	work *wire.Work

	tasks   int
	closed  bool
	cleanup cleanup
	// opened is run once the attempt is closed and its tasks are back.
	opened cleanup
}

// join returns the attempt of that number, first closing any earlier one.
func (q *query) join(number uint32) (*attempt, error) {
	if a := q.attempt; a != nil {
		if a.number == number {
			return a, nil
		}
		if a.number > number {
			return nil, errors.New("the query has started again since")
		}
		a.close()
	}
	memory := cmp.Or(q.n.cfg.Memory, limits.QueryMemory)
	if q.spec.Memory > 0 {
		memory = min(q.spec.Memory, cmp.Or(q.n.cfg.MaxMemory, memory))
	}
	q.attempt = &attempt{
		n: q.n, q: q, number: number, run: q.n.rt.Rand().Uint64(), budget: exec.NewBudget(memory),
		graphs: map[*opgraph.Graph]*exec.Run{}, sinks: map[uint32]*sink{},
		inboxes: map[inboxName]*inbox{}, broadcasts: map[string]*broadcast{},
		laps: map[string]*lap{}, tables: map[string]*openTable{}, work: &wire.Work{},
	}
	return q.attempt, nil
}

func (n *Node) onAsk(r *dht.Request, ask *wire.Ask) {
	q, err := n.admit(ask.Query)
	if err != nil {
		r.Reply(n.refusal(wire.MissingHost_DENIED, err))
		return
	}
	release := q.hold()
	r.OnCancel(release)
	reply := func(answer []byte) {
		release()
		r.Reply(answer)
	}
	q.whenPlanned(func(err error) {
		if err == nil {
			err = q.answer(r.From, ask, reply)
		}
		if err != nil {
			reply(n.refusal(wire.MissingHost_FAILED, err))
		}
	})
}

// answer calls reply with this host's own answer, running the sink if this is
// the first time that it is asked for.
func (q *query) answer(from vri.PeerID, ask *wire.Ask, reply func([]byte)) error {
	if q.proxy != nil && (q.attempt == nil || ask.Attempt != q.attempt.number) {
		return errors.New("the proxy is not making that attempt")
	}
	a, err := q.join(ask.Attempt)
	if err != nil {
		return err
	}
	if ask.Sink == nil {
		reply(nil)
		return nil
	}
	g, op := q.plan.sink(*ask.Sink)
	switch {
	case g == nil:
		return fmt.Errorf("the plan has no sink %d here; the hosts may run different releases", *ask.Sink)
	case g.On == opgraph.OnProxy && q.proxy == nil, g.On != opgraph.OnAll && from != q.proxyID():
		return fmt.Errorf("opgraph %s runs only where its proxy asks for it", g.Name)
	case !q.plan.graphs[g].picksSelf:
		reply(nil)
		return nil
	}
	s := a.sinks[*ask.Sink]
	if s == nil {
		if s, err = a.startSink(g, op, ask); err != nil {
			return err
		}
		a.sinks[*ask.Sink] = s
	}
	s.whenAnswered(reply)
	return nil
}

func (q *query) proxyID() vri.PeerID { return vri.PeerID(q.spec.Proxy) }

func (a *attempt) place(namespace string) *wire.Place {
	return &wire.Place{Query: a.q.spec.Id, Attempt: a.number, Namespace: []byte(namespace)}
}

// learn takes from an Ask the owners and the pinned tables that its sink needs.
func (a *attempt) learn(g *opgraph.Graph, sink *opgraph.Op, ask *wire.Ask) error {
	if a.owners == nil && a.q.plan.needsOwners(g, sink) {
		if len(ask.OwnerOf) != batch.Partitions || int(slices.Max(ask.OwnerOf)) >= len(ask.Owners) || len(ask.Owners) > batch.Partitions {
			return errors.New("the query came without owners for its partitions")
		}
		a.ownerOf = ask.OwnerOf
		for _, owner := range ask.Owners {
			a.owners = append(a.owners, vri.Peer{ID: vri.PeerID(owner.Id), Addrs: owner.Addrs})
		}
	}
	for _, pin := range ask.Pins {
		if a.tables[pin.Table] == nil {
			a.tables[pin.Table] = a.n.openTable(pin, a.q.proxyID())
			a.opened.add(a.tables[pin.Table].release)
		}
	}
	return nil
}

// find returns the attempt that another peer's message names.
func (n *Node) find(place *wire.Place) (*attempt, error) {
	q := n.queries[string(place.GetQuery())]
	if q == nil || q.attempt == nil || q.attempt.number != place.GetAttempt() {
		return nil, fmt.Errorf("%s is not running the query", n.cfg.Host.Name)
	}
	return q.attempt, nil
}

func (a *attempt) env(g *opgraph.Graph) *exec.Env {
	spec := a.q.spec
	env := &exec.Env{
		Runtime: a.n.rt, Host: a.n.cfg.Host, Sources: a.n.sources, Budget: a.budget,
		Exchange: exchange{a}, Tables: tables{a, g}, Rounds: rounds{a},
		Now: time.Unix(0, spec.Now).UTC(), BatchRows: a.batchRows(), Analyze: spec.Analyze,
	}
	if g.On == opgraph.OnProxy {
		env.Sources = requireFiles(env.Sources)
	}
	return env
}

func (a *attempt) batchRows() int { return cmp.Or(int(a.q.spec.BatchRows), limits.BatchRows) }

func (a *attempt) graph(g *opgraph.Graph) *exec.Run {
	if a.graphs[g] == nil {
		a.graphs[g] = exec.Start(a.env(g), g)
	}
	return a.graphs[g]
}

// task runs work off the loop, then done on it. The opgraphs stay open until
// every task is back.
func (a *attempt) task(work func() error, done func(error)) {
	a.tasks++
	a.n.rt.Go(func() {
		err := func() (err error) {
			defer recoverTo(&err)
			return work()
		}()
		a.n.rt.Post(func() {
			a.tasks--
			done(err)
			a.closeGraphs()
		})
	})
}

func (a *attempt) busy() bool {
	for _, s := range a.sinks {
		if s.answer == nil {
			return true
		}
	}
	return false
}

func (a *attempt) close() {
	a.closed = true
	a.cleanup.run()
	for _, name := range slices.Sorted(maps.Keys(a.laps)) {
		a.laps[name].end(false, errEnded)
	}
	for _, name := range slices.SortedFunc(maps.Keys(a.inboxes), inboxName.compare) {
		a.inboxes[name].end()
	}
	a.closeGraphs()
}

func (a *attempt) closeGraphs() {
	if !a.closed || a.tasks > 0 {
		return
	}
	if a.opened.run(); len(a.graphs) == 0 {
		return
	}
	graphs := a.graphs
	a.graphs = nil
	a.n.rt.Go(func() {
		for _, g := range graphs {
			g.Close()
		}
	})
}
