package ufl

import (
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pierql/pier/ufl/syntax"
)

type query struct {
	Timeout lexer.Token `parser:"('timeout' @(Quantity | Number) ';')?"`
	Graphs  []*graph    `parser:"@@ @@*"`
}

type graph struct {
	Pos        lexer.Position
	Name       syntax.Label `parser:"'opgraph' @@ 'on'"`
	Where      syntax.Expr  `parser:"( 'all' ('where' @@)?"`
	On         []string     `parser:"| @'proxy' @'alone'? | @'owners' )"`
	Statements []*statement `parser:"'{' (@@ (';' @@?)*)? '}' ';'?"`
}

// statement is a pipeline. A word that stands alone at its start names a stream,
// since every source takes an argument.
type statement struct {
	Name   *syntax.Ident `parser:"((?= (Word | Quoted) '=') @@ '=')?"`
	Stream *syntax.Ident `parser:"( (?= (Word | Quoted) ('|' | ';' | '}')) @@"`
	Stages []*stage      `parser:"| @@ ) ('|' @@)*"`
}

// stage is one operator. The alternatives are tried in turn, so the common ones
// come first.
type stage struct {
	Pos       lexer.Position
	Scan      *scan            `parser:"  'scan' @@"`
	Select    syntax.Expr      `parser:"| 'select' @@"`
	Project   *columns         `parser:"| 'project' @@"`
	Receive   *syntax.Label    `parser:"| 'receive' @@"`
	Tree      *syntax.Label    `parser:"| 'tree' @@"`
	Result    *result          `parser:"| 'result' @@"`
	Word      string           `parser:"| @('merge' | 'distinct' | 'tee' | 'queue')"`
	Partial   *partial         `parser:"| 'partial' @@"`
	Group     *group           `parser:"| 'group' @@"`
	Sort      []syntax.SortKey `parser:"| 'sort' (@@ (',' @@)*)?"`
	Top       *top             `parser:"| 'top' @@"`
	Limit     *limit           `parser:"| 'limit' @@"`
	Put       *put             `parser:"| 'put' @@"`
	Broadcast *syntax.Label    `parser:"| 'broadcast' @@"`
	Input     *syntax.Label    `parser:"| 'input' @@"`
	Values    *values          `parser:"| 'values' @@"`
	Describe  *table           `parser:"| 'describe' @@"`
	Union     []syntax.Ident   `parser:"| 'union' @@ (',' @@)*"`
	Window    *window          `parser:"| 'window' @@"`
	Unnest    *named           `parser:"| 'unnest' @@"`
	Read      *read            `parser:"| 'read' @@"`
	Eddy      []*eddyStep      `parser:"| 'eddy' @@ (',' @@)*"`
	Recurse   *recurse         `parser:"| 'recurse' @@"`
	Join      *join            `parser:"| 'join' @@"`
	Fetch     *fetch           `parser:"| 'fetch' @@"`
	Kinded    *kinded          `parser:"| @@"`
}

type table struct {
	Name      syntax.Label      `parser:"@@"`
	Arguments *syntax.Arguments `parser:"@@?"`
}

type scan struct {
	Table  table   `parser:"@@"`
	Schema *schema `parser:"@@?"`
}

type schema struct {
	Columns []*column `parser:"'as' '(' (@@ (',' @@)*)? ')'"`
}

type column struct {
	Name syntax.Label `parser:"@@"`
	Type *syntax.Type `parser:"@@?"`
}

type values struct {
	Rows   []syntax.Arguments `parser:"(@@ (',' @@)*)?"`
	Schema *schema            `parser:"@@?"`
}

type named struct {
	Expr syntax.Expr   `parser:"@@"`
	Name *syntax.Label `parser:"('as' @@)?"`
}

// columns is a list, or () for none.
type columns struct {
	List []*named `parser:"(?= '(' ')') '(' ')' | @@ (',' @@)*"`
}

type result struct {
	Columns *columns `parser:"@@?"`
}

type partial struct {
	Group *group `parser:"'group' @@ | 'merge'"`
}

type group struct {
	Keys       []*named `parser:"('by' @@ (',' @@)*)?"`
	Aggregates []*named `parser:"(':' @@ (',' @@)*)?"`
}

type top struct {
	N    lexer.Token      `parser:"@Number"`
	Keys []syntax.SortKey `parser:"('by' @@ (',' @@)*)?"`
}

type limit struct {
	N      lexer.Token `parser:"(@Number | 'all')"`
	Offset lexer.Token `parser:"('offset' @Number)?"`
}

type put struct {
	Namespace syntax.Label  `parser:"@@"`
	Keys      []syntax.Expr `parser:"('by' @@ (',' @@)*)?"`
}

type window struct {
	Partition []syntax.Expr    `parser:"('partition' 'by' @@ (',' @@)*)?"`
	Order     []syntax.SortKey `parser:"('order' 'by' @@ (',' @@)*)?"`
	Funcs     []*named         `parser:"':' (@@ (',' @@)*)?"`
}

// kinded is a join or a fetch with a word before it.
type kinded struct {
	Kind  string `parser:"@('inner' | 'left' | 'right' | 'full' | 'semi' | 'anti' | 'mark' | 'single' | 'symmetric')"`
	Join  *join  `parser:"( 'join' @@"`
	Fetch *fetch `parser:"| 'fetch' @@ )"`
}

type eddyStep struct {
	Select syntax.Expr `parser:"  'select' @@"`
	Kind   string      `parser:"| ('join' | @('inner' | 'semi' | 'anti') 'join')"`
	Join   *join       `parser:"  @@"`
}

type recurse struct {
	Namespace syntax.Label  `parser:"@@"`
	Keys      []syntax.Expr `parser:"('by' @@ (',' @@)*)?"`
	Distinct  bool          `parser:"@'distinct'?"`
	Step      syntax.Ident  `parser:"'using' @@"`
}

type join struct {
	Right syntax.Ident  `parser:"@@"`
	On    syntax.Expr   `parser:"('on' @@)?"`
	Test  syntax.Expr   `parser:"('test' @@)?"`
	Mark  *syntax.Label `parser:"('as' @@)?"`
}
