package access

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pierql/pier/internal/limits"
)

// search expands globs into the allowed regular files that they match.
type search struct {
	ctx   context.Context
	files *Files
	// usual is set when the globs are a table's own, not the query's. What the
	// host does not allow of them is then passed over in silence.
	usual bool

	matches  []match
	problems []Problem
	absent   []Problem // the globs that matched nothing
	// folders holds each listed folder as it was then.
	folders map[string]listing
	// visited keeps a glob with several "**", or with links or ".." that lead
	// back up, from doing the same work again.
	visited map[visit]bool
	err     error
}

type match struct {
	shown string // as the query sees it
	place
}

type listing struct {
	entries []fs.DirEntry
	info    fs.FileInfo
}

type visit struct {
	folder string
	left   int // names of the glob
}

// add expands one glob, and reports whether the host allows any of it.
func (s *search) add(text string) (allowed bool) {
	before := len(s.matches) + len(s.problems)
	fixed, rest := splitGlob(text)
	at, err := s.files.resolve(fixed)
	if errors.Is(err, errOutside) || errors.Is(err, errLinkOut) && len(rest) > 0 && !s.usual {
		s.refuse(text, err)
		return false
	}
	if len(rest) == 0 && err == nil && !s.files.allowsPath(at.path) {
		s.refuse(text, errOutside)
		return false
	}
	allowed = true
	if err == nil && !s.files.allows(append(literalGlob(at.path), rest...)) {
		// Decided from the glob alone, so that it says nothing of other files.
		s.refuse(text, errOutside)
		allowed = false
	}

	reason := "matches no file"
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(rest) == 0:
		reason = "does not exist"
	case err != nil:
		s.trouble(text, err)
	case len(rest) == 0 && at.isDir():
		reason = fmt.Sprintf("is a folder; name its files, as in '%s'", path.Join(text, "*"))
	default:
		s.visited = map[visit]bool{}
		s.walk(fixed, at, rest)
	}
	found := len(s.matches)+len(s.problems) > before
	if !found {
		s.absent = append(s.absent, Problem{Skipped, text, reason})
	}
	return allowed || found
}

func (s *search) refuse(shown string, err error) {
	if !s.usual {
		s.trouble(shown, err)
	}
}

func (s *search) trouble(shown string, err error) {
	if !errors.Is(err, fs.ErrNotExist) {
		s.problems = append(s.problems, problemOf(shown, err))
	}
}

func (s *search) walk(shown string, at place, rest glob) {
	if s.err == nil {
		s.err = s.ctx.Err()
	}
	here := visit{at.path, len(rest)}
	switch {
	case s.err != nil:
	case len(rest) == 0:
		s.arrive(shown, at)
	case !at.isDir() || s.visited[here]:
	case !isWild(rest[0]):
		s.enter(shown, at, rest[0], rest[1:])
	default:
		s.visited[here] = true
		s.expand(shown, at, rest)
	}
}

// expand matches the entries of a folder against the glob's first name.
func (s *search) expand(shown string, at place, rest glob) {
	folder, listed := s.folders[at.path]
	if !listed {
		var err error
		if folder.entries, folder.info, err = s.files.list(at.path); err != nil {
			s.trouble(path.Clean(shown), err)
			return
		}
		s.folders[at.path] = folder
	}
	if rest[0] == anyDepth && len(rest) > 1 {
		s.walk(shown, at, rest[1:])
	}
	for _, entry := range folder.entries {
		name := entry.Name()
		switch {
		case name[0] == '.' && rest[0][0] != '.':
			// As in a shell. Editors and rsync keep copies under such names.
		case rest[0] == anyDepth && entry.IsDir():
			s.enter(shown, at, name, rest)
		case rest[0] == anyDepth && len(rest) == 1, rest[0] != anyDepth && matchName(rest[0], name):
			s.enter(shown, at, name, rest[1:])
		}
	}
}

func (s *search) enter(shown string, at place, name string, rest glob) {
	if len(rest) == 0 && !s.files.allowsPath(path.Join(at.path, name)) {
		return
	}
	if shown != "" && !strings.HasSuffix(shown, "/") {
		shown += "/"
	}
	next, err := s.files.step(at, name)
	switch {
	case err == nil:
		s.walk(shown+name, next, rest)
	case !errors.Is(err, errOutside) && !errors.Is(err, errExcluded):
		s.trouble(shown+name, err)
	}
}

func (s *search) arrive(shown string, at place) {
	switch {
	case !s.files.allowsPath(at.path):
		s.trouble(shown, errLinkOut)
	case at.isDir():
		s.trouble(shown, Skip("a folder"))
	case !at.info.Mode().IsRegular():
		s.trouble(shown, errNotRegular)
	case len(s.matches) == limits.ScanFiles:
		s.err = fmt.Errorf("more than %d files match; narrow the glob", limits.ScanFiles)
	default:
		s.matches = append(s.matches, match{shown, at})
	}
}

// disturbed reports whether a name in a listed folder has changed since, as
// happens in the midst of a rotation.
func (s *search) disturbed() bool {
	for folder, then := range s.folders {
		now, err := os.Lstat(s.files.onHost(folder))
		if err != nil || !now.ModTime().Equal(then.info.ModTime()) {
			return true
		}
	}
	return false
}

// rotatedSince names a match that rotation has made or replaced since an earlier
// search, or is "". Other files may come and go.
func (s *search) rotatedSince(before *search) string {
	ids := make(map[string]fileID, len(before.matches))
	for _, m := range before.matches {
		ids[m.path] = idOf(m.info)
	}
	for _, m := range s.matches {
		if id, known := ids[m.path]; known && id != idOf(m.info) || !known && isRotated(m.path) {
			return m.shown
		}
	}
	return ""
}

// find expands a request's globs or, if it has none, the usual ones.
func find(ctx context.Context, files *Files, globs, usual []string) (*search, error) {
	s := &search{ctx: ctx, files: files, usual: len(globs) == 0, folders: map[string]listing{}}
	if s.usual {
		globs = usual
	}
	var looked []string
	for _, text := range globs {
		if s.add(text) {
			looked = append(looked, text)
		}
	}
	if s.usual {
		s.absent = slices.DeleteFunc(s.absent, func(p Problem) bool { return !slices.Contains(looked, p.Path) })
		if len(looked) == 0 {
			s.trouble(strings.Join(usual, ", "), errOutside)
		}
	}
	return s, s.err
}

// whereLooked explains a search that found nothing.
func (s *search) whereLooked() string {
	var places []string
	for _, p := range s.absent {
		if s.usual {
			places = append(places, p.Path)
		} else {
			places = append(places, p.Path+" "+p.Reason)
		}
	}
	if s.usual {
		return "no file matches " + strings.Join(places, ", ")
	}
	return strings.Join(places, "; ")
}

// Match reports whether any of the globs matches a file that the host allows.
func (f *Files) Match(ctx context.Context, globs []string) bool {
	s, _ := find(ctx, f, nil, globs)
	return len(s.matches) > 0
}
