package keytable

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
)

// numberBySorting numbers rows by first appearance, without hashing.
func numberBySorting(b *batch.Batch) []int32 {
	sorted, first := batchtest.Numbers(b.Rows), make([]int32, b.Rows)
	slices.SortStableFunc(sorted, func(i, j int32) int { return batchtest.CompareRows(b, int(i), b, int(j)) })
	for n, row := range sorted {
		if first[row] = row; n > 0 && batchtest.CompareRows(b, int(row), b, int(sorted[n-1])) == 0 {
			first[row] = first[sorted[n-1]]
		}
	}
	ids, next := make([]int32, b.Rows), int32(0)
	for row := range ids {
		if ids[row] = ids[first[row]]; int(first[row]) == row {
			ids[row] = next
			next++
		}
	}
	return ids
}

func TestNumbersMatchAModel(t *testing.T) {
	for seed := range 400 {
		r := batchtest.Rand(seed)
		types := make([]batch.Type, batchtest.Pick(r, 0, 1, 1, 1, 2, 3))
		for i := range types {
			types[i] = batchtest.Pick(r, batch.IntType, batchtest.Pick(r, batchtest.Types...))
		}
		table := New(types)
		for range 2 {
			table.Reset()
			all := batchtest.Batch(r, types, r.IntN(1500), batchtest.Pick(r, 3, 50, 700, 100000))
			want, got, held := numberBySorting(all), make([]int32, all.Rows), r.IntN(all.Rows+1)
			for lo, hi := 0, 0; lo < held; lo = hi {
				hi = min(held, lo+1+r.IntN(200))
				before := table.Len()
				fresh := table.Insert(all.Slice(lo, hi).Cols, got[lo:hi])
				for n, row := range fresh {
					if id := before + n; got[lo+int(row)] != int32(id) || batchtest.CompareRows(all, lo+int(row), table.Keys(), id) != 0 {
						t.Fatalf("seed %d, %v: row %d is not key %d", seed, types, lo+int(row), id)
					}
				}
			}
			if !slices.Equal(got[:held], want[:held]) {
				t.Fatalf("seed %d, %v: Insert gave %v, want %v", seed, types, got[:held], want[:held])
			}
			for i, id := range want {
				if int(id) >= table.Len() {
					want[i] = Missing
				}
			}
			if table.Prober().Find(all.Cols, got); !slices.Equal(got, want) {
				t.Fatalf("seed %d, %v: Find gave %v, want %v", seed, types, got, want)
			}
		}
	}
}

func TestShortStringsThatDifferInOneByte(t *testing.T) {
	for length := range shortBytes + 2 {
		v := &batch.Vector{Type: batch.TextType}
		for range 200 {
			v.AppendValue(batch.NullValue(v.Type))
			v.AppendValue(batch.TextValue(strings.Repeat("a", length/2)))
			for at := range length + 1 {
				v.AppendValue(batch.TextValue((strings.Repeat("a", at) + "b" + strings.Repeat("a", length))[:length]))
			}
		}
		all := &batch.Batch{Rows: v.Len(), Cols: []*batch.Vector{v}}
		table, got := New([]batch.Type{v.Type}), make([]int32, all.Rows)
		for range 2 {
			if table.Insert(all.Cols, got); !slices.Equal(got, numberBySorting(all)) {
				t.Errorf("length %d: keys were numbered wrongly", length)
			}
		}
	}
}

// Among this many keys, some share the part of the hash that a slot holds.
func TestLargeTablesAndConcurrentProbers(t *testing.T) {
	const keys = 300_000
	for _, width := range []int{1, 2} {
		v := batch.NewVector(batch.IntType, keys)
		for i := range v.Ints {
			v.Ints[i] = int64(i) << 20
		}
		all := &batch.Batch{Rows: keys, Cols: slices.Repeat([]*batch.Vector{v}, width)}
		table, want, got := New(slices.Repeat([]batch.Type{batch.IntType}, width)), batchtest.Numbers(keys), make([]int32, keys)
		for lo := 0; lo < keys; lo += 1000 {
			table.Insert(all.Slice(lo, lo+1000).Cols, got[lo:lo+1000])
		}
		if !slices.Equal(got, want) {
			t.Errorf("width %d: keys were numbered wrongly", width)
		}
		var probers sync.WaitGroup
		for range 2 {
			probers.Go(func() {
				found := make([]int32, keys)
				if table.Prober().Find(all.Cols, found); !slices.Equal(found, want) {
					t.Errorf("width %d: keys were found wrongly", width)
				}
			})
		}
		probers.Wait()
	}
}

func BenchmarkInsert(b *testing.B) {
	const rows, step = 1 << 20, 2048
	for _, types := range [][]batch.Type{{batch.IntType}, {batch.InetType}, {batch.TextType}, {batch.InetType, batch.IntType}} {
		for _, keys := range []int{10, 50_000, rows} {
			b.Run(fmt.Sprint(types, keys), func(b *testing.B) {
				r := batchtest.Rand(1)
				all, picks := &batch.Batch{Rows: rows}, make([]int32, rows)
				for i := range picks {
					picks[i] = int32(r.IntN(keys))
				}
				for _, t := range types {
					values := batch.NewVector(t, keys)
					for i := range keys {
						values.Set(i, batch.Value{Int: int64(i) * 7, Addr: batch.Addr4(uint32(i) * 977), Str: fmt.Sprint("/page/", i)})
					}
					v := &batch.Vector{Type: t}
					v.AppendSelected(values, picks)
					all.Cols = append(all.Cols, v)
				}
				ids := make([]int32, step)
				for b.Loop() {
					table := New(types)
					for lo := 0; lo < rows; lo += step {
						table.Insert(all.Slice(lo, lo+step).Cols, ids)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/rows, "ns/row")
			})
		}
	}
}
