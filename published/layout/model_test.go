package layout

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
)

var allTypes = append(slices.Clone(batchtest.Types), batch.DateType)

func TestCodesOrderAsValuesDo(t *testing.T) {
	for seed := range 10 * len(allTypes) {
		r, typ := batchtest.Rand(seed), allTypes[seed%len(allTypes)]
		v := batchtest.Vector(r, typ, 100, batchtest.Pick(r, 10, 100000))
		codes := make([][]byte, v.Len())
		for i := range codes {
			codes[i] = appendCode(nil, v, i)
		}
		for i, a := range codes {
			for j, b := range codes {
				got, want := bytes.Compare(a, b), batch.Compare(v, i, v, j)
				if inexact := typ.Kind == batch.Array || typ.Kind == batch.JSON || len(a) == codeBytes; got != want && (got != 0 || !inexact) {
					t.Fatalf("seed %d: %s against %s is %d by code and %d by value", seed, v.Value(i), v.Value(j), got, want)
				}
			}
		}
	}
}

// model is a table and its rows as they were given, with their publisher last.
type model struct {
	table   *Table
	columns batch.Schema
	rows    *batch.Batch
	lines   []string
}

func randomModel(r *rand.Rand, keyType batch.Type) *model {
	indexType := batchtest.Pick(r, batch.IntType, batch.FloatType, batch.DecimalType, batch.TextType, batch.TimestampType,
		batch.DateType, batch.InetType, batch.IntervalType, batch.BoolType)
	m := &model{}
	var pubs []*Publication
	for i := range 1 + r.IntN(3) {
		n := batchtest.Pick(r, 0, 1, 300, 3000, 3000, 20000)
		spec, b := columns(batchtest.Vector(r, keyType, n, batchtest.Pick(r, 1, 5, 300, 100000)),
			batchtest.Vector(r, indexType, n, batchtest.Pick(r, 3, 1000, 100000)), batchtest.Vector(r, batch.TextType, n, 50), series(n, identity))
		spec.Indexes = []string{"v", "x"}
		pubs = append(pubs, build(spec, 1+r.IntN(3), b))
		if m.rows == nil {
			m.columns = slices.Concat(spec.Schema, batch.Schema{publisherColumn})
			m.rows = batch.New(m.columns)
		}
		b.Cols = append(b.Cols, texts(slices.Repeat([]string{string(rune('a' + i))}, n)...))
		m.rows.Append(b)
	}
	m.table, m.lines = must(open(pubs...)), batchtest.Rows(m.rows)
	return m
}

func (m *model) where(keep func(row int) bool) (lines []string) {
	for row, line := range m.lines {
		if keep(row) {
			lines = append(lines, line)
		}
	}
	return lines
}

// some gives values for a column, of which some are in it.
func (m *model) some(r *rand.Rand, column, n int) *batch.Vector {
	v := batchtest.Vector(r, m.columns[column].Type, n, 400)
	for i := range min(n, m.rows.Rows) {
		if r.IntN(3) > 0 {
			v.Set(i, m.rows.Cols[column].Value(r.IntN(m.rows.Rows)))
		}
	}
	return v
}

func TestReadsMatchTheModel(t *testing.T) {
	for seed := range 3 * len(allTypes) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := batchtest.Rand(seed)
			m := randomModel(r, allTypes[seed%len(allTypes)])
			m.checkScan(t, r)
			m.checkKeys(t, r)
			for range 3 {
				m.checkRange(t, r)
			}
		})
	}
}

