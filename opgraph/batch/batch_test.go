package batch_test

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pierql/pier/opgraph/batch"
)

// samples has, for each type, texts of values. Some are equal but written differently.
var samples = []struct {
	typ   batch.Type
	texts string
}{
	{batch.BoolType, "true;false"},
	{batch.IntType, "0;-1;300;9223372036854775807;-9223372036854775808"},
	{batch.FloatType, "0;-0;1.5;NaN;Infinity;-Infinity;1e-07;1e+15"},
	{batch.DecimalType, "0;0.00;1.5;1.50;-1.5;-0.001;100000000000000000000.0;100000000000000000000;-99999999999999999999999999999999999999"},
	{batch.TextType, ";a;a\x00;é\xff\"\\\n;" + strings.Repeat("long ", 60)},
	{batch.TimestampType, "1970-01-01T00:00:00Z;1969-12-31T23:59:59.999999999Z;2026-05-17T10:30:00.25Z;infinity;-infinity"},
	{batch.DateType, "1970-01-01;0001-01-01;2024-02-29;99999-12-31"},
	{batch.IntervalType, "00:00:00;1 mon;30 days;720:00:00;-1 days +01:00:00;-23:00:00;1 year 2 mons 00:00:00.000000001"},
	{batch.InetType, "10.0.0.1;10.0.0.1/8;10.0.0.0/8;::;::/0;a00:1::/32;::ffff:10.0.0.1"},
	{batch.JSONType, `null;1.50;"a\nb";{"a": [1, {}], "bb": true}`},
	{batch.ArrayOf(batch.DecimalType), "{};{1.5};{1.50};{1.5,NULL};{NULL}"},
	{batch.ArrayOf(batch.TextType), `{};{""};{a,"b c",NULL,"NULL","\"\\"}`},
}

func schema() (columns batch.Schema) {
	for _, s := range samples {
		columns = append(columns, batch.Column{Name: s.typ.String(), Type: s.typ})
	}
	return columns
}

