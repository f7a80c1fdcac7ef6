package access_test

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/accesstest"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// tree makes files that each hold their own name.
func tree(t *testing.T, names ...string) (root string) {
	root = t.TempDir()
	for _, name := range names {
		write(t, root, name, name+"\n")
	}
	return root
}

func confined(t *testing.T, root string, allow []string, globs ...string) *access.Request {
	req := accesstest.Request(t, root, globs...)
	var err error
	req.Host.Files, err = access.NewFiles(root, allow)
	must(t, err)
	return req
}

func asLines(names string) string { return strings.Join(strings.Fields(names), "\n") }

func TestGlobs(t *testing.T) {
	root := tree(t, "a.log", "b.log", "c.txt", ".hidden.log", "d/e.log", "d/f/g.log", "odd[1].log")
	link(t, root, "d/f/up", "..")
	for glob, want := range map[string]string{
		"a.log":          "a.log",
		"/?.log":         "a.log b.log",
		"[!a].*":         "b.log c.txt",
		"*/*.log":        "d/e.log",
		"**/?.log":       "a.log b.log d/e.log d/f/g.log",
		"d/**/**/*.log":  "d/e.log d/f/g.log",
		"**/f/**/g.log":  "d/f/g.log",
		".*.log":         ".hidden.log",
		"odd[1].log":     "odd[1].log",
		"d/f/up/../a.*":  "a.log",
		"../../../a.log": "a.log",
	} {
		t.Run(glob, func(t *testing.T) { read(t, root, glob).expect(t, asLines(want)) })
	}
	read(t, root, "d/**").expect(t, asLines("d/e.log d/f/g.log"), "skipped d/f/up")
}

func TestRelativePathsStartAtWorkingDirectory(t *testing.T) {
	t.Chdir(filepath.Join(tree(t, "d/a.log", "b.log"), "d"))
	read(t, "", "*.log", "../b.log").expect(t, asLines("d/a.log b.log"))
}

func TestLinksResolveInsideRoot(t *testing.T) {
	outer := tree(t, "secret", "root/secret", "root/data/x")
	root := filepath.Join(outer, "root")
	link(t, root, "log/absolute", "/data/x")
	link(t, root, "log/upward", "../../secret")
	link(t, root, "log/real", filepath.Join(outer, "secret"))
	link(t, root, "log/loop", "loop")
	read(t, root, "/log/*").expect(t, asLines("root/data/x root/secret"), "failed /log/loop")
}

func TestAllow(t *testing.T) {
	root := tree(t, "var/log/a.log", "var/log/a.txt", "var/log/web/b.log", "var/logs/c", "etc/secret", "srv/x/logs/d", "srv/x/key")
	for _, c := range []struct {
		allow, glob, want string
		denied            bool
	}{
		{"/var/log", "/var/log/**/*.log", "var/log/a.log var/log/web/b.log", false},
		{"/var/log/", "/var/log/web/../a.log", "var/log/a.log", false},
		{"/var/log", "/var/logs/c", "", true},
		{"/var/log", "/var/log/../../etc/secret", "", true},
		{"/var/log", "/var/log/*/../../../etc/*", "", true},
		{"/var/log", "/var", "", true},
		{"/var/log", "/**/b.log", "var/log/web/b.log", true},
		{"/var/log/a.log", "/var/log/a.log", "var/log/a.log", false},
		{"/var/log/*.log", "/var/log/a*.log", "var/log/a.log", false},
		{"/var/log/*.log", "/var/log/a.txt", "", true},
		{"/var/log/?.log", "/var/log/*.log", "var/log/a.log", true},
		{"/var/**/*.log", "/var/log/*/*.log", "var/log/web/b.log", false},
		{"/srv/*/logs", "/srv/*/logs/*", "srv/x/logs/d", false},
		{"/srv/*/logs", "/srv/x/key", "", true},
	} {
		t.Run(c.allow+" "+c.glob, func(t *testing.T) {
			var problems []string
			if c.denied {
				problems = []string{"denied " + c.glob}
			}
			scan(t, confined(t, root, []string{c.allow}, c.glob), nil, nil).expect(t, asLines(c.want), problems...)
		})
	}
	scan(t, confined(t, root, []string{}, "/etc/secret"), nil, nil).expect(t, "", "denied /etc/secret")
}

func TestRefusalsRevealNothing(t *testing.T) {
	bare, full := tree(t, "var/log/a"), tree(t, "var/log/a", "etc/secret", "etc/d/x", "var/lib/y")
	for _, root := range []string{bare, full} {
		link(t, root, "var/log/out", "/etc/secret")
		link(t, root, "var/log/outdir", "../../etc")
	}
	link(t, full, "var/in", "/var/log")
	for _, glob := range []string{
		"/etc/secret", "/etc/*", "/etc/d/../../var/log/a", "/var/*/y", "/**", "/var/in/a", "/var/lib",
		"/var/log/out", "/var/log/out*", "/var/log/outdir/*", "/var/log/*/secret", "/var/log/outdir/d/../../var/log/a",
	} {
		without := scan(t, confined(t, bare, access.DefaultAllow, glob), nil, nil)
		with := scan(t, confined(t, full, access.DefaultAllow, glob), nil, nil)
		if !reflect.DeepEqual(with, without) {
			t.Errorf("%s tells the hosts apart:\n%+v\n%+v", glob, with, without)
		}
		if len(with.Problems) == 0 || with.Problems[0].Kind != access.Denied {
			t.Errorf("%s is not denied: %+v", glob, with)
		}
	}
}

