package layout

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
)

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got the error %v, want one with %q", err, phrase)
	}
}

// orders is a table of five columns.
func orders(n int) (Spec, *batch.Batch) {
	r := batchtest.Rand(1)
	names, prices := batch.NewVector(batch.TextType, n), batch.NewVector(batch.DecimalType, n)
	for i := range n {
		names.Strs[i], prices.Decs[i] = fmt.Sprintf("customer-%06d", r.IntN(50000)), batch.DecFromInt(r.Int64N(1e6), 2)
	}
	placed := series(n, func(int) int64 { return 1.7e18 + r.Int64N(1e7)*1e9 })
	placed.Type = batch.TimestampType
	return columns(series(n, identity), names, prices, placed, series(n, func(int) int64 { return r.Int64N(50) }))
}

func TestReadsTouchOnlyWhatTheyNeed(t *testing.T) {
	spec, b := orders(300_000)
	table := must(open(build(spec, 2, b)))
	workers := &crew{}
	key := Selection{Keys: []batch.Value{batch.IntValue(123_456)}}
	got, stats := scan(t, table, ScanRequest{Selection: key, Columns: spec.Schema, Workers: workers})
	wantRows(t, "a key", got, batchtest.Rows(b.Slice(123_456, 123_457)))
	if stats.BytesRead > 8<<10 || workers.woken > 0 || len(table.Partitions(key)) != 1 {
		t.Errorf("a key took %d bytes, %d workers and the partitions %v", stats.BytesRead, workers.woken, table.Partitions(key))
	}
	sizes := table.Stats()
	if _, stats = scan(t, table, ScanRequest{Columns: spec.Schema[4:], Workers: workers}); stats.BytesRead > sizes.Stored/10 || workers.woken < 2 {
		t.Errorf("a narrow column took %d bytes of %d, and %d workers", stats.BytesRead, sizes.Stored, workers.woken)
	}
	for c, want := range map[int]float64{0: 300_000, 1: 50_000, 4: 50} {
		if math.Abs(float64(sizes.Distinct[c])/want-1) > 0.05 {
			t.Errorf("column %d has about %v values, not %d", c, want, sizes.Distinct[c])
		}
	}
}

func TestTheTreeSplitsWhereItIsDense(t *testing.T) {
	leavesOf := func(values *batch.Vector) []leaf {
		slices.Sort(values.Ints)
		return growTree(nil, values, batchtest.Numbers(values.Len()), 0)
	}
	const most = limits.IndexLeafEntries
	for n, want := range map[int]int{most: 1, most + 1: 2, 16 * most: 16} {
		if got := len(leavesOf(series(n, identity))); got != want {
			t.Errorf("%d entries are in %d leaves, not %d", n, got, want)
		}
	}
	if got := len(leavesOf(series(10*most, func(i int) int64 { return int64(i % 2) }))); got != 2 {
		t.Errorf("two values are in %d leaves", got)
	}
	// The first half of the values lie close together, and the rest far apart.
	values := series(16*most, func(i int) int64 { return int64(i) << (i / (8 * most) * 30) })
	leaves := leavesOf(values)
	if dense, sparse := leaves[0], leaves[len(leaves)-1]; dense.bits != sparse.bits+30 {
		t.Errorf("the dense leaves are at depth %d and the sparse at %d", dense.bits, sparse.bits)
	}
	for _, l := range leaves {
		for _, entry := range l.entries {
			code := appendCode(nil, values, int(entry))
			for i := range l.bits {
				if bit(code, i) != bit(l.prefix, i) {
					t.Fatalf("the code %x is in the leaf %x/%d", code, l.prefix, l.bits)
				}
			}
		}
	}
}

func TestANarrowRangeTouchesFewLeaves(t *testing.T) {
	spec, b := orders(200_000)
	spec.Indexes = []string{"v", "w", "x"}
	table := must(open(build(spec, 2, b)))
	for c := 1; c <= 3; c++ {
		v, sorted := b.Cols[c], batchtest.Numbers(b.Rows)
		slices.SortFunc(sorted, func(i, j int32) int { return batch.Compare(v, int(i), v, int(j)) })
		sel := Selection{Index: spec.Schema[c].Name}
		if all := table.Partitions(sel); len(all) < 32 {
			t.Errorf("the index on %s is in only %d partitions", sel.Index, len(all))
		}
		for at := 0; at+100 < b.Rows; at += 997 {
			sel.Low, sel.High = new(v.Value(int(sorted[at]))), new(v.Value(int(sorted[at+100])))
			if got := table.Partitions(sel); len(got) < 1 || len(got) > 2 {
				t.Fatalf("%s from %s to %s needs the partitions %v", sel.Index, sel.Low, sel.High, got)
			}
		}
	}
}

