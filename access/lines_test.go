package access_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding/unicode"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/accesstest"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/testenv"
)

func compressWith[W io.WriteCloser](t *testing.T, open func(io.Writer) (W, error), content string) string {
	var out bytes.Buffer
	w, err := open(&out)
	must(t, err)
	_, err = io.WriteString(w, content)
	must(t, errors.Join(err, w.Close()))
	return out.String()
}

var compressors = map[string]func(*testing.T, string) string{
	"gzip": func(_ *testing.T, s string) string { return accesstest.Gzip(s) },
	"xz":   func(t *testing.T, s string) string { return compressWith(t, xz.NewWriter, s) },
	"zstd": func(t *testing.T, s string) string {
		return compressWith(t, func(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w) }, s)
	},
	"bzip2": func(t *testing.T, s string) string {
		cmd := exec.Command(testenv.Program(t, "bzip2"))
		cmd.Stdin = strings.NewReader(s)
		out, err := cmd.Output()
		must(t, err)
		return string(out)
	},
}

func TestCompressionByContent(t *testing.T) {
	first, second := numbered("a", 3000), numbered("b", 3000)
	for name, compress := range compressors {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			member := compress(t, first)
			stored := member + compress(t, second)
			write(t, root, "whole.log", stored)
			write(t, root, "plain.gz", "plain\n")
			o := read(t, root, "*")
			o.expect(t, first+second+"plain")
			if o.Files != 2 || o.BytesRead != int64(len(stored)+len("plain\n")) {
				t.Errorf("%d files, %d bytes", o.Files, o.BytesRead)
			}

			for _, size := range []int{7, len(member) + 7, len(member) * 3 / 2, len(stored) - 1} {
				write(t, root, "cut", stored[:size])
				o = read(t, root, "cut")
				all := strings.SplitAfter(first+second, "\n")
				o.expect(t, strings.Join(all[:len(o.lines)], ""), "failed cut")
				if size > len(member) && len(o.lines) < 3000 {
					t.Errorf("only %d lines from %d bytes", len(o.lines), size)
				}
			}
		})
	}
}

func TestLinesDoNotDependOnBlocksOrCores(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for round := range 40 {
		var content strings.Builder
		for range r.IntN(2000) {
			content.WriteString(strings.Repeat(string(rune('a'+r.IntN(26))), r.IntN(1<<r.IntN(13))) + "\n")
		}
		content.WriteString("last" + strings.Repeat("\n", round%2))
		root := t.TempDir()
		write(t, root, "plain", content.String())
		write(t, root, "packed", accesstest.Gzip(content.String()))
		req := accesstest.Request(t, root, "*")
		req.BlockBytes, req.Workers = 20+r.IntN(1<<(4+r.IntN(14))), accesstest.Workers(1+round%4)
		whole := strings.TrimSuffix(content.String(), "\n") + "\n"
		scan(t, req, nil, nil).expect(t, whole+whole)
	}
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	const clean = "one \xc3\xa9\ntwo\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	nuls := strings.Repeat("\x00", 10_000)
	for name, stored := range map[string]string{
		"mark": "\ufeff" + clean, "unended": strings.TrimSpace(clean), "nuls": nuls + clean, "utf16": utf16,
		"packed mark": accesstest.Gzip("\ufeff" + clean), "packed nuls": accesstest.Gzip(nuls + clean),
		"CRs": strings.ReplaceAll(clean, "\n", "\r"), "packed CRs": accesstest.Gzip(strings.ReplaceAll(clean, "\n", "\r")),
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			write(t, root, "log", stored)
			read(t, root, "log").expect(t, clean)
		})
	}
}

func TestCREndsLinesOnlyWhereThereIsNoNewline(t *testing.T) {
	root, many := t.TempDir(), numbered("a", 50_000)
	inside := "one\rline" + strings.Repeat(".", 100_000) + "\nand\ranother\n"
	write(t, root, "many", strings.ReplaceAll(many, "\n", "\r"))
	write(t, root, "inside", inside)
	read(t, root, "*").expect(t, many+inside)
}

func writeAt(t *testing.T, path string, offset int64, content string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	must(t, err)
	_, err = file.WriteAt([]byte(content), offset)
	must(t, errors.Join(err, file.Close()))
}

