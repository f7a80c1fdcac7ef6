// Package opgraph holds a query plan as plain data, and checks it.
//
// A plan is one or more opgraphs. Each is a connected graph of operators that
// runs on some peers; opgraphs meet through namespaces. Columns go by name, and
// within a stream no two share one.
package opgraph

import (
	"time"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// Plan is a whole query.
type Plan struct {
	// Timeout is zero where the text gives none.
	Timeout time.Duration
	Graphs  []*Graph
}

// Placement says which peers run an opgraph.
type Placement uint8

// The placements.
const (
	// OnAll is every host that passes the opgraph's Where.
	OnAll Placement = iota
	// OnProxy is the peer that the client spoke to.
	OnProxy
	// OnOwners is the peers that own the query's hash partitions. Each runs the
	// opgraph once, over all its partitions.
	OnOwners
)

// Graph is an opgraph.
type Graph struct {
	Name string
	On   Placement
	// Where, if set, picks hosts by the columns of HostSchema. Only with OnAll.
	Where *expr.Expr
	// Alone, with OnProxy, marks an opgraph that was planned for a fleet of one
	// and takes the proxy's files for everyone's. A larger fleet refuses it.
	Alone bool
	// Sinks are the operators that end the opgraph: Tree, Put, Broadcast, Result.
	Sinks []*Op
	Pos   expr.Pos
}

// HostSchema is what Graph.Where may read.
var HostSchema = batch.Schema{{Name: "host", Type: batch.TextType}, {Name: "labels", Type: batch.JSONType}}

// Op is an operator and its inputs. Only a Tee is the input of several.
type Op struct {
	Spec   Spec
	Inputs []*Op
	Pos    expr.Pos

	// ID numbers the operator within the plan, from 0. Check sets it, to the
	// same value on every peer.
	ID int
	// Schema is the operator's output; for a sink, the rows that it sends. Check
	// sets it, leaving out the columns that nothing downstream reads where it can.
	Schema batch.Schema
}

// Namespace is where one sink's rows meet the one Receive that reads them.
type Namespace struct {
	Name         string
	From, To     *Graph
	Sink, Source *Op
}

// Table describes a table that hosts can scan.
type Table struct {
	Name string
	// Columns is nil if each file brings its own. It includes host and _file.
	Columns batch.Schema
	// Options names the options that the table takes.
	Options []string
	// ProxyOnly marks a table that is no host's own, such as hosts.
	ProxyOnly bool
}

// Catalog is what a plan is checked against.
type Catalog struct {
	Tables []Table
	// Inputs are the client's own tables, by name.
	Inputs map[string]batch.Schema
}
