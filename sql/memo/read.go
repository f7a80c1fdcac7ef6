package memo

import (
	"math"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// table is the rows of a published table that pass some conditions, none of which
// is volatile.
type table struct {
	*logical.Scan
	conds []*expr.Expr
}

// Access says which rows a Read or a Fetch takes from a published table.
type Access struct {
	Table *logical.Scan
	// By is the key, an indexed column or Table.Row. It is zero to read the whole of a
	// replicated table.
	By logical.ID
	// Values are the keys to read, or nil for all. For a Fetch, it is the one
	// expression that gives the key.
	Values []*expr.Expr
	// Indexed reads the index on By, from Low to High where they are set.
	Indexed   bool
	Low, High *expr.Expr
}

const (
	// narrowShare is the most of a table that is worth reading through an index.
	narrowShare = 0.05
	// presumedShare is taken to lie in a bounded range that statistics say nothing of.
	presumedShare = 0.001
)

// keyOf is the column by which a table's rows can be looked up under the layout.
func (s *search) keyOf(scan *logical.Scan) (key logical.ID, replicated bool) {
	where := s.layout(scan)
	if where.Place == Replicated {
		return scan.Key, true
	}
	return where.Keys[0][0], false
}

// onOwners is where rows that are spread by some columns are.
func (s *search) onOwners(key ...logical.ID) Distribution {
	if s.hosts == 1 {
		return Distribution{Place: AtProxy}
	}
	return Distribution{Place: OnOwners, Keys: []logical.Set{key}}
}

// read offers the ways to get the rows of a published table.
func (s *search) read(c *choices) {
	t := c.table
	key, replicated := s.keyOf(t.Scan)
	if replicated && s.hosts > 1 {
		for _, place := range []Place{Replicated, AtProxy} {
			c.offer(s.filter(c, t.conds, s.reading(c, Access{}, t.conds, Distribution{Place: place}, t.Rows, 1)))
		}
	}
	for i, cond := range t.conds {
		if keys, ok := listedValues(cond, key); ok {
			rest := slices.Delete(slices.Clone(t.conds), i, i+1)
			rows := t.Rows * min(float64(len(keys))/max(s.valuesOf(s.query.Ref(key)), 1), 1)
			c.offer(s.filter(c, rest, s.reading(c, Access{By: key, Values: keys}, rest, s.onOwners(key), rows, float64(len(keys)))))
			return
		}
	}
	c.offer(s.filter(c, t.conds, s.reading(c, Access{By: key}, t.conds, s.onOwners(key), t.Rows, s.hosts)))
	spans, _ := spansOf(t.conds)
	for _, span := range spans {
		if slices.Contains(t.Indexes, span.column) {
			s.readIndex(c, span)
		}
	}
}

// reading is a Read of what c and conds need, which at most so many peers run.
func (s *search) reading(c *choices, access Access, conds []*expr.Expr, where Distribution, rows, peers float64) *Plan {
	access.Table = c.table.Scan
	p := &Plan{Step: Read, Access: &access, Where: where, Cols: c.cols.Union(logical.Reads(conds...)), rows: max(rows, 1)}
	if access.Indexed {
		p.Cols = logical.SetOf(access.By, access.Table.Row)
	}
	p.width, peers = s.width(p.Cols), min(peers, s.hosts)
	p.Cost = peers*peerCost + p.rows*(rowCost+p.width)/peers
	return p
}

// filter makes c's rows of those that may be among them.
func (s *search) filter(c *choices, conds []*expr.Expr, in *Plan) *Plan {
	if len(conds) == 0 {
		in.Cols, in.rows, in.width = c.cols, c.rows, c.width
		return in
	}
	return s.applyFilter(c, &logical.Filter{Conds: conds}, in)
}

// readIndex finds the rows in a span by an index, and fetches them either to where
// its leaves are or to the proxy.
func (s *search) readIndex(c *choices, span span) {
	t := c.table
	share, known := s.spanShare(span)
	if !known && span.low.value != nil && span.high.value != nil {
		share = presumedShare
	}
	rows := t.Rows * share
	if share > narrowShare {
		return
	}
	access := Access{By: span.column, Indexed: true, Low: span.low.value, High: span.high.value}
	entries := s.reading(c, access, nil, s.onOwners(), rows, 1+rows/limits.IndexLeafEntries)
	rest := c.cols.Union(logical.Reads(t.conds...)).Minus(entries.Cols)
	for _, p := range []*Plan{entries, s.gather(entries)} {
		if len(rest) > 0 {
			p = s.fetchRows(p, t.Scan, opgraph.Inner, rest, p.rows)
		}
		c.offer(s.filter(c, t.conds, p))
	}
}

// fetchRows adds some columns to rows that point at so many distinct rows of a table.
func (s *search) fetchRows(in *Plan, scan *logical.Scan, kind opgraph.JoinKind, cols logical.Set, distinct float64) *Plan {
	peers := s.peers(in.Where)
	asked := peers * askedKeys(in.rows/peers, distinct/peers)
	p := &Plan{
		Step: Fetch, Op: &logical.Join{Kind: kind}, Access: &Access{Table: scan, By: scan.Row, Values: []*expr.Expr{s.query.Ref(scan.Row)}},
		Inputs: []*Plan{in}, Cols: in.Cols.Union(cols), Where: in.Where, rows: in.rows, varies: in.varies,
	}
	p.width, p.Cost = s.width(p.Cols), in.Cost+s.fetchCost(in, p.Access, asked, asked, cols)
	return p
}

// askedKeys is how many keys a peer asks for, given how many distinct ones its rows
// have. It forgets them after each lookup.
func askedKeys(rows, distinct float64) float64 {
	if distinct <= limits.FetchKeys {
		return distinct
	}
	rowsInLookup := -distinct * math.Log1p(-limits.FetchKeys/distinct)
	return max(distinct, rows*limits.FetchKeys/rowsInLookup)
}

// fetchCost is that of asking for some keys, and being sent some columns of the
// rows found. Neither moves if the peer that asks holds a replica.
func (s *search) fetchCost(in *Plan, access *Access, asked, found float64, cols logical.Set) float64 {
	by := logical.Set{access.By}
	work := (asked*lookupCost + found*buildCost + in.rows*probeCost) / s.peers(in.Where)
	if _, replicated := s.keyOf(access.Table); replicated || s.hosts <= limits.SegmentReplicas {
		return work
	}
	bytes := (asked*s.width(by) + found*s.width(cols.Union(by))) * (1 - limits.SegmentReplicas/s.hosts)
	if !in.Where.spread() {
		bytes *= funnel
	}
	return work + peerCost + bytes*byteCost
}
