package layout

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
	"github.com/pierql/pier/vri"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func build(spec Spec, cores int, batches ...*batch.Batch) *Publication {
	b := must(NewBuilder(spec, cores))
	for _, rows := range batches {
		if err := b.Add(rows); err != nil {
			panic(err)
		}
	}
	return must(b.Finish(context.Background()))
}

// open names the publishers a, b and so on.
func open(pubs ...*Publication) (*Table, error) {
	var parts []Part
	for i, p := range pubs {
		parts = append(parts, Part{Publisher: string(rune('a' + i)), Manifest: p.Manifest})
	}
	return Open(parts, func(_ context.Context, publication, segment int) (io.ReaderAt, error) {
		if data := pubs[publication].Segments[segment]; data != nil {
			return bytes.NewReader(data), nil
		}
		return nil, ErrLost
	})
}

// crew is the part of vri.Workers that a scan uses.
type crew struct {
	vri.Workers
	woken int
}

func (*crew) Cores() int { return 3 }

func (c *crew) Parallel(n int, task func(int)) {
	c.woken += n
	var all sync.WaitGroup
	for worker := range n {
		all.Go(func() { task(worker) })
	}
	all.Wait()
}

// scan reads the partitions that the selection needs, unless the request lists some.
func scan(t testing.TB, table *Table, req ScanRequest) (*batch.Batch, Stats) {
	t.Helper()
	all := batch.New(req.Columns)
	var mu sync.Mutex
	req.Emit = func(_ int, b *batch.Batch) error {
		if b.Rows == 0 || b.Rows > req.batchRows() {
			t.Errorf("got a batch of %d rows, with a limit of %d", b.Rows, req.batchRows())
		}
		mu.Lock()
		defer mu.Unlock()
		all.Append(b)
		return nil
	}
	if req.Partitions == nil {
		req.Partitions = table.Partitions(req.Selection)
	}
	stats, err := table.Scan(context.Background(), req)
	if err != nil {
		t.Fatal(err)
	}
	return all, stats
}

func lookup(t testing.TB, table *Table, column string, keys *batch.Vector, columns batch.Schema) (*batch.Batch, Stats) {
	t.Helper()
	all := batch.New(columns)
	stats, err := table.Lookup(context.Background(), column, keys, columns, func(b *batch.Batch) error {
		all.Append(b)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all, stats
}

func wantRows(t *testing.T, what string, got *batch.Batch, want []string) {
	t.Helper()
	rows := slices.Sorted(slices.Values(batchtest.Rows(got)))
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(rows, want) {
		t.Fatalf("%s: got %d rows, want %d\n%.200q\n%.200q", what, len(rows), len(want), rows[:min(len(rows), 8)], want[:min(len(want), 8)])
	}
}

func ints(values ...int64) *batch.Vector { return &batch.Vector{Type: batch.IntType, Ints: values} }

func texts(values ...string) *batch.Vector { return &batch.Vector{Type: batch.TextType, Strs: values} }

// columns makes a batch, whose columns are called k, v, w and so on.
func columns(vectors ...*batch.Vector) (Spec, *batch.Batch) {
	spec := Spec{Table: "t", Key: "k"}
	for i, v := range vectors {
		spec.Schema = append(spec.Schema, batch.Column{Name: "kvwxyz"[i : i+1], Type: v.Type})
	}
	return spec, &batch.Batch{Rows: vectors[0].Len(), Cols: vectors}
}

func series(n int, value func(i int) int64) *batch.Vector {
	v := batch.NewVector(batch.IntType, n)
	for i := range n {
		v.Ints[i] = value(i)
	}
	return v
}

func identity(i int) int64 { return int64(i) }

var (
	publisherColumn = batch.Column{Name: PublisherColumn, Type: batch.TextType}
	rowColumn       = batch.Column{Name: RowColumn, Type: batch.IntType}
)
