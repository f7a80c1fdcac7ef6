// Package sql compiles PostgreSQL's SELECT to a plan of opgraphs.
package sql

import (
	"context"
	"errors"
	"time"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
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
	// Hosts is the number of hosts in the fleet.
	Hosts() int
}

// TableStats is a table's columns and estimates of its size.
type TableStats struct {
	Columns     batch.Schema
	Rows, Bytes int64
	// Distinct counts the values of each column. It is nil, or holds zero, where
	// that is not known.
	Distinct []int64
}

// Options are the settings that bear on compilation.
type Options struct {
	// Now is the value of now().
	Now time.Time
	// Join is the join setting: "symmetric" or "broadcast" asks for that strategy
	// wherever it applies.
	Join string
}

// Statement is a compiled statement.
type Statement struct {
	// Plan has not been checked.
	Plan             *opgraph.Plan
	Explain, Analyze bool
}

// Compile compiles one statement. A fault in the text is an *expr.Error.
func Compile(ctx context.Context, text string, cat Catalog, opts Options) (*Statement, error) {
	return nil, errors.New("SQL is not available in this build")
}
