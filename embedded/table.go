package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/csv"
	"github.com/pierql/pier/access/json"
	"github.com/pierql/pier/access/parquet"
	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// ErrNotAllowed says that the configuration of Options.Host forbids a file.
var ErrNotAllowed = errors.New("is not allowed")

// File is a client.Source of the rows of a file, or of the files that a glob
// matches. A name with .json, .jsonl or .ndjson in it is JSON, one with .parquet is
// Parquet, and any other is CSV. Anything that cannot be read is an error.
type File struct {
	Path string
	Options
}

// Stream reads the file. On one core, the rows come in the file's order.
func (f File) Stream(ctx context.Context, begin func(batch.Schema) error, add func(*batch.Batch) error) error {
	rt, host, err := start(f.Options)
	if err != nil {
		return err
	}
	defer rt.Close()
	source := sourceFor(f.Path)
	req := &access.Request{
		Host: host, Workers: rt, Now: time.Now(), BatchRows: limits.BatchRows,
		Args: []batch.Value{batch.TextValue(f.Path)}, Options: map[string]batch.Value{"keep_names": batch.BoolValue(true)},
	}
	described, stats, err := source.(access.Describer).Describe(ctx, req)
	if err := wholly(f.Path, stats, err); err != nil {
		return err
	}
	req.Columns = slices.Clone(described.Columns)
	for i, c := range req.Columns {
		if c.Type == batch.NullType {
			req.Columns[i].Type = batch.TextType
		}
	}
	if err := begin(req.Columns); err != nil {
		return err
	}
	var mu sync.Mutex
	req.Emit = func(_ int, b *batch.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		return add(b)
	}
	stats, err = source.Scan(ctx, req)
	return wholly(f.Path, stats, err)
}

// ReadTable reads a File, in order, for client.Options.With.
func ReadTable(ctx context.Context, path string) (table client.Table, err error) {
	size := 0
	err = File{Path: path, Options: Options{Cores: 1}}.Stream(ctx, func(schema batch.Schema) error {
		table.Schema = schema
		return nil
	}, func(b *batch.Batch) error {
		if size += b.Size(); size > 2*limits.InputBytes {
			return fmt.Errorf("%s is over the limit of %d MB for the client's own tables", path, limits.InputBytes>>20)
		}
		table.Batches = append(table.Batches, b.Clone())
		return nil
	})
	return table, err
}

func sourceFor(path string) access.Source {
	suffixes := strings.Split(strings.ToLower(filepath.Base(path)), ".")[1:]
	for _, suffix := range slices.Backward(suffixes) {
		switch suffix {
		case "json", "jsonl", "ndjson":
			return json.Source
		case "parquet":
			return parquet.Source
		case "csv", "tsv":
			return csv.Source
		}
	}
	return csv.Source
}

// absentError says where no file was found.
type absentError string

func (e absentError) Error() string { return string(e) }

func (absentError) Unwrap() error { return fs.ErrNotExist }

func wholly(path string, stats access.Stats, err error) error {
	switch {
	case err != nil:
		return err
	case len(stats.Problems) > 0:
		p := stats.Problems[0]
		if p.Kind == access.Denied && !strings.Contains(p.Reason, fs.ErrPermission.Error()) {
			return fmt.Errorf("%s %w: %s", p.Path, ErrNotAllowed, p.Reason)
		}
		return fmt.Errorf("%s: %s", p.Path, p.Reason)
	case stats.Files == 0:
		return absentError(cmp.Or(stats.Absent, path+" does not exist"))
	case stats.Unreadable > 0:
		return fmt.Errorf("%s: %d of its records cannot be read", path, stats.Unreadable)
	}
	return nil
}
