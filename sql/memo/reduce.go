package memo

import (
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// This file has the joins that send less than a whole side.

// fetch is the Fetch Matches join, into a published table by its key.
func (j joinSearch) fetch() {
	t := j.right.table
	if t == nil || !slices.Contains([]opgraph.JoinKind{opgraph.Inner, opgraph.Left, opgraph.Semi, opgraph.Anti}, j.op.Kind) {
		return
	}
	key, _ := j.keyOf(t.Scan)
	i := slices.IndexFunc(j.equal, func(e logical.Equality) bool { return !e.MatchesNulls && logical.ColumnOf(e.Right) == key })
	if i < 0 {
		return
	}
	equal := j.equal[i]
	rest := slices.DeleteFunc(slices.Clone(j.op.On), func(cond *expr.Expr) bool { return cond == equal.Cond })
	// The table's conditions may be what keeps the join's from failing.
	if len(t.conds) > 0 && !allSafe(rest) {
		return
	}
	op := &logical.Join{Kind: j.op.Kind, On: slices.Concat(t.conds, rest)}
	access := &Access{Table: t.Scan, By: key, Values: []*expr.Expr{equal.Left}}
	cols := j.right.cols.Union(logical.Reads(t.conds...))
	keys := max(j.valuesOf(equal.Right), 1)
	matches := t.Rows / max(keys, j.valuesOf(equal.Left))
	for _, in := range append(slices.Clip(j.left.plans), j.left.atProxy) {
		if in.Where.Place == Replicated {
			continue
		}
		peers := j.peers(in.Where)
		distinct := j.valuesAmong(equal.Left, in.rows/peers)
		if in.Where.spread() && in.Where.keepsTogether(logical.Reads(equal.Left)) {
			distinct = j.valuesAmong(equal.Left, in.rows) / peers
		}
		asked := peers * askedKeys(in.rows/peers, distinct)
		p := j.out.plan(Fetch, op, in.Where, j.fetchCost(in, access, asked, asked*matches, cols)+j.out.rows*rowCost/peers, in)
		p.Access = access
		j.offer(Fetching, p)
	}
}

// semi is the symmetric semi-join. A side that is a published table sends only what
// the join tests and each row's address, and its other columns are fetched for the
// rows that match.
func (j joinSearch) semi(sides [2]side) {
	var later [2]logical.Set
	var matched [2]float64
	cols := j.out.cols
	for i, s := range sides {
		if s.table == nil || s.keys == nil {
			continue
		}
		tested := logical.Needs(j.op).Intersect(s.cols)
		wide := s.cols.Intersect(j.out.cols).Minus(tested)
		if matched[i] = min(j.out.rows, s.rows); !j.preserves(i) {
			_, share := j.sifting(i, sides)
			matched[i] = min(j.out.rows, s.rows*share)
		}
		// As many bytes as an address must be spared.
		pays := (s.rows-matched[i]*(1-limits.SegmentReplicas/j.hosts))*j.width(wide) > s.rows*j.width(logical.Set{s.table.Row})
		if len(wide) == 0 || !pays && j.strategy != SemiJoin {
			continue
		}
		narrow := &group{cols: tested.Union(logical.Set{s.table.Row}), size: s.size, table: s.table}
		narrow.width = j.width(narrow.cols)
		sides[i].plan, later[i], cols = j.choices(narrow).cheapest, wide, cols.Minus(wide).Union(logical.Set{s.table.Row})
	}
	if later[0] == nil && later[1] == nil {
		return
	}
	p := j.together(sides)
	p.Cols = cols
	for i, s := range sides {
		if kind := opgraph.Inner; later[i] != nil {
			if j.preserves(1-i) && j.op.GivesRight() {
				kind = opgraph.Left
			}
			p = j.fetchRows(p, s.table.Scan, kind, later[i], matched[i])
		}
	}
	p.Cols, p.width = j.out.cols, j.out.width
	j.offer(SemiJoin, p)
}

// sifting finds the equality that the fewest rows of side i can meet, and their share.
func (j joinSearch) sifting(i int, sides [2]side) (keys [2]*expr.Expr, share float64) {
	share = 1
	for _, equal := range j.equal {
		pair, passes := [2]*expr.Expr{equal.Left, equal.Right}, 1.0
		if own, other := j.valuesOf(pair[i]), j.valuesOf(pair[1-i]); own > 0 && other > 0 {
			passes = j.valuesAmong(pair[1-i], sides[1-i].rows) / max(own, other)
		}
		if !equal.MatchesNulls && (keys[0] == nil || passes < share) {
			keys, share = pair, passes
		}
	}
	return keys, share
}

// What a Bloom filter takes and gives.
const (
	filterBytes    = 1.7 // for each value that it expects
	listedBytes    = 4   // for each value, from a peer that has few
	falsePositives = 0.01
	// usefulShare is the most rows that a filter may pass and be worth weighing.
	usefulShare = 0.95
)

// bloom drops, before they are rehashed, most of the rows that have no match: of one
// side, or of one and then the other.
func (j joinSearch) bloom(sides [2]side) {
	for first := range sides {
		sifted, ok := j.sift(first, sides)
		if !ok {
			continue
		}
		j.offer(Bloom, j.together(sifted))
		if sifted, ok = j.sift(1-first, sifted); ok {
			j.offer(Bloom, j.together(sifted))
		}
	}
}

// sift filters side i by the other's keys, which go up a tree and are broadcast.
func (j joinSearch) sift(i int, sides [2]side) (_ [2]side, ok bool) {
	in, by := sides[i].plan, sides[1-i].plan
	if sides[i].keys == nil || j.preserves(i) || !in.Where.spread() || in.varies || by.varies {
		return sides, false
	}
	keys, share := j.sifting(i, sides)
	if keys[0] == nil || j.strategy != Bloom && (share > usefulShare || !sides[1-i].bounded()) {
		return sides, false
	}
	// If the other side has been sifted, it has lost whole keys.
	values, room := j.valuesAmong(keys[1-i], sides[1-i].rows)*by.rows/sides[1-i].rows, 1.1
	if sides[1-i].guessed {
		room = 4
	}
	expected := min(values*room+1, limits.BloomValues)
	call := logical.Calling(j.filterColumn, "bloom_filter", keys[1-i], logical.Int(int64(expected)))
	group, peers := &logical.Group{Aggregates: []logical.Aggregate{call}}, j.peers(by.Where)

	sides[1-i].plan = by.teed(by.Cost + by.bytes()/peers)
	filter := &Plan{Op: group, Inputs: []*Plan{by.teed(0)}, Cols: logical.Set{call.ID}, Where: by.Where, Cost: by.rows * probeCost / peers, rows: 1}
	if by.Where.spread() {
		filter.Step, filter.rows = Partial, peers
		filter.width = min(expected*filterBytes, by.rows/peers*listedBytes)
		parts := j.gather(filter)
		filter = &Plan{Step: Merge, Op: group, Inputs: []*Plan{parts}, Cols: parts.Cols, Where: parts.Where, Cost: parts.Cost, rows: 1}
	}
	filter.width = expected * filterBytes
	filter = j.broadcast(filter)

	test := logical.Call(batch.BoolType, "bloom_contains", j.query.Ref(call.ID), keys[i])
	sides[i].plan = &Plan{
		Op: &logical.Join{Kind: opgraph.Semi, On: []*expr.Expr{test}}, Inputs: []*Plan{in, filter}, Cols: in.Cols, Where: in.Where,
		Cost: in.Cost + filter.Cost + in.rows*probeCost/j.hosts, rows: in.rows * min(share+falsePositives, 1), width: in.width,
	}
	return sides, true
}
