package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/published/layout"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

// lookup is one worker's fetch of some keys' rows. A holder needs no part in the
// query to answer, and one that fails is replaced by another with no new attempt.
type lookup struct {
	a       *attempt
	table   *openTable
	column  batch.Column
	keys    *batch.Vector
	columns batch.Schema
	// partitions holds each key's partition.
	partitions []int

	// The rest belongs to the loop.
	failed  map[vri.PeerID]bool
	waiting []*errand
	open    int
	replied []*errand
	changed signal
	cancels cleanup
}

// errand is the keys that go to one holder.
type errand struct {
	holder vri.PeerID
	rows   []int32
	body   []byte
	skip   uint32

	reply *wire.LookedUp
	err   error
}

// Lookup implements exec.Tables.
func (x tables) Lookup(ctx context.Context, table, column string, keys *batch.Vector, columns batch.Schema, emit func(*batch.Batch) error) error {
	t, err := x.await(table)
	if err != nil || t.table == nil {
		return err
	}
	l := &lookup{
		a: x.a, table: t, column: batch.Column{Name: column, Type: keys.Type}, keys: keys, columns: columns,
		partitions: partitionsOf(column, keys), failed: map[vri.PeerID]bool{},
	}
	if column != opgraph.RowColumn {
		if schema := t.table.Schema(); schema[schema.Index(t.table.Key())].Type != keys.Type {
			return fmt.Errorf("the key of table %s is not %s", table, keys.Type)
		}
	}
	defer x.a.n.rt.Post(l.cancels.run)
	all := make([]int32, keys.Len())
	for i := range all {
		all[i] = int32(i)
	}
	return l.run(ctx, all, emit)
}

func partitionsOf(column string, keys *batch.Vector) []int {
	partitions := make([]int, keys.Len())
	if column == opgraph.RowColumn {
		for i, row := range keys.Ints {
			partitions[i] = layout.PartitionOfRow(row)
		}
		return partitions
	}
	hashes := make([]uint64, len(partitions))
	batch.Hash(hashes, keys)
	for i, hash := range hashes {
		partitions[i] = batch.PartitionOf(hash)
	}
	return partitions
}

func (l *lookup) run(ctx context.Context, rows []int32, emit func(*batch.Batch) error) error {
	own := l.dispatch(rows)
	out, buf := batch.New(l.columns), []byte(nil)
	for {
		if len(own) > 0 {
			stats, err := l.table.table.Lookup(ctx, l.column.Name, l.gather(own), l.columns, emit)
			if l.a.report(workOfRead(l.table.pin.Table, stats)); err != nil {
				return err
			}
			own = nil
		}
		e, err := l.next()
		switch {
		case e == nil || ctx.Err() != nil:
			return cmp.Or(err, ctx.Err())
		case e.err != nil && e.skip == 0:
			own = l.dispatch(e.rows)
			continue
		case e.err != nil:
			// Some of its rows are already out, so only a new attempt could replace it.
			return &lostPeerError{e.holder, e.err}
		}
		rest, err := unpack(e.reply.Rows, &buf)
		for err == nil && len(rest) > 0 {
			if rest, err = out.Decode(rest); err == nil {
				err = emit(out)
			}
		}
		if err != nil {
			return err
		}
		if e.reply.Resume > e.skip {
			l.send(&errand{holder: e.holder, rows: e.rows, skip: e.reply.Resume})
		}
	}
}

func (l *lookup) gather(rows []int32) *batch.Vector {
	keys := &batch.Vector{Type: l.keys.Type}
	keys.Gather(l.keys, rows)
	return keys
}

// dispatch sends keys to holders, and returns those that this peer looks up
// itself: it holds them, or nobody else is left to ask.
func (l *lookup) dispatch(rows []int32) (own []int32) {
	n := l.a.n
	if l.table.table.Replicated() {
		return rows
	}
	var holderOf [batch.Partitions]vri.PeerID
	vri.OnLoop(n.rt, func() {
		for _, row := range rows {
			if p := l.partitions[row]; holderOf[p] == "" {
				holderOf[p] = l.choose(n.cfg.Published.Holders(p))
			}
		}
	})
	var errands []*errand
	byHolder := map[vri.PeerID]*errand{}
	for _, row := range rows {
		holder := holderOf[l.partitions[row]]
		if holder == n.self || holder == "" {
			own = append(own, row)
			continue
		}
		if byHolder[holder] == nil {
			byHolder[holder] = &errand{holder: holder}
			errands = append(errands, byHolder[holder])
		}
		byHolder[holder].rows = append(byHolder[holder].rows, row)
	}
	for _, e := range errands {
		l.send(e)
	}
	return own
}

