package json

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/valyala/fastjson"

	"github.com/pierql/pier/access/accesstest"
	"github.com/pierql/pier/access/table/tabletest"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/opgraph/batch"
)

func read(t *testing.T, content string, options ...string) tabletest.Table {
	t.Helper()
	return tabletest.Steady(t, Source, tabletest.Request(t, content, options...), 1, 7)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const first, second = `{"a":1,"b":{"c":[1,{"d":"} x"}]}}`, `{"a":2,"b":null}`
	const want = "a:bigint|b:json\n1|{\"c\":[1,{\"d\":\"} x\"}]}\n2|NULL"
	indent := func(text string) string {
		var out bytes.Buffer
		if err := json.Indent(&out, []byte(text), "", "  "); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	array := "[" + first + "," + second + "]"
	for name, content := range map[string]string{
		"lines":           first + "\n" + second + "\n",
		"gzip":            accesstest.Gzip(first + "\n" + second),
		"BOM and CRLF":    "\ufeff" + first + "\r\n\r\n" + second + "\r\n",
		"trailing commas": first + ",\n" + second + ",\n",
		"run together":    first + second,
		"pretty":          indent(first) + "\n" + indent(second),
		"array":           array,
		"pretty array":    "\ufeff" + indent(array) + "\n",
		"two arrays":      "[" + first + "]\n[" + second + "]",
	} {
		if got := read(t, content); got.String() != want || got.Stats.Unreadable != 0 {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestReading(t *testing.T) {
	for _, c := range []struct {
		content, want string
		unreadable    int64
	}{
		{"[]", "", 0},
		{`{"a.b":1,"a":{"b":2}}`, "a.b:bigint|a:json\n1|{\"b\":2}", 0},
		{`{"a":1}{"b":true,"a":2.5}`, "a:double precision|b:boolean\n1|NULL\n2.5|true", 0},
		{`{"a":1.5}{"a":1700000000.123456789}{"a":2}`, "a:numeric\n1.5\n1700000000.123456789\n2", 0},
		{`{"a":0.00012345678901234567,"b":1e0}{"b":0.500000000000000000001}`, "a:double precision|b:double precision\n0.00012345678901234567|1\nNULL|0.5", 0},
		{`{"a":NaN}{"a":-Infinity}{"a":[NaN]}`, "a:double precision\nNaN\n-Infinity\nNULL", 1},
		{`{"a":1}{"a":"x\n\u00e9"}{"a":[1, 2]}`, "a:text\n1\nx\né\n[1,2]", 0},
		{`{"a":"1","b":123456789012345678901,"c":"null"}`, "a:text|b:text|c:text\n1|123456789012345678901|null", 0},
		{`{"d":"2024-02-29","t":"2024-01-02T03:04:05+01:00","ip":"::1"}`, "d:date|t:timestamp|ip:inet\n2024-02-29|2024-01-02T02:04:05Z|::1", 0},
		{`{"host":"x","":1}{"\u0068ost":"y"}`, "host_1:text|column2:bigint\nx|1\ny|NULL", 0},
		{`{"host":"x"}{"host_1":"y"}`, "host_2:text|host_1:text\nx|NULL\nNULL|y", 0},
		{"[INFO] started\n{\"a\":1}\n{\"a\":\n{\"a\":2}\n{\"a\":3", "a:bigint\nNULL\n1\nNULL\n2\nNULL", 3},
		{"{\n  \"a\": oops,\n  \"b\": [\n    {\"a\": 5}\n  ]\n}\n{\n  \"a\": 1\n}\n", "a:bigint\nNULL\n1", 1},
		{`[{"a":1},null,{"a":2}]`, "a:bigint\n1\nNULL\n2", 1},
		{"[{\"a\":1},\n{\"a\":", "a:bigint\n1\n! /data: line 2: an element of the array is not valid JSON, or is cut short", 0},
		{`{"a":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + "}\n{\"a\":1}", "a:bigint\nNULL\n1", 1},
	} {
		if got := read(t, c.content); got.String() != c.want || got.Stats.Unreadable != c.unreadable {
			t.Errorf("%.100s has %d unreadable:\n%s\nwant:\n%s", c.content, got.Stats.Unreadable, got, c.want)
		}
	}
}

func TestProblemsAreNamed(t *testing.T) {
	got := tabletest.Scan(t, Source, tabletest.Request(t, "{\"a\":1}\n\n{\"a\":\"2\"}\n"), batch.Schema{{Name: "a", Type: batch.IntType}})
	if !strings.Contains(got.String(), `line 3: column "a" is read as bigint, which cannot hold the value "\"2\""`) {
		t.Error(got)
	}
	var wide strings.Builder
	for i := range limits.Columns + 1 {
		fmt.Fprintf(&wide, "{\"k%d\":1}\n", i)
	}
	if got := tabletest.Read(t, Source, tabletest.Request(t, wide.String())); !strings.Contains(got.String(), "describing: /data: line 4097: there are over 4096") {
		t.Error(got.Stats)
	}
}

// sameValue compares a column's text with what fastjson finds.
func sameValue(got string, t batch.Type, want *fastjson.Value) bool {
	switch {
	case want == nil || want.Type() == fastjson.TypeNull:
		return got == "NULL"
	case want.Type() == fastjson.TypeString:
		x, err := batch.Parse(t, string(want.GetStringBytes()))
		return err == nil && x.String() == got
	case t == batch.FloatType:
		f, _ := strconv.ParseFloat(want.String(), 64)
		return got == batch.FloatValue(f).String()
	default:
		return bytes.Equal(batch.AppendNormalJSON(nil, got), batch.AppendNormalJSON(nil, want.String()))
	}
}

func TestCorpusAgreesWithFastJSON(t *testing.T) {
	root := testenv.Shared(t, "corpus", "json")
	paths, _ := filepath.Glob(filepath.Join(root, "*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if zipped, notZipped := gzip.NewReader(bytes.NewReader(data)); notZipped == nil {
			data, err = io.ReadAll(zipped)
		}
		if err != nil {
			t.Fatal(err)
		}
		var records []*fastjson.Value
		for line := range strings.Lines(string(data)) {
			if strings.TrimSpace(line) != "" {
				record, _ := fastjson.Parse(line)
				records = append(records, record)
			}
		}
		req := accesstest.Request(t, root, filepath.Base(path))
		req.Options = map[string]batch.Value{"keep_names": batch.BoolValue(true)}
		for _, c := range tabletest.Steady(t, Source, req, 5000).Columns {
			got := tabletest.Scan(t, Source, req, batch.Schema{c})
			if len(got.Lines) != len(records) {
				t.Fatalf("%s: %d rows, want %d", path, len(got.Lines), len(records))
			}
			for i, record := range records {
				if want := record.Get(c.Name); !sameValue(got.Lines[i], c.Type, want) {
					t.Fatalf("%s: row %d of %s is %.200s, want %.200s", path, i, c.Name, got.Lines[i], want)
				}
			}
		}
	}
}

var (
	samples = []string{`{"a":-1.5e+3,"b":"x\"\u00e9","c":[true,{"d":null}]}`, `{"a":10,"b":"2024-01-02","c":{}}`, `{ "a" : 0 }`}
	pieces  = []string{`"`, ",", ":", "{", "}", "[", "]", `\`, " ", "0", ".", "e", "-", "\t"}
)

func TestValidityAgreesWithEncodingJSON(t *testing.T) {
	for line := range strings.Lines(accesstest.Mangle(1, 30_000, samples, pieces)) {
		line = strings.TrimSpace(line)
		// After a record of the same shape, and alone.
		for _, before := range []string{samples[0], ""} {
			s := scanner{data: slices.Grow([]byte(before+line), 16)}
			if before != "" {
				s.object(0)
			}
			if valid := line != "" && s.object(len(before)) == len(s.data); valid != (strings.HasPrefix(line, "{") && json.Valid([]byte(line))) {
				t.Fatalf("%s: valid is %t", line, valid)
			}
		}
	}
}

func TestMangledFilesAreSteady(t *testing.T) {
	for seed := range uint64(400) {
		content := accesstest.Mangle(seed, 6, append([]string{"{", "}", `  "a": 1`, ""}, samples...), append([]string{"\n"}, pieces...))
		t.Run(strconv.Itoa(int(seed)), func(t *testing.T) { read(t, content) })
	}
}

func FuzzRead(f *testing.F) {
	f.Add(strings.Join(samples, "\n"))
	f.Add("[\n" + strings.Join(samples, ",") + "]")
	f.Add("{\n  \"a\": x\n}\n")
	f.Fuzz(func(t *testing.T, content string) { read(t, content) })
}
