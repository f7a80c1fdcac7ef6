package exec

import (
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/keytable"
)

// partitions splits rows among spools so that equal keys share one. Two sets of
// partitions of one level split alike, and the next level splits any one of
// their spools anew.
type partitions struct {
	level  int
	spools [limits.SpillPartitions]spool
}

func (s *store) newPartitions(schema batch.Schema, level int) *partitions {
	p := &partitions{level: level}
	for i := range p.spools {
		p.spools[i].store, p.spools[i].schema = s, schema
	}
	return p
}

// rows counts the rows that have been flushed.
func (p *partitions) rows() int {
	total := 0
	for i := range p.spools {
		total += p.spools[i].rows
	}
	return total
}

// partitionWriter gathers one worker's rows into chunks for the partitions.
type partitionWriter struct {
	to     *partitions
	mem    grant
	hashes []uint64
	parts  [limits.SpillPartitions]struct {
		picked  []int32
		pending *batch.Batch
		bytes   int
	}
}

func (p *partitions) writer() *partitionWriter {
	return &partitionWriter{to: p, mem: p.spools[0].store.newGrant()}
}

// add copies each row of b to the partition of its key. The keys have a value
// for each row, but need not be among b's columns.
func (w *partitionWriter) add(b *batch.Batch, keys []*batch.Vector) error {
	if b.Rows == 0 {
		return nil
	}
	w.hashes = slices.Grow(w.hashes[:0], b.Rows)[:b.Rows]
	keytable.Hash(w.hashes, uint64(w.to.level), keys)
	for row, hash := range w.hashes {
		part := &w.parts[(hash>>32)*limits.SpillPartitions>>32]
		part.picked = append(part.picked, int32(row))
	}
	chunkBytes, held := w.mem.store.chunkBytes(), 0
	for i := range w.parts {
		part := &w.parts[i]
		if len(part.picked) > 0 {
			if part.pending == nil {
				part.pending = b.Like()
			}
			part.pending.AppendSelected(b, part.picked)
			part.bytes += sizeOfRows(b, part.picked)
			part.picked = part.picked[:0]
		}
		if part.bytes >= chunkBytes {
			if err := w.flushPart(i); err != nil {
				return err
			}
		}
		if part.pending != nil {
			held += part.pending.Footprint()
		}
	}
	w.mem.force(held)
	return nil
}

// sizeOfRows is about the encoded size of some rows.
func sizeOfRows(b *batch.Batch, rows []int32) int {
	size := len(rows) * (1 + 12*len(b.Cols))
	for _, v := range b.Cols {
		if len(v.Strs) > 0 {
			for _, row := range rows {
				size += len(v.Strs[row])
			}
		}
	}
	return size
}

func (w *partitionWriter) flushPart(i int) error {
	part := &w.parts[i]
	if part.pending == nil {
		return nil
	}
	err := w.to.spools[i].add(part.pending)
	part.pending.Reset(0)
	if part.bytes > 4*limits.SpillChunkBytes {
		part.pending = nil // one large row must not pin its memory
	}
	part.bytes = 0
	return err
}

// flush writes what is pending and frees the writer's memory. Call it before
// the spools are read.
func (w *partitionWriter) flush() error {
	for i := range w.parts {
		if err := w.flushPart(i); err != nil {
			return err
		}
		w.parts[i].pending = nil
	}
	w.mem.force(0)
	return nil
}
