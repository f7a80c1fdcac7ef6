package opgraph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/keytable"
	"github.com/pierql/pier/opgraph/expr"
)

func isHidden(c batch.Column) bool { return HiddenColumns.Index(c.Name) >= 0 }

// checkPublished checks the columns that an operator takes from a published table.
func checkPublished(table string, columns batch.Schema) error {
	if columns == nil {
		return fmt.Errorf("the columns of the published table %q are not known; list them, as in: as (a bigint, b text)", table)
	}
	for _, c := range columns {
		if at := HiddenColumns.Index(c.Name); at >= 0 && c != HiddenColumns[at] {
			return fmt.Errorf("%s is %s, not %s", c.Name, HiddenColumns[at].Type, c.Type)
		}
	}
	_, err := uniqueNames(columns)
	return err
}

// listedType is the type of a column by which rows are picked.
func listedType(columns batch.Schema, name string) (batch.Type, error) {
	at := columns.Index(name)
	if at < 0 {
		return batch.NullType, fmt.Errorf("the rows are picked by %q, which is not among the columns listed%s", name, expr.Suggest(name, columns.Names()))
	}
	return columns[at].Type, nil
}

func bindRead(r *Read, g *Graph, scope expr.Scope) error {
	if err := checkPublished(r.Table, r.Columns); err != nil {
		return err
	}
	keyed, indexed := r.Key != "", r.Index != ""
	switch {
	case keyed && indexed, (keyed || indexed) == r.Replicated:
		return fmt.Errorf("say in one way how %q is laid out: by its key, by an index, or replicated", r.Table)
	case r.Keys != nil && !keyed, (r.Low != nil || r.High != nil) && !indexed:
		return errors.New("only a read by the key takes a list of keys, and only that of an index takes bounds")
	case !r.Replicated && g.On != OnOwners && !g.Alone:
		return fmt.Errorf("%q is partitioned, so it can be read only on owners; send its rows from there with tree or put, or look them up with fetch", r.Table)
	case r.Keys != nil:
		return bindReadKeys(r, scope)
	case indexed:
		return bindReadIndex(r, scope)
	}
	return nil
}

// bindReadKeys leaves each key once, and no NULL, which equals nothing.
func bindReadKeys(r *Read, scope expr.Scope) error {
	t, err := listedType(r.Columns, r.Key)
	if err != nil {
		return err
	}
	var bound []*expr.Expr
	values := batch.NewVector(t, 0)
	for _, key := range r.Keys {
		if key, err = bindConstantAs(key, scope, t, "a key"); err != nil {
			return err
		}
		if !key.Value.Null {
			bound = append(bound, key)
			values.AppendValue(key.Value)
		}
	}
	r.Keys = []*expr.Expr{}
	for _, first := range keytable.New([]batch.Type{t}).Insert([]*batch.Vector{values}, make([]int32, len(bound))) {
		r.Keys = append(r.Keys, bound[first])
	}
	return nil
}

func bindReadIndex(r *Read, scope expr.Scope) error {
	for _, c := range r.Columns {
		if c.Name != r.Index && c.Name != RowColumn {
			return fmt.Errorf("an index has only the columns %q and %s; get %q with fetch … by %[2]s = …", r.Index, RowColumn, c.Name)
		}
	}
	for _, end := range []**expr.Expr{&r.Low, &r.High} {
		if *end == nil {
			continue
		}
		t, err := listedType(r.Columns, r.Index)
		if err != nil {
			return err
		}
		bound, err := bindConstantAs(*end, scope, t, "a bound")
		if err != nil {
			return err
		}
		if bound.Value.Null {
			return expr.Errorf((*end).Pos, "a bound cannot be NULL; leave it out for an open range")
		}
		*end = bound
	}
	return nil
}

func bindFetch(f *Fetch, scope expr.Scope) (batch.Schema, error) {
	var stored batch.Schema
	if f.Columns != nil {
		stored = make(batch.Schema, len(f.Columns))
	}
	for i, c := range f.Columns {
		stored[i] = c.Column
	}
	if err := checkPublished(f.Table, stored); err != nil {
		return nil, err
	}
	if !slices.Contains([]JoinKind{Inner, Left, Semi, Anti}, f.Kind) {
		return nil, fmt.Errorf("a fetch is inner, left, semi or anti, and cannot be %s", f.Kind)
	}
	t, err := listedType(stored, f.Column)
	if err != nil {
		return nil, err
	}
	value, err := expr.BindAs(f.Value, scope, t)
	if err != nil {
		return nil, err
	}
	f.Value = value
	var fetched batch.Schema
	for _, c := range f.Columns {
		isValue := c.Name == f.Column && value.Op == expr.OpColumn && value.Name == c.As
		if yields := isValue || isHidden(c.Column) && c.As == c.Name; !yields || scope.Columns.Index(c.As) < 0 {
			fetched = append(fetched, batch.Column{Name: c.As, Type: c.Type})
		}
	}
	join := &Join{Kind: f.Kind, On: f.On}
	schema, err := bindJoin(join, scope, fetched)
	if err == nil {
		f.On = join.On
	}
	return schema, err
}