func TestWhatIsNoLogIsSkipped(t *testing.T) {
	root := tree(t, "folder/x")
	const crashed = "a line before a crash\n\x00\x00\x00and one after \xff\n"
	write(t, root, "crashed", crashed)
	writeAt(t, filepath.Join(root, "truncated"), 1<<40+5, "after a hole\n")
	writeAt(t, filepath.Join(root, "lastlog"), 1<<40, "\x11\n\x77\x65pts/0\x00\x00\x00")
	must(t, os.Truncate(write(t, root, "faillog", ""), 1<<40))
	write(t, root, "wtmp.gz", accesstest.Gzip("\x02\x00\x00\x00reboot\n"))
	must(t, syscall.Mkfifo(filepath.Join(root, "fifo"), 0o644))
	o := read(t, root, "*")
	o.expect(t, crashed+"after a hole", "skipped folder", "skipped lastlog", "skipped faillog", "skipped wtmp.gz", "skipped fifo")
	if o.Files != 2 {
		t.Errorf("%d files", o.Files)
	}
}

func TestAPipeIsNotCalledAbsent(t *testing.T) {
	root := t.TempDir()
	link(t, root, "stdin", "pipe:[123]")
	read(t, root, "stdin").expect(t, "", "failed stdin")
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestLongLinesAreCut(t *testing.T) {
	full := strings.Repeat("x", limits.LineBytes)
	content := "a\n" + strings.Repeat(full, 40) + "\nb\n" + full + "\n" + full + "y"
	root := t.TempDir()
	write(t, root, "plain", content)
	write(t, root, "packed", accesstest.Gzip(content))
	for _, name := range []string{"plain", "packed"} {
		var o outcome
		if used := allocatedBy(func() { o = read(t, root, name) }); used > 20<<20 {
			t.Errorf("%s: %d bytes were allocated", name, used)
		}
		o.expect(t, "a\nb\n"+strings.Repeat(full+"\n", 3))
		if o.Unreadable != 2 {
			t.Errorf("%s: %d unreadable, want 2", name, o.Unreadable)
		}
	}
}

// noWorkers has cores but lends none.
type noWorkers struct{ accesstest.Workers }

func (noWorkers) Parallel(int, func(int)) { panic("workers were woken") }

func TestSmallFilesStayCheap(t *testing.T) {
	req := accesstest.Request(t, tree(t, "a", "b"), "*")
	req.Workers = noWorkers{8}
	if used := allocatedBy(func() { scan(t, req, nil, nil).expect(t, "a\nb") }); used > 64<<10 {
		t.Errorf("%d bytes were allocated", used)
	}
}

func TestErrors(t *testing.T) {
	root := tree(t, "a", "b", "c")
	stats, err := access.Read(t.Context(), accesstest.Request(t, root, "*"), nil, func(s *access.Scan) error {
		return s.Each(s.Files, func(_ int, f *access.File) error {
			return map[string]error{"a": errors.New("broken"), "b": access.Skip("not ours")}[f.Path]
		})
	})
	must(t, err)
	outcome{Stats: stats}.expect(t, "", "failed a", "skipped b")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stats, err = access.Read(ctx, accesstest.Request(t, root, "*"), nil, func(s *access.Scan) error {
		return s.Lines(s.Files, func(int, access.Block) error { cancel(); return nil })
	})
	if !errors.Is(err, context.Canceled) || stats.Files != 1 || stats.Problems != nil {
		t.Errorf("after a cancel: %v, %+v", err, stats)
	}
}

func FuzzContent(f *testing.F) {
	f.Add("a\r\n\nb", uint8(1))
	f.Add(accesstest.Gzip("a\nb\n"), uint8(2))
	f.Add("\x28\xb5\x2f\xfd\x20\x02\x11\x00\x00a\n", uint8(3))
	f.Fuzz(func(t *testing.T, stored string, size uint8) {
		root := t.TempDir()
		write(t, root, "log", stored)
		req := accesstest.Request(t, root, "log")
		req.BlockBytes = int(size)
		whole, split := read(t, root, "log"), scan(t, req, nil, nil)
		if strings.Join(whole.lines, "\n") != strings.Join(split.lines, "\n") {
			t.Errorf("%q became %q", whole.lines, split.lines)
		}
	})
}

func TestHugeWindowIsRefused(t *testing.T) {
	root := t.TempDir()
	stored := []byte(compressors["xz"](t, "a\n"))
	stored[bytes.Index(stored, []byte("\x21\x01"))+2] = 40 // 4 GiB
	write(t, root, "log", string(stored))
	if o := read(t, root, "log"); len(o.Problems) != 1 || !strings.Contains(o.Problems[0].Reason, "window") {
		t.Errorf("got %+v", o)
	}
}
