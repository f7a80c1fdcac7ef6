package node

import (
	"errors"
	"sync/atomic"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// putWriter sends each row to the owner of its keys' partition.
type putWriter struct {
	keys    []*expr.Expr
	owners  []*stream
	ownerOf []byte
	// stageBytes is how much a worker collects for one owner before it sends.
	stageBytes int
	workers    []*putWorker
	// satisfied marks the owners that need no more rows.
	satisfied []atomic.Bool
}

type putWorker struct {
	keys     []*expr.Program
	keyCols  []*batch.Vector
	hashes   []uint64
	selected [][]int32
	staged   []*batch.Batch
	sizes    []int
	encoded  []byte
}

func (o *outlet) newPutWriter(place *wire.Place, keys []*expr.Expr) *putWriter {
	for _, owner := range o.a.owners {
		o.newStream(owner, place)
	}
	cores, owners := o.a.n.rt.Cores(), len(o.streams)
	return &putWriter{
		keys: keys, owners: o.streams, ownerOf: o.a.ownerOf,
		workers: make([]*putWorker, cores), satisfied: make([]atomic.Bool, owners),
		stageBytes: min(max(limits.StagingBytes/(cores*owners), 16<<10), limits.ChunkBytes/2),
	}
}

func (w *putWriter) newWorker(like *batch.Batch) *putWorker {
	owners := len(w.owners)
	pw := &putWorker{
		keyCols: make([]*batch.Vector, len(w.keys)), selected: make([][]int32, owners), sizes: make([]int, owners),
	}
	for _, key := range w.keys {
		pw.keys = append(pw.keys, expr.Compile(key))
	}
	for range owners {
		pw.staged = append(pw.staged, like.Like())
	}
	return pw
}

func (w *putWriter) write(worker int, b *batch.Batch) error {
	if w.workers[worker] == nil {
		w.workers[worker] = w.newWorker(b)
	}
	pw := w.workers[worker]
	if err := pw.hash(b); err != nil {
		return err
	}
	for row, hash := range pw.hashes {
		owner := w.ownerOf[batch.PartitionOf(hash)]
		pw.selected[owner] = append(pw.selected[owner], int32(row))
	}
	rowBytes, wanted := b.Size()/b.Rows+1, false
	for owner, rows := range pw.selected {
		pw.selected[owner] = rows[:0]
		if w.satisfied[owner].Load() {
			continue
		}
		wanted = true
		pw.staged[owner].AppendSelected(b, rows)
		if pw.sizes[owner] += rowBytes * len(rows); pw.sizes[owner] >= w.stageBytes {
			if err := w.send(pw, owner); err != nil {
				return err
			}
		}
	}
	if !wanted {
		return errEnough
	}
	return nil
}

func (pw *putWorker) hash(b *batch.Batch) (err error) {
	for i, key := range pw.keys {
		if pw.keyCols[i], err = key.Eval(b); err != nil {
			return err
		}
	}
	pw.hashes = append(pw.hashes[:0], make([]uint64, b.Rows)...)
	batch.Hash(pw.hashes, pw.keyCols...)
	return nil
}

func (w *putWriter) send(pw *putWorker, owner int) error {
	staged := pw.staged[owner]
	if staged.Rows == 0 {
		return nil
	}
	err := wire.Pieces(staged, func(piece *batch.Batch) error {
		pw.encoded = piece.Encode(pw.encoded[:0])
		return w.owners[owner].send(pw.encoded)
	})
	staged.Reset(0)
	pw.sizes[owner] = 0
	return w.note(owner, err)
}

// note lets the other owners go on when one has had enough.
func (w *putWriter) note(owner int, err error) error {
	if errors.Is(err, errEnough) {
		w.satisfied[owner].Store(true)
		return nil
	}
	return err
}

func (w *putWriter) flush() ([]byte, error) {
	for _, pw := range w.workers {
		for owner := 0; pw != nil && owner < len(w.owners); owner++ {
			if err := w.send(pw, owner); err != nil {
				return nil, err
			}
		}
	}
	for owner, st := range w.owners {
		if err := w.note(owner, st.drain()); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
