package memo

import (
	"math"
	"slices"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/profile"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// bound is one end of a range. It is open if it has no value.
type bound struct {
	value  *expr.Expr
	strict bool
}

// span is the range that some conditions confine a column to.
type span struct {
	column    logical.ID
	low, high bound
}

// constantFor reports whether e is a value, other than NULL, of a column's type.
func constantFor(column, e *expr.Expr) bool {
	return column.Op == expr.OpColumn && e.Op == expr.OpConst && e.Type == column.Type && !e.Value.Null
}

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// spanOf takes apart a comparison of a column with constants.
func spanOf(cond *expr.Expr) (span, bool) {
	if logical.IsCall(cond, "between") && constantFor(cond.Args[0], cond.Args[1]) && constantFor(cond.Args[0], cond.Args[2]) {
		return span{logical.ColumnOf(cond.Args[0]), bound{value: cond.Args[1]}, bound{value: cond.Args[2]}}, true
	}
	if cond.Op != expr.OpCall || mirrored[cond.Name] == "" {
		return span{}, false
	}
	operator, column, value := cond.Name, cond.Args[0], cond.Args[1]
	if column.Op == expr.OpConst {
		operator, column, value = mirrored[operator], value, column
	}
	s, end := span{column: logical.ColumnOf(column)}, bound{value, operator == "<" || operator == ">"}
	if operator[0] != '<' {
		s.low = end
	}
	if operator[0] != '>' {
		s.high = end
	}
	return s, constantFor(column, value)
}

// spansOf gives the range of each column that conds confine, and the other conditions.
func spansOf(conds []*expr.Expr) (spans []span, others []*expr.Expr) {
	at := map[logical.ID]int{}
	for _, cond := range conds {
		s, ok := spanOf(cond)
		if !ok {
			others = append(others, cond)
		} else if i, seen := at[s.column]; seen {
			spans[i].low, spans[i].high = tighter(spans[i].low, s.low, 1), tighter(spans[i].high, s.high, -1)
		} else {
			at[s.column], spans = len(spans), append(spans, s)
		}
	}
	return spans, others
}

// tighter is the greater of two bounds if sign is 1, and the lesser if it is -1.
func tighter(a, b bound, sign int) bound {
	if a.value == nil || b.value != nil && sign*batch.Compare(vectorOf(b.value), 0, vectorOf(a.value), 0) > 0 {
		return b
	}
	return a
}

func vectorOf(constant *expr.Expr) *batch.Vector {
	v := &batch.Vector{Type: constant.Type}
	v.AppendValue(constant.Value)
	return v
}

// position is where a bound lies among a profile's quantiles. open is the
// infinity on its side.
func (b bound) position(open float64) float64 {
	if b.value == nil {
		return open
	}
	switch at, ok := profile.Position(b.value.Value); {
	case !ok:
		return open
	case b.strict:
		return math.Nextafter(at, -open)
	default:
		return at
	}
}

// listedValues gives the constants that a column must be one of, if that is all
// that cond says.
func listedValues(cond *expr.Expr, column logical.ID) (values []*expr.Expr, ok bool) {
	if logical.IsCall(cond, "or") {
		for _, branch := range cond.Args {
			more, ok := listedValues(branch, column)
			if !ok {
				return nil, false
			}
			values = append(values, more...)
		}
		return values, true
	}
	if cond.Op != expr.OpCall || !slices.Contains([]string{"=", "in", "= any"}, cond.Name) {
		return nil, false
	}
	tested, values := cond.Args[0], cond.Args[1:]
	switch list := values[0]; {
	case cond.Name == "=" && tested.Op == expr.OpConst:
		tested, values = list, cond.Args[:1]
	case cond.Name == "= any" && list.Op == expr.OpConst && !list.Value.Null:
		elements := batch.Elements(list.Type, list.Value.Str)
		values = make([]*expr.Expr, elements.Len())
		for i := range values {
			values[i] = expr.Const(elements.Value(i))
		}
	}
	return values, logical.ColumnOf(tested) == column && len(values) > 0 &&
		!slices.ContainsFunc(values, func(e *expr.Expr) bool { return e.Op != expr.OpConst || e.Type != tested.Type })
}
