package access

import (
	"path"
	"slices"
	"strings"
)

// glob is a pattern for each name of a path. "**" stands for any number of names.
type glob []string

const (
	anyDepth  = "**"
	wildcards = `*?[\`
)

func splitPath(p string) []string {
	return slices.DeleteFunc(strings.Split(p, "/"), func(name string) bool { return name == "" || name == "." })
}

func parseGlob(text string) glob {
	return slices.CompactFunc(splitPath(text), func(a, b string) bool { return a == anyDepth && b == anyDepth })
}

// literalGlob matches one path, whatever characters it holds.
func literalGlob(p string) glob {
	g := splitPath(p)
	for i, name := range g {
		if isWild(name) {
			g[i] = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(name)
		}
	}
	return g
}

// splitGlob parts a glob before its first name with a wildcard.
func splitGlob(text string) (fixed string, rest glob) {
	wild := strings.IndexAny(text, wildcards)
	if wild < 0 {
		return text, nil
	}
	cut := strings.LastIndexByte(text[:wild], '/') + 1
	return text[:cut], parseGlob(text[cut:])
}

func isWild(pattern string) bool { return strings.ContainsAny(pattern, wildcards) }

// matchName also accepts a name that is spelt like the pattern, such as "a[1].log".
func matchName(pattern, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name)
	return matched || pattern == name
}

// covers reports whether all that other matches is matched by g, or lies in a
// folder that is. Where other has wildcards, it errs towards no.
func (g glob) covers(other glob) bool {
	if slices.Contains(other, "..") {
		return false
	}
	// On a mismatch, the last "**" takes one more name.
	star, taken := -1, 0
	for i, j := 0, 0; i < len(g); {
		switch {
		case g[i] == anyDepth:
			star, taken = i, j
			i++
		case j == len(other):
			return false
		case other[j] != anyDepth && (g[i] == other[j] || matchName(g[i], hardestName(other[j]))):
			i, j = i+1, j+1
		case star < 0:
			return false
		default:
			taken++
			i, j = star+1, taken
		}
	}
	return true
}

// hardestName stands for every name that a pattern matches: each wildcard
// becomes a run of a byte that no name holds, which only a star can match.
func hardestName(pattern string) string {
	if !isWild(pattern) {
		return pattern
	}
	const longestName = 255
	var name strings.Builder
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\' && i+1 < len(pattern):
			i++
			name.WriteByte(pattern[i])
		case c == '*' || c == '?' || c == '[':
			name.Write(make([]byte, longestName+1))
			if c == '[' {
				i += max(0, strings.IndexByte(pattern[i:], ']'))
			}
		default:
			name.WriteByte(c)
		}
	}
	return name.String()
}

// approachedBy reports whether a path is above, at or below a match of g.
func (g glob) approachedBy(names []string) bool {
	for i := range min(len(g), len(names)) {
		if g[i] == anyDepth {
			return true
		}
		if !matchName(g[i], names[i]) {
			return false
		}
	}
	return true
}
