package opgraph

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// originColumns follow the columns of a table whose files bring their own.
var originColumns = batch.Schema{{Name: "host", Type: batch.TextType}, {Name: "_file", Type: batch.TextType}}

// source binds an operator that has no input, and returns its columns.
func (c *checker) source(op *Op) (batch.Schema, error) {
	on := c.graphOf[op].On
	switch spec := op.Spec.(type) {
	case *Scan:
		return c.bindScan(spec, on)
	case *Read:
		return spec.Columns, bindRead(spec, c.graphOf[op], expr.Scope{Now: c.now})
	case *Describe:
		_, err := c.bindTable(&spec.TableRef, on)
		return DescribeSchema, err
	case *Values:
		return c.bindValues(spec)
	case *Input:
		schema, ok := c.catalog.Inputs[spec.Name]
		switch {
		case !ok:
			return nil, fmt.Errorf("the client gave no table %q with --with%s",
				spec.Name, expr.Suggest(spec.Name, slices.Sorted(maps.Keys(c.catalog.Inputs))))
		case on != OnProxy:
			return nil, errors.New("input runs on the proxy; send its rows from there with broadcast or put")
		}
		return uniqueNames(schema)
	}
	return c.feeders(op)[0].Schema, nil
}

func (c *checker) bindScan(scan *Scan, on Placement) (batch.Schema, error) {
	table, err := c.bindTable(&scan.TableRef, on)
	switch {
	case err != nil:
		return nil, err
	case table.Columns != nil && scan.Columns != nil:
		return nil, fmt.Errorf("the columns of %s are fixed; leave out as (…)", table.Name)
	case table.Columns != nil:
		return table.Columns, nil
	case scan.Columns == nil:
		return nil, fmt.Errorf("the files of %s bring their own columns; list them, as in: as (a bigint, b text)", table.Name)
	}
	return uniqueNames(slices.Concat(scan.Columns, originColumns))
}

func (c *checker) bindTable(ref *TableRef, on Placement) (*Table, error) {
	i := slices.IndexFunc(c.catalog.Tables, func(t Table) bool { return t.Name == ref.Table })
	if i < 0 {
		if _, ok := c.catalog.Inputs[ref.Table]; ok {
			return nil, fmt.Errorf("%q is the client's own table; read it with input, on the proxy", ref.Table)
		}
		var names []string
		for _, t := range c.catalog.Tables {
			names = append(names, t.Name)
		}
		return nil, fmt.Errorf("there is no table %q%s", ref.Table, expr.Suggest(ref.Table, names))
	}
	table := &c.catalog.Tables[i]
	switch {
	case table.ProxyOnly && on != OnProxy:
		return nil, fmt.Errorf("%s can be read only on the proxy; send its rows from there with broadcast or put", table.Name)
	case on == OnOwners:
		return nil, fmt.Errorf("owners would read %s on only some hosts; read it on all, and send the rows with put", table.Name)
	}
	return table, BindTableRef(ref, table, expr.Scope{Now: c.now})
}

// BindTableRef turns a table's arguments into constants, and checks the names of
// its options.
func BindTableRef(ref *TableRef, table *Table, scope expr.Scope) (err error) {
	ref.Args, ref.Options = slices.Clone(ref.Args), slices.Clone(ref.Options)
	for i, arg := range ref.Args {
		if ref.Args[i], err = bindConstant(arg, scope, "a table's argument"); err != nil {
			return err
		}
	}
	for i := range ref.Options {
		option := &ref.Options[i]
		switch pos := option.Expr.Pos; {
		case len(table.Options) == 0:
			return expr.Errorf(pos, "%s takes no options", table.Name)
		case !slices.Contains(table.Options, option.Name):
			hint := expr.Suggest(option.Name, table.Options)
			if hint == "" {
				hint = "; it has " + strings.Join(table.Options, ", ")
			}
			return expr.Errorf(pos, "%s has no option %q%s", table.Name, option.Name, hint)
		case slices.ContainsFunc(ref.Options[:i], func(o Named) bool { return o.Name == option.Name }):
			return expr.Errorf(pos, "the option %q is given twice", option.Name)
		}
		if option.Expr, err = bindConstant(option.Expr, scope, "a table's option"); err != nil {
			return err
		}
	}
	return nil
}

// bindConstant folds e to an OpConst. what says what e is for.
func bindConstant(e *expr.Expr, scope expr.Scope, what string) (*expr.Expr, error) {
	if columns := e.Columns(); len(columns) > 0 {
		return nil, expr.Errorf(e.Pos, "%s must be a constant, but %q names a column; write text in single quotes", what, columns[0])
	}
	bound, err := expr.Bind(e, scope)
	if err != nil || bound.Op == expr.OpConst {
		return bound, err
	}
	if bound.Volatile() {
		return nil, expr.Errorf(e.Pos, "%s must be a constant, the same on every peer", what)
	}
	// Bind does not fold what fails, or is very long.
	v, err := expr.Compile(bound).Eval(&batch.Batch{Rows: 1})
	if err != nil {
		return nil, at(e.Pos, err)
	}
	constant := expr.Const(v.Value(0))
	constant.Pos = e.Pos
	return constant, nil
}

// bindConstantAs is bindConstant for a place that wants one type.
func bindConstantAs(e *expr.Expr, scope expr.Scope, want batch.Type, what string) (*expr.Expr, error) {
	if len(e.Columns()) == 0 {
		var err error
		if e, err = expr.BindAs(e, scope, want); err != nil {
			return nil, err
		}
	}
	return bindConstant(e, scope, what)
}

func (c *checker) bindValues(v *Values) (schema batch.Schema, err error) {
	scope := expr.Scope{Now: c.now}
	rows := make([][]*expr.Expr, len(v.Rows))
	for r, row := range v.Rows {
		if len(row) != len(v.Columns) {
			return nil, fmt.Errorf("row %d has %d values, but there are %d columns", r+1, len(row), len(v.Columns))
		}
		rows[r] = slices.Clone(row)
	}
	v.Columns, v.Rows = slices.Clone(v.Columns), rows
	for i := range v.Columns {
		t := &v.Columns[i].Type
		if *t == batch.NullType {
			if *t, err = commonType(rows, i, scope); err != nil {
				return nil, err
			}
		}
		for _, row := range rows {
			if row[i], err = bindConstantAs(row[i], scope, *t, "a value"); err != nil {
				return nil, err
			}
		}
	}
	return uniqueNames(v.Columns)
}

// commonType is the type of a column of Values that states none.
func commonType(rows [][]*expr.Expr, column int, scope expr.Scope) (batch.Type, error) {
	var typed []*expr.Expr
	for _, row := range rows {
		e := row[column]
		if e.Op != expr.OpString {
			var err error
			if e, err = bindConstant(e, scope, "a value"); err != nil {
				return batch.NullType, err
			}
		}
		if e.Type != batch.NullType {
			typed = append(typed, e)
		}
	}
	if len(typed) == 0 {
		return batch.NullType, nil
	}
	return expr.Unify(typed[0].Pos, typed...)
}
