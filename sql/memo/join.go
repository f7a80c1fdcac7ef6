package memo

import (
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/sql/logical"
)

// joinSearch offers the ways to run one form of a join.
type joinSearch struct {
	*search
	out   *choices
	op    *logical.Join
	equal []logical.Equality
}

func (s *search) join(c *choices, op *logical.Join, equal []logical.Equality, left, right *choices) {
	j := joinSearch{s, c, op, equal}
	keepsLeft := op.Kind != opgraph.Inner && op.Kind != opgraph.Semi && op.Kind != opgraph.Right
	keepsRight := op.Kind == opgraph.Right || op.Kind == opgraph.Full
	// The row of a silent host must not depend on any peer but the proxy.
	onlyAtProxy := s.hosts == 1 || keepsLeft && left.roster || keepsRight && right.roster
	// Tables that can be joined on their hosts are, however many rows that seems to make.
	if !onlyAtProxy && j.inPlace(OnHosts, left, right) {
		return
	}
	if j.offer(Cheapest, left.atProxy, right.atProxy); onlyAtProxy {
		return
	}
	if !keepsRight {
		j.withWholeRight(left, right)
	}
	if len(equal) > 0 {
		j.partitioned(left, right)
	}
}

// withWholeRight leaves the left where it is, and gives each peer all the right.
func (j joinSearch) withWholeRight(left, right *choices) {
	var whole *Plan
	rows := right.most
	if len(j.equal) == 0 {
		rows = right.rows // nothing but the proxy could take its place
	}
	if rows*right.width <= limits.SureBroadcastBytes || j.strategy == Broadcasting {
		whole = j.broadcast(right.atProxy)
	}
	for _, p := range right.plans {
		if p.Where.Place == Replicated {
			whole = cheaper(whole, p)
		}
	}
	for _, p := range left.plans {
		if whole != nil && p.Where.spread() {
			j.offer(Broadcasting, p, whole)
		}
	}
}

// partitioned brings equal keys together, moving neither side, one, or both.
func (j joinSearch) partitioned(left, right *choices) {
	leftKeys, rightKeys := sides(j.equal)
	j.offer(Symmetric, j.rehash(left.cheapest, leftKeys), j.rehash(right.cheapest, rightKeys))
	for _, r := range right.plans {
		if on := j.matching(Distribution{}, r.Where); on != nil && r.Where.Place == OnOwners {
			keys, _ := sides(on)
			j.offer(Symmetric, j.rehash(left.cheapest, keys), r)
		}
	}
	for _, l := range left.plans {
		if on := j.matching(l.Where, Distribution{}); on != nil && l.Where.Place == OnOwners {
			_, keys := sides(on)
			j.offer(Symmetric, l, j.rehash(right.cheapest, keys))
		}
	}
	j.inPlace(OnOwners, left, right)
}

// inPlace offers the plans whose sides are both in a place and spread by equal
// keys, and reports whether there are any.
func (j joinSearch) inPlace(place Place, left, right *choices) (found bool) {
	for _, l := range left.plans {
		for _, r := range right.plans {
			if l.Where.Place == place && r.Where.Place == place && len(l.Where.Keys) == len(r.Where.Keys) && j.matching(l.Where, r.Where) != nil {
				j.offer(j.strategy, l, r)
				found = true
			}
		}
	}
	return found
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

func (j joinSearch) offer(strategy Strategy, left, right *Plan) {
	probes := left.rows*probeCost + j.out.rows*rowCost
	if len(j.equal) == 0 && !j.indexed() {
		probes += left.rows * right.rows * rowCost
	}
	work := probes/j.peers(left.Where) + right.rows*(buildCost+right.width)/j.peers(right.Where)
	if j.strategy != Cheapest && strategy != j.strategy && j.hosts > 1 {
		work += overruled
	}
	j.out.offer(j.out.plan(Run, j.op, j.output(left.Where, right.Where), work, left, right))
}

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
