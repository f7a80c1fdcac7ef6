package sqltest

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// record is a statement or a query of a sqllogictest script.
type record struct {
	line int
	sql  string
	// types has a letter for each column of a query, and is empty for a statement.
	types, sortMode string
	expected        []string
}

// readScript gives the records that PostgreSQL would run.
func readScript(path string) ([]record, error) {
	content, err := os.ReadFile(path)
	if err == nil && strings.HasSuffix(path, ".gz") {
		var unzipped io.Reader
		if unzipped, err = gzip.NewReader(bytes.NewReader(content)); err == nil {
			content, err = io.ReadAll(unzipped)
		}
	}
	if err != nil {
		return nil, err
	}
	var records []record
	lines := append(strings.Split(strings.ReplaceAll(string(content), "\r\n", "\n"), "\n"), "")
	skip := false
	for i := 0; i < len(lines); i++ {
		words := strings.Fields(lines[i])
		if len(words) == 0 || words[0] == "hash-threshold" || strings.HasPrefix(words[0], "#") {
			continue
		}
		if words[0] == "skipif" || words[0] == "onlyif" {
			skip = skip || (words[0] == "skipif") == (words[1] == "postgresql")
			continue
		}
		body := lines[i+1 : i+slices.Index(lines[i:], "")]
		r, end := record{line: i + 1}, len(body)
		switch {
		case words[0] == "query":
			r.types, r.sortMode = words[1], append(words, "nosort")[2]
			if dashes := slices.Index(body, "----"); dashes >= 0 {
				end, r.expected = dashes, body[dashes+1:]
			}
		case lines[i] != "statement ok":
			return nil, fmt.Errorf("%s:%d: unknown record %q", path, i+1, lines[i])
		}
		if r.sql = strings.Join(body[:end], "\n"); !skip {
			records = append(records, r)
		}
		i, skip = i+len(body), false
	}
	return records, nil
}

// values is an answer as a script writes it.
func (r record) values(answer table) []string {
	for _, row := range answer.rows {
		for c, cell := range row[:min(len(row), len(r.types))] {
			number, err := strconv.ParseFloat(cell, 64)
			switch {
			case cell == "":
				row[c] = "(empty)"
			case err != nil:
			case r.types[c] == 'I' && strings.ContainsAny(cell, ".e") || cell == "-0":
				row[c] = strconv.FormatInt(int64(number), 10)
			case r.types[c] == 'R':
				row[c] = fmt.Sprintf("%.3f", number)
			}
		}
	}
	if r.sortMode == "rowsort" {
		slices.SortFunc(answer.rows, slices.Compare)
	}
	values := slices.Concat(answer.rows...)
	if r.sortMode == "valuesort" {
		slices.Sort(values)
	}
	if len(r.expected) == 1 && strings.Contains(r.expected[0], " values hashing to ") {
		return []string{fmt.Sprintf("%d values hashing to %x", len(values), md5.Sum([]byte(strings.Join(values, "\n")+"\n")))}
	}
	return values
}

var (
	createTable = regexp.MustCompile(`(?s)^CREATE TABLE (\w+)\((.*)\)$`)
	insertRow   = regexp.MustCompile(`(?s)^INSERT INTO (\w+)(?:\((.*?)\))? VALUES\((.*)\)$`)
	word        = regexp.MustCompile(`\w+`)
)

// database is the tables that a script's statements have made.
type database map[string]client.Table

func (db database) execute(statement string) error {
	if m := createTable.FindStringSubmatch(statement); m != nil {
		var schema batch.Schema
		for definition := range strings.SplitSeq(m[2], ",") {
			words := word.FindAllString(definition, 2)
			t, ok := expr.TypeByName(words[1])
			if !ok {
				return fmt.Errorf("unknown type in %q", definition)
			}
			schema = append(schema, batch.Column{Name: words[0], Type: t})
		}
		db[m[1]] = client.Table{Schema: schema, Batches: []*batch.Batch{batch.New(schema)}}
		return nil
	}
	if m := insertRow.FindStringSubmatch(statement); m != nil {
		return insert(db[m[1]], word.FindAllString(m[2], -1), strings.Split(m[3], ","))
	}
	if !strings.HasPrefix(statement, "CREATE INDEX") {
		return fmt.Errorf("unknown statement %q", statement)
	}
	return nil
}

func insert(into client.Table, names, literals []string) (err error) {
	if names == nil {
		names = into.Schema.Names()
	}
	row := make([]batch.Value, len(into.Schema))
	for i, c := range into.Schema {
		row[i] = batch.NullValue(c.Type)
		if at := slices.Index(names, c.Name); at >= 0 && literals[at] != null {
			if row[i], err = batch.Parse(c.Type, strings.Trim(literals[at], "'")); err != nil {
				return err
			}
		}
	}
	into.Batches[0].AppendRow(row...)
	return nil
}

// named is the tables whose names a query holds.
func (db database) named(query string) map[string]client.Table {
	tables := map[string]client.Table{}
	for _, name := range word.FindAllString(query, -1) {
		if t, ok := db[name]; ok {
			tables[name] = t
		}
	}
	return tables
}
