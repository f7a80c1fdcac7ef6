// Package window computes window functions over sorted rows in memory.
//
// It works on a block of whole partitions at once, so that many small partitions
// cost no more than one large one, and gives its results a stretch of rows at a time.
package window

import (
	"context"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/exec/order"
)

// Spec is a window and its functions, in terms of a block's columns.
type Spec struct {
	Partition, Order []order.Key
	Funcs            []Func
}

// Func is a checked function and the columns that hold its operands.
type Func struct {
	*opgraph.WindowFunc
	// Inputs are the arguments, and then the terms of the call's own ordering.
	Inputs []int
	// FilterColumn is -1 if there is no FILTER.
	FilterColumn int
}

// BytesPerRow is about the working memory that Evaluate needs.
func (s *Spec) BytesPerRow() int { return 20 + 16*len(s.Funcs) }

// extent is the rows from lo up to hi.
type extent struct{ lo, hi int32 }

func (e extent) size() int32 { return e.hi - e.lo }

// block is sorted rows, and where each one stands.
type block struct {
	*batch.Batch
	order []order.Key
	// partitions has each row's partition, and group the number of its group of
	// peers, which begins at groupStarts[group].
	partitions         []extent
	group, groupStarts []int32
}

func (b *block) peers(row int) extent {
	return extent{b.groupStarts[b.group[row]], b.groupStarts[b.group[row]+1]}
}

func newBlock(s *Spec, rows *batch.Batch) *block {
	b := &block{Batch: rows, order: s.Order, partitions: make([]extent, rows.Rows), group: make([]int32, rows.Rows)}
	for lo, hi := 0, 0; lo < rows.Rows; lo = hi {
		for hi = lo + 1; hi < rows.Rows && order.Compare(s.Partition, rows, lo, rows, hi) == 0; {
			hi++
		}
		for row := lo; row < hi; row++ {
			if row == lo || order.Compare(s.Order, rows, row-1, rows, row) != 0 {
				b.groupStarts = append(b.groupStarts, int32(row))
			}
			b.partitions[row], b.group[row] = extent{int32(lo), int32(hi)}, int32(len(b.groupStarts)-1)
		}
	}
	b.groupStarts = append(b.groupStarts, int32(rows.Rows))
	return b
}

// function computes one column of a block.
type function interface {
	// reach is how far from lo, up to hi, one call of values can go in bounded memory.
	reach(lo, hi int) int
	// values lends the results for rows lo up to hi. Each call goes on from the last.
	values(lo, hi int) (*batch.Vector, error)
}

// Evaluate lends emit the functions' results for rows lo up to hi, at most step
// rows at a time. The rows are whole partitions, sorted by Partition and Order.
func (s *Spec) Evaluate(ctx context.Context, rows *batch.Batch, step int, emit func(lo, hi int, results []*batch.Vector) error) (err error) {
	if rows.Rows == 0 {
		return nil
	}
	b := newBlock(s, rows)
	functions, results := make([]function, len(s.Funcs)), make([]*batch.Vector, len(s.Funcs))
	for i, f := range s.Funcs {
		if functions[i], err = b.newFunction(ctx, f); err != nil {
			return err
		}
	}
	for lo, hi := 0, 0; lo < rows.Rows; lo = hi {
		hi = min(lo+step, rows.Rows)
		for _, f := range functions {
			hi = f.reach(lo, hi)
		}
		for i, f := range functions {
			if results[i], err = f.values(lo, hi); err != nil {
				return err
			}
		}
		if err := emit(lo, hi, results); err != nil {
			return err
		}
	}
	return nil
}

func (b *block) newFunction(ctx context.Context, f Func) (function, error) {
	if ranking := b.ranking(f); ranking != nil {
		return ranking, nil
	}
	if f.Func == "lag" || f.Func == "lead" {
		return b.neighbour(f), nil
	}
	frames, err := b.frames(f.Frame)
	if err != nil {
		return nil, err
	}
	if f.Bound == nil {
		return b.nthValue(f, frames), nil
	}
	return b.aggregate(ctx, f, frames)
}