func TestAllowedFolderMayBeALink(t *testing.T) {
	root := tree(t, "data/log/a", "data/other")
	link(t, root, "var", "/private/var")
	link(t, root, "private/var/log", "../../data/log")
	scan(t, confined(t, root, access.DefaultAllow, "/var/log/*", "/data/other"), nil, nil).expect(t, "data/log/a", "denied /data/other")
}

func TestFolderSwappedForALinkIsNotFollowed(t *testing.T) {
	root := tree(t, "etc/z")
	for i := range limits.HeldFiles {
		write(t, root, "var/log/a/"+strings.Repeat("a", i+1), "")
	}
	write(t, root, "var/log/a/first", "first\n")
	write(t, root, "var/log/b/z", "etc/z\n")
	scan(t, confined(t, root, access.DefaultAllow, "/var/log/*/*"), nil, func() {
		must(t, os.RemoveAll(filepath.Join(root, "var/log/b")))
		link(t, root, "var/log/b", "../../etc")
	}).expect(t, "first", "failed /var/log/b/z")
}

func TestExclude(t *testing.T) {
	root := tree(t, "a", "host.pem", "state/db")
	link(t, root, "link", "state/db")
	must(t, os.Link(filepath.Join(root, "host.pem"), filepath.Join(root, "hard")))
	req := confined(t, root, nil, "/**", "/state/db", "/later/x", "/link", "/hard")
	must(t, req.Host.Files.Exclude(filepath.Join(root, "host.pem"), filepath.Join(root, "state"), filepath.Join(root, "later")))
	write(t, root, "later/x", "x")
	scan(t, req, nil, nil).expect(t, "a", "denied /state/db", "denied /later/x", "denied /link", "denied /hard")
}

func TestUsualPlaces(t *testing.T) {
	root := tree(t, "var/log/a/x", "var/log/b/x", "var/log/b/y")
	usual := []string{"/var/log/a/*", "/var/log/b/*", "/var/log/c/*"}
	scan(t, confined(t, root, []string{"/var/log/a", "/var/log/b/y"}), usual, nil).expect(t, asLines("var/log/a/x var/log/b/y"))
	scan(t, confined(t, root, []string{"/srv"}), usual, nil).expect(t, "", "denied "+strings.Join(usual, ", "))
	if o := scan(t, confined(t, root, []string{"/var/log/c"}), usual, nil); o.Absent != "no file matches /var/log/c/*" {
		t.Errorf("got %+v", o)
	}
}

func TestAbsentEmptyAndUnreadableDiffer(t *testing.T) {
	root := tree(t, "d/a")
	for glob, want := range map[string]string{
		"/d/b":   "/d/b does not exist",
		"/d/a/b": "/d/a/b does not exist",
		"/d/b*":  "/d/b* matches no file",
		"/d":     "/d is a folder; name its files, as in '/d/*'",
	} {
		if o := read(t, root, glob); o.Absent != want || o.Files != 0 || o.Problems != nil {
			t.Errorf("%s: got %+v, want %q", glob, o, want)
		}
	}
	read(t, root, "/d/a", "/d/b").expect(t, "d/a", "skipped /d/b")
	empty := write(t, root, "empty", "")
	if o := read(t, root, "empty"); o.Absent != "" || o.Files != 1 || o.Problems != nil {
		t.Errorf("an empty file: got %+v", o)
	}
	if os.Geteuid() == 0 {
		return // nothing is unreadable
	}
	must(t, os.Chmod(empty, 0))
	read(t, root, "empty").expect(t, "", "denied empty")
}

func TestBadArguments(t *testing.T) {
	for _, arg := range []batch.Value{batch.IntValue(1), batch.TextValue(""), batch.NullValue(batch.TextType), batch.TextValue(strings.Repeat("*/", 3000))} {
		req := accesstest.Request(t, t.TempDir())
		req.Args = []batch.Value{arg}
		if _, err := access.Read(context.Background(), req, nil, nil); err == nil || !strings.Contains(err.Error(), "argument 1") {
			t.Errorf("got %v", err)
		}
	}
	if _, err := access.NewFiles(filepath.Join(t.TempDir(), "none"), nil); err == nil {
		t.Error("a root that does not exist was accepted")
	}
}

func TestGlobsThatLeadBackUpStayCheap(t *testing.T) {
	root := tree(t, "a/x", "b/x", "c/x", "top")
	read(t, root, strings.Repeat("*/../", 200)+"top").expect(t, "top")
	req := confined(t, root, []string{"/**/a/**/b/**/c"}, strings.Repeat("**/a/", 500)+"x")
	scan(t, req, nil, nil).expect(t, "", "denied "+req.Args[0].Str)
}
