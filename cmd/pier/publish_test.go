package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/internal/fleet"
)

// publishArgs speaks to the first of the peers that answers.
func publishArgs(f *fleet.Fleet, peers []*fleet.Peer, args ...string) []string {
	var addrs []string
	for _, p := range peers {
		addrs = append(addrs, p.Addr)
	}
	return append([]string{"publish", "--peer", strings.Join(addrs, ","), "--identity", f.Operator()}, args...)
}

func publishTo(t *testing.T, f *fleet.Fleet, args ...string) outcome {
	t.Helper()
	return pier(t, publishArgs(f, f.Peers, args...)...)
}

func (o outcome) wantDone(t *testing.T, start string) {
	t.Helper()
	if o.status != 0 || !strings.HasPrefix(o.stdout, start) {
		t.Fatalf("got status %d and\n%s%s\nwant success and %q", o.status, o.stdout, o.stderr, start)
	}
}

// rowsOf is a query for some columns of a published table, in order.
func rowsOf(table, columns string) string {
	return fmt.Sprintf(`opgraph read on owners { read %s | project %s | tree rows; }
opgraph show on proxy { receive rows | sort %[2]s | result; }`, table, columns)
}

// awaitAnswer asks until the answer is complete and is the one that is wanted.
func awaitAnswer(t *testing.T, f *fleet.Fleet, proxy *fleet.Peer, text, want string) {
	t.Helper()
	ctx := bounded(t)
	for {
		got := ask(t, f, proxy, text)
		if got.status == 0 && got.stdout == want {
			return
		}
		select {
		case <-ctx.Done():
			got.want(t, 0, want)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// leaseEnd is when the one publication in a table ends, or zero if there is none.
func leaseEnd(t *testing.T, f *fleet.Fleet, proxy *fleet.Peer, table string) time.Time {
	t.Helper()
	got := pier(t, "query", "--peer", proxy.Addr, "--identity", f.Operator(), "--format", "ndjson",
		"SELECT expires FROM published WHERE name = '"+table+"'")
	if got.status != 0 {
		t.Fatal(got.stderr)
	}
	end, _ := time.Parse(`{"expires":"`+time.RFC3339Nano+`"}`, strings.TrimSpace(got.stdout))
	return end
}

// watchExpiry checks that every query which ends before the lease does gets the rows,
// and that the first to start after it gets none.
func watchExpiry(t *testing.T, f *fleet.Fleet, proxy *fleet.Peer, text, rows string, end time.Time) {
	t.Helper()
	for {
		began := time.Now()
		got := ask(t, f, proxy, text)
		if began.After(end) {
			got.want(t, 0, rows[:strings.Index(rows, "\n")+1])
			return
		}
		if time.Now().Before(end) {
			got.want(t, 0, rows)
		}
	}
}

// renewing starts "pier publish --renew" and waits for its first line.
func renewing(t *testing.T, f *fleet.Fleet, args ...string) *exec.Cmd {
	t.Helper()
	cmd := command(t, publishArgs(f, f.Peers, append(args, "--renew")...)...)
	cmd.Stderr = new(strings.Builder)
	out := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { stopProcess(cmd) })
	if line, _ := bufio.NewReader(out).ReadString('\n'); !strings.HasPrefix(line, "published") {
		stopProcess(cmd)
		t.Fatalf("got %q and %s", line, cmd.Stderr)
	}
	return cmd
}

func stopProcess(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

const (
	owners   = "ip,team\n192.0.2.1,web\n192.0.2.2,mail\n"
	lifetime = 3 * time.Second
)

func TestRowsLastTheirLifetime(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3)
	start(t, f.Peers...)
	began := time.Now()
	publishTo(t, f, "owners", tempFile(t, "owners.csv", owners), "--key", "ip", "--lifetime", lifetime.String()).wantDone(t, "published 2 rows")
	returned := time.Now()
	end := leaseEnd(t, f, f.Peers[1], "owners")
	if end.Before(began.Add(lifetime)) || end.After(returned.Add(lifetime)) {
		t.Fatalf("published from %v to %v, with a lease that ends at %v", began, returned, end)
	}
	watchExpiry(t, f, f.Peers[1], rowsOf("owners", "ip, team"), owners, end)
}

func TestRenewedRowsStayUntilTheirPublisherDies(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4)
	start(t, f.Peers...)
	text, proxy := rowsOf("owners", "ip, team"), f.Peers[3]
	publisher := renewing(t, f, "owners", tempFile(t, "owners.csv", owners), "--key", "ip", "--lifetime", lifetime.String())
	for first := leaseEnd(t, f, proxy, "owners"); time.Now().Before(first.Add(lifetime / 2)); {
		ask(t, f, proxy, text).want(t, 0, owners)
	}

	// Only a renewal through another proxy can give a lease that ends so late.
	f.Peers[0].Kill()
	ctx := bounded(t)
	for killed := time.Now(); !leaseEnd(t, f, proxy, "owners").After(killed.Add(lifetime)); {
		if ctx.Err() != nil {
			t.Fatalf("no renewal followed the proxy's death: %s", publisher.Stderr)
		}
	}
	ask(t, f, proxy, text).want(t, 0, owners)

	stopProcess(publisher)
	end := time.Now().Add(lifetime)
	awaitAnswer(t, f, proxy, text, "ip,team\n")
	for time.Now().Before(end) {
		ask(t, f, proxy, text).want(t, 0, "ip,team\n")
	}
}

func TestPublishedRowsSurviveFailures(t *testing.T) {
	t.Parallel()
	const rows = 20_000
	var csv strings.Builder
	csv.WriteString("id,name\n")
	for i := range rows {
		fmt.Fprintf(&csv, "%d,row %d\n", i, i*i)
	}
	f := newFleet(t, 8)
	start(t, f.Peers...)
	publishTo(t, f, "kept", tempFile(t, "kept.csv", csv.String()), "--key", "id", "--lifetime", "1d").wantDone(t, "published 20,000 rows")
	proxy := f.Peers[0]
	wantAll := func(when string) {
		t.Helper()
		if got := ask(t, f, proxy, rowsOf("kept", "id, name")); got.status != 0 || got.stdout != csv.String() {
			t.Fatalf("%s: got status %d and %d lines\n%s", when, got.status, strings.Count(got.stdout, "\n"), got.stderr)
		}
	}
	awaitRepair := func() {
		t.Helper()
		awaitAnswer(t, f, proxy, "SELECT copies >= 3 AS whole FROM published", "whole\ntrue\n")
	}
	kill := func(peers []*fleet.Peer) {
		for _, p := range peers {
			p.Kill()
		}
	}
	wantAll("at first")

	kill(f.Peers)
	start(t, f.Peers...)
	wantAll("after the whole fleet restarted")

	kill(f.Peers[6:])
	wantAll("without two peers")
	awaitRepair()
	kill(f.Peers[4:6])
	wantAll("without two more")
	awaitRepair()

	// Each partition is now on three of four peers, so some are on none but these.
	kill(f.Peers[1:4])
	got := ask(t, f, proxy, rowsOf("kept", "id, name"))
	given := strings.Count(got.stdout, "\n") - 1
	if got.status != 3 || len(got.report.Lost) != 1 || got.report.Lost[0].Rows != int64(rows-given) {
		t.Fatalf("got status %d, %d rows and the report %+v\n%s", got.status, given, got.report, got.stderr)
	}
	got.wantSaid(t, "INCOMPLETE", "lost from table kept")
}

func TestReplacingAndWithdrawing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3)
	start(t, f.Peers...)
	proxy, text := f.Peers[2], rowsOf("owners", "_publisher, team")
	other := filepath.Join(t.TempDir(), "ann.pem")
	pier(t, "cluster", "enroll", filepath.Dir(f.Operator()), "ann", "--operator", "--out", other).wantDone(t, "")

	first := renewing(t, f, "Owners", tempFile(t, "owners.csv", owners), "--key", "IP", "--lifetime", "4s")
	publishTo(t, f, "owners", tempFile(t, "ann.json", `{"ip": "192.0.2.1", "team": "dns"}`), "--key", "ip", "--lifetime", "7d", "--identity", other).
		wantDone(t, "published 1 row to owners")
	publishTo(t, f, "OWNERS", tempFile(t, "new.csv", "ip,team\n192.0.2.3,db\n"), "--key", "ip", "--lifetime", "1h").wantDone(t, "published")
	if _ = first.Wait(); first.ProcessState.ExitCode() != 1 || !strings.Contains(fmt.Sprint(first.Stderr), "replaced or withdrawn") {
		t.Fatalf("the first publisher ended with %v: %s", first.ProcessState, first.Stderr)
	}
	ask(t, f, proxy, text).want(t, 0, "_publisher,team\noperator/ann,dns\noperator/operator,db\n")

	publishTo(t, f, "owners", "--withdraw").want(t, 0, "withdrew from owners\n")
	ask(t, f, proxy, text).want(t, 0, "_publisher,team\noperator/ann,dns\n")
	publishTo(t, f, "owners", tempFile(t, "new.csv", owners), "--key", "team", "--lifetime", "1h").wantError(t, 1, "operator/ann", "key")
	publishTo(t, f, "nothing", "--withdraw").wantError(t, 1, "nothing to withdraw")
}

