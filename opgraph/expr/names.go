package expr

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Reserved reports whether a word, in any case, must be quoted to name a column.
func Reserved(word string) bool {
	switch strings.ToLower(word) {
	case "all", "analyse", "analyze", "and", "any", "array", "as", "asc", "asymmetric", "between", "both", "case", "cast",
		"collate", "create", "cross", "current_date", "current_time", "current_timestamp", "desc", "distinct", "else",
		"end", "except", "false", "fetch", "for", "from", "full", "group", "having", "ilike", "in", "inner", "intersect",
		"into", "is", "isnull", "join", "lateral", "leading", "left", "like", "limit", "localtime", "localtimestamp",
		"natural", "not", "notnull", "null", "offset", "on", "only", "or", "order", "outer", "overlaps", "placing",
		"right", "select", "similar", "some", "symmetric", "table", "then", "to", "trailing", "true", "union",
		"using", "when", "where", "window", "with":
		return true
	}
	return false
}

func isPlainName(name string) bool {
	for i := range len(name) {
		if c := name[i]; c != '_' && (c < 'a' || c > 'z') && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return name != ""
}

// QuoteName writes a name so that it reads back as itself. What a terminal would
// not show as text goes in an E"…" name, as escapes.
func QuoteName(name string) string {
	if isPlainName(name) && !Reserved(name) {
		return name
	}
	return quote(name, `"`)
}

// QuoteString writes a text as a literal. What a terminal would not show as text
// goes in an E'…' string, as escapes.
func QuoteString(s string) string { return quote(s, "'") }

func quote(s, mark string) string {
	s = strings.ReplaceAll(s, mark, mark+mark)
	if utf8.ValidString(s) && !strings.ContainsFunc(s, unprintable) {
		return mark + s + mark
	}
	return "E" + mark + escapeUnprintable(strings.ReplaceAll(s, `\`, `\\`)) + mark
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }

func escapeUnprintable(s string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch i := strings.IndexRune("\n\r\t", r); {
		case i >= 0:
			out.WriteString(`\` + "nrt"[i:i+1])
		case unprintable(r) || r == utf8.RuneError && size == 1:
			for _, c := range []byte(s[:size]) {
				fmt.Fprintf(&out, `\x%02x`, c)
			}
		default:
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// Suggest gives `; did you mean "x"?` for the valid name nearest to name, or
// nothing if none is near.
func Suggest(name string, valid []string) string {
	const longest = 128
	if len(name) > longest {
		return ""
	}
	name = strings.ToLower(name)
	best, nearest := "", min(len(name)/3+1, len(name)-1, 4)+1
	for _, candidate := range valid {
		if len(candidate) > longest {
			continue
		}
		lower := strings.ToLower(candidate)
		distance := editDistance(name, lower)
		if min(len(name), len(lower)) >= 3 && (strings.Contains(lower, name) || strings.HasPrefix(name, lower)) {
			distance = min(distance, 2)
		}
		if distance < nearest {
			best, nearest = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(previous[j]+1, row[j-1]+1, previous[j-1]+tally(a[i-1] != b[j-1]))
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
