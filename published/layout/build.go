package layout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/axiomhq/hyperloglog"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/profile"
	"github.com/pierql/pier/opgraph/exec/order"
)

// Spec says how to lay out a table.
type Spec struct {
	Table      string
	Schema     batch.Schema
	Key        string
	Indexes    []string
	Replicated bool
}

// Publication is a manifest and the segments that it lists.
type Publication struct {
	Manifest *wire.Manifest
	Segments [][]byte
}

// Rows wait in a builder until there are so many, or so many bytes of them, that
// each partition's share is worth encoding.
const stagedRows, stagedBytes = 32 << 10, 8 << 20

// sketchPrecision gives sketches of 4 KB, which err by about 2%.
const sketchPrecision = 12

// Columns are profiled by a sample of about so many rows, or so many bytes.
const sampleRows, sampleBytes = 8 << 10, 4 << 20

// Builder lays out the rows that it is given. It holds them encoded, so it needs
// about as much memory as they have bytes. It is not safe for concurrent use.
type Builder struct {
	spec  Spec
	key   int
	cores int

	staged      *batch.Batch
	stagedBytes int
	rows, bytes int64
	hashes      [][]uint64 // for each worker

	// pieces holds each partition's rows, as encoded batches.
	pieces      [batch.Partitions][][]byte
	samples     [batch.Partitions]*batch.Batch
	sketches    []*hyperloglog.Sketch
	columnBytes []int64
}

// NewBuilder checks a spec. Its builder works on so many cores.
func NewBuilder(spec Spec, cores int) (*Builder, error) {
	spec.Indexes = slices.Compact(slices.Sorted(slices.Values(spec.Indexes)))
	if err := checkColumns(spec.Schema, spec.Key, spec.Indexes); err != nil {
		return nil, err
	}
	b := &Builder{
		spec: spec, key: spec.Schema.Index(spec.Key), cores: cores, hashes: make([][]uint64, cores),
		staged: batch.New(spec.Schema), columnBytes: make([]int64, len(spec.Schema)),
	}
	for range spec.Schema {
		sketch, _ := hyperloglog.NewSketch(sketchPrecision, false) // It fails only on other precisions.
		b.sketches = append(b.sketches, sketch)
	}
	return b, nil
}

// Add copies rows, which have the spec's schema.
func (b *Builder) Add(rows *batch.Batch) error {
	for at := 0; at < rows.Rows; at += limits.BatchRows {
		if err := b.stage(rows.Slice(at, min(at+limits.BatchRows, rows.Rows))); err != nil {
			return err
		}
	}
	return nil
}

func (b *Builder) stage(rows *batch.Batch) error {
	size := 0
	for c, v := range rows.Cols {
		bytes := v.Size() - len(v.Nulls)
		b.columnBytes[c] += int64(bytes)
		size += bytes
	}
	for i := 0; size > limits.PublishedRowBytes && i < rows.Rows; i++ {
		if rows.Slice(i, i+1).Size() > limits.PublishedRowBytes {
			return fmt.Errorf("row %d is over the limit of %d MB for a published row", b.rows+int64(i)+1, limits.PublishedRowBytes>>20)
		}
	}
	b.rows += int64(rows.Rows)
	if b.bytes += int64(size); b.bytes > limits.PublishedRowsBytes || b.rows > limits.PublicationRows {
		return fmt.Errorf("the rows are over the limit for one publication, %d GB or %d million rows",
			limits.PublishedRowsBytes>>30, limits.PublicationRows/1_000_000)
	}
	b.staged.Append(rows)
	if b.stagedBytes += size; b.stagedBytes >= stagedBytes || b.staged.Rows >= stagedRows {
		b.scatter()
	}
	return nil
}

