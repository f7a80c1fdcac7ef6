package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/pierql/pier/access/accesstest"
	"github.com/pierql/pier/access/table/tabletest"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

func write[T any](t testing.TB, rows []T, options ...parquet.WriterOption) string {
	t.Helper()
	var out bytes.Buffer
	w := parquet.NewGenericWriter[T](&out, options...)
	for part := range slices.Chunk(rows, 13) {
		if _, err := w.Write(part); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

type point struct {
	X    *int32  `parquet:"x,optional"`
	Tags []int32 `parquet:"tags,list"`
}

type record struct {
	ID     int64            `parquet:"id,delta"`
	Small  int32            `parquet:"small,delta"`
	Maybe  *int64           `parquet:"maybe,optional"`
	Word   string           `parquet:"word,dict,optional"`
	Sorted string           `parquet:"sorted,delta"`
	Text   string           `parquet:"text,plain"`
	Flag   bool             `parquet:"flag"`
	Ratio  float64          `parquet:"ratio,split"`
	Price  int64            `parquet:"price,decimal(2:15)"`
	Large  uint64           `parquet:"large"`
	Day    int32            `parquet:"day,date"`
	Millis int64            `parquet:"millis,timestamp(millisecond)"`
	Nanos  int64            `parquet:"nanos,timestamp(nanosecond)"`
	Julian deprecated.Int96 `parquet:"julian"`
	List   []string         `parquet:"list,list"`
	Points []point          `parquet:"points,list"`
	Map    map[int32]bool   `parquet:"map"`
}

const recordHeader = "id:bigint|small:bigint|maybe:bigint|word:text|sorted:text|text:text|flag:boolean|ratio:double precision|price:numeric|" +
	"large:numeric|day:date|millis:timestamp|nanos:timestamp|julian:timestamp|list:text[]|points:json|map:json"

// records returns n rows and the lines that they must read as.
func records(n int) (rows []record, lines []string) {
	for i := range n {
		at := time.Unix(int64(i-5)*90_001, 5e6).UTC()
		day := int32(batch.DateOf(at))
		clock := uint64(at.Sub(batch.Midnight(int64(day))))
		r := record{
			ID: int64(i), Small: int32(i * 0x7fffff1), Sorted: fmt.Sprintf("key %06d", i), Text: strings.Repeat("é", i%4),
			Flag: i%3 == 0, Ratio: float64(i) / 4, Price: -int64(i)*100 - 105, Large: math.MaxUint64 - uint64(i), Day: day,
			Millis: at.UnixMilli(), Nanos: at.UnixNano(), Julian: deprecated.Int96{uint32(clock), uint32(clock >> 32), uint32(day + 2440588)},
			List: []string{"a", "b"}[:i%3],
		}
		maybe, word, points, entries := "NULL", "NULL", "[]", "{}"
		if i%5 > 1 {
			r.Maybe, r.Word = new(int64(-i)), fmt.Sprint("w", i%7)
			r.Points, r.Map = []point{{X: new(int32(i))}, {Tags: []int32{1, 2}}}, map[int32]bool{7: true}
			maybe, word, points, entries = fmt.Sprint(-i), r.Word, fmt.Sprintf(`[{"x":%d,"tags":[]},{"x":null,"tags":[1,2]}]`, i), `{"7":true}`
		}
		ts := at.Format(time.RFC3339Nano)
		rows, lines = append(rows, r), append(lines, fmt.Sprintf("%d|%d|%s|%s|%s|%s|%t|%v|-%d.05|%d|%s|%s|%s|%s|{%s}|%s|%s",
			i, r.Small, maybe, word, r.Sorted, r.Text, r.Flag, r.Ratio, i+1, r.Large, at.Format(time.DateOnly), ts, ts, ts, strings.Join(r.List, ","), points, entries))
	}
	return rows, lines
}

func TestEveryTypeEncodingAndCodec(t *testing.T) {
	rows, lines := records(700)
	want := recordHeader + "\n" + strings.Join(lines, "\n")
	for _, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Brotli, &parquet.Lz4Raw} {
		for version := 1; version <= 2; version++ {
			content := write(t, rows, parquet.Compression(codec), parquet.DataPageVersion(version), parquet.PageBufferSize(700), parquet.MaxRowsPerRowGroup(300))
			if got := tabletest.Steady(t, Source, tabletest.Request(t, content), 1, 100); got.String() != want {
				t.Fatalf("%s, version %d:\n%.1500s\nwant:\n%.1500s", codec, version, got, want)
			}
		}
	}
}

func TestTypesAreWidenedAcrossFiles(t *testing.T) {
	type narrow struct {
		A, B, C int64
		Day     int32 `parquet:"T,date"`
	}
	type wide struct {
		A float64
		B int64 `parquet:"B,decimal(1:9)"`
		C string
		T int64 `parquet:"T,timestamp(millisecond)"`
		D bool
	}
	root := t.TempDir()
	accesstest.Write(t, root, "1", write(t, []narrow{{1, 2, 3, 1}}))
	accesstest.Write(t, root, "2", write(t, []wide{{1.5, 25, "x", 1, true}}))
	accesstest.Write(t, root, "3", write(t, []narrow{{A: 1<<53 + 1}}))
	const want = `A:double precision|B:numeric|C:text|T:timestamp|D:boolean
1|2|3|1970-01-02T00:00:00Z|NULL
1.5|2.5|x|1970-01-01T00:00:00.001Z|true
! /3: row 1: column "A" is read as double precision, which cannot hold the value "9007199254740993"`
	if got := tabletest.Read(t, Source, accesstest.Request(t, root, "/*")).String(); got != want {
		t.Error(got)
	}
}

func TestTimesOutOfRangeAreText(t *testing.T) {
	type row struct {
		Until int64 `parquet:"until,timestamp(microsecond)"`
	}
	content := write(t, []row{{0}, {time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC).UnixMicro()}})
	if got := tabletest.Read(t, Source, tabletest.Request(t, content)).String(); got != "until:text\n1970-01-01T00:00:00Z\n9999-12-31T00:00:00Z" {
		t.Error(got)
	}
}

