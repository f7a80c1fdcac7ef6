package layout

import (
	"context"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
)

// sample has one segment of rows, of two blocks, and one leaf.
func sample() *Publication {
	const n = blockRows + 20
	r := batchtest.Rand(3)
	spec, b := columns(series(n, func(int) int64 { return 1 }), batchtest.Vector(r, batch.TextType, n, 9),
		batchtest.Vector(r, batch.DecimalType, n, 9), batchtest.Vector(r, batch.BoolType, n, 2), batchtest.Vector(r, batch.ArrayOf(batch.IntType), n, 3))
	spec.Indexes = []string{"v"}
	return build(spec, 1, b)
}

// readEveryWay returns whether every read succeeded. Those that do must give batches
// that are whole.
func readEveryWay(t *testing.T, manifest []byte, segments ...[]byte) bool {
	p := &Publication{Manifest: &wire.Manifest{}, Segments: segments}
	if proto.Unmarshal(manifest, p.Manifest) != nil || len(p.Manifest.Segments) > len(segments) {
		return false
	}
	table, err := open(p)
	if err != nil {
		return false
	}
	table.Stats()
	all := slices.Concat(table.Schema(), batch.Schema{rowColumn, publisherColumn})
	check := func(b *batch.Batch) error {
		for _, v := range b.Cols {
			if v.Len() != b.Rows || v.HasNulls() && len(v.Nulls) != b.Rows {
				t.Fatalf("a batch of %d rows has a column of %d, with %d for NULLs", b.Rows, v.Len(), len(v.Nulls))
			}
		}
		return nil
	}
	ok := true
	for _, req := range []ScanRequest{
		{Columns: all},
		{Columns: all, Selection: Selection{Keys: []batch.Value{batch.IntValue(1)}}},
		{Columns: batch.Schema{rowColumn}, Selection: Selection{Index: "v", Low: new(batch.TextValue("1"))}},
	} {
		req.Partitions = table.Partitions(req.Selection)
		req.Emit = func(_ int, b *batch.Batch) error {
			if req.Index != "" {
				_, _ = table.Lookup(context.Background(), RowColumn, b.Cols[0], all, check)
			}
			return check(b)
		}
		_, err := table.Scan(context.Background(), req)
		ok = ok && err == nil
	}
	return ok
}

func TestDamageGivesErrors(t *testing.T) {
	p, r := sample(), batchtest.Rand(1)
	whole := [][]byte{wire.Marshal(p.Manifest), p.Segments[0], p.Segments[1]}
	if !readEveryWay(t, whole[0], whole[1:]...) {
		t.Fatal("the whole publication cannot be read")
	}
	for which, data := range whole {
		damaged := slices.Clone(whole)
		for at := range data {
			damaged[which] = slices.Clone(data)
			damaged[which][at] ^= byte(1 + r.IntN(255))
			readEveryWay(t, damaged[0], damaged[1:]...)
		}
		if damaged[which] = data[:len(data)-1]; readEveryWay(t, damaged[0], damaged[1:]...) {
			t.Errorf("part %d was read though it is cut short", which)
		}
	}
}

func FuzzRead(f *testing.F) {
	p := sample()
	f.Add(wire.Marshal(p.Manifest), p.Segments[0], p.Segments[1])
	f.Fuzz(func(t *testing.T, manifest, rows, leaf []byte) { readEveryWay(t, manifest, rows, leaf) })
}
