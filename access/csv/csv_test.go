package csv

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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
	const clean = "id,name,price\n1,\"Doe, J\",1.50\n2,Roe,20.25\n"
	const want = "id:bigint|name:text|price:numeric\n1|Doe, J|1.50\n2|Roe|20.25"
	for name, content := range map[string]string{
		"clean":            clean,
		"gzip":             accesstest.Gzip(clean),
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"bare CR":          strings.ReplaceAll(clean, "\n", "\r"),
		"no final newline": strings.TrimSpace(clean),
		"tabs":             "id\tname\tprice\n1\tDoe, J\t1.50\n2\tRoe\t20.25\n",
		"pipes":            "id|name|price|\n1|Doe, J|1.50|\n2|Roe|20.25|\n",
		"semicolons":       "id;name;price\n1;Doe, J;1.50\n2;Roe;20.25\n",
		"decimal commas":   "id;name;price\n1;Doe, J;1,50\n2;Roe;20,25\n",
		"sep line":         "sep=^\nid^name^price\n1^Doe, J^1.50\n2^Roe^20.25\n",
		"title":            "Prices\n" + clean,
		"padded title":     "Prices,,\nExported 2026,,\n,,\n" + clean,
		"notes":            "Report,Prices\nBy,Me\n\n" + clean + "\n",
		"empty rows":       "\nid,name,price\n,,\n1,\"Doe, J\",1.50\n\n  \n\"\",\"\",\"\"\n2,Roe,20.25\n,,\n",
		"spaces":           "id, name, price\n1, \"Doe, J\" , 1.50\n2, Roe, 20.25\n",
		"all quoted":       "\"id\",\"name\",\"price\"\n\"1\",\"Doe, J\",\"1.50\"\n\"2\",\"Roe\",\"20.25\"\n",
		"empty columns":    "id,name,price,,\n1,\"Doe, J\",1.50,,\n2,Roe,20.25,,,\n",
	} {
		if got := read(t, content).String(); got != want {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestReading(t *testing.T) {
	for _, c := range []struct{ content, option, want string }{
		{"", "", ""},
		{"a,b\n", "", "a:text|b:text"},
		{"a,,a,host,host_1\n1,2,3,4,5\n", "", "a:bigint|column2:bigint|a_1:bigint|host_2:bigint|host_1:bigint\n1|2|3|4|5"},
		{"host,_file\nx,y\n", "keep_names=true", "host:text|_file:text\nx|y"},
		{"1,x\n2,y,z\n", "", "column1:bigint|column2:text|column3:text\n1|x|NULL\n2|y|z"},
		{"10.0.0.0/8\n::1\n", "", "column1:inet\n10.0.0.0/8\n::1"},
		{"a,b\nc,d\n", "header=false", "column1:text|column2:text\na|b\nc|d"},
		{"1,2\n3,4\n", "header=true", "1:bigint|2:bigint\n3|4"},
		{"land,2020,2021\nFR,1,2\n", "", "land:text|2020:bigint|2021:bigint\nFR|1|2"},
		{"land,2026-01-31\nFR,1\n", "", "land:text|2026-01-31:bigint\nFR|1"},
		{"DE,2026-01-31\nFR,2026-02-01\n", "", "column1:text|column2:date\nDE|2026-01-31\nFR|2026-02-01"},
		{"a,b,c\n1\n2,3\n", "", "a:bigint|b:bigint|c:text\n1|NULL|NULL\n2|3|NULL"},
		{"a,b\n1,2\n3,4,5\n", "ragged=true", "a:bigint|b:bigint|column3:bigint\n1|2|NULL\n3|4|5"},
		{"a,b\n1,\"\"\n\"\",\n2, x \n", "", "a:bigint|b:text\n1|\n2| x "},
		{"a,b\nNA,NA\n1,x\n", "null=NA", "a:bigint|b:text\nNULL|NULL\n1|x"},
		{"a,b\n1,true\n", "all_text=true", "a:text|b:text\n1|true"},
		{"\"stray\nx\na,b\n1,2\n", "skip=2", "a:bigint|b:bigint\n1|2"},
		{"a\tb\n\"Yes\" he said\t5\" disk\n", "", "a:text|b:text\n\"Yes\" he said|5\" disk"},
		{"a,b\n\"x,1\n", "quote=", "a:text|b:bigint\n\"x|1"},
		{"a b\n1 \"x y\"\n", "delimiter= ", "a:bigint|b:text\n1|x y"},
		{"a;b\n1.234;1.000,5\n", "", "a:bigint|b:numeric\n1234|1000.5"},
		{"a\tb\n1,234.5\t2,5\n2,000\t1.000,5\n", "", "a:numeric|b:numeric\n1234.5|2.5\n2000|1000.5"},
		{"a;b\n1,234;x\n", "decimal=,", "a:numeric|b:text\n1.234|x"},
		{"a,b\n\"80,443\",01/02/2024\n", "", "a:text|b:text\n80,443|01/02/2024"},
		{"a,b\n1,9007199254740993\n1e3,1e3\n", "", "a:double precision|b:text\n1|9007199254740993\n1000|1e3"},
	} {
		var options []string
		if c.option != "" {
			options = []string{c.option}
		}
		if got := read(t, c.content, options...).String(); got != c.want {
			t.Errorf("%q:\n%s\nwant:\n%s", c.content, got, c.want)
		}
	}
}

func TestAmbiguityIsNamed(t *testing.T) {
	for content, want := range map[string]string{
		"a,b\n\"x\ny\",2\n3,4\n5,Doe, J\n":                       "line 5 has 3 fields, but the header has 2",
		"a,b\n1,2\n3,\"x\n4,5\n":                                 "line 3: a quote is never closed",
		"a,b\n1,\"x\n2,\"y\"\n":                                  "line 2: text follows a closing quote",
		"a;b\nx;1,234\n":                                         `line 2: "1,234" in field 2 could have a decimal mark`,
		"name\nDoe,John\nRoe,Jane\n":                             "could be a title or the header; set skip => 1",
		strings.Repeat("a,", limits.Columns) + "a\n":             "over 4096 different columns",
		"a,b\n" + strings.Repeat(",", 2*limits.RowFields) + "\n": "line 2: a row has over",
		"PAR1\x15\x00\x15":                                       "a binary file",
		accesstest.Gzip(strings.Repeat("1,2\n", 9999))[:60]:      "ends too soon",
	} {
		if got := tabletest.Read(t, Source, tabletest.Request(t, content)).String(); !strings.Contains(got, want) {
			t.Errorf("%.40q gave %.300s, want %s", content, got, want)
		}
	}
}

func TestEndlessRowIsRefused(t *testing.T) {
	content := "a,b\n1,2\n3,4\n5,\"" + strings.Repeat("x", 3*limits.RecordBytes)
	got := tabletest.Scan(t, Source, tabletest.Request(t, accesstest.Gzip(content)), nil)
	if len(got.Lines) != 2 || !strings.Contains(got.String(), "line 4: a row is over the limit") {
		t.Error(got)
	}
}

func TestLateValueDecidesTheType(t *testing.T) {
	content := "n\n" + strings.Repeat("1\n", 50_000) + "007\n"
	req := tabletest.Request(t, content)
	if got := tabletest.Steady(t, Source, req, 4096); got.Columns[0].Type != batch.TextType || got.Rows != 50_001 || got.Distinct[0] != 2 {
		t.Error(got.Description)
	}
	req.Workers, req.BlockBytes = accesstest.Workers(3), 4096
	got := tabletest.Scan(t, Source, req, batch.Schema{{Name: "n", Type: batch.IntType}})
	if want := `line 50002: column "n" is read as bigint, which cannot hold the value "007"`; len(got.Stats.Problems) != 1 || got.Stats.Problems[0].Reason != want {
		t.Error(got.Stats.Problems)
	}
}

func TestAgreesWithEncodingCSV(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	pieces := []string{"x", "é", ",", `"`, "\n", "\r", " ", ";", "1", strings.Repeat("long ", 1000)}
	for range 30 {
		records := [][]string{{"a", "b", "c"}}
		for range 1 + r.IntN(40) {
			record := []string{"k", "", ""}
			for range r.IntN(9) {
				record[r.IntN(3)] += pieces[r.IntN(len(pieces))]
			}
			records = append(records, record)
		}
		var content bytes.Buffer
		if err := csv.NewWriter(&content).WriteAll(records); err != nil {
			t.Fatal(err)
		}
		req := tabletest.Request(t, content.String(), "all_text=true", "delimiter=,", "header=true")
		tabletest.Steady(t, Source, req, 61, 1000)
		column := r.IntN(3)
		got := tabletest.Scan(t, Source, req, batch.Schema{{Name: records[0][column], Type: batch.TextType}})
		for i, record := range records[1:] {
			if want := record[column]; got.Lines[i] != want && (want != "" || got.Lines[i] != "NULL") {
				t.Fatalf("row %d is %q, want %q", i, got.Lines[i], want)
			}
		}
	}
}

func TestCorpus(t *testing.T) {
	root := testenv.Shared(t, "corpus", "csv")
	truths, _ := filepath.Glob(filepath.Join(root, "*.json"))
	for _, path := range truths {
		var records []map[string]string
		if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &records) != nil {
			t.Fatal(path, err)
		}
		got := tabletest.Steady(t, Source, accesstest.Request(t, root, strings.TrimSuffix(filepath.Base(path), "json")+"csv"), 3)
		var want []string
		for _, record := range records {
			values := make([]string, len(record))
			for i, c := range got.Columns {
				values[i] = record[c.Name]
			}
			want = append(want, strings.Join(values, "|"))
		}
		// Where a column's other values are numbers, "" is NULL.
		if got := strings.ReplaceAll(strings.Join(got.Lines, "\n"), "NULL", ""); got != strings.Join(want, "\n") {
			t.Errorf("%s: %q, want %q", path, got, want)
		}
	}
	for name, want := range map[string]string{
		"jc-cities.csv":    "41|5|59|N|80|39|0|W|Youngstown|OH",
		"jc-flyrna.tsv":    "FBgn0029994|-1.25",
		"jc-insurance.csv": "119736|FL|CLAY COUNTY|498960|498960|498960|498960|498960|792148.9|0|9979.2|0|0|30.102261|-81.711777|Residential|Masonry|1",
	} {
		data, _ := os.ReadFile(filepath.Join(root, name))
		lines := len(bytes.FieldsFunc(data, func(r rune) bool { return r == '\n' || r == '\r' }))
		if got := tabletest.Steady(t, Source, accesstest.Request(t, root, name), 999); len(got.Lines) != lines-1 || got.Lines[0] != want {
			t.Errorf("%s: %.500s", name, got)
		}
	}
}

func TestKernelAgreesWithPortableCode(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	data := make([]byte, 64*100)
	for i := range data {
		data[i] = ",\"\r\n\xac\x00+-"[r.IntN(8)]
	}
	kernel, portable, want := make([]uint64, 100), make([]uint64, 100), make([]uint64, 100)
	markWords(kernel, data, ',', '"')
	markPortably(portable, data, ',', '"')
	for i, c := range data {
		if strings.IndexByte(",\"\r\n", c) >= 0 {
			want[i/64] |= 1 << (i % 64)
		}
	}
	if !slices.Equal(kernel, want) || !slices.Equal(portable, want) {
		t.Error("the marks differ")
	}
}

func TestMangledFilesAreSteady(t *testing.T) {
	samples := []string{"a,b,c", `1,"x ""y""",2.5`, "2024-01-02;3,5;true", `"p`, "", "q\t::1"}
	for seed := range uint64(300) {
		content := accesstest.Mangle(seed, 5, samples, []string{`"`, ",", ";", " ", "\r", "\n", "0", "."})
		t.Run(fmt.Sprint(seed), func(t *testing.T) { read(t, content) })
	}
}

func FuzzRead(f *testing.F) {
	f.Add("a,b\n1,\"x\"\"\n\"\n")
	f.Add("sep=;\rTitle\r\ra; b\r1,5; \"2\" \r")
	f.Fuzz(func(t *testing.T, content string) { read(t, content) })
}
