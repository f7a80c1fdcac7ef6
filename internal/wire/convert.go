package wire

import (
	"fmt"
	"strings"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// Text fits a reason or a path into a string field.
func Text(s string) string {
	if len(s) > limits.ReasonBytes {
		s = s[:limits.ReasonBytes] + "…"
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// FromSchema is the wire form of a schema.
func FromSchema(schema batch.Schema) []*ColumnInfo {
	columns := make([]*ColumnInfo, len(schema))
	for i, c := range schema {
		columns[i] = &ColumnInfo{Name: []byte(c.Name), Type: c.Type.String()}
	}
	return columns
}

// ToSchema is the inverse of FromSchema. No columns give nil.
func ToSchema(columns []*ColumnInfo) (batch.Schema, error) {
	var schema batch.Schema
	for _, c := range columns {
		t, ok := batch.ParseType(c.Type)
		if !ok {
			return nil, fmt.Errorf("column %q has the type %q, which this release does not know", c.Name, c.Type)
		}
		schema = append(schema, batch.Column{Name: string(c.Name), Type: t})
	}
	return schema, nil
}

// Pieces calls f with consecutive parts of b, each of about limits.ChunkBytes
// at most, unless it is a single row.
func Pieces(b *batch.Batch, f func(*batch.Batch) error) error {
	if b.Rows <= 1 || b.Rows <= limits.MaxBatchRows && b.Size() <= limits.ChunkBytes {
		return f(b)
	}
	if err := Pieces(b.Slice(0, b.Rows/2), f); err != nil {
		return err
	}
	return Pieces(b.Slice(b.Rows/2, b.Rows), f)
}
