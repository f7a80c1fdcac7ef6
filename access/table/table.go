// Package table is what the sources whose files bring their own columns share:
// types inferred from text, profiles of files and their cache, the uniting of
// columns by name, and the matching of requested columns to a file's.
//
// No value is dropped or retyped in silence. A profile comes from the whole
// file, and a value that does not fit the type that a scan asks for fails its file.
package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/split"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// Format reads one kind of file, for one request. Several files may be read at
// once, each by its own workers.
type Format interface {
	// Profile says what a file holds. Along with an error, it may say what it saw.
	Profile(f *File) (*Profile, error)
	// Scan emits the rows of a file.
	Scan(f *File) error
}

// Source makes a Format an access.Source and an access.Describer.
type Source struct {
	Name string
	// Options names the format's own options.
	Options []string
	// Open reads the options. Their errors are reported after it returns.
	Open func(req *access.Request, options *Options) Format
}

const keepNamesOption = "keep_names"

// Info implements access.Source.
func (s *Source) Info() access.Info {
	return access.Info{Name: s.Name, Options: append(slices.Clone(s.Options), keepNamesOption)}
}

// File is a file and the workers that read it.
type File struct {
	*split.Crew
	// Wanted is the requested columns that files provide, in order.
	Wanted []Wanted

	source    *Source
	format    Format
	keepNames bool
}

// Wanted is a requested column and its position in a batch.
type Wanted struct {
	batch.Column
	At int
}

func (s *Source) each(ctx context.Context, req *access.Request, read func(*File) error) (access.Stats, error) {
	options := &Options{table: s.Name, values: req.Options}
	keepNames := options.Bool(keepNamesOption, false)
	format := s.Open(req, options)
	if options.err != nil {
		return access.Stats{}, options.err
	}
	// The file layer fills in the columns that it knows by name, so it is not
	// told the names of the file's own.
	own := *req
	own.Columns = slices.Clone(req.Columns)
	var wanted []Wanted
	for i, c := range req.Columns {
		if keepNames || !isBuiltIn(c.Name) {
			wanted, own.Columns[i].Name = append(wanted, Wanted{c, i}), ""
		}
	}
	return access.Read(ctx, &own, nil, func(scan *access.Scan) error {
		return split.Each(scan, &own, func(crew *split.Crew) error {
			return read(&File{Crew: crew, Wanted: wanted, source: s, format: format, keepNames: keepNames})
		})
	})
}

// Scan implements access.Source.
func (s *Source) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	return s.each(ctx, req, func(f *File) error { return f.format.Scan(f) })
}

// Describe implements access.Describer.
func (s *Source) Describe(ctx context.Context, req *access.Request) (access.Description, access.Stats, error) {
	var (
		mu    sync.Mutex
		union Profile
		ranks map[*access.File]int
	)
	unite := func(f *File) error {
		profile, err := f.Profile()
		if profile == nil {
			return err
		}
		names := f.ShownNames(profile.Names())
		mu.Lock()
		defer mu.Unlock()
		if ranks == nil {
			ranks = make(map[*access.File]int, len(f.Scan.Files))
			for i, file := range f.Scan.Files {
				ranks[file] = i
			}
		}
		union.Rows, union.Bytes = union.Rows+profile.Rows, union.Bytes+profile.Bytes
		for i, c := range profile.Columns {
			united, err := union.Column(names[i], Place{int64(ranks[f.File]), i})
			if err != nil {
				return err
			}
			united.merge(c)
		}
		return err
	}
	stats, err := s.each(ctx, req, func(f *File) error {
		// A scan would not come upon these again, and would miss columns in silence.
		err := unite(f)
		if errors.Is(err, ErrTooManyColumns) || errors.Is(err, errLongName) {
			return f.Scan.Stop(fmt.Errorf("%s: %w", f.File.Path, err))
		}
		return err
	})
	union.sort()
	described := access.Description{Columns: batch.Schema{}, Rows: union.Rows, Bytes: union.Bytes}
	for _, c := range union.Columns {
		described.Columns = append(described.Columns, batch.Column{Name: c.Name, Type: c.Type()})
		described.Distinct = append(described.Distinct, min(c.distinct(), union.Rows))
	}
	return described, stats, err
}

func isBuiltIn(name string) bool { return name == access.HostColumn || name == access.FileColumn }

// ShownNames is the names that a query knows a file's columns by. A blank name
// becomes column1, column2 and so on by position. One that is repeated or built
// in gets the first of the suffixes _1, _2 and so on that the file does not use.
func (f *File) ShownNames(own []string) []string {
	used := make(map[string]bool, len(own))
	for _, name := range own {
		used[name] = true
	}
	shown := make([]string, len(own))
	suffixes := make(map[string]int, len(own)) // the last tried, for each name that is taken
	for i, name := range own {
		suffix, taken := suffixes[name]
		if name == "" {
			name = "column" + strconv.Itoa(i+1)
			suffix, taken = suffixes[name], used[name]
		}
		shown[i] = name
		if taken || isBuiltIn(name) && !f.keepNames {
			for used[shown[i]] {
				suffix++
				shown[i] = name + "_" + strconv.Itoa(suffix)
			}
		}
		used[shown[i]], suffixes[name] = true, suffix
	}
	return shown
}

// Positions gives each of Wanted's place among a file's columns, or -1.
func (f *File) Positions(own []string) []int {
	places := make(map[string]int, len(own))
	for i, name := range f.ShownNames(own) {
		places[name] = i + 1
	}
	positions := make([]int, len(f.Wanted))
	for i, w := range f.Wanted {
		positions[i] = places[w.Name] - 1
	}
	return positions
}

// SetAllNull makes every row of a vector NULL.
func SetAllNull(v *batch.Vector) {
	clear(v.Strs)
	nulls := v.UseNulls()
	for i := range nulls {
		nulls[i] = true
	}
}

// Misfit says that a value is not of its column's type. Where is a line or a row.
func Misfit(where string, c batch.Column, value string) error {
	return fmt.Errorf("%s: column %q is read as %s, which cannot hold the value %s", where, c.Name, c.Type, Excerpt(value))
}

// Excerpt quotes the start of a file's text for a message.
func Excerpt(text string) string {
	const shown = 60
	if len(text) > shown {
		return strconv.Quote(text[:shown]) + "…"
	}
	return strconv.Quote(text)
}

// ErrTooManyColumns is a file, or a set of files, past the limit.
var ErrTooManyColumns = fmt.Errorf("there are over %d different columns", limits.Columns)

var errLongName = fmt.Errorf("a column's name is over the limit of %d bytes", limits.ColumnNameBytes)
