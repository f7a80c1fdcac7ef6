package accesslog

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/access/accesstest"
	"github.com/pierql/pier/internal/generate"
	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

type row = accesstest.Row

const (
	null  = accesstest.Null
	stamp = "[10/Oct/2000:13:55:36 -0700]"
	get   = stamp + ` "GET /a HTTP/1.1" 200 5`
	plain = "1.2.3.4 - - " + get
)

var (
	parsed = []string{
		"ts", "client", "client_ip", "username", "vhost", "method", "path", "query", "protocol",
		"status", "bytes", "referer", "user_agent", "request_time", "fields",
	}
	plainRow = row{
		"ts": "2000-10-10T20:55:36Z", "client": "1.2.3.4", "client_ip": "1.2.3.4",
		"method": "GET", "path": "/a", "protocol": "HTTP/1.1", "status": "200", "bytes": "5",
	}
)

// variants gives how each line's row differs from plainRow.
var variants = []struct {
	line       string
	differs    row
	unreadable int64
}{
	{plain, nil, 0},
	{plain + ` "http://r/" "Agent [en] (x)"`, row{"referer": "http://r/", "user_agent": "Agent [en] (x)"}, 0},
	{plain + ` "-" ""`, row{"user_agent": ""}, 0},
	{plain + ` "-" "no last quote`, row{"user_agent": "no last quote"}, 0},
	{plain + ` "-" "say \"hi\" \\"`, row{"user_agent": `say \"hi\" \\`}, 0},
	{plain + ` "-" "a" "10.0.0.9" 0.042 17`, row{"user_agent": "a", "request_time": "0.042", "fields": `{"extra":["10.0.0.9","0.042","17"]}`}, 0},
	{plain + ` "-" "a" rt=1.5 urt="0.001, 0.002"`, row{"user_agent": "a", "request_time": "1.5", "fields": `{"rt":"1.5","urt":"0.001, 0.002"}`}, 0},
	{plain + ` 367 464 "r" "a"`, row{"referer": "r", "user_agent": "a", "fields": `{"extra":["367","464"]}`}, 0},
	{"www.example.com 1.2.3.4 - - " + get, row{"vhost": "www.example.com"}, 0},
	{"example.com:443 1.2.3.4 - bob " + get, row{"vhost": "example.com", "username": "bob", "fields": `{"port":"443"}`}, 0},
	{"1.2.3.4 example.com - " + get, row{"vhost": "example.com"}, 0},
	{"1.2.3.4 who John " + get, row{"username": "John", "fields": `{"ident":"who"}`}, 0},
	{"1.2.3.4 - John [1/x] - Smith " + get, row{"username": "John [1/x] - Smith"}, 0},
	{`1.2.3.4 - "" ` + get, row{"username": ""}, 0},
	{"2001:db8:: - - " + get, row{"client": "2001:db8::", "client_ip": "2001:db8::"}, 0},
	{"[fe80::1%eth0]:99 - - " + get, row{"client": "[fe80::1%eth0]:99", "client_ip": "fe80::1"}, 0},
	{"1.2.3.256 - - " + get, row{"client": "1.2.3.256", "client_ip": null}, 0},
	{"crawler.example - - " + get, row{"client": "crawler.example", "client_ip": null}, 0},
	{"unknown, 1.2.3.4, 10.0.0.1 - - " + get, row{"client": "unknown, 1.2.3.4, 10.0.0.1"}, 0},
	{`"1.2.3.4, 10.0.0.1" 10.0.0.2 - - ` + get, row{"client": `"1.2.3.4, 10.0.0.1" 10.0.0.2`}, 0},
	{"Oct 10 13:55:36 web nginx[7]: " + plain, nil, 0},
	{"1.2.3.4 - - " + stamp + ` "GET /a b?c=d e?f HTTP/2" 200 5`, row{"path": "/a b", "query": "c=d e?f", "protocol": "HTTP/2"}, 0},
	{"1.2.3.4 - - " + stamp + ` "GET /a" 200 -`, row{"protocol": null, "bytes": null}, 0},
	{"1.2.3.4 - - " + stamp + ` "GET /\" 404 1 \"x HTTP/1.1" 200 5`, row{"path": `/\" 404 1 \"x`}, 0},
	{"1.2.3.4 - - " + stamp + ` "GET /a" b HTTP/1.1" 200 12345678901`, row{"path": `/a" b`, "bytes": "12345678901"}, 0},
	{"1.2.3.4 - - " + stamp + " \"GET /\xff\x00 HTTP/1.1\" \"200\" \"5\"", row{"path": "/\xff\x00"}, 0},
	{"1.2.3.4 - - " + stamp + ` "-" 200 5`, row{"method": null, "path": null, "protocol": null}, 0},
	{"1.2.3.4 - - " + stamp + ` "\x16\x03 \x01" 200 5`, row{"method": null, "path": null, "protocol": null, "fields": `{"request":"\\x16\\x03 \\x01"}`}, 1},
	{"1.2.3.4 - - " + stamp + ` "GET /a HTTP/1.1" 2x0 5k`, row{"status": null, "bytes": null}, 1},
	{"1.2.3.4 - - " + stamp + ` "GET /a`, row{"protocol": null, "status": null, "bytes": null}, 1},
	{`1.2.3.4 - - [9/Feb/2017:10:34:12.25 +05:30] "GET /a HTTP/1.1" 200 5`, row{"ts": "2017-02-09T05:04:12.25Z"}, 0},
	{`1.2.3.4 - - [2000-10-10T22:55:36+02:00] "GET /a HTTP/1.1" 200 5`, nil, 0},
	{`1.2.3.4 - - [10/Oct/2000:20:55:36] "GET /a HTTP/1.1" 200 5`, nil, 0},
	{`1.2.3.4 - - [31/Feb/2000:13:55:36 -0700] "GET /a HTTP/1.1" 200 5`, row{"ts": null}, 1},
	{`1.2.3.4 - - [10/Oct/9999:13:55:36 -0700] "GET /a HTTP/1.1" 200 5`, row{"ts": null}, 1},
}

