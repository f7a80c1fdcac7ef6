package access

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pierql/pier/internal/limits"
)

// DefaultAllow is what a daemon may read unless it is told otherwise.
var DefaultAllow = []string{"/var/log"}

// Files opens the files that a host allows. Every path resolves inside the root
// as it would in a chroot, and what it resolves to must be allowed. It is safe
// for concurrent use once it is set up.
type Files struct {
	root string // on the real file system, free of links
	cwd  string // inside the root

	confined bool
	allow    []glob
	// waypoints are the folders and links that lead to the allowed paths.
	waypoints map[string]bool

	excludedPaths []string
	excludedIDs   []fileID
}

// Refusals. They depend on the host's configuration and on what lies inside the
// allowed paths, never on what exists outside them.
var (
	errOutside  = errors.New("outside the paths that this host allows (see --allow)")
	errLinkOut  = errors.New("a symbolic link leads outside the paths that this host allows (see --allow)")
	errExcluded = errors.New("this host never lets a query read its own credential or data")
)

// NewFiles confines reading to root, or to "/" if root is empty. Each entry of
// allow is a folder, file or glob as seen inside the root; links in it are
// followed now, once. A nil allow permits everything. Relative paths start at
// the root if one is given, and otherwise at the working directory.
func NewFiles(root string, allow []string) (*Files, error) {
	f := &Files{root: "/", cwd: "/", waypoints: map[string]bool{"/": true}}
	if root != "" {
		resolved, err := realPath(root)
		if err != nil {
			return nil, fmt.Errorf("cannot use %s as the root: %w", root, cause(err))
		}
		if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("cannot use %s as the root: not a folder", root)
		}
		f.root = resolved
	} else if cwd, err := os.Getwd(); err == nil {
		f.cwd = cwd
	}
	for _, entry := range allow {
		if entry == "" {
			return nil, errors.New("an allowed path is empty; name a folder, a file or a glob")
		}
		f.allowPath(entry)
	}
	f.confined = allow != nil
	return f, nil
}

func (f *Files) allowPath(entry string) {
	fixed, rest := splitGlob(entry)
	at := place{path: "/"}
	for steps := parseGlob(f.absolute(fixed)); len(steps) > 0; steps = steps[1:] {
		f.waypoints[path.Join(at.path, steps[0])] = true
		next, err := f.step(at, steps[0])
		if err != nil {
			// It may be made later.
			rest = append(slices.Clone(steps), rest...)
			break
		}
		at, f.waypoints[next.path] = next, true
	}
	f.allow = append(f.allow, append(literalGlob(at.path), rest...))
}

// Exclude forbids files and folders even where they are allowed. The paths are
// the process's own, not paths inside the root. Call it before the first scan.
func (f *Files) Exclude(paths ...string) error {
	for _, p := range paths {
		resolved, err := realPath(p)
		if err != nil {
			return fmt.Errorf("cannot exclude %s from queries: %w", p, cause(err))
		}
		// By identity, which covers hard links and other mounts, and by name,
		// which covers a file that is replaced.
		if info, err := os.Stat(resolved); err == nil {
			f.excludedIDs = append(f.excludedIDs, idOf(info))
		}
		if rel, err := filepath.Rel(f.root, resolved); err == nil && filepath.IsLocal(rel) {
			f.excludedPaths = append(f.excludedPaths, path.Join("/", rel))
		}
	}
	return nil
}

// realPath makes p absolute and free of links. Its end need not exist yet.
func realPath(p string) (string, error) {
	abs, err := filepath.Abs(p)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(abs)
	if errors.Is(err, fs.ErrNotExist) {
		resolved, err = realPath(filepath.Dir(abs))
		resolved = filepath.Join(resolved, filepath.Base(abs))
	}
	return resolved, err
}

// cause strips the real path from an error, since a query sees other paths.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (f *Files) absolute(p string) string {
	if path.IsAbs(p) {
		return p
	}
	return f.cwd + "/" + p
}

