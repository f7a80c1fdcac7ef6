package table_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/accesstest"
	"github.com/pierql/pier/access/csv"
	"github.com/pierql/pier/access/table/tabletest"
	"github.com/pierql/pier/opgraph/batch"
)

func TestFilesAreUnitedByName(t *testing.T) {
	root := t.TempDir()
	accesstest.Write(t, root, "1.csv", "a,b,host\n1,2024-01-02,x\n")
	accesstest.Write(t, root, "2.csv", "c;b;a\ntrue;2024-01-02 03:04;1,5\n")
	req := accesstest.Request(t, root, "/*.csv")
	const want = "a:numeric|b:timestamp|host_1:text|c:boolean\n1|2024-01-02T00:00:00Z|x|NULL\n1.5|2024-01-02T03:04:00Z|NULL|true"
	if got := tabletest.Steady(t, csv.Source, req, 5).String(); got != want {
		t.Error(got)
	}
	text := func(name string) batch.Column { return batch.Column{Name: name, Type: batch.TextType} }
	got := tabletest.Scan(t, csv.Source, req, batch.Schema{text("host"), text("_file"), text("host_1")})
	if strings.Join(got.Lines, " ") != "test|/1.csv|x test|/2.csv|NULL" {
		t.Error(got)
	}
}

func TestEstimatesOfDistinctValues(t *testing.T) {
	root := t.TempDir()
	for file := range 4 {
		var content strings.Builder
		for i := file * 10_000; i < (file+1)*10_000; i++ {
			fmt.Fprintf(&content, "%d,%d,customer number %d\n", i, i%25, i%3000)
		}
		accesstest.Write(t, root, fmt.Sprint(file), content.String())
	}
	got := tabletest.Read(t, csv.Source, accesstest.Request(t, root, "/*"))
	for i, want := range []int64{40_000, 25, 3000} {
		if d := got.Distinct[i]; d < want*9/10 || d > want*11/10 {
			t.Errorf("column %d has about %d values, want %d", i, d, want)
		}
	}
}

func TestProfilesAreRememberedUntilTheFileChanges(t *testing.T) {
	root, modified := t.TempDir(), time.Unix(1e9, 0)
	req := accesstest.Request(t, root, "/data")
	req.Now = modified.Add(time.Hour)
	describe := func(last string) (batch.Type, int64) {
		path := accesstest.Write(t, root, "data", "n\n"+strings.Repeat("1\n", 50_000)+last)
		if err := os.Chtimes(path, modified, modified); err != nil {
			t.Fatal(err)
		}
		described, stats, err := csv.Source.(access.Describer).Describe(t.Context(), req)
		if err != nil {
			t.Fatal(err)
		}
		return described.Columns[0].Type, stats.BytesRead
	}
	_, whole := describe("2")
	if typ, read := describe("2"); typ != batch.IntType || read > whole/10 {
		t.Errorf("the second time gave %s after reading %d bytes", typ, read)
	}
	if typ, _ := describe("x"); typ != batch.TextType {
		t.Errorf("another file of the same size and time gave %s", typ)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, option := range []string{"header=maybe", "skip=-1", "skip=x", "delimiter=ab", "delimiter=\"", "decimal=;"} {
		name, _, _ := strings.Cut(option, "=")
		if _, err := csv.Source.Scan(t.Context(), tabletest.Request(t, "a\n", option)); err == nil || !strings.Contains(err.Error(), "the option "+name+" must be") {
			t.Errorf("%s: %v", option, err)
		}
	}
}

// Only a file that has been still for a while is remembered.
func TestAnOldEmptyFileAddsNothing(t *testing.T) {
	root := t.TempDir()
	accesstest.Write(t, root, "1.csv", "")
	accesstest.Write(t, root, "2.csv", "\n\n")
	accesstest.Write(t, root, "3.csv", "a\n1\n")
	req := accesstest.Request(t, root, "/*.csv")
	req.Now = time.Now().Add(time.Hour)
	if got := tabletest.Read(t, csv.Source, req).String(); got != "a:bigint\n1" {
		t.Error(got)
	}
}
