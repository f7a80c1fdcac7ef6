package parquet

import (
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/pierql/pier/access/table"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// bounds returns a vector of a value no greater than any in a flat field's
// chunk and one no less, or nil if they are not known.
func bounds(field *node, group *format.RowGroup) *batch.Vector {
	if field == nil || !field.isFlat() || !field.leaves[0].ordered {
		return nil
	}
	l := field.leaves[0]
	stats := &group.Columns[l.index].MetaData.Statistics
	var plain []byte
	for _, bound := range [][]byte{stats.MinValue, stats.MaxValue} {
		if bound == nil || l.width > 0 && len(bound) != l.width {
			return nil
		}
		if l.width == 0 {
			plain = le.AppendUint32(plain, uint32(len(bound)))
		}
		plain = append(plain, bound...)
	}
	v := batch.NewVector(l.typ, 2)
	if _, err := l.decode(v, plain); err != nil {
		return nil
	}
	if l.typ == batch.FloatType {
		v.Floats[1] = math.NaN() // the greatest float, which statistics leave out
		if math.IsNaN(v.Floats[0]) {
			return nil
		}
	}
	if batch.Compare(v, 0, v, 1) > 0 {
		return nil
	}
	return v
}

// mirrored is the comparison that holds with its sides swapped.
func mirrored(comparison string) string {
	switch comparison {
	case "<":
		return ">"
	case "<=":
		return ">="
	case ">":
		return "<"
	case ">=":
		return "<="
	}
	return comparison
}

// mayPass reports false only if the statistics show that no row of the group
// makes the filter true.
func (s *scan) mayPass(filter *expr.Expr, group *format.RowGroup) bool {
	if filter == nil || filter.Op != expr.OpCall {
		return true
	}
	args := filter.Args
	switch filter.Name {
	case "and":
		return !slices.ContainsFunc(args, func(e *expr.Expr) bool { return !s.mayPass(e, group) })
	case "or":
		return slices.ContainsFunc(args, func(e *expr.Expr) bool { return s.mayPass(e, group) })
	case "between":
		known := s.boundsOf(args[0], group)
		return mayHold(known, ">=", args[1]) && mayHold(known, "<=", args[2])
	case "in":
		known := s.boundsOf(args[0], group)
		return slices.ContainsFunc(args[1:], func(e *expr.Expr) bool { return mayHold(known, "=", e) })
	case "=", "<", "<=", ">", ">=":
		return mayHold(s.boundsOf(args[0], group), filter.Name, args[1]) && mayHold(s.boundsOf(args[1], group), mirrored(filter.Name), args[0])
	default:
		return true
	}
}

func (s *scan) boundsOf(e *expr.Expr, group *format.RowGroup) *batch.Vector {
	if e.Op != expr.OpColumn {
		return nil
	}
	return bounds(s.fields[e.Index], group)
}

// mayHold reports whether some value within the bounds may compare so with e.
func mayHold(known *batch.Vector, comparison string, e *expr.Expr) bool {
	if known == nil || e.Op != expr.OpConst || e.Value.Null || e.Value.Type != known.Type {
		return true
	}
	constant := e.Value.Vector()
	low, high := batch.Compare(known, 0, constant, 0), batch.Compare(known, 1, constant, 0)
	switch comparison {
	case "<":
		return low < 0
	case "<=":
		return low <= 0
	case ">":
		return high > 0
	case ">=":
		return high >= 0
	default:
		return low <= 0 && high >= 0
	}
}

// summarize estimates the distinct values of a field in a row group.
func summarize(field *node, group *format.RowGroup) table.Summary {
	s := table.Summary{Values: group.NumRows, Sum: group.NumRows}
	meta := &group.Columns[field.leaves[0].index].MetaData
	switch dictionaryBytes := meta.DataPageOffset - meta.DictionaryPageOffset; {
	case !field.isFlat():
	case meta.Statistics.DistinctCount > 0:
		s.Sum = min(s.Sum, meta.Statistics.DistinctCount)
	case field.typ == batch.BoolType:
		s.Sum = 2
	case meta.DictionaryPageOffset > 0 && dictionaryBytes > 0:
		const usualEntryBytes = 5 // once compressed
		s.Sum = min(s.Sum, 1+dictionaryBytes/usualEntryBytes)
	}
	if known := bounds(field, group); known != nil && len(known.Ints) > 0 {
		s.Low, s.High, s.Bounded = known.Ints[0], known.Ints[1], true
	}
	s.Most = s.Sum
	return s
}

// decodedBytes estimates what a field's values in a row group take once read.
func decodedBytes(field *node, group *format.RowGroup) (total int64) {
	const leastValueBytes = 8
	for _, l := range field.leaves {
		meta := &group.Columns[l.index].MetaData
		total += max(meta.TotalUncompressedSize, leastValueBytes*meta.NumValues, 0)
	}
	return total
}
