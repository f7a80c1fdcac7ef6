package embedded

import (
	"context"
	"fmt"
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

// ReadTable reads a file, or the files that a glob matches, for
// client.Options.With. A name with .json, .jsonl or .ndjson in it is JSON, one
// with .parquet is Parquet, and any other is CSV. Anything that cannot be read
// is an error.
func ReadTable(ctx context.Context, path string) (client.Table, error) {
	// One core keeps the rows in the file's order.
	rt, host, err := start(Options{Cores: 1})
	if err != nil {
		return client.Table{}, err
	}
	defer rt.Close()
	source := sourceFor(path)
	req := &access.Request{
		Host: host, Workers: rt, Now: time.Now(), BatchRows: limits.BatchRows,
		Args: []batch.Value{batch.TextValue(path)}, Options: map[string]batch.Value{"keep_names": batch.BoolValue(true)},
	}
	described, stats, err := source.(access.Describer).Describe(ctx, req)
	if err := wholly(path, stats, err); err != nil {
		return client.Table{}, err
	}
	table := client.Table{Schema: slices.Clone(described.Columns)}
	for i, c := range table.Schema {
		if c.Type == batch.NullType {
			table.Schema[i].Type = batch.TextType
		}
	}

	var mu sync.Mutex
	size := 0
	req.Columns = table.Schema
	req.Emit = func(_ int, b *batch.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		if size += b.Size(); size > 2*limits.InputBytes {
			return fmt.Errorf("%s is over the limit of %d MB for the client's own tables", path, limits.InputBytes>>20)
		}
		table.Batches = append(table.Batches, b.Clone())
		return nil
	}
	stats, err = source.Scan(ctx, req)
	return table, wholly(path, stats, err)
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

func wholly(path string, stats access.Stats, err error) error {
	switch {
	case err != nil:
		return err
	case len(stats.Problems) > 0:
		return fmt.Errorf("%s: %s", stats.Problems[0].Path, stats.Problems[0].Reason)
	case stats.Files == 0:
		return fmt.Errorf("%s: no such file", path)
	case stats.Unreadable > 0:
		return fmt.Errorf("%s: %d of its records cannot be read", path, stats.Unreadable)
	}
	return nil
}