func write(t testing.TB, content string) (root string) {
	root = t.TempDir()
	accesstest.Write(t, root, "log", content)
	return root
}

func generated(t testing.TB, records int) string {
	var log strings.Builder
	start := time.Date(2025, 12, 31, 23, 0, 0, 0, time.FixedZone("", -8*3600))
	if err := generate.AccessLog(&log, generate.Options{Seed: 1, Records: records, Start: start, Span: 2 * time.Hour}); err != nil {
		t.Fatal(err)
	}
	return log.String()
}

func TestVariants(t *testing.T) {
	for _, v := range variants {
		rows, stats := accesstest.Scan(t, Source, accesstest.Request(t, write(t, v.line), "log"))
		want := maps.Clone(plainRow)
		maps.Copy(want, v.differs)
		want["line"], want["host"], want["_file"] = v.line, "test", "log"
		accesstest.Expect(t, rows[0], want, Source.Info().Columns.Names()...)
		if stats.Unreadable != v.unreadable {
			t.Errorf("%d unreadable, want %d, in %q", stats.Unreadable, v.unreadable, v.line)
		}
	}
}

func TestOtherFormatsAreUnreadableRows(t *testing.T) {
	for _, name := range []string{"access/lnav-iis-w3c.log", "access/plaso-aws_elb_access.log", "access/lnav-haproxy.log", "json/lnav-caddy.jsonl"} {
		rows, stats := accesstest.Scan(t, Source, accesstest.Request(t, "", testenv.Shared(t, "corpus", name)))
		if len(rows) == 0 || stats.Unreadable != int64(len(rows)) {
			t.Errorf("%s: %d of %d rows are unreadable", name, stats.Unreadable, len(rows))
		}
		for _, r := range rows {
			accesstest.Expect(t, r, nil, parsed...)
		}
	}
}

func TestUnreadableCountsOnlyWantedFields(t *testing.T) {
	root := write(t, `1.2.3.4 - - [31/Feb/2000:13:55:36 -0700] "GET /a HTTP/1.1" 200 5`+"\nnonsense\n")
	for column, want := range map[string]int64{"ts": 2, "status": 1, "line": 0} {
		if _, stats := accesstest.Scan(t, Source, accesstest.Request(t, root, "log"), column); stats.Unreadable != want {
			t.Errorf("%s: %d unreadable, want %d", column, stats.Unreadable, want)
		}
	}
}