func (m *model) checkScan(t *testing.T, r *rand.Rand) {
	req := ScanRequest{Columns: m.columns, Workers: &crew{}, BatchRows: batchtest.Pick(r, 0, 7, 300, 1<<16)}
	got, _ := scan(t, m.table, req)
	wantRows(t, "every row", got, m.lines)

	hashes := make([]uint64, m.rows.Rows)
	batch.Hash(hashes, m.rows.Cols[0])
	req.Partitions = r.Perm(batch.Partitions)[:100]
	got, _ = scan(t, m.table, req)
	wantRows(t, "some partitions", got, m.where(func(row int) bool { return slices.Contains(req.Partitions, batch.PartitionOf(hashes[row])) }))

	if got, _ = scan(t, m.table, ScanRequest{}); got.Rows != m.rows.Rows || m.table.Stats().Rows != int64(got.Rows) {
		t.Fatalf("counted %d rows, and the statistics say %d, of %d", got.Rows, m.table.Stats().Rows, m.rows.Rows)
	}

	numbered := append(slices.Clone(m.columns), rowColumn)
	all, _ := scan(t, m.table, ScanRequest{Columns: numbered})
	numbers := all.Cols[len(m.columns)]
	batch.Hash(hashes, all.Cols[0])
	for i, row := range numbers.Ints {
		if PartitionOfRow(row) != batch.PartitionOf(hashes[i]) {
			t.Fatalf("row %x is not of partition %d", row, batch.PartitionOf(hashes[i]))
		}
	}
	numbers = ints(append(slices.Clone(numbers.Ints), -1, 1<<62, 1<<31, 255<<32|1<<30)...)
	got, _ = lookup(t, m.table, RowColumn, numbers, numbered)
	wantRows(t, "every row by its number", got, batchtest.Rows(all))
}

func (m *model) checkKeys(t *testing.T, r *rand.Rand) {
	keys := m.some(r, 0, batchtest.Pick(r, 0, 1, 2, 30))
	sel := Selection{Keys: make([]batch.Value, keys.Len())}
	for i := range sel.Keys {
		sel.Keys[i] = keys.Value(i)
	}
	want := m.where(func(row int) bool {
		for i := range keys.Len() {
			if !keys.IsNull(i) && batch.Compare(keys, i, m.rows.Cols[0], row) == 0 {
				return true
			}
		}
		return false
	})
	got, _ := scan(t, m.table, ScanRequest{Selection: sel, Columns: m.columns, Workers: &crew{}, BatchRows: batchtest.Pick(r, 0, 5)})
	wantRows(t, "a scan of keys", got, want)
	got, _ = lookup(t, m.table, "k", keys, m.columns)
	wantRows(t, "a lookup of keys", got, want)
}

func (m *model) checkRange(t *testing.T, r *rand.Rand) {
	column := batchtest.Pick(r, 1, 1, 3)
	values, bounds := m.rows.Cols[column], m.some(r, column, 2)
	sel := Selection{Index: m.columns[column].Name}
	if r.IntN(4) > 0 {
		sel.Low = new(bounds.Value(0))
	}
	if r.IntN(4) > 0 {
		sel.High = new(bounds.Value(1))
	}
	entries, _ := scan(t, m.table, ScanRequest{Selection: sel, Columns: batch.Schema{rowColumn, m.columns[column]}, Workers: &crew{}})
	got, _ := lookup(t, m.table, RowColumn, entries.Cols[0], m.columns)
	wantRows(t, "a range", got, m.where(func(row int) bool {
		return !values.IsNull(row) &&
			(sel.Low == nil || !sel.Low.Null && batch.Compare(values, row, bounds, 0) >= 0) &&
			(sel.High == nil || !sel.High.Null && batch.Compare(values, row, bounds, 1) <= 0)
	}))
	wantRows(t, "the entries' values", &batch.Batch{Rows: entries.Rows, Cols: entries.Cols[1:]},
		batchtest.Rows(&batch.Batch{Rows: got.Rows, Cols: got.Cols[column : column+1]}))
}

func TestTheSameRowsGiveTheSameBytes(t *testing.T) {
	const n = 3 * stagedRows
	r := batchtest.Rand(1)
	spec, b := columns(batchtest.Vector(r, batch.IntType, n, 5000), batchtest.Vector(r, batch.TextType, n, 20), batchtest.Vector(r, batch.InetType, n, 900))
	spec.Indexes = []string{"w"}
	b.Cols[0].SetNull(0)
	want := build(spec, 1, b)

	order := batchtest.Numbers(n)
	r.Shuffle(n, func(i, j int) { order[i], order[j] = order[j], order[i] })
	shuffled := b.Like()
	shuffled.Gather(b, order)
	for i, null := range shuffled.Cols[0].Nulls {
		if null {
			shuffled.Cols[0].Ints[i] = r.Int64()
		}
	}
	got := build(spec, 3, shuffled.Slice(0, 77), shuffled.Slice(77, n))
	if !proto.Equal(got.Manifest, want.Manifest) || !slices.EqualFunc(got.Segments, want.Segments, bytes.Equal) {
		t.Fatal("the publications differ")
	}
}
