package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/pierql/pier/internal/fleet"
)

func rootWith(t *testing.T, path, content string) string {
	host := &fleet.Peer{Root: t.TempDir()}
	put(t, host, path, content)
	return host.Root
}

func TestEmbeddedFormats(t *testing.T) {
	root := rootWith(t, accessLogPath, oneRequest)
	const text = "SELECT ts, client_ip, status, referer FROM access_log"
	const object = `{"ts":"2026-03-14T10:00:00Z","client_ip":"192.0.2.1","status":404,"referer":null}`
	for format, want := range map[string]string{
		"csv": "ts,client_ip,status,referer2026-03-14T10:00:00Z,192.0.2.1,404,", "ndjson": object, "json": "[" + object + "]",
	} {
		got := pier(t, "query", "--root", root, "--format", format, text)
		got.stdout = strings.Join(strings.Fields(got.stdout), "")
		got.want(t, 0, want)
		got.wantSaid(t, "complete: 1 of 1 host")
	}
}

func TestAQueryFileAsWindowsSavesIt(t *testing.T) {
	root := rootWith(t, accessLogPath, oneRequest)
	file := tempFile(t, "errors.ufl", "\ufeff"+strings.ReplaceAll(errorsByStatus, "\n", "\r\n"))
	got := query(t, "--root", root, "-f", file)
	got.want(t, 0, "status,n,bytes\n404,1,10\n")
	got.wantCoverage(t, 1, 1)
}

func TestBadQueriesAndUsage(t *testing.T) {
	for _, c := range []struct {
		args []string
		says []string
	}{
		{[]string{"query", "SELECT stauts FROM access_log"}, []string{"line 1, column 8", "^", `"status"`}},
		{[]string{"query", strings.Replace(errorsByStatus, "| merge", "| mrege", 1)}, []string{"line 12", "^", `"merge"`}},
		{[]string{"query", "-f", tempFile(t, "long", "SELECT 1"+strings.Repeat(" + 1", 2_500_000))}, []string{"too long"}},
		{[]string{"query", "-f", tempFile(t, "deep", "SELECT "+strings.Repeat("(", 100_000)+"1"+strings.Repeat(")", 100_000))}, []string{"nest"}},
		{[]string{"query", `SELECT 1 FROM access_log WHERE method = "GET"`}, []string{"single quotes", "'GET'"}},
		{[]string{"query", "--with", "t=" + tempFile(t, "empty.csv", ""), "SELECT * FROM t"}, []string{"empty file"}},
		{[]string{"query", "--with", "t=" + t.TempDir(), "SELECT 1"}, []string{"is a folder"}},
		{[]string{"query"}, []string{"-f FILE"}},
		{[]string{"query", "SELECT", "1"}, []string{"quotes"}},
		{[]string{"query", "--format", "xml", "SELECT 1"}, []string{"ndjson"}},
		{[]string{"query", "--set", "memroy=1GB", "SELECT 1"}, []string{`"memory"`}},
		{[]string{"query", "--with", "t=" + filepath.Join(t.TempDir(), "none.csv"), "SELECT 1"}, []string{"none.csv"}},
		{[]string{"query", "--peer", "127.0.0.1:1", "SELECT 1"}, []string{"--identity"}},
		{[]string{"serve", "--config", tempFile(t, "pier.yaml", "lisen: x")}, []string{`"listen"`}},
		{[]string{"qeury"}, []string{"query"}},
	} {
		pier(t, c.args...).wantError(t, exitUsage, c.says...)
	}
}

func TestEmbeddedFailures(t *testing.T) {
	text := query(t, "SELECT count(*) FROM pcap('"+tempFile(t, "a.pcap", oneRequest)+"')")
	if text.wantError(t, exitFailed, "a.pcap"); text.report.Missing[0].State != "failed" {
		t.Errorf("a file that gave no rows: %+v", text.report)
	}
	query(t, "--root", t.TempDir(), "SELECT count(*) FROM access_log").wantError(t, exitFailed, "/var/log/nginx")
	query(t, "SELECT 9223372036854775807 + n FROM generate_series(1, 2) AS s(n)").wantError(t, exitFailed, "out of range")
	query(t, "--timeout", "50ms", "SELECT count(*) FROM generate_series(1, 1000000000000000) AS s(n) WHERE n % 7 = 8").
		wantError(t, exitFailed, "timed out")
}

func TestWithTables(t *testing.T) {
	hosts := tempFile(t, "hosts.csv", "host;rack\r\nweb-1;7\r\n")
	racks := tempFile(t, "racks.jsonl", `{"rack": 7, "room": "east"}`+"\n")
	query(t, "--with", "Inventory="+hosts, "--with", "racks="+racks, "SELECT * FROM inventory JOIN racks USING (rack)").
		want(t, 0, "rack,host,room\n7,web-1,east\n")
}
