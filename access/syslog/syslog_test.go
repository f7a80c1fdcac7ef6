package syslog

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	library "github.com/leodido/go-syslog/v4/rfc5424"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/accesstest"
	"github.com/pierql/pier/internal/generate"
	"github.com/pierql/pier/internal/testenv"
	"github.com/pierql/pier/opgraph/batch"
)

type row = accesstest.Row

const (
	null = accesstest.Null
	old  = "Mar  7 04:02:16 h "
	when = "2026-03-07T04:02:16Z"
)

var (
	parsed = []string{"ts", "hostname", "facility", "priority", "program", "pid", "message", "fields"}
	summer = time.Date(2026, 7, 1, 0, 0, 0, 0, time.UTC)
)

func usual(program, pid, message, fields string) row {
	return row{"ts": when, "hostname": "h", "program": program, "pid": pid, "message": message, "fields": fields}
}

var variants = []struct {
	line       string
	want       row
	unreadable int64
}{
	{old + "sshd[12]: a: b", usual("sshd", "12", "a: b", null), 0},
	{old + "kernel:  indented \xff", usual("kernel", null, " indented \xff", null), 0},
	{old + "kernel:", usual("kernel", null, "", null), 0},
	{old + "postfix/smtpd[3]: m", usual("postfix/smtpd", "3", "m", null), 0},
	{old + "sshd(pam_unix)[12]: m", usual("sshd", "12", "m", `{"tag":"sshd(pam_unix)"}`), 0},
	{old + "syslogd 1.4.1: restart.", usual("syslogd", null, "restart.", `{"tag":"syslogd 1.4.1"}`), 0},
	{old + "(sd-pam)[9]: m", usual("(sd-pam)", "9", "m", null), 0},
	{old + "Web Content[9]: m", usual("Web Content", "9", "m", null), 0},
	{old + "cron[9]:m n", usual("cron", "9", "m n", null), 0},
	{old + "launchd[1] (job[2]): m", usual("launchd", "1", "(job[2]): m", null), 0},
	{old + "app[web-1]: m", usual("app", null, "m", `{"procid":"web-1"}`), 0},
	{old + "last message repeated: 2 times", usual(null, null, "last message repeated: 2 times", null), 0},
	{"Mar 7 04:02:16 h a: m", usual("a", null, "m", null), 0},
	{"Mar 07 2026 04:02:16 h a: m", usual("a", null, "m", null), 0},
	{"2026-03-07T05:32:16.000000+01:30 h a: m", usual("a", null, "m", null), 0},
	{"2026-03-06T23:02:16-0500 h a: m", usual("a", null, "m", null), 0},
	{"2026-03-07 04:02:16 h a: m", usual("a", null, "m", null), 0},
	{"Mar  7 04:02:16.5 kernel: m", row{"ts": "2026-03-07T04:02:16.5Z", "program": "kernel", "message": "m"}, 0},
	{"Mar  7 04:02:16: --- mark ---", row{"ts": when, "message": "--- mark ---"}, 0},
	{"<34>Mar  7 04:02:16 fe80:: su: m", row{"ts": when, "facility": "4", "priority": "2", "hostname": "fe80::", "program": "su", "message": "m"}, 0},
	{"<999>" + old + "a: m", usual("a", null, "m", null), 1},
	{"Feb 30 04:02:16 h a: m", row{"hostname": "h", "program": "a", "message": "m"}, 1},
	{"\tat the next line", row{"message": "\tat the next line"}, 1},
	{"1 thing went wrong", row{"message": "1 thing went wrong"}, 1},
	{"<0>1 - - - - - -", row{"facility": "0", "priority": "0", "message": ""}, 0},
	{"1 " + when + " h a 7 - - \ufeffm", usual("a", "7", "m", null), 0},
	{"1 " + when + ` h a - ID [x@1 k="a\"\]\\\n" ip="1" ip="2"][y] m`, usual("a", null, "m", `{"msgid":"ID","x@1":{"ip":["1","2"],"k":"a\"]\\\\n"},"y":{}}`), 0},
	{"1 " + when + ` h a - - [x k="open m`, usual("a", null, `[x k="open m`, null), 1},
}

