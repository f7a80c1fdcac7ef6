// Package sql compiles PostgreSQL's SELECT to a plan of opgraphs.
//
// A statement passes through the sub-packages in turn: syntax parses it, bind
// gives it the form that logical defines, rewrite improves that by rules, memo
// chooses the join order and the exchanges by cost, and lower cuts the choice into
// opgraphs.
package sql

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/bind"
	"github.com/pierql/pier/sql/logical"
	"github.com/pierql/pier/sql/lower"
	"github.com/pierql/pier/sql/memo"
	"github.com/pierql/pier/sql/rewrite"
	"github.com/pierql/pier/sql/syntax"
)

// Catalog is what the compiler may ask about a fleet and its tables.
type Catalog interface {
	// Tables lists the tables that hosts can scan.
	Tables() []opgraph.Table
	// Inputs are the client's own tables, by name. They hide those of Tables.
	Inputs() map[string]TableStats
	// Describe finds the columns of a table whose files bring their own, without
	// host and _file, and the size of those files over the whole fleet.
	Describe(ctx context.Context, ref opgraph.TableRef) (TableStats, error)
	// Published describes a published table, or gives nil if none has that name.
	// Inputs and Tables hide it.
	Published(ctx context.Context, name string) (*Published, error)
	// PublishedNames lists the published tables.
	PublishedNames(ctx context.Context) ([]string, error)
	// Hosts is the number of hosts in the fleet.
	Hosts() int
}

// TableStats is a table's Columns, and estimates of its Rows, its Bytes and the
// Distinct values of each column.
type TableStats = bind.Stats

// Published is a published table's TableStats, its Key and Indexes, and whether it
// is Replicated.
type Published = bind.Published

// Options are the settings that bear on compilation.
type Options struct {
	// Now is the value of now().
	Now time.Time
	// Join, if it is one of JoinStrategies, asks for that strategy wherever it applies.
	Join string
}

// Statement is a compiled statement.
type Statement struct {
	// Plan has not been checked.
	Plan             *opgraph.Plan
	Explain, Analyze bool
}

var strategies = map[string]memo.Strategy{
	"symmetric": memo.Symmetric, "broadcast": memo.Broadcasting, "fetch": memo.Fetching,
	"semi": memo.SemiJoin, "bloom": memo.Bloom, "hierarchical": memo.Hierarchical,
}

// JoinStrategies names the strategies that can be asked for, in order.
func JoinStrategies() []string { return slices.Sorted(maps.Keys(strategies)) }

// Compile compiles one statement. A fault in the text is an *expr.Error.
func Compile(ctx context.Context, text string, cat Catalog, opts Options) (*Statement, error) {
	parsed, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	q := &logical.Query{Now: opts.Now}
	catalog := bind.Catalog{
		Tables: cat.Tables(), Inputs: cat.Inputs(), Hosts: max(cat.Hosts(), 1),
		Describe:       func(ref opgraph.TableRef) (TableStats, error) { return cat.Describe(ctx, ref) },
		Published:      func(name string) (*Published, error) { return cat.Published(ctx, name) },
		PublishedNames: func() ([]string, error) { return cat.PublishedNames(ctx) },
	}
	var out logical.Output
	switch {
	case parsed.ShowTables:
		out, err = showTables(q, catalog)
	case parsed.Describe != nil:
		out, err = describe(q, parsed.Describe, catalog)
	default:
		out, err = bind.Query(q, parsed.Query, catalog)
	}
	if err != nil {
		return nil, err
	}

	forms, err := memo.Build(q, rewrite.Apply(q, out), logical.SetOf(out.Cols...), catalog.Hosts)
	if err != nil {
		return nil, err
	}
	plan := lower.Plan(q, forms.Best(memo.InPlace, strategies[opts.Join]), out)
	if catalog.Hosts == 1 {
		plan.Graphs[0].Alone = true
	}
	if err := checkSize(plan); err != nil {
		return nil, err
	}
	return &Statement{Plan: plan, Explain: parsed.Explain != nil, Analyze: parsed.Explain != nil && parsed.Explain.Analyze}, nil
}

// checkSize refuses what the peers would, in words about the SQL.
func checkSize(plan *opgraph.Plan) error {
	operators := 0
	plan.Walk(func(*opgraph.Graph, *opgraph.Op) { operators++ })
	if operators > limits.Operators || len(plan.Graphs) > limits.Opgraphs {
		return expr.Errorf(expr.Pos{}, "the query needs %d operators in %d opgraphs, and the limits are %d and %d; split it, or join and unite fewer tables",
			operators, len(plan.Graphs), limits.Operators, limits.Opgraphs)
	}
	return nil
}
