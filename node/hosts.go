package node

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

// hostsTable is the roster as a table, silent hosts included.
type hostsTable struct{ n *Node }

var hostsColumns = batch.Schema{
	{Name: "host", Type: batch.TextType},
	{Name: "labels", Type: batch.JSONType},
	{Name: "status", Type: batch.TextType},
	{Name: "last_seen", Type: batch.TimestampType},
	{Name: "version", Type: batch.TextType},
	{Name: "os", Type: batch.TextType},
	{Name: "clock_skew", Type: batch.IntervalType},
}

// hostRow is a member, and what calling it showed.
type hostRow struct {
	roster.Member
	up   bool
	skew time.Duration
}

// Info implements access.Source.
func (hostsTable) Info() access.Info {
	return access.Info{Name: "hosts", Columns: hostsColumns, ProxyOnly: true}
}

// Scan implements access.Source. It calls the hosts only for the columns that
// need it.
func (t hostsTable) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	if len(req.Args) > 0 {
		return access.Stats{}, &expr.Error{Message: "the table hosts takes no arguments"}
	}
	live := req.Columns.Index("status") >= 0 || req.Columns.Index("last_seen") >= 0 || req.Columns.Index("clock_skew") >= 0
	var rows []hostRow
	resumed := t.n.rt.Await(func(resume func()) {
		for _, m := range t.n.cfg.Members() {
			rows = append(rows, hostRow{Member: m})
		}
		if live {
			t.n.readClocks(ctx, rows, resume)
		} else {
			resume()
		}
	})
	if !resumed {
		return access.Stats{}, errEnded
	}
	return access.Stats{}, cmp.Or(ctx.Err(), emitRows(req, rows, hostRow.value))
}

// emitRows emits a table that is already in memory.
func emitRows[Row any](req *access.Request, rows []Row, value func(Row, batch.Column) batch.Value) error {
	out := batch.New(req.Columns)
	for some := range slices.Chunk(rows, req.BatchRows) {
		out.Reset(len(some))
		for c, column := range req.Columns {
			for i, row := range some {
				out.Cols[c].Set(i, value(row, column))
			}
		}
		if err := req.Emit(0, out); err != nil {
			return err
		}
	}
	return nil
}

func (h hostRow) value(column batch.Column) batch.Value {
	switch name := column.Name; {
	case name == "host":
		return batch.TextValue(h.Name)
	case name == "labels":
		return labelsValue(h.Labels)
	case name == "version":
		return batch.TextValue(h.Version)
	case name == "os":
		return batch.TextValue(h.OS)
	case name == "status" && h.up:
		return batch.TextValue("up")
	case name == "status":
		return batch.TextValue("unreachable")
	case name == "last_seen" && !h.Seen.IsZero():
		return batch.Value{Type: column.Type, Int: h.Seen.UnixNano()}
	case name == "clock_skew" && h.up:
		return batch.Value{Type: column.Type, Span: batch.Span{Nanos: int64(h.skew)}}
	default:
		return batch.NullValue(column.Type)
	}
}

func labelsValue(labels map[string]string) batch.Value {
	text := []byte{'{'}
	for i, key := range slices.Sorted(maps.Keys(labels)) {
		if i > 0 {
			text = append(text, ", "...)
		}
		text = batch.AppendJSONString(append(batch.AppendJSONString(text, key), ": "...), labels[key])
	}
	return batch.Value{Type: batch.JSONType, Str: string(text) + "}"}
}

func (n *Node) onClock(r *dht.Request) {
	r.Reply(wire.Marshal(&wire.ClockReading{Now: n.rt.Now().UnixNano()}))
}

// readClocks calls each host, a bounded number at a time, and then done.
func (n *Node) readClocks(ctx context.Context, rows []hostRow, done func()) {
	next, open := 0, 0
	var more func()
	more = func() {
		for ; next < len(rows) && open < limits.DirectCalls && ctx.Err() == nil; next++ {
			open++
			n.readClock(&rows[next], func() {
				open--
				more()
			})
		}
		if open == 0 {
			done()
		}
	}
	more()
}

// readClock takes as the skew only what the round trip cannot explain.
func (n *Node) readClock(row *hostRow, done func()) {
	sent := n.rt.Now()
	n.dht.Call(row.Peer.ID, clockService, vri.Control, nil, decodeReply(func(reading *wire.ClockReading, err error) {
		defer done()
		if err != nil {
			if heard := n.dht.LastHeard(row.Peer.ID); heard.After(row.Seen) {
				row.Seen = heard
			}
			return
		}
		theirs := time.Unix(0, reading.Now)
		row.up, row.Seen = true, n.rt.Now()
		row.skew = (min(theirs.Sub(sent), 0) + max(theirs.Sub(row.Seen), 0)).Round(time.Millisecond)
	}))
}