func TestLostSegmentsAreCounted(t *testing.T) {
	spec, b := columns(series(5000, identity))
	whole, damaged := build(spec, 1, b), build(spec, 1, b)
	damaged.Segments[7] = nil
	info := damaged.Manifest.Segments[7]
	table := must(open(whole, damaged))
	want := []Loss{{"b", int(info.Partition), int64(info.Rows)}}
	got, stats := scan(t, table, ScanRequest{Columns: spec.Schema})
	if got.Rows != 10000-int(info.Rows) || !slices.Equal(stats.Lost, want) {
		t.Errorf("a scan got %d rows and lost %v, not %v", got.Rows, stats.Lost, want)
	}
	got, stats = lookup(t, table, "k", b.Cols[0], spec.Schema)
	if got.Rows != 10000-int(info.Rows) || !slices.Equal(stats.Lost, want) {
		t.Errorf("a lookup got %d rows and lost %v, not %v", got.Rows, stats.Lost, want)
	}
}

func TestPublishersColumnsAreUnited(t *testing.T) {
	of := func(vectors ...*batch.Vector) *Publication {
		spec, b := columns(vectors...)
		spec.Indexes = []string{"k", "v"}
		return build(spec, 1, b)
	}
	floats := &batch.Vector{Type: batch.FloatType, Floats: []float64{2.5}}
	table := must(open(of(texts(), texts(), texts()), of(ints(1), ints(10), ints(7)), of(ints(2), floats, texts("x"), ints(5))))
	got, _ := scan(t, table, ScanRequest{Columns: append(slices.Clone(table.Schema()), publisherColumn)})
	wantRows(t, "the union", got, []string{"1|10|7|NULL|b", "2|2.5|x|5|c"})
	got, _ = lookup(t, table, "k", ints(1), table.Schema())
	wantRows(t, "a lookup", got, []string{"1|10|7|NULL"})
	if types := fmt.Sprint(table.Schema()); types != "[{k bigint} {v double precision} {w text} {x bigint}]" || !slices.Equal(table.Indexes(), []string{"k"}) {
		t.Errorf("got the columns %s and the indexes %v", types, table.Indexes())
	}

	_, err := open(of(ints(1), ints(1)), of(texts("1"), ints(1)))
	wantError(t, err, "a's is k of type bigint and b's is k of type text")

	ended := must(Open([]Part{{Manifest: of(ints(1), ints(1)).Manifest, SchemaOnly: true}}, nil))
	if got, _ := scan(t, ended, ScanRequest{Selection: Selection{Index: "k"}}); got.Rows > 0 ||
		ended.Stats().Rows > 0 || len(ended.Schema()) != 2 || ended.Partitions(Selection{}) != nil {
		t.Errorf("an ended table has %d rows and the columns %v", got.Rows, ended.Schema())
	}
}

func TestAColumnOfNullsDoesNotDecideItsType(t *testing.T) {
	of := func(key int64, v *batch.Vector) *Publication {
		spec, b := columns(ints(key), v)
		spec.Indexes = []string{"v"}
		return build(spec, 1, b)
	}
	blank := texts("")
	blank.SetNull(0)
	for value := range int64(50) {
		pubs := []*Publication{of(1, blank), of(2, ints(value))}
		if value%2 == 1 {
			slices.Reverse(pubs)
		}
		table := must(open(pubs...))
		if types := fmt.Sprint(table.Schema()); types != "[{k bigint} {v bigint}]" {
			t.Fatalf("got the columns %s", types)
		}
		got, _ := scan(t, table, ScanRequest{Columns: table.Schema()})
		wantRows(t, "the union", got, []string{"1|NULL", fmt.Sprint("2|", value)})
		got, _ = scan(t, table, ScanRequest{Selection: Selection{Index: "v"}, Columns: table.Schema()[1:]})
		wantRows(t, "the index", got, []string{fmt.Sprint(value)})
	}
}

