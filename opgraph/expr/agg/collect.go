package agg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// finisher sets row i of the result from a group's rows, of which there is at
// least one. It may reorder their numbers.
type finisher func(all *batch.Batch, rows []int32, result *batch.Vector, i int) error

// collecting describes an aggregate that needs all of a group's rows.
type collecting struct {
	// skip counts the first inputs, which are constants and are not kept.
	skip int
	// keepNulls keeps the rows whose first kept input is NULL.
	keepNulls bool
	// newFinisher is called once for each accumulator.
	newFinisher func() finisher
}

func (c collecting) complete(f *Func) *Func {
	var schema batch.Schema
	for _, t := range slices.Concat(f.Args, f.Order)[c.skip:] {
		schema = append(schema, batch.Column{Type: t})
	}
	f.State = types(batch.TextType)
	f.New = func() Accumulator {
		return &collection{collecting: c, rows: batch.New(schema), finish: c.newFinisher()}
	}
	return f
}

type collection struct {
	collecting
	rows   *batch.Batch
	lists  rowLists
	finish finisher

	picked, owners []int32
}

func (a *collection) Resize(groups int) {
	a.lists.resize(groups)
	if groups == 0 {
		a.rows.Reset(0)
	}
}

func (a *collection) Footprint() int { return a.rows.Footprint() + a.lists.footprint() }

func (a *collection) Update(groups []int32, inputs []*batch.Vector) error {
	return a.add(groups, inputs[a.skip:])
}

func (a *collection) add(groups []int32, cols []*batch.Vector) error {
	from := &batch.Batch{Rows: len(groups), Cols: cols}
	if a.keepNulls || !cols[0].HasNulls() {
		a.rows.Append(from)
		a.lists.link(groups)
		return nil
	}
	a.picked, a.owners = a.picked[:0], a.owners[:0]
	for i, null := range cols[0].Nulls {
		if !null {
			a.picked, a.owners = append(a.picked, int32(i)), append(a.owners, groups[i])
		}
	}
	a.rows.AppendSelected(from, a.picked)
	a.lists.link(a.owners)
	return nil
}

func (a *collection) Merge(groups []int32, state []*batch.Vector) error {
	return decodeLists(a.rows, groups, state[0], a.add)
}

func (a *collection) State(groups []int32, state []*batch.Vector) {
	a.lists.encode(a.rows, groups, state[0])
}

func (a *collection) Result(groups []int32, result *batch.Vector) error {
	result.Reset(len(groups))
	for i, g := range groups {
		if rows := a.lists.rowsOf(g); len(rows) == 0 {
			result.SetNull(i)
		} else if err := a.finish(a.rows, rows, result, i); err != nil {
			return err
		}
	}
	return nil
}

// joiner appends the joined form of some rows.
type joiner func(dst []byte, all *batch.Batch, rows []int32) []byte

// joining makes an aggregate whose result is its rows, in order, in one string.
func (c Call) joining(f *Func, keepNulls bool, newJoiner func() joiner) *Func {
	f.Order = c.orderTypes()
	return collecting{keepNulls: keepNulls, newFinisher: func() finisher {
		var buf []byte
		join := newJoiner()
		return func(all *batch.Batch, rows []int32, result *batch.Vector, i int) error {
			c.sort(all, rows)
			if c.Distinct && len(c.Order) > 0 {
				rows = firstOfEach(all.Cols[:len(c.Args)], rows)
			}
			if buf = join(buf[:0], all, rows); len(buf) > limits.AggregateBytes {
				return fmt.Errorf("a value of %s is over the limit of %d MB", c.Name, limits.AggregateBytes>>20)
			}
			result.Strs[i] = result.KeepBytes(buf)
			return nil
		}
	}}.complete(f)
}

// sort orders rows of the arguments and the terms of the ordering.
func (c Call) sort(all *batch.Batch, rows []int32) {
	args, terms := all.Cols[:len(c.Args)], all.Cols[len(c.Args):]
	if !c.shuffled && !c.Distinct {
		args = nil
	}
	if len(args)+len(terms) == 0 {
		return
	}
	slices.SortFunc(rows, func(x, y int32) int {
		i, j := int(x), int(y)
		for t, v := range terms {
			order := batch.Compare(v, i, v, j)
			if null := v.IsNull(i) || v.IsNull(j); null && c.Order[t].NullsFirst || !null && c.Order[t].Descending {
				order = -order
			}
			if order != 0 {
				return order
			}
		}
		for _, v := range args {
			if order := compareForms(v, i, v, j); order != 0 {
				return order
			}
		}
		return i - j
	})
}

// firstOfEach drops the rows that repeat an earlier one's arguments. Under
// DISTINCT there are such rows if they differ in the terms of the ordering.
func firstOfEach(args []*batch.Vector, rows []int32) []int32 {
	compare := func(x, y int32) (order int) {
		for _, v := range args {
			order = cmp.Or(order, batch.Compare(v, int(rows[x]), v, int(rows[y])))
		}
		return order
	}
	places := make([]int32, len(rows))
	for i := range places {
		places[i] = int32(i)
	}
	slices.SortStableFunc(places, compare)
	places = slices.CompactFunc(places, func(x, y int32) bool { return compare(x, y) == 0 })
	slices.Sort(places)
	for i, place := range places {
		rows[i] = rows[place]
	}
	return rows[:len(places)]
}

func bindStringAgg(c Call) (*Func, error) {
	if !c.takes(2, batch.Text) {
		return nil, errTypes
	}
	join := func(dst []byte, all *batch.Batch, rows []int32) []byte {
		for n, row := range rows {
			if n > 0 && !all.Cols[1].IsNull(int(row)) {
				dst = append(dst, all.Cols[1].Strs[row]...)
			}
			dst = append(dst, all.Cols[0].Strs[row]...)
		}
		return dst
	}
	f := &Func{Args: types(batch.TextType, batch.TextType), Result: batch.TextType}
	return c.joining(f, false, func() joiner { return join }), nil
}

func bindArrayAgg(c Call) (*Func, error) {
	if !c.takes(1) {
		return nil, errTypes
	}
	element := typed(c.Args[0])
	if element.Kind == batch.Array {
		return nil, errors.New("array_agg cannot take arrays, since arrays have one dimension; use json_agg")
	}
	return c.joining(&Func{Args: types(element), Result: batch.ArrayOf(element)}, true, func() joiner {
		elements := &batch.Vector{Type: element}
		return func(dst []byte, all *batch.Batch, rows []int32) []byte {
			elements.Gather(all.Cols[0], rows)
			return batch.AppendArray(dst, elements)
		}
	}), nil
}

func bindJSONAgg(c Call) (*Func, error) {
	if !c.takes(1) {
		return nil, errTypes
	}
	return c.joining(&Func{Args: types(typed(c.Args[0])), Result: batch.JSONType}, true, func() joiner {
		var element []byte
		return func(dst []byte, all *batch.Batch, rows []int32) []byte {
			dst = append(dst, '[')
			for n, row := range rows {
				if n > 0 {
					dst = append(dst, ", "...)
				}
				element = all.Cols[0].AppendJSON(element[:0], int(row))
				dst = batch.AppendNormalJSON(dst, batch.View(element))
			}
			return append(dst, ']')
		}
	}), nil
}
