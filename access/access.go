// Package access is the contract between the executor and the sources of rows,
// and the reading of files that sources share. Each kind of source has its own
// folder.
//
// Every record is a row. A field that cannot be read is NULL and is counted. A
// column's value never depends on which other columns were asked for, or on
// where a file was split.
package access

import (
	"context"
	"time"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/vri"
)

// Source is a table.
type Source interface {
	// Info describes the table.
	Info() Info
	// Scan emits the table's rows. It runs as a task. Trouble with one file goes
	// in Stats.Problems and the scan goes on. An error ends it: the context's,
	// one from Emit, or a bad argument. Stats are valid even then.
	Scan(ctx context.Context, req *Request) (Stats, error)
}

// Describer is a Source that can say what its files hold without a scan. A
// source whose files bring their own columns must be one.
type Describer interface {
	// Describe uses all of req but Columns, Filter and Emit.
	Describe(ctx context.Context, req *Request) (Description, Stats, error)
}

// Info describes a table.
type Info struct {
	Name string
	// Columns is nil if each file brings its own. Otherwise it has every column,
	// host and _file included.
	Columns batch.Schema
	// Options names the options that the table takes.
	Options []string
	// ProxyOnly marks a table that is no host's own.
	ProxyOnly bool
}

// Description is what a host's files hold, united by column name. It leaves out
// host and _file. A column in which no value was seen has batch.NullType.
type Description struct {
	Columns batch.Schema
	// Rows, Bytes and Distinct (by column, or nil) are estimates; 0 is unknown.
	Rows, Bytes int64
	Distinct    []int64
}

// Host is the machine that a scan reads.
type Host struct {
	// Name is the value of the host column.
	Name string
	// Files is the only way to the machine's files.
	Files *Files
	// Zone is the zone of times that state none.
	Zone *time.Location
}

// Request is one scan.
type Request struct {
	Host    *Host
	Workers vri.Workers
	Now     time.Time

	// Args are the positional arguments: for files, globs. With none, a table
	// reads its usual places.
	Args    []batch.Value
	Options map[string]batch.Value
	// Columns are the columns to emit, in order. There may be none.
	Columns batch.Schema
	// Filter, if set, is bound to Columns, and the caller will apply it. A source
	// may use it to leave out rows that cannot pass.
	Filter *expr.Expr
	// BatchRows is the most rows that a batch may have.
	BatchRows int
	// BlockBytes, if set, replaces the usual size of the pieces that a file is
	// split into. It never changes the rows.
	BlockBytes int

	// Emit is lent a batch. Workers are numbered below Workers.Cores(); different
	// ones may call at once.
	Emit func(worker int, b *batch.Batch) error
}

// Stats says what a scan read, and what it could not.
type Stats struct {
	// Files counts the files that were read, even if empty. One that failed counts
	// only if the scan gave rows.
	Files int
	// Absent, if the source reads files and none matched, says where it looked.
	Absent string
	// BytesRead counts bytes as stored.
	BytesRead int64
	// Unreadable counts the records that were cut, or had a wanted field that
	// could not be read.
	Unreadable int64
	Problems   []Problem
}

// Problem is a file, or part of one, whose rows were not emitted.
type Problem struct {
	Kind   ProblemKind
	Path   string // as the query sees it
	Reason string
}

// ProblemKind says what a Problem means for the answer.
type ProblemKind uint8

// The kinds of problem.
const (
	// Skipped is a match that holds no records, such as a FIFO. The answer is
	// still complete.
	Skipped ProblemKind = iota
	// Denied is a path that the host's configuration or permissions forbid.
	Denied
	// Failed is a file that could not be read to its end.
	Failed
)
