package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// published asks the proxy about a published table, unless it has already said.
// With no such table, the answer has no columns and lists the tables there are.
func (q *query) published(ctx context.Context, name string) (*wire.PublishedTable, error) {
	c := q.conn
	table := c.published[name]
	asked := slices.ContainsFunc(q.shapes, func(s *wire.TableShape) bool { return s.Table == name })
	q.remembered = q.remembered || table != nil && !asked
	if table == nil {
		var err error
		if table, err = c.askTable(ctx, name, q.spend(cmp.Or(q.opts.Timeout, limits.DefaultTimeout))); err != nil {
			c.close()
			q.conn = nil
			return nil, fmt.Errorf("asking the proxy about table %s: %w", name, err)
		}
		if table.Failure != "" {
			return nil, &FailedError{Reason: table.Failure}
		}
		if len(table.Columns) == 0 {
			return table, nil
		}
		if c.published == nil {
			c.published = map[string]*wire.PublishedTable{}
		}
		c.published[name] = table
	}
	if !asked {
		q.shapes = append(q.shapes, &wire.TableShape{Table: name, Shape: table.Shape})
	}
	return table, nil
}

func (c *conn) askTable(ctx context.Context, name string, timeout time.Duration) (*wire.PublishedTable, error) {
	defer context.AfterFunc(ctx, c.close)()
	timeout = min(timeout, limits.TableWait)
	_ = c.SetDeadline(time.Now().Add(timeout + limits.TimeoutGrace))
	if err := wire.WriteMessage(c, wire.TableFrame, &wire.TableRequest{Table: wire.Text(name), TimeoutNanos: int64(timeout)}); err != nil {
		return nil, err
	}
	kind, payload, err := c.read()
	if err != nil {
		return nil, err
	}
	table := &wire.PublishedTable{}
	if kind != wire.TableFrame || proto.Unmarshal(payload, table) != nil {
		return nil, errors.New("its reply is malformed")
	}
	return table, c.SetDeadline(time.Time{})
}

// resolve fills in what hand-written UFL may leave out about a table, and reports
// whether there was any.
func (c *catalog) resolve(ctx context.Context, g *opgraph.Graph, op *opgraph.Op) (bool, error) {
	switch spec := op.Spec.(type) {
	case *opgraph.Scan:
		if table, ok := c.table(spec.Table); !ok || table.Columns != nil || spec.Columns != nil {
			return false, nil
		}
		stats, err := c.Describe(ctx, spec.TableRef)
		spec.Columns = stats.Columns
		return true, err
	case *opgraph.Read:
		laidOut := spec.Key != "" || spec.Index != "" || spec.Replicated
		if laidOut && spec.Columns != nil {
			return false, nil
		}
		table, columns, err := c.publishedColumns(ctx, spec.Table, op.Pos)
		if err != nil {
			return false, err
		}
		if !laidOut && table.Replicated && g.On == opgraph.OnOwners {
			name := expr.QuoteName(spec.Table)
			return false, expr.Errorf(op.Pos, "table %s is replicated: write \"read %s replicated\" for all its rows on every owner, "+
				"or \"read %s by %s\" for each row once", name, name, name, expr.QuoteName(string(table.Key)))
		}
		if !laidOut {
			if spec.Replicated = table.Replicated; !spec.Replicated {
				spec.Key = string(table.Key)
			}
		}
		if spec.Columns == nil {
			spec.Columns = slices.DeleteFunc(columns, func(c batch.Column) bool {
				return spec.Index != "" && c.Name != spec.Index && c.Name != opgraph.RowColumn
			})
		}
		return true, nil
	case *opgraph.Fetch:
		if spec.Columns != nil {
			return false, nil
		}
		_, columns, err := c.publishedColumns(ctx, spec.Table, op.Pos)
		for _, column := range columns {
			// The input may have a hidden column of its own, or the one that is matched.
			if opgraph.HiddenColumns.Index(column.Name) < 0 {
				spec.Columns = append(spec.Columns, opgraph.Fetched{Column: column, As: column.Name})
			}
		}
		return true, err
	default:
		return false, nil
	}
}

// publishedColumns includes the hidden columns.
func (c *catalog) publishedColumns(ctx context.Context, name string, at expr.Pos) (*wire.PublishedTable, batch.Schema, error) {
	table, err := c.q.published(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	if len(table.Columns) == 0 {
		return nil, nil, expr.Errorf(at, "there is no published table %s%s", expr.QuoteName(name), expr.Suggest(name, table.Names))
	}
	columns, err := wire.ToSchema(table.Columns)
	return table, append(columns, opgraph.HiddenColumns...), err
}
