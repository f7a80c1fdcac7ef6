package main

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// table has a row for each keyword of each file. The keyword is its key, so all the
// files with one keyword are on one peer, whoever published them.
const table = "file_keywords"

// keywords lists the distinct words and numbers in a text, in lower case.
func keywords(text string) []string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) })
	slices.Sort(words)
	return slices.Compact(words)
}

// folder is a client.Source of the keywords in the names of the files under a path.
type folder string

func (f folder) Stream(_ context.Context, begin func(batch.Schema) error, add func(*batch.Batch) error) error {
	schema := batch.Schema{{Name: "keyword", Type: batch.TextType}, {Name: "path", Type: batch.TextType}}
	if err := begin(schema); err != nil {
		return err
	}
	rows := batch.New(schema)
	// The slash has a link to a folder followed.
	return filepath.WalkDir(string(f)+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		rows.Reset(0)
		for _, word := range keywords(entry.Name()) {
			rows.AppendRow(batch.TextValue(word), batch.TextValue(path))
		}
		return add(rows)
	})
}

// A file has all the keywords if it turns up once for each. Only the peers that own
// those keywords run the first opgraph.
const intersection = `
opgraph postings on owners {
  read ` + table + ` by keyword in (%s)
  | partial group by _publisher, path: count(*) as matched
  | tree files;
}
opgraph intersect on proxy {
  receive files | merge | select matched = %d | sort _publisher, path | result _publisher, path;
}`

// search calls found for each file whose name has every one of the words.
func search(ctx context.Context, c *client.Client, words []string, found func(publisher, path string)) (*client.Report, error) {
	literals := make([]string, len(words))
	for i, word := range words {
		literals[i] = expr.QuoteString(word)
	}
	rows, err := c.Query(ctx, fmt.Sprintf(intersection, strings.Join(literals, ", "), len(words)), client.Options{})
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for {
		b, err := rows.Next()
		if b == nil {
			return rows.Report(), err
		}
		for i := range b.Rows {
			found(b.Cols[0].Strs[i], b.Cols[1].Strs[i])
		}
	}
}
