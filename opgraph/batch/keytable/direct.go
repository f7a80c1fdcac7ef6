package keytable

import (
	"math"

	"github.com/pierql/pier/opgraph/batch"
)

// directIndex finds integer keys that lie close together, such as statuses and
// ports, without hashing. While it is in use it lists every key but NULL.
type directIndex struct {
	ids  []int32 // for each integer from base on, its number or Missing
	base int64

	any       bool // whether low and high are set
	low, high int64
	rows      int // inserted so far
}

// The index may span this many integers at first, and more as rows repay the
// cost of clearing it.
const (
	leastDirectSpan = 1 << 9
	mostDirectSpan  = 1 << 16
)

// update takes in the last fresh keys, which came from so many rows.
func (d *directIndex) update(keys *batch.Vector, fresh, rows int) {
	d.rows += rows
	if d.ids == nil && d.span() > mostDirectSpan {
		return
	}
	from := len(keys.Ints) - fresh
	for id := from; id < len(keys.Ints); id++ {
		switch key := keys.Ints[id]; {
		case keys.IsNull(id):
		case d.any:
			d.low, d.high = min(d.low, key), max(d.high, key)
		default:
			d.low, d.high, d.any = key, key, true
		}
	}
	if !d.covers(d.low) || !d.covers(d.high) {
		span := d.span()
		d.ids = nil
		if !d.any || span > uint64(min(max(leastDirectSpan, d.rows), mostDirectSpan)) || d.low < math.MinInt64/2 {
			return
		}
		d.base, d.ids, from = d.low-int64(span/2), make([]int32, 2*span+1), 0
		for i := range d.ids {
			d.ids[i] = Missing
		}
	}
	for id := from; id < len(keys.Ints); id++ {
		if !keys.IsNull(id) {
			d.ids[keys.Ints[id]-d.base] = int32(id)
		}
	}
}

func (d *directIndex) span() uint64 { return uint64(d.high - d.low) }

func (d *directIndex) covers(key int64) bool { return uint64(key-d.base) < uint64(len(d.ids)) }

// find is negative if some key is missing. Inlined, its loop loses its registers.
//
//go:noinline
func (d *directIndex) find(keys []int64, ids []int32) (all int32) {
	index, base := d.ids, d.base
	ids = ids[:len(keys)]
	for i, key := range keys {
		id := Missing
		if at := uint64(key - base); at < uint64(len(index)) {
			id = index[at]
		}
		ids[i] = id
		all |= id
	}
	return all
}
