// Package rewrite improves a bound query by rules that pay whatever the sizes of
// the tables.
//
// What it returns has no dependent join and no right join, and its inner joins
// are Products. No rule lets an expression that can fail see a row that
// PostgreSQL would have kept from it.
package rewrite

import (
	"slices"

	"github.com/pierql/pier/sql/logical"
)

// rules holds the query that the rules add columns to.
type rules struct{ *logical.Query }

// Apply rewrites a query.
func Apply(q *logical.Query, out logical.Output) *logical.Node {
	r := rules{q}
	wanted := logical.SetOf(out.Cols...)
	root := r.inlineSingleUses(out.Node)
	root = pruneColumns(root, wanted)
	root = everywhere(root, r.decorrelate)
	root = everywhere(root, r.postponeFailures)
	root = everywhere(root, func(n *logical.Node) *logical.Node { return r.pushFilters(n, nil) })
	root = pruneColumns(root, wanted)
	root = everywhere(root, endIdleRecursions)
	root = everywhere(root, r.groupDistinctTwice)
	return everywhere(root, r.narrowHosts)
}

// everywhere applies a rule to root and to each shared result that it reads.
func everywhere(root *logical.Node, rule func(*logical.Node) *logical.Node) *logical.Node {
	for _, shared := range root.SharedResults() {
		shared.Input = rule(shared.Input)
	}
	return rule(root)
}

// inlineSingleUses puts a shared result that has only one reader in its place,
// where filters can reach it.
func (r rules) inlineSingleUses(root *logical.Node) *logical.Node {
	readers := map[*logical.Shared]int{}
	everywhere(root, func(n *logical.Node) *logical.Node {
		n.EachReuse(func(reuse *logical.Reuse) { readers[reuse.Shared]++ })
		return n
	})
	var inline func(*logical.Node) *logical.Node
	inline = func(n *logical.Node) *logical.Node {
		reuse, ok := n.Op.(*logical.Reuse)
		if !ok || readers[reuse.Shared] > 1 || reuse.Shared.Materialized {
			return n.MapInputs(inline)
		}
		return r.inlined(reuse)
	}
	return everywhere(root, inline)
}

// inlined is a shared result under the columns of one of its readers.
func (r rules) inlined(reuse *logical.Reuse) *logical.Node {
	var renamed []logical.Item
	for i, id := range reuse.Cols {
		if id != reuse.From[i] {
			renamed = append(renamed, logical.Item{ID: id, Expr: r.Ref(reuse.From[i])})
		}
	}
	return reuse.Shared.Input.With(renamed...)
}

// split parts a list into those that pass a test and those that do not.
func split[T any](all []T, test func(T) bool) (pass, fail []T) {
	for _, x := range all {
		if test(x) {
			pass = append(pass, x)
		} else {
			fail = append(fail, x)
		}
	}
	return pass, fail
}

func every[T any](all []T, test func(T) bool) bool {
	return !slices.ContainsFunc(all, func(x T) bool { return !test(x) })
}
