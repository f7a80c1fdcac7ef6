package memo

import (
	"slices"

	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// Place says which peers hold some rows.
type Place uint8

// The places.
const (
	AtProxy Place = iota
	// OnHosts is each row on the host that it came from.
	OnHosts
	// OnOwners is each row with the owner of its keys' hash.
	OnOwners
	// Replicated is all the rows on every peer.
	Replicated
)

// Distribution says where rows are.
type Distribution struct {
	Place Place
	// Keys decide which peer has a row: on hosts, the host's name alone. Each is
	// the columns that hold it, which may be none.
	Keys []logical.Set
}

// Layout says where a table's rows are.
type Layout func(*logical.Scan) Distribution

// InPlace is the layout of files that are read where they lie.
func InPlace(scan *logical.Scan) Distribution {
	if scan.Source != logical.Fleet {
		return Distribution{Place: AtProxy}
	}
	return Distribution{Place: OnHosts, Keys: []logical.Set{{scan.Host}}}
}

// spread reports whether each of several peers has some of the rows.
func (d Distribution) spread() bool { return d.Place == OnHosts || d.Place == OnOwners }

// keepsTogether reports whether rows that agree on cols are on one peer.
func (d Distribution) keepsTogether(cols logical.Set) bool {
	return d.Place == AtProxy || d.spread() && !slices.ContainsFunc(d.Keys, func(key logical.Set) bool { return !key.Meets(cols) })
}

// within forgets the columns that are not among cols.
func (d Distribution) within(cols logical.Set) Distribution {
	d.Keys = slices.Clone(d.Keys)
	for i, key := range d.Keys {
		if d.Keys[i] = key.Intersect(cols); len(d.Keys[i]) == 0 {
			return unkeyed(d.Place)
		}
	}
	return d
}

// unkeyed is rows that are spread by nothing that they still hold.
func unkeyed(place Place) Distribution { return Distribution{Place: place, Keys: []logical.Set{nil}} }

func (d Distribution) equal(other Distribution) bool {
	return d.Place == other.Place && slices.EqualFunc(d.Keys, other.Keys, slices.Equal)
}

// Step says what a node of a plan does.
type Step uint8

// The steps.
const (
	// Run applies Op. For a Reuse, the input computes the shared result, and is
	// the same plan for every reader.
	Run Step = iota
	// Partial applies a Group to each peer's rows, and Merge finishes it.
	Partial
	Merge
	// Gather sends rows to the proxy.
	Gather
	// Rehash sends rows to the owners of Keys.
	Rehash
	// Broadcast sends rows from the proxy to wherever they are joined.
	Broadcast
)

// Plan is a way to compute some rows.
type Plan struct {
	Step   Step
	Op     logical.Operator
	Keys   []*expr.Expr
	Inputs []*Plan
	// Cols is the columns that are needed of it.
	Cols  logical.Set
	Where Distribution
	// Cost is in nanoseconds, roughly, and includes the inputs'.
	Cost float64

	rows, width float64
}

// The costs of work, for each row or byte.
const (
	rowCost   = 5
	probeCost = 15
	buildCost = 50
	sortCost  = 100
	byteCost  = 4

	// What an exchange costs even if it carries nothing. A rehash has every peer
	// speak to every owner.
	treeCost       = 1e6
	rehashCost     = 1e7
	rehashHostCost = 1e5
	// treeHops is about how many times a row is sent on its way up the tree.
	treeHops = 2
	// treeFanIn is about how many peers' partial results reach the proxy unmerged.
	treeFanIn = 8

	// overruled is added to a join that does not use the strategy asked for.
	overruled = 1e14
)

// peers is how many share the work on rows in a place.
func (s *search) peers(d Distribution) float64 {
	if d.spread() {
		return s.hosts
	}
	return 1
}

func (p *Plan) bytes() float64 { return p.rows * p.width }

func (p *Plan) moved(step Step, to Distribution, cost float64) *Plan {
	return &Plan{Step: step, Inputs: []*Plan{p}, Cols: p.Cols, Where: to, Cost: p.Cost + cost, rows: p.rows, width: p.width}
}

// gather brings p's rows to the proxy.
func (s *search) gather(p *Plan) *Plan {
	if !p.Where.spread() {
		return p
	}
	return p.moved(Gather, Distribution{Place: AtProxy}, treeCost+p.bytes()*byteCost*treeHops)
}

func (s *search) rehash(p *Plan, keys []*expr.Expr) *Plan {
	to := Distribution{Place: OnOwners, Keys: make([]logical.Set, len(keys))}
	for i, key := range keys {
		if id := logical.ColumnOf(key); id != 0 {
			to.Keys[i] = logical.Set{id}
		}
	}
	moved := p.moved(Rehash, to, rehashCost+rehashHostCost*s.hosts+p.bytes()*byteCost/s.peers(p.Where))
	moved.Keys = keys
	return moved
}

// broadcast copies rows from the proxy, which sends them to a few peers that
// pass them on.
func (s *search) broadcast(p *Plan) *Plan {
	return p.moved(Broadcast, Distribution{Place: Replicated}, treeCost+p.bytes()*byteCost*min(s.hosts-1, treeFanIn))
}