func TestAMissingKeyListsTheColumns(t *testing.T) {
	spec, _ := columns(ints(), ints())
	spec.Key = "customer"
	_, err := NewBuilder(spec, 1)
	wantError(t, err, `there is no column "customer" to be the key; the columns are ["k" "v"]`)
}

func TestLargeRows(t *testing.T) {
	r := batchtest.Rand(1)
	values := batch.NewVector(batch.TextType, 40)
	for i := range values.Strs {
		values.Strs[i] = strings.Repeat(fmt.Sprint(r.Int()), batchtest.Pick(r, 1, 5000, 150_000))
	}
	spec, b := columns(series(values.Len(), func(int) int64 { return 1 }), values)
	p := build(spec, 1, b)
	got, _ := scan(t, must(open(p)), ScanRequest{Columns: spec.Schema})
	wantRows(t, "large rows", got, batchtest.Rows(b))
	if len(p.Segments) < 5 {
		t.Errorf("%d bytes are in %d segments", b.Size(), len(p.Segments))
	}
	values.Strs[3] = strings.Repeat("x", limits.PublishedRowBytes)
	wantError(t, must(NewBuilder(spec, 1)).Add(b), "row 4 is over the limit")
}

func TestRefusals(t *testing.T) {
	named := func(names ...string) (schema batch.Schema) {
		for _, name := range names {
			schema = append(schema, batch.Column{Name: name, Type: batch.JSONType})
		}
		return schema
	}
	for phrase, spec := range map[string]Spec{
		`no column "usr" to be the key; did you mean "user"?`: {Schema: named("user"), Key: "usr"},
		`no column "b" to index`:                              {Schema: named("a"), Key: "a", Indexes: []string{"b"}},
		"cannot have a range index":                           {Schema: named("a"), Key: "a", Indexes: []string{"a"}},
		"column called _row":                                  {Schema: named("a", "_row"), Key: "a"},
		"column called _publisher":                            {Schema: named("a", "_publisher"), Key: "a"},
		`two columns called "a"`:                              {Schema: named("a", "b", "a"), Key: "a"},
	} {
		_, err := NewBuilder(spec, 1)
		wantError(t, err, phrase)
	}

	spec, b := columns(ints(1), ints(2))
	spec.Indexes = []string{"v"}
	table := must(open(build(spec, 1, b)))
	for phrase, req := range map[string]ScanRequest{
		`has no column "z"`:        {Columns: named("z")},
		"of type bigint, not json": {Columns: named("v")},
		"of type bigint, not text": {Selection: Selection{Keys: []batch.Value{batch.TextValue("1")}}},
		`has no index on "k"`:      {Selection: Selection{Index: "k"}},
		`does not hold column "k"`: {Selection: Selection{Index: "v"}, Columns: spec.Schema},
		"enough":                   {Emit: func(int, *batch.Batch) error { return errors.New("enough") }},
	} {
		req.Partitions = table.Partitions(req.Selection)
		_, err := table.Scan(t.Context(), req)
		wantError(t, err, phrase)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := table.Lookup(ctx, "k", ints(1), nil, nil)
	wantError(t, err, "canceled")
}

func BenchmarkBuild(b *testing.B) {
	spec, rows := orders(1_000_000)
	for _, indexes := range [][]string{nil, {"x"}} {
		b.Run(fmt.Sprint(len(indexes), " indexes"), func(b *testing.B) {
			spec.Indexes = indexes
			for b.Loop() {
				build(spec, 1, rows)
			}
			b.ReportMetric(float64(b.N*rows.Rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

func BenchmarkRead(b *testing.B) {
	spec, rows := orders(1_000_000)
	p := build(spec, 1, rows)
	table, drop := must(open(p)), func(*batch.Batch) error { return nil }
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			must(open(p))
		}
	})
	b.Run("key", func(b *testing.B) {
		for i := int64(0); b.Loop(); i++ {
			must(table.Lookup(b.Context(), "k", ints(i*7919%1_000_000), spec.Schema, drop))
		}
	})
	b.Run("scan", func(b *testing.B) {
		req := ScanRequest{Columns: spec.Schema, Partitions: table.Partitions(Selection{}), Emit: func(int, *batch.Batch) error { return nil }}
		for b.Loop() {
			must(table.Scan(b.Context(), req))
		}
		b.ReportMetric(float64(table.Stats().Stored)/float64(rows.Rows), "B/row")
	})
}
