package layout

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// format is the version of the manifest and of its segments.
const format = 1

var errManifest = errors.New("its manifest is malformed")

// part is a Part whose manifest has been checked.
type part struct {
	Part
	position int
	schema   batch.Schema
	key      int
	indexes  []string

	rows, stored int64
	// The segments of partition n are those from starts[n] up to starts[n+1]. Leaves
	// follow the last.
	starts [batch.Partitions + 1]int32
}

func openPart(given Part, position int) (p *part, err error) {
	m := given.Manifest
	if m.GetFormat() != format {
		return nil, fmt.Errorf("its format, %d, is not known to this release", m.GetFormat())
	}
	p = &part{Part: given, position: position}
	if p.schema, err = wire.ToSchema(m.Columns); err != nil {
		return nil, err
	}
	for _, name := range m.Indexes {
		p.indexes = append(p.indexes, string(name))
	}
	if err := checkColumns(p.schema, string(m.Key), p.indexes); err != nil {
		return nil, err
	}
	p.key = p.schema.Index(string(m.Key))
	if given.SchemaOnly {
		return p, nil
	}
	return p, p.countSegments()
}

func checkColumns(schema batch.Schema, key string, indexes []string) error {
	if len(schema) > limits.Columns {
		return fmt.Errorf("its %d columns are over the limit of %d", len(schema), limits.Columns)
	}
	if len(indexes) > limits.PublicationIndexes {
		return fmt.Errorf("its %d indexes are over the limit of %d", len(indexes), limits.PublicationIndexes)
	}
	names := schema.Names()
	sorted := slices.Clone(names)
	slices.Sort(sorted)
	for i, name := range sorted {
		if name == PublisherColumn || name == RowColumn {
			return fmt.Errorf("it has a column called %s, a name that every published table keeps for a hidden column; rename it", name)
		}
		if i > 0 && name == sorted[i-1] {
			return fmt.Errorf("it has two columns called %q; rename one", name)
		}
	}
	if !slices.Contains(names, key) {
		return fmt.Errorf("there is no column %q to be the key%s", key, offer(key, names))
	}
	for _, name := range indexes {
		c := schema.Index(name)
		if c < 0 {
			return fmt.Errorf("there is no column %q to index%s", name, offer(name, names))
		}
		if t := schema[c].Type; t.Kind == batch.JSON || t.Kind == batch.Array {
			return fmt.Errorf("column %q cannot have a range index, since it is of type %s", name, t)
		}
	}
	return nil
}

// offer ends the error for a column that is not among names. Where none is near, it
// lists them, which shows a file whose header was not on the line expected.
func offer(missing string, names []string) string {
	const most = 10
	list := fmt.Sprintf("; the columns are %.60q", names[:min(len(names), most)])
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return cmp.Or(expr.Suggest(missing, names), list)
}

func (p *part) countSegments() error {
	m := p.Manifest
	var previous *wire.SegmentInfo
	for _, s := range m.Segments {
		inOrder := s.Index > previous.GetIndex() || s.Index == previous.GetIndex() && (s.Index > 0 || s.Partition >= previous.GetPartition())
		if !inOrder || s.Partition >= batch.Partitions || int(s.Index) > len(p.indexes) ||
			s.Rows == 0 || s.Rows > segmentRows || s.Bytes > maxSegmentBytes {
			return errManifest
		}
		previous = s
		p.stored += int64(s.Bytes)
		if s.Index == 0 {
			p.rows += int64(s.Rows)
			p.starts[s.Partition+1]++
		}
	}
	for n := range batch.Partitions {
		p.starts[n+1] += p.starts[n]
	}
	if p.rows != m.Rows || p.rows > limits.PublicationRows || len(m.Statistics) != len(p.schema) {
		return errManifest
	}
	return nil
}

func (p *part) keyColumn() batch.Column { return p.schema[p.key] }

// hasValues reports whether any row has something but NULL in a column.
func (p *part) hasValues(column int) bool {
	return p.rows > 0 && p.Manifest.Statistics[column].Distinct > 0
}

// agreesWith checks that equal keys of both parts lie in the same partition.
func (p *part) agreesWith(q *part) error {
	if a, b := p.keyColumn(), q.keyColumn(); a != b {
		return fmt.Errorf("the publishers of table %q must agree on its key, but %s's is %s of type %s and %s's is %s of type %s",
			p.Manifest.Table, p.Publisher, expr.QuoteName(a.Name), a.Type, q.Publisher, expr.QuoteName(b.Name), b.Type)
	}
	return nil
}

// listed is a segment as its part lists it.
type listed struct {
	*wire.SegmentInfo
	part     *part
	position int
	// first is the first row's value of RowColumn.
	first int64
}

// rowSegments yields the segments of rows in a partition.
func (p *part) rowSegments(partition int) iter.Seq[listed] {
	return func(yield func(listed) bool) {
		first := rowNumber(p.position, partition, 0)
		for i := int(p.starts[partition]); i < int(p.starts[partition+1]); i++ {
			s := p.Manifest.Segments[i]
			if !yield(listed{s, p, i, first}) {
				return
			}
			first += int64(s.Rows)
		}
	}
}

// leaves yields the leaves of a column's index.
func (p *part) leaves(column string) iter.Seq[listed] {
	return func(yield func(listed) bool) {
		if c := p.schema.Index(column); c < 0 || !p.hasValues(c) {
			return
		}
		index := slices.Index(p.indexes, column) + 1
		for i := int(p.starts[batch.Partitions]); i < len(p.Manifest.Segments); i++ {
			if s := p.Manifest.Segments[i]; int(s.Index) == index && !yield(listed{s, p, i, 0}) {
				return
			}
		}
	}
}

// columns lists what the segment stores, and says which column it is sorted by.
func (s listed) columns() (schema batch.Schema, sortedBy int) {
	if s.Index == 0 {
		return s.part.schema, s.part.key
	}
	return leafSchema(s.part.schema[s.part.schema.Index(s.part.indexes[s.Index-1])]), 0
}
