package memo

import (
	"math"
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

// Layout says where a table's rows are. A published one is Replicated, or OnOwners
// by one column, by which its rows can also be looked up.
type Layout func(*logical.Scan) Distribution

// InPlace is the layout of files where they lie, and of tables as they are published.
func InPlace(scan *logical.Scan) Distribution {
	switch {
	case scan.Source == logical.Fleet:
		return Distribution{Place: OnHosts, Keys: []logical.Set{{scan.Host}}}
	case scan.Replicated:
		return Distribution{Place: Replicated}
	case scan.Source == logical.Published:
		return Distribution{Place: OnOwners, Keys: []logical.Set{{scan.Key}}}
	}
	return Distribution{Place: AtProxy}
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
	// Tee gives its input's rows, which are computed once for all that have that input.
	Tee
	// Read reads a published table.
	Read
	// Fetch joins its input, as Op says, with rows that it looks up in a published table.
	Fetch
)

// Plan is a way to compute some rows.
type Plan struct {
	Step   Step
	Op     logical.Operator
	Inputs []*Plan
	// Keys are those of a Rehash, or of a recursion on owners.
	Keys []*expr.Expr
	// Access is that of a Read or a Fetch.
	Access *Access
	// Symmetric has a join hold both its inputs.
	Symmetric bool
	// Cols is the columns that are needed of it.
	Cols  logical.Set
	Where Distribution
	// Cost is in nanoseconds, roughly, and includes the inputs'.
	Cost float64

	rows, width float64
	// varies marks rows that are made anew in each round of a recursion. They cannot
	// be sent anywhere, so a plan that does so has an infinite cost.
	varies bool
	// guesses counts the conditions of a filter or a join whose order an eddy may find.
	guesses int
}

// The costs of work, for each row or byte.
const (
	rowCost    = 5
	probeCost  = 15
	buildCost  = 50
	sortCost   = 100
	lookupCost = 500
	// byteCost is for each byte between two peers, whichever they are. It is that of
	// a shared link of 200 Mbit/s, since the network is what a fleet has least of.
	byteCost = 40
	// funnel weighs the bytes that all come to the proxy.
	funnel = 1.5

	// What an exchange costs even if it carries nothing. A rehash has every peer
	// speak to every owner.
	treeCost       = 2e5
	rehashCost     = 2e5
	rehashHostCost = 4e4
	// peerCost is for each peer that reads a published table.
	peerCost = 1e5
	// treeFanIn is about how many peers' partial results reach the proxy unmerged.
	treeFanIn = 8

	// overruled is added to a join that does not use the strategy asked for.
	overruled = 1e15
)

// peers is how many share the work on rows in a place.
func (s *search) peers(d Distribution) float64 {
	if d.spread() {
		return s.hosts
	}
	return 1
}

func (p *Plan) bytes() float64 { return p.rows * p.width }

// remote is the share of some rows that must leave their peer to reach a given one.
func (s *search) remote() float64 { return 1 - 1/s.hosts }

// teed is one reader of p's rows, which bears some of their cost.
func (p *Plan) teed(cost float64) *Plan {
	return &Plan{Step: Tee, Inputs: []*Plan{p}, Cols: p.Cols, Where: p.Where, Cost: cost, rows: p.rows, width: p.width}
}

// takesPuts reports whether rows may be rehashed into the opgraph that makes p's.
func (p *Plan) takesPuts() bool {
	switch p.Op.(type) {
	case *logical.Reuse, *logical.Recurse, *logical.Working:
		return true
	}
	return p.Step == Rehash || p.Step != Broadcast && slices.ContainsFunc(p.Inputs, (*Plan).takesPuts)
}

func (p *Plan) moved(step Step, to Distribution, cost float64) *Plan {
	if p.varies {
		cost = math.Inf(1)
	}
	return &Plan{Step: step, Inputs: []*Plan{p}, Cols: p.Cols, Where: to, Cost: p.Cost + cost, rows: p.rows, width: p.width}
}

// gather brings p's rows to the proxy.
func (s *search) gather(p *Plan) *Plan {
	if !p.Where.spread() {
		return p
	}
	return p.moved(Gather, Distribution{Place: AtProxy}, treeCost+p.bytes()*s.remote()*byteCost*funnel)
}

func (s *search) rehash(p *Plan, keys []*expr.Expr) *Plan {
	to := Distribution{Place: OnOwners, Keys: make([]logical.Set, len(keys))}
	for i, key := range keys {
		if id := logical.ColumnOf(key); id != 0 {
			to.Keys[i] = logical.Set{id}
		}
	}
	moved := p.moved(Rehash, to, rehashCost+rehashHostCost*s.hosts+p.bytes()*s.remote()*byteCost)
	moved.Keys = keys
	return moved
}

// broadcast copies rows from the proxy to every other peer.
func (s *search) broadcast(p *Plan) *Plan {
	return p.moved(Broadcast, Distribution{Place: Replicated}, treeCost+p.bytes()*byteCost*(s.hosts-1))
}
