package node

import (
	"context"
	"errors"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/published"
)

// publishedTable lists what is published: a row for each table and publisher.
type publishedTable struct{ n *Node }

var publishedColumns = batch.Schema{
	{Name: "name", Type: batch.TextType},
	{Name: "publisher", Type: batch.TextType},
	{Name: "columns", Type: batch.ArrayOf(batch.TextType)},
	{Name: "key", Type: batch.TextType},
	{Name: "indexes", Type: batch.ArrayOf(batch.TextType)},
	{Name: "replicated", Type: batch.BoolType},
	{Name: "rows", Type: batch.IntType},
	{Name: "bytes", Type: batch.IntType},
	{Name: "expires", Type: batch.TimestampType},
	{Name: "copies", Type: batch.IntType},
}

// Info implements access.Source.
func (publishedTable) Info() access.Info {
	return access.Info{Name: "published", Columns: publishedColumns, ProxyOnly: true}
}

// Scan implements access.Source. It counts copies only if they are asked for.
func (t publishedTable) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	store := t.n.cfg.Published
	if len(req.Args) > 0 {
		return access.Stats{}, errors.New("the table published takes no arguments")
	}
	if store == nil {
		return access.Stats{}, nil
	}
	rows, err := awaitResult(t.n.rt, store.List)
	copies := map[string]int{}
	for _, pub := range rows {
		name := pub.Manifest.Table
		if _, counted := copies[name]; !counted && err == nil && ctx.Err() == nil && req.Columns.Index("copies") >= 0 {
			copies[name], err = awaitResult(t.n.rt, func(done func(int, error)) { store.Copies(name, done) })
		}
	}
	if err := errors.Join(err, ctx.Err()); err != nil {
		return access.Stats{}, err
	}
	return access.Stats{}, emitRows(req, rows, func(pub *published.Publication, column batch.Column) batch.Value {
		if column.Name == "copies" {
			return batch.IntValue(int64(copies[pub.Manifest.Table]))
		}
		return publicationValue(pub, column)
	})
}

func publicationValue(pub *published.Publication, column batch.Column) batch.Value {
	switch m := pub.Manifest; column.Name {
	case "name":
		return batch.TextValue(m.Table)
	case "publisher":
		return batch.TextValue(pub.Publisher)
	case "columns":
		return textArray(m.Columns, func(c *wire.ColumnInfo) string { return string(c.Name) + " " + c.Type })
	case "key":
		return batch.TextValue(string(m.Key))
	case "indexes":
		return textArray(m.Indexes, func(name []byte) string { return string(name) })
	case "replicated":
		return batch.BoolValue(m.Replicated)
	case "rows":
		return batch.IntValue(m.Rows)
	case "bytes":
		var total int64
		for _, segment := range m.Segments {
			total += int64(segment.Bytes)
		}
		return batch.IntValue(total)
	default:
		return batch.Value{Type: column.Type, Int: pub.Expires.UnixNano()}
	}
}

func textArray[T any](items []T, text func(T) string) batch.Value {
	elems := batch.NewVector(batch.TextType, len(items))
	for i, item := range items {
		elems.Strs[i] = text(item)
	}
	return batch.Value{Type: batch.ArrayOf(batch.TextType), Str: string(batch.AppendArray(nil, elems))}
}
