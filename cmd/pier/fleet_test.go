package main

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pierql/pier/internal/testenv"
)

// countErrors is errorsByStatus, worked out apart from Pier.
func countErrors(logs ...string) string {
	type totals struct {
		n, bytes int
		sized    bool
	}
	byStatus := map[int]totals{}
	for _, m := range regexp.MustCompile(`(?m)^[^"]*"[^"]*" (\d{3}) (\S+)`).FindAllStringSubmatch(strings.Join(logs, ""), -1) {
		if status := must(strconv.Atoi(m[1])); status >= 400 {
			bytes, err := strconv.Atoi(m[2])
			sum := byStatus[status]
			byStatus[status] = totals{sum.n + 1, sum.bytes + bytes, sum.sized || err == nil}
		}
	}
	want := "status,n,bytes\n"
	for _, status := range slices.SortedFunc(maps.Keys(byStatus), func(a, b int) int { return cmp.Or(byStatus[b].n-byStatus[a].n, a-b) }) {
		want += fmt.Sprintf("%d,%d,", status, byStatus[status].n)
		if byStatus[status].sized {
			want += strconv.Itoa(byStatus[status].bytes)
		}
		want += "\n"
	}
	return want
}

func TestEightPeersThroughFailures(t *testing.T) {
	file := must(os.Open(testenv.Shared(t, "corpus", "access", "elastic-apache_logs.log.gz")))
	defer file.Close()
	lines := slices.Collect(strings.Lines(string(must(io.ReadAll(must(gzip.NewReader(file)))))))
	f := newFleet(t, 8)
	var parts []string
	for part := range slices.Chunk(lines, (len(lines)+7)/8) {
		parts = append(parts, strings.Join(part, ""))
		put(t, f.Peers[len(parts)-1], accessLogPath, parts[len(parts)-1])
	}
	start(t, f.Peers...)

	for _, proxy := range f.Peers {
		got := ask(t, f, proxy, errorsByStatus)
		got.want(t, 0, countErrors(parts...))
		got.wantCoverage(t, 8, 8)
	}

	f.Peers[0].Kill()
	f.Peers[5].Kill()
	survivors := countErrors(slices.Concat(parts[1:5], parts[6:])...)
	for _, proxy := range []int{3, 7} {
		got := ask(t, f, f.Peers[proxy], errorsByStatus)
		got.want(t, exitIncomplete, survivors)
		got.wantCoverage(t, 6, 8, "host-1 unreachable", "host-6 unreachable")
	}

	start(t, f.Peers[0], f.Peers[5])
	ask(t, f, f.Peers[3], errorsByStatus).want(t, 0, countErrors(parts...))

	last := f.Peers[7]
	var others []string
	for _, p := range f.Peers[:7] {
		p.Kill()
		others = append(others, p.Name+" unreachable")
	}
	for range 2 {
		got := ask(t, f, last, errorsByStatus)
		got.want(t, exitIncomplete, countErrors(parts[7]))
		got.wantCoverage(t, 1, 8, others...)
		last.Kill()
		start(t, last)
	}
}

// talkersIn sums frame lengths by source from TShark's reading of captures.
func talkersIn(t *testing.T, captures ...string) string {
	bytes := map[string]int{}
	for _, capture := range captures {
		name, _, _ := strings.Cut(capture, ".")
		text := must(os.ReadFile(testenv.Shared(t, "corpus", "pcap", name+".expected.csv")))
		rows := must(csv.NewReader(strings.NewReader(string(text))).ReadAll())
		for _, row := range rows[1:] {
			field := func(name string) string { return row[slices.Index(rows[0], name)] }
			if source := cmp.Or(field("ip.src"), field("ipv6.src")); source != "" {
				bytes[source] += must(strconv.Atoi(field("frame.len")))
			}
		}
	}
	want := "source,bytes\n"
	for _, source := range slices.SortedFunc(maps.Keys(bytes), func(a, b string) int { return cmp.Or(bytes[b]-bytes[a], cmp.Compare(a, b)) }) {
		want += fmt.Sprintf("%s,%d\n", source, bytes[source])
	}
	return want
}

func TestTopTalkersAcrossPeers(t *testing.T) {
	captures := []string{"zeek-wikipedia.pcap", "pcapng-le-test001.pcapng", "pcapng-be-test001.pcapng"}
	f := newFleet(t, len(captures)+1)
	for i, name := range captures {
		put(t, f.Peers[i], "/var/log/capture/"+name, string(must(os.ReadFile(testenv.Shared(t, "corpus", "pcap", name)))))
	}
	start(t, f.Peers...)
	got := ask(t, f, f.Peers[3], `
		opgraph count on all {
		  scan pcap('/var/log/capture/*') | select src_ip is not null
		  | partial group by src_ip: sum(length) as bytes | tree talkers;
		}
		opgraph report on proxy {
		  receive talkers | merge | project host(src_ip) as source, bytes | top 100 by bytes desc, source | result;
		}`)
	got.want(t, 0, talkersIn(t, captures...))
	got.wantCoverage(t, 4, 4)
}