func (l *lookup) choose(holders []roster.Member) vri.PeerID {
	self := l.a.n.self
	usable := slices.IndexFunc(holders, func(m roster.Member) bool { return !l.failed[m.Peer.ID] })
	if usable < 0 || slices.ContainsFunc(holders, func(m roster.Member) bool { return m.Peer.ID == self }) {
		return self
	}
	return holders[usable].Peer.ID
}

func (l *lookup) send(e *errand) {
	keys := &batch.Batch{Rows: len(e.rows), Cols: []*batch.Vector{l.gather(e.rows)}}
	e.body = wire.Marshal(&wire.Lookup{
		Pin: l.table.pin, Column: wire.FromSchema(batch.Schema{l.column})[0], Keys: pack(keys.Encode(nil), true),
		Columns: wire.FromSchema(l.columns), Skip: e.skip,
	})
	l.a.n.rt.Post(func() {
		l.waiting = append(l.waiting, e)
		l.callMore()
	})
}

// callMore counts a reply as open until it is taken, which bounds the memory.
func (l *lookup) callMore() {
	for ; len(l.waiting) > 0 && l.open < limits.LookupCalls; l.open++ {
		e := l.waiting[0]
		l.waiting = l.waiting[1:]
		l.cancels.add(l.a.n.dht.Call(e.holder, lookupService, vri.Control, e.body, decodeReply(func(reply *wire.LookedUp, err error) {
			if e.reply, e.err = reply, err; err != nil {
				l.failed[e.holder] = true
			}
			l.a.work.BytesSent += int64(len(e.body) + len(reply.Rows))
			addWork(l.a.work, reply.Work)
			l.replied = append(l.replied, e)
			l.changed.notify()
		})))
	}
}

// next waits for a reply. It gives nil when none is to come.
func (l *lookup) next() (e *errand, err error) {
	err = l.changed.await(l.a.n.rt, func() (bool, error) {
		if len(l.replied) > 0 {
			e, l.replied = l.replied[0], l.replied[1:]
			l.open--
			l.callMore()
		}
		return e != nil || l.open == 0, nil
	})
	return e, err
}

func (n *Node) onLookup(r *dht.Request, ask *wire.Lookup) {
	if ask.Pin == nil || ask.Column == nil {
		r.Fail(errors.New("the lookup is malformed"))
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.OnCancel(cancel)
	t := n.openTable(ask.Pin, r.From)
	start := func() bool {
		if n.lookups >= limits.Lookups {
			return false
		}
		n.lookups++
		n.rt.Go(func() {
			reply, err := answerLookup(ctx, t, ask)
			n.rt.Post(func() {
				if err != nil {
					r.Fail(err)
				} else {
					r.Reply(reply)
				}
				cancel()
				t.release()
				n.lookups--
				n.lookupDone.notify()
			})
		})
		return true
	}
	t.ready.when(func() bool {
		if t.done {
			n.lookupDone.when(start)
		}
		return t.done
	})
}

// answerLookup gives as many batches as fit in a reply. The batches come in the
// same order each time, so the next reply can skip these. It runs in a task.
func answerLookup(ctx context.Context, t *openTable, ask *wire.Lookup) (reply []byte, err error) {
	defer recoverTo(&err)
	if t.table == nil {
		return nil, errors.Join(t.err, errors.New("the table has no rows"))
	}
	schema, err := wire.ToSchema(append([]*wire.ColumnInfo{ask.Column}, ask.Columns...))
	if err != nil {
		return nil, err
	}
	keys := batch.New(schema[:1])
	encoded, err := unpack(ask.Keys, new([]byte))
	if err == nil {
		_, err = keys.Decode(encoded)
	}
	if err != nil {
		return nil, err
	}

	var rows []byte
	var batches, resume uint32
	stats, err := t.table.Lookup(ctx, schema[0].Name, keys.Cols[0], schema[1:], func(b *batch.Batch) error {
		if len(rows) >= limits.LookupBytes {
			resume = batches
			return errEnough
		}
		if batches++; batches > ask.Skip {
			rows = b.Encode(rows)
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return wire.Marshal(&wire.LookedUp{Rows: pack(rows, true), Resume: resume, Work: workOfRead(ask.Pin.Table, stats)}), nil
}
