package memo

import (
	"slices"

	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// Strategy is a way to bring the two sides of a join together.
type Strategy uint8

// The strategies that can be asked for.
const (
	Cheapest Strategy = iota
	Symmetric
	Broadcasting
	Fetching
	SemiJoin
	Bloom
	Hierarchical
)

// search finds, for each group, the cheapest plan for each distribution that its
// rows can be had in.
type search struct {
	*Memo
	layout   Layout
	strategy Strategy
	found    map[*group]*choices
	homes    map[*logical.Shared]*Plan

	// The search for a recursion's step leaves to outer whatever does not depend on
	// the working table, which is in workingPlace by its column workingKey.
	outer        *search
	workingPlace Place
	workingKey   int
}

func (m *Memo) newSearch(layout Layout, strategy Strategy) *search {
	return &search{Memo: m, layout: layout, strategy: strategy, found: map[*group]*choices{}, homes: map[*logical.Shared]*Plan{}}
}

// choices is the plans of a group.
type choices struct {
	*group
	// plans has one plan for each distribution.
	plans []*Plan
	// cheapest is the best of those that have each row once, and atProxy the best
	// way to have the rows there.
	cheapest, atProxy *Plan
}

// Best is the cheapest plan that ends at the proxy. In a fleet of one it has no
// exchange, whatever the layout.
func (m *Memo) Best(layout Layout, strategy Strategy) *Plan {
	s := m.newSearch(layout, strategy)
	best := s.choices(m.root).atProxy
	for _, home := range s.homes {
		best.Cost += home.Cost
	}
	return best
}

func (s *search) choices(g *group) *choices {
	if s.outer != nil && g.working == nil {
		return s.outer.choices(g)
	}
	c := s.found[g]
	if c != nil {
		return c
	}
	c = &choices{group: g}
	s.found[g] = c
	if g.table != nil {
		s.read(c)
	} else {
		for _, f := range g.forms {
			s.implement(c, f)
		}
	}
	for _, p := range c.plans {
		if p.Where.Place != Replicated {
			c.cheapest, c.atProxy = cheaper(c.cheapest, p), cheaper(c.atProxy, s.gather(p))
		}
	}
	return c
}

func cheaper(a, b *Plan) *Plan {
	if a == nil || b.Cost < a.Cost {
		return b
	}
	return a
}

// plan makes a plan for c's rows. work is the cost of its last step.
func (c *choices) plan(step Step, op logical.Operator, where Distribution, work float64, inputs ...*Plan) *Plan {
	for _, in := range inputs {
		work += in.Cost
	}
	return &Plan{Step: step, Op: op, Inputs: inputs, Cols: c.cols, Where: where, Cost: work, rows: c.rows, width: c.width, varies: c.working != nil}
}

// offer keeps p if it is the best for its distribution.
func (c *choices) offer(p *Plan) {
	p.Where = p.Where.within(c.cols)
	if i := slices.IndexFunc(c.plans, func(old *Plan) bool { return old.Where.equal(p.Where) }); i >= 0 {
		c.plans[i] = cheaper(c.plans[i], p)
	} else {
		c.plans = append(c.plans, p)
	}
}

// apply runs op where its input is, at some cost for each row.
func (s *search) apply(c *choices, step Step, op logical.Operator, in *Plan, each float64) *Plan {
	return c.plan(step, op, in.Where, in.rows*each/s.peers(in.Where), in)
}

func (s *search) implement(c *choices, f form) {
	if op, ok := f.op.(*logical.Recurse); ok {
		s.recurse(c, op, s.choices(f.inputs[0]), f.inputs[1])
		return
	}
	inputs := make([]*choices, len(f.inputs))
	for i, in := range f.inputs {
		inputs[i] = s.choices(in)
	}
	switch op := f.op.(type) {
	case *logical.Scan:
		s.scan(c, op)
	case *logical.Values:
		c.offer(c.plan(Run, op, Distribution{Place: AtProxy}, 0))
	case *logical.Reuse:
		s.reuse(c, op)
	case *logical.Working:
		s.working(c, op)
	case *logical.Join:
		s.join(c, op, f.equal, inputs[0], inputs[1])
	case *logical.Group:
		s.group(c, op, inputs[0])
	case *logical.Window:
		s.window(c, op, inputs[0])
	case *logical.Sort:
		s.sort(c, op, inputs[0])
	case *logical.Union:
		s.union(c, op, inputs)
	default:
		for _, in := range inputs[0].plans {
			filter, filters := op.(*logical.Filter)
			switch {
			case in.Where.Place == Replicated && volatile(op): // the peers' copies would differ
			case filters:
				c.offer(s.applyFilter(c, filter, in))
			default:
				c.offer(s.apply(c, Run, op, in, rowCost))
			}
		}
	}
}

func volatile(op logical.Operator) bool {
	return slices.ContainsFunc(logical.Exprs(op), (*expr.Expr).Volatile)
}

func (s *search) scan(c *choices, op *logical.Scan) {
	where := Distribution{Place: AtProxy}
	if s.hosts > 1 {
		where = s.layout(op)
	}
	c.offer(c.plan(Run, op, where, c.rows*rowCost/s.peers(where)))
	if where.Place == Replicated {
		c.offer(c.plan(Run, op, Distribution{Place: AtProxy}, c.rows*rowCost))
	}
}

// reuse reads a shared result at the proxy or on owners, since its readers may
// pick different hosts. They share an opgraph, into which puts must be alike, so
// nothing may count on which owner has a row.
func (s *search) reuse(c *choices, op *logical.Reuse) {
	home := s.homes[op.Shared]
	if home == nil {
		shared := s.choices(s.shared[op.Shared])
		home = shared.atProxy
		if p := shared.cheapest; p.Where.spread() && len(p.Cols) > 0 {
			if p.Where.Place == OnHosts {
				p = s.rehash(p, s.query.Refs(p.Cols))
			}
			if p.Cost+rehashCost < home.Cost {
				home = p
			}
		}
		s.homes[op.Shared] = home
	}
	p := c.plan(Run, op, home.Where, c.rows*rowCost)
	if p.Inputs = []*Plan{home}; home.Where.spread() {
		p.Where = unkeyed(OnOwners)
	}
	if p.varies {
		p.Cost += home.Cost
	}
	c.offer(p)
}

func (s *search) group(c *choices, op *logical.Group, input *choices) {
	keys := logical.SetOf(op.Keys...)
	_, known := s.groups(op.Keys)
	for _, in := range input.plans {
		if in.Where.keepsTogether(keys) {
			c.offer(s.apply(c, Run, op, in, buildCost))
			continue
		}
		if !in.Where.spread() {
			continue
		}
		partial := s.apply(c, Partial, op, in, buildCost)
		partial.Cols = keys.Union(logical.Defines(op))
		partial.rows, partial.width = min(in.rows, c.rows*s.hosts), s.width(partial.Cols)
		// On a guess the tree is the safer: it copes with many groups, only slowly.
		if known && len(keys) > 0 {
			c.offer(s.apply(c, Merge, op, s.rehash(partial, s.query.Refs(op.Keys)), buildCost))
			c.offer(s.apply(c, Run, op, s.rehash(in, s.query.Refs(op.Keys)), buildCost))
		}
		combined := *partial
		combined.rows = min(partial.rows, c.rows*treeFanIn)
		c.offer(s.apply(c, Merge, op, s.gather(&combined), buildCost))
	}
}

func (s *search) window(c *choices, op *logical.Window, input *choices) {
	var partition []logical.ID
	for _, e := range op.Partition {
		partition = append(partition, logical.ColumnOf(e))
	}
	for _, in := range input.plans {
		if in.Where.keepsTogether(logical.SetOf(partition...)) {
			c.offer(s.apply(c, Run, op, in, sortCost))
		}
	}
	c.offer(s.apply(c, Run, op, input.atProxy, sortCost))
	if in := input.cheapest; in.Where.spread() && len(op.Partition) > 0 && !slices.ContainsFunc(op.Partition, (*expr.Expr).Volatile) {
		c.offer(s.apply(c, Run, op, s.rehash(in, op.Partition), sortCost))
	}
}

// sort ends at the proxy. With a limit, each peer sends only its own first rows,
// among which the first of all must be.
func (s *search) sort(c *choices, op *logical.Sort, input *choices) {
	first := op.Limit + op.Offset
	if op.Limit < 0 || first < 0 {
		c.offer(s.apply(c, Run, op, input.atProxy, sortCost))
		return
	}
	for _, in := range input.plans {
		if in.Where.spread() {
			top := s.apply(c, Run, &logical.Sort{Keys: op.Keys, Limit: first}, in, rowCost)
			top.Cols, top.width, top.rows = in.Cols, in.width, min(in.rows, float64(first)*min(s.hosts, treeFanIn))
			in = s.gather(top)
		}
		if in.Where.Place == AtProxy {
			c.offer(s.apply(c, Run, op, in, rowCost))
		}
	}
}

// union stays on the hosts, or with the published tables, if all its inputs do.
// Otherwise those that do are united there, and travel together.
func (s *search) union(c *choices, op *logical.Union, inputs []*choices) {
	local, rest := &logical.Union{Cols: op.Cols}, &logical.Union{Cols: op.Cols}
	var staying, atProxy []*Plan
	key, rows, place := logical.SetOf(op.Cols...), 0.0, OnOwners
	if slices.ContainsFunc(inputs, func(in *choices) bool { return in.cheapest.Where.Place == OnHosts }) {
		place = OnHosts
	}
	for i, input := range inputs {
		in := input.cheapest
		if in.Where.Place != place || in.takesPuts() {
			rest.From, atProxy = append(rest.From, op.From[i]), append(atProxy, input.atProxy)
			continue
		}
		local.From, staying, rows = append(local.From, op.From[i]), append(staying, in), rows+in.rows
		key = slices.DeleteFunc(key, func(id logical.ID) bool {
			return !in.Where.Keys[0].Has(op.From[i][slices.Index(op.Cols, id)])
		})
	}
	if len(staying) > 0 {
		united := c.plan(Run, local, Distribution{Place: place, Keys: []logical.Set{key}}, 0, staying...)
		if len(atProxy) == 0 {
			c.offer(united)
			return
		}
		united.Cols, united.rows, united.varies = logical.SetOf(op.Cols...), rows, false
		rest.From, atProxy = append(rest.From, op.Cols), append(atProxy, s.gather(united))
	}
	c.offer(c.plan(Run, rest, Distribution{Place: AtProxy}, 0, atProxy...))
}