func TestZoneOption(t *testing.T) {
	req := accesstest.Request(t, write(t, `::1 - - [10/Oct/2000:12:00:00] "-" 408 -`+"\n"+plain), "log")
	req.Options = map[string]batch.Value{"tz": batch.TextValue("+02:00")}
	rows, _ := accesstest.Scan(t, Source, req, "ts")
	if got, want := accesstest.Column(rows, "ts"), []string{"2000-10-10T10:00:00Z", plainRow["ts"]}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestUsualPlaces(t *testing.T) {
	root := t.TempDir()
	want := []string{
		"/var/log/nginx/access.log", "/var/log/nginx/access.log.1", "/var/log/nginx/shop.access.log",
		"/var/log/apache2/access.log", "/var/log/apache2/other_vhosts_access.log",
		"/var/log/httpd/access_log-20260314", "/var/log/httpd/ssl_access_log",
	}
	for _, name := range append(want, "/var/log/nginx/error.log", "/var/log/httpd/ssl_request_log") {
		accesstest.Write(t, root, name, plain+" "+name)
	}
	rows, _ := accesstest.Scan(t, Source, accesstest.Request(t, root), "_file")
	if got := accesstest.Column(rows, "_file"); !slices.Equal(got, want) {
		t.Errorf("read %v, want %v", got, want)
	}
}

var combined = regexp.MustCompile(`^(\S+) - (\S+) \[([^]]+)\] "([A-Z]+) ([^ ?]+)(\?\S*)? (\S+)" (\d+) (\d+|-) "([^"]*)" "([^"]*)"?$`)

// model reads the combined format with a regular expression and the standard library.
func model(t *testing.T, line string) row {
	m := combined.FindStringSubmatch(line)
	if m == nil {
		t.Fatalf("the model cannot read %q", line)
	}
	ts, err := time.Parse("02/Jan/2006:15:04:05 -0700", m[3])
	if err != nil {
		t.Fatal(err)
	}
	r := row{
		"ts": ts.UTC().Format(time.RFC3339), "client": m[1], "client_ip": netip.MustParseAddr(m[1]).String(), "username": m[2],
		"method": m[4], "path": m[5], "protocol": m[7], "status": m[8], "bytes": m[9], "referer": m[10], "user_agent": m[11],
	}
	maps.DeleteFunc(r, func(_, text string) bool { return text == "-" })
	if m[6] != "" {
		r["query"] = m[6][1:]
	}
	return r
}

func checkAgainstModel(t *testing.T, path, content string) {
	rows, stats := accesstest.Scan(t, Source, accesstest.Request(t, "", path))
	lines := strings.Split(strings.TrimSuffix(content, "\n"), "\n")
	if len(rows) != len(lines) || stats.Unreadable != 0 {
		t.Fatalf("%d rows, %d unreadable, from %d lines", len(rows), stats.Unreadable, len(lines))
	}
	for i, line := range lines {
		accesstest.Expect(t, rows[i], model(t, line), parsed...)
	}
}

func TestGeneratedLogAgreesWithModel(t *testing.T) {
	content := generated(t, 5000)
	checkAgainstModel(t, filepath.Join(write(t, content), "log"), content)
}

func readShared(t *testing.T, name string) (path string, content []byte) {
	path = testenv.Shared(t, "corpus", "access", name)
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return path, content
}

func TestRealLogsAgreeWithModel(t *testing.T) {
	path, content := readShared(t, "debian9-nginx-access.log")
	checkAgainstModel(t, path, string(content))

	path, content = readShared(t, "elastic-apache_logs.log.gz")
	inflated, err := gzip.NewReader(bytes.NewReader(content))
	if err == nil {
		content, err = io.ReadAll(inflated)
	}
	if err != nil {
		t.Fatal(err)
	}
	checkAgainstModel(t, path, string(content))
}

func TestRealVariantsHaveTheirMainFields(t *testing.T) {
	dir := testenv.Shared(t, "corpus", "access")
	rows, _ := accesstest.Scan(t, Source, accesstest.Request(t, dir, "beats-*", "mtail-*"))
	outcome := regexp.MustCompile(`\] "[^"]*" (\d+) (\d+|-)`)
	for _, r := range rows {
		m := outcome.FindStringSubmatch(r["line"])
		accesstest.Expect(t, r, row{"status": m[1], "bytes": strings.ReplaceAll(m[2], "-", null)}, "status", "bytes", "username")
		if r["ts"] == null || (r["client"] == null) != (r["line"][0] == '-') {
			t.Errorf("no time or no client in %v", r)
		}
	}
	if len(rows) < 30 {
		t.Errorf("only %d rows", len(rows))
	}
}

func TestAgreesWithJC(t *testing.T) {
	path, _ := readShared(t, "jc-common-log-format.log")
	_, content := readShared(t, "jc-common-log-format.json")
	var truth []map[string]any
	if err := json.Unmarshal(content, &truth); err != nil {
		t.Fatal(err)
	}
	rows, _ := accesstest.Scan(t, Source, accesstest.Request(t, "", path))
	if len(rows) != len(truth) {
		t.Fatalf("%d rows, want %d", len(rows), len(truth))
	}
	names := map[string]string{
		"client": "host", "username": "authuser", "method": "request_method", "path": "request_url", "protocol": "request_version",
		"status": "status", "bytes": "bytes", "referer": "referer", "user_agent": "user_agent",
	}
	for i, theirs := range truth {
		want := row{}
		for ours, name := range names {
			if theirs[name] != nil {
				want[ours] = fmt.Sprint(theirs[name])
			}
		}
		if ts, err := time.Parse("2/Jan/2006:15:04:05 -0700", fmt.Sprint(theirs["date"])); err == nil {
			want["ts"] = ts.UTC().Format(time.RFC3339)
		}
		accesstest.Expect(t, rows[i], want, append(slices.Collect(maps.Keys(names)), "ts")...)
	}
}

func mangled(t testing.TB, n int) string {
	samples := strings.Split(generated(t, 40), "\n")
	for _, v := range variants {
		samples = append(samples, v.line)
	}
	pieces := []string{`"`, `\`, " ", " ", "\t", "-", " - ", "[", "]", `] "`, `" `, "0", "7", "999", ".", ":", ",", "=", "/", "\r", "\x00", "\xfa", "{"}
	return accesstest.Mangle(1, n, samples, pieces)
}

func checkShortCuts(t *testing.T, root string) {
	quick, quickStats := accesstest.Scan(t, Source, accesstest.Request(t, root, "log"))
	careful, carefulStats := accesstest.Scan(t, source{careful: true}, accesstest.Request(t, root, "log"))
	for i := range careful {
		accesstest.Expect(t, quick[i], careful[i], parsed...)
	}
	if quickStats.Unreadable != carefulStats.Unreadable {
		t.Errorf("%d unreadable with short cuts, %d without", quickStats.Unreadable, carefulStats.Unreadable)
	}
}

func TestShortCutsChangeNothing(t *testing.T) { checkShortCuts(t, write(t, mangled(t, 40_000))) }

func TestRowsAreSteady(t *testing.T) { accesstest.Steady(t, Source, write(t, mangled(t, 3000)), "log") }

func FuzzLines(f *testing.F) {
	for _, v := range variants {
		f.Add(v.line)
	}
	f.Fuzz(func(t *testing.T, content string) { checkShortCuts(t, write(t, content)) })
}

func BenchmarkScan(b *testing.B) {
	accesstest.Benchmark(b, Source, generated(b, 400_000),
		"line", "status", "client_ip,bytes", "client,bytes", "ts", "path", "user_agent", strings.Join(parsed, ","))
}

func TestFilterDropsOnlyRowsThatCannotPass(t *testing.T) {
	root := write(t, mangled(t, 3000))
	all, _ := accesstest.Scan(t, Source, accesstest.Request(t, root, "log"))
	for _, c := range []struct{ column, op, text string }{
		{"line", "like", "Safari"}, {"user_agent", "ilike", "CHROME/13"}, {"path", "like", "/api/"}, {"vhost", "like", "example"},
	} {
		req := accesstest.Request(t, root, "log")
		var err error
		filter := expr.Call(c.op, expr.Column(c.column), expr.String("%"+c.text+"%"))
		if req.Filter, err = expr.Bind(filter, expr.Scope{Columns: Source.Info().Columns}); err != nil {
			t.Fatal(err)
		}
		some, _ := accesstest.Scan(t, Source, req)
		passing := func(rows []row) []row {
			return slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
				return !strings.Contains(r[c.column], c.text) && (c.op == "like" || !strings.Contains(strings.ToUpper(r[c.column]), c.text))
			})
		}
		if want := passing(all); len(want) == 0 || len(some) == len(all) || !reflect.DeepEqual(passing(some), want) {
			t.Errorf("%v: %d of %d rows were emitted and %d pass, want %d", c, len(some), len(all), len(passing(some)), len(want))
		}
	}
}