func TestPublishingAQuery(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3)
	for i, p := range f.Peers {
		put(t, p, accessLogPath, strings.Repeat(oneRequest, i+1))
	}
	start(t, f.Peers...)
	args := []string{"hits", "--query", "SELECT host, count(*) AS n FROM access_log GROUP BY 1", "--key", "host", "--index", "n", "--lifetime", "1h"}
	const hits = "host,n\nhost-1,1\nhost-2,2\nhost-3,3\n"
	publishTo(t, f, args...).wantDone(t, "published 3 rows")
	ask(t, f, f.Peers[1], rowsOf("hits", "host, n")).want(t, 0, hits)

	f.Peers[2].Kill()
	publishTo(t, f, args...).wantError(t, 1, "incomplete", "not published", "host-3")
	ask(t, f, f.Peers[1], rowsOf("hits", "host, n")).want(t, 0, hits)
}

func TestPublishRefusals(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	start(t, f.Peers...)
	file := tempFile(t, "owners.csv", owners)
	for phrase, args := range map[string][]string{
		"built-in table":                {"Access_Log", file},
		"cannot name a published table": {"a table", file},
		`did you mean "team"?`:          {"t", file, "--key", "taem"},
		`no column "when" to index`:     {"t", file, "--index", "when"},
		"column called _publisher":      {"t", tempFile(t, "a.csv", "ip,_publisher\n1,2\n")},
		"column called _row":            {"t", "--query", "SELECT 1 AS ip, 2 AS _row"},
		"such as 90s, 12h or 7d":        {"t", file, "--lifetime", "7"},
		"lifetime from 1s to 30d":       {"t", file, "--lifetime", "31d"},
		"either as a FILE":              {"t", file, "--query", "SELECT 1"},
		"does not go with --key":        {"t", "--withdraw"},
		"nowhere":                       {"t", "--query", "SELECT * FROM nowhere"},
		"does not exist":                {"t", file + ".gone"},
	} {
		publishTo(t, f, slices.Concat([]string{"--key", "ip", "--lifetime", "1h"}, args)...).wantError(t, 2, phrase)
	}
	publishTo(t, f, "t", file, "--key", "ip").wantError(t, 2, "--lifetime")
	pier(t, "publish", "t", file, "--key", "ip", "--lifetime", "1h").wantError(t, 2, "needs a fleet", "--peer")
	ask(t, f, f.Peers[0], "SELECT name FROM published").want(t, 0, "name\n")
}

