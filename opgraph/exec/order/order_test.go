package order

import (
	"slices"
	"testing"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
)

// model spells out what a key means, for each pair of rows.
func model(keys []Key, b *batch.Batch) func(i, j int32) int {
	return func(i, j int32) int {
		for _, key := range keys {
			v := b.Cols[key.Column]
			switch iNull, jNull := v.IsNull(int(i)), v.IsNull(int(j)); {
			case iNull != jNull && iNull == key.NullsFirst:
				return -1
			case iNull != jNull:
				return 1
			}
			if c := batch.Compare(v, int(i), v, int(j)); c != 0 && key.Descending {
				return -c
			} else if c != 0 {
				return c
			}
		}
		return 0
	}
}

func TestSortMergeAndBeforeMatchAModel(t *testing.T) {
	var s Sorter
	for seed := range 600 {
		r := batchtest.Rand(seed)
		types, keys := make([]batch.Type, 1+r.IntN(3)), []Key{}
		for i := range types {
			types[i] = batchtest.Pick(r, batchtest.Types...)
			keys = append(keys, Key{i, r.IntN(2) == 0, r.IntN(2) == 0})
		}
		b := batchtest.Batch(r, types, 1+r.IntN(900), batchtest.Pick(r, 2, 30, 100000))
		want, compare := batchtest.Numbers(b.Rows), model(keys, b)
		slices.SortStableFunc(want, compare)

		limit := batchtest.Pick(r, b.Rows, r.IntN(b.Rows))
		if got := s.Sort(b, keys, batchtest.Numbers(b.Rows), limit); !slices.Equal(got, want[:limit]) {
			t.Fatalf("seed %d, %v %v: sorted as %v, want %v", seed, types, keys, got, want[:limit])
		}

		bound := int32(r.IntN(b.Rows))
		before := slices.DeleteFunc(batchtest.Numbers(b.Rows), func(row int32) bool { return compare(row, bound) >= 0 })
		if got := Before(keys, b, b, int(bound), nil); !slices.Equal(got, before) {
			t.Fatalf("seed %d, %v %v: before row %d are %v, want %v", seed, types, keys, bound, got, before)
		}

		var runs []Run
		for rows := range slices.Chunk(batchtest.Numbers(b.Rows), 1+r.IntN(200)) {
			slices.SortStableFunc(rows, compare)
			out := b.Like()
			runs = append(runs, func() (*batch.Batch, error) {
				if len(rows) == 0 {
					return nil, nil
				}
				n := 1 + r.IntN(len(rows))
				out.Reset(0)
				out.AppendSelected(b, rows[:n])
				rows = rows[n:]
				return out, nil
			})
		}
		merged, sorted := b.Like(), b.Like()
		sorted.Gather(b, want)
		err := Merge(keys, runs, 50, func(out *batch.Batch) error {
			merged.Append(out)
			return nil
		})
		if err != nil || !slices.Equal(batchtest.Rows(merged), batchtest.Rows(sorted)) {
			t.Fatalf("seed %d, %v %v: merged out of order (%v)", seed, types, keys, err)
		}
	}
}
