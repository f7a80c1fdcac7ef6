package exec_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
	"github.com/pierql/pier/opgraph/exec"
)

func randomEdges(r *rand.Rand, nodes, edges int) rigTable {
	table := rigTable{schema: batch.Schema{{Name: "src", Type: batch.IntType}, {Name: "dst", Type: batch.IntType}}}
	table.rows = batch.New(table.schema)
	for i := range edges {
		table.rows.AppendRow(batch.IntValue(int64(r.IntN(min(i+1, nodes)))), batch.IntValue(int64(r.IntN(nodes))))
	}
	return table
}

// reachable searches breadth first from node 0. With a depth, it follows every path so far.
func reachable(edges *batch.Batch, depth int) (found []string) {
	out, seen := map[int64][]int64{}, map[int64]bool{}
	for i, src := range edges.Cols[0].Ints {
		out[src] = append(out[src], edges.Cols[1].Ints[i])
	}
	for frontier, hops := []int64{0}, 0; frontier != nil && (depth == 0 || hops <= depth); hops++ {
		var next []int64
		for _, node := range frontier {
			if depth > 0 || !seen[node] {
				seen[node], found, next = true, append(found, fmt.Sprint(node)), append(next, out[node]...)
			}
		}
		frontier = next
	}
	slices.Sort(found)
	return found
}

func TestRecursionsMatchASearch(t *testing.T) {
	var spilled int64
	for seed, step := range []string{
		"f | join e on node = src | project dst",
		"e | join f on node = src | project dst",
		"e | right join f on node = src | select dst is not null | project dst",
		"f | full join e on node = src | select node = src | project dst",
		"e | semi join f on node = src | group by dst",
		"f | symmetric join e on node = src | project dst",
		"f | eddy select node >= 0, join e on node = src | project dst",
		"f | select node % 2 = 0 | union odd | join e on node = src | project dst; odd = f | select node % 2 = 1",
		"f | join e on node = src | semi join all on dst = k | project dst; all = e | project dst as k",
		"f | join e on node = src and node < few | project dst; e = scan t | join far",
	} {
		r := batchtest.Rand(seed)
		for _, nodes := range []int{1, 20, 1500} {
			table, sources := randomEdges(r, nodes, 3*nodes), "e = scan t"
			if strings.Contains(step, "far") {
				sources = "far = values (0) as (i) | recurse g using more | group: max(i) as few; more = receive g | select i < 5000 | project i + 1000"
			}
			text := rigLocal("f = receive f; step = " + step + ";" + sources + "; values (0), (0) as (node) | recurse f distinct using step | result")
			spilled += rigExpect(t, table, text, false, reachable(table.rows, 0))
		}
	}
	table := randomEdges(batchtest.Rand(1), 100, 400)
	rigExpect(t, table, rigLocal(`e = scan t; step = receive f | select hops < 5 | join e on node = src | project dst, hops + 1;
		values (0, 0) as (node, hops) | recurse f using step | result node`), false, reachable(table.rows, 5))
	if spilled == 0 {
		t.Error("no recursion spilled")
	}
}

func TestLongChainBuildsItsTableOnce(t *testing.T) {
	const links = 100_000
	rows, stats := rig{cores: 2}.analyze(t, rigNumbers(links), rigLocal(`f = receive f; step = scan t | join f on n = node | project n + 1;
		values (0) as (node) | recurse f distinct using step | group: count(*), max(node) | result`))
	if fmt.Sprint(rows, stats["recurse"].Counts) != "[100001|100000] [{rounds 100001}]" || stats["scan"].Rows != links || stats["join"].Rows != links {
		t.Errorf("got %v and %+v", rows, stats)
	}
}

const endless = "step = receive f | project n + 1; values (1) as (n) | recurse f using step"

