package memo

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// hierarchical matches rows on their way to their key's owner, which then makes
// only half of a hot key's pairs.
//
// Each row takes lane 0 or 1, and goes first to the owner of its key and lane, which
// pairs the rows of that lane. From there it goes on to the key's owner, which pairs
// rows of different lanes. So each pair is made once.
func (j joinSearch) hierarchical() {
	if j.op.Kind != opgraph.Inner || j.hot == 0 && j.strategy != Hierarchical || j.out.working != nil || volatile(j.op) {
		return
	}
	// The key's owner is that of a third lane, since puts into one opgraph must be alike.
	last := logical.Int(2)
	var onTheWay, atOwner [2]*Plan
	for i, c := range []*choices{j.left, j.right} {
		arrived := j.rehash(j.withLane(c, j.lanes[i]), append(keysOf(j.equal, i), j.query.Ref(j.lanes[i])))
		onTheWay[i], atOwner[i] = arrived.teed(arrived.Cost), j.rehash(arrived.teed(0), append(keysOf(j.equal, i), last))
	}
	matching := func(lane *expr.Expr, sides [2]*Plan) *Plan {
		half := j
		half.op = &logical.Join{Kind: opgraph.Inner, On: append(slices.Clip(j.op.On), logical.Test("=", j.query.Ref(j.lanes[0]), lane))}
		p := half.plan(sides[0], sides[1])
		p.rows, p.guesses = p.rows/2, 0
		return p
	}
	lane := j.query.Ref(j.lanes[1])
	same, crossed := matching(lane, onTheWay), matching(logical.Call(batch.IntType, "-", logical.Int(1), lane), atOwner)
	union := &logical.Union{Cols: j.out.cols, From: [][]logical.ID{j.out.cols, j.out.cols}}
	// Both joins have counted the work of making all the rows.
	work := j.hot/2*j.pairCost() - j.out.rows*rowCost/j.hosts
	j.offer(Hierarchical, j.out.plan(Run, union, unkeyed(OnOwners), work, same, crossed))
}

// withLane deals c's rows into two lanes: by their addresses if they have any, since
// rows may be equal, and otherwise by all their columns.
func (j joinSearch) withLane(c *choices, lane logical.ID) *Plan {
	cols, by := c.cols, c.cols
	if c.table != nil {
		by = logical.Set{c.table.Row}
		c = j.choices(&group{cols: c.cols.Union(by), size: c.size, table: c.table})
	}
	in := c.cheapest
	number := logical.Call(batch.IntType, "&", logical.Call(batch.IntType, "hash", j.query.Refs(by)...), logical.Int(1))
	return &Plan{
		Op: &logical.Map{Items: []logical.Item{{ID: lane, Expr: number}}}, Inputs: []*Plan{in}, Where: in.Where,
		Cols: cols.Union(logical.Set{lane}),
		Cost: in.Cost + in.rows*rowCost/j.peers(in.Where), rows: in.rows, width: in.width + 2,
	}
}
