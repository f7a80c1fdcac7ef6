package opgraph

import (
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/opgraph/expr/agg"
)

// Spec says what an operator does. It is a pointer to one of the types below.
// Check replaces each expression with its bound form.
type Spec interface {
	// Keyword is the operator's name in UFL.
	Keyword() string
}

// TableRef names a table and its arguments: name('glob', option => value).
type TableRef struct {
	Table   string
	Args    []*expr.Expr // constants
	Options []Named      // constants
}

// Named is an expression and the name of its result.
type Named struct {
	Name string
	Expr *expr.Expr
}

// Scan reads a table on the peer where it runs.
type Scan struct {
	TableRef
	// Columns are the resolved columns of a table whose files bring their own,
	// without host and _file, which every such scan has.
	Columns batch.Schema
}

// Describe reads the columns and statistics of a table's files, as rows of
// DescribeSchema.
type Describe struct{ TableRef }

// DescribeSchema has a row for each column on each host. rows, bytes and
// distinct_values are estimates for the host's files, or NULL.
var DescribeSchema = batch.Schema{
	{Name: "position", Type: batch.IntType},
	{Name: "name", Type: batch.TextType},
	{Name: "type", Type: batch.TextType},
	{Name: "rows", Type: batch.IntType},
	{Name: "bytes", Type: batch.IntType},
	{Name: "distinct_values", Type: batch.IntType},
}

// Values gives rows of constants. There may be no rows, or no columns. Check
// gives a column of NullType the common type of its values.
type Values struct {
	Columns batch.Schema
	Rows    [][]*expr.Expr
}

// Input reads one of the client's own tables. It runs on the proxy.
type Input struct{ Name string }

// Receive reads a namespace.
type Receive struct{ Namespace string }

// Select keeps the rows for which Where is true.
type Select struct{ Where *expr.Expr }

// Project computes the output's columns.
type Project struct {
	Columns []Named
	// KeepInput puts the input's columns first, but for those whose names Columns
	// takes. Check spells them out and clears it.
	KeepInput bool
}

// Aggregate is a call of an aggregate function.
type Aggregate struct {
	Name     string // of the result
	Func     string
	Args     []*expr.Expr // none for count(*)
	Distinct bool
	Filter   *expr.Expr
	// Order is the ORDER BY within the call, or its WITHIN GROUP clause.
	Order []SortKey
	Pos   expr.Pos
	// Bound is the resolved function. Check sets it, except for the functions that
	// exist only over a window.
	Bound *agg.Func
}

// Group gives a row for each value of Keys: the keys, then the aggregates. With
// no keys it gives exactly one row. A partial Group gives the aggregates'
// states instead, which only Merge can read: for each, the columns of Bound.State.
type Group struct {
	Partial    bool
	Keys       []Named
	Aggregates []Aggregate
}

// Merge combines the rows of a partial Group and finishes them, or, if Partial,
// leaves them as states.
type Merge struct {
	Partial bool
	// Of is the partial Group upstream. Check sets it.
	Of *Group
}

// Distinct drops repeated rows.
type Distinct struct{}

// SortKey is one term of an ordering.
type SortKey struct {
	Expr       *expr.Expr
	Descending bool
	NullsFirst bool
}

// Sort orders rows. Select, Project, Limit, Unnest and Result keep the order.
type Sort struct{ Keys []SortKey }

// Top gives the first N rows of an ordering, in order.
type Top struct {
	N    int64
	Keys []SortKey
}

// Limit skips Offset rows and gives the next N, or the rest if N is negative.
type Limit struct{ N, Offset int64 }

// JoinKind says which rows a join gives.
type JoinKind uint8

// The kinds of join. Those from Semi on give each left row at most once.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	// Semi gives the left rows that have a match, and Anti those with none.
	Semi
	Anti
	// Mark gives each left row and the column Join.Mark: true if On is true for
	// some right row, else NULL if Join.In is NULL for some row that passes On,
	// else false.
	Mark
	// Single is Left, but a second match is an error: a scalar subquery.
	Single
)

// Join pairs the rows of Inputs[0], the left, with those of Inputs[1], the
// right, which it reads first and holds. The executor finds the equalities,
// IS NOT DISTINCT FROMs and network containments in On and indexes by them.
type Join struct {
	Kind JoinKind
	// On reads the left columns and then the right. Nil is true.
	On *expr.Expr
	// In, for Mark, is a further condition that a match must meet and whose
	// NULLs count: the comparison of x IN (SELECT …) or x < ANY (SELECT …).
	In   *expr.Expr
	Mark string
	// Symmetric, for an Inner join with an equality between its sides, reads both
	// inputs at once and holds both, so that rows come out before either has ended.
	Symmetric bool
}

// Union gives the rows of all its inputs, whose types match by position. The
// first input names the columns.
type Union struct{}

// Window adds a column for each function.
type Window struct {
	Partition []*expr.Expr
	Order     []SortKey
	Funcs     []WindowFunc
}

// WindowFunc is a window function, or an aggregate over a frame.
type WindowFunc struct {
	Aggregate
	// Frame is nil for the default: from the start to the current row's peers.
	Frame *Frame
}

// Frame is the rows around the current one that a window function sees.
type Frame struct {
	Unit       FrameUnit
	Start, End Bound
}

// FrameUnit is what a frame's offsets count.
type FrameUnit uint8

// The frame units.
const (
	Rows FrameUnit = iota
	Range
	Groups
)

// Bound is one end of a frame.
type Bound struct {
	Kind   BoundKind
	Offset *expr.Expr // a constant, for Preceding and Following
}

// BoundKind says where a frame ends.
type BoundKind uint8

// The kinds of bound, in order.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// Unnest repeats each row for each element of an array, which it adds as a column.
type Unnest struct{ Array Named }

// Tee lets several operators read one stream.
type Tee struct{}

// Queue takes all its input, spilling if need be, before it gives any, so what
// feeds it never waits for what follows it.
type Queue struct{}

// Tree sends rows to the proxy. After a partial Group or Merge, a Distinct, a
// Top or a Limit, the peers on the way apply that operator again.
type Tree struct{ Namespace string }

// Put sends each row to the owner of its keys' hash partition.
type Put struct {
	Namespace string
	Keys      []*expr.Expr
}

// Broadcast sends every row from the proxy to every peer that receives it.
type Broadcast struct{ Namespace string }

// Result sends rows to the client: Columns, whose names may repeat, or if that
// is nil, all of its input's.
type Result struct{ Columns []Named }
