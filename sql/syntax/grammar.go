package syntax

import (
	"github.com/alecthomas/participle/v2/lexer"

	ufl "github.com/pierql/pier/ufl/syntax"
)

// Statement is the whole text.
type Statement struct {
	Explain    *Explain       `parser:"@@?"`
	ShowTables bool           `parser:"( @('show' 'tables')"`
	Describe   *Describe      `parser:"| ('describe' | 'desc') @@"`
	Other      otherStatement `parser:"| @@"`
	Query      *Query         `parser:"| @@ )"`
	End        trailer        `parser:"@@?"`
}

// Explain is the EXPLAIN before a statement.
type Explain struct {
	Analyze bool `parser:"'explain' (@('analyze' | 'analyse') | (?= '(' ('analyze' | 'analyse')) '(' @('analyze' | 'analyse') ')')?"`
}

// Describe is what follows DESCRIBE.
type Describe struct {
	Query *Query `parser:"  (?= 'select' | 'with' | 'table' | 'values' | '(') @@"`
	Table *Table `parser:"| @@"`
}

// Query is a SELECT, or several combined, with the clauses that apply to them all.
type Query struct {
	With    *With           `parser:"@@?"`
	First   *Term           `parser:"@@"`
	Rest    []*SetOperation `parser:"@@*"`
	OrderBy []ufl.SortKey   `parser:"('order' 'by' @@ (',' @@)*)?"`
	Limits  []*Limit        `parser:"@@*"`
}

// With is a WITH clause.
type With struct {
	Pos       lexer.Position
	Recursive bool   `parser:"'with' ((?= 'recursive' (Word | Quoted)) @'recursive')?"`
	Tables    []*CTE `parser:"@@ (',' @@)*"`
}

// CTE is a common table expression.
type CTE struct {
	Name         ufl.Ident   `parser:"@@"`
	Columns      []ufl.Ident `parser:"('(' @@ (',' @@)* ')')? 'as'"`
	Inline       bool        `parser:"( @'not' 'materialized'"`
	Materialized bool        `parser:"| @'materialized' )?"`
	Query        *Query      `parser:"'(' @@ ')'"`
}

// SetOperation combines a term with those before it.
type SetOperation struct {
	Pos      lexer.Position
	Operator string `parser:"@('union' | 'intersect' | 'except')"`
	All      bool   `parser:"(@'all' | 'distinct')?"`
	Term     *Term  `parser:"@@"`
}

// Term is an operand of a set operation.
type Term struct {
	Pos    lexer.Position
	Select *Select `parser:"  'select' @@"`
	Values []*Row  `parser:"| 'values' @@ (',' @@)*"`
	Table  *Table  `parser:"| 'table' @@"`
	Nested *Query  `parser:"| '(' @@ ')'"`
}

// Row is a row of VALUES.
type Row struct {
	Pos   lexer.Position
	Items []ufl.Expr `parser:"'(' @@ (',' @@)* ')'"`
}

// Limit is a LIMIT, FETCH or OFFSET clause.
type Limit struct {
	Pos    lexer.Position
	Count  ufl.Expr `parser:"  'limit' ('all' | @@)"`
	Offset ufl.Expr `parser:"| 'offset' @@ ('row' | 'rows')?"`
	Fetch  *Fetch   `parser:"| 'fetch' @@"`
}

// Fetch is what follows FETCH.
type Fetch struct {
	Count    ufl.Expr `parser:"('first' | 'next') ('row' | 'rows' | @@ ('row' | 'rows'))"`
	WithTies bool     `parser:"('only' | @'with' 'ties')"`
}

// Select is what follows SELECT.
type Select struct {
	Distinct   bool           `parser:"( @'distinct'"`
	DistinctOn []ufl.Expr     `parser:"  ('on' '(' @@ (',' @@)* ')')? | 'all' )?"`
	Items      []*Item        `parser:"(@@ (',' @@)*)?"`
	From       []*From        `parser:"('from' @@ (',' @@)*)?"`
	Where      ufl.Expr       `parser:"('where' @@)?"`
	GroupByAll bool           `parser:"('group' 'by' ( @'all'"`
	GroupBy    []*Grouping    `parser:"| @@ (',' @@)* ))?"`
	Having     ufl.Expr       `parser:"('having' @@)?"`
	Windows    []*NamedWindow `parser:"('window' @@ (',' @@)*)?"`
}

// Item is an entry of the select list.
type Item struct {
	Expr  ufl.Expr   `parser:"@@"`
	Label *ufl.Label `parser:"( 'as' @@"`
	Alias *ufl.Ident `parser:"| @@ )?"`
}

// Grouping is an entry of GROUP BY. ROLLUP and CUBE are read as calls, and () has
// no field set.
type Grouping struct {
	Pos  lexer.Position
	Sets []*Grouping `parser:"  (?= 'grouping' 'sets') 'grouping' 'sets' '(' @@ (',' @@)* ')'"`
	Expr ufl.Expr    `parser:"| (?= '(' ')') '(' ')' | @@"`
}

// NamedWindow is an entry of the WINDOW clause.
type NamedWindow struct {
	Name   ufl.Ident  `parser:"@@ 'as'"`
	Window ufl.Window `parser:"@@"`
}

// From is a table and what is joined to it.
type From struct {
	First *Source `parser:"@@"`
	Joins []*Join `parser:"@@*"`
}

// Join joins a table to those before it.
type Join struct {
	Pos     lexer.Position
	Natural bool        `parser:"(?= 'join' | 'inner' | 'left' | 'right' | 'full' | 'cross' | 'natural') @'natural'?"`
	Kind    string      `parser:"(@('inner' | 'cross') | @('left' | 'right' | 'full') 'outer'?)? 'join'"`
	Right   *Source     `parser:"@@"`
	On      ufl.Expr    `parser:"( 'on' @@"`
	Using   []ufl.Ident `parser:"| 'using' '(' @@ (',' @@)* ')' )?"`
}

// Source is an operand of a join.
type Source struct {
	Pos     lexer.Position
	Lateral bool    `parser:"@'lateral'?"`
	Table   *Table  `parser:"( @@"`
	AtQuery atQuery `parser:"| @@"`
	Query   *Query  `parser:"  '(' @@ ')'"`
	Nested  *From   `parser:"| '(' @@ ')' )"`
	Alias   *Alias  `parser:"((?= 'as' | Word | Quoted) (?! 'emit' ('changes' | 'on')) @@)?"`
}

// Table names a table, with any arguments, or else gives only a path.
type Table struct {
	Name      ufl.Ident      `parser:"  @@"`
	Arguments *ufl.Arguments `parser:"  @@?"`
	Path      *ufl.Text      `parser:"| @@"`
}

// Alias renames a table, and perhaps its first columns.
type Alias struct {
	Name    ufl.Ident   `parser:"'as'? @@"`
	Columns []ufl.Label `parser:"('(' @@ (',' @@)* ')')?"`
}
