package opgraph

import (
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// The hidden columns of a published table.
const (
	// PublisherColumn names who published a row.
	PublisherColumn = "_publisher"
	// RowColumn tells a row from the table's others, within one query.
	RowColumn = "_row"
)

// HiddenColumns are the columns that * leaves out.
var HiddenColumns = batch.Schema{{Name: PublisherColumn, Type: batch.TextType}, {Name: RowColumn, Type: batch.IntType}}

// Read reads a published table: on each owner, the partitions that it owns, or
// anywhere, the whole of a replicated one. It states the layout that the plan
// relies on, and the proxy refuses the plan if the table has another.
type Read struct {
	Table string
	// Exactly one of Key, Index and Replicated is set.

	// Key is the column that the table is partitioned by. Keys, if not nil, are
	// constants of its type, and only the rows with those keys are read.
	Key  string
	Keys []*expr.Expr
	// Index reads that column's range index instead: the column and RowColumn, for
	// the values from Low to High inclusive. They are constants, or nil for open.
	Index      string
	Low, High  *expr.Expr
	Replicated bool

	// Columns are some of the table's, hidden ones included. Nil is unresolved.
	Columns batch.Schema
}

// Fetch is the Fetch Matches join: for each row of its input it fetches, from
// wherever they are held, the rows of a published table in which Column equals
// Value. Column is the table's key or RowColumn.
type Fetch struct {
	Table  string
	Column string
	Value  *expr.Expr
	// Kind is Inner, Left, Semi or Anti.
	Kind JoinKind
	// On, if set, is a further condition on the input's columns and the fetched.
	On *expr.Expr
	// Columns are those that may be fetched, Column among them. Nil is unresolved.
	// One that has the name of an input's column gives way to it if it is hidden,
	// or if it is Column and Value is that input's column.
	Columns []Fetched
}

// Fetched is a column of a published table, and the name that a Fetch gives it.
type Fetched struct {
	batch.Column
	As string
}

// Recurse closes a cycle through a namespace. The rows of Inputs[0] go into the
// namespace. Inputs[1], the step, reads them with a Receive, and its own rows go
// into the namespace in turn, round after round until one adds none. Recurse gives
// every row that went in.
type Recurse struct {
	Namespace string
	// Distinct drops the rows that have gone in before.
	Distinct bool
	// Keys, on owners, send each round's rows to their keys' owners, as Put does.
	// With none, each peer recurses alone.
	Keys []*expr.Expr
}

// Keyword implements Spec.
func (*Read) Keyword() string { return "read" }

// Keyword implements Spec.
func (*Fetch) Keyword() string { return "fetch" }

// Keyword implements Spec.
func (*Recurse) Keyword() string { return "recurse" }