func TestSQLOnAFleet(t *testing.T) {
	f := newFleet(t, 3)
	for i, p := range f.Peers {
		p.Args = append(p.Args, "--label", "role="+[]string{"web", "web", "db"}[i])
	}
	put(t, f.Peers[0], accessLogPath, strings.Repeat(oneRequest, 2))
	put(t, f.Peers[2], accessLogPath, oneRequest)
	put(t, f.Peers[0], "/var/log/t.csv", "a,b\n1,x\n")
	put(t, f.Peers[1], "/var/log/t.csv", "c,a\ntrue,2.5\n")
	start(t, f.Peers...)
	run := func(args ...string) outcome { return ask(t, f, f.Peers[1], args...) }

	t.Run("a filter on host keeps the others from scanning", func(t *testing.T) {
		got := run("SELECT count(*) FROM access_log WHERE host = 'host-3'")
		got.want(t, 0, "count\n1\n")
		got.wantCoverage(t, 1, 1)
		if got.report.BytesRead != int64(len(oneRequest)) {
			t.Errorf("read %d bytes", got.report.BytesRead)
		}
	})
	t.Run("so does a filter on labels", func(t *testing.T) {
		got := run("SELECT count(*) FROM access_log JOIN hosts h USING (host) WHERE h.labels->>'role' = 'web'")
		got.want(t, 0, "count\n2\n")
		got.wantCoverage(t, 2, 2)
	})
	t.Run("quiet hosts", func(t *testing.T) {
		run("SELECT host FROM hosts h WHERE NOT EXISTS (SELECT 1 FROM access_log a WHERE a.host = h.host)").want(t, 0, "host\nhost-2\n")
	})
	t.Run("columns are united across hosts", func(t *testing.T) {
		run("SELECT host, a, b, c FROM csv('/var/log/t.csv') ORDER BY 1").want(t, 0, "host,a,b,c\nhost-1,1,x,\nhost-2,2.5,,true\n")
	})
	t.Run("the client's table is broadcast", func(t *testing.T) {
		blocked := tempFile(t, "blocked.csv", "cidr,tag\n192.0.2.0/24,docs\n10.0.0.0/8,private\n")
		run("--with", "blocked="+blocked, "SELECT tag, host, count(*) FROM access_log JOIN blocked b ON client_ip <<= b.cidr::inet GROUP BY ALL ORDER BY 2").
			want(t, 0, "tag,host,count\ndocs,host-1,2\ndocs,host-3,1\n")
	})
	t.Run("EXPLAIN gives UFL that runs", func(t *testing.T) {
		const text = "SELECT status, count(*) FROM access_log GROUP BY 1"
		run(run("--format", "table", "EXPLAIN "+text).stdout).want(t, 0, "status,count\n404,3\n")
		if plan := run("--format", "table", "EXPLAIN ANALYZE "+text).stdout; !regexp.MustCompile(`scan access_log.*rows=3 `).MatchString(plan) {
			t.Errorf("the scan's rows are not summed over the fleet:\n%s", plan)
		}
	})
	t.Run("a plan for one host is refused", func(t *testing.T) {
		run(pier(t, "query", "EXPLAIN SELECT count(*) FROM access_log").stdout).wantError(t, exitUsage, "one host")
	})
	t.Run("no host has the file", func(t *testing.T) {
		run("SELECT count(*) FROM access_log('/var/log/none*')").wantError(t, exitFailed, "/var/log/none*")
	})
	t.Run("a fault on a host fails the query", func(t *testing.T) {
		run("SELECT sum(1 / (status - 404)) FROM access_log").wantError(t, exitFailed, "division by zero")
	})
	t.Run("hosts lists the silent", func(t *testing.T) {
		f.Peers[2].Kill()
		run("SELECT host, status, clock_skew IS NULL AS unknown FROM hosts ORDER BY 1").
			want(t, 0, "host,status,unknown\nhost-1,up,false\nhost-2,up,false\nhost-3,unreachable,true\n")
	})
}

// holdsOpen reports whether a process has a file open, by Linux's /proc.
func holdsOpen(pid int, suffix string) bool {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		target, _ := os.Readlink(dir + e.Name())
		return strings.HasSuffix(target, suffix)
	})
}

func TestALeavingClientStopsTheScan(t *testing.T) {
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		t.Skip("needs /proc")
	}
	f := newFleet(t, 2)
	// Repeating each line in the result makes it far more than any buffer holds.
	put(t, f.Peers[1], accessLogPath, strings.Repeat(oneRequest, 400_000))
	start(t, f.Peers...)
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		cmd := command(t, "query", "--peer", f.Peers[0].Addr, "--identity", f.Operator(), "--format", "csv",
			"opgraph a on all { scan access_log | project repeat(line, 50) as text | tree t; } opgraph b on proxy { receive t | result; }")
		out := bufio.NewReader(must(cmd.StdoutPipe()))
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		must(out.ReadString('\n'))
		must(out.ReadString('\n'))
		host := f.Peers[1].Process().Pid
		if !holdsOpen(host, accessLogPath) {
			t.Fatal("the scan did not wait for the client")
		}
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		for ctx := bounded(t); holdsOpen(host, accessLogPath); {
			if ctx.Err() != nil {
				t.Fatalf("the scan goes on after %v", signal)
			}
		}
		must(io.Copy(io.Discard, out))
		if _ = cmd.Wait(); signal == os.Interrupt && cmd.ProcessState.ExitCode() != exitInterrupted {
			t.Errorf("Ctrl-C gave %v", cmd.ProcessState)
		}
	}
}

func TestDemo(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	got := pier(t, "demo")
	for _, phrase := range []string{"complete: 5 of 5 hosts", "missing web-3 (partial)", "missing web-3 (unreachable)", "500000"} {
		if got.status != 0 || !strings.Contains(got.stdout, phrase) {
			t.Fatalf("status %d, or no %q in:\n%s%s", got.status, phrase, got.stdout, got.stderr)
		}
	}
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}