func mustParse(t testing.TB, typ batch.Type, text string) batch.Value {
	t.Helper()
	x, err := batch.Parse(typ, text)
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func randomBatch(t testing.TB, r *rand.Rand, rows int) *batch.Batch {
	b, nulls := batch.New(schema()), r.IntN(2) == 0
	for range rows {
		var row []batch.Value
		for _, s := range samples {
			texts := strings.Split(s.texts, ";")
			x := mustParse(t, s.typ, texts[r.IntN(len(texts))])
			x.Null = nulls && r.IntN(5) == 0
			row = append(row, x)
		}
		b.AppendRow(row...)
	}
	return b
}

func rowsOf(b *batch.Batch) []string {
	rows := make([]string, b.Rows)
	for i := range rows {
		for _, v := range b.Cols {
			rows[i] += v.Value(i).String() + "|"
		}
	}
	return rows
}

func TestTextRoundTrips(t *testing.T) {
	for _, s := range samples {
		for text := range strings.SplitSeq(s.texts, ";") {
			if got := mustParse(t, s.typ, text).String(); got != text {
				t.Errorf("%s %q prints as %q", s.typ, text, got)
			}
		}
	}
}

func TestEncodingRoundTrips(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	decoded := batch.New(schema())
	for range 50 {
		b := randomBatch(t, r, r.IntN(20))
		data := b.Encode(nil)
		rest, err := decoded.Decode(append(slices.Clone(data), "next"...))
		if err != nil || string(rest) != "next" || !slices.Equal(rowsOf(decoded), rowsOf(b)) {
			t.Fatalf("got %q, %q, %v; want %q", rowsOf(decoded), rest, err, rowsOf(b))
		}
		if _, err := decoded.Decode(data[:r.IntN(len(data))]); err == nil {
			t.Fatal("a truncated batch was decoded")
		}
	}
}

// useEveryRow does to a batch what operators and output do.
func useEveryRow(t *testing.T, b *batch.Batch) {
	batch.Hash(make([]uint64, b.Rows), b.Cols...)
	for _, v := range b.Cols {
		for i := range b.Rows {
			batch.Compare(v, i, v, 0)
			v.AppendPostgres(v.AppendText(nil, i), i)
			if out := v.AppendJSON(nil, i); !json.Valid(out) || !utf8.Valid(out) || slices.Contains(out, '\n') {
				t.Fatalf("%s as JSON is %q", v.Type, out)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		data := randomBatch(f, r, r.IntN(4)).Encode(nil)
		for range r.IntN(4) {
			data[r.IntN(len(data))] = byte(r.Uint32())
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b := batch.New(schema())
		if _, err := b.Decode(data); err == nil {
			useEveryRow(t, b)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, s := range samples {
		for text := range strings.SplitSeq(s.texts, ";") {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range samples {
			if x, ok := batch.TryParse(s.typ, text); ok && mustParse(t, s.typ, x.String()).String() != x.String() {
				t.Errorf("%s %q does not read back from %q", s.typ, text, x)
			}
		}
	})
}

func TestHashAgreesWithCompare(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 8 {
		a, b := randomBatch(t, r, 30), randomBatch(t, r, 30)
		aHashes, bHashes := make([]uint64, a.Rows), make([]uint64, b.Rows)
		for k, v := range a.Cols {
			w := b.Cols[k]
			batch.Hash(aHashes, v)
			batch.Hash(bHashes, w)
			for i := range a.Rows {
				for j := range b.Rows {
					order := batch.Compare(v, i, w, j)
					if (order == 0) != (aHashes[i] == bHashes[j]) || order != -batch.Compare(w, j, v, i) {
						t.Fatalf("%s: %s and %s compare as %d, with hashes %x and %x", v.Type, v.Value(i), w.Value(j), order, aHashes[i], bHashes[j])
					}
				}
			}
		}
	}
}

// Peers of different releases must agree on these.
func TestFormatsArePinned(t *testing.T) {
	b := batch.New(schema())
	var row []batch.Value
	for _, s := range samples {
		row = append(row, mustParse(t, s.typ, strings.Split(s.texts, ";")[1]))
	}
	b.AppendRow(row...)
	hashes := make([]uint64, 1)
	if batch.Hash(hashes, b.Cols...); hashes[0] != 0x36fb72156a803dd9 {
		t.Errorf("the hash is %#x", hashes[0])
	}
	small := batch.New(batch.Schema{{Type: batch.IntType}, {Type: batch.TextType}})
	small.AppendRow(batch.IntValue(258), batch.NullValue(batch.TextType))
	small.AppendRow(batch.IntValue(-1), batch.TextValue("hi"))
	if got, want := hex.EncodeToString(small.Encode(nil)), "010202"+"020000"+"0201000000000000ffffffffffffffff"+"05000101"+"00026869"; got != want {
		t.Errorf("the encoding is %s, want %s", got, want)
	}
}

func TestGatherAndScatter(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 20 {
		src, dst := randomBatch(t, r, 6), randomBatch(t, r, 6)
		want, sel := rowsOf(dst), []int32{1, 3, 4}
		picked := src.Like()
		picked.Gather(src, sel)
		for _, row := range sel {
			want[row] = rowsOf(src)[row]
		}
		for k, v := range dst.Cols {
			v.Scatter(picked.Cols[k], sel)
		}
		if got := rowsOf(dst.Clone()); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestAppendJSON(t *testing.T) {
	for want, x := range map[string]batch.Value{
		`"NaN"`:                  batch.FloatValue(math.NaN()),
		`1.50`:                   mustParse(t, batch.DecimalType, "1.50"),
		`"2026-01-02T01:04:05Z"`: mustParse(t, batch.TimestampType, "2026-01-02 03:04:05+02"),
		`["10.0.0.1",null]`:      mustParse(t, batch.ArrayOf(batch.InetType), "{10.0.0.1/32,NULL}"),
		`{"a b":[1,"�"]}`:        {Type: batch.JSONType, Str: "{\"a b\" :\n [1, \"\xff\"]}"},
		`"{oops"`:                {Type: batch.JSONType, Str: "{oops"},
	} {
		if got := string(x.Vector().AppendJSON(nil, 0)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestJSONStringsAgreeWithTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for range 5000 {
		text := []byte(strings.Repeat("plain ", r.IntN(5)) + "é😀")
		for range r.IntN(4) {
			text[r.IntN(len(text))] = byte(r.Uint32())
		}
		want := string([]rune(string(text)))
		var got string
		if err := json.Unmarshal(batch.AppendJSONString(nil, string(text)), &got); err != nil || got != want {
			t.Fatalf("%q reads back as %q, %v", text, got, err)
		}
		quoted, _ := json.Marshal(want)
		if got := batch.UnquoteJSON(string(quoted), new([]byte)); got != want {
			t.Fatalf("%s unquotes as %q", quoted, got)
		}
	}
}

func TestMemberOfAgreesWithTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	names := []string{`a`, `ab`, ``, `:`, `,`, `{`, `\u0061`, `\"`}
	var value func(depth int) string
	value = func(depth int) string {
		items := make([]string, r.IntN(4)*min(depth, 1))
		kind := r.IntN(3)
		for i := range items {
			if items[i] = value(depth - 1); kind > 0 {
				items[i] = `"` + names[r.IntN(len(names))] + `"` + []string{":", ": ", " : "}[r.IntN(3)] + items[i]
			}
		}
		switch {
		case depth == 0:
			return []string{"1", "null", `"` + names[r.IntN(len(names))] + `"`}[r.IntN(3)]
		case kind == 0:
			return "[" + strings.Join(items, ",") + "]"
		default:
			return "{" + strings.Join(items, ",") + "}"
		}
	}
	for range 10000 {
		text := value(r.IntN(3))
		var want map[string]json.RawMessage
		_ = json.Unmarshal([]byte(text), &want) // what is no object has no members
		for _, name := range []string{"a", "ab", "", ":", ",", "{", `"`} {
			if got := batch.MemberOf(text, name, new([]byte)); got != string(want[name]) {
				t.Fatalf("member %q of %s is %q, want %q", name, text, got, want[name])
			}
		}
	}
}
