package node

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/published"
	"github.com/pierql/pier/published/layout"
)

// pinnedTable is a published table as it stood at one moment.
type pinnedTable struct {
	pin   *wire.Pin
	table *layout.Table
	info  *wire.PublishedTable
}

// pinTable gives nil for a table that was never published, or is forgotten.
func (n *Node) pinTable(name string, done func(*pinnedTable, error)) {
	if n.cfg.Published == nil {
		done(nil, nil)
		return
	}
	n.cfg.Published.Find(name, func(found published.Found, err error) {
		if err != nil || found.Last == nil {
			done(nil, err)
			return
		}
		t := &pinnedTable{pin: &wire.Pin{Table: name}}
		for _, pub := range found.Live {
			t.pin.Manifests = append(t.pin.Manifests, pub.Digest[:])
		}
		if last := n.lastPinned[name]; last != nil && len(found.Live) > 0 && proto.Equal(last.pin, t.pin) {
			done(last, nil)
			return
		}
		parts := partsOf(found.Live)
		if len(parts) == 0 {
			parts = []layout.Part{{Manifest: found.Last, SchemaOnly: true}}
		}
		if t.table, err = layout.Open(parts, nil); err != nil {
			done(nil, fmt.Errorf("table %s: %w", name, err))
			return
		}
		t.info = infoOf(t.table)
		if len(n.lastPinned) >= limits.PinnedTables {
			clear(n.lastPinned)
		}
		n.lastPinned[name] = t
		done(t, nil)
	})
}

func infoOf(t *layout.Table) *wire.PublishedTable {
	info := &wire.PublishedTable{Columns: wire.FromSchema(t.Schema()), Key: []byte(t.Key()), Replicated: t.Replicated()}
	for _, index := range t.Indexes() {
		info.Indexes = append(info.Indexes, []byte(index))
	}
	shape := xxh3.Hash(wire.Marshal(info))
	stats := t.Stats()
	info.Rows, info.Bytes, info.Distinct, info.ColumnBytes = stats.Rows, stats.Bytes, stats.Distinct, stats.ColumnBytes
	for _, p := range stats.Profiles {
		info.Profiles = append(info.Profiles, wire.FromProfile(p))
	}
	info.Shape = shape + uint64(bits.Len64(uint64(info.Rows)))
	return info
}

// DescribePublished tells a client what it needs to plan over a published table.
func (n *Node) DescribePublished(request *wire.TableRequest, done func(*wire.PublishedTable)) {
	timeout := min(cmp.Or(time.Duration(request.TimeoutNanos), limits.TableWait), limits.TableWait)
	timedOut := false
	timer := n.rt.After(timeout, func() {
		timedOut = true
		done(&wire.PublishedTable{Failure: fmt.Sprintf("the query timed out after %s, while looking for a published table", timeout)})
	})
	n.describePublished(request.Table, func(table *wire.PublishedTable) {
		if timer.Stop(); !timedOut {
			done(table)
		}
	})
}

func (n *Node) describePublished(name string, done func(*wire.PublishedTable)) {
	n.pinTable(name, func(t *pinnedTable, err error) {
		switch {
		case err != nil:
			done(&wire.PublishedTable{Failure: wire.Text(err.Error())})
		case t != nil:
			done(t.info)
		case n.cfg.Published == nil:
			done(&wire.PublishedTable{})
		default:
			n.cfg.Published.List(func(all []*published.Publication, _ error) {
				// The names only serve a suggestion.
				var names []string
				for _, pub := range all {
					names = append(names, pub.Manifest.Table)
				}
				slices.Sort(names)
				done(&wire.PublishedTable{Names: slices.Compact(names)})
			})
		}
	})
}

// pinTables fixes the versions that the query reads, for all its attempts.
func (p *proxy) pinTables(then func()) {
	p.pinned = map[string]*pinnedTable{}
	names := p.q.plan.published
	if len(names) == 0 {
		then()
	}
	for _, name := range names {
		p.n.pinTable(name, func(t *pinnedTable, err error) {
			switch {
			case p.done:
			case err != nil:
				p.fail(wire.End_FAILED, err.Error())
			case t == nil && p.n.cfg.Published == nil:
				p.fail(wire.End_BAD_QUERY, errNoFleet.Error())
			case t == nil:
				p.fail(wire.End_STALE, fmt.Sprintf("there is no published table %s", expr.QuoteName(name)))
			default:
				if p.pinned[name] = t; len(p.pinned) == len(names) {
					then()
				}
			}
		})
	}
}

// checkTables holds the plan to the pinned tables, and finds the partitions that
// each opgraph reads. It runs in a task.
func (p *proxy) checkTables() (status wire.End_Status, err error) {
	for _, shape := range p.q.spec.Shapes {
		if t := p.pinned[shape.Table]; t != nil && t.info.Shape != shape.Shape {
			return wire.End_STALE, fmt.Errorf("table %s has changed since the query was planned", shape.Table)
		}
	}
	p.q.plan.Plan.Walk(func(_ *opgraph.Graph, op *opgraph.Op) {
		if err == nil {
			err = p.checkUse(op.Spec)
		}
	})
	if err != nil {
		return wire.End_BAD_QUERY, err
	}
	p.partitions = map[*opgraph.Graph][]int{}
	for _, g := range p.q.plan.Plan.Graphs {
		for _, read := range p.q.plan.graphs[g].reads {
			partitions := p.partitions[g]
			if selection, possible := selectionOf(read); possible {
				partitions = append(partitions, p.pinned[read.Table].table.Partitions(selection)...)
			}
			slices.Sort(partitions)
			p.partitions[g] = slices.Compact(partitions)
		}
	}
	return wire.End_FINISHED, nil
}

func (p *proxy) checkUse(spec opgraph.Spec) error {
	var name, key string
	var columns batch.Schema
	switch spec := spec.(type) {
	case *opgraph.Read:
		name, key, columns = spec.Table, spec.Key, spec.Columns
		switch t := p.pinned[name].table; {
		case spec.Replicated && !t.Replicated():
			return fmt.Errorf("table %s is not replicated", name)
		case spec.Index != "" && !slices.Contains(t.Indexes(), spec.Index):
			return fmt.Errorf("table %s has no index on %s%s", name, spec.Index, expr.Suggest(spec.Index, t.Indexes()))
		}
	case *opgraph.Fetch:
		if name = spec.Table; spec.Column != opgraph.RowColumn {
			key = spec.Column
		}
		for _, c := range spec.Columns {
			columns = append(columns, c.Column)
		}
	default:
		return nil
	}
	t := p.pinned[name].table
	if key != "" && key != t.Key() {
		return fmt.Errorf("table %s is partitioned by %s, not %s", name, t.Key(), key)
	}
	all := append(slices.Clone(t.Schema()), opgraph.HiddenColumns...)
	for _, c := range columns {
		switch i := all.Index(c.Name); {
		case i < 0:
			return fmt.Errorf("table %s has no column %q%s", name, c.Name, expr.Suggest(c.Name, all.Names()))
		case all[i].Type != c.Type:
			return fmt.Errorf("column %q of table %s is %s, not %s", c.Name, name, all[i].Type, c.Type)
		}
	}
	return nil
}