func (f *Files) onHost(resolved string) string { return filepath.Join(f.root, resolved) }

// allows reports whether the host may read everything that g can match.
func (f *Files) allows(g glob) bool {
	return !f.confined || slices.ContainsFunc(f.allow, func(rule glob) bool { return rule.covers(g) })
}

func (f *Files) allowsPath(resolved string) bool {
	return !f.confined || f.allows(literalGlob(resolved))
}

// approaches reports whether a path is allowed or lies on the way to one that is.
func (f *Files) approaches(resolved string) bool {
	if !f.confined || f.waypoints[resolved] {
		return true
	}
	names := splitPath(resolved)
	return slices.ContainsFunc(f.allow, func(rule glob) bool { return rule.approachedBy(names) })
}

func (f *Files) excludes(resolved string) bool {
	return slices.ContainsFunc(f.excludedPaths, func(p string) bool {
		return resolved == p || strings.HasPrefix(resolved, strings.TrimSuffix(p, "/")+"/")
	})
}

// place is a path inside the root that is free of links and of "..".
type place struct {
	path string
	info fs.FileInfo // nil for a folder that was not looked at
}

func (p place) isDir() bool { return p.info == nil || p.info.IsDir() }

// resolve follows a path from the root.
func (f *Files) resolve(p string) (at place, err error) {
	at = place{path: "/"}
	for _, name := range splitPath(f.absolute(p)) {
		if at, err = f.step(at, name); err != nil {
			break
		}
	}
	return at, err
}

// step follows one name that a query gave. It refuses to stray from the way to
// the allowed paths before it looks at the disk.
func (f *Files) step(from place, name string) (place, error) {
	direct := path.Join(from.path, name)
	if !f.approaches(direct) {
		return place{}, errOutside
	}
	links := 0
	to, err := f.follow(from, name, &links)
	if links > 0 && !f.approaches(to.path) {
		return place{}, errLinkOut
	}
	return to, err
}

// follow is step without the check. With an error, it returns where it stopped.
func (f *Files) follow(from place, name string, links *int) (place, error) {
	to := place{path: path.Join(from.path, name)}
	if !from.isDir() {
		return from, fs.ErrNotExist
	}
	if name == ".." {
		return to, nil
	}
	if f.excludes(to.path) {
		return to, errExcluded
	}
	info, err := os.Lstat(f.onHost(to.path))
	switch {
	case err != nil:
		return to, cause(err)
	case slices.Contains(f.excludedIDs, idOf(info)):
		return to, errExcluded
	case info.Mode()&fs.ModeSymlink == 0:
		to.info = info
		return to, nil
	}
	if *links++; *links > limits.PathLinks {
		return to, errors.New("too many levels of symbolic links")
	}
	target, err := os.Readlink(f.onHost(to.path))
	if err != nil {
		return to, cause(err)
	}
	if path.IsAbs(target) {
		from = place{path: "/"}
	}
	for _, name := range splitPath(target) {
		if from, err = f.follow(from, name, links); err != nil {
			break
		}
	}
	if errors.Is(err, fs.ErrNotExist) && (strings.HasPrefix(target, "pipe:[") || strings.HasPrefix(target, "socket:[")) {
		// This is how Linux shows a descriptor, such as /dev/stdin, that is no file.
		err = errPipe
	}
	return from, err
}

// open opens a resolved path. It follows no link, so what it opens is what was
// checked, even if the tree has changed since.
func (f *Files) open(resolved string) (*os.File, fs.FileInfo, error) {
	file, err := openBeneath(f.root, splitPath(resolved))
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && slices.Contains(f.excludedIDs, idOf(info)) {
		err = errExcluded
	}
	if err != nil {
		file.Close()
		return nil, nil, cause(err)
	}
	return file, info, nil
}

// list returns a folder's entries in order of name, and the folder as it was
// before they were read.
func (f *Files) list(resolved string) ([]fs.DirEntry, fs.FileInfo, error) {
	dir, info, err := f.open(resolved)
	if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, info, cause(err)
}
