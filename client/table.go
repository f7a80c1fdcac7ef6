package client

import (
	"crypto/sha256"
	"slices"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/sql"
)

// Table is one of the client's own tables, which a query can read by name.
type Table struct {
	Schema  batch.Schema
	Batches []*batch.Batch
}

func (t Table) check(name string) error {
	for _, b := range t.Batches {
		fits := slices.EqualFunc(b.Cols, t.Schema, func(v *batch.Vector, c batch.Column) bool {
			return v.Type == c.Type && v.Len() == b.Rows
		})
		if !fits {
			return badQuery("a batch of table %q does not match its schema", name)
		}
	}
	return nil
}

// stats estimates each column's distinct values from the first rows.
func (t Table) stats() sql.TableStats {
	const sampleRows = 4096
	stats := sql.TableStats{Columns: t.Schema, Distinct: make([]int64, len(t.Schema))}
	var sample []*batch.Batch
	sampled := 0
	for _, b := range t.Batches {
		stats.Rows += int64(b.Rows)
		stats.Bytes += int64(b.Size())
		if n := min(b.Rows, sampleRows-sampled); n > 0 {
			sample = append(sample, b.Slice(0, n))
			sampled += n
		}
	}
	hashes := make([]uint64, sampled)
	for c := range t.Schema {
		rest := hashes
		for _, b := range sample {
			batch.Hash(rest[:b.Rows], b.Cols[c])
			rest = rest[b.Rows:]
		}
		slices.Sort(hashes)
		seen := int64(len(slices.Compact(hashes)))
		if stats.Distinct[c] = seen; seen > sampleRows/8 {
			stats.Distinct[c] = seen * stats.Rows / int64(sampled)
		}
	}
	return stats
}

// encode returns a table's announcement and the frames that carry it.
func (t Table) encode(name string) (info *wire.InputInfo, frames [][]byte, size int) {
	digest := sha256.New()
	for _, b := range t.Batches {
		_ = wire.Pieces(b, func(piece *batch.Batch) error {
			frame := piece.Encode(wire.NewFrame(nil, wire.RowsFrame))
			digest.Write(wire.Payload(frame))
			frames, size = append(frames, frame), size+len(frame)
			return nil
		})
	}
	return &wire.InputInfo{
		Name: []byte(name), Columns: wire.FromSchema(t.Schema), Frames: uint32(len(frames)), Digest: digest.Sum(nil),
	}, frames, size
}
