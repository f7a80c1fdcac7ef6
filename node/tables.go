package node

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/published"
	"github.com/pierql/pier/published/layout"
	"github.com/pierql/pier/vri"
)

var errNoFleet = errors.New("published tables need a fleet: give --peer")

// openTable is the pinned publications of a table, ready to read on this peer.
// Queries and lookups with the same pin share one.
type openTable struct {
	n   *Node
	pin *wire.Pin
	key string

	// Once ready is notified, table or err is set, or the pin lists nothing.
	table    *layout.Table
	err      error
	done     bool
	ready    signal
	snapshot *published.Snapshot

	users  int
	linger vri.Timer
}

// openTable opens a pin, fetching from a peer the manifests that this one lacks.
// The caller releases it.
func (n *Node) openTable(pin *wire.Pin, from vri.PeerID) *openTable {
	key := string(wire.Marshal(pin))
	t := n.open[key]
	if t == nil {
		t = &openTable{n: n, pin: pin, key: key}
		n.open[key] = t
		t.start(from)
	}
	if t.users++; t.linger != nil {
		t.linger.Stop()
	}
	return t
}

func (t *openTable) start(from vri.PeerID) {
	digests := make([][32]byte, len(t.pin.Manifests))
	for i, digest := range t.pin.Manifests {
		copy(digests[i][:], digest)
	}
	switch store := t.n.cfg.Published; {
	case store == nil:
		t.finish(errNoFleet)
	case len(digests) == 0:
		t.finish(nil)
	default:
		store.Open(t.pin.Table, digests, from, func(snapshot *published.Snapshot, err error) {
			if t.snapshot = snapshot; err == nil {
				t.table, err = layout.Open(partsOf(snapshot.Publications()), segmentsOf(snapshot))
			}
			if t.finish(err); t.users == 0 {
				t.close()
			}
		})
	}
}

func partsOf(pubs []*published.Publication) []layout.Part {
	parts := make([]layout.Part, len(pubs))
	for i, pub := range pubs {
		parts[i] = layout.Part{Publisher: pub.Publisher, Manifest: pub.Manifest}
	}
	return parts
}

func segmentsOf(snapshot *published.Snapshot) layout.Segments {
	return func(ctx context.Context, publication, segment int) (io.ReaderAt, error) {
		r, err := snapshot.Segment(ctx, publication, segment)
		if errors.Is(err, published.ErrLost) {
			return nil, layout.ErrLost
		}
		return r, err
	}
}

func (t *openTable) finish(err error) {
	if t.done = true; err != nil {
		t.err = &hostError{fmt.Errorf("opening table %s: %w", t.pin.Table, err)}
		t.forget()
	}
	t.ready.notify()
}

func (t *openTable) release() {
	if t.users--; t.users == 0 {
		t.linger = t.n.rt.After(limits.OpenTableTime, t.close)
	}
}

func (t *openTable) forget() {
	if t.n.open[t.key] == t {
		delete(t.n.open, t.key)
	}
}

func (t *openTable) close() {
	if t.forget(); t.snapshot != nil {
		t.snapshot.Close()
		t.snapshot = nil
	}
}

// tables is the executor's way to the published tables of one opgraph.
type tables struct {
	a     *attempt
	graph *opgraph.Graph
}

// await returns a table once it is open. It runs in a task.
func (x tables) await(name string) (t *openTable, err error) {
	a := x.a
	resumed := a.n.rt.Await(func(resume func()) {
		if t = a.tables[name]; t == nil {
			err = fmt.Errorf("the query came without a version of table %s", name)
			resume()
			return
		}
		t.ready.when(func() bool {
			if t.done {
				err = t.err
				resume()
			}
			return t.done
		})
	})
	if !resumed {
		return nil, errEnded
	}
	return t, err
}

// Read implements exec.Tables.
func (x tables) Read(ctx context.Context, spec *opgraph.Read, columns batch.Schema, emit exec.Emit) error {
	t, err := x.await(spec.Table)
	selection, possible := selectionOf(spec)
	if err != nil || t.table == nil || !possible {
		return err
	}
	a := x.a
	var mine []int
	for _, p := range t.table.Partitions(selection) {
		if spec.Replicated || x.graph.On != opgraph.OnOwners || a.owners[a.ownerOf[p]].ID == a.n.self {
			mine = append(mine, p)
		}
	}
	if len(mine) == 0 {
		return nil
	}
	stats, err := t.table.Scan(ctx, layout.ScanRequest{
		Selection: selection, Partitions: mine, Columns: columns, Workers: a.n.rt, BatchRows: a.batchRows(), Emit: emit,
	})
	a.report(workOfRead(spec.Table, stats))
	return err
}

// report adds to what this peer's next answer says. It runs in a task, whose
// sink therefore answers only afterwards.
func (a *attempt) report(work *wire.Work) { a.n.rt.Post(func() { addWork(a.work, work) }) }

func workOfRead(table string, stats layout.Stats) *wire.Work {
	work := &wire.Work{BytesRead: stats.BytesRead}
	var lost [batch.Partitions]int64
	for _, loss := range stats.Lost {
		lost[loss.Partition] += max(loss.Rows, 1)
	}
	for p, rows := range lost {
		if rows > 0 {
			work.Lost = append(work.Lost, &wire.LostRows{Table: table, Partition: uint32(p), Rows: rows})
		}
	}
	return work
}

// selectionOf says which rows a read wants. NULL keys and bounds match nothing.
func selectionOf(spec *opgraph.Read) (selection layout.Selection, possible bool) {
	for _, key := range spec.Keys {
		if !key.Value.Null {
			selection.Keys = append(selection.Keys, key.Value)
		}
	}
	possible = spec.Keys == nil || selection.Keys != nil
	bound := func(e *expr.Expr) *batch.Value {
		if e == nil {
			return nil
		}
		possible = possible && !e.Value.Null
		return &e.Value
	}
	selection.Index, selection.Low, selection.High = spec.Index, bound(spec.Low), bound(spec.High)
	return selection, possible
}