// each runs task for every item below n, on as many cores as the rows are worth.
func (b *Builder) each(n int, task func(worker, item int)) {
	var next atomic.Int64
	work := func(worker int) {
		for item := int(next.Add(1)) - 1; item < n; item = int(next.Add(1)) - 1 {
			task(worker, item)
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < min(b.cores, n, int(b.rows)*len(b.spec.Schema)/valuesPerWorker); worker++ {
		others.Go(func() { work(worker) })
	}
	work(0)
	others.Wait()
}

// scatter counts the staged rows and moves them to their partitions.
func (b *Builder) scatter() {
	n := b.staged.Rows
	var members [batch.Partitions][]int32
	b.each(len(b.staged.Cols), func(worker, c int) {
		v, hashes := b.staged.Cols[c], slices.Grow(b.hashes[worker][:0], n)[:n]
		b.hashes[worker] = hashes
		batch.Hash(hashes, v)
		for row, hash := range hashes {
			if !v.IsNull(row) {
				b.sketches[c].InsertHash(hash)
			}
		}
		if c == b.key {
			members = groupByPartition(hashes)
		}
	})
	shares, bufs := make([]*batch.Batch, b.cores), make([][]byte, b.cores)
	b.each(batch.Partitions, func(worker, partition int) {
		if len(members[partition]) == 0 {
			return
		}
		if shares[worker] == nil {
			shares[worker] = b.staged.Like()
		}
		shares[worker].Gather(b.staged, members[partition])
		bufs[worker] = shares[worker].Encode(bufs[worker][:0])
		b.pieces[partition] = append(b.pieces[partition], slices.Clone(bufs[worker]))
	})
	b.staged.Reset(0)
	b.stagedBytes = 0
}

func groupByPartition(hashes []uint64) (members [batch.Partitions][]int32) {
	var counts [batch.Partitions]int
	for _, hash := range hashes {
		counts[batch.PartitionOf(hash)]++
	}
	rows := make([]int32, len(hashes))
	for partition, count := range counts {
		members[partition], rows = rows[:0:count], rows[count:]
	}
	for row, hash := range hashes {
		partition := batch.PartitionOf(hash)
		members[partition] = append(members[partition], int32(row))
	}
	return members
}

// finisher is one worker's memory for sorting and writing.
type finisher struct {
	writer
	sorter     order.Sorter
	all, piece *batch.Batch
	rows       []int32
}

// sorted orders b's rows by some columns.
func (f *finisher) sorted(b *batch.Batch, keys []order.Key) []int32 {
	f.rows = slices.Grow(f.rows[:0], b.Rows)[:b.Rows]
	for i := range f.rows {
		f.rows[i] = int32(i)
	}
	return f.sorter.Sort(b, keys, f.rows, b.Rows)
}

// Finish makes the publication. The builder cannot be used again.
func (b *Builder) Finish(ctx context.Context) (*Publication, error) {
	b.scatter()
	b.staged = nil
	workers := make([]finisher, b.cores)
	var written [batch.Partitions][]segment
	var indexed [batch.Partitions][]*batch.Vector
	errs := make([]error, b.cores)
	b.each(batch.Partitions, func(worker, partition int) {
		if errs[worker] = cmp.Or(errs[worker], context.Cause(ctx)); errs[worker] == nil {
			written[partition], indexed[partition], errs[worker] = b.writePartition(&workers[worker], partition)
		}
	})
	segments := slices.Concat(written[:]...)
	for index := range b.spec.Indexes {
		if err := cmp.Or(cmp.Or(errs...), context.Cause(ctx)); err != nil {
			return nil, err
		}
		segments = append(segments, b.writeIndex(workers, index, &indexed)...)
	}
	return b.list(segments), cmp.Or(errs...)
}

// writePartition also returns the indexed columns, in the order of the segments' rows.
func (b *Builder) writePartition(f *finisher, partition int) (segments []segment, indexed []*batch.Vector, err error) {
	if b.pieces[partition] == nil {
		return nil, nil, nil
	}
	if f.all == nil {
		f.all, f.piece = batch.New(b.spec.Schema), batch.New(b.spec.Schema)
	}
	f.all.Reset(0)
	for _, piece := range b.pieces[partition] {
		if _, err := f.piece.Decode(piece); err != nil {
			return nil, nil, err
		}
		f.all.Rows += f.piece.Rows
		for c, v := range f.all.Cols {
			v.Extend(f.piece.Cols[c])
		}
	}
	b.pieces[partition] = nil
	keys := []order.Key{{Column: b.key}}
	for c := range b.spec.Schema {
		if c != b.key {
			keys = append(keys, order.Key{Column: c})
		}
	}
	rows := f.sorted(f.all, keys)
	b.sample(partition, f.all, rows)
	segments = f.write(f.all, rows, b.key)
	for _, s := range segments {
		s.info.Partition = uint32(partition)
	}
	for _, name := range b.spec.Indexes {
		column := f.all.Cols[b.spec.Schema.Index(name)]
		values := &batch.Vector{Type: column.Type}
		values.AppendSelected(column, rows)
		indexed = append(indexed, values)
	}
	return segments, indexed, nil
}

// sample keeps evenly spaced rows of a sorted partition, so that the order in
// which they came does not matter.
func (b *Builder) sample(partition int, all *batch.Batch, sorted []int32) {
	stride := int(max(b.rows/sampleRows, b.bytes/sampleBytes, 1))
	var picked []int32
	for i := partition * stride / batch.Partitions; i < len(sorted); i += stride {
		picked = append(picked, sorted[i])
	}
	if picked != nil {
		b.samples[partition] = all.Like()
		b.samples[partition].AppendSelected(all, picked)
	}
}

func (b *Builder) statistics(c int) *wire.ColumnStatistics {
	sample := &batch.Vector{Type: b.spec.Schema[c].Type}
	for _, rows := range b.samples {
		if rows != nil {
			sample.Extend(rows.Cols[c])
		}
	}
	clearHidden(sample)
	return &wire.ColumnStatistics{
		Distinct: min(int64(b.sketches[c].Estimate()), b.rows), Bytes: b.columnBytes[c], Profile: wire.FromProfile(profile.Of(sample)),
	}
}

func (b *Builder) writeIndex(workers []finisher, index int, indexed *[batch.Partitions][]*batch.Vector) []segment {
	column := b.spec.Schema[b.spec.Schema.Index(b.spec.Indexes[index])]
	entries := batch.New(leafSchema(column))
	entries.Resize(int(b.rows))
	values, pointers := entries.Cols[0], entries.Cols[1].Ints[:0]
	values.Resize(0)
	for partition, columns := range indexed {
		if columns == nil {
			continue
		}
		values.Extend(columns[index])
		for position := range columns[index].Len() {
			pointers = append(pointers, rowNumber(0, partition, int64(position)))
		}
		columns[index] = nil
	}
	sorted := workers[0].sorted(entries, []order.Key{{Column: 0}})
	for len(sorted) > 0 && values.IsNull(int(sorted[len(sorted)-1])) {
		sorted = sorted[:len(sorted)-1]
	}
	leaves := growTree(nil, values, sorted, 0)
	written := make([][]segment, len(leaves))
	b.each(len(leaves), func(worker, i int) {
		written[i] = workers[worker].write(entries, leaves[i].entries, 0)
		for _, s := range written[i] {
			s.info.Partition, s.info.Index = uint32(leaves[i].partition(column.Name)), uint32(index+1)
		}
	})
	return slices.Concat(written...)
}

func (b *Builder) list(segments []segment) *Publication {
	m := &wire.Manifest{
		Format: format, Table: b.spec.Table, Columns: wire.FromSchema(b.spec.Schema), Key: []byte(b.spec.Key),
		Replicated: b.spec.Replicated, Rows: b.rows,
	}
	for _, name := range b.spec.Indexes {
		m.Indexes = append(m.Indexes, []byte(name))
	}
	for c := range b.spec.Schema {
		m.Statistics = append(m.Statistics, b.statistics(c))
	}
	p := &Publication{Manifest: m}
	for _, s := range segments {
		m.Segments, p.Segments = append(m.Segments, s.info), append(p.Segments, s.data)
	}
	return p
}