func TestPruningKeepsEveryRowThatPasses(t *testing.T) {
	type row struct {
		N int64
		F float64
		S string
	}
	var rows []row
	for i := range 100 {
		rows = append(rows, row{int64(i), float64(i), fmt.Sprintf("%02d", i)})
	}
	rows[5].F = math.NaN()
	req := tabletest.Request(t, write(t, rows, parquet.MaxRowsPerRowGroup(10)))
	schema := tabletest.Read(t, Source, req).Columns
	n, number := expr.Column("N"), func(i int64) *expr.Expr { return expr.Const(batch.IntValue(i)) }
	for _, c := range []struct {
		filter *expr.Expr
		groups string // the tens that must be read, and no others
	}{
		{expr.Call("=", n, number(19)), "1"},
		{expr.Call("<", n, number(20)), "01"},
		{expr.Call("<=", n, number(20)), "012"},
		{expr.Call("<", number(89), n), "9"},
		{expr.Call(">=", n, number(89)), "89"},
		{expr.Call("between", n, number(29), number(40)), "234"},
		{expr.Call("in", n, number(3), number(77), number(500)), "07"},
		{expr.Call("or", expr.Call("=", n, number(0)), expr.Call("=", expr.Column("S"), expr.String("55"))), "05"},
		{expr.Call("and", expr.Call("<", n, number(30)), expr.Call("<>", n, number(5))), "012"},
		{expr.Call("<", expr.Column("F"), expr.Const(batch.FloatValue(10))), "0"},
		{expr.Call(">", expr.Column("F"), expr.Const(batch.FloatValue(95))), "0123456789"}, // any group may hide a NaN
	} {
		var err error
		if req.Filter, err = expr.Bind(c.filter, expr.Scope{Columns: schema}); err != nil {
			t.Fatal(err)
		}
		groups := ""
		for part := range slices.Chunk(tabletest.Scan(t, Source, req, schema).Lines, 10) {
			groups += part[0][len(part[0])-2:][:1]
		}
		if groups != c.groups {
			t.Errorf("%s read the groups %s, want %s", req.Filter, groups, c.groups)
		}
	}
}

func TestWhatIsNotParquetIsNamed(t *testing.T) {
	rows, _ := records(10)
	content := write(t, rows)
	for damaged, want := range map[string]string{
		"a,b\n1,2\n":                                           "not a Parquet file",
		content[:len(content)/2]:                               "cut short",
		accesstest.Gzip(content):                               "decompress it",
		"PAR1\xff\xff\xff\x7fPAR1":                             "its footer is longer",
		content[:len(content)-1] + "E":                         "encrypted",
		content[:40] + "?" + content[41:]:                      "the file is damaged",
		"PAR1\x29\xfc\xff\xff\xff\xff\x07\x07\x00\x00\x00PAR1": "malformed or too large",
	} {
		if got := tabletest.Read(t, Source, tabletest.Request(t, damaged)).String(); !strings.Contains(got, want) {
			t.Errorf("%.200s, want %s", got, want)
		}
	}
}

// sample is a small file whose pages have no checksums to stop damage early.
func sample(t testing.TB, version int) []byte {
	rows, _ := records(30)
	content := []byte(write(t, rows, parquet.DataPageVersion(version)))
	for at := len(magic); at < len(content); {
		var header format.PageHeader
		length, err := unmarshal(content[at:], &header)
		if err != nil || header.CompressedPageSize == 0 {
			break
		}
		// The same number of bytes, as a varint of zero.
		crc := binary.AppendVarint(nil, int64(header.CRC))
		copy(content[at+bytes.Index(content[at:], crc):], append(bytes.Repeat([]byte{0x80}, len(crc)-1), 0))
		at += length + int(header.CompressedPageSize)
	}
	return content
}

func TestDamageIsAProblemAndAllocatesLittle(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	root, failed := t.TempDir(), 0
	samples := [][]byte{sample(t, 1), sample(t, 2)}
	for i := range 1500 {
		content := slices.Clone(samples[i%2])
		for range 1 + r.IntN(4) {
			copy(content[r.IntN(len(content)):], [][]byte{{byte(r.Uint32())}, {0}, {0xfe, 0xff, 0xff, 0xff, 0x07}}[r.IntN(3)])
		}
		accesstest.Write(t, root, "data", string(content))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		failed += len(tabletest.Read(t, Source, accesstest.Request(t, root, "/data")).Stats.Problems)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 32<<20 {
			t.Fatalf("damage %d allocated %d bytes", i, after.TotalAlloc-before.TotalAlloc)
		}
	}
	if failed == 0 || failed == 1500 {
		t.Errorf("%d of the files failed", failed)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample(f, 1))
	f.Add(sample(f, 2))
	f.Fuzz(func(t *testing.T, content []byte) { tabletest.Read(t, Source, tabletest.Request(t, string(content))) })
}