func request(t *testing.T, content string, modified time.Time) *access.Request {
	root := t.TempDir()
	if err := os.Chtimes(accesstest.Write(t, root, "log", content), modified, modified); err != nil {
		t.Fatal(err)
	}
	return accesstest.Request(t, root, "log")
}

func TestVariants(t *testing.T) {
	for _, v := range variants {
		rows, stats := accesstest.Scan(t, Source, request(t, v.line+"\r\n", summer))
		accesstest.Expect(t, rows[0], v.want, parsed...)
		if stats.Unreadable != v.unreadable {
			t.Errorf("%d unreadable, want %d, in %q", stats.Unreadable, v.unreadable, v.line)
		}
	}
}

func expectTimes(t *testing.T, req *access.Request, want string) {
	t.Helper()
	rows, _ := accesstest.Scan(t, Source, req, "ts")
	if got := strings.Join(accesstest.Column(rows, "ts"), " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestYearFollowsFromModificationTime(t *testing.T) {
	const content = "Dec 31 23:59:59 h a: m\nJan  1 00:00:01 h a: m\nFeb 29 12:00:00 h a: m\n"
	for modified, want := range map[string]string{
		"2025-01-01": "2024-12-31T23:59:59Z 2025-01-01T00:00:01Z 2024-02-29T12:00:00Z",
		"2024-03-01": "2023-12-31T23:59:59Z 2024-01-01T00:00:01Z 2024-02-29T12:00:00Z",
		"2024-01-20": "2023-12-31T23:59:59Z 2024-01-01T00:00:01Z 2020-02-29T12:00:00Z",
		// East of UTC, the new year comes before the file's time says so.
		"2026-12-31": "2026-12-31T23:59:59Z 2027-01-01T00:00:01Z 2024-02-29T12:00:00Z",
	} {
		at, _ := time.Parse(time.DateOnly, modified)
		expectTimes(t, request(t, content, at), want)
	}
}

func TestEachFileHasItsOwnYear(t *testing.T) {
	root := t.TempDir()
	for i, name := range []string{"a", "b"} {
		if err := os.Chtimes(accesstest.Write(t, root, name, old+"a: m"), summer, summer.AddDate(-i, 0, 0)); err != nil {
			t.Fatal(err)
		}
	}
	expectTimes(t, accesstest.Request(t, root, "*"), when+" 2025-03-07T04:02:16Z")
}

func TestZones(t *testing.T) {
	req := request(t, "Mar 29 01:59:59 h a: m\nMar 29 03:00:00 h a: m\n"+when+" h a: m", summer)
	var err error
	if req.Host.Zone, err = time.LoadLocation("Europe/Berlin"); err != nil {
		t.Fatal(err)
	}
	expectTimes(t, req, "2026-03-29T00:59:59Z 2026-03-29T01:00:00Z "+when)
	req.Options = map[string]batch.Value{"tz": batch.TextValue("Asia/Kolkata")}
	expectTimes(t, req, "2026-03-28T20:29:59Z 2026-03-28T21:30:00Z "+when)
	req.Options["tz"] = batch.TextValue("Mars/Olympus")
	if _, err := Source.Scan(t.Context(), req); err == nil || !strings.Contains(err.Error(), "Mars/Olympus") {
		t.Errorf("got %v", err)
	}
}

func TestUsualPlacesHoldEachEventOnce(t *testing.T) {
	for _, c := range []struct{ read, ignored string }{
		{"syslog syslog.1 syslog.2.gz auth.log", "messages kern.log daemon.log cron.log syslog-ng/x"},
		{"syslog.1 auth.log.1", "messages"},
		{"messages messages-20260314 secure maillog cron", "cron.log boot.log"},
		{"kern.log auth.log", "dpkg.log"},
	} {
		root := t.TempDir()
		for name := range strings.FieldsSeq(c.read + " " + c.ignored) {
			accesstest.Write(t, root, "var/log/"+name, old+"a: "+name+"\n")
		}
		rows, stats := accesstest.Scan(t, Source, accesstest.Request(t, root), "message")
		if got := strings.Join(accesstest.Column(rows, "message"), " "); got != c.read || stats.Problems != nil {
			t.Errorf("read %s, want %s; %v", got, c.read, stats.Problems)
		}
	}
	if _, stats := accesstest.Scan(t, Source, accesstest.Request(t, t.TempDir())); !strings.Contains(stats.Absent, "/var/log/messages") {
		t.Errorf("got %+v", stats)
	}
}

func generated(t testing.TB, records int) string {
	var log strings.Builder
	if err := generate.Syslog(&log, generate.Options{Seed: 1, Records: records, Start: summer, Span: 50 * time.Hour}); err != nil {
		t.Fatal(err)
	}
	return log.String()
}

var common = regexp.MustCompile(`^(\w{3} [ \d]\d \d\d:\d\d:\d\d|\d{4}-\S+) (\S+) ([\w./-]+)(?:\[(\d+)\])?: ?(.*)$`)

// checkAgainstModel compares the lines that a regular expression can read, which
// must be nearly all.
func checkAgainstModel(t *testing.T, content string) {
	rows, _ := accesstest.Scan(t, Source, request(t, content, time.Date(2025, 12, 31, 0, 0, 0, 0, time.UTC)))
	compared := 0
	for _, got := range rows {
		m := common.FindStringSubmatch(got["line"])
		if m == nil {
			continue
		}
		want := row{"hostname": m[2], "program": m[3], "message": m[5]}
		if m[4] != "" {
			want["pid"] = m[4]
		}
		for layout, text := range map[string]string{"2006 " + time.Stamp: "2025 " + m[1], time.RFC3339: m[1], "2006-01-02T15:04:05-0700": m[1]} {
			if ts, err := time.Parse(layout, text); err == nil {
				want["ts"] = ts.UTC().Format(time.RFC3339Nano)
			}
		}
		accesstest.Expect(t, got, want, parsed...)
		compared++
	}
	if compared <= len(rows)*9/10 {
		t.Errorf("only %d of %d lines were compared", compared, len(rows))
	}
}

func shared(t *testing.T, name string) string {
	content, err := os.ReadFile(testenv.Shared(t, "corpus", "syslog", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestAgreesWithModel(t *testing.T) {
	checkAgainstModel(t, generated(t, 3000))
	for _, name := range []string{
		"centos7-secure.log", "freebsd13-messages.log", "iptables.log", "lnav-ufw.log", "plaso-rsyslog-iso.log",
		"rhel9-journal-iso.log", "rocky9-messages.log", "ubuntu16-kern.log.2.gz",
	} {
		t.Run(name, func(t *testing.T) { checkAgainstModel(t, shared(t, name)) })
	}
}

func TestAgreesWithJC(t *testing.T) {
	for name, columns := range map[string]map[string]string{
		"jc-syslog-3164": {"hostname": "hostname", "program": "tag"},
		"jc-syslog-5424": {"hostname": "hostname", "program": "appname", "pid": "proc_id", "message": "message"},
	} {
		var truth []map[string]any
		if err := json.Unmarshal([]byte(shared(t, name+".json")), &truth); err != nil {
			t.Fatal(err)
		}
		rows, _ := accesstest.Scan(t, Source, request(t, shared(t, name+".log"), summer))
		if len(rows) != len(truth) {
			t.Fatalf("%s: %d rows, want %d", name, len(rows), len(truth))
		}
		for i, theirs := range truth {
			// jc takes "avas:" for a host, where we take it for a tag, as we must "kernel:".
			// It also reads RFC 5424 without the version that marks a line as such.
			if line := rows[i]["line"]; theirs["unparsable"] != nil || strings.Contains(line, " avas: ") || strings.HasPrefix(line, "2003-") {
				continue
			}
			want := row{}
			if code, ok := theirs["priority"].(float64); ok {
				want["facility"], want["priority"] = fmt.Sprint(int(code)/8), fmt.Sprint(int(code)%8)
			}
			accesstest.Expect(t, rows[i], want, "facility", "priority")
			for ours, key := range columns {
				if theirs[key] != nil {
					accesstest.Expect(t, rows[i], row{ours: fmt.Sprint(theirs[key])}, ours)
				}
			}
		}
	}
}

func mangled(t testing.TB, n int) string {
	samples := strings.Split(generated(t, 10), "\n")
	for _, v := range variants {
		samples = append(samples, v.line)
	}
	return accesstest.Mangle(1, n, samples, strings.Split(`" \ [ ] < > : - 0 1 9 . = ( ) Z +`+"  \x00", " "))
}

func TestAgreesWithLibraryOnRFC5424(t *testing.T) {
	samples := []string{
		`<165>1 2003-08-24T05:14:15.000003-07:00 192.0.2.1 myproc 8710 - - It's time`,
		`<34>1 2003-10-11T22:14:15Z host su - ID47 [a@1 x="3" y="\"q\] \\"][b z=""] m [n]`,
	}
	rows, _ := accesstest.Scan(t, Source, request(t, accesstest.Mangle(1, 5000, samples, strings.Split(`"|\|[|]| |-|1|=|x`, "|")), summer))
	compared := 0
	for _, got := range rows {
		result, err := library.NewParser().Parse([]byte(got["line"]))
		if err != nil {
			continue
		}
		compared++
		m := result.(*library.SyslogMessage)
		want := row{"facility": fmt.Sprint(*m.Facility), "priority": fmt.Sprint(*m.Severity), "message": ""}
		if m.Timestamp != nil && m.Timestamp.Year() > 1677 && m.Timestamp.Year() < 2262 {
			want["ts"] = m.Timestamp.UTC().Format(time.RFC3339Nano)
		}
		for name, text := range map[string]*string{"hostname": m.Hostname, "program": m.Appname, "message": m.Message} {
			if text != nil {
				want[name] = strings.TrimPrefix(*text, " ")
			}
		}
		if m.Version > 99 {
			continue
		}
		accesstest.Expect(t, got, want, "ts", "facility", "priority", "hostname", "program", "message")
		if m.StructuredData != nil {
			var fields map[string]map[string]string
			_ = json.Unmarshal([]byte(got["fields"]), &fields) // msgid and procid do not fit
			delete(fields, "msgid")
			delete(fields, "procid")
			if !reflect.DeepEqual(fields, *m.StructuredData) {
				t.Errorf("fields is %s, want %v, in %q", got["fields"], *m.StructuredData, got["line"])
			}
		}
	}
	if compared < 1000 {
		t.Errorf("only %d lines were compared", compared)
	}
}

func TestRowsAreSteady(t *testing.T) {
	root := t.TempDir()
	accesstest.Write(t, root, "log", mangled(t, 10_000))
	accesstest.Steady(t, Source, root, "log")
}

func FuzzLines(f *testing.F) {
	for _, v := range variants {
		f.Add(v.line)
	}
	f.Fuzz(func(t *testing.T, content string) {
		rows, _ := accesstest.Scan(t, Source, request(t, content, summer))
		for _, r := range rows {
			if slices.ContainsFunc(verbatim, func(name string) bool { return r[name] != null && !strings.Contains(r["line"], r[name]) }) {
				t.Errorf("a text is not from its line: %q", r)
			}
		}
	})
}

func BenchmarkScan(b *testing.B) {
	accesstest.Benchmark(b, Source, generated(b, 400_000), "ts", "program", strings.Join(parsed, ","))
}