func TestStandingPublications(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3)
	host, proxy := f.Peers[0], f.Peers[1]
	put(t, host, accessLogPath, oneRequest)
	host.Args = append(host.Args, "--config", tempFile(t, "pier.yaml", `publish:
  - {table: owners, key: ip, lifetime: 3s, index: team, file: /var/log/owners.csv}
  - table: Hits
    key: status
    lifetime: 3s
    replicated: true
    query: SELECT host, status, count(*) AS n FROM access_log GROUP BY ALL
`))
	put(t, proxy, accessLogPath, oneRequest)
	start(t, f.Peers...)
	hits, teams := rowsOf("hits by status", "_publisher, host, n"), rowsOf("owners", "ip, team")
	awaitAnswer(t, f, proxy, hits, "_publisher,host,n\nhost/host-1,host-1,1\n")

	put(t, host, "/var/log/owners.csv", owners)
	put(t, host, accessLogPath, oneRequest+oneRequest)
	awaitAnswer(t, f, proxy, teams, owners)
	awaitAnswer(t, f, proxy, hits, "_publisher,host,n\nhost/host-1,host-1,2\n")
	if log := string(must(os.ReadFile(host.Log))); !strings.Contains(log, "owners.csv does not exist") {
		t.Errorf("the missing file was not logged:\n%s", log)
	}
	for first := leaseEnd(t, f, proxy, "owners"); time.Now().Before(first.Add(lifetime / 4)); {
		ask(t, f, proxy, teams).want(t, 0, owners)
	}

	host.Kill()
	awaitAnswer(t, f, proxy, teams, "ip,team\n")
	awaitAnswer(t, f, proxy, hits, "_publisher,host,n\n")
}

func TestBadStandingPublications(t *testing.T) {
	t.Parallel()
	host := newFleet(t, 1).Peers[0]
	put(t, host, "/var/log/owners.csv", owners)
	put(t, host, "/etc/secret.csv", owners)
	const good = "table: t, key: ip, lifetime: 1h"
	for phrase, entry := range map[string]string{
		`did you mean "replicated"?`: good + ", file: a, replicate: true",
		"true or false":              good + ", file: a, replicated: 3",
		"either a file or a query":   good,
		"needs a table":              "key: ip, lifetime: 1h, file: a",
		"needs a key":                "table: t, lifetime: 1h, file: a",
		"needs a lifetime":           "table: t, key: ip, file: a",
		"not a length of time":       "table: t, key: ip, file: a, lifetime: soon",
		"built-in table":             "table: syslog, key: ip, lifetime: 1h, file: a",
		"listed twice":               "table: First, key: ip, lifetime: 1h, file: a",
		`did you mean "team"?`:       good + ", file: /var/log/owners.csv, index: [ip, taem]",
		"--allow":                    good + ", file: /etc/secret.csv",
		"nowhere":                    good + ", query: SELECT * FROM nowhere",
	} {
		config := tempFile(t, "pier.yaml", "publish:\n  - {table: first, key: ip, lifetime: 1h, file: /var/log/owners.csv}\n  - {"+entry+"}\n")
		pier(t, append(slices.Clone(host.Args), "--config", config)...).wantError(t, 2, "pier.yaml, line 3", phrase)
	}
}
