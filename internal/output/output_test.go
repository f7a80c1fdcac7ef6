package output

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pierql/pier/opgraph/batch"
)

func render(t *testing.T, format string, schema batch.Schema, batches ...*batch.Batch) string {
	t.Helper()
	var out strings.Builder
	w, err := New(format, &out, schema)
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range batches {
		err = errors.Join(err, w.Write(b))
	}
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

var sampleSchema = batch.Schema{{Name: "path", Type: batch.TextType}, {Name: "n", Type: batch.IntType}, {Name: "f", Type: batch.FloatType}}

func sample() *batch.Batch {
	b := batch.New(sampleSchema)
	b.AppendRow(batch.TextValue(`/a,"b"`), batch.IntValue(-5), batch.FloatValue(1.5))
	b.AppendRow(batch.TextValue("日本"), batch.IntValue(12345), batch.NullValue(batch.FloatType))
	b.AppendRow(batch.TextValue(""), batch.NullValue(batch.IntType), batch.FloatValue(math.NaN()))
	return b
}

func TestFormats(t *testing.T) {
	objects := []string{`{"path":"/a,\"b\"","n":-5,"f":1.5}`, `{"path":"日本","n":12345,"f":null}`, `{"path":"","n":null,"f":"NaN"}`}
	for format, want := range map[string]struct{ full, empty string }{
		"csv":    {"path,n,f\n\"/a,\"\"b\"\"\",-5,1.5\n日本,12345,\n\"\",,NaN\n", "path,n,f\n"},
		"json":   {"[\n" + strings.Join(objects, ",\n") + "\n]\n", "[]\n"},
		"ndjson": {strings.Join(objects, "\n") + "\n", ""},
		"table": {`path   │     n │    f
───────┼───────┼─────
/a,"b" │    -5 │  1.5
日本   │ 12345 │ NULL
       │  NULL │  NaN
`, "path │ n │ f\n─────┼───┼──\n"},
	} {
		b := sample()
		if got := render(t, format, sampleSchema, b.Slice(0, 0), b.Slice(0, 1), b.Slice(1, 3)); got != want.full {
			t.Errorf("%s:\n%s", format, got)
		}
		if got := render(t, format, sampleSchema); got != want.empty {
			t.Errorf("%s with no rows:\n%s", format, got)
		}
	}
	if _, err := New("xml", io.Discard, nil); err == nil || !strings.Contains(err.Error(), "ndjson") {
		t.Errorf("an unknown format: %v", err)
	}
}

func TestAnyBytesReadBack(t *testing.T) {
	pieces := []string{"a", " ", ",", ";", `"`, `\`, "\n", "\t", "\x00", "\x1b[2J", "\x7f", "\u009b", "\u202e", "\u061c", "\u2028", "é", "→", "\xff", "\xe2\x80"}
	schema := batch.Schema{{Name: "s", Type: batch.TextType}}
	random, b := rand.New(rand.NewPCG(1, 2)), batch.New(schema)
	var want []string
	for range 20000 {
		s := ""
		for range random.IntN(6) {
			s += pieces[random.IntN(len(pieces))]
		}
		b.AppendRow(batch.TextValue(s))
		want = append(want, string([]rune(s)))
	}
	records, err := csv.NewReader(strings.NewReader(render(t, "csv", schema, b))).ReadAll()
	if err != nil || !slices.Equal(slices.Concat(records[1:]...), want) {
		t.Errorf("the CSV reads back differently: %v", err)
	}
	var objects []struct{ S string }
	err = json.Unmarshal([]byte(render(t, "json", schema, b)), &objects)
	if err != nil || !slices.EqualFunc(objects, want, func(o struct{ S string }, s string) bool { return o.S == s }) {
		t.Errorf("the JSON reads back differently: %v", err)
	}
	var onTerminal strings.Builder
	if err := newCSV(&onTerminal, schema, true).Write(b); err != nil {
		t.Fatal(err)
	}
	for extraLines, shown := range []string{render(t, "ndjson", schema, b), onTerminal.String(), render(t, "table", schema, b)} {
		if !utf8.ValidString(shown) || strings.ContainsAny(shown, "\t\x00\x1b\x7f\u009b\u202e\u061c\u2028") || strings.Count(shown, "\n") != b.Rows+extraLines {
			t.Errorf("controls reach the terminal in %.60q", shown)
		}
	}
}

func TestFormulasStayText(t *testing.T) {
	for s, want := range map[string]string{
		"=1+1": `"'=1+1"`, "@SUM(A1)": `"'@SUM(A1)"`, "-2+3": `"'-2+3"`, "+A1": `"'+A1"`, "\t=1": "\"'\t=1\"", "-e1": `"'-e1"`,
		"-1e": `"'-1e"`, "＝1": `"'＝1"`, "a;=1": `"a;=1"`,
		"-": "-", "-5": "-5", "+1.5e-3": "+1.5e-3", "-.5": "-.5", "a=1": "a=1",
	} {
		schema := batch.Schema{{Name: s, Type: batch.TextType}}
		b := batch.New(schema)
		b.AppendRow(batch.TextValue(s))
		if got := render(t, "csv", schema, b); got != want+"\n"+want+"\n" {
			t.Errorf("%q gives %q", s, got)
		}
	}
}

func TestRepeatedNames(t *testing.T) {
	got := uniqueNames([]string{"a", "a", "a_1", "a", "\xfe", "\xff"})
	if !slices.Equal(got, []string{"a", "a_2", "a_1", "a_3", "\ufffd", "\ufffd_1"}) {
		t.Errorf("got %q", got)
	}
}

func TestPrintable(t *testing.T) {
	if got := Printable("é\n\t^ \x1b[0m\r\u009b\u202e\xff\ufffd"); got != "é\n\t"+`^ \x1b[0m\r\u009b\u202e\xff`+"\ufffd" {
		t.Errorf("got %q", got)
	}
}

func logRows(n int) *batch.Batch {
	b := batch.New(sampleSchema)
	for i := range n {
		b.AppendRow(batch.TextValue("/presentations/logstash-monitorama-2013/images/kibana.png"), batch.IntValue(int64(i)), batch.FloatValue(0.125))
	}
	return b
}

func TestRowsStreamWithoutAllocating(t *testing.T) {
	b := logRows(2 * pageRows)
	for _, format := range Formats {
		var out strings.Builder
		w, _ := New(format, &out, sampleSchema)
		if err := w.Write(b); err != nil || strings.Count(out.String(), "kibana") != b.Rows {
			t.Errorf("%s held rows back: %v", format, err)
		}
		w, _ = New(format, io.Discard, sampleSchema)
		if n := testing.AllocsPerRun(5, func() { _ = w.Write(b) }); n > 5 {
			t.Errorf("%s allocates %v times for a batch", format, n)
		}
		r, closed := io.Pipe()
		r.Close()
		if w, _ = New(format, closed, sampleSchema); !errors.Is(w.Write(b), io.ErrClosedPipe) || w.Close() == nil {
			t.Errorf("%s hides a failed write", format)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	rows := logRows(2048)
	for _, format := range Formats {
		b.Run(format, func(b *testing.B) {
			w, _ := New(format, io.Discard, sampleSchema)
			for b.Loop() {
				_ = w.Write(rows)
			}
			b.ReportMetric(float64(b.N*rows.Rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
