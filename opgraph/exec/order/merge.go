package order

import (
	"slices"

	"github.com/pierql/pier/opgraph/batch"
)

// Run gives sorted rows, a batch at a time, and then nil. A batch has rows, and
// is lent until the next call.
type Run func() (*batch.Batch, error)

// Merge lends emit the rows of the runs in order, at most maxRows at a time.
func Merge(keys []Key, runs []Run, maxRows int, emit func(*batch.Batch) error) error {
	m := merger{keys: keys, batches: make([]*batch.Batch, len(runs))}
	for i, run := range runs {
		b, err := run()
		if err != nil {
			return err
		}
		if b != nil {
			m.batches[i] = b
			m.heap = append(m.heap, m.headAt(place{run: int32(i)}))
		}
	}
	if len(m.heap) == 0 {
		return nil
	}
	for i := len(m.heap) / 2; i >= 0; i-- {
		m.sink(i)
	}
	out := m.batches[m.heap[0].run].Like()
	var picks []place
	for len(m.heap) > 0 {
		at := m.heap[0].place
		picks = append(picks, at)
		at.row++
		spent := int(at.row) == m.batches[at.run].Rows
		if spent || len(picks) == maxRows {
			m.gather(out, picks)
			picks = picks[:0]
			if err := emit(out); err != nil {
				return err
			}
		}
		if spent {
			b, err := runs[at.run]()
			if err != nil {
				return err
			}
			m.batches[at.run], at.row = b, 0
		}
		if m.batches[at.run] != nil {
			m.heap[0] = m.headAt(at)
		} else {
			last := len(m.heap) - 1
			m.heap[0], m.heap = m.heap[last], m.heap[:last]
		}
		m.sink(0)
	}
	return nil
}

type merger struct {
	keys    []Key
	batches []*batch.Batch // each run's current one, or nil
	heap    []head
}

// place is a row of a run's current batch.
type place struct{ run, row int32 }

// head is the next row of a run.
type head struct {
	prefix uint64
	place
}

func (m *merger) headAt(at place) head {
	if len(m.keys) == 0 {
		return head{place: at}
	}
	key := m.keys[0]
	return head{key.prefix(m.batches[at.run].Cols[key.Column], int(at.row)), at}
}

func (m *merger) less(a, b head) bool {
	if a.prefix != b.prefix {
		return a.prefix < b.prefix
	}
	return m.breakTie(a.place, b.place)
}

func (m *merger) breakTie(a, b place) bool {
	c := Compare(m.keys, m.batches[a.run], int(a.row), m.batches[b.run], int(b.row))
	return c < 0 || c == 0 && a.run < b.run
}

func (m *merger) sink(i int) {
	heap := m.heap
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && m.less(heap[child+1], heap[child]) {
			child++
		}
		if !m.less(heap[child], heap[i]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}

// gather makes out the picked rows. Its strings point into the runs' batches.
func (m *merger) gather(out *batch.Batch, picks []place) {
	out.Reset(len(picks))
	for c, v := range out.Cols {
		interleave(v.Bools, m.batches, c, picks, func(v *batch.Vector) []bool { return v.Bools })
		interleave(v.Ints, m.batches, c, picks, func(v *batch.Vector) []int64 { return v.Ints })
		interleave(v.Floats, m.batches, c, picks, func(v *batch.Vector) []float64 { return v.Floats })
		interleave(v.Strs, m.batches, c, picks, func(v *batch.Vector) []string { return v.Strs })
		interleave(v.Decs, m.batches, c, picks, func(v *batch.Vector) []batch.Dec { return v.Decs })
		interleave(v.Spans, m.batches, c, picks, func(v *batch.Vector) []batch.Span { return v.Spans })
		interleave(v.Addrs, m.batches, c, picks, func(v *batch.Vector) []batch.Addr { return v.Addrs })
		if slices.ContainsFunc(m.batches, func(b *batch.Batch) bool { return b != nil && b.Cols[c].HasNulls() }) {
			for i := range v.UseNulls() {
				v.Nulls[i] = m.batches[picks[i].run].Cols[c].IsNull(int(picks[i].row))
			}
		}
	}
}

// interleave fills dst, if it is the slice in use, from a column of the batches.
func interleave[T any](dst []T, batches []*batch.Batch, column int, picks []place, values func(*batch.Vector) []T) {
	if len(dst) == 0 {
		return
	}
	from := make([][]T, len(batches))
	for run, b := range batches {
		if b != nil {
			from[run] = values(b.Cols[column])
		}
	}
	for i, at := range picks {
		dst[i] = from[at.run][at.row]
	}
}