func TestEndlessRecursion(t *testing.T) {
	table := rigNumbers(0)
	rigExpect(t, table, rigLocal(endless+" | limit 3 offset 1 | result"), true, []string{"2", "3", "4"})

	ctx, cancel := context.WithCancel(t.Context())
	table.scan = func(context.Context, *access.Request) error {
		go cancel()
		return nil
	}
	_, _, err := rigRun(ctx, t, rig{}.env(t, table), rigPlan(t, table.schema, rigLocal(endless+" | anti join r | result; r = scan t")))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestDistinctRowsPastTheBudget(t *testing.T) {
	_, _, err := rig{memory: 1 << 20}.run(t, rigNumbers(100), rigLocal(`step = receive f | project n + 100, s;
		scan t | project n, repeat('x', 10000) as s | recurse f distinct using step | group: count(*) | result`))
	if err == nil || !strings.Contains(err.Error(), "more than the query's memory holds") {
		t.Errorf("got %v", err)
	}
}

// fleet connects owners with channels that hold nothing, so that an owner which
// does not read while it writes, or skips a round, stalls them all.
type fleet struct {
	owners  int
	aborted chan struct{}
	abort   func()

	mu     sync.Mutex
	rounds map[[2]int]*fleetRound
}

type fleetRound struct {
	inboxes  []chan *batch.Batch
	finished int
	wrote    bool
	done     chan struct{}
}

// owner is one owner's exec.Rounds and, once it has a round, its exec.Round.
type owner struct {
	*fleet
	*fleetRound
	self int
}

var errAborted = errors.New("aborted")

func (o owner) Round(op *opgraph.Op, n int) exec.Round {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.fleetRound = o.rounds[[2]int{op.ID, n}]; o.fleetRound == nil {
		o.fleetRound = &fleetRound{done: make(chan struct{})}
		for range o.owners {
			o.inboxes = append(o.inboxes, make(chan *batch.Batch))
		}
		o.rounds[[2]int{op.ID, n}] = o.fleetRound
	}
	return o
}

func (o owner) Write(_ int, b *batch.Batch) error {
	for to, inbox := range o.inboxes {
		select {
		case inbox <- share(b, to, o.owners):
		case <-o.aborted:
			return errAborted
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.wrote = true
	return nil
}

func (o owner) Finish() (bool, error) {
	o.mu.Lock()
	if o.finished++; o.finished == o.owners {
		close(o.done)
	}
	o.mu.Unlock()
	_, err := o.wait(nil)
	return err == nil && o.wrote, err
}

func (o owner) wait(inbox chan *batch.Batch) (*batch.Batch, error) {
	select {
	case b := <-inbox:
		return b, nil
	case <-o.done:
		return nil, nil
	case <-o.aborted:
		return nil, errAborted
	}
}

func (o owner) Next(context.Context, int) (*batch.Batch, error) { return o.wait(o.inboxes[o.self]) }
func (o owner) Close()                                          {}
func (o owner) Abort()                                          { o.abort() }

// share is a copy of the rows that an owner owns, by the first column.
func share(b *batch.Batch, owner, owners int) *batch.Batch {
	hashes, own := make([]uint64, b.Rows), b.Like()
	batch.Hash(hashes, b.Cols[0])
	own.AppendSelected(b, slices.DeleteFunc(batchtest.Numbers(b.Rows), func(row int32) bool { return batch.PartitionOf(hashes[row])%owners != owner }))
	return own
}

// onOwners runs statements that end in "tree out", over the published edges.
func (r rig) onOwners(t *testing.T, edges rigTable, statements string) (rows []string, err error) {
	t.Helper()
	plan := rigPlan(t, edges.schema, "opgraph o on owners { edges = read p by src as (src bigint, dst bigint);"+statements+
		"} opgraph p on proxy { receive out | result }")
	f := &fleet{owners: max(r.peers, 1), aborted: make(chan struct{}), rounds: map[[2]int]*fleetRound{}}
	f.abort = sync.OnceFunc(func() { close(f.aborted) })
	kept, errs := make([][]*batch.Batch, f.owners), make([]error, f.owners)
	var running sync.WaitGroup
	for self := range f.owners {
		env, out := r.env(t, edges), plan.Namespaces[0]
		env.Rounds, env.Analyze = owner{fleet: f, self: self}, true
		env.Tables = &rigPublished{t: t, rigTable: rigTable{schema: edges.schema, rows: share(edges.rows, self, f.owners)}}
		running.Go(func() {
			run := exec.Start(env, out.From)
			defer run.Close()
			_, errs[self] = run.Sink(t.Context(), out.Sink, rigKeep(t, env, &kept[self]))
		})
	}
	running.Wait()
	for _, b := range slices.Concat(kept...) {
		rows = append(rows, batchtest.Rows(b)...)
	}
	slices.Sort(rows)
	return rows, errors.Join(errs...)
}

func TestRecursionsBetweenOwners(t *testing.T) {
	const (
		walk  = "step = receive f | join edges on node = src | project dst; all = values (0) as (node) | recurse f by node distinct using step;"
		again = "step2 = receive g | join edges on m = src | project dst; all2 = values (0) as (m) | recurse g by m distinct using step2;"
	)
	for seed, nodes := range []int{1, 30, 2000} {
		edges := randomEdges(batchtest.Rand(seed), nodes, 3*nodes)
		all := reachable(edges.rows, 0)
		for statements, want := range map[string][]string{
			walk + "all | tree out": all,
			walk + again + "all | symmetric join all2 on node = m | project node | tree out": all,
			// Only the owner of node 0 has a reason to read either recursion.
			walk + again + "edges | select src = 0 | project src | union all, all2 | limit 1 | select false | tree out": nil,
			walk + "all | limit 0 | tree out": nil,
			`step = receive f | select hops < 4 | join edges on node = src | project dst, hops + 1;
			edges | select src = 0 | project dst as node, 1 as hops | recurse f by node using step | project node | tree out`: reachable(edges.rows, 4)[1:],
		} {
			for _, r := range rigs {
				if got, err := r.onOwners(t, edges, statements); err != nil || !slices.Equal(got, want) {
					t.Fatalf("%+v: %s: got %d rows, want %d: %v", r, statements, len(got), len(want), err)
				}
			}
		}
	}
}

func TestFailureEndsARound(t *testing.T) {
	_, err := rig{cores: 2, peers: 3}.onOwners(t, randomEdges(batchtest.Rand(0), 1, 1),
		"step = receive f | project n + 1 + 0 / (n - 9); edges | project src as n | recurse f by n using step | tree out")
	if err == nil || !strings.Contains(err.Error(), "division by zero") {
		t.Errorf("got %v", err)
	}
}
