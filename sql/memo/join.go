package memo

import (
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// joinSearch offers the ways to run one form of a join.
type joinSearch struct {
	*search
	out, left, right *choices
	op               *logical.Join
	equal            []logical.Equality
	// hot is the pairs that one key is known to make.
	hot float64
}

// side is an input of a join, as it is before the two are brought together.
type side struct {
	*choices
	plan *Plan
	// keys are what it is to be rehashed by, or nil if it stays.
	keys []*expr.Expr
}

func (s *search) join(c *choices, op *logical.Join, equal []logical.Equality, left, right *choices) {
	j := joinSearch{s, c, left, right, op, equal, s.hotPairs(equal, left.size, right.size)}
	// The row of a silent host must not depend on any peer but the proxy.
	onlyAtProxy := j.preserves(0) && left.roster || j.preserves(1) && right.roster
	// Tables that can be joined on their hosts are, however many rows that seems to make.
	if !onlyAtProxy && j.inPlace(OnHosts) {
		return
	}
	if j.offer(Cheapest, j.plan(left.atProxy, right.atProxy)); onlyAtProxy {
		return
	}
	if j.fetch(); s.hosts == 1 {
		return
	}
	if !j.preserves(1) {
		j.withWholeRight()
	}
	if len(equal) > 0 {
		j.partitioned()
		j.hierarchical()
	}
}

// preserves reports whether a row with no match may be in the output: of the left
// if i is 0, and otherwise of the right.
func (j joinSearch) preserves(i int) bool {
	if i == 0 {
		return j.op.Kind != opgraph.Inner && j.op.Kind != opgraph.Semi && j.op.Kind != opgraph.Right
	}
	return j.op.Kind == opgraph.Right || j.op.Kind == opgraph.Full
}

// withWholeRight leaves the left where it is, and gives each peer all the right.
func (j joinSearch) withWholeRight() {
	var whole *Plan
	rows := j.right.most
	if len(j.equal) == 0 {
		rows = j.right.rows // nothing but the proxy could take its place
	}
	if rows*j.right.width <= limits.SureBroadcastBytes || j.strategy == Broadcasting {
		whole = j.broadcast(j.right.atProxy)
	}
	for _, p := range j.right.plans {
		if p.Where.Place == Replicated {
			whole = cheaper(whole, p)
		}
	}
	for _, p := range j.left.plans {
		if whole != nil && (p.Where.spread() || p.Where.Place == Replicated && whole.Step != Broadcast && !volatile(j.op)) {
			j.offer(Broadcasting, j.plan(p, whole))
		}
	}
}

// partitioned brings equal keys together, moving neither side, one, or both.
func (j joinSearch) partitioned() {
	moving := func(c *choices, on []logical.Equality, i int) side { return side{c, c.cheapest, keysOf(on, i)} }
	j.rehashing(moving(j.left, j.equal, 0), moving(j.right, j.equal, 1))
	for _, r := range j.right.plans {
		if on := j.matching(Distribution{}, r.Where); on != nil && r.Where.Place == OnOwners {
			j.rehashing(moving(j.left, on, 0), side{choices: j.right, plan: r})
		}
	}
	for _, l := range j.left.plans {
		if on := j.matching(l.Where, Distribution{}); on != nil && l.Where.Place == OnOwners {
			j.rehashing(side{choices: j.left, plan: l}, moving(j.right, on, 1))
		}
	}
	j.inPlace(OnOwners)
}

// inPlace offers the plans whose sides are both in a place and spread by equal
// keys, and reports whether there are any.
func (j joinSearch) inPlace(place Place) (found bool) {
	for _, l := range j.left.plans {
		for _, r := range j.right.plans {
			if l.Where.Place == place && r.Where.Place == place && len(l.Where.Keys) == len(r.Where.Keys) && j.matching(l.Where, r.Where) != nil {
				j.offer(Symmetric, j.together([2]side{{choices: j.left, plan: l}, {choices: j.right, plan: r}}))
				found = true
			}
		}
	}
	return found
}

// rehashing offers the strategies that rehash one side or both.
func (j joinSearch) rehashing(left, right side) {
	sides := [2]side{left, right}
	j.offer(Symmetric, j.together(sides))
	j.semi(sides)
	j.bloom(sides)
}

// together rehashes the sides that are not in place, and joins them. Where both are
// on their way and neither is clearly the one to wait for, it holds both.
func (j joinSearch) together(sides [2]side) *Plan {
	const alike = 2
	var plans [2]*Plan
	even := true
	for i, s := range sides {
		if plans[i] = s.plan; s.keys != nil {
			plans[i] = j.rehash(s.plan, s.keys)
		}
		even = even && s.keys != nil && s.most*s.width/j.hosts <= limits.SymmetricJoinBytes && s.plan.bytes() <= alike*sides[1-i].plan.bytes()
	}
	p := j.plan(plans[0], plans[1])
	p.Symmetric = j.op.Kind == opgraph.Inner && !p.varies && (even || j.strategy == Symmetric)
	return p
}

// matching finds an equality for each key that the sides are spread by, or gives
// nil. A side that is not spread matches anything.
func (j joinSearch) matching(left, right Distribution) []logical.Equality {
	var on []logical.Equality
	for key := range max(len(left.Keys), len(right.Keys)) {
		i := slices.IndexFunc(j.equal, func(e logical.Equality) bool {
			return (!left.spread() || left.Keys[key].Has(logical.ColumnOf(e.Left))) &&
				(!right.spread() || right.Keys[key].Has(logical.ColumnOf(e.Right)))
		})
		if i < 0 {
			return nil
		}
		on = append(on, j.equal[i])
	}
	return on
}

func (j joinSearch) offer(strategy Strategy, p *Plan) {
	if j.strategy != Cheapest && strategy != j.strategy {
		p.Cost += overruled
	}
	j.out.offer(p)
}

// plan joins rows that are where they must be.
func (j joinSearch) plan(left, right *Plan) *Plan {
	probes := left.rows*probeCost + j.out.rows*rowCost
	if len(j.equal) == 0 && !j.indexed() {
		probes += left.rows * right.rows * rowCost
	}
	work := probes/j.peers(left.Where) + right.rows*(buildCost+right.width)/j.peers(right.Where)
	if j.hot > 0 && left.Where.keepsTogether(logical.Reads(j.equal[0].Left)) {
		work += j.hot * j.pairCost()
	}
	p := j.out.plan(Run, j.op, j.output(left.Where, right.Where), work, left, right)
	p.guesses = j.guesses()
	return p
}

// pairCost is the work that a joined row makes for its peer, in the join and after.
func (j joinSearch) pairCost() float64 { return probeCost + j.out.width }

// indexed reports whether the executor can look matches up by something other
// than the equalities in On.
func (j joinSearch) indexed() bool {
	for _, cond := range append(slices.Clip(j.op.On), j.op.In) {
		if cond != nil && slices.Contains([]string{"=", "<<", "<<=", ">>", ">>="}, cond.Name) {
			return true
		}
	}
	return false
}

// output is where the joined rows are. A key that an outer join may pad with NULL
// no longer says where its row is.
func (j joinSearch) output(left, right Distribution) Distribution {
	switch {
	case !left.spread():
		return left
	case j.op.Kind == opgraph.Full:
		return unkeyed(left.Place)
	case j.op.Kind == opgraph.Right:
		return right
	case j.op.Kind != opgraph.Inner:
		return left
	}
	left.Keys = slices.Clone(left.Keys)
	for i := range left.Keys {
		if right.spread() {
			left.Keys[i] = left.Keys[i].Union(right.Keys[i])
		}
		for _, equal := range j.equal {
			if other := logical.ColumnOf(equal.Right); other != 0 && left.Keys[i].Has(logical.ColumnOf(equal.Left)) {
				left.Keys[i] = left.Keys[i].Union(logical.Set{other})
			}
		}
	}
	return left
}
