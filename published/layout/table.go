// Package layout builds and reads publications. It touches no network, disk or
// clock.
//
// A publication's rows are hashed by key into partitions. Each partition is
// sorted, by key and then by the other columns, and cut into segments; so the same
// rows give the same bytes in whatever order they come. A range index is a prefix
// hash tree whose leaves are segments too. The manifest lists the segments of rows
// by partition, then each index's leaves in order of value.
//
// Manifests and segments are untrusted: bytes that are no publication give an
// error.
package layout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/profile"
)

// The hidden columns of every published table.
const (
	// PublisherColumn is the text that names a row's publisher.
	PublisherColumn = "_publisher"
	// RowColumn is the integer that names one row among a Table's parts.
	RowColumn = "_row"
)

// ErrLost is how a Segments function says that a segment cannot be had.
var ErrLost = errors.New("the segment is lost")

// Part is one publisher's share of a table.
type Part struct {
	Publisher string
	Manifest  *wire.Manifest
	// SchemaOnly marks a publication that has ended. It gives columns and no rows.
	SchemaOnly bool
}

// Segments opens a segment, by the position of its Part and its position in the
// manifest. It may be called from several tasks at once. A reader that is an
// io.Closer is closed after use.
type Segments func(ctx context.Context, publication, segment int) (io.ReaderAt, error)

// Table is the union of some publications. It is safe for concurrent use.
//
// Their columns are united by name, as those of files are: one that a part lacks
// is NULL, and one whose types differ is widened.
type Table struct {
	parts    []*part
	segments Segments
	schema   batch.Schema
	// voters are the parts that decide types, the key and the indexes.
	voters []*part
}

// Open unites publications. It reads no segment, so segments may be nil if only
// the schema, statistics and partitions are wanted. Every peer in a query must
// give the same parts in the same order, since RowColumn counts them.
func Open(parts []Part, segments Segments) (*Table, error) {
	if len(parts) == 0 {
		return nil, errors.New("a table needs a publication to give its columns")
	}
	t := &Table{segments: segments}
	for i, given := range parts {
		p, err := openPart(given, i)
		if err != nil {
			return nil, fmt.Errorf("%s's publication of table %q: %w", given.Publisher, given.Manifest.GetTable(), err)
		}
		if t.parts = append(t.parts, p); p.rows > 0 {
			t.voters = append(t.voters, p)
		}
	}
	// The types of a file with no rows are guesses, which must not outvote rows.
	if t.voters == nil {
		t.voters = t.parts[:1]
	}
	for _, p := range t.voters[1:] {
		if err := t.voters[0].agreesWith(p); err != nil {
			return nil, err
		}
	}
	t.uniteColumns()
	return t, nil
}

// Agree says why Open would not unite a new publication with another publisher's.
func Agree(ours, theirs *wire.Manifest) error {
	_, err := Open([]Part{{Publisher: "this publisher", Manifest: ours}, {Publisher: "the other", Manifest: theirs}}, nil)
	return err
}

func (t *Table) uniteColumns() {
	t.schema = t.voters[0].schema
	if !slices.ContainsFunc(t.parts, func(p *part) bool { return !slices.Equal(p.schema, t.schema) }) {
		return
	}
	t.schema = nil
	positions := map[string]int{}
	// The type of a column of NULLs is a guess, so only those with values are widened.
	valued := map[string]batch.Type{}
	for _, p := range slices.Concat(t.voters, t.parts) {
		for i, c := range p.schema {
			if _, known := positions[c.Name]; !known {
				positions[c.Name] = len(t.schema)
				t.schema = append(t.schema, c)
			}
			if p.hasValues(i) {
				valued[c.Name] = batch.Widen(valued[c.Name], c.Type)
				t.schema[positions[c.Name]].Type = valued[c.Name]
			}
		}
	}
}

// Schema lists the columns, without the hidden ones.
func (t *Table) Schema() batch.Schema { return t.schema }

// Key is the column whose hash gives a row's partition.
func (t *Table) Key() string { return t.voters[0].keyColumn().Name }

// Replicated reports whether every peer holds every row.
func (t *Table) Replicated() bool {
	return !slices.ContainsFunc(t.voters, func(p *part) bool { return !p.Manifest.Replicated })
}

// Indexes lists the columns whose range index covers every row.
func (t *Table) Indexes() []string {
	var names []string
	for _, name := range t.voters[0].indexes {
		want := t.schema[t.schema.Index(name)]
		if !slices.ContainsFunc(t.voters, func(p *part) bool {
			return !slices.Contains(p.indexes, name) || p.hasValues(p.schema.Index(name)) && !slices.Contains(p.schema, want)
		}) {
			names = append(names, name)
		}
	}
	return names
}

// TableStats sizes a table.
type TableStats struct {
	// Bytes is the size of the rows once decoded, and Stored that of one replica's
	// segments, indexes included.
	Rows, Bytes, Stored int64
	// Distinct estimates each column's distinct values, and ColumnBytes is its
	// share of Bytes.
	Distinct, ColumnBytes []int64
	Profiles              []profile.Profile
}

// Stats sizes the table from its manifests.
func (t *Table) Stats() TableStats {
	s := TableStats{Distinct: make([]int64, len(t.schema)), ColumnBytes: make([]int64, len(t.schema))}
	// The more a part's values repeat, the likelier it is that other parts share them.
	unshared := make([]int64, len(t.schema))
	profiles := make([][]profile.Part, len(t.schema))
	for _, p := range t.parts {
		if p.rows == 0 {
			continue
		}
		s.Rows += p.rows
		s.Stored += p.stored
		for i, column := range p.Manifest.Statistics {
			c, distinct := i, min(max(column.Distinct, 0), p.rows)
			if p.schema[i].Name != t.schema[i].Name {
				c = t.schema.Index(p.schema[i].Name)
			}
			unshared[c] += distinct * distinct / p.rows
			s.Distinct[c] = max(s.Distinct[c], distinct, unshared[c])
			s.ColumnBytes[c] += column.Bytes
			s.Bytes += column.Bytes
			if p.schema[i].Type == t.schema[c].Type {
				profiles[c] = append(profiles[c], profile.Part{Profile: wire.ToProfile(column.Profile), Rows: p.rows})
			}
		}
	}
	for _, parts := range profiles {
		s.Profiles = append(s.Profiles, profile.Unite(parts))
	}
	return s
}

// Stats says what a read did.
type Stats struct {
	BytesRead int64
	// Lost lists what could not be read, by publisher and partition.
	Lost []Loss
}

// Loss is rows, or entries of an index, in segments that could not be had.
type Loss struct {
	Publisher string
	Partition int
	Rows      int64
}

// A value of RowColumn is a part's position, a partition, and a position among
// the part's rows in that partition. An index stores it with the part as 0.
const partitionShift, partShift = 32, 40

func rowNumber(part, partition int, position int64) int64 {
	return int64(part)<<partShift | int64(partition)<<partitionShift | position
}

// PartitionOfRow is the partition of the row with that value of RowColumn.
func PartitionOfRow(row int64) int { return int(uint64(row) >> partitionShift % batch.Partitions) }
