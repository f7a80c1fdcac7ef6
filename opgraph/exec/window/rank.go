package window

import (
	"errors"

	"github.com/pierql/pier/opgraph/batch"
)

// rowwise is a function whose values each take little memory.
type rowwise func(lo, hi int) (*batch.Vector, error)

func (rowwise) reach(_, hi int) int                        { return hi }
func (f rowwise) values(lo, hi int) (*batch.Vector, error) { return f(lo, hi) }

func integers(value func(row int) int32) function {
	out := &batch.Vector{Type: batch.IntType}
	return rowwise(func(lo, hi int) (*batch.Vector, error) {
		out.Reset(hi - lo)
		for i := range out.Ints {
			out.Ints[i] = int64(value(lo + i))
		}
		return out, nil
	})
}

func fractions(value func(row int) (part, whole int32)) function {
	out := &batch.Vector{Type: batch.FloatType}
	return rowwise(func(lo, hi int) (*batch.Vector, error) {
		out.Reset(hi - lo)
		for i := range out.Floats {
			part, whole := value(lo + i)
			out.Floats[i] = float64(part) / float64(max(whole, 1))
		}
		return out, nil
	})
}

// ranking is the function that depends only on a row's place, or nil if f is not one.
func (b *block) ranking(f Func) function {
	switch f.Func {
	case "row_number":
		return integers(func(row int) int32 { return int32(row) - b.partitions[row].lo + 1 })
	case "rank":
		return integers(func(row int) int32 { return b.peers(row).lo - b.partitions[row].lo + 1 })
	case "dense_rank":
		return integers(func(row int) int32 { return b.group[row] - b.group[b.partitions[row].lo] + 1 })
	case "percent_rank":
		return fractions(func(row int) (int32, int32) {
			return b.peers(row).lo - b.partitions[row].lo, b.partitions[row].size() - 1
		})
	case "cume_dist":
		return fractions(func(row int) (int32, int32) { return b.peers(row).hi - b.partitions[row].lo, b.partitions[row].size() })
	case "ntile":
		return b.ntile(b.Cols[f.Inputs[0]])
	}
	return nil
}

// ntile takes its number of buckets from each partition's first row. The first
// buckets take the rows that are left over.
func (b *block) ntile(buckets *batch.Vector) function {
	out := &batch.Vector{Type: batch.IntType}
	return rowwise(func(lo, hi int) (*batch.Vector, error) {
		out.Reset(hi - lo)
		for i := range out.Ints {
			partition := b.partitions[lo+i]
			if buckets.IsNull(int(partition.lo)) {
				out.SetNull(i)
				continue
			}
			n := buckets.Ints[partition.lo]
			if n <= 0 {
				return nil, errors.New("the argument of ntile must be greater than zero")
			}
			place, size, larger := int64(lo+i)-int64(partition.lo), int64(partition.size())/n, int64(partition.size())%n
			if place < larger*(size+1) {
				out.Ints[i] = place/(size+1) + 1
			} else {
				out.Ints[i] = (place-larger)/size + 1
			}
		}
		return out, nil
	})
}
