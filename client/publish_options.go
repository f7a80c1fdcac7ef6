package client

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/published/layout"
)

// PublishOptions say how rows are published. A column is named as its source spells
// it, or in any case if that fits only one.
type PublishOptions struct {
	// Key is the column whose hash decides where a row lives.
	Key string
	// Lifetime is how long the rows last, from when publishing or a renewal completes.
	Lifetime time.Duration
	// Indexes lists the columns to give a range index.
	Indexes []string
	// Replicated copies the rows to every peer, and not only to three.
	Replicated bool
	// Cores is how many cores lay out the rows. The default is all.
	Cores int
}

// Check finds the faults that show without reading any rows.
func (o PublishOptions) Check(table string) error {
	if _, err := tableName(table); err != nil {
		return err
	}
	if o.Key == "" {
		return badQuery("a publication needs a key: the column by which its rows are looked up and joined")
	}
	if o.Lifetime < limits.ShortestLifetime || o.Lifetime > limits.LongestLifetime {
		return badQuery("a publication needs a lifetime from %s to %dd", limits.ShortestLifetime, limits.LongestLifetime/day)
	}
	return nil
}

// CheckColumns finds the faults that show once a source has given its columns.
func (o PublishOptions) CheckColumns(table string, columns batch.Schema) error {
	_, err := o.builder(table, columns)
	return err
}

func (o PublishOptions) builder(table string, columns batch.Schema) (*layout.Builder, error) {
	if len(columns) == 0 {
		return nil, fmt.Errorf("cannot publish table %q: its source is empty, without even the names of columns", table)
	}
	spec := layout.Spec{Table: table, Schema: columns, Key: columnName(o.Key, columns), Replicated: o.Replicated}
	for _, name := range o.Indexes {
		spec.Indexes = append(spec.Indexes, columnName(name, columns))
	}
	builder, err := layout.NewBuilder(spec, cmp.Or(max(o.Cores, 0), runtime.GOMAXPROCS(0)))
	if err != nil {
		return nil, badQuery("cannot publish table %q: %v", table, err)
	}
	return builder, nil
}

// FoldName reads a name as SQL does: in double quotes it is kept, and otherwise its
// ASCII letters become small.
func FoldName(typed string) string {
	if len(typed) >= 2 && typed[0] == '"' && typed[len(typed)-1] == '"' {
		return strings.ReplaceAll(typed[1:len(typed)-1], `""`, `"`)
	}
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf {
			return unicode.ToLower(r)
		}
		return r
	}, typed)
}

func columnName(typed string, schema batch.Schema) string {
	if schema.Index(typed) >= 0 {
		return typed
	}
	alike := slices.DeleteFunc(schema.Names(), func(c string) bool { return !strings.EqualFold(c, typed) })
	if len(alike) == 1 {
		return alike[0]
	}
	return FoldName(typed)
}

func tableName(typed string) (string, error) {
	name := FoldName(typed)
	const others = "_-."
	allowed := func(r rune) bool {
		return unicode.In(r, unicode.L, unicode.M, unicode.Nd) || strings.ContainsRune(others, r)
	}
	if name == "" || len(name) > limits.PublishedNameBytes || strings.TrimFunc(name, allowed) != "" {
		return "", badQuery("%.200q cannot name a published table: use 1 to %d bytes of letters, digits and %s", typed, limits.PublishedNameBytes, others)
	}
	return name, nil
}

const day = 24 * time.Hour

// ParseLifetime reads a length of time such as 90s, 12h, 7d or 1d12h.
func ParseLifetime(text string) (time.Duration, error) {
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		days, rest = "0", text
	} else if rest == "" {
		rest = "0s"
	}
	count, badDays := strconv.ParseFloat(days, 64)
	lifetime, badRest := time.ParseDuration(rest)
	const mostDays = 36500
	if badDays != nil || badRest != nil || !(count >= 0 && count <= mostDays) || lifetime < 0 || lifetime > mostDays*day {
		return 0, fmt.Errorf("%q is not a length of time such as 90s, 12h or 7d", text)
	}
	return lifetime + time.Duration(count*float64(day)), nil
}
