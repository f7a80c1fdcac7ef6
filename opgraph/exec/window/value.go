package window

import (
	"errors"

	"github.com/pierql/pier/opgraph/batch"
)

// noRow makes Vector.Gather give NULL.
const noRow = -1

// operand is the column of a function's i-th argument, or nil.
func (b *block) operand(f Func, i int) *batch.Vector {
	if i < len(f.Inputs) {
		return b.Cols[f.Inputs[i]]
	}
	return nil
}

// countAt reads an optional integer argument, whose default is 1.
func countAt(v *batch.Vector, row int) (n int64, null bool) {
	if v == nil {
		return 1, false
	}
	return v.Ints[row], v.IsNull(row)
}

// neighbour is lag or lead.
func (b *block) neighbour(f Func) function {
	values, offsets, defaults := b.operand(f, 0), b.operand(f, 1), b.operand(f, 2)
	direction := int64(1)
	if f.Func == "lag" {
		direction = -1
	}
	out := &batch.Vector{Type: values.Type}
	var picked []int32
	return rowwise(func(lo, hi int) (*batch.Vector, error) {
		picked = picked[:0]
		for row := lo; row < hi; row++ {
			offset, null := countAt(offsets, row)
			at := int64(row) + direction*min(max(offset, -int64(b.Rows)), int64(b.Rows))
			if partition := b.partitions[row]; null || at < int64(partition.lo) || at >= int64(partition.hi) {
				at = noRow
			}
			picked = append(picked, int32(at))
		}
		out.Gather(values, picked)
		for i, at := range picked {
			if _, null := countAt(offsets, lo+i); at == noRow && !null && defaults != nil {
				out.Set(i, defaults.Value(lo+i))
			}
		}
		return out, nil
	})
}

// nthValue is first_value, last_value or nth_value.
func (b *block) nthValue(f Func, frames []extent) function {
	values, places := b.operand(f, 0), b.operand(f, 1)
	out := &batch.Vector{Type: values.Type}
	var picked []int32
	return rowwise(func(lo, hi int) (*batch.Vector, error) {
		picked = picked[:0]
		for row := lo; row < hi; row++ {
			frame := frames[row]
			switch n, null := countAt(places, row); {
			case !null && n <= 0:
				return nil, errors.New("the second argument of nth_value must be greater than zero")
			case null || n > int64(frame.size()):
				picked = append(picked, noRow)
			case f.Func == "last_value":
				picked = append(picked, frame.hi-1)
			default:
				picked = append(picked, frame.lo+int32(n)-1)
			}
		}
		out.Gather(values, picked)
		return out, nil
	})
}
